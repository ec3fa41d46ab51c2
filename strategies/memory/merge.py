"""The verdicts on memory entries, in a merge and in a restore.

The remote holds every shared entry, and a home takes what fits its limit. Nothing is evicted to make room, an
entry that waits is never read as removed, and an old wording stays in the home until the new one has entered.

A merge first decides each entry as if there were no limit, then shapes what goes out, then fits what comes in.
An entry that does not fit stands as WAITING, and the old wording that stays in its place as DRIFT.
"""

from collections.abc import Collection

from ..model import Cause, Context, Mode, Standing, Units, Why
from ..sides import Sides, Verdict, carried_out
from .covering import covered_wordings
from .entries import is_own, usage
from .rewording import LineMerge, is_free_form, line_merge, rewordings, shared_lines
from .room import Intake, intake

_OWN = Why("it belongs to one machine")
_MARKED_OWN = _OWN._replace(cause=Cause.MARKED_OWN)
_OLD_WORDING = Why("it was reworded elsewhere, and stays here until the new wording fits", Cause.OLD_WORDING)
_BEHIND_HELD = Why("it waits for a held entry of this file, which may be its new wording", Cause.BEHIND_HELD)

_Verdicts = dict[str, Verdict]
_Rewordings = dict[str, str]
"""Each new wording's unit, with the unit of the old wording that it replaces."""


def merge(sides: Sides, context: Context) -> list[Verdict]:
    apart = {unit for unit, standing in sides.before.items() if standing.saved}
    if both_edited := line_merge(sides, apart):
        return list(_merge_free_form(both_edited, sides, context).values())
    # Only a two-way run can take a wording from both sides at once.
    covered = covered_wordings(sides) if context.mode is Mode.SYNC else {}
    decided = {unit: Verdict(unit, None, None) for unit in covered}
    certain = {fuller: unit for unit, fuller in covered.items() if unit in sides.local}
    verdicts = _merge_entries(sides, context, decided=decided, certain=certain)
    if context.mode in (Mode.SYNC, Mode.PULL):
        while later := _next_runs_changes(verdicts, sides, context):
            verdicts |= later
    return list(verdicts.values())


def restore(sides: Sides, context: Context) -> list[Verdict]:
    """A union: the home keeps its entries, gets back those that it had, and takes others as far as they fit."""
    verdicts = {}
    for unit in {**sides.remote, **sides.saved, **sides.local}:
        if verdict := _restored(unit, sides):
            verdicts[unit] = verdict
    missing = {unit: text for unit, text in sides.remote.items() if unit not in verdicts}
    gone = [unit for unit in sides.local if unit not in verdicts and _removed_elsewhere(unit, sides)]
    _restore_missing(verdicts, missing, gone, sides, context)
    # The repo's entries come first, in the repo's order.
    return [verdicts[unit] for unit in {**sides.remote, **verdicts}]


# The merge, entry by entry.


def _merge_entries(
    sides: Sides, context: Context, *, decided: _Verdicts | None = None, certain: _Rewordings | None = None
) -> _Verdicts:
    """Every verdict, given those `decided` already and the rewordings that are `certain`."""
    verdicts = {unit: _unlimited(unit, sides) for unit in sides.names()} | (decided or {})
    _shape_outgoing(verdicts, sides)
    _fit_incoming(verdicts, sides, context, certain or {})
    return verdicts


def _unlimited(unit: str, sides: Sides) -> Verdict:
    """The verdict if the home had room for everything. Only presence counts: each side keeps its own spacing."""
    _, local, remote = sides.of(unit)
    before = sides.before.get(unit)
    if unit in sides.fixed:
        return sides.stay(unit, Standing.UNDONE if before is Standing.UNDONE else Standing.HELD)
    if is_own(local or remote or ""):
        return sides.stay(unit, Standing.OWN, *_MARKED_OWN)
    if (local is None) == (remote is None):
        return Verdict(unit, local, remote)
    if before is Standing.OWN:
        # A person chose to keep the entry, or to do without it, on this machine alone.
        return sides.stay(unit, Standing.OWN, *_OWN)
    if _removed_elsewhere(unit, sides) or _removed_here(unit, sides):
        return Verdict(unit, None, None)
    added = remote if local is None else local
    return Verdict(unit, added, added)


