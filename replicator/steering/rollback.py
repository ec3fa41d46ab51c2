"""`rollback`: one new commit that takes changes out of the shared tree, for the whole fleet.

This home receives that commit as every other will. The run plans a pull from the repo as it is about to be, and pushes
the commit before it applies the plan. So own values stay, unsent edits merge, and a killed run is finished by any sync.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from replicator.engine.observe import Look, look_now, observe
from replicator.engine.report import Report
from replicator.engine.revisions import SHORT_ID, commit_named, is_revision, view_at
from replicator.engine.rollbacks import subject_of_rollback
from replicator.engine.run import Run
from replicator.engine.session import PERSON_WAIT, Session
from replicator.engine.undo_log import UndoLog
from replicator.home import Home
from replicator.operations.resume import resume
from replicator.plan.model import Change, Given, Plan
from replicator.plan.notes import Note
from replicator.plan.planner import choices_from_elsewhere, make_plan
from replicator.plan.request import Request
from replicator.repo.choices import UNEDITED, choices_file, choices_left_for, encoded_choices
from replicator.repo.view import View
from replicator.steering.addresses import in_home, picked
from replicator.steering.history import history_of, last_shared, shared_tree
from replicator.steering.net import NetChange, SharedTree, is_shared_content
from replicator.steering.reversal import Reversal, with_entries
from replicator.strategies.blobs import blob_of, differing, is_file
from replicator.strategies.model import WHOLE, Mode, Standing
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import Placeholder, command
from replicator.system.words import utc_minute


@dataclass
class RolledBack:
    report: Report
    """Its changes that go `out` are the commit's. Those that come `in` are this home's."""
    before: str
    """The commit whose versions came back."""
    left: list[Note] = field(default_factory=list)
    """What was not rolled back, since a later change overlaps it or its old version is unfit. The report has it too."""
    unsent: list[Change] = field(default_factory=list)
    """This home's edits that the repo never had. They stay."""
    own: list[str] = field(default_factory=list)
    """The paths in which this instance's own values have changed. They stay."""

    def data(self) -> dict[str, Any]:
        unsent = [{"path": change.path, "unit": change.unit, "label": change.label} for change in self.unsent]
        return self.report.data() | {"mode": "rollback", "before": self.before, "unsent": unsent, "own_left": self.own}


def rollback(
    home: Home,
    *,
    to: str = "",
    commit: str = "",
    only: Iterable[str] = (),
    dry_run: bool = False,
    wait: float = PERSON_WAIT,
) -> RolledBack:
    """Take back all that came after `to`, or one `commit`."""
    if bool(to) == bool(commit):
        raise UsageError("give either a time to go back to, or one commit", hint=f"see {command('log')}")
    addresses = [in_home(home, address) for address in only]
    with Session(home, wait, dry_run=dry_run) as session:
        resume(session)
        return session.healing(partial(_rollback_in, session, to, commit, addresses))


def _rollback_in(session: Session, to: str, commit: str, addresses: list[str]) -> RolledBack:
    before = _view_to_go_back_to(session, to) if to else None
    look = look_now(session)
    session.require_name(look.given.view)
    before, after = (before, look.given.view) if before else _around(session, look.given.view, commit)
    tree = shared_tree(session, look.given.view)
    changes = _selected(tree, before, after, addresses)
    what = f"to {str(before.tip)[:SHORT_ID]}" if to else str(after.tip)[:SHORT_ID]
    result = RolledBack(Report(session.name, Mode.PULL, session.dry_run), str(before.tip))
    if changes:
        result = _Rollback(session, tree, before, after, changes).run(subject_of_rollback(session.name, what))
    if to:
        result.unsent = _unsent(look, addresses)
    result.own = _own_changes(look, before, after, addresses)
    return result


def _view_to_go_back_to(session: Session, when: str) -> View:
    try:
        return view_at(session, when)
    except ReplicatorError as error:
        if error.kind != "no-revision" or is_revision(when):
            raise
        times = [commit.when for commit in history_of(session.store, session.last_seen().tip)]
        if not times:
            raise
        one_commit = command("rollback", "--commit", Placeholder("ID"))
        raise ReplicatorError(
            f"{error.message}: it begins at {utc_minute(min(times))}",
            hint=f"find the change in {command('log')}\nand take it back: {one_commit}",
            state=UNCHANGED,
            kind=error.kind,
        ) from None


def _around(session: Session, tip: View, revision: str) -> tuple[View, View]:
    commit = commit_named(history_of(session.store, tip.tip), revision)
    if not commit.parents:
        message = f"{revision} is the repo's first commit, so there is nothing before it"
        raise ReplicatorError(message, hint=f"see {command('log')}", state=UNCHANGED, kind="no-revision")
    return session.view(commit.parents[0]), session.view(commit.id)


