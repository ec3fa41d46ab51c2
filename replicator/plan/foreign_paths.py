"""Points out skills and scripts that arrive with another machine's home in them. They still arrive byte for byte."""

import re
from collections.abc import Iterator
from contextlib import suppress

from replicator.plan.model import Change, Given, Plan
from replicator.plan.notes import Note
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Standing, Unreadable
from replicator.strategies.text.regex import regex

_MOST_NAMED = 10
_USUAL_HOME = regex(rb"(?<![\w.~})%/\\:-])(?:[A-Z]:)?(?:[/\\][\w.@+-]+)+?[/\\]\.hermes(?![\w-]|\.\w)")


def foreign_paths(given: Given, plan: Plan) -> Iterator[Note]:
    """A notice for each tree and home. It is given once: a file that named that home before does not count."""
    arriving = list(_runnable(plan, "in"))
    if not arriving or given.request.undoing:
        return
    labels: dict[tuple[str, str], list[str]] = {}
    for change in arriving:
        homes = homes_named(given, plan, change.new) - {given.context.root}
        for home in sorted(homes and homes - homes_named(given, plan, change.old)):
            labels.setdefault((change.place.path, home), []).append(change.label)
    for (tree, home), found in labels.items():
        names = list(dict.fromkeys(found))
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        subject = "it names" if len(names) == 1 else f"{', '.join(names[:_MOST_NAMED])}{more} name"
        reason = f"{subject} {home}, but the home here is {given.context.root}; $HERMES_HOME would fit both"
        path = names[0] if len(names) == 1 else tree
        yield Note(path, WHOLE, path, Standing.AGREED, reason)


def root_to_record(given: Given, plan: Plan) -> str:
    """This home's path, if the run sends a file that names it, and no other home could tell it by its form."""
    root = given.context.root
    if len(root) < 2 or _USUAL_HOME.fullmatch(_raw(root)):
        return ""
    return root if any(_names(_content(plan, change.new), root) for change in _runnable(plan, "out")) else ""


def homes_named(given: Given, plan: Plan, entry: str | None) -> set[str]:
    """The answer is kept in the plan, so ask while the file is in memory anyway."""
    if entry not in plan.homes_named:
        plan.homes_named[entry] = _homes_in(_content(plan, entry), given.recorded_roots)
    return plan.homes_named[entry]


def _runnable(plan: Plan, direction: str) -> Iterator[Change]:
    moving = (change for change in plan.changes if change.direction == direction and change.new)
    return (change for change in moving if change.place.artifact.names_paths)


def _content(plan: Plan, entry: str | None) -> bytes:
    with suppress(Unreadable):
        return plan.contents.read(blob_of(entry)) if entry and is_file(entry) else b""
    return b""


def _homes_in(data: bytes, recorded: list[str]) -> set[str]:
    lines = (line for line in data.splitlines() if b".hermes" in line) if b".hermes" in data else ()
    usual = {found.decode() for line in lines for found in _USUAL_HOME.findall(line[:2000])}
    return usual | {root for root in recorded if _names(data, root)}


def _names(data: bytes, root: str) -> bool:
    return _raw(root) in data and bool(re.search(rb"(?<![\w.~-])%b(?![\w-]|\.\w)" % re.escape(_raw(root)), data))


def _raw(path: str) -> bytes:
    return path.encode(errors="replace")
