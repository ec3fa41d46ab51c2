"""Finishes a restore or an undo that was cut short. Every operation that changes a home starts with this."""

from replicator.engine.session import Session


def resume(session: Session) -> None:
    """A dry run cannot finish the work, so it looks at the home as that was left."""
    unfinished = session.state.unfinished
    if unfinished is None or session.dry_run:
        return
    # Hardly any run gets here, so the others should not pay for these imports.
    from replicator.operations.restore import finish_restore
    from replicator.operations.undo import finish_undo

    if unfinished["command"] == "restore":
        finish_restore(session, unfinished.get("pending"))
    else:
        finish_undo(session, unfinished)
