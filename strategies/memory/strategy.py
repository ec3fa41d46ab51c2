"""MEMORY.md and USER.md, entry by entry.

The remote holds every shared entry, and a home takes what fits its limit. Nothing is evicted to make room, an
entry that waits is never read as removed, and an old wording stays in the home until the new one has entered.
"""

from ..config.strategy import setting_of
from ..interface import Strategy
from ..model import Cause, Choice, Context, Mode, Projection, Sides, Standing, Units, Verdict, Why, carried_out
from ..text.decoding import decode
from ..text.secrets import mask
from ..text.validity import refuse_conflict_markers
from .entries import is_own, joined, split, usage
from .rewording import LineMerge, is_free_form, line_merge, rewordings, shared_lines
from .room import intake

_EXCERPT = 48
_OWN = "it belongs to one machine"
_LIMITS = {"MEMORY.md": ("memory_char_limit", 2200), "USER.md": ("user_char_limit", 1375)}
"""By file: the key under `memory` in the config, and Hermes' default."""
_OLD_WORDING = Why("it was reworded elsewhere, and stays here until the new wording fits", Cause.OLD_WORDING)
_BEHIND_HELD = Why("it waits for a held entry of this file, which may be its new wording", Cause.BEHIND_HELD)


class MemoryStrategy(Strategy):
    noun = ("memory", "memories")
    named_by_content = True
    shrinks_by_design = True  # The agent condenses its memory whenever it is full.

    def project(self, live: bytes, context: Context) -> Projection:
        return Projection(self.parse(live, context))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return joined(units).encode()

    def parse(self, stored: bytes, context: Context) -> Units:
        units = split(decode(stored))
        refuse_conflict_markers(stored)
        # Stripping an entry can bare a marker, and a file that we write must be one that we read.
        refuse_conflict_markers(joined(units).encode())
        return units

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return joined(units).encode()

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        both_edited = line_merge(sides, apart={unit for unit, standing in sides.before.items() if standing.saved})
        verdicts = _merge_free_form(both_edited, sides, context) if both_edited else _merge(sides, context)
        if context.mode in (Mode.SYNC, Mode.PULL) and not both_edited:
            while later := _next_runs_changes(verdicts, sides, context):
                verdicts |= later
        return list(verdicts.values())

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        """A chosen entry may fill the home to its limit, not past it. A `[local]` entry is never shared."""
        own = choice.value is not None and is_own(choice.value)
        verdict = super().take(unit, choice._replace(share=choice.share and not own), sides, context)
        if choice.value is None:
            return verdict
        if unit not in sides.local:
            room = intake(sides.local, {unit: choice.value}, {}, (), context.char_limit, now=usage(sides.local))
            if room.waiting:
                return Verdict(unit, None, verdict.shared, Standing.WAITING, room.reason)
        return verdict._replace(standing=Standing.OWN if own or verdict.shared is None else Standing.AGREED)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        """A union: the home keeps its entries, gets its own back, and takes the remote's as far as they fit."""
        verdicts = {}
        for unit in {**sides.remote, **sides.saved, **sides.local}:
            if verdict := _restored(unit, sides, context):
                verdicts[unit] = verdict
        home = {**sides.local, **{unit: verdict.home for unit, verdict in verdicts.items() if verdict.home}}
        missing = {unit: text for unit, text in sides.remote.items() if unit not in verdicts}
        waited = {unit for unit in missing if _waited(unit, sides)}
        room = intake(home, missing, {}, waited, context.char_limit, now=usage(home))
        for unit, text in missing.items():
            waits = unit in room.waiting
            verdicts[unit] = sides.stay(unit, Standing.WAITING, room.reason) if waits else Verdict(unit, text, text)
        gone = [unit for unit in sides.local if unit not in verdicts and _removed_elsewhere(unit, sides)]
        for unit, old in _incoming_rewordings(sides, gone, list(missing)).items():
            if unit in room.waiting:
                verdicts[old] = sides.stay(old, Standing.DRIFT, *_OLD_WORDING)
        return [verdicts[unit] for unit in {**sides.remote, **verdicts} if unit in verdicts]

    def limit(self, path: str, config: Units) -> int:
        """Hermes' default stands in for an unusable value."""
        key, default = _LIMITS[path.rpartition("/")[2]]
        value = setting_of(config, "memory", key)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return int(value) if is_number and 0 <= value < float("inf") else default

    def limit_setting(self, path: str) -> str:
        key, _ = _LIMITS[path.rpartition("/")[2]]
        return f"memory.{key}"

    def usage(self, units: Units) -> int:
        return usage(units)

    def is_own(self, unit: str, values: tuple[str | None, ...], context: Context) -> bool:
        return any(is_own(text) for text in values if text)

    def label(self, unit: str, value: str) -> str:
        # Masked before it is cut, since half a secret is no longer recognised.
        words = " ".join("".join(c if c.isprintable() else " " for c in mask(value)).split())
        return words if len(words) <= _EXCERPT else words[: _EXCERPT - 1].rstrip() + "…"


