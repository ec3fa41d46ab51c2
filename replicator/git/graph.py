"""Commits and their ancestry. Dates decide nothing here, since clocks differ between machines."""

import re
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from replicator.git import trees
from replicator.git.model import COMMIT, Commit, CommitLinks, MissingObject, parse_links
from replicator.git.packs.objects import Objects

NO_EMAIL = "hermes-replicator@localhost"


class Walk(NamedTuple):
    """The commits reached, with their parents, and those that were named but are absent."""

    parents: dict[str, tuple[str, ...]]
    absent: set[str]

    @property
    def has_root(self) -> bool:
        return not all(self.parents.values())

    def leads_to(self, commit: str) -> bool:
        return any(commit in parents for parents in self.parents.values())


def links(objects: Objects, commit: str) -> CommitLinks:
    return parse_links(objects.read(commit, COMMIT))


def read_commit(objects: Objects, id: str) -> Commit:
    """As lenient as git's log: dulwich refuses a commit whose author line is odd."""
    data = objects.read(id, COMMIT)
    head, _, message = data.partition(b"\n\n")
    author = re.search(rb"^author ([^<\n]*)", head, re.MULTILINE)
    when = re.search(rb"^committer .*> +(\d{1,11}) ", head, re.MULTILINE)
    name = author[1].strip().decode(errors="replace") if author else ""
    text = message.decode(errors="replace").rstrip("\n")
    return Commit(id, parse_links(data).parents, name, int(when[1]) if when else 0, text)


def encode_commit(tree: str, parent: str | None, message: str, author: str, when: int, email: str = NO_EMAIL) -> bytes:
    """Unsigned. A commit that leaves this machine comes from `authorship.make_commit`."""
    name = re.sub(r"[<>\x00-\x1f]", "", author).strip() or "hermes-replicator"
    who = f"{name} <{email}> {max(when, 1)} +0000"
    head = [f"tree {tree}"]
    if parent:
        head.append(f"parent {parent}")
    head += [f"author {who}", f"committer {who}"]
    return "\n".join([*head, "", message.replace("\0", "").rstrip("\n"), ""]).encode(errors="replace")


def walk(objects: Objects, tip: str, stop: Container[str] = ()) -> Walk:
    """The history of `tip`, without the commits in `stop` and what is reached only through them."""
    found, pending = Walk({}, set()), [tip]
    while pending:
        id = pending.pop()
        if id in found.parents or id in stop:
            continue
        if id in objects:
            found.parents[id] = links(objects, id).parents
            pending += found.parents[id]
        else:
            found.absent.add(id)
    return found


def between(objects: Objects, tip: str, since: str | None, deepen: Callable[[], set[str] | None]) -> list[str] | None:
    """The commits in the history of `tip` and not of `since`, children first. None if `since` is no ancestor.

    `deepen` fetches all history, and gives the commits that are not to be had, since the remote is itself shallow.
    """
    if tip == since:
        return []
    ahead, certain = _ahead(objects, tip, since)
    cut_off: set[str] = set()
    if not certain:
        cut_off = deepen() or set()
        ahead, _ = _ahead(objects, tip, since)
    if lost := ahead.absent - cut_off:
        raise MissingObject(f"commit {min(lost)} is missing")
    if since is not None and not ahead.leads_to(since):
        return None
    return _children_first(ahead.parents, tip)


def objects_of(objects: Objects, commits: Iterable[str], *, with_parents: bool = True) -> list[str]:
    """All that these commits add to their first parents; or all that they hold, if not `with_parents`."""
    found: dict[str, None] = {}
    # Parents go first: each commit adds only what its parent lacks, and relies on the rest having been found.
    for id in _after_first_parents(objects, commits):
        tree, parents = links(objects, id)
        found[id] = None
        parent_tree = None
        if with_parents and parents and parents[0] in objects:
            parent_tree = links(objects, parents[0]).tree
        trees.new_objects(objects, parent_tree, tree, found)
    return list(found)


def _after_first_parents(objects: Objects, commits: Iterable[str]) -> list[str]:
    """The commits in an order in which each comes after its first parent."""
    first_parents = {id: next(iter(links(objects, id).parents), "") for id in commits}
    order: list[str] = []
    for id in list(first_parents):
        line = []
        while id in first_parents:
            line.append(id)
            id = first_parents.pop(id)
        order += reversed(line)
    return order


def _ahead(objects: Objects, tip: str, since: str | None) -> tuple[Walk, bool]:
    """What `tip` has and `since` has not, going by the commits at hand; and whether older ones cannot change that."""
    if since is None:
        whole = walk(objects, tip)
        return whole, not whole.absent
    ahead = walk(objects, tip, [since])
    if not ahead.absent and not ahead.has_root:
        # The usual history: every line back from the tip ends at `since`.
        return ahead, True
    # Someone merged a branch that forked before `since`, or `since` is no ancestor.
    behind = walk(objects, since)
    ahead = walk(objects, tip, behind.parents.keys() | behind.absent)
    if not ahead.leads_to(since):
        # The history was rewritten, unless `since` lies in a part of it that is not here.
        return ahead, not walk(objects, tip).absent
    if ahead.absent:
        return ahead, False
    # A commit that seems new may be an ancestor of `since` through commits that are not here. That is ruled out
    # if none are missing, or if every line of both histories ends at one and the same missing commit.
    one_edge = len(behind.absent) == 1 and not behind.has_root and not ahead.has_root
    return ahead, one_edge or not behind.absent


def _children_first(parents: dict[str, tuple[str, ...]], tip: str) -> list[str]:
    """The commits in an order in which each comes before all of its parents."""
    waiting = dict.fromkeys(parents, 0)
    for parent in (parent for several in parents.values() for parent in several if parent in waiting):
        waiting[parent] += 1
    order, ready = [], [tip]
    while ready:
        order.append(ready.pop())
        for parent in parents[order[-1]]:
            if parent in waiting:
                waiting[parent] -= 1
                if not waiting[parent]:
                    ready.append(parent)
    return order
