"""`resolve --own`: marks entries as this machine's, and takes them out of the shared tree. `kept` has all but entries.

The home is written first, as if a person had edited the file, and only then is anything sent. In the other order, a
run that was killed in between would leave a removal for the next sync to carry out, and no marked unit in its place.
"""

from typing import NamedTuple

from replicator.catalog import Place
from replicator.engine.observe import Look, look_now
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import PERSON_WAIT, Session
from replicator.home import Home
from replicator.operations.resume import resume
from replicator.plan.limits import raising_limit
from replicator.plan.model import Plan, PlanContents, Write
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.plan.state import Advance
from replicator.steering.addresses import named, titled
from replicator.steering.carry_out import ChoiceResult, Resolved
from replicator.steering.choices import Chooser
from replicator.steering.kept import keep_own
from replicator.strategies.model import Choice, Key, Mode, Units
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command, hermes_command


class _Mark(NamedTuple):
    place: Place
    old: str
    new: str
    value: str
    label: str


def mark(home: Home, addresses: list[str], *, dry_run: bool = False) -> Resolved:
    if not addresses:
        raise UsageError("--own needs the name of each thing to keep", hint=f"see what differs: {command('status')}")
    with Session(home, PERSON_WAIT, dry_run=dry_run) as session:
        resume(session)
        look = look_now(session)
        entries = [address for address in addresses if _takes_a_mark(look, address)]
        if not entries:
            return keep_own(Chooser(look), addresses)
        if entries != addresses:
            raise UsageError("memory entries are made own by themselves", hint="give the rest in a second command")
        session.require_name(look.given.view)
        marks = list(dict.fromkeys(_mark_at(look, address) for address in addresses))
        writing = Run(session, Request(Mode.SYNC, choices=_removals(marks)))
        writing.carry_out(look.given, _home_edits(look, marks))
        writing.undo.prune(session.settings.undo)
        written = [each for each in marks if each.place.path not in writing.skipped]
        report = writing.report if session.dry_run or not written else _send(session, written)
    refusals = {path: why.reason for path, why in writing.skipped.items()}
    results = [
        ChoiceResult(each.place.path, each.old, each.label, refusals.get(each.place.path, ""), shared=False, told=())
        for each in marks
    ]
    if written:
        verb = "would keep" if report.dry_run else "keeps"
        report.messages.append(f"This machine {verb} what is marked as own. The others drop it at their next sync.")
    return Resolved(report, results)


def _takes_a_mark(look: Look, address: str) -> bool:
    strategy = look.versions.strategy(address.partition("#")[0])
    return strategy is not None and strategy.named_by_content


def _mark_at(look: Look, address: str) -> _Mark:
    versions, path = look.versions, address.partition("#")[0]
    place, local = versions.place(path), look.given.scan.units(path)
    keys = named(address, [(path, unit) for unit in {**local, **versions.stored(path)}], versions.label)
    if place is None or place.artifact.is_tree or not keys:
        raise _refusal(f"there is no memory entry at {address}", _example())
    [key] = keys
    label = versions.label(key)
    if key[1] not in local:
        raise _refusal(f"this home does not hold {titled(key, label)}", "run this on the machine that it is about")
    if not (marked := place.artifact.document.marked_own(local[key[1]])):
        raise _refusal(f"{address_of(key)} is no memory entry", _example())
    return _Mark(place, key[1], *marked, label)


def _home_edits(look: Look, marks: list[_Mark]) -> Plan:
    """Each marked unit keeps its place in the file. The base stays, as after any edit."""
    plan = Plan(PlanContents(look.given.read_blob))
    for place in dict.fromkeys(each.place for each in marks):
        marked = {each.old: (each.new, each.value) for each in marks if each.place == place}
        before = look.given.scan.units(place.path)
        after = dict(marked.get(unit, (unit, value)) for unit, value in before.items())
        if after != before:
            _require_room(look, place, before, after)
            plan.writes.append(Write(place, place.path, Advance.none(), units=after))
    return plan


def _require_room(look: Look, place: Place, before: Units, after: Units) -> None:
    """The mark takes a few characters. It must not be what takes a file past its limit."""
    strategy = place.artifact.document
    limit = strategy.limit(place.path, look.given.scan.units(place.config))
    if limit and strategy.usage(before) <= limit < strategy.usage(after):
        words = raising_limit(place, look.given.context.root, strategy.limit_for(strategy.usage(after)))
        raise _refusal(
            f"with the mark, {place.path} would have {strategy.usage(after):,} of {limit:,} characters",
            f"shorten an entry, or first: {hermes_command(*words)}",
        )


def _send(session: Session, marks: list[_Mark]) -> Report:
    only = frozenset(address_of((each.place.path, unit)) for each in marks for unit in (each.old, each.new))
    request = Request(only=only, choices=_removals(marks), message=f"{session.name}: mark as own")
    return Run(session, request).complete()


def _removals(marks: list[_Mark]) -> dict[Key, Choice]:
    """These are choices, since a home that has just joined has no base to show that it removed anything."""
    return {(each.place.path, each.old): Choice(None, share=True) for each in marks if each.old != each.new}


def _example() -> str:
    return f"give the start of its text: {command('resolve', 'memories/MEMORY.md#This machine', '--own')}"


def _refusal(message: str, hint: str) -> ReplicatorError:
    return ReplicatorError(message, hint=hint, state=UNCHANGED, kind="nothing-to-resolve")
