"""Sync, status and restore for programs. Nothing here prints, and every expected failure is a `ReplicatorError`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from replicator.engine.report import Report as Report
from replicator.home import find_home
from replicator.operations import restore as restoring
from replicator.operations import sync as syncing
from replicator.operations.join import Joining
from replicator.operations.restore import Restored as Restored
from replicator.plan.model import Change as Change
from replicator.plan.notes import Note as Note
from replicator.plan.request import Request
from replicator.sealed import refresh
from replicator.steering import status as steering
from replicator.steering.status import Status as Status
from replicator.strategies.model import Mode
from replicator.strategies.model import Standing as Standing
from replicator.system.errors import BusyError as BusyError
from replicator.system.errors import RemoteError as RemoteError
from replicator.system.errors import ReplicatorError as ReplicatorError
from replicator.system.errors import UsageError as UsageError
from replicator.system.errors import from_os_error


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
    mode = Mode.PULL if pull_only else Mode.PUSH if push_only else Mode.SYNC
    with _our_errors():
        found = find_home(home)
        report = syncing.sync(found, Request(mode, dry_run, allow_deletes), wait)
        if mode.sends and not (dry_run or report.displaced):
            refresh(found, replayed=report.replayed, allow_deletes=allow_deletes)
    return report


def status(home: Path | str | None = None, *, offline: bool = False) -> Status:
    """What a sync would move, what needs a person, and how far behind each instance is. It changes nothing."""
    with _our_errors():
        return steering.status(find_home(home), offline=offline)


def restore(
    home: Path | str | None = None,
    *,
    remote: Path | str | None = None,
    name: str | None = None,
    branch: str | None = None,
    subdir: str | None = None,
    at: str = "",
    only: str | Iterable[str] = (),
    dry_run: bool = False,
    wait: float = 0,
) -> Restored:
    """Make a home what the repo holds, as instance `name`. `at` is a revision or date; `only` has `PATH[#UNIT]`s."""
    joining = Joining(None if remote is None else str(remote), name, branch, subdir)
    paths = tuple(path.removeprefix("./").rstrip("/") for path in ([only] if isinstance(only, str) else only))
    with _our_errors():
        return restoring.restore(find_home(home), joining, at=at, only=paths, dry_run=dry_run, wait=wait)


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error) from error
