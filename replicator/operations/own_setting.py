"""Changes the setting `own`: the files, folders and keys of which this machine keeps its version for good."""

from collections.abc import Iterable

from replicator.engine.session import Session
from replicator.settings.file import save_settings


def add_own(session: Session, addresses: Iterable[str]) -> None:
    save_own(session, dict.fromkeys((*session.settings.own, *addresses)))


def save_own(session: Session, addresses: Iterable[str]) -> None:
    own = tuple(addresses)
    if own != session.settings.own:
        save_settings(session.home, {"own": own})
        session.settings = session.settings._replace(own=own)
