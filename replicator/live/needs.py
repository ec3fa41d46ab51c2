"""What a job needs and a home lacks. The list of skills errs on the generous side, so a name not in it is missing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from replicator.catalog import CONFIG, profile_of
from replicator.home import Home
from replicator.live.skill_search import searched_folders
from replicator.settings.schema import Limits
from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.cron.strategy import Needs, needs
from replicator.strategies.model import Context, Units, Unreadable
from replicator.strategies.skills.names import loaded_name
from replicator.strategies.text.paths import to_live
from replicator.system.regular import read_regular

_SKIPPED = {".git", ".hub", ".archive", ".curator_backups", "node_modules", ".venv"}


def lacking_here(home: Home, path: str, value: str) -> list[str]:
    """For a job of the file at `path`, such as `skill pdf-kit` or `workdir /srv/site`."""
    root, profile, wanted = str(home.root), profile_of(path), needs(value)
    skills = skill_names(root, profile, _config(root, profile)) if wanted.skills else set()
    return missing_of(wanted, skills, root, profile)


def missing_of(wanted: Needs, skills: set[str], root: str, profile: str) -> list[str]:
    # A name with a colon is a plugin's skill, which only a running Hermes can look up.
    names = (to_live(name, root) for name in wanted.skills if ":" not in name)
    missing = [f"skill {name}" for name in names if skills.isdisjoint((name, name.strip("/")))]
    for script in to_live(list(wanted.scripts), root):
        if not Path(root, profile, "scripts", os.path.expanduser(script)).is_file():
            missing.append(f"script {script}")
    if wanted.interpreter and not os.path.isfile(os.path.expanduser(python := to_live(wanted.interpreter, root))):
        missing.append(f"interpreter {python}")
    if wanted.workdir and not os.path.isdir(os.path.expanduser(folder := to_live(wanted.workdir, root))):
        missing.append(f"workdir {folder}")
    return missing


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


def _config(root: str, profile: str) -> Units:
    with suppress(OSError, Unreadable):
        live = read_regular(os.path.join(root, profile + CONFIG), Limits().file_size)
        if projection := ConfigStrategy().project(live or b"", Context(root=root)):
            return projection.units
    return {}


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
