"""The repo's list of standbys. It is a file of its own, which a release that does not know it carries along."""

from collections.abc import Mapping
from contextlib import suppress

from replicator.repo.jobs import is_job_file
from replicator.repo.records import FORMAT, is_name
from replicator.repo.view import View
from replicator.strategies.cron.standby import Standby
from replicator.strategies.model import Key, Unreadable
from replicator.system.errors import ReplicatorError

STANDBYS = "standbys.json"


def read_standbys(view: View) -> dict[Key, Standby]:
    """Raises `Unreadable`, also for a newer format."""
    if (data := view.read(STANDBYS)) is None:
        return {}
    try:
        files = FORMAT.decode(data, "it")["jobs"]
        found = {(path, id): Standby(**fields) for path, jobs in files.items() for id, fields in jobs.items()}
    except ReplicatorError as error:
        raise Unreadable(f"{error.message}; {error.hint}") from None
    except (KeyError, TypeError, AttributeError):
        raise Unreadable("it is not a table of jobs and their standbys") from None
    for (path, id), standby in found.items():
        if not (is_job_file(path) and _is_sound(standby)):
            raise Unreadable(f"its entry for the job {id} has the wrong form")
    return found


def standbys_if_readable(view: View) -> dict[Key, Standby]:
    """While the file cannot be read, no job is taken over, and each sync says so."""
    with suppress(Unreadable):
        return read_standbys(view)
    return {}


def leased_in(view: View, path: str) -> frozenset[str]:
    return frozenset(id for file, id in standbys_if_readable(view) if file == path)


def standbys_file(standbys: Mapping[Key, Standby]) -> bytes | None:
    files: dict[str, dict[str, object]] = {}
    for (path, id), standby in standbys.items():
        files.setdefault(path, {})[id] = standby._asdict()
    return FORMAT.encode({"jobs": files}) if files else None


def _is_sound(standby: Standby) -> bool:
    if list(map(type, standby)) != [str, str, int, str, bool]:
        return False
    is_pair = is_name(standby.owner) and is_name(standby.standby) and standby.owner != standby.standby
    return is_pair and 0 < standby.after < 2**63
