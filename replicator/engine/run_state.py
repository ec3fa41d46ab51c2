"""Finds the fields that Hermes writes when it runs a unit, and that no strategy knows by name, so that none is sent."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from replicator.live import sightings
from replicator.plan.model import Given
from replicator.plan.versions import Versions
from replicator.strategies.model import RunState
from replicator.system import disk
from replicator.system.stored import Format

FILE = "run-state.json"
_FORMAT = Format()


def with_run_state_aside(given: Given, folder: Path) -> Given:
    """The scan without those fields, and the context that names them. `folder` has the home's state."""
    given.scan.consulted.add(str(folder / FILE))
    context = given.context._replace(authored=given.factory.authored, run_state=_load(folder))
    now, before = _sightings(replace(given, context=context)), sightings.load(folder)
    still_there = {unit for units in (before | now).values() for unit in units}
    found = {unit: names for unit, names in context.run_state.items() if unit in still_there}
    watched = {path: each for path, each in given.scan.documents.items() if now.get(each.location)}
    for path, document in watched.items():
        synced = {**Versions(given).stored(path), **given.state.units.get(path, {})}
        seen = now[document.location], before.get(document.location, {})
        found |= document.place.artifact.document.run_state(*seen, synced, context._replace(run_state=found))

    context = context._replace(run_state={unit: names for unit, names in found.items() if names})
    for path, document in watched.items():
        if document.live and not context.run_state.keys().isdisjoint(document.units):
            projection = document.place.artifact.document.project(document.live, context)
            given.scan.documents[path] = document._replace(projection=projection)
    return replace(given, context=context)


def remember_run_state(given: Given, folder: Path) -> None:
    """The findings come first, since new sightings erase the evidence for them."""
    found = given.context.run_state
    if found != _load(folder):
        if found:
            _FORMAT.save(folder / FILE, {"fields": found})
        else:
            disk.remove(folder / FILE)
    sightings.note(folder, _sightings(given))


def _sightings(given: Given) -> sightings.Sightings:
    seen = {}
    for document in given.scan.documents.values():
        if document.live and document.projection:
            units = document.place.artifact.document.sightings(document.live, given.context)
            if units is not None:
                seen[document.location] = units
    return seen


def _load(folder: Path) -> RunState:
    with suppress(AttributeError, KeyError, TypeError):
        return {unit: tuple(map(str, names)) for unit, names in _FORMAT.load(folder / FILE)["fields"].items()}
    return {}