def _removed_elsewhere(unit: str, sides: Sides) -> bool:
    # A restored home has no base for an old wording. Only its standing shows that the entry was once shared.
    was_shared = unit in sides.base or _is_old_wording(unit, sides) or _was_copied(unit, sides)
    return was_shared and unit not in sides.remote


def _was_copied(unit: str, sides: Sides) -> bool:
    """Whether the agent has copied into its memory an entry that waited. It is still the fleet's entry."""
    if not (_waited(unit, sides) and unit in sides.local):
        return False
    # Where release 6d848e4 put off a merge of free-form text, the home's own edit waits, as does the text before it.
    earlier = (old for old in sides.base if old != unit and _waited(old, sides))
    return not any(is_free_form(old, sides.base) or shared_lines(sides.base[old], sides.local[unit]) for old in earlier)


def _removed_here(unit: str, sides: Sides) -> bool:
    # A restore can leave an entry waiting that is still in the base. The home lacks it, but did not remove it.
    return unit in sides.base and unit not in sides.local and not _waited(unit, sides)


def _waited(unit: str, sides: Sides) -> bool:
    """Whether the last run found no room for this entry."""
    return sides.before.get(unit) is Standing.WAITING


def _is_old_wording(unit: str, sides: Sides) -> bool:
    """Whether the last run kept this entry because its new wording did not fit."""
    return sides.before.get(unit) is Standing.DRIFT


def _shape_outgoing(verdicts: _Verdicts, sides: Sides) -> None:
    """Hold the removals behind a held addition, and give each rewording the old entry's place in the remote."""
    removed = [unit for unit in sides.remote if verdicts[unit].shared is None]
    unsent = [unit for unit in sides.local if unit not in sides.remote and not _removed_elsewhere(unit, sides)]
    if any(verdicts[unit].standing is Standing.HELD for unit in unsent):
        # The held entry may be a rewording. Sending only the removal would leave the fleet with neither wording.
        verdicts.update({unit: sides.stay(unit, Standing.HELD, *_BEHIND_HELD) for unit in removed})
    added = [unit for unit in unsent if verdicts[unit].shared is not None]
    for unit, old in rewordings(sides.remote, sides.local, removed, added).items():
        verdicts[unit] = verdicts[unit]._replace(replaces=old)


def _fit_incoming(verdicts: _Verdicts, sides: Sides, context: Context, certain: _Rewordings) -> None:
    """Make wait what does not fit, and keep the old wording of each rewording that waits."""
    gone = [unit for unit in sides.local if verdicts[unit].home is None]
    incoming = [unit for unit in sides.remote if unit not in sides.local and verdicts[unit].home]
    pairs = certain | _incoming_rewordings(sides, _except(gone, certain.values()), _except(incoming, certain))
    room = _room_for(incoming, gone, pairs, sides, context)
    for unit in incoming:
        if unit in room.waiting:
            verdicts[unit] = room.wait(unit, sides.remote[unit], sides)
            if unit in pairs:
                verdicts[pairs[unit]] = _old_wording_stays(pairs[unit], sides)
        else:
            verdicts[unit] = verdicts[unit]._replace(replaces=pairs.get(unit))
    if context.mode in (Mode.PUSH, Mode.ADD):
        _keep_old_wordings(verdicts, gone, sides)


def _room_for(incoming: list[str], gone: list[str], pairs: _Rewordings, sides: Sides, context: Context) -> Intake:
    """Which `incoming` entries wait, given that those `gone` leave the home."""
    if context.mode is Mode.ADD:
        # A run that only adds removes nothing, so an old wording makes no room for its new one.
        staying, replaced = sides.local, {}
    else:
        # An old wording leaves only when its new one enters, which `intake` decides.
        leaving = set(gone) - set(pairs.values())
        staying, replaced = {unit: text for unit, text in sides.local.items() if unit not in leaving}, pairs
    texts = {unit: sides.remote[unit] for unit in incoming}
    waited = frozenset(unit for unit in incoming if _waited(unit, sides))
    # What a person merges from a backup is in no repo, so it has nowhere to wait.
    keeps_room = context.mode is not Mode.ADD
    room = intake(staying, texts, replaced, waited, context.char_limit, now=usage(sides.local), keeps_room=keeps_room)
    if not context.mode.receives:
        # A push offers the home nothing, so nothing starts or stops waiting.
        return room._replace(waiting=waited)
    return room


