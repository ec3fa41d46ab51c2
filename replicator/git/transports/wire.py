"""A remote that is reached through git's protocol. A push names the tip that it expects, so it never forces."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from replicator.git.cache import Cache
from replicator.git.connection import Connection
from replicator.git.failures import failure, refusal, sha256_repo
from replicator.git.model import OUR_REFS, MissingObject, Update, to_bytes, to_text
from replicator.git.packs import writing
from replicator.git.packs.indexing import index_pack
from replicator.git.packs.objects import Objects
from replicator.git.transports.remote import ALL_BRANCHES, Depth, Refs
from replicator.strategies.text.regex import regex

if TYPE_CHECKING:
    from dulwich.client import GitClient

_DEPTHS = {Depth.TIP: 1, Depth.NEW: None, Depth.ALL: 2**31 - 1}
_BANDS_FOR_PEOPLE = (2, 3)
_NO_ID = "0" * 40
_LOCKED = regex(r"failed to (update ref|lock)|cannot lock ref|transaction failed|old value|already exists")


class _NotAtomic(Exception):
    """The server cannot make several updates as one."""


class WireRemote:
    def __init__(self, fetching: Connection, pushing: Connection | None = None) -> None:
        self._fetching, self._pushing = fetching, pushing or fetching

    def close(self) -> None:
        self._fetching.close()
        self._pushing.close()

    def upkeep(self) -> None:
        """A server looks after itself."""

    def fetch(
        self, cache: Cache, branch: str, choose: Callable[[Refs], list[str]], have: list[str], depth: Depth
    ) -> Refs:
        with closing(self._fetching):
            if branch == ALL_BRANCHES:
                return self._fetching.talk(_branches)
            listed = self._fetching.glance()
            if listed is not None and not choose(_ours(listed, branch)):
                # Nothing is wanted, so dulwich's client is not even imported.
                return _ours(listed, branch)
            with writing.temporary_pack(cache.objects) as path:
                with open(path, "xb") as file:
                    refs = self._download(self._fetching, branch, choose, have, cache.shallow(), depth, file.write)
                    received = file.tell()
                if received:
                    self._take_in(cache, path)
        return refs

    def push(self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str) -> bool:
        with closing(self._pushing):
            try:
                update, said = self._upload(source, ids, plan, branch, atomic=True)
            except _NotAtomic:
                # Make only the first update, since the others must never land without it.
                update, said = self._upload(source, ids, lambda refs: plan(refs)[:1], branch, atomic=False)
            return update is None or self._judge(update, said)

    def _download(
        self,
        connection: Connection,
        branch: str,
        choose: Callable[[Refs], list[str]],
        have: list[str],
        shallow: set[str],
        depth: Depth,
        write: Callable[[bytes], int],
    ) -> Refs:
        def wants(refs: Mapping[Any, Any], depth: int | None = None) -> list[Any]:
            return [id.encode() for id in choose(self._decode(refs, branch))]

        def fetch(client: "GitClient") -> Any:
            # Protocol 0 lists the refs without a round trip.
            walker: Any = _Haves(have, shallow)
            return client.fetch_pack(b"", wants, walker, write, depth=_DEPTHS[depth], protocol_version=0)

        result = connection.talk(fetch)
        if result.object_format not in (None, "sha1"):
            raise sha256_repo(connection.name)
        return self._decode(result.refs, branch)

    def _take_in(self, cache: Cache, path: str) -> None:
        try:
            index = index_pack(path)
            if index.rows:
                cache.expect(index.parents)
                writing.install(cache.objects, path, index.rows, index.checksum)
        except MissingObject:
            # The cache is not at fault: damage to it would have shown when we listed the commits that we have.
            raise failure("unreachable", self._fetching.name, "what it sent is damaged or cut short") from None

    def _upload(
        self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str, atomic: bool
    ) -> tuple[Update | None, str]:
        """The first update if it was not confirmed, and what the server said."""
        from dulwich.errors import GitProtocolError, SendPackError  # Only a run that pushes pays for this.
        from dulwich.protocol import PktLineParser

        updates: list[Update] = []
        said = bytearray()

        def update_refs(refs: Mapping[Any, Any]) -> dict[Any, Any]:
            updates[:] = plan(self._decode(refs, branch))
            return {to_bytes(update.ref): (update.new or _NO_ID).encode() for update in updates}

        def hear(packet: bytes | None) -> None:
            # Dulwich passes these on too, but with a question mark for each byte that is not ASCII.
            if packet and packet[0] in _BANDS_FOR_PEOPLE:
                said.extend(packet[1:])
                del said[: -(2**16)]

        def pack(*_: object, **__: object) -> tuple[int, Iterator[Any]]:
            # Dulwich's own list walks all history for each push.
            return len(ids), _records(source, ids)

        def send(client: "GitClient") -> tuple[Update | None, str]:
            try:
                statuses = client.send_pack(b"", update_refs, pack, atomic=atomic).ref_status or {}
            except SendPackError as error:
                return updates[0], f"{said.decode(errors='replace')}\n{_words(error)}"
            except GitProtocolError as error:
                if not updates and "atomic" in str(error):
                    raise _NotAtomic from None
                if _is_refusal(said):
                    return updates[0], said.decode(errors="replace")
                raise
            if not updates:
                return None, ""
            return _unconfirmed(updates[0], statuses, said.decode(errors="replace"))

        return self._pushing.talk(send, PktLineParser(hear).parse)

    def _judge(self, update: Update, said: str) -> bool:
        """Whether an unconfirmed update landed after all. False if another push won; raises if it was refused.

        Servers word a lost race in many ways, so this goes by where the ref is now.
        """
        locked = _LOCKED.search(said)
        # The push that holds the lock needs a moment to move the ref.
        pauses = (0, 0.3, 1) if locked else (0,)
        for pause in pauses:
            time.sleep(pause)
            now = self._list(update.ref).get(update.ref)
            if now != update.old:
                return now == update.new
        if locked:
            raise failure("remote-locked", self._pushing.name, said, secrets=self._pushing.secrets)
        raise refusal(self._pushing.name, said, self._pushing.secrets)

    def _list(self, branch: str) -> Refs:
        with closing(self._pushing):
            listed = self._pushing.glance()
            if listed is None:
                return self._download(self._pushing, branch, lambda _: [], [], set(), Depth.NEW, len)
            return listed

    def _decode(self, refs: Mapping[Any, Any], branch: str) -> Refs:
        if any(id and len(id) == 64 for id in refs.values()):
            raise sha256_repo(self._fetching.name)
        return _ours({to_text(ref): to_text(id) for ref, id in refs.items() if id}, branch)


class _Haves:
    """The commits that we tell a server we have: only our last tips. Dulwich's own walker goes through all history."""

    def __init__(self, have: list[str], shallow: set[str]) -> None:
        self._have = [id.encode() for id in have]
        self.shallow = {id.encode() for id in shallow}

    def __next__(self) -> bytes | None:
        return self._have.pop() if self._have else None

    def ack(self, id: bytes) -> None:
        pass

    def nak(self) -> None:
        pass


