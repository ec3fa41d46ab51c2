"""A backup may hold a skill twice, as when its script copies skills into a folder of its own and never removes one."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from replicator.catalog import Catalog
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, enclosing, is_file
from replicator.strategies.model import Unreadable
from replicator.strategies.skills.names import MANIFEST, folder_name, is_searched, loaded_name


def second_copies(view: View, catalog: Catalog, home: Path, left_out: Collection[str]) -> dict[str, str]:
    """The folders that repeat another's skill, each with that other.

    The one that counts is where the home has it, and else the least deep. What the home has twice too is left alone.
    """
    copies: dict[str, str] = {}
    for folders in _by_name(view, catalog, left_out):
        lacking = [folder for folder in folders if not (home / folder / MANIFEST).exists()]
        first = min(folders, key=lambda folder: (folder in lacking, folder.count("/"), folder))
        copies |= {folder: first for folder in lacking if folder != first and _is_one_skill(view, first, folder)}
    return copies


def _by_name(view: View, catalog: Catalog, left_out: Collection[str]) -> Iterator[list[str]]:
    """The folders of each name that several skills of one profile give themselves."""
    found: dict[tuple[str, str], list[str]] = {}
    for path, entry in view.files.items():
        folder, _, name = path.rpartition("/")
        place = catalog.place(path) if name == MANIFEST and is_file(entry) else None
        if place and place.artifact.strategy == "skills" and not enclosing(path, left_out):
            with suppress(Unreadable):
                if is_searched(path, view.files):
                    own_name = loaded_name(view.read_blob(blob_of(entry))) or folder_name(folder)
                    found.setdefault((place.profile, own_name), []).append(folder)
    return (folders for folders in found.values() if len(folders) > 1)


def _is_one_skill(view: View, first: str, second: str) -> bool:
    """Whether the texts below the front matter are mostly the same. One folder inside the other is no copy to drop."""
    if enclosing(first, (second,)):
        return False
    one, other = (_lines(view.read(f"{folder}/{MANIFEST}") or b"") for folder in (first, second))
    return one == other or 2 * len(one & other) > max(len(one), len(other))


def _lines(manifest: bytes) -> set[bytes]:
    body = manifest.split(b"\n---", 1)[-1].partition(b"\n")[2]
    return {line.strip() for line in body.splitlines()} - {b""}
