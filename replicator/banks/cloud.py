"""Keeps the key of a self-hosted server from Hindsight Cloud, which is what a home that has lost the address names."""

from replicator.banks.server import CLOUD_URL, Server
from replicator.banks.snapshot_folders import SnapshotFolders
from replicator.repo.view import View


def why_not_cloud(server: Server, view: View, instance: str) -> str:
    """Why an assumed server must not be contacted. Empty if the instance's snapshots, or else its mode, chose it."""
    saved = [marker for marker in SnapshotFolders(view).markers if instance in marker.instances]
    if any(marker.cloud for marker in saved) or (server.mode_is_cloud and not saved):
        return ""
    if saved:
        doubt = f"bank {saved[0].bank}: it came from a server of your own, and this home names none"
    else:
        doubt = "this home has a Hindsight key, and names no server for it"
    return f"{doubt}; set HINDSIGHT_API_URL in the home's .env (for Hindsight Cloud: {CLOUD_URL})"