def _keep_old_wordings(verdicts: _Verdicts, gone: list[str], sides: Sides) -> None:
    """In a run that removes nothing from the home, an old wording keeps the standing that marks it as one."""
    for unit in gone:
        if _is_old_wording(unit, sides):
            verdicts[unit] = _old_wording_stays(unit, sides)


def _old_wording_stays(unit: str, sides: Sides) -> Verdict:
    return sides.stay(unit, Standing.DRIFT, *_OLD_WORDING)


def _incoming_rewordings(sides: Sides, gone: list[str], incoming: list[str]) -> _Rewordings:
    """For each incoming entry that rewords one of the home's, the old entry."""
    pairs = rewordings(sides.local, sides.remote, gone, incoming, lambda old, new: _may_reword(old, new, sides))
    if any(_waited(unit, sides) and unit not in sides.remote for unit in sides.before):
        # An entry that waited was removed from the repo, so an old wording may have lost its new one.
        return pairs
    # Every entry that waited is still there, so each old wording still has its new one. The two may have been paired
    # by their places alone, and their neighbours may have changed since. Those left over are paired, longest first.
    kept = [unit for unit in _except(gone, pairs.values()) if _is_old_wording(unit, sides)]
    unpaired = [unit for unit in _except(incoming, pairs) if _waited(unit, sides)]
    unpaired.sort(key=lambda unit: -len(sides.remote[unit]))
    return pairs | dict(zip(unpaired, kept, strict=False))


def _may_reword(old: str, new: str, sides: Sides) -> bool:
    if not _waited(new, sides) or sides.before.get(old) in (Standing.DRIFT, Standing.HELD):
        return True
    # The new entry waited while the old one was still shared, so the two stood side by side and are different
    # entries. Free-form text is the exception: both of its versions stay as they are while its merge is put off.
    return is_free_form(old, sides.base) and shared_lines(sides.local[old], sides.remote[new]) > 0


def _next_runs_changes(verdicts: _Verdicts, sides: Sides, context: Context) -> _Verdicts:
    """What the next run would let in or drop, because it pairs the kept old wordings afresh.

    Doing that in this run means that a second sync changes nothing.
    """
    standings = {unit: verdict.standing for unit, verdict in verdicts.items() if verdict.standing != Standing.AGREED}
    if Standing.DRIFT not in standings.values():
        return {}
    home = carried_out(sides.local, [(verdict, verdict.home) for verdict in verdicts.values()])
    shared = carried_out(sides.remote, [(verdict, verdict.shared) for verdict in verdicts.values()])
    later = _merge_entries(sides._replace(local=home, remote=shared, before=standings), context)
    pending = (unit for unit, standing in standings.items() if standing in (Standing.WAITING, Standing.DRIFT))
    return {unit: later[unit] for unit in pending if later[unit].standing is Standing.AGREED}


def _except(units: list[str], unwanted: Collection[str]) -> list[str]:
    return [unit for unit in units if unit not in unwanted]


# Free-form text that both sides edited.


