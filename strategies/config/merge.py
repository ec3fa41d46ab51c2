"""The verdicts on config keys. Where the sides cannot agree, the home keeps its value and the remote its own.

The shared file records the newest `_config_version` that has written to it. A removal crosses only when the base,
the home and the remote are all at one version, which also rules out the run that follows a migration.
"""

from ..model import WHOLE, Cause, Choice, Context, Standing, Why
from ..sides import Sides, Verdict, one_sided
from .factory import version_number
from .guards import BY_DEFAULT, Verdicts, covering, home_values, keep_routes_whole, keep_shapes, shared_values, shielded
from .keys import is_within, path_of
from .lists import combined
from .policy import VERSION, is_own, is_shared
from .resets import is_meant_reset, reset_seen, set_since
from .values import BLANKS, say_nothing

BOTH_CHANGED = Why("local and remote both changed it")
DIFFERS = Why("this machine keeps its own value")
OTHER_VERSION = Why("not removed across Hermes versions")
BY_HERMES = Why("Hermes wrote it by itself", Cause.UNCHOSEN)


def merge(sides: Sides, context: Context) -> list[Verdict]:
    may_remove = len(set(sides.of(VERSION))) == 1 or is_meant_reset(sides, context)
    verdicts = {unit: shielded(_decide(unit, sides, context, may_remove), sides) for unit in sides.names()}
    keep_routes_whole(verdicts, sides, shared_values(verdicts))
    keep_shapes(verdicts, sides)
    return list(verdicts.values())


