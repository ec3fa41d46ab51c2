"""What tick has told its person, so that news is said once and a lasting failure only now and then."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from replicator.home import Home
from replicator.settings.unattended import Tick
from replicator.system.stored import Format

_FORMAT = Format()

_TRIES = 3
"""Failures in a row before one counts as lasting. Two could be a laptop's last tick at night and its first at dawn."""


class Failing(NamedTuple):
    since: float
    tries: int = 0
    told_at: float = 0
    told_kind: str = ""


class Reminders:
    """Each topic is one step of a tick. A step that did not run keeps what it had."""

    def __init__(self, home: Home, heard: bool) -> None:
        """`heard` says whether this tick's output reaches a person. If not, nothing counts as said."""
        self._file, self._heard = home.state_dir / "tick.json", heard
        self._loaded = _FORMAT.load_if_readable(self._file)
        self._said: dict[str, list[str]] = {}
        self._failing: dict[str, Failing] = {}
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            self._said = {topic: [str(key) for key in keys] for topic, keys in self._loaded["said"].items()}
            self._failing = {
                topic: Failing(float(since), int(tries), float(told_at), str(kind))
                for topic, (since, tries, told_at, kind) in self._loaded["failing"].items()
            }

    def news(self, topic: str, keys: Iterable[str], unseen: Callable[[str], bool] = lambda key: False) -> set[str]:
        """Those of `keys` that have not been said yet.

        A key that was said and is gone is forgotten, so it is news if it returns. `unseen` says of such a key that
        this run merely did not look there.
        """
        old, present = set(self._said.pop(topic, ())), set(keys)
        said = present if self._heard else present & old
        if kept := said.union(filter(unseen, old)):
            self._said[topic] = sorted(kept)
        return present - old

    def said(self, topic: str) -> set[str]:
        return set(self._said.get(topic, ()))

    def succeeded(self, topic: str) -> Failing | None:
        """Returns the history of a reported failure that this ends."""
        failing = self._failing.pop(topic, None)
        if failing is None or not failing.told_at:
            return None
        if not self._heard:
            self._failing[topic] = failing._replace(tries=0)  # Its end is left for a tick that is heard to tell.
            return None
        return failing

    def failed(self, topic: str, kind: str, grace: int, settings: Tick, now: float) -> Failing | None:
        """Count a failure. Returns its history if it is time to report it."""
        old = self._failing.get(topic, Failing(now))
        failing = self._failing[topic] = old._replace(since=min(old.since, now), tries=old.tries + 1)
        lasting = not grace or (failing.tries >= _TRIES and now - failing.since >= grace)
        # An outage shows as failures of changing kinds, and is one piece of news. Otherwise a new kind is news.
        is_the_same = bool(grace) or kind == failing.told_kind
        told = is_the_same and 0 <= now - failing.told_at < settings.remind
        if told or not lasting:
            return None
        if self._heard:
            self._failing[topic] = failing._replace(told_at=now, told_kind=kind)
        return failing

    def save(self) -> None:
        """A failure to save is ignored: on a full disk it is better to say a thing twice than not at all."""
        values = {"said": self._said, "failing": {topic: list(each) for topic, each in self._failing.items()}}
        if values != (self._loaded or {"said": {}, "failing": {}}):
            with suppress(OSError):
                _FORMAT.save(self._file, values)
