"""Sets a home against commits that were made under its name and that it does not know, as after a snapshot.

Its shared values need only the right base. Its own values have none, since the instance's folder simply follows the
home: those that were saved later must come back before the home may write to that folder again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from replicator.plan.model import Given
from replicator.plan.state import Advance, stored_standings
from replicator.plan.versions import Versions
from replicator.repo.view import View
from replicator.strategies.blobs import differing, enclosing
from replicator.strategies.model import WHOLE, Key


class Later(NamedTuple):
    """What the instance has saved since, and the home lacks."""

    owed: dict[Key, str | None]
    """The values that are to come back. `None` for one that was removed since."""
    overtaken: list[Key]
    """The home has changed these in another way, and its version stays."""
    step: Advance
    """Makes the base know what the forgotten commits sent from this home, and what they left apart."""


def later_values(given: Given, before: View, forgotten: Sequence[View]) -> Later:
    """`before` is the repo as the home knew it. The first `forgotten` commits may have sent what it holds unsent."""
    now, then, *since = (Versions(replace(given, view=view)) for view in (given.view, before, *forgotten))
    later = Later({}, [], _base_of_what_was_sent(now, then, since))
    held = record.held if since and (record := since[-1].given.record) else {}
    for key in sorted(_own_keys(now) | _own_keys(then)):
        value, local = _value(now, key), now.local(key)
        is_unchanged = _same(now, key, value, _value(then, key)) and _is_own(now, key) == _is_own(then, key)
        # The instance did not do without such a file. Its version never reached the repo.
        was_held = value is None and key[0] in held
        if is_unchanged or was_held or given.is_meant(key, local) or _same(now, key, value, local):
            continue
        if _is_as_it_was(now, key, then, since):
            later.owed[key] = value
        elif _is_own(now, key):
            later.overtaken.append(key)
    for path in {path for path, _ in later.owed}:
        # The record is written from the standings, and a restore reads from it which values to bring back.
        recorded = stored_standings(given.record.standings(path)) if given.record else {}
        later.step.standings[path] = given.state.standings.get(path, {}) | recorded
    return later


def _base_of_what_was_sent(now: Versions, then: Versions, since: list[Versions]) -> Advance:
    step = Advance.none()
    for key in _unsent(now.given):
        if any(_was_sent(now, key, then, old) for old in since) and not _is_own(now, key):
            _take_as_base(now.given, step, key, now.local(key))
    return step


def _is_as_it_was(now: Versions, key: Key, then: Versions, since: list[Versions]) -> bool:
    """Whether the home's value is an old one, and no new work. What cannot be read is left to the restore."""
    (path, unit), given = key, now.given
    if enclosing(path, given.scan.held):
        return True
    known = [_value(old, key) for old in (then, *since)]
    if not _is_own(then, key):
        # The home may have been behind the fleet already.
        known.append(given.state.units.get(path, {}).get(unit) or given.state.files.get(path))
    return any(_same(now, key, now.local(key), value) for value in known)


def _own_keys(versions: Versions) -> set[Key]:
    given = versions.given
    keys = {(path, WHOLE) for path in given.saved if versions.is_own_file(path)}
    for path in filter(versions.is_own_file, given.scan.documents):
        keys |= {(path, unit) for unit in versions.stored(path, given.folder)}
    if given.name in versions.records:
        keys |= {key for key, standing in versions.apart(given.name).items() if standing.saved}
    return {key for key in keys if _was_scanned(versions, key)}


def _was_scanned(versions: Versions, key: Key) -> bool:
    path, unit = key
    place, strategy = versions.place(path), versions.strategy(path)
    return place is not None and versions.given.wants(place) and not (strategy and unit in strategy.bookkeeping)


def _is_own(versions: Versions, key: Key) -> bool:
    (path, unit), record = key, versions.given.record
    standing = record.standings(path).get(unit) if record else None
    return versions.is_own_file(path) or bool(standing and standing.saved)


def _value(versions: Versions, key: Key) -> str | None:
    name = versions.given.name
    return versions.of(name, key) if name in versions.records else None


def _same(versions: Versions, key: Key, one: str | None, other: str | None) -> bool:
    strategy = versions.strategy(key[0])
    if strategy is None or one is None or other is None:
        return one == other
    return strategy.same_content(one, other)


def _unsent(given: Given) -> Iterator[Key]:
    """The units in which the home differs from its base."""
    scan, state = given.scan, given.state
    yield from {(path, WHOLE) for path in differing(scan.files, state.files)}
    for path, document in scan.documents.items():
        yield from {(path, unit) for unit in differing(document.units, state.units.get(path, {}))}


def _was_sent(now: Versions, key: Key, then: Versions, old: Versions) -> bool:
    local = now.local(key)
    is_news = not _same(now, key, old.shared(key), then.shared(key))
    return is_news and _was_scanned(now, key) and _same(now, key, local, old.shared(key))


def _take_as_base(given: Given, step: Advance, key: Key, value: str | None) -> None:
    path, unit = key
    if path not in given.scan.documents:
        step.files[path] = value
        return
    units = step.units.setdefault(path, dict(given.state.units.get(path, {})))
    if value is None:
        units.pop(unit, None)
    else:
        units[unit] = value
