"""The verdicts on config keys. Where the sides cannot agree, the home keeps its value and the remote its own.

The shared file records the newest `_config_version` that has written to it. A removal crosses only when the base,
the home and the remote are all at one version, which also rules out the run that follows a migration.
"""

from ..model import Choice, Context, Sides, Standing, Verdict, Why, one_sided
from .guards import BY_DEFAULT, Verdicts, covering, keep_routes_whole, keep_shapes, shielded
from .keys import is_within, path_of
from .lists import combined
from .policy import VERSION, is_own, is_shared
from .values import BLANKS

BOTH_CHANGED = Why("changed both here and in the remote")
DIFFERS = Why("this machine keeps its own value")
OTHER_VERSION = "not removed across Hermes versions"


def merge(sides: Sides, context: Context) -> list[Verdict]:
    verdicts = {unit: shielded(_decide(unit, sides, context), sides) for unit in sides.names()}
    keep_routes_whole(verdicts, sides, {unit: verdict.shared for unit, verdict in verdicts.items()})
    keep_shapes(verdicts, sides)
    return list(verdicts.values())


def take(unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
    if unit == VERSION:
        return _version(sides)
    shared = choice.value if choice.share else sides.remote.get(unit)
    if choice.share:
        # The person knows that the fleet loses what it had there, so only the home's side needs a guard.
        verdict = shielded(Verdict(unit, choice.value, sides.remote.get(unit)), sides)
        return verdict._replace(shared=shared) if verdict.standing is Standing.AGREED else verdict
    return shielded(_kept(unit, choice.value, sides, context), sides)


def restore(sides: Sides, context: Context) -> list[Verdict]:
    verdicts: Verdicts = {}
    for unit in {**sides.remote, **sides.saved, **sides.before}:
        standing = sides.before.get(unit, Standing.AGREED)
        verdict = _kept(unit, _restored(unit, sides, context), sides, context)
        if standing.saved and verdict.standing is Standing.OWN:
            verdict = verdict._replace(standing=standing)
        verdicts[unit] = shielded(verdict, sides)
    keep_routes_whole(verdicts, sides, {unit: _recorded(unit, sides) for unit in verdicts})
    _make_way(verdicts, sides, context)
    return list(verdicts.values())


def _decide(unit: str, sides: Sides, context: Context) -> Verdict:
    base, local, remote = sides.of(unit)
    if unit in sides.fixed and local != remote:
        return sides.stay(unit, sides.before.get(unit, Standing.HELD))
    if local is None and remote is None:
        return Verdict(unit, None, None)
    if unit == VERSION:
        return _version(sides)
    if is_own(unit, (local, remote), context):
        return sides.stay(unit, Standing.OWN, *BY_DEFAULT)
    if local == remote:
        return Verdict(unit, local, remote)
    one_is_absent = local is None or remote is None
    newly_shared = base is None and one_is_absent and is_shared(unit, context)
    if sides.before.get(unit) is Standing.OWN and not newly_shared:
        return sides.stay(unit, Standing.OWN, *(BY_DEFAULT if {local, remote} <= {None, *BLANKS} else DIFFERS))
    if verdict := one_sided(unit, base, local, remote):
        crosses_versions = verdict.home is None and len(set(sides.of(VERSION))) > 1
        return sides.stay(unit, Standing.OWN, OTHER_VERSION) if crosses_versions else verdict
    if local is not None and remote is not None and (both := combined(path_of(unit), base, local, remote)):
        return Verdict(unit, both, both)
    return sides.stay(unit, Standing.OWN, *(BOTH_CHANGED if base is not None else DIFFERS))


def _version(sides: Sides) -> Verdict:
    _, local, remote = sides.of(VERSION)
    if local == remote or _number(local) > _number(remote):
        return Verdict(VERSION, local, local)
    return sides.stay(VERSION, Standing.OWN, *BY_DEFAULT)


def _number(version: str | None) -> int:
    digits = (version or "").strip('"')
    return int(digits) if digits.isdecimal() else -1


def _kept(unit: str, value: str | None, sides: Sides, context: Context) -> Verdict:
    """The verdict that gives the home `value` and leaves the remote alone."""
    remote = sides.remote.get(unit)
    if (value or remote) and is_own(unit, (value, remote), context):
        return Verdict(unit, value, remote, Standing.OWN, *BY_DEFAULT)
    if value == remote:
        return Verdict(unit, value, remote)
    return Verdict(unit, value, remote, Standing.OWN, *(BY_DEFAULT if unit == VERSION else DIFFERS))


def _was_own(unit: str, sides: Sides) -> bool:
    return unit in sides.saved or sides.before.get(unit, Standing.AGREED).saved


def _recorded(unit: str, sides: Sides) -> str | None:
    """The value that the repo holds for this instance."""
    return (sides.saved if _was_own(unit, sides) else sides.remote).get(unit)


def _restored(unit: str, sides: Sides, context: Context) -> str | None:
    _, local, remote = sides.of(unit)
    recorded = _recorded(unit, sides)
    if unit == VERSION:
        # Hermes migrates from an older version, but skips every migration up to a newer one.
        if local is None:
            return recorded if context.instance else None
        return min(local, recorded or local, key=_number)
    if unit in sides.saved:
        return recorded
    if is_own(unit, (remote,), context):
        return local
    return recorded if _was_own(unit, sides) else remote or local


def _make_way(verdicts: Verdicts, sides: Sides, context: Context) -> None:
    """Where shapes clash in the home, this instance's saved values win, then the shared ones."""

    def rank(unit: str) -> tuple[bool, bool, bool]:
        value = outcome[unit].home
        return value not in BLANKS, unit in sides.saved, value == sides.remote.get(unit)

    outcome = {**{unit: sides.stay(unit, Standing.OWN) for unit in sides.local}, **verdicts}
    for outer in sorted(covering(outcome, "home")):
        inner = [
            unit
            for unit, verdict in outcome.items()
            if verdict.home is not None and unit != outer and is_within(path_of(unit), path_of(outer))
        ]
        for unit in inner if all(rank(outer) > rank(unit) for unit in inner) else [outer]:
            verdicts[unit] = _kept(unit, None, sides, context)
