"""Queries a database of Hermes' without keeping its writers waiting, and without making a file beside it.

There is no transaction: without a WAL, a reader's lock stops every commit, so each query lets go of it at once.

Opened read-only, a WAL database that nobody has open gets a `-wal` and a `-shm` that the reader cannot remove, and that
may belong to the wrong user. So a database with no log is opened as immutable. That is true only until a writer comes,
which is checked after each query.
"""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from replicator.strategies.files.sqlite import LOGS
from replicator.system.hashes import Stamp, is_settled, stamp_at

_BUSY_SECONDS = 10
_TICK_SECONDS = 0.02


class BriefReader:
    def __init__(self, path: Path) -> None:
        self._path = os.path.realpath(path)
        self._connect()

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, values: tuple[object, ...] = ()) -> list[Any]:
        while True:
            try:
                rows = self._connection.execute(query, values).fetchall()
            except sqlite3.Error:
                if not self._has_met_a_writer():
                    raise
            else:
                if not self._has_met_a_writer():
                    return rows
            self.close()
            self._connect()

    def _connect(self) -> None:
        stamp = self._stamp_at_rest()
        if stamp and not is_settled(stamp, time.time_ns()):
            time.sleep(_TICK_SECONDS)  # A write in the same tick of the clock as the last would not change the stamp.
        # A writer that is as busy as this has the database open, or uses no WAL.
        self._opened_at_rest = stamp if stamp == self._stamp_at_rest() else None
        uri = f"{Path(self._path).as_uri()}?mode=ro{'&immutable=1' if self._opened_at_rest else ''}"
        self._connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
        self._connection.text_factory = lambda data: data.decode("utf-8", "replace")

    def _has_met_a_writer(self) -> bool:
        return self._opened_at_rest is not None and self._opened_at_rest != self._stamp_at_rest()

    def _stamp_at_rest(self) -> Stamp | None:
        """`None` unless the file alone is the whole database."""
        return None if any(os.path.exists(self._path + log) for log in LOGS) else stamp_at(self._path)
