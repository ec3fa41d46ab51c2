"""When each instance was last heard from. An idle run loads this, so it imports nothing heavy.

Each instance keeps a heartbeat in a ref outside the branch. A listing of the remote shows their ids, which is enough to
tell that one has changed. Their content is fetched only when it is needed.

All of it is advice, kept in the cache: losing it delays an alert, and makes one heartbeat more.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.settings.unattended import Tick
from replicator.strategies.model import Unreadable
from replicator.system.errors import ReplicatorError
from replicator.system.stored import Format, Values

FILE = "cache/heartbeats.json"
FORMAT = Format()

_IDLE_INTERVAL = 3600
_BUSY_INTERVAL = 300
_BEATS_IN_A_LIMIT = 4
_LAST_TIME = 2**35
_WORTH_A_WRITE = 300


class Beat(NamedTuple):
    """What an instance says of itself."""

    time: float
    """By its own clock."""
    version: str
    silent_after: int
    watched: str

    @classmethod
    def read(cls, data: bytes) -> "Beat | None":
        """`None` if it is damaged, or of a newer format."""
        with suppress(Unreadable, ReplicatorError, KeyError, TypeError, ValueError, OverflowError):
            values = FORMAT.decode(data, "a heartbeat")
            limit = int(values["silent_after"])
            beat = cls(float(values["time"]), str(values["version"])[:40], limit, str(values["watched"]))
            return beat if 0 <= beat.time < _LAST_TIME else None
        return None


class Heard(NamedTuple):
    """An instance's present heartbeat. The two times are by this home's clock, and it was made between them."""

    id: str
    first_seen: float
    not_before: float = 0
    """A time at which the remote did not have it yet. 0 if this home knows of none."""
    beat: Beat | None = None
    """The last content that was fetched."""
    fetched: str = ""
    """The id that `beat` came from."""
    settings: str = ""
    """The entry of the instance's saved settings at that time. A new limit comes with new settings."""

    @property
    def at(self) -> float:
        """Its own time, as far as this home's clock bears it out."""
        claimed = self.beat.time if self.beat and self.fetched == self.id else self.first_seen
        return min(max(claimed, self.not_before), self.first_seen)

    @property
    def limit(self) -> int:
        return self.beat.silent_after if self.beat else Tick().silent_after

    def is_silent(self, now: float) -> bool:
        return 0 < self.limit < now - self.at

    def is_watched(self, *, has_jobs: bool) -> bool:
        watched = self.beat.watched if self.beat else Tick().watched
        return watched == "always" or (has_jobs and watched != "never")


class Sent(NamedTuple):
    """This home's last attempt to leave a heartbeat."""

    id: str = ""
    """Empty if the remote did not take it."""
    at: float = 0
    silent_after: int = 0
    watched: str = ""
    refused_since: float = 0
    """When the host began to refuse refs outside the branch, if it does."""


class Heartbeats:
    """Hold the run lock to change them."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self.sent, self.heard = Sent(), dict[str, Heard]()
        self._looked = 0.0
        """When this home last listed the remote, or a little before."""
        self.jobs: dict[str, list[str]] = {}
        """By each other instance that is not retired: the names of its enabled jobs."""
        with suppress(ReplicatorError, KeyError, TypeError, ValueError, AttributeError):
            stored = FORMAT.load_if_readable(self._path)
            heard = {name: Heard(*row) for name, row in stored["heard"].items()}
            heard = {name: one._replace(beat=one.beat and Beat(*one.beat)) for name, one in heard.items()}
            self.sent, self.heard, self.jobs = Sent(*stored["sent"]), heard, dict(stored["jobs"])
            self._looked = float(stored["looked"])
        self._saved = self._values()

    def notice(self, ids: Mapping[str, str]) -> None:
        """Take in a listing of the remote, made just now."""
        now, heard = time.time(), {}
        looked = min(self._looked, now)  # The clock may have been set back.
        for name, id in ids.items():
            old = self.heard.get(name)
            if old is None:
                heard[name] = Heard(id, now, looked)
            elif old.id != id:
                heard[name] = old._replace(id=id, first_seen=now, not_before=looked)
            else:
                heard[name] = old._replace(first_seen=min(old.first_seen, now))
        self.heard = heard
        self._looked = now if now - looked >= _WORTH_A_WRITE else looked

    def of(self, name: str) -> Heard | None:
        """`None` if nothing is known. Once the host refuses heartbeats, an old one says nothing."""
        heard = self.heard.get(name)
        return heard if heard and heard.at >= self.sent.refused_since else None

    def is_due(self, name: str, *, busy: bool = False) -> bool:
        """Whether this home should leave a heartbeat. A `busy` run has moved something."""
        there = self.heard.get(name)
        if self.sent.id and (there is None or there.id != self.sent.id):
            return True
        interval = _BUSY_INTERVAL if busy and self.sent.id else _IDLE_INTERVAL
        if self.sent.silent_after:
            interval = min(interval, self.sent.silent_after // _BEATS_IN_A_LIMIT)
        return not 0 <= time.time() - self.sent.at < interval

    def is_anothers(self, name: str) -> bool:
        """Whether the heartbeat under this home's name is not the one that it left, as when it has a twin."""
        return bool(self.sent.id) and name in self.heard and self.heard[name].id != self.sent.id

    def needs_content(self, now: float) -> bool:
        """Whether a watched instance may be silent, and only the time inside its heartbeat can tell."""
        unread = (heard for heard in self.watched().values() if heard.fetched != heard.id)
        return any(0 < heard.limit < now - heard.not_before for heard in unread)

    def watched(self) -> dict[str, Heard]:
        known = ((name, self.of(name)) for name in self.jobs)
        return {name: heard for name, heard in known if heard and heard.is_watched(has_jobs=bool(self.jobs[name]))}

    def save(self) -> None:
        if self._values() != self._saved:
            with suppress(OSError):
                FORMAT.save(self._path, self._values(), flush=False)
            self._saved = self._values()

    def _values(self) -> Values:
        return {"sent": self.sent, "heard": dict(self.heard), "jobs": dict(self.jobs), "looked": self._looked}
