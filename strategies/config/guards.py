"""Turns verdicts on single keys into verdicts that are safe together.

Afterwards no local secret is displaced or pointed at another server, a model never moves without its provider,
and on neither side is a key both a value and a mapping. A guard only ever makes a unit stay or a blank give way.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..model import Cause, Standing, Why
from ..sides import Sides, Verdict
from . import policy
from .credentials import is_wrapper, owner_of
from .keys import KeyPath, is_within, part_for, path_of, words_of
from .units import MISSING, find, has_room
from .values import BLANKS, is_blank, say_nothing, to_data, to_text

BY_DEFAULT = Why("stays on each machine", Cause.OWN_BY_DEFAULT)
SECRET_HERE = Why("this machine keeps a secret there", Cause.SECRET_HERE)
BESIDE_SECRET = Why("another provider or address would receive this machine's secret", Cause.BESIDE_SECRET)
WITH_PROVIDER = Why("goes with a provider or address that differs here")
OTHER_SHAPE = Why("a single value on one side and a mapping on the other")

Verdicts = dict[str, Verdict]

_LEADS_ROUTE = frozenset({"provider", "base_url", "url", "api"})
"""The keys that say which server a request goes to."""
_ROUTE = _LEADS_ROUTE | {"model", "default_model", "api_mode"}
"""Those, and the keys beside them that make sense only for that server."""


def shielded(verdict: Verdict, sides: Sides) -> Verdict:
    """`verdict`, unless it would displace a local secret, redirect one, or spread its absence."""
    if _stays(verdict, sides):
        return verdict
    _, local, remote = sides.of(verdict.unit)
    path = path_of(verdict.unit)
    for secret in map(path_of, sorted(sides.secrets)):
        why = None
        if verdict.home != local:
            why = _harm(path, local, verdict.home, secret)
        if not why and verdict.shared != remote and _has_value_at(secret, path, remote):
            # The secret is not among this home's units, which must not pass for a removal of the fleet's value.
            why = SECRET_HERE
        if why:
            # A blank in the repo where this home has its secret is the usual state, and needs no explanation.
            is_usual = local is None and remote in BLANKS
            return sides.stay(verdict.unit, Standing.OWN, *(BY_DEFAULT if is_usual else why))
    return verdict


def keep_routes_whole(verdicts: Verdicts, sides: Sides, offered: Mapping[str, str | None]) -> None:
    """Where the home does not end with the provider or address `offered`, the keys that go with it stay too."""
    kept_routes = _kept_routes(verdicts, sides, offered)
    for unit, verdict in verdicts.items() if kept_routes else ():
        why = _why_with_route(path_of(unit), kept_routes)
        if why is None:
            continue
        # A key that stays already is given the route's reason if the route is own by default, so that it too is
        # not reported as a difference.
        takes_reason = why is BY_DEFAULT and verdict.standing is Standing.OWN and verdict.cause is not Cause.UNCHOSEN
        if takes_reason or not _stays(verdict, sides):
            verdicts[unit] = sides.stay(unit, Standing.OWN, *why)


def keep_shapes(verdicts: Verdicts, sides: Sides) -> None:
    """Where a value meets keys under it, a blank gives way to them; otherwise each side keeps its own shape."""
    handled: set[str] = set()
    # Making units stay can bring back a value that clashes in its turn.
    while clashes := _shape_clashes(verdicts, sides) - handled:
        handled |= clashes
        for unit, verdict in verdicts.items():
            if not _stays(verdict, sides) and any(is_within(path_of(unit), path_of(outer)) for outer in clashes):
                verdicts[unit] = sides.stay(unit, Standing.OWN, *OTHER_SHAPE)
    _drop_covering_blanks(verdicts, sides)


def covering(values: Mapping[str, str | None]) -> set[str]:
    """The units that are a value on a side that also holds keys under them."""
    return set(_covering(tuple(unit for unit, value in values.items() if value is not None)))


@lru_cache(maxsize=4)
def _covering(units: tuple[str, ...]) -> set[str]:
    present = {path_of(unit): unit for unit in units}
    return {present[path[:depth]] for path in present for depth in range(1, len(path)) if path[:depth] in present}


def home_values(verdicts: Verdicts) -> dict[str, str | None]:
    return {unit: verdict.home for unit, verdict in verdicts.items()}


def shared_values(verdicts: Verdicts) -> dict[str, str | None]:
    return {unit: verdict.shared for unit, verdict in verdicts.items()}


def _stays(verdict: Verdict, sides: Sides) -> bool:
    _, local, remote = sides.of(verdict.unit)
    return verdict.home == local and verdict.shared == remote


# Routes.


def _kept_routes(verdicts: Verdicts, sides: Sides, offered: Mapping[str, str | None]) -> dict[KeyPath, Why]:
    """The mappings in which this home keeps a provider or address of its own, each with the reason."""
    # An address that is a secret never leaves the home, so it always differs from the fleet's.
    routes = {path[:-1]: WITH_PROVIDER for path in map(path_of, sides.secrets) if _leads_route(path)}
    for unit, verdict in verdicts.items():
        differs = verdict.home != offered[unit] and not say_nothing(verdict.home, offered[unit])
        # A default that is only spelled out leads to the same server as no value at all.
        is_spelled_out = sides.is_unchosen(unit) and offered[unit] is None
        if differs and not is_spelled_out and _leads_route(path := path_of(unit)):
            routes[path[:-1]] = BY_DEFAULT if verdict.cause is Cause.OWN_BY_DEFAULT else WITH_PROVIDER
    return routes


def _why_with_route(path: KeyPath, kept_routes: Mapping[KeyPath, Why]) -> Why | None:
    """Why the key at `path` must stay with one of the kept routes, if it must."""
    if path[0] == "providers" and kept_routes.get(path[:2]) is BY_DEFAULT:
        # The provider is a server on this machine, so all of its entry belongs here.
        return BY_DEFAULT
    return kept_routes.get(path[:-1]) if words_of(path[-1]) in _ROUTE else None


def _leads_route(path: KeyPath) -> bool:
    return len(path) > 1 and words_of(path[-1]) in _LEADS_ROUTE


# Shapes.


def _shape_clashes(verdicts: Verdicts, sides: Sides) -> set[str]:
    """The values that would have keys under them on either side, and cannot give way: not blank, or held."""
    clashes = set()
    for values in (home_values(verdicts), shared_values(verdicts)):
        clashes |= {outer for outer in covering(values) if values[outer] not in BLANKS or outer in sides.fixed}
    return clashes


def _drop_covering_blanks(verdicts: Verdicts, sides: Sides) -> None:
    """A blank goes from each side on which there are keys under it."""
    in_home, in_shared = covering(home_values(verdicts)), covering(shared_values(verdicts))
    for unit in (in_home | in_shared) - sides.fixed:
        home = None if unit in in_home else verdicts[unit].home
        shared = None if unit in in_shared else verdicts[unit].shared
        if home == shared:
            verdicts[unit] = Verdict(unit, home, shared)
        else:
            verdicts[unit] = Verdict(unit, home, shared, Standing.OWN, *BY_DEFAULT)


# Secrets.


def _harm(path: KeyPath, old: str | None, new: str | None, secret: KeyPath) -> Why | None:
    """What changing the home's unit at `path` from `old` to `new` would do to the secret, if anything."""
    if is_within(path, secret):
        return SECRET_HERE
    if not is_within(secret, path):
        # The unit and the secret are separate keys. Only the address that the secret is sent to matters.
        is_its_address = owner_of(path) == owner_of(secret) and policy.is_address_key(path[-1])
        return BESIDE_SECRET if is_its_address and not say_nothing(old, new) else None
    if not policy.holds_entries(path):
        # A plain value would replace the mapping that holds the secret.
        return SECRET_HERE
    # The unit is an entry, or a list of entries, from which the secret was taken out and must be put back.
    before, after = (MISSING if text is None else to_data(text) for text in (old, new))
    owner = owner_of(secret)[len(path) :]
    if _addresses(find(before, owner)) != _addresses(find(after, owner)):
        return BESIDE_SECRET
    return None if has_room(after, secret[len(path) :]) else SECRET_HERE


def _has_value_at(secret: KeyPath, path: KeyPath, value: str | None) -> bool:
    """Whether `value`, the unit at `path`, has something such as a `${VAR}` reference in the secret's place."""
    if value is None:
        return False
    if is_within(path, secret):
        return True
    return is_within(secret, path) and find(to_data(value), secret[len(path) :]) is not MISSING


def _addresses(entry: Any) -> dict[KeyPath, str]:
    """The keys of an entry that say where its secret is sent, with their values."""
    found: dict[KeyPath, str] = {}
    if not isinstance(entry, dict):
        return found
    for key, value in entry.items():
        part = part_for(key)
        if is_wrapper(part):
            # Inside `extra_body` and the like, `provider` is an option of the request and not its destination.
            found |= {(part, *inner): text for inner, text in _addresses(value).items() if inner != ("provider",)}
        elif policy.is_address_key(part) and not is_blank(value):
            found[part,] = to_text(value)
    return found
