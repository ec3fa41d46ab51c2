"""What the unattended runs said and moved, kept in the home, since a scheduler's output may reach nobody."""

from contextlib import suppress
from typing import NamedTuple

from replicator.home import Home
from replicator.system import dry_run
from replicator.system.errors import ReplicatorError
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.stored import Format

_FORMAT = Format()
_FILE = "runs.json"
_MOST_RUNS = 100
"""Of those that said something, and as many of the others, so that everyday work never pushes a notice out."""
_MOST_CHARACTERS = 4000


class LoggedRun(NamedTuple):
    at: float
    command: str
    exit_code: int
    account: str
    """What it moved."""
    said: str
    failed: str
    """What went wrong, if that was not yet, or no longer, worth saying."""
    times: int = 1
    """How many runs in a row went the same way. `at` is the last."""

    def is_like(self, other: "LoggedRun") -> bool:
        return self._replace(at=other.at, times=other.times) == other


def logged_runs(home: Home) -> list[LoggedRun]:
    """Oldest first. A damaged log is empty."""
    stored = _FORMAT.load_if_readable(home.state_dir / _FILE)
    try:
        return [
            LoggedRun(float(at), str(command), int(code), str(account), str(said), str(failed), int(times))
            for at, command, code, account, said, failed, times in stored.get("runs", ())
        ]
    except (TypeError, ValueError):
        return []


def log_run(home: Home, run: LoggedRun) -> None:
    """A log that cannot be written never fails a run, and a home without our folder does not get one for it."""
    if dry_run.is_on():
        return
    if len(run.said) > _MOST_CHARACTERS:
        run = run._replace(said=run.said[:_MOST_CHARACTERS] + " ...")
    run = run._replace(failed=run.failed[:_MOST_CHARACTERS])
    with suppress(OSError, LockTimeout, ReplicatorError), file_lock(home.state_dir / "runs.lock", 2):
        runs = logged_runs(home)
        if runs and runs[-1].is_like(run):
            run = run._replace(times=runs.pop().times + 1)
        _FORMAT.save(home.state_dir / _FILE, {"runs": _newest([*runs, run])}, flush=bool(run.said))


def _newest(runs: list[LoggedRun]) -> list[LoggedRun]:
    spoke = [index for index, run in enumerate(runs) if run.said]
    others = [index for index, run in enumerate(runs) if not run.said]
    return [runs[index] for index in sorted(spoke[-_MOST_RUNS:] + others[-_MOST_RUNS:])]
