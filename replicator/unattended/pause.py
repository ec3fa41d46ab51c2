"""The pause between pre-deploy and post-deploy, in which nothing scheduled may push a half-deployed home.

It is kept both in the home and in the user's data folder, since a deploy may wipe either.
"""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home, default_remote
from replicator.system import disk
from replicator.system.stored import Format

_FORMAT = Format()


class Pause(NamedTuple):
    since: float
    until: float

    def holds(self, now: float) -> bool:
        """Whether it is still in force. It also times out backwards, in case the clock was set back."""
        return abs(now - self.since) < self.until - self.since


def paused(home: Home) -> bool:
    """Whether a deploy is under way."""
    pause = load_pause(home)
    return pause is not None and pause.holds(time.time())


def load_pause(home: Home) -> Pause | None:
    """The pause, even one that has timed out."""
    for path in _files(home):
        values = _FORMAT.load_if_readable(path)
        with suppress(KeyError, TypeError, ValueError):
            return Pause(float(values["since"]), float(values["until"]))
    return None


def set_pause(home: Home, pause: Pause | None) -> None:
    inside, outside = _files(home)
    _put(inside, pause)
    with suppress(OSError):  # A container's user may have no folder to write in.
        _put(outside, pause)


def _put(path: Path, pause: Pause | None) -> None:
    if pause:
        _FORMAT.save(path, pause._asdict())
    else:
        disk.remove(path)


def _files(home: Home) -> tuple[Path, Path]:
    tag = zlib.crc32(os.fsencode(os.path.realpath(home.root)))
    return home.state_dir / "pause.json", default_remote().with_name(f"pause-{tag:08x}.json")
