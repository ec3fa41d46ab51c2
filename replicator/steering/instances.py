"""Every instance, how far behind it is, and when it was last heard from.

Each sync moves that instance's mark in the remote to the commit that it has reached, without making a commit.
"""

import time
from collections import Counter
from itertools import islice
from typing import NamedTuple

from replicator.engine.health import load_health
from replicator.engine.heartbeats import Heard
from replicator.engine.observe import Look
from replicator.git.store import Commit
from replicator.operations.heartbeat import current_heartbeats
from replicator.steering.history import instance_of, walk
from replicator.strategies.model import Standing
from replicator.system.version import __version__

_MOST_COMMITS = 500


class Instance(NamedTuple):
    name: str
    here: bool
    retired: bool
    behind: int
    """Commits that changed the shared tree and have not reached it."""
    since: int | None
    """When the oldest of them was made."""
    accuracy: str
    """`exact`; `at most` if the remote keeps no mark for it; `at least` if its mark is further back than we looked."""
    undone: int
    waiting: int
    drifted: int
    last_heard: float | None = None
    """`None` is unknown: it runs an older release, has not synced, or the host refuses heartbeats."""
    version: str | None = None
    silent: bool = False
    """It has gone unheard for longer than its own limit."""


def instances(look: Look) -> list[Instance]:
    lag = _Lag(look)
    heartbeats = current_heartbeats(look.session, look.given.view, offline=bool(look.offline))
    found = []
    for name, record in look.versions.records.items():
        apart = look.versions.apart(name)
        counts = Counter(standing for (path, _), standing in apart.items() if not _is_old_wording(look, path, standing))
        missed = lag.missed.get(name, [])
        instance = Instance(
            name=name,
            here=name == look.given.context.instance,
            retired=record.retired,
            behind=len(missed),
            since=min(missed, default=None),
            accuracy=lag.accuracy(name),
            undone=counts[Standing.UNDONE],
            waiting=counts[Standing.WAITING],
            drifted=counts[Standing.DRIFT],
        )
        found.append(_with_last_heard(instance, heartbeats.of(name), look))
    return found


def _with_last_heard(instance: Instance, heard: Heard | None, look: Look) -> Instance:
    if instance.here:
        # This home knows of its own syncs also between two heartbeats.
        last = load_health(look.session.home).last_success or (heard.at if heard else None)
        return instance._replace(last_heard=last, version=__version__)
    if heard is None:
        return instance
    # Offline, it is this home that has not listened.
    silent = heard.is_silent(time.time()) and not (instance.retired or look.offline)
    return instance._replace(last_heard=heard.at, version=heard.beat.version if heard.beat else None, silent=silent)


def _is_old_wording(look: Look, path: str, standing: Standing) -> bool:
    """An entry that stays until its new wording fits is not drift. The new wording counts, as waiting."""
    strategy = look.versions.strategy(path)
    return standing is Standing.DRIFT and strategy is not None and strategy.named_by_content


class _Lag:
    """Walks back from the tip, until it has met for each instance the last commit that the instance has."""

    def __init__(self, look: Look) -> None:
        self._look, tip = look, look.given.view.tip
        self._marks = dict(look.session.store.seen())
        if not look.report.going("in"):
            # This home has nothing to receive, so it is up to date wherever its mark is.
            self._marks[look.given.context.instance] = tip or ""
        active = (name for name, record in look.versions.records.items() if not record.retired)
        self._sought = {name for name in active if self._marks.get(name) != tip}
        """The instances whose last commit the walk has not met."""
        self.missed: dict[str, list[int]] = {name: [] for name in self._sought}
        """By instance: the time of each commit that it lacks."""
        if self._sought:
            self._walk()

    def accuracy(self, name: str) -> str:
        if name in self._sought:
            return "at least"
        if name not in self._marks and self.missed.get(name):
            return "at most"
        return "exact"

    def _walk(self) -> None:
        look = self._look
        commits = walk(look.session.store, look.given.view.tip, offline=bool(look.offline))
        for commit, files in islice(commits, _MOST_COMMITS):
            self._sought -= self._marked_at(commit.id)
            if any(look.given.catalog.place_of_stored(path) for path in files):
                self._count_shared_change(commit)
            if commit.parents:
                # Offline, the walk may never come to the parent itself.
                self._sought -= self._marked_at(commit.parents[0])
            else:
                self._sought.clear()  # All of the history has been counted.
            if not self._sought:
                return

    def _count_shared_change(self, commit: Commit) -> None:
        author = instance_of(commit)
        if author not in self._marks:
            # The remote keeps no mark for it, so its own last change is the latest that it is known to have.
            self._sought.discard(author)
        for name in self._sought - {author}:
            self.missed[name].append(commit.when)

    def _marked_at(self, commit: str) -> set[str]:
        return {name for name, mark in self._marks.items() if mark == commit}