def _branches(client: "GitClient") -> Refs:
    listed = client.get_refs(b"", protocol_version=0)
    refs = {to_text(ref): to_text(id) for ref, id in listed.refs.items() if id}
    default = {to_text(ref): to_text(target) for ref, target in listed.symrefs.items() if ref == b"HEAD"}
    return {ref: id for ref, id in refs.items() if ref.startswith(ALL_BRANCHES)} | default


def _is_refusal(said: bytearray) -> bool:
    """Whether a server that broke off a push gave a reason of its own, and did not just lose the connection."""
    return (b"fatal:" in said or b"error:" in said) and b"disconnect" not in said


def _unconfirmed(update: Update, statuses: Mapping[Any, str | None], said: str) -> tuple[Update | None, str]:
    """A ref's status is None if it was updated, else the server's reason. A ref without one is not confirmed."""
    reasons = {to_text(ref): reason for ref, reason in statuses.items()}
    if reasons.get(update.ref, "") is None:
        return None, ""
    return update, "\n".join([said, *filter(None, reasons.values())])


def _records(source: Objects, ids: Sequence[str]) -> Iterator[Any]:
    from dulwich.pack import UnpackedObject

    for id in ids:
        kind, _, chunks = source.open(id)
        yield UnpackedObject(kind, sha=bytes.fromhex(id), decomp_chunks=list(chunks))


def _ours(refs: Refs, branch: str) -> Refs:
    return {ref: id for ref, id in refs.items() if ref == branch or (ref.startswith(OUR_REFS) and "^" not in ref)}


def _words(error: Exception) -> str:
    return " ".join(part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in error.args)
