"""Progress of long work. Silent unless the command line turned it on for a terminal."""

import time
from collections.abc import Collection, Generator, Iterator
from typing import TypeVar

T = TypeVar("T")

enabled = False
_SECONDS_WITHOUT_BAR = 0.5


def tracked(items: Collection[T], doing: str) -> Generator[T, None, None]:
    """The items, with a progress bar on standard error once the work has lasted long enough to need one."""
    remaining = iter(items)
    start = time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if enabled and time.monotonic() - start > _SECONDS_WITHOUT_BAR:
            yield from _with_bar(remaining, doing, done, len(items))


def _with_bar(remaining: Iterator[T], doing: str, done: int, total: int) -> Iterator[T]:
    # rich is slow to load, and most work ends before a bar is shown.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(doing, total=total, completed=done)
        for item in remaining:
            yield item
            bar.advance(task)
