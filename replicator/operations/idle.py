"""The idle path: remembers a run that had nothing to do, so that the next need not plan to find the same.

A plan depends only on the remote's tip and on files. When it came out empty, and neither the tip nor the stamp
of any of those files has changed since, it would come out the same. Any doubt means an ordinary run.
This module is all that such a run needs, so it imports nothing heavy. `idle_inputs` lists the files.
"""

import marshal
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from operator import eq
from typing import Any, NamedTuple

from replicator.engine.report import Report
from replicator.home import Home
from replicator.live.witness import witness
from replicator.plan.notes import Note
from replicator.plan.request import Request
from replicator.strategies.model import Cause, Context, Mode, Standing, Unreadable
from replicator.system import memo
from replicator.system.columns import packed_digests, packed_names, unpacked_digests, unpacked_names
from replicator.system.epoch import epoch, today
from replicator.system.hashes import Hashes, Stamp, digest_of, stamp_at, stamp_of
from replicator.system.version import __version__

RECORD_FILE = "rest"
_HASHES_FILE = "rest-hashes"
_LAYOUT = 13


class Inputs(NamedTuple):
    """Every file on which a plan depends, by its absolute path."""

    stamps: Mapping[str, Stamp | None]
    """`None` for one that must still be absent."""
    restless: dict[str, tuple[str, str]]
    """Documents with a part that changes all the time and does not sync: the strategy, and the mark of the rest."""
    real: dict[str, str]
    """Where each document leads. No stamp shows that it, or its folder, was moved away and linked."""
    listings: dict[str, list[str]]
    """The names in each folder of a tree that holds a restless document, since its stamp changes with every save."""
    in_trees: Mapping[str, Stamp] = {}
    """The other stamps, for which a witness can vouch. These are by the path in the home, as the disk spells it."""


class IdleRun(NamedTuple):
    """A run that had nothing to do, with all that it takes to tell whether another would have."""

    report: Report
    remote: str
    is_local: bool
    branch: str
    network: tuple[Any, ...]
    tip: str | None
    """As the host has it, like the names of refs: those of an encrypted repo are not the ones that a person sees."""
    token_ref: str
    token: str | None
    """What that ref held. It changes when a twin of this home runs."""
    heartbeat_refs: str
    hidden_names: dict[str, str] | None
    """In an encrypted repo: the instance that each of those refs belongs to."""
    put_off_on: int
    """The day on which it let changes wait, if it did. Only a run that would do the same may repeat it."""
    inputs: bytes
    """What `home_is_unchanged` compares. It is unpacked only then, so that a connection can start first."""

    def has_seen(self, tip: str | None, token: str | None) -> bool:
        """Whether a remote with this tip and this token has no news."""
        return (tip, token) == (self.tip, self.token)

    def heartbeats_in(self, refs: Mapping[str, str]) -> dict[str, str] | None:
        """The id of each instance's heartbeat in a listing. `None` if it takes the key to tell whose one is."""
        prefix, names = self.heartbeat_refs, self.hidden_names
        ids = {ref.removeprefix(prefix): id for ref, id in refs.items() if ref.startswith(prefix)}
        if names is None:
            return ids
        return {names[name]: id for name, id in ids.items() if names[name]} if ids.keys() <= names.keys() else None

    def home_is_unchanged(self, home: Home) -> bool:
        present, stamps, absent, restless, real, listings, in_trees, context, size_limit = marshal.loads(self.inputs)
        try:
            if any(os.path.realpath(path) != target for path, target in real.items()):
                return False
            if not all(map(eq, _stamps_of(present), stamps)) or any(map(stamp_at, absent)):
                return False
            if not _trees_are_unchanged(home, *in_trees):
                return False
            if any(sorted(os.listdir(folder)) != names for folder, names in listings.items()):
                return False
            hashes, context = Hashes(home.state_dir / _HASHES_FILE), Context(mode=self.report.mode, **context)
            for path, (strategy, mark) in restless.items():
                project = partial(_current_mark, home, path, strategy, mark, context, size_limit)
                if hashes.of_files(path, [path], project, mark) != mark:
                    return False
        except (OSError, Unreadable):
            return False
        hashes.save(complete=True)
        return True


def _stamps_of(paths: Iterable[str]) -> Iterator[Stamp]:
    # Written with `map` alone, since this is thousands of files and most of an idle run.
    return map(stamp_of, map(os.stat, paths))


