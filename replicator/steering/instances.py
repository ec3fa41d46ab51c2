"""Every instance and how far behind it is, from the mark that each sync moves without making a commit."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from replicator.engine.observe import Look
from replicator.steering.commits import instance_of, walk
from replicator.strategies.model import Standing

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


def instances(look: Look) -> list[Instance]:
    missed, accuracy = _missed(look)
    found = []
    for name, record in look.versions.records.items():
        apart = look.versions.apart(name)
        counts = Counter(standing for (path, _), standing in apart.items() if not _is_old_wording(look, path, standing))
        times, here = missed.get(name, []), name == look.given.context.instance
        tallies = counts[Standing.UNDONE], counts[Standing.WAITING], counts[Standing.DRIFT]
        found.append(
            Instance(name, here, record.retired, len(times), min(times, default=None), accuracy[name], *tallies)
        )
    return found


def _is_old_wording(look: Look, path: str, standing: Standing) -> bool:
    strategy = look.versions.strategy(path)
    return standing is Standing.DRIFT and strategy is not None and strategy.named_by_content


def _missed(look: Look) -> tuple[dict[str, list[int]], dict[str, str]]:
    """For each instance, the times of the commits that it lacks, and how sure that is."""
    store, records, tip = look.session.store, look.versions.records, look.given.view.tip
    seen = store.seen()
    if not look.report.going("in"):
        seen = seen | {look.given.context.instance: tip or ""}
    pending = {name for name, record in records.items() if not record.retired and seen.get(name) != tip}
    missed: dict[str, list[int]] = {name: [] for name in pending}
    for commit, files in islice(walk(store, tip, offline=bool(look.offline)), _MOST_COMMITS if pending else 0):
        author = instance_of(commit)
        shared = any(look.given.catalog.place_of_stored(path) for path in files)
        pending -= {
            name for name in pending if seen.get(name) == commit.id or (name not in seen and name == author and shared)
        }
        for name in pending - {author} if shared else ():
            missed[name].append(commit.when)
        if commit.parents:
            pending -= {name for name in pending if seen.get(name) == commit.parents[0]}
        if not (pending and commit.parents):
            pending = set()
            break
    vague = {name: "at most" for name in missed if name not in seen and missed[name]}
    return missed, dict.fromkeys(records, "exact") | vague | dict.fromkeys(pending, "at least")
