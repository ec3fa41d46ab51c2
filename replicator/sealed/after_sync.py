"""Keeps the sealed files up to date after each sync. An idle sync comes here too, so the work is imported late."""

from replicator.engine.report import Report
from replicator.home import Home
from replicator.operations.idle import RECORD_FILE
from replicator.system.hashes import stamp_at
from replicator.system.stored import Format

_FORMAT = Format()


def seal_after(home: Home, report: Report, *, allow_deletes: bool = False) -> None:
    """The remote is contacted only if a sealed file has changed."""
    if report.displaced or not report.mode.sends:
        return
    if report.dry_run:
        return  # Sealing builds on the sync's fetch and join, and a dry run has recorded neither.
    # The idle path is taken only while the home is as its record describes it. The note says which record stood
    # when all was last sealed. If that record still stands, no secret has changed since.
    note = home.state_dir / "sealed-at-rest.json"
    record = {"rest": str(stamp_at(str(home.state_dir / RECORD_FILE)))}
    if report.replayed and _FORMAT.load_if_readable(note) == record:
        return
    from replicator.settings.file import load_settings

    if load_settings(home).sealed.recipients:
        from replicator.engine.session import Session
        from replicator.sealed.seal import seal

        with Session(home) as session:
            seal(session, allow_deletes=allow_deletes)
    if report.replayed:
        _FORMAT.save(note, record)