def take(unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
    if unit == VERSION:
        return _version(sides)
    if not choice.share:
        return shielded(_kept(unit, choice.value, sides, context), sides)
    # The person knows that the fleet loses what it had there, so only the home's side needs a guard.
    verdict = shielded(Verdict(unit, choice.value, sides.remote.get(unit)), sides)
    return verdict._replace(shared=choice.value) if verdict.standing is Standing.AGREED else verdict


def restore(sides: Sides, context: Context) -> list[Verdict]:
    verdicts: Verdicts = {}
    dropped = _left_by_reset(sides, context)
    trusted = sides._replace(local={unit: value for unit, value in sides.local.items() if unit not in dropped})
    units = dict.fromkeys((*sides.remote, *sides.saved, *sides.before, *dropped))
    units.pop(WHOLE, None)
    for unit in units:
        standing = sides.before.get(unit, Standing.AGREED)
        verdict = _kept(unit, _restored(unit, trusted, context), sides, context)
        if standing.saved and verdict.standing is Standing.OWN:
            verdict = verdict._replace(standing=standing)
        verdicts[unit] = shielded(verdict, sides)
    keep_routes_whole(verdicts, sides, {unit: _recorded(unit, sides) for unit in verdicts})
    _make_way(verdicts, sides, context)
    return list(verdicts.values())


def _decide(unit: str, sides: Sides, context: Context, may_remove: bool) -> Verdict:
    """The verdict on one key, before the guards look at it beside the others."""
    _, local, remote = sides.of(unit)
    if unit in sides.fixed and local != remote:
        return sides.stay(unit, sides.before.get(unit, Standing.HELD))
    if local is None and remote is None:
        return Verdict(unit, None, None)
    if unit == VERSION:
        return _version(sides)
    if is_own(unit, (local, remote), context):
        return sides.stay(unit, Standing.OWN, *(BY_HERMES if sides.is_unchosen(unit) else BY_DEFAULT))
    if local == remote:
        return Verdict(unit, local, remote)
    if sides.is_unchosen(unit):
        return _giving_way(unit, sides, may_remove)
    if _has_parted(unit, sides, context):
        # Once the sides have parted on a key, they stay apart until they hold one value or a person chooses.
        return sides.stay(unit, Standing.OWN, *(BY_DEFAULT if say_nothing(local, remote) else DIFFERS))
    return _three_way(unit, sides, may_remove)


def _giving_way(unit: str, sides: Sides, may_remove: bool) -> Verdict:
    """What Hermes wrote counts as no change of the home's, so whatever the fleet does to the key arrives."""
    base, _, remote = sides.of(unit)
    if remote != base and (remote is not None or may_remove):
        return Verdict(unit, remote, remote)
    return sides.stay(unit, Standing.OWN, *BY_HERMES)


def _has_parted(unit: str, sides: Sides, context: Context) -> bool:
    """Not if the key stood apart only for a value of Hermes' own, which a person has changed since."""
    was_own = sides.before.get(unit) is Standing.OWN
    return was_own and unit not in sides.unchosen and not _is_newly_shared(unit, sides, context)


def _is_newly_shared(unit: str, sides: Sides, context: Context) -> bool:
    """Whether a key that was own by default has been declared shared, and only one side has a value for it."""
    base, local, remote = sides.of(unit)
    return base is None and (local is None or remote is None) and is_shared(unit, context)


def _three_way(unit: str, sides: Sides, may_remove: bool) -> Verdict:
    """The verdict on a shared key on which the sides differ."""
    base, local, remote = sides.of(unit)
    if verdict := one_sided(unit, base, local, remote):
        if verdict.home is None and not may_remove:
            # A migration may have removed the key, and a home on the other version of Hermes still needs it.
            return sides.stay(unit, Standing.OWN, *OTHER_VERSION)
        return verdict
    if local is not None and remote is not None and (both := combined(path_of(unit), base, local, remote)):
        return Verdict(unit, both, both)
    if base is None:
        # A first join, or both sides added the key.
        return sides.stay(unit, Standing.OWN, *DIFFERS)
    return sides.stay(unit, Standing.OWN, *BOTH_CHANGED)


def _version(sides: Sides) -> Verdict:
    """The home's version goes out if it is the newer one. The remote's never comes in: only Hermes migrates a file."""
    _, local, remote = sides.of(VERSION)
    if local == remote or version_number(local) > version_number(remote):
        return Verdict(VERSION, local, local)
    return sides.stay(VERSION, Standing.OWN, *BY_DEFAULT)


def _kept(unit: str, value: str | None, sides: Sides, context: Context) -> Verdict:
    """The verdict that gives the home `value` and leaves the remote alone."""
    remote = sides.remote.get(unit)
    if (value or remote) and is_own(unit, (value, remote), context):
        return Verdict(unit, value, remote, Standing.OWN, *BY_DEFAULT)
    if value == remote:
        return Verdict(unit, value, remote)
    return Verdict(unit, value, remote, Standing.OWN, *(BY_DEFAULT if unit == VERSION else DIFFERS))


def _left_by_reset(sides: Sides, context: Context) -> list[str]:
    """The units that a restore does not keep although only the home has them."""
    has_synced = bool(sides.base) or WHOLE in sides.before
    if has_synced and reset_seen(sides, context):
        kept = {VERSION, *set_since(sides, context)}
        return [unit for unit in sides.local if unit not in kept]
    return []


def _was_own(unit: str, sides: Sides) -> bool:
    return unit in sides.saved or sides.before.get(unit, Standing.AGREED).saved


def _recorded(unit: str, sides: Sides) -> str | None:
    """The value that the repo holds for this instance."""
    return (sides.saved if _was_own(unit, sides) else sides.remote).get(unit)


def _restored(unit: str, sides: Sides, context: Context) -> str | None:
    """The value that a restore gives the home."""
    _, local, remote = sides.of(unit)
    recorded = _recorded(unit, sides)
    if unit == VERSION:
        # Hermes migrates a file from the version that it names, so too high a version would skip migrations.
        if local is None:
            return recorded if context.instance else None
        return min(local, recorded or local, key=version_number)
    if unit in sides.saved:
        return recorded
    if is_own(unit, (remote,), context):
        return local  # The repo's value belongs to another machine.
    if _was_own(unit, sides) and remote is not None:
        return None  # The instance differed from the fleet and saved no value, so it did without the key.
    return remote or local


def _make_way(verdicts: Verdicts, sides: Sides, context: Context) -> None:
    """Where a restore would make a key both a value and a mapping in the home, remove one of the two.

    Anything beats a blank. Then this instance's saved values win, then the shared ones, then the mapping.
    """
    home = {**sides.local, **home_values(verdicts)}

    def rank(unit: str) -> tuple[bool, bool, bool]:
        return home[unit] not in BLANKS, unit in sides.saved, home[unit] == sides.remote.get(unit)

    present = [unit for unit, value in home.items() if value is not None]
    for outer in sorted(covering(home)):
        inner = [unit for unit in present if unit != outer and is_within(path_of(unit), path_of(outer))]
        value_wins = all(rank(outer) > rank(unit) for unit in inner)
        losers = inner if value_wins else [outer]
        for unit in losers:
            verdicts[unit] = _kept(unit, None, sides, context)
