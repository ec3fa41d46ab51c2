"""What a sync does first in a home whose name was used without it: claim the name, and catch up with its own values.

`engine.holder` says how that is noticed.
"""

from dataclasses import replace

from replicator.engine.observe import EVERYTHING, SETUP_FILES, later_than_home, observe, setup_to_save
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.home import STATE_FOLDER
from replicator.plan.forgotten import Later
from replicator.plan.notes import Note, address_of
from replicator.plan.request import Request
from replicator.repo.records import RECORD, encoded, folder_of
from replicator.repo.view import View
from replicator.strategies.blobs import blob_id, blob_of
from replicator.strategies.model import WHOLE, Choice, Mode, Standing
from replicator.system.errors import RemoteError
from replicator.system.words import counted, listed


def reclaim(session: Session, mode: Mode) -> Report:
    """Returns what came back into the home, and a notice for the person."""
    report = Report(session.name, mode, session.dry_run)
    _claim(session, mode)
    view = session.fetch()
    if session.displacement(view):
        session.holder.set(session.holder.now._replace(noticed=False, forgotten=()))  # A twin was faster.
        return report
    given = observe(session, view, EVERYTHING, fetched=True)
    later = later_than_home(session, given)
    if later.owed and mode.receives:
        report.changes = _bring_back(session, later).changes
    if session.holder.now.noticed:
        report.notes = [_notice(session, view, later, len(report.changes))]
    if mode.receives or not later.owed:
        session.journal.checkpoint()
        session.holder.set(session.holder.now._replace(forgotten=()))
    return report


def with_reclaimed(session: Session, report: Report, reclaimed: Report) -> Report:
    """One report of both."""
    session.holder.set(session.holder.now._replace(noticed=False))
    changes = report.changes
    if session.dry_run:
        # The home was not written, so the sync has taken its old values for edits.
        back = {(change.path, change.unit) for change in reclaimed.changes}
        changes = [change for change in changes if (change.path, change.unit) not in back]
    return report.but(changes=[*reclaimed.changes, *changes], notes=[*reclaimed.notes, *report.notes])


def _claim(session: Session, mode: Mode) -> None:
    def edit(view: View) -> dict[str, bytes]:
        record = view.record(session.name)
        if record is None or not session.holds(record):
            return {}
        return {folder_of(session.name) + RECORD: encoded(replace(record, home=session.identity.id))}

    try:
        session.publish(edit, f"{session.name}: claim the name")
    except RemoteError as error:
        # A home that only receives may have no right to write.
        if mode.sends or error.transient:
            raise


def _bring_back(session: Session, later: Later) -> Report:
    from replicator.operations.restore import restore_part  # Hardly any run needs it.

    removals = {key: Choice(None, share=False) for key, value in later.owed.items() if value is None}
    return restore_part(session, Request(Mode.RESTORE, only=frozenset(map(address_of, later.owed)), choices=removals))


def _notice(session: Session, view: View, later: Later, brought_back: int) -> Note:
    parts = [f"this home was put back to an earlier state, or a second one runs as {session.name}"]
    parts.append("this one holds the name, and any other disables its jobs at its next sync")
    if brought_back:
        parts.append(f"{counted(brought_back, 'own value')} came back from the repo")
    if kept := [*map(address_of, later.overtaken), *_other_setup(session, view)]:
        parts.append(f"the home's {listed(kept)} stays, and the other version is in commit {(view.tip or '')[:10]}")
    folder = folder_of(session.name).rstrip("/")
    return Note(folder, WHOLE, folder, Standing.AGREED, "; ".join(parts))


def _other_setup(session: Session, view: View) -> list[str]:
    """Settings say where secrets go, so only a restore that a person asks for takes them from the repo."""
    saved, ours, found = view.saved(session.name), setup_to_save(session), []
    for name in SETUP_FILES:
        path = f"{STATE_FOLDER}/{name}"
        if path in saved and not (path in ours and blob_id(ours[path]) == blob_of(saved[path])):
            found.append(path)
    return found
