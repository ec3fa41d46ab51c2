"""The folder in which the agent makes its skills, where the config's `skills.create_dir` names one."""

import os
from contextlib import suppress

from replicator.catalog import CONFIG, Catalog
from replicator.home import Home
from replicator.live.model import Scan
from replicator.live.skill_search import configured_folders, skills_found
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.skills.names import MANIFEST
from replicator.system.regular import read_regular

_KEY = "create_dir"


def with_create_dirs(catalog: Catalog, home: Home) -> Catalog:
    """One that lies in its profile syncs as a second folder of skills."""
    root = str(home.root)
    for profile in _profiles(catalog, home):
        top = os.path.join(root, profile)
        for folder in configured_folders(root, profile, _config(top, root), _KEY):
            if folder.startswith(top):
                catalog.add_skills_folder(profile, folder.removeprefix(top).replace(os.sep, "/"))
    return catalog


def note_unsaved_skills(scan: Scan, catalog: Catalog) -> None:
    """Any other does not sync, unless a link in a folder of skills leads to it."""
    for profile in scan.profiles:
        for folder in configured_folders(scan.root, profile, scan.units(profile + CONFIG), _KEY):
            inside = folder.replace(os.sep, "/").removeprefix(f"{scan.root.replace(os.sep, '/')}/") + "/"
            if catalog.place(inside) or catalog.drops(inside):
                continue
            if any(path.startswith(inside) and path.endswith(f"/{MANIFEST}") for path in skills_found(scan, profile)):
                scan.unsaved_skills[profile] = folder


def _profiles(catalog: Catalog, home: Home) -> list[str]:
    names: list[str] = []
    with suppress(OSError):
        names = sorted(filter(catalog.selects_profile, os.listdir(home.root / "profiles")))
    return ["", *(f"profiles/{name}/" for name in names if not Home(home.root / "profiles" / name).syncs_apart())]


def _config(top: str, root: str) -> dict[str, str]:
    """Hardly any config has the key, and those are not parsed. The scan reports one that cannot be read."""
    with suppress(OSError, Unreadable):
        data = read_regular(top + CONFIG, 10**7) or b""
        if _KEY.encode() in data.replace(b"\0", b""):
            projection = strategy_named("config").project(data, Context(root=root))
            return dict(projection.units) if projection else {}
    return {}
