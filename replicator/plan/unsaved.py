"""The files of which the repo lacks this home's version. Its record lists them, for a rebuilt machine to name."""

from collections.abc import Iterable, Mapping

from replicator.plan.model import Given
from replicator.plan.notes import Note
from replicator.repo.judge import judge_name
from replicator.strategies.model import Cause, Standing

FOR_A_SECRET = "secret"
_WORDS = {Cause.SECRET: FOR_A_SECRET, Cause.EXCLUDED: "excluded", Cause.REFUSED: "refused", Cause.OTHER: "unusable"}
"""The holds that keep back something learned, as the record calls them. Any other passes, or keeps back a loss."""


def held_files(notes: Iterable[Note]) -> dict[str, str]:
    """By path: why it, or a unit of it, is held."""
    held = (note for note in notes if note.standing is Standing.HELD and note.cause in _WORDS)
    return {note.path: _WORDS[note.cause] for note in held}


def held_after(given: Given, notes: Iterable[Note], before: Mapping[str, str]) -> dict[str, str]:
    """What the record says after a run. A name that may not leave the home does not leave in this way either."""
    passed_over = {path: word for path, word in before.items() if _is_passed_over(given, path)}
    held = passed_over | held_files(notes)
    return {path: word for path, word in held.items() if not judge_name(path, given.context.allowed)}


def _is_passed_over(given: Given, path: str) -> bool:
    """Whether the run is not about all of this path, and so cannot tell that its hold has ended."""
    place = given.catalog.place(path) or given.catalog.place(f"{path}/")
    return not given.request.selects(path) or (place is not None and not given.wants(place))