def _trees_are_unchanged(home: Home, names: bytes, digests: bytes) -> bool:
    watcher = witness.get()
    if watcher and watcher.stamps is not None:
        return not watcher.knows_of_change(str(home.root))
    paths = unpacked_names(names)
    stamps = _stamps_of(map(f"{home.root}/".__add__, paths))
    if watcher is None:
        return all(map(eq, map(digest_of, stamps), unpacked_digests(digests)))
    found = dict(zip(paths, stamps, strict=True))
    if is_unchanged := packed_digests(map(digest_of, found.values())) == digests:
        watcher.learn(found)
    return is_unchanged


def can_be_idle(request: Request) -> bool:
    """Only a plain sync is remembered or repeated, in one direction or both."""
    plain = Request(request.mode, capture_all=request.capture_all, may_put_off=request.may_put_off)
    return request.is_whole_sync and request == plain


def packed(home: Home, inputs: Inputs, context: Context, size_limit: int) -> bytes:
    """The `inputs` of an `IdleRun`."""
    hashes, stamps = Hashes(home.state_dir / _HASHES_FILE), dict(inputs.stamps)
    for path, (_, mark) in inputs.restless.items():
        hashes.put(path, ([stamps.pop(path)], mark), mark)
    hashes.save(complete=True)
    present = {path: stamp for path, stamp in stamps.items() if stamp}
    absent = list(stamps.keys() - present.keys())
    in_trees = packed_names(inputs.in_trees), packed_digests(map(digest_of, inputs.in_trees.values()))
    plain_context = {name: value for name, value in context._asdict().items() if name != "mode"}
    paths = (list(present), list(present.values()), absent, inputs.restless, inputs.real, inputs.listings, in_trees)
    return marshal.dumps((*paths, plain_context, size_limit))


def remember(home: Home, run: IdleRun, settings: Stamp | None, asked: Mode) -> None:
    """`settings` is the stamp of the settings that the run had. They may have narrowed the mode that was `asked`."""
    report = run.report
    told = (note for note in report.notes if note.cause is not Cause.UNCHOSEN)
    # `marshal` takes no enums.
    notes = [{**note._asdict(), "standing": note.standing.value, "cause": note.cause.value} for note in told]
    stored = (
        _key(home, asked, settings),
        report.mode.value,
        report.instance,
        report.tip,
        report.memory,
        notes,
        run[1:],
    )
    memo.save(home.state_dir / RECORD_FILE, stored)


def recall(home: Home, request: Request) -> IdleRun | None:
    """The last idle run with these settings. This one would repeat it, if the files are unchanged and the tip is too.

    Hold the run lock.
    """
    if not can_be_idle(request):
        return None
    try:
        key, mode, instance, tip, memory, notes, others = memo.load(home.state_dir / RECORD_FILE)
        if key != _key(home, request.mode, stamp_at(str(home.settings_file))):
            return None
        notes = [
            Note(**note | {"standing": Standing(note["standing"]), "cause": Cause(note["cause"])}) for note in notes
        ]
        report = Report(instance, Mode(mode)).but(notes=notes, tip=tip, memory=memory, replayed=True)
        last = IdleRun(report, *others)
        is_due = last.put_off_on and not (request.may_put_off and last.put_off_on == today())
        return None if is_due else last
    except (OSError, ValueError, TypeError):
        return None


def _current_mark(home: Home, path: str, strategy: str, old: str, context: Context, size_limit: int) -> str:
    from replicator.live import sightings
    from replicator.strategies.blobs import mark_of
    from replicator.strategies.registry import strategy_named
    from replicator.system.regular import read_regular

    live = read_regular(path, size_limit)
    if live is None:
        return ""
    mark = mark_of(strategy_named(strategy).project(live, context))
    # After any other change, the full run that follows needs the old sightings.
    if mark == old and (seen := strategy_named(strategy).sightings(live, context)):
        sightings.note(home.state_dir, {path: seen})
    return mark


def _key(home: Home, mode: Mode, settings: Stamp | None) -> tuple[object, ...]:
    program = (_LAYOUT, __version__, sys.version)
    return *program, epoch(), str(home.root), mode.value, os.environ.get("HERMES_MANAGED"), settings
