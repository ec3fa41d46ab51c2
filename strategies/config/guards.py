"""Turns verdicts on single keys into verdicts that are safe together.

Afterwards no local secret is displaced or pointed at another server, a model never moves without its provider,
and on neither side is a key both a value and a mapping. A guard only ever makes a unit stay or a blank give way.
"""

from collections.abc import Mapping
from typing import Any

from ..model import Cause, Sides, Standing, Verdict, Why
from . import policy
from .credentials import is_wrapper, owner_of
from .keys import KeyPath, is_within, part_for, path_of, words_of
from .units import MISSING, find, has_room
from .values import BLANKS, is_blank, to_data, to_text

BY_DEFAULT = Why("stays on each machine", Cause.OWN_BY_DEFAULT)
SECRET_HERE = Why("this machine keeps a secret there", Cause.SECRET_HERE)
BESIDE_SECRET = Why("another provider or address would receive this machine's secret", Cause.BESIDE_SECRET)
WITH_PROVIDER = Why("goes with a provider or address that differs here")
OTHER_SHAPE = "a single value on one side and a mapping on the other"

Verdicts = dict[str, Verdict]

_ROUTE = frozenset({"provider", "base_url", "url", "api", "model", "default_model", "api_mode"})


def shielded(verdict: Verdict, sides: Sides) -> Verdict:
    """`verdict`, unless it would displace a local secret, redirect one, or spread its absence."""
    path, local = path_of(verdict.unit), sides.local.get(verdict.unit)
    remote = sides.remote.get(verdict.unit)
    if _stays(verdict, sides):
        return verdict
    for secret in map(path_of, sorted(sides.secrets)):
        why = _harm(path, local, verdict.home, secret) if verdict.home != local else None
        if not why and verdict.shared != remote and _is_taken(path, remote, secret):
            why = SECRET_HERE
        if why:
            only_blanks = local is None and remote in BLANKS
            return sides.stay(verdict.unit, Standing.OWN, *(BY_DEFAULT if only_blanks else why))
    return verdict


def keep_routes_whole(verdicts: Verdicts, sides: Sides, offered: Mapping[str, str | None]) -> None:
    """Where the home does not end with the provider or address `offered`, the keys that go with it stay too."""
    reasons = {path[:-1]: WITH_PROVIDER for path in map(path_of, sides.secrets) if _leads_route(path)}
    for unit, verdict in verdicts.items():
        values = {verdict.home, offered[unit]}
        if len(values) > 1 and not values <= {None, *BLANKS} and _leads_route(path := path_of(unit)):
            reasons[path[:-1]] = BY_DEFAULT if verdict.cause is Cause.OWN_BY_DEFAULT else WITH_PROVIDER
    for unit, verdict in verdicts.items():
        path = path_of(unit)
        reason = reasons.get(path[:-1]) if words_of(path[-1]) in _ROUTE else None
        if path[0] == "providers" and reasons.get(path[:2]) is BY_DEFAULT:
            reason = BY_DEFAULT
        is_folded = reason is BY_DEFAULT and verdict.standing is Standing.OWN
        if reason and (is_folded or not _stays(verdict, sides)):
            verdicts[unit] = sides.stay(unit, Standing.OWN, *reason)


def keep_shapes(verdicts: Verdicts, sides: Sides) -> None:
    """Where a value meets keys under it, a blank gives way to them; otherwise each side keeps its own shape."""
    settled: set[str] = set()
    while clashes := [
        outer
        for side in ("home", "shared")
        for outer in covering(verdicts, side)
        if outer not in settled and (getattr(verdicts[outer], side) not in BLANKS or outer in sides.fixed)
    ]:
        settled.update(clashes)
        for unit, verdict in verdicts.items():
            if not _stays(verdict, sides) and any(is_within(path_of(unit), path_of(outer)) for outer in clashes):
                verdicts[unit] = sides.stay(unit, Standing.OWN, OTHER_SHAPE)
    in_home, in_shared = covering(verdicts, "home"), covering(verdicts, "shared")
    for unit in (in_home | in_shared) - sides.fixed:
        home = None if unit in in_home else verdicts[unit].home
        shared = None if unit in in_shared else verdicts[unit].shared
        agreed = Verdict(unit, home, shared)
        verdicts[unit] = agreed if home == shared else Verdict(unit, home, shared, Standing.OWN, *BY_DEFAULT)


def covering(verdicts: Verdicts, side: str) -> set[str]:
    """The units that would be a value on that side while it also holds keys under them."""
    present = {path_of(unit): unit for unit, verdict in verdicts.items() if getattr(verdict, side) is not None}
    return {present[path[:depth]] for path in present for depth in range(1, len(path)) if path[:depth] in present}


def _stays(verdict: Verdict, sides: Sides) -> bool:
    return (verdict.home, verdict.shared) == sides.of(verdict.unit)[1:]


def _leads_route(path: KeyPath) -> bool:
    return len(path) > 1 and words_of(path[-1]) in ("provider", "base_url", "url", "api")


def _harm(path: KeyPath, old: str | None, new: str | None, secret: KeyPath) -> Why | None:
    """What changing the home's unit at `path` from `old` to `new` would do to the secret, if anything."""
    if is_within(path, secret):
        return SECRET_HERE
    before, after = (MISSING if text is None else to_data(text) for text in (old, new))
    if not is_within(secret, path):
        beside = owner_of(path) == owner_of(secret) and policy.is_address_key(path[-1])
        return BESIDE_SECRET if beside and not {old, new} <= {None, *BLANKS} else None
    if not policy.holds_entries(path):
        return SECRET_HERE
    owner = owner_of(secret)[len(path) :]
    if _addresses(find(before, owner)) != _addresses(find(after, owner)):
        return BESIDE_SECRET
    return None if has_room(after, secret[len(path) :]) else SECRET_HERE


def _is_taken(path: KeyPath, value: str | None, secret: KeyPath) -> bool:
    """Whether `value` has something, such as a `${VAR}` reference, where this home has the secret."""
    if value is None:
        return False
    return is_within(path, secret) or (
        is_within(secret, path) and find(to_data(value), secret[len(path) :]) is not MISSING
    )


def _addresses(entry: Any) -> dict[KeyPath, str]:
    found: dict[KeyPath, str] = {}
    for key, value in entry.items() if isinstance(entry, dict) else ():
        part = part_for(key)
        if is_wrapper(part):
            found |= {(part, *inner): text for inner, text in _addresses(value).items() if inner != ("provider",)}
        elif policy.is_address_key(part) and not is_blank(value):
            found[part,] = to_text(value)
    return found