def _merge_free_form(edit: LineMerge, sides: Sides, context: Context) -> _Verdicts:
    """Merge as if the remote already held the merged text, as a rewording of the home's.

    That is just what a push leaves behind, so a run that stops before the apply is finished by the next.
    """
    if sides.fixed & {edit.base, edit.local, edit.remote, edit.merged}:
        return _postponed(edit, sides, context, Standing.HELD, "both sides edited this text, and one edit is held")
    if context.mode is Mode.ADD:
        return _postponed(edit, sides, context, Standing.WAITING, "both sides edited this text; a sync merges it")
    pushed = sides._replace(
        base=_with_replaced(sides.base, edit.base, edit.local, sides.local[edit.local]),
        remote=_with_replaced(sides.remote, edit.remote, edit.merged, edit.text),
    )
    enters = edit.merged not in sides.local and _unlimited(edit.merged, pushed).home is not None
    verdicts = _merge_entries(pushed, context, certain={edit.merged: edit.local} if enters else {})
    for unit in (edit.base, edit.remote):
        verdicts.setdefault(unit, Verdict(unit, None, None))

    if context.mode.sends:
        if verdicts[edit.local].standing is Standing.DRIFT:
            # The merged text does not fit. The home's text must first become the base, for later edits to be merged
            # against it, and only an agreed verdict moves the base. The next run marks it as an old wording.
            verdicts[edit.local] = Verdict(edit.local, sides.local[edit.local], None, again=True)
        return verdicts

    merged = verdicts[edit.merged]
    if not enters or merged.standing is Standing.WAITING:
        # A pull can keep the merged text only in the home, and it does not go there.
        return _postponed(edit, sides, context, Standing.WAITING, merged.reason or "a sync will merge this text")
    if edit.merged != edit.remote:
        # A pull takes the remote's value as the base of a unit that it changes in the home. So the merged text enters
        # under the remote's name, and the next run sees it as an unsent edit of the remote's text.
        verdicts[edit.remote] = verdicts.pop(edit.merged)._replace(unit=edit.remote)
    return verdicts


def _postponed(edit: LineMerge, sides: Sides, context: Context, standing: Standing, reason: str) -> _Verdicts:
    """Leave all versions of the text as they are, the base's too, and merge the rest of the file."""
    # A run that sends nothing leaves the home's text alone anyway. If it waited, it could later pass for a copy.
    ours = (edit.local,) if standing is Standing.HELD else ()
    decided = {unit: sides.stay(unit, standing, reason) for unit in (edit.base, *ours, edit.remote)}
    return _merge_entries(sides, context, decided=decided)


def _with_replaced(units: Units, old: str, new: str, text: str) -> dict[str, str]:
    """`units` with the entry `new` in the place of `old`."""
    return dict((new, text) if unit == old else (unit, value) for unit, value in units.items())


# The restore.


def _restored(unit: str, sides: Sides) -> Verdict | None:
    """The verdict that does not depend on room. `None` for an entry that only the home or only the remote has."""
    local, remote = sides.local.get(unit), sides.remote.get(unit)
    home = local or sides.saved.get(unit)
    if home is None and unit in sides.had:
        home = remote  # Hermes loads a file that is over its limit whole, so the instance knew all of it.
    if is_own(home or remote or ""):
        return Verdict(unit, home, remote, Standing.OWN, *_MARKED_OWN)
    if home is not None and remote is not None:
        return Verdict(unit, home, remote)
    return _restored_apart(unit, home, sides)


def _restored_apart(unit: str, home: str | None, sides: Sides) -> Verdict | None:
    """The verdict on an entry that one side lacks, if this instance's record says why."""
    remote, before = sides.remote.get(unit), sides.before.get(unit, Standing.AGREED)
    if before is Standing.DRIFT:
        return Verdict(unit, home, None, before, *_OLD_WORDING) if home else None
    if before.saved:
        return Verdict(unit, home, remote, before)
    if unit in sides.saved:
        return Verdict(unit, home, remote, Standing.OWN)
    return None


def _restore_missing(verdicts: _Verdicts, missing: Units, gone: list[str], sides: Sides, context: Context) -> None:
    """Let in the remote's `missing` entries as far as they fit. Those `gone` from the remote may be old wordings."""
    home = {**sides.local, **{unit: verdict.home for unit, verdict in verdicts.items() if verdict.home}}
    waited = {unit for unit in missing if _waited(unit, sides)}
    room = intake(home, missing, {}, waited, context.char_limit, now=usage(home))
    for unit, text in missing.items():
        if unit in room.waiting:
            verdicts[unit] = room.wait(unit, text, sides)
        else:
            verdicts[unit] = Verdict(unit, text, text)
    # An old wording whose new one waits is marked as such, or the next sync would remove it.
    for unit, old in _incoming_rewordings(sides, gone, list(missing)).items():
        if unit in room.waiting:
            verdicts[old] = _old_wording_stays(old, sides)
