"""Puts a home's known values in force: the credentials that `known_values` reads from its files.

An idle run comes here, so they are read only when a text is first judged or masked.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from replicator.home import Home
from replicator.strategies.text.known_values import KnownValue, in_force


class Knowledge:
    """The known values of one home, as `in_force` takes them."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.values: Sequence[KnownValue] | None = None

    def __call__(self) -> Sequence[KnownValue]:
        if self.values is None:
            from replicator.live.known_values import read_known_values

            self.values = read_known_values(self.home).values
        return self.values


@contextmanager
def knowing(home: Home | None) -> Iterator[None]:
    """Judge and mask by this home's values, as they are now. `None` only ends, with the block, what `know` begins."""
    current = in_force.get()
    if isinstance(current, Knowledge) and home and current.home.root == home.root:
        current.values = None  # They are read again, and then also mask what the command goes on to print.
        yield
        return
    token = in_force.set(Knowledge(home) if home else tuple)
    try:
        yield
    finally:
        in_force.reset(token)


def know(home: Home) -> None:
    """For the rest of a command, its output included."""
    in_force.set(Knowledge(home))


def spare_reading() -> None:
    """For a run that only repeats a report which held none of the values, from files that have not changed since."""
    if isinstance(current := in_force.get(), Knowledge) and current.values is None:
        current.values = ()