def _merge(
    sides: Sides, context: Context, *, decided: dict[str, Verdict] | None = None, pairs: dict[str, str] | None = None
) -> dict[str, Verdict]:
    """Every verdict, given those `decided` already and the `pairs` of new and old wording that are certain."""
    verdicts = {unit: _unlimited(unit, sides) for unit in sides.names()} | (decided or {})
    _shape_outgoing(verdicts, sides)
    _fit_incoming(verdicts, sides, context, pairs or {})
    return verdicts


def _next_runs_changes(verdicts: dict[str, Verdict], sides: Sides, context: Context) -> dict[str, Verdict]:
    """What would stop waiting in the next run, which matches each kept old wording anew. It is done now instead."""
    standings = {unit: verdict.standing for unit, verdict in verdicts.items() if verdict.standing != Standing.AGREED}
    if Standing.DRIFT not in standings.values():
        return {}
    home = carried_out(sides.local, [(verdict, verdict.home) for verdict in verdicts.values()])
    shared = carried_out(sides.remote, [(verdict, verdict.shared) for verdict in verdicts.values()])
    later = _merge(sides._replace(local=home, remote=shared, before=standings), context)
    pending = (unit for unit, standing in standings.items() if standing in (Standing.WAITING, Standing.DRIFT))
    return {unit: later[unit] for unit in pending if later[unit].standing is Standing.AGREED}


def _unlimited(unit: str, sides: Sides) -> Verdict:
    """The verdict if the home had room for everything. Only presence counts: each side keeps its own spacing."""
    base, local, remote = sides.of(unit)
    before = sides.before.get(unit)
    if unit in sides.fixed:
        return sides.stay(unit, Standing.UNDONE if before is Standing.UNDONE else Standing.HELD)
    if is_own(local or remote or ""):
        return sides.stay(unit, Standing.OWN, _OWN, Cause.MARKED_OWN)
    if before is Standing.OWN and (local is None) != (remote is None):
        return sides.stay(unit, Standing.OWN, _OWN)
    if (local is None) == (remote is None):
        return Verdict(unit, local, remote)
    if local is not None:
        value = None if _removed_elsewhere(unit, sides) else local
    else:
        # A restore can leave an entry waiting that is still in the base.
        value = remote if base is None or _waited(unit, sides) else None
    return Verdict(unit, value, value)


def _waited(unit: str, sides: Sides) -> bool:
    return sides.before.get(unit) is Standing.WAITING


def _removed_elsewhere(unit: str, sides: Sides) -> bool:
    """A restored home has no base for an old wording, only its standing."""
    return unit not in sides.remote and (unit in sides.base or sides.before.get(unit) is Standing.DRIFT)


def _shape_outgoing(verdicts: dict[str, Verdict], sides: Sides) -> None:
    """Hold the removals behind a held addition, and give each rewording the old entry's place in the remote."""
    removed = [unit for unit in sides.remote if verdicts[unit].shared is None]
    unsent = [unit for unit in sides.local if unit not in sides.remote and not _removed_elsewhere(unit, sides)]
    if any(verdicts[unit].standing is Standing.HELD for unit in unsent):
        verdicts.update({unit: sides.stay(unit, Standing.HELD, *_BEHIND_HELD) for unit in removed})
    added = [unit for unit in unsent if verdicts[unit].shared is not None]
    for unit, old in rewordings(sides.remote, sides.local, removed, added).items():
        verdicts[unit] = verdicts[unit]._replace(replaces=old)


def _fit_incoming(verdicts: dict[str, Verdict], sides: Sides, context: Context, known: dict[str, str]) -> None:
    """Make wait what does not fit, and keep the old wording of each rewording that waits."""
    gone = [unit for unit in sides.local if verdicts[unit].home is None]
    incoming = {unit: text for unit, text in sides.remote.items() if unit not in sides.local and verdicts[unit].home}
    pairs = known | _incoming_rewordings(
        sides, [unit for unit in gone if unit not in known.values()], [unit for unit in incoming if unit not in known]
    )
    replaced = {} if context.mode is Mode.ADD else pairs
    leaving = set() if context.mode is Mode.ADD else set(gone) - set(pairs.values())
    staying = {unit: text for unit, text in sides.local.items() if unit not in leaving}
    waited = {unit for unit in incoming if _waited(unit, sides)}
    room = intake(staying, incoming, replaced, waited, context.char_limit, now=usage(sides.local))
    # A push offers the home nothing, so nothing starts or stops waiting.
    waiting = room.waiting if context.mode.receives else waited
    for unit in incoming:
        if unit not in waiting:
            verdicts[unit] = verdicts[unit]._replace(replaces=pairs.get(unit))
            continue
        verdicts[unit] = sides.stay(unit, Standing.WAITING, room.reason)
        if unit in pairs:
            verdicts[pairs[unit]] = sides.stay(pairs[unit], Standing.DRIFT, *_OLD_WORDING)
    if context.mode in (Mode.PUSH, Mode.ADD):
        kept = (unit for unit in gone if sides.before.get(unit) is Standing.DRIFT)
        verdicts.update({unit: sides.stay(unit, Standing.DRIFT, *_OLD_WORDING) for unit in kept})


