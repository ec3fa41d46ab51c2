"""The list of the entries that wait, as the last run left it. The skill is made from it, and the plugin reads it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import profile_of
from replicator.strategies.memory.skill import Entry
from replicator.system import disk
from replicator.system.stored import Format

FILE = "waiting.json"
_FORMAT = Format(ascii=False)


class Waiting(NamedTuple):
    entries: tuple[Entry, ...] = ()
    folders: Mapping[str, str] = {}
    """By profile: the folder of its generated skill, if it has one."""
    scanner: str = ""
    """The mark of the Hermes whose threat scan the entries passed."""
    has_company: bool = False
    """Another instance shares the memory."""

    def shown_in(self, profile: str) -> list[Entry]:
        return [entry for entry in self.entries if profile_of(entry.path) == profile and not entry.withheld]


def load_waiting(state_dir: Path) -> Waiting:
    """A damaged list is an empty one: the next run makes it again."""
    stored = _FORMAT.load(state_dir / FILE)
    with suppress(KeyError, TypeError, AttributeError):
        entries = tuple(Entry(*map(str, row)) for row in stored["entries"])
        folders = {profile: str(folder) for profile, folder in stored["folders"].items()}
        return Waiting(entries, folders, str(stored["scanner"]), stored["has_company"] is True)
    return Waiting()


def save_waiting(state_dir: Path, waiting: Waiting) -> None:
    if waiting == Waiting():
        disk.remove(state_dir / FILE)
    else:
        _FORMAT.save(state_dir / FILE, waiting._asdict())
