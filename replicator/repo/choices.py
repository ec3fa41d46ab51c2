"""Choices that a person made on one machine about another machine's conflicts. They wait in that instance's folder.

Each says that one saved side gives way to the shared version. It is carried out only while the home still has that
conflict with that very side, so it can replace nothing that the person has not seen.
"""

from collections.abc import Mapping
from contextlib import suppress

from replicator.home import STATE_FOLDER
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.strategies.model import Key, Unreadable
from replicator.system.stored import Format

UNEDITED = "unedited"
"""In place of a side's mark, after a rollback: whatever the home has gives way, unless it was edited there."""
KEPT = "kept"
"""In place of a side's mark: nothing gives way, and the home makes that file or folder own."""

_FORMAT = Format(indented=True)


def choices_file(name: str) -> str:
    return f"{folder_of(name)}{STATE_FOLDER}/decisions.json"


def choices_left_for(view: View, name: str) -> dict[Key, str]:
    """The mark of each side that is to give way. A damaged file holds no choice, so its conflicts stay open."""
    path = choices_file(name)
    if path in view.files:
        with suppress(Unreadable, TypeError, KeyError):
            items = _FORMAT.decode(view.read(path) or b"", f"the remote's {path}")["decisions"]
            return {(str(item["path"]), str(item["unit"])): str(item["side"]) for item in items}
    return {}


def kept_for(view: View, name: str) -> list[str]:
    """The files and folders that the instance is to make own."""
    return [path for (path, _), mark in choices_left_for(view, name).items() if mark == KEPT]


def encoded_choices(marks: Mapping[Key, str]) -> bytes:
    items = [{"path": path, "unit": unit, "side": mark} for (path, unit), mark in sorted(marks.items())]
    return _FORMAT.encode({"decisions": items})