def _incoming_rewordings(sides: Sides, gone: list[str], incoming: list[str]) -> dict[str, str]:
    """For each incoming entry that rewords one of the home's, the old entry."""

    def possible(old: str, new: str) -> bool:
        # An entry that waited while the old one was still shared is no rewording of it.
        return (
            not _waited(new, sides)
            or sides.before.get(old) in (Standing.DRIFT, Standing.HELD)
            or (is_free_form(old, sides.base) and shared_lines(sides.local[old], sides.remote[new]) > 0)
        )

    pairs = rewordings(sides.local, sides.remote, gone, incoming, possible)
    if any(_waited(unit, sides) and unit not in sides.remote for unit in sides.before):
        return pairs
    # Every entry that waited is still there, so each old wording has its new one, even if only their places
    # showed it and the neighbours have since changed.
    kept = [unit for unit in gone if sides.before.get(unit) is Standing.DRIFT and unit not in pairs.values()]
    unpaired = [unit for unit in incoming if _waited(unit, sides) and unit not in pairs]
    unpaired.sort(key=lambda unit: -len(sides.remote[unit]))
    return pairs | dict(zip(unpaired, kept, strict=False))


def _merge_free_form(edit: LineMerge, sides: Sides, context: Context) -> dict[str, Verdict]:
    """Merge as if the remote already held the merged text, as a rewording of the home's.

    That is just what a push leaves behind, so a run that stops before the apply is finished by the next.
    """
    if sides.fixed & {edit.base, edit.local, edit.remote, edit.merged}:
        return _postponed(edit, sides, context, Standing.HELD, "both sides edited this text, and one edit is held")
    if context.mode is Mode.ADD:
        return _postponed(edit, sides, context, Standing.WAITING, "both sides edited this text; a sync merges it")
    pushed = sides._replace(
        base=_with(sides.base, edit.base, edit.local, sides.local[edit.local]),
        remote=_with(sides.remote, edit.remote, edit.merged, edit.text),
    )
    enters = edit.merged not in sides.local and _unlimited(edit.merged, pushed).home is not None
    verdicts = _merge(pushed, context, pairs={edit.merged: edit.local} if enters else {})
    for unit in (edit.base, edit.remote):
        verdicts.setdefault(unit, Verdict(unit, None, None))
    merged = verdicts[edit.merged]
    if context.mode.sends:
        if verdicts[edit.local].standing is Standing.DRIFT:
            # The home's text must first become the base, for later edits to be merged against it.
            verdicts[edit.local] = Verdict(edit.local, sides.local[edit.local], None, again=True)
    elif not enters or merged.standing is Standing.WAITING:
        return _postponed(edit, sides, context, Standing.WAITING, merged.reason or "a sync will merge this text")
    elif edit.merged != edit.remote:
        # A pull records the remote's value for a unit that it changes in the home. Under the remote's name,
        # the merged text is from then on an unsent edit of the remote's.
        verdicts[edit.remote] = verdicts.pop(edit.merged)._replace(unit=edit.remote)
    return verdicts


def _postponed(edit: LineMerge, sides: Sides, context: Context, standing: Standing, why: str) -> dict[str, Verdict]:
    """Leave all versions of the text as they are, the base's too, and merge the rest of the file."""
    decided = {unit: sides.stay(unit, standing, why) for unit in (edit.base, edit.local, edit.remote)}
    return _merge(sides, context, decided=decided)


def _with(units: Units, old: str, new: str, text: str) -> dict[str, str]:
    return dict((new, text) if unit == old else (unit, value) for unit, value in units.items())


def _restored(unit: str, sides: Sides, context: Context) -> Verdict | None:
    """The verdict that does not depend on room. `None` for an entry that only the home or only the remote has."""
    local, remote = sides.local.get(unit), sides.remote.get(unit)
    before = sides.before.get(unit, Standing.AGREED)
    home = local or sides.saved.get(unit)
    if local is None and home is not None and 0 < context.char_limit < len(home):
        return sides.stay(unit, Standing.HELD, f"it alone is over the limit; a limit of {len(home)} would fit it")
    if is_own(home or remote or ""):
        return Verdict(unit, home, remote, Standing.OWN, _OWN, Cause.MARKED_OWN)
    if home is not None and remote is not None:
        return Verdict(unit, home, remote)
    if before is Standing.DRIFT:
        return Verdict(unit, home, None, before, *_OLD_WORDING) if home else None
    if before.saved or unit in sides.saved:
        return Verdict(unit, home, remote, before if before.saved else Standing.OWN)
    return None