def _selected(tree: SharedTree, before: View, after: View, addresses: list[str]) -> list[NetChange]:
    changes = tree.changes(before, after)
    if not addresses:
        return changes
    all_parts, chosen = _parts(changes), set[Change]()
    for address in addresses:
        if not (found := picked(address, all_parts)):
            _require_known(tree, after, address)
        chosen.update(found)
    selected = []
    for change in changes:
        if parts := [part for part in change.parts if part in chosen]:
            # One file of a skill can go back alone. Two wordings of an entry cannot.
            selected.append(change._replace(parts=parts) if change.place.artifact.is_tree else change)
    return selected


def _parts(changes: list[NetChange]) -> list[Change]:
    return [part for change in changes for part in change.parts]


def _require_known(tree: SharedTree, view: View, address: str) -> None:
    """What has not changed needs no rollback. But a mistyped name must not pass for that."""
    if not picked(address, _parts(tree.changes(view.with_files({}), view))):
        raise ReplicatorError(
            f"the fleet shares nothing at {address}, neither before nor after",
            hint=f"see {command('log')}; what one machine keeps for itself comes back with restore --at",
            state=UNCHANGED,
            kind="no-path",
        )


def _unsent(look: Look, addresses: list[str]) -> list[Change]:
    edits = [change for change in look.report.going("out") if is_shared_content(change)]
    return [edit for address in addresses for edit in picked(address, edits)] if addresses else edits


def _own_changes(look: Look, before: View, after: View, addresses: list[str]) -> list[str]:
    name, request = look.session.name, Request(only=frozenset(addresses))
    paths = set()
    for stored in differing(before.saved(name), after.saved(name)):
        if place := look.given.catalog.place_of_stored(stored):
            paths.add(look.versions.package(stored) or place.in_home(stored))
    return sorted(filter(request.touches, paths))


class _Rollback:
    def __init__(self, session: Session, tree: SharedTree, before: View, after: View, changes: list[NetChange]) -> None:
        self._session, self._tree, self._before, self._after, self._changes = session, tree, before, after, changes
        self._reversal: Reversal
        """Of the last attempt to push."""

    def run(self, subject: str) -> RolledBack:
        paths = frozenset(part.path for part in _parts(self._changes))
        self._run = Run(self._session, Request(Mode.PULL, only=paths, message=subject), self._plan, self._observe)
        self._run.undo = UndoLog(self._session.folder, "rollback")
        report = self._run.complete()
        # The rollback has named each removal already, and `undo` would take it back on this machine alone.
        report.notes = [*self._reversal.notes, *(note for note in report.notes if not note.cause.is_removal)]
        left = [note for note in self._reversal.notes if note.standing.needs_person]
        return RolledBack(report, str(self._before.tip), left)

    def _observe(self, view: View, request: Request) -> Given:
        """The home beside the repo as it will be. After a lost race, what came first counts as a later change."""
        session = self._session
        given = observe(session, view, request, fetched=True)
        if self._run.report.commit:
            return given
        find = partial(last_shared, session.store, view, self._tree.context)
        reversal = self._reversal = Reversal(given, self._tree, self._before, self._after, find)
        reversal.take_back(self._changes)
        reversal.entries |= _choices_for_all(view, reversal)
        reversal.notes += _stock_notices(given, reversal.changes)
        blobs = (blob_of(entry) for entry in reversal.entries.values() if entry and is_file(entry))
        session.store.keep(map(reversal.contents.read, blobs))
        planned = view.with_files(with_entries(view.files, reversal.entries))
        removed = {(change.path, change.unit) for change in reversal.changes if change.new is None}
        given = replace(given, view=planned, meant_removals=given.meant_removals | removed)
        return replace(given, request=request._replace(choices=choices_from_elsewhere(given)))

    def _plan(self, given: Given) -> Plan:
        plan = make_plan(given)
        if not self._run.report.commit:
            plan.commit |= self._reversal.entries
            plan.changes += self._reversal.changes
        return plan


def _choices_for_all(view: View, reversal: Reversal) -> dict[str, str]:
    """A sync never replaces a job that a home has. So each instance is told to take the old version."""
    edits = (change for change in reversal.changes if change.action == "update" and not change.place.artifact.is_tree)
    marks = {(edit.path, edit.unit): UNEDITED for edit in edits if edit.place.artifact.document.repo_knows_more}
    files = {}
    for name in view.instances() if marks else ():
        if (record := view.record(name)) and not record.retired:
            files[choices_file(name)] = reversal.contents.entry(encoded_choices(marks | choices_left_for(view, name)))
    return files


def _stock_notices(given: Given, changes: list[Change]) -> list[Note]:
    """The repo has a bundled skill only from its first edit on, so it has no version from before that."""
    removed = (change for change in changes if change.new is None and change.place.artifact.is_tree)
    gone = {change.label for change in removed if change.place.artifact.tree.is_manifest(change.path)}
    reason = "the repo never had it as installed, so it goes whole; install it again in Hermes"
    return [Note(folder, WHOLE, folder, Standing.AGREED, reason) for folder in sorted(gone & given.scan.altered_stock)]
