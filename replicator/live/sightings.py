"""Keeps the last sighting of each unit that Hermes runs, by the absolute path of its document.

The idle path adds to them too. Otherwise a run that it passed over would be blamed for a person's later edit.
"""

from collections.abc import Mapping
from pathlib import Path

from replicator.strategies.model import Sighting
from replicator.system import memo

FILE = "sightings"

Sightings = dict[str, dict[str, Sighting]]


def load(folder: Path) -> Sightings:
    stored = memo.load(folder / FILE)
    return stored if isinstance(stored, dict) else {}


def note(folder: Path, new: Mapping[str, dict[str, Sighting]]) -> None:
    """A document that is not named keeps its sightings."""
    if not new:
        return
    old = load(folder)
    if (both := {**old, **new}) != old:
        memo.save_evidence(folder / FILE, both)
