"""The names by which Hermes finds a skill. The list errs on the generous side, so a name not in it is missing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from replicator.live.skill_search import searched_folders
from replicator.strategies.model import Units, Unreadable
from replicator.strategies.skills.names import loaded_name

_SKIPPED = {".git", ".hub", ".archive", ".curator_backups", "node_modules", ".venv"}


def skill_names(root: str, profile: str, config: Units) -> set[str]:
    """Of a home or profile: its skills, those in the folders that its config adds, and its bundles."""
    folder, names = Path(root, profile), set()
    for top in map(Path, searched_folders(root, profile, config)):
        for file in _markdown_under(top):
            is_manifest = file.name == "SKILL.md"
            skill = file.parent if is_manifest else file.with_suffix("")
            names |= {skill.name, skill.relative_to(top).as_posix(), str(skill)}
            if is_manifest:
                names.add(_name_in(file))
    for file in (folder / "skill-bundles").glob("*.y*ml"):
        name = _name_in(file)
        names |= {file.stem, name, re.sub(r"[ _]+", "-", name.lower())}
    return names


def _markdown_under(top: Path) -> Iterator[Path]:
    """Links are followed, as Hermes follows them, but no folder is entered twice."""
    seen = set()
    for where, folders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(where)
        folders[:] = [] if real in seen else sorted(set(folders) - _SKIPPED)
        seen.add(real)
        yield from (Path(where, name) for name in files if name.endswith(".md"))


def _name_in(file: Path) -> str:
    """The name that a skill or bundle gives itself."""
    with suppress(OSError, Unreadable):
        if file.is_file():
            return loaded_name(file.read_bytes())
    return ""
