"""Remembers that a home is at rest, so that the next run need not plan to find that there is nothing to do.

A plan depends only on the remote's tip and on files. When it came out empty, and neither the tip nor the stamp
of any of those files has changed since, it would come out the same. Any doubt means an ordinary run.
"""

import marshal
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from replicator import __version__, disk
from replicator.engine.notes import Note
from replicator.engine.report import Report
from replicator.engine.request import Request
from replicator.home import Home
from replicator.live.hashes import Stamp, stamp_at
from replicator.strategies.model import Mode, Standing


class Rest(NamedTuple):
    report: Report
    local_remote: str
    """The remote's path, if it has one."""
    branch: str


def is_plain(request: Request) -> bool:
    """Whether the request is a whole sync, in one direction or both."""
    plain = Request(request.mode, capture_all=request.capture_all)
    return request == plain and request.mode in (Mode.SYNC, Mode.PUSH, Mode.PULL)


def remember(home: Home, rest: Rest, stamps: Mapping[str, Stamp | None]) -> None:
    """`stamps` has every path that the plan depends on."""
    report = rest.report
    notes = [(*note[:3], note.standing.value, *note[4:]) for note in report.notes]
    stored = (report.instance, report.tip, report.memory, notes, rest.local_remote, rest.branch, dict(stamps))
    with suppress(OSError):
        disk.replace_file(home.state_dir / "rest", marshal.dumps((_key(home, report.mode), *stored)), flush=False)


def recall(home: Home, request: Request, *, local: bool) -> Rest | None:
    """The last run, if this one would repeat it as long as the remote's tip is `report.tip`. Hold the run lock."""
    if not is_plain(request):
        return None
    try:
        key, instance, tip, memory, notes, remote, branch, stamps = marshal.loads(
            (home.state_dir / "rest").read_bytes()
        )
        if (key, bool(remote)) != (_key(home, request.mode), local) or any(
            stamp_at(path) != stamp for path, stamp in stamps.items()
        ):
            return None
        notes = [Note(*fields)._replace(standing=Standing(fields[3])) for fields in notes]
    except (OSError, ValueError, EOFError, TypeError, AttributeError):
        return None
    return Rest(Report(instance, request.mode).but(notes=notes, tip=tip, memory=memory, replayed=True), remote, branch)


def _key(home: Home, mode: Mode) -> tuple[str | None, ...]:
    return __version__, sys.version, str(home.root), mode.value, os.environ.get("HERMES_MANAGED")
