"""The files that the host has refused. They are held, so that the rest can be sent.

Only the host knows when it has changed its mind, so each real run offers them again. What it said last time is kept for
those that only look, such as `status` and a dry run.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from replicator.engine.session import Session
from replicator.git.failures import PushRefused
from replicator.git.naming import named_files
from replicator.plan.model import Given, Plan
from replicator.strategies.blobs import blob_id, blob_of, enclosing, is_file, mark_of
from replicator.strategies.model import Cause, Why
from replicator.strategies.text.secrets import mask
from replicator.system import disk
from replicator.system.stored import Format

FILE = "refused.json"
_FORMAT = Format()
_MOST_TRIES = 50
"""A host may name only one file at a time."""
_SMALL = 2**16
"""No limit on the size of a push is blamed on a file below this."""


class _Refusal(NamedTuple):
    mark: str
    """Of what the home held, and empty if nothing. Anything else at that path has not been offered yet."""
    reason: str


class Refusals:
    def __init__(self, session: Session) -> None:
        self._session, self._file = session, session.folder / FILE
        self._earlier: dict[str, _Refusal] = {}
        with suppress(AttributeError, TypeError):
            stored = _FORMAT.load_if_readable(self._file).get("paths", {})
            self._earlier = {path: _Refusal(*map(str, values)) for path, values in stored.items()}
        self.held: dict[str, _Refusal] = {}
        """By path in the home: what this run has learned."""
        self.too_large: PushRefused | None = None
        """The refusal of a push for its size, where the host named no file and the largest were held."""
        self._tries = 0

    def recall(self, given: Given) -> None:
        """For a look, which cannot ask the host."""
        self.held = {path: old for path, old in self._earlier.items() if old.mark == _mark(given, path)}

    def holding(self, given: Given) -> Given:
        if not (self.held and given.mode.sends):
            return given
        held = {path: Why(refusal.reason, Cause.REFUSED) for path, refusal in self.held.items()}
        setup = {path: data for path, data in given.setup.items() if path not in held}
        return replace(given, scan=replace(given.scan, held=held | given.scan.held), setup=setup)

    def learn(self, given: Given, plan: Plan, refusal: PushRefused) -> bool:
        """Hold what the host has named. False if that gives no other commit to try."""
        self._tries += 1
        said = named_files(refusal, plan.commit, self._session.settings.subdir)
        reasons = {path: f"the host refuses it: {mask(words)}" for path, words in said.items()}
        if refusal.for_size and not reasons:
            self.too_large = refusal
            reasons = dict.fromkeys(self._largest(plan), f"the push is too large with it; {refusal.hint}")
        new: dict[str, str] = {}
        for stored, reason in reasons.items():
            if (path := _in_home(given, stored)) and not enclosing(path, self.held):
                new |= dict.fromkeys(_moved_from(given, plan, path), f"it was moved to {path}, which the host refuses")
                new[path] = reason
        self.held |= {path: _Refusal(_mark(given, path), reason) for path, reason in new.items()}
        return bool(new) and self._tries < _MOST_TRIES

    def save(self, given: Given) -> None:
        """After a run that offered all that it looked at."""
        paths = {path: old for path, old in self._earlier.items() if not _was_offered(given, path)} | self.held
        if paths == self._earlier:
            return
        if paths:
            _FORMAT.save(self._file, {"paths": paths}, flush=False)
        else:
            disk.remove(self._file)
        self._earlier = paths

    def _largest(self, plan: Plan) -> list[str]:
        entries = {path: entry for path, entry in plan.commit.items() if entry and is_file(entry)}
        sizes = {path: self._session.store.size(blob_of(entry)) for path, entry in entries.items()}
        least = max(max(sizes.values(), default=0) // 2, _SMALL)
        return [path for path, size in sizes.items() if size > least]


def _in_home(given: Given, stored: str) -> str:
    """The home's file from which a path in the repo is made. Empty for our own records, which cannot wait."""
    inner = stored.removeprefix(given.folder)
    if inner in given.setup:
        return inner
    place = given.catalog.place_of_stored(inner)
    return place.in_home(inner) if place else ""


def _moved_from(given: Given, plan: Plan, path: str) -> Iterator[str]:
    """What was moved to a refused name keeps its old one in the repo meanwhile, or the other homes would lose it."""
    place, files = given.catalog.place(path), given.scan.files
    if not (place and place.artifact.is_tree) or path not in files or path in given.view.files:
        return
    tree = place.artifact.tree
    # Without its manifest, none of a skill arrives in the new place.
    is_whole_skill = tree.counts_folders and tree.is_manifest(path)
    waiting = [path.rpartition("/")[0] if is_whole_skill else path]
    entries = {entry for name, entry in files.items() if enclosing(name, waiting)}
    for old, entry in plan.commit.items():
        if entry is None and given.view.files.get(old) in entries and given.catalog.place(old) == place:
            yield tree.loaded_folder(old, given.view.files) if is_whole_skill else old


def _mark(given: Given, path: str) -> str:
    if path in given.setup:
        return blob_id(given.setup[path])
    if document := given.scan.documents.get(path):
        return mark_of(document.projection)
    return given.scan.files.get(path, "")


def _was_offered(given: Given, path: str) -> bool:
    place = given.catalog.place(path)
    return given.request.selects(path) and (place is None or given.wants(place))
