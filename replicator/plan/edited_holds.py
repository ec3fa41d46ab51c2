"""The hold of an accident outlasts the agent's next edit.

An agent works on in a home that nobody has mended yet. An old file that it edits equals no earlier version any more,
a lost one that it writes anew is no deletion any more, and one that it moves looks new. Sent as edits, all of these
would spread the accident after all.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from replicator.catalog import Place
from replicator.plan.damage import damage_in
from replicator.plan.model import Given, PlanContents
from replicator.plan.step_back import Edit, edits_of
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Cause, Key, Units, Unreadable, Why


def edited_while_held(given: Given) -> Mapping[Key, Why]:
    """The units to go on holding. One that only adds to the fleet's version has been mended, and is free."""
    # A file that the fleet has deleted meanwhile is no less old or damaged in its new place.
    edits = list(edits_of(given, with_agreed_removals=True))
    held = _moved(given, [edit for edit in edits if edit.place.artifact.is_tree])
    for edit in edits if given.past.versions else ():
        for unit in filter(edit.local.__contains__, edit.changed):
            # Where units are named by their text, an edited one has a new name.
            may_be_renamed = edit.has_holds and not edit.place.artifact.is_tree and unit not in edit.base
            if unit in edit.held or (may_be_renamed and edit.place.artifact.document.named_by_content):
                with suppress(Unreadable):
                    if seen := _traces(given, edit, unit):
                        reason = f"it was edited while it was held as an accident, and {seen}"
                        held[edit.path, unit] = Why(reason, Cause.STEP_BACK)
    return held


def _moved(given: Given, edits: list[Edit]) -> dict[Key, Why]:
    """Both ends of each move that takes along an old or a damaged file. A skill stays whole at either end."""
    gone: dict[tuple[Place, str], list[Edit]] = {}
    for edit in edits:
        if not edit.local:
            gone.setdefault(_name(given, edit), []).append(edit)
    ends: dict[str, Why] = {}
    for new in (edit for edit in edits if not edit.base):
        for old in gone.get(_name(given, new), ()):
            if seen := _taken_along(given, old, new):
                why = Why(f"{old.path} was moved to {new.path}, and {seen}", Cause.STEP_BACK)
                ends |= dict.fromkeys((_end(given, old), _end(given, new)), why)
    if not ends:
        return {}
    return {(edit.path, WHOLE): ends[end] for edit in edits if (end := _end(given, edit)) in ends}


def _end(given: Given, edit: Edit) -> str:
    """The skill's folder, or else the file."""
    return edit.place.artifact.tree.label(edit.path, given.scan.files, given.state.files, given.view.files)


def _name(given: Given, edit: Edit) -> tuple[Place, str]:
    """What a move keeps: the tree, and the file's name. In a skill that is its path from the skill's own name on."""
    return edit.place, edit.path[_end(given, edit).rfind("/") + 1 :]


def _taken_along(given: Given, old: Edit, new: Edit) -> str:
    if new.local == old.base:
        return ""
    if old.held:
        return "it was held as an accident"
    with suppress(Unreadable):
        return damage_in(given, PlanContents(given.read_blob), new.local[WHOLE], [old.base[WHOLE]]) or ""
    return ""


def _traces(given: Given, edit: Edit, unit: str) -> str:
    """What the unit still shows of the accident, in numbers."""
    versions = given.past.of(edit.path)
    if not versions:
        return ""
    now = _lines(given, edit, [edit.local[unit]])
    at_tip = versions[-1].units.get(unit)
    # If a commit by hand removed it, the accident was not this home's. Otherwise it may live on at another path.
    if unit in edit.base and (at_tip or given.past.was_removed_by_instance((edit.path, unit))):
        had = _lines(given, edit, [edit.base[unit]])
        if lacking := (had & _lines(given, edit, [at_tip or edit.base[unit]])) - now:
            return f"lacks {len(lacking):,} of the fleet's {len(had):,} lines"
    if unit not in edit.base and (lost := _lacking_under_new_name(edit, unit, versions[-1].units)):
        return f"lacks {len(lost):,} of the fleet's lines"
    current = _lines(given, edit, [*edit.base.values(), *versions[-1].units.values()])
    earlier = _lines(given, edit, list({value for version in versions for value in version.units.values()}))
    if removed := (now & earlier) - current:
        return f"the fleet had removed {len(removed):,} of its {len(now):,} lines"
    return ""


def _lacking_under_new_name(edit: Edit, unit: str, at_tip: Units) -> set[str]:
    """The lines that the accident took from an edited text. Its sound version is known by a line that only it had."""
    ours = _lines_of([edit.local[unit]])
    had: set[str] = set()
    for lost in edit.held - edit.local.keys():
        lines = _lines_of([edit.base[lost]])
        if in_common := lines & ours:
            in_other_units = _lines_of(text for other, text in edit.base.items() if other != lost)
            if in_common - in_other_units:
                had |= lines
    if not had:
        return set()
    still_in_fleet = had & _lines_of(at_tip.values())
    return still_in_fleet - _lines_of(edit.local.values())


def _lines_of(values: Iterable[str]) -> set[str]:
    """As they are stored: a fact is one line, whatever it shows a person."""
    return {line.strip() for value in values for line in value.splitlines()} - {""}


def _lines(given: Given, edit: Edit, values: list[str]) -> set[bytes]:
    artifact = edit.place.artifact
    if artifact.is_tree:
        texts = [given.read_blob(blob_of(entry)) for entry in values if is_file(entry)]
    else:
        texts = [artifact.document.readable(value).encode(errors="replace") for value in values]
    return {line.strip() for text in texts for line in text.splitlines()} - {b""}
