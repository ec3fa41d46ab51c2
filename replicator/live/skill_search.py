"""Looks for skills as Hermes does, whether or not they sync: through links, and in the folders that a config adds."""

import os
from collections.abc import Iterator
from contextlib import suppress

from replicator.catalog import CONFIG, Catalog
from replicator.live.model import Scan
from replicator.strategies.model import Units, Unreadable
from replicator.strategies.skills.names import MANIFEST, NOT_SEARCHED, SUPPORT_FOLDERS, loaded_name, names_of
from replicator.strategies.text.paths import to_live
from replicator.system.regular import read_regular


def configured_folders(root: str, profile: str, config: Units, key: str) -> list[str]:
    """The absolute paths that a key under `skills` names."""
    if not any(unit.startswith("skills") for unit in config):
        return []
    from replicator.strategies.config.strategy import setting_of

    setting = setting_of(config, "skills", key)
    values = setting if isinstance(setting, list) else [setting]
    top, folders = os.path.join(root, profile).rstrip("/"), []
    for value in (value.strip() for value in values if isinstance(value, str)):
        path = to_live(value, root).replace("${HERMES_HOME}", top).replace("$HERMES_HOME", top)
        if path:
            folders.append(os.path.normpath(os.path.join(top, os.path.expanduser(os.path.expandvars(path)))))
    return folders


def searched_folders(root: str, profile: str, config: Units) -> list[str]:
    added = (configured_folders(root, profile, config, key) for key in ("create_dir", "external_dirs"))
    return [os.path.join(root, profile, "skills"), *(folder for folders in added for folder in folders)]


def skills_found(scan: Scan, profile: str) -> dict[str, set[str]]:
    """The names of each file that Hermes would find. Its path is relative to the home, if it lies in the home."""
    found, seen = {}, set[str]()
    for top in searched_folders(scan.root, profile, scan.units(profile + CONFIG)):
        for location in _searched_files(top, seen, scan.consulted):
            path = location.replace(os.sep, "/").removeprefix(f"{scan.root.replace(os.sep, '/')}/")
            found[path] = names_of(path, _declared(location) if path.endswith(f"/{MANIFEST}") else "")
    return found


def note_unsynced_skills(scan: Scan, catalog: Catalog, shared: Units) -> None:
    """Their names are taken too. They are looked for only where a skill may be about to arrive."""
    for profile in scan.profiles:
        may_have_some = catalog.patterns or len(searched_folders(scan.root, profile, scan.units(profile + CONFIG))) > 1
        if not may_have_some:
            continue
        manifests = (path for path in shared if path.startswith(profile) and path.endswith(f"/{MANIFEST}"))
        if any(catalog.place(path) and shared[path] != scan.entry(path) for path in manifests):
            found = skills_found(scan, profile)
            scan.unsynced_skills[profile] = {path: names for path, names in found.items() if not catalog.place(path)}


def _searched_files(top: str, seen: set[str], consulted: set[str]) -> Iterator[str]:
    """A folder that has several paths counts once, as it does for Hermes."""
    consulted.add(top)
    for where, folders, files in os.walk(top, followlinks=True):
        consulted.add(where)
        skipped = NOT_SEARCHED | SUPPORT_FOLDERS if MANIFEST in files else NOT_SEARCHED
        real = os.path.realpath(where)
        folders[:] = [] if real in seen else sorted(set(folders) - skipped)
        if real not in seen:
            seen.add(real)
            consulted.update(os.path.join(where, name) for name in files if name == MANIFEST)
            yield from (os.path.join(where, name) for name in sorted(files) if name.endswith(".md"))


def _declared(location: str) -> str:
    with suppress(OSError, Unreadable):
        return loaded_name(read_regular(location, 10**7) or b"")
    return ""
