"""The hold of an accident outlasts the agent's next edit.

An agent works on in a home that nobody has mended yet. An old file that it edits equals no earlier version any more,
and a lost one that it writes anew is no deletion any more. Sent as edits, both would spread the accident after all.
"""

from collections.abc import Mapping
from contextlib import suppress

from replicator.plan.model import Given
from replicator.plan.step_back import Edit, edits_of
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import Cause, Key, Unreadable, Why


def edited_while_held(given: Given) -> Mapping[Key, Why]:
    """The units to go on holding. One that only adds to the fleet's version has been mended, and is free."""
    held = {}
    for edit in edits_of(given) if given.past.versions else ():
        for unit in filter(edit.local.__contains__, edit.changed):
            # Where units are named by their text, an edited one has a new name.
            may_be_renamed = edit.has_holds and not edit.place.artifact.is_tree and unit not in edit.base
            if unit in edit.held or (may_be_renamed and edit.place.artifact.document.named_by_content):
                with suppress(Unreadable):
                    if seen := _traces(given, edit, unit):
                        reason = f"it was edited while it was held as an accident, and {seen}"
                        held[edit.path, unit] = Why(reason, Cause.STEP_BACK)
    return held


def _traces(given: Given, edit: Edit, unit: str) -> str:
    """What the unit still shows of the accident, in numbers."""
    versions = given.past.of(edit.path)
    if not versions:
        return ""
    now = _lines(given, edit, [edit.local[unit]])
    if unit in edit.base and unit in versions[-1].units:
        had = _lines(given, edit, [edit.base[unit]])
        if lacking := (had & _lines(given, edit, [versions[-1].units[unit]])) - now:
            return f"lacks {len(lacking):,} of the fleet's {len(had):,} lines"
    current = _lines(given, edit, [*edit.base.values(), *versions[-1].units.values()])
    earlier = _lines(given, edit, list({value for version in versions for value in version.units.values()}))
    if removed := (now & earlier) - current:
        return f"the fleet had removed {len(removed):,} of its {len(now):,} lines"
    return ""


def _lines(given: Given, edit: Edit, values: list[str]) -> set[bytes]:
    artifact = edit.place.artifact
    if artifact.is_tree:
        texts = [given.read_blob(blob_of(entry)) for entry in values if is_file(entry)]
    else:
        texts = [artifact.document.readable(value).encode(errors="replace") for value in values]
    return {line.strip() for text in texts for line in text.splitlines()} - {b""}
