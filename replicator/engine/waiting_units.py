"""Lists the units that wait for room once a plan is carried out: who wrote each, and whether the agent may see it."""

import time
from collections.abc import Iterator

from replicator.catalog import Place
from replicator.engine.origins import Origin, origins
from replicator.engine.session import Session
from replicator.live.installation import hermes_program, hermes_python, programs_inside
from replicator.live.waiting import Waiting
from replicator.plan.model import Given, Plan
from replicator.plan.versions import Versions
from replicator.repo.judge import judge_unit
from replicator.strategies.blobs import blob_of
from replicator.strategies.memory.skill import Entry
from replicator.strategies.model import Standing, Units
from replicator.system.errors import RemoteError
from replicator.system.hashes import stamp_at

_SECRET = "it holds a secret"
_THREAT = "Hermes' threat scan blocks it"
_SUSPECT = "Hermes' threat scan may block it, and no Hermes answered"


def waiting_after(session: Session, given: Given, plan: Plan, last: Waiting) -> Waiting:
    """What history and Hermes said about an entry is taken from the `last` list, so that each is asked once."""
    entries: list[Entry] = []
    for path, standings in session.state.standings.items():
        units = {unit for unit, standing in standings.items() if standing == Standing.WAITING}
        if not (units and given.syncs(path) and (place := given.catalog.place(path))):
            continue
        earlier = {entry.unit: entry for entry in last.entries if entry.path == path and entry.unit in units}
        if path in plan.memory:
            entries += _dated(session, given, place, list(_listed(given, plan, place, units, earlier)))
        else:
            entries += earlier.values()  # The file is held or not due, so the run knows nothing new about it.
    has_company = any(name != session.name for name in given.view.instances())
    waiting = last._replace(entries=tuple(entries), has_company=has_company)
    return _scanned(session, given, waiting, last) if entries else waiting._replace(scanner="")


def _listed(given: Given, plan: Plan, place: Place, units: set[str], earlier: dict[str, Entry]) -> Iterator[Entry]:
    strategy = place.artifact.document
    if not strategy.is_read(place.path, _in_home(given, plan, place.config)):
        return
    here = _in_home(given, plan, place.path)
    for unit, text in _shared(given, plan, place).items():
        if unit not in units or unit in here:
            continue
        entry = earlier.get(unit, Entry(place.path, unit, text))
        # The plan screens only what enters a memory file, and this did not.
        if judge_unit(strategy, text, given.context.allowed):
            yield entry._replace(text="", withheld=_SECRET)
        elif entry.withheld == _SECRET:
            yield entry._replace(text=text, withheld="")  # A person has allowed it since.
        else:
            yield entry


def _in_home(given: Given, plan: Plan, path: str) -> Units:
    written = (write.units for write in plan.writes if write.path == path and write.units is not None)
    return next(written, given.scan.units(path))


def _shared(given: Given, plan: Plan, place: Place) -> Units:
    """The run's own commit counts: free-form text that it merged may be too long for this home."""
    if entry := plan.commit.get(place.stored):
        return place.artifact.document.parse(plan.contents.read(blob_of(entry)), given.context)
    return Versions(given).stored(place.path)


def _dated(session: Session, given: Given, place: Place, entries: list[Entry]) -> list[Entry]:
    undated = [entry.unit for entry in entries if not entry.day]
    if not (undated and session.state.tip):
        return entries
    try:
        found = origins(session.store, given, session.state.tip, place, undated)
    except RemoteError:
        return entries  # The cache lacks the history, and the remote is away. The next run asks again.
    return [_with_origin(entry, found[entry.unit]) if entry.unit in found else entry for entry in entries]


def _with_origin(entry: Entry, origin: Origin) -> Entry:
    day = time.strftime("%Y-%m-%d", time.gmtime(min(max(origin.when, 0), 2**34)))
    return entry._replace(machine=origin.machine, day=day if origin.is_exact else f"{day} or earlier")


def _scanned(session: Session, given: Given, waiting: Waiting, last: Waiting) -> Waiting:
    """Hermes scans memory as it loads it, but not a skill or what a plugin adds. So it is asked here."""
    python, program = hermes_python(session.home), str(hermes_program(session.home) or "")
    given.scan.consulted |= {*programs_inside(session.home), *filter(None, [program])}
    # An upgrade of Hermes writes its command anew.
    mark = f"{python} {stamp_at(program) if program else ''}"
    texts = list(dict.fromkeys(entry.text for entry in waiting.entries if entry.text))
    if mark == last.scanner and {entry.text for entry in last.entries}.issuperset(texts):
        return waiting

    from replicator.live.injection_scan import InjectionScanner  # Few runs need to start a program.

    scanner = InjectionScanner(python, of_memory=True)
    blocked = {text for text, is_blocked in zip(texts, scanner.blocked(texts), strict=True) if is_blocked}
    why = _THREAT if scanner.exact else _SUSPECT
    entries = tuple(
        entry._replace(withheld=why if entry.text in blocked else "") if entry.text else entry
        for entry in waiting.entries
    )
    is_in_doubt = bool(blocked) and not scanner.exact
    return waiting._replace(entries=entries, scanner="" if is_in_doubt else mark)
