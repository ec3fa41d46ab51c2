"""The names by which Hermes finds a skill. The list errs on the generous side, so a name not in it is missing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_yaml

_SKIPPED = {".git", ".hub", ".archive", ".curator_backups", "node_modules", ".venv"}


def skill_names(folder: Path, config: bytes | None) -> set[str]:
    """Of a home or profile: its skills, those in `skills.external_dirs`, and its bundles."""
    names = set()
    for top in (folder / "skills", *_external(folder, config)):
        for file in _markdown_under(top):
            place = file.parent if file.name == "SKILL.md" else file.with_suffix("")
            names |= {place.name, place.relative_to(top).as_posix(), str(place)}
            if file.name == "SKILL.md":
                names.add(_declared_name(file))
    for file in (folder / "skill-bundles").glob("*.y*ml"):
        name = _declared_name(file)
        names |= {file.stem, name, re.sub(r"[ _]+", "-", name.lower())}
    return names


def _external(folder: Path, config: bytes | None) -> list[Path]:
    with suppress(Unreadable, LookupError, TypeError):
        listed = load_yaml(decode(config or b""))["skills"]["external_dirs"]
        paths = [listed] if isinstance(listed, str) else listed
        return [folder / os.path.expanduser(os.path.expandvars(str(path))) for path in paths]
    return []


def _markdown_under(top: Path) -> Iterator[Path]:
    seen = set()
    for where, folders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(where)
        folders[:] = [] if real in seen else sorted(set(folders) - _SKIPPED)
        seen.add(real)
        yield from (Path(where, name) for name in files if name.endswith(".md"))


def _declared_name(file: Path) -> str:
    with suppress(OSError, Unreadable):
        if file.is_file() and (match := re.search(r"^name:(.*)", decode(file.read_bytes()), re.MULTILINE)):
            return match[1].partition(" #")[0].strip().strip("\"'")
    return ""
