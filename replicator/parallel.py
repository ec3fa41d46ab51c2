"""Spreads work over the cores by forking. Threads gain little here: they spend their time handing over the GIL."""

import marshal
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, NoReturn, TypeVar

from replicator.system.progress import tracked

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 4
_BATCHES = 128


class WorkerFailed(Exception):
    """A worker raised, or was killed. Doing the work again in this process shows why."""


def mapped(work: Callable[[T], R], items: Sequence[T], doing: str) -> list[R]:
    """`work` of each item. It may run in a copy of this process, so it must return only what `marshal` takes.

    Workers keep this process's locks. They are gone when this returns or raises, and soon after a kill of it.
    """
    if (helpers := _cores() - 1) < 1:
        return list(map(work, tracked(items, doing)))
    size = len(items) // _BATCHES + 1
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    with ExitStack() as exits:
        queue, filling = os.pipe()  # Whoever reads a batch's number does it.
        exits.callback(os.close, queue)
        with open(filling, "wb") as numbers:
            numbers.write(bytes(range(len(batches))))

        def taken() -> Iterator[tuple[int, list[R]]]:
            while number := os.read(queue, 1):
                yield number[0], list(map(work, batches[number[0]]))

        answers = [_fork(taken, exits) for _ in range(helpers)]
        done: dict[int, list[R]] = {}
        progress, shown = tracked(items, doing), 0
        exits.callback(progress.close)
        for number, results in taken():
            done[number] = results
            shown += len(list(islice(progress, number * size - shown)))
        for answer in answers:
            done |= answer()
    return [result for number in range(len(batches)) for result in done[number]]


def _cores() -> int:
    # A fork is safe only without threads, and on macOS not even then.
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    return 1


def _fork(results: Callable[[], Iterator[tuple[int, Any]]], exits: ExitStack) -> Callable[[], dict[int, Any]]:
    """Start a worker. The function that is returned waits for what it did."""
    parent, (reading, writing) = os.getpid(), os.pipe()
    pipe = exits.enter_context(open(reading, "rb"))  # noqa: SIM115
    try:
        child = os.fork()
    except OSError:  # No more processes are allowed, so the others do its share.
        os.close(writing)
        return dict
    if not child:
        _serve(results, parent, reading, writing)
    os.close(writing)
    exits.callback(_end, child)

    def answer() -> dict[int, Any]:
        try:
            return dict(marshal.loads(pipe.read()))
        except (EOFError, ValueError):
            raise WorkerFailed from None

    return answer


def _serve(results: Callable[[], Iterator[tuple[int, Any]]], parent: int, reading: int, writing: int) -> NoReturn:
    """Never returns into the caller's stack, whose clean-up is the parent's."""
    try:
        os.close(reading)
        done = []
        for result in results():
            if os.getppid() != parent:
                os._exit(1)
            done.append(result)
        with open(writing, "wb") as pipe:
            pipe.write(marshal.dumps(done))
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ChildProcessError):  # A program that embeds us may have reaped it.
        if os.waitpid(child, os.WNOHANG) == (0, 0):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
