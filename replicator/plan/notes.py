"""What a run has to say about a unit."""

from typing import NamedTuple

from replicator.strategies.model import WHOLE, Cause, Key, Standing, Why


class Note(NamedTuple):
    """A unit that is not agreed, or (as AGREED) something that the person should know."""

    path: str
    unit: str
    label: str
    standing: Standing
    reason: str
    fingerprints: tuple[str, ...] = ()
    """Of the secrets for which the unit is held."""
    cause: Cause = Cause.OTHER
    commit: str = ""
    """For a notice of a removal: the last commit that has what went."""
    hermes_words: tuple[str, ...] = ()
    """The arguments of the `hermes` command that would settle it."""

    @property
    def key(self) -> Key:
        return self.path, self.unit

    @property
    def address(self) -> str:
        return address_of(self.key)


def held_whole(path: str, why: Why) -> Note:
    """The note for a file or folder of which nothing moves."""
    return Note(path, WHOLE, path, Standing.HELD, why.reason, cause=why.cause)


def address_of(key: Key) -> str:
    """`PATH#UNIT`, as a person names a unit."""
    path, unit = key
    return f"{path}#{unit}" if unit else path
