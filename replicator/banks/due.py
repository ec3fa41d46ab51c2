"""Tells that a home names no Hindsight server, as most do not, without reading its files on every tick."""

import os

from replicator.home import Home
from replicator.settings.banks import Banks
from replicator.system.hashes import Hashes
from replicator.system.user import user_folder

_NAMING = ("hindsight/config.json", ".env", "config.yaml")


def may_name_server(home: Home, settings: Banks, hashes: Hashes) -> bool:
    """False only if `find_servers` would find none."""
    if not settings.enabled:
        return False
    if settings.url or any(name.startswith("HINDSIGHT_") for name in os.environ):
        return True

    def look() -> bool:
        from replicator.banks.commands import configured
        from replicator.settings.schema import Settings

        return configured(home, Settings(banks=settings))

    try:
        paths = [f"{root}/{name}" for root in (home.root, *sorted(home.root.glob("profiles/*/"))) for name in _NAMING]
        return hashes.of_files("hindsight", [*paths, f"{user_folder()}/.hindsight/config.json"], look)
    except OSError:
        return True
