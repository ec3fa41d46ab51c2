"""Our refs outside the branch. On the host each has a hidden name, and points to a commit with one encrypted file.

That file says which ref it is for, so none can be swapped, and has a number that grows, so none can be replayed.
A ref that fails either test counts as absent, and its owner then writes it anew.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from replicator.git import graph, trees
from replicator.git.authorship import make_commit
from replicator.git.cache import Cache
from replicator.git.encrypted.cipher import Cipher, NotAuthentic, Opened
from replicator.git.encrypted.commits import Made, add
from replicator.git.model import BLOB, COMMIT, ENCRYPTED_REFS, HEARTBEAT, HEARTBEAT_REFS, LARGE, NOTE_FILE, TREE
from replicator.git.packs.objects import Objects
from replicator.git.transports.remote import Refs
from replicator.settings.network import Network
from replicator.system.errors import ReplicatorError

_PURPOSE = "ref"


class Known(NamedTuple):
    """The newest authentic value of a ref that this home has met."""

    ref: str
    host_id: str
    """Empty once the ref has been deleted."""
    number: int
    points_to: str | None
    """A commit of the repo. `None` for a note, whose id is the same on both sides."""

    @property
    def value(self) -> str:
        return self.points_to or self.host_id


class HiddenRefs:
    def __init__(self, cipher: Cipher, cache: Cache, network: Network) -> None:
        self._cipher, self._cache, self._network = cipher, cache, network
        fleet = cipher.hide("")  # Others may use the same repo, with another key or with none.
        self._prefix = f"{ENCRYPTED_REFS}{fleet}/"
        self._heartbeat_prefix = f"{HEARTBEAT_REFS}{fleet}/"
        """Heartbeats stay recognisable, since a local remote deletes the replaced ones."""
        self._known: dict[str, Known] = {}
        with suppress(AttributeError, TypeError):
            self._known = {name: Known(*row) for name, row in cache.recall("refs").items() if self._is_ours(name)}

    def host_name(self, ref: str) -> str:
        return (self._heartbeat_prefix if ref.startswith(HEARTBEAT_REFS) else self._prefix) + self._cipher.hide(ref)

    def heartbeats(self, prefix: str) -> tuple[str, dict[str, str]]:
        """Their prefix on the host, and the instance of each by the rest of its name. Another fleet's has none."""
        met = {name: known.ref for name, known in self._known.items() if name.startswith(self._heartbeat_prefix)}
        return self._heartbeat_prefix, {
            name.removeprefix(self._heartbeat_prefix): ref.removeprefix(prefix) if ref.startswith(prefix) else ""
            for name, ref in met.items()
        }

    def unread(self, host_refs: Refs) -> list[str]:
        """The commits to fetch before `reveal` can tell what this listing holds."""
        changed = (id for name, id in host_refs.items() if self._is_ours(name) and not self._is_known(name, id))
        return [id for id in changed if id not in self._cache.objects]

    def reveal(self, host_refs: Refs) -> Refs:
        """The authentic refs of a listing, as a plain repo would list them."""
        refs = {}
        for name, id in host_refs.items():
            if self._is_ours(name) and (revealed := self._reveal(name, id)):
                refs[self._known[name].ref] = revealed
        for name, known in self._known.items():
            if name not in host_refs and known.host_id:
                self._known[name] = known._replace(host_id="", number=known.number + 1)
        return refs

    def _reveal(self, name: str, id: str) -> str | None:
        if not self._is_known(name, id) and id not in self._cache.objects:
            # It was replaced while we asked for it. A heartbeat that has changed is a sign of life even unread.
            last = self._known.get(name)
            if last is None or not last.host_id:
                return None
            return id if name.startswith(self._heartbeat_prefix) else last.value
        self.learn(self._cache.objects, name, id)
        return self._known[name].value if self._is_known(name, id) else None

    def learn(self, objects: Objects, name: str, id: str) -> None:
        """Take in what the host has under a name, if it is authentic and no step back."""
        if self._is_known(name, id):
            return
        with suppress(NotAuthentic, ReplicatorError, ValueError):
            header = self._opened(objects, id).header
            found, last = Known(header["ref"], id, header["number"], header["points_to"]), self._known.get(name)
            if self.host_name(found.ref) == name and (last is None or found.number >= last.number):
                self._known[name] = found

    def save(self, **other_facts: object) -> None:
        with suppress(OSError):  # It may follow a push that has landed.
            self._cache.note(refs={name: list(known) for name, known in self._known.items()}, **other_facts)

    def make(self, ref: str, made: Made, *, points_to: str | None = None, note: bytes = b"") -> str:
        """Add the objects of a ref's next value, and give the id of their commit."""
        last, now = self._known.get(self.host_name(ref)), time.time()
        # The clock helps a home that has lost its cache after the ref was deleted.
        number = max(int(now * 1000), last.number + 1 if last else 0)
        blob = add(
            made, BLOB, self._cipher.close(_PURPOSE, {"ref": ref, "number": number, "points_to": points_to}, note)
        )
        tree, built = trees.edit(self._cache.objects, None, {NOTE_FILE: f"100644 {blob}"})
        made[tree] = TREE, built[tree]
        message = f"{HEARTBEAT} of an instance" if ref.startswith(HEARTBEAT_REFS) else "Encrypted note"
        return add(made, COMMIT, make_commit(self._network, tree, None, message, "", int(now)))

    def note_in(self, data: bytes) -> bytes:
        """The content of a note, from its file. Raises `ValueError` if that is not authentic."""
        try:
            return self._cipher.open(_PURPOSE, data).body
        except NotAuthentic:
            raise ValueError("not authentic") from None

    def notes_among(self, ids: Iterable[str]) -> list[str]:
        notes = {known.host_id for known in self._known.values() if not known.points_to}
        return [id for id in ids if id in notes]

    def _opened(self, objects: Objects, commit: str) -> Opened:
        ((_, _, blob),) = trees.read_tree(objects, graph.links(objects, commit).tree)
        _, size, chunks = objects.open(blob.decode())
        if size > LARGE:
            raise NotAuthentic
        return self._cipher.open(_PURPOSE, b"".join(chunks))

    def _is_ours(self, name: str) -> bool:
        return name.startswith((self._prefix, self._heartbeat_prefix))

    def _is_known(self, name: str, id: str) -> bool:
        return name in self._known and self._known[name].host_id == id
