"""Remembers that a home is at rest, so that the next run need not plan to find that there is nothing to do.

A plan depends only on the remote's tip and on files. When it came out empty, and neither the tip nor the stamp
of any of those files has changed since, it would come out the same. Any doubt means an ordinary run.
"""

import marshal
import os
import sys
from collections.abc import Mapping
from functools import partial
from operator import eq
from typing import Any, NamedTuple

from replicator.engine.report import Report
from replicator.home import Home
from replicator.plan.notes import Note
from replicator.plan.request import Request
from replicator.strategies.model import Context, Mode, Projection, Standing, Unreadable
from replicator.system import memo
from replicator.system.hashes import Hashes, Stamp, stamp_at, stamp_of
from replicator.system.version import __version__

_LAYOUT = 3


class Watched(NamedTuple):
    """Every file on which a plan depends, by its absolute path."""

    stamps: Mapping[str, Stamp | None]
    restless: dict[str, tuple[str, str]]
    """Documents with a part that changes all the time and does not sync: the strategy, and the mark of the rest."""
    real: dict[str, str]
    """Where each document leads. No stamp shows that it, or its folder, was moved away and linked."""


class Rest(NamedTuple):
    report: Report
    remote: str
    is_local: bool
    branch: str
    network: tuple[Any, ...]
    files: bytes
    """What `is_unchanged` compares. It is unpacked only then, so that a connection can start first."""

    def is_unchanged(self, home: Home) -> bool:
        present, stamps, absent, restless, real, context, size_limit = marshal.loads(self.files)
        try:
            if any(os.path.realpath(path) != target for path, target in real.items()):
                return False
            if not all(map(eq, map(stamp_of, map(os.stat, present)), stamps)) or any(map(stamp_at, absent)):
                return False
            hashes, context = Hashes(home.state_dir / "rest-hashes"), Context(mode=self.report.mode, **context)
            for path, (strategy, mark) in restless.items():
                project = partial(_current_mark, path, strategy, context, size_limit)
                if hashes.of_files(path, [path], project, mark) != mark:
                    return False
        except (OSError, Unreadable):
            return False
        hashes.save(complete=True)
        return True


def is_plain(request: Request) -> bool:
    """Whether the request is a whole sync, in one direction or both."""
    plain = Request(request.mode, capture_all=request.capture_all)
    return request == plain and request.mode in (Mode.SYNC, Mode.PUSH, Mode.PULL)


def packed(home: Home, watched: Watched, context: Context, size_limit: int) -> bytes:
    """The `files` of a `Rest`."""
    hashes, stamps = Hashes(home.state_dir / "rest-hashes"), dict(watched.stamps)
    for path, (_, mark) in watched.restless.items():
        hashes.put(path, ([stamps.pop(path)], mark), mark)
    hashes.save(complete=True)
    present = {path: stamp for path, stamp in stamps.items() if stamp}
    absent = list(stamps.keys() - present.keys())
    plain_context = {name: value for name, value in context._asdict().items() if name != "mode"}
    paths = (list(present), list(present.values()), absent, watched.restless, watched.real)
    return marshal.dumps((*paths, plain_context, size_limit))


def remember(home: Home, rest: Rest, settings: Stamp | None) -> None:
    """`settings` is the stamp of the settings that the run had."""
    report = rest.report
    notes = [(*note[:3], note.standing.value, *note[4:]) for note in report.notes]
    stored = (_key(home, report.mode, settings), report.instance, report.tip, report.memory, notes, rest[1:])
    memo.save(home.state_dir / "rest", stored)


def recall(home: Home, request: Request) -> Rest | None:
    """The last run with these settings. This one would repeat it, if the files are unchanged and the tip is too.

    Hold the run lock.
    """
    if not is_plain(request):
        return None
    try:
        key, instance, tip, memory, notes, others = memo.load(home.state_dir / "rest")
        if key != _key(home, request.mode, stamp_at(str(home.settings_file))):
            return None
        notes = [Note(*fields)._replace(standing=Standing(fields[3])) for fields in notes]
        return Rest(Report(instance, request.mode).but(notes=notes, tip=tip, memory=memory, replayed=True), *others)
    except (OSError, ValueError, TypeError):
        return None


def mark_of(projection: Projection | None) -> str:
    from replicator.strategies.blobs import blob_id

    return blob_id(ascii(projection).encode())


def _current_mark(path: str, strategy: str, context: Context, size_limit: int) -> str:
    from replicator.strategies.registry import strategy_named
    from replicator.system.regular import read_regular

    live = read_regular(path, size_limit)
    return "" if live is None else mark_of(strategy_named(strategy).project(live, context))


def _key(home: Home, mode: Mode, settings: Stamp | None) -> tuple[object, ...]:
    return _LAYOUT, __version__, sys.version, str(home.root), mode.value, os.environ.get("HERMES_MANAGED"), settings
