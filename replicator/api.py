"""The commands for programs. Nothing here prints, and every expected failure is a `ReplicatorError`."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from replicator.engine.report import Report as Report
from replicator.home import find_home
from replicator.operations.encryption import Keying
from replicator.operations.join import Joining
from replicator.operations.restore import Restored as Restored
from replicator.operations.restore import restore as restore_home
from replicator.operations.sync import sync as sync_home
from replicator.plan.model import Change as Change
from replicator.plan.notes import Note as Note
from replicator.plan.request import Request
from replicator.plan.shortfall import Lost as Lost
from replicator.sealed.after_sync import seal_after
from replicator.steering.rollback import RolledBack as RolledBack
from replicator.steering.rollback import rollback as roll_back
from replicator.steering.status import Status as Status
from replicator.steering.status import status as status_of
from replicator.strategies.model import Mode
from replicator.strategies.model import Standing as Standing
from replicator.system.errors import BusyError as BusyError
from replicator.system.errors import RemoteError as RemoteError
from replicator.system.errors import ReplicatorError as ReplicatorError
from replicator.system.errors import UsageError as UsageError
from replicator.system.errors import from_os_error
from replicator.unattended.verify import Verified as Verified
from replicator.unattended.verify import verify as verify_home


def sync(
    home: Path | str | None = None,
    *,
    pull_only: bool = False,
    push_only: bool = False,
    allow_deletes: bool = False,
    dry_run: bool = False,
    wait: float = 0,
) -> Report:
    """Merge a home and its remote. A conflict is no error: see `Report.needs_person`.

    `home` defaults to the one that Hermes would use. `wait` is how many seconds to wait for another run to end.
    """
    if pull_only and push_only:
        raise UsageError("pull_only and push_only exclude each other")
    request = Request(Mode.of(pull_only=pull_only, push_only=push_only), allow_deletes)
    with _our_errors():
        found = find_home(home)
        report = sync_home(found, request, wait, dry_run=dry_run)
        seal_after(found, report, allow_deletes=allow_deletes)
    return report


def status(home: Path | str | None = None, *, offline: bool = False, max_age: float = 0) -> Status:
    """What a sync would move, what needs a person, and how far behind each instance is. It changes nothing."""
    with _our_errors():
        return status_of(find_home(home), offline=offline, max_age=max_age)


def restore(
    home: Path | str | None = None,
    *,
    remote: Path | str | None = None,
    name: str | None = None,
    branch: str | None = None,
    subdir: str | None = None,
    key_file: Path | str | None = None,
    at: str = "",
    only: str | Iterable[str] = (),
    dry_run: bool = False,
    wait: float = 0,
) -> Restored:
    """Make a home what the repo holds, as instance `name`. `at` is a revision or date; `only` has `PATH[#UNIT]`s."""
    keying = Keying(None if key_file is None else str(key_file))
    joining = Joining(None if remote is None else str(remote), name, branch, subdir, keying=keying)
    selectors = [only] if isinstance(only, str) else only
    paths = tuple(path.removeprefix("./").rstrip("/") for path in selectors)
    with _our_errors():
        return restore_home(find_home(home), joining, at=at, only=paths, dry_run=dry_run, wait=wait)


def rollback(
    home: Path | str | None = None,
    *,
    to: str = "",
    commit: str = "",
    only: str | Iterable[str] = (),
    dry_run: bool = False,
    wait: float = 0,
) -> RolledBack:
    """Take back, for the whole fleet, all that came after the time or revision `to`, or else one `commit`."""
    addresses = [only] if isinstance(only, str) else only
    with _our_errors():
        return roll_back(find_home(home), to=to, commit=commit, only=addresses, dry_run=dry_run, wait=wait)


def verify(home: Path | str | None = None, *, identity: Path | str | None = None, wait: float = 0) -> Verified:
    """Rebuild the instance from the remote in a scratch folder, and list what would be lost. It changes nothing."""
    with _our_errors():
        return verify_home(find_home(home), time.time(), identity=str(identity) if identity else None, wait=wait)


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error) from error
