"""What tick has told its person, so that news is said once and a lasting failure only now and then."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from replicator.home import Home
from replicator.settings.unattended import Tick
from replicator.system.stored import Format

_FORMAT = Format()

_TRIES = 3
"""A laptop that fails before it sleeps and again as it wakes has not been failing all night."""


class Failing(NamedTuple):
    since: float
    tries: int = 0
    told_at: float = 0
    told_kind: str = ""


class Reminders:
    """Each topic is one step of a tick. A step that did not run keeps what it had."""

    def __init__(self, home: Home, heard: bool) -> None:
        """What nobody `heard` stays news."""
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
        """Those of `keys` that were not there last time. The others are settled, unless this run left them `unseen`."""
        old, present = set(self._said.pop(topic, ())), set(keys)
        if kept := (present if self._heard else present & old).union(filter(unseen, old)):
            self._said[topic] = sorted(kept)
        return present - old

    def succeeded(self, topic: str) -> None:
        self._failing.pop(topic, None)

    def failed(self, topic: str, kind: str, grace: int, settings: Tick, now: float) -> Failing | None:
        """Count a failure. Returns its history if it is time to report it."""
        old = self._failing.get(topic, Failing(now))
        failing = self._failing[topic] = old._replace(since=min(old.since, now), tries=old.tries + 1)
        lasting = not grace or (failing.tries >= _TRIES and now - failing.since >= grace)
        told = 0 <= now - failing.told_at < settings.remind and (bool(grace) or kind == failing.told_kind)
        if told or not lasting:
            return None
        if self._heard:
            self._failing[topic] = failing._replace(told_at=now, told_kind=kind)
        return failing

    def save(self) -> None:
        """On a full disk it is better to say a thing twice than not at all."""
        values = {"said": self._said, "failing": {topic: list(each) for topic, each in self._failing.items()}}
        if values != (self._loaded or {"said": {}, "failing": {}}):
            with suppress(OSError):
                _FORMAT.save(self._file, values)
