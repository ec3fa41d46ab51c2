"""Sealed secrets: an instance's .env, config secrets and units held for a secret, encrypted with age.

Nothing is sealed without recipients in the settings. auth.json and state.db are never read.
"""

from replicator.home import Home
from replicator.system.hashes import stamp_at
from replicator.system.stored import Format

_FORMAT = Format()


def refresh(home: Home, *, replayed: bool = False, allow_deletes: bool = False) -> None:
    """Bring the sealed files up to date after a sync. The remote is contacted only if one of them changed.

    A `replayed` sync found the home as its record of rest has it. If all was sealed under that record, it still is.
    """
    done, rest = home.state_dir / "sealed-at-rest.json", {"rest": str(stamp_at(str(home.state_dir / "rest")))}
    if replayed and _FORMAT.load_if_readable(done) == rest:
        return
    from replicator.settings.file import load_settings

    if load_settings(home).sealed.recipients:
        from replicator.engine.session import Session
        from replicator.sealed.seal import seal

        with Session(home) as session:
            seal(session, allow_deletes=allow_deletes)
    if replayed:
        _FORMAT.save(done, rest)
