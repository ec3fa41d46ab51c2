"""A home's view of its remote: fetch, read, commit and push, within one branch and one folder.

An entry is "MODE ID". Paths are relative to the subdir, and nothing outside it is listed or changed.
A push never forces. Damage to the cache raises `MissingObject`, which `reset` and a new fetch cure.
In a dry run the cache is still written, and the remote never is. Nor is it by a home that only receives.
An encrypted repo looks like a plain one here; only the methods that start with `host_` tell what its host has.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from replicator.git import graph, trees, upkeep
from replicator.git.address import Address, parse_address
from replicator.git.authorship import make_commit
from replicator.git.cache import Cache, folder_size
from replicator.git.checking import check_cache, check_history
from replicator.git.connection import Connection
from replicator.git.model import (
    BLOB,
    COMMIT,
    ENCRYPTED_INDEX,
    HEARTBEAT,
    HEARTBEAT_REFS,
    NOTE_FILE,
    OUR_REFS,
    TREE,
    Branches,
    Commit,
    LostBlob,
    MissingObject,
    Update,
    object_id,
    only_encrypted_folder,
    to_bytes,
)
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.transports.connect import open_remote
from replicator.git.transports.receiving import ReceivingRemote
from replicator.git.transports.remote import ALL_BRANCHES, Depth, Refs, Remote
from replicator.home import Home
from replicator.settings.network import Network
from replicator.settings.schema import Settings
from replicator.strategies.text.regex import regex
from replicator.system import disk, dry_run
from replicator.system.errors import UNCHANGED, RemoteError, ReplicatorError

if TYPE_CHECKING:
    from replicator.git.encrypted.remote import EncryptedRemote
    from replicator.settings.key import RepoKey

__all__ = ["Commit", "MissingObject", "Store"]

_SEEN = OUR_REFS + "seen/"
_BAD_REF = regex(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$")


class _Overtaken(Exception):
    """The branch is no longer at the tip that was merged."""


class Store:
    """The caller holds the home's run lock."""

    def __init__(
        self,
        home: Home,
        settings: Settings,
        cache: Path | None = None,
        dialled: Connection | None = None,
        *,
        whole: bool = False,
    ) -> None:
        """With `whole`, paths are from the top of the repo, whatever the subdir."""
        self._home, self._settings, self._dialled = home, settings, dialled
        self._branch = _checked_ref(f"refs/heads/{settings.branch}")
        self._subdir = "" if whole else _checked_subdir(settings.subdir)
        self._cache = Cache(os.fspath(cache or home.state_dir / "cache"))
        self._objects = self._cache.objects
        self._listed: Refs = {}
        self.remote_ends_at: set[str] = set()
        """The oldest commits of a shallow remote, once all of its history has been asked for."""
        dry_run.allow(self._cache.folder)
        self._cache.prepare()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._objects.close()
        if remote := vars(self).get("_remote") or vars(self).get("_encrypted"):
            remote.close()

    @cached_property
    def address(self) -> Address:
        return parse_address(self._settings.remote)

    @cached_property
    def _remote(self) -> Remote:
        return self._encrypted or self._open_host()

    def _open_host(self) -> Remote:
        remote = open_remote(self.address, self._home, self._settings.network, self._dialled)
        return ReceivingRemote(remote) if self._settings.receive_only else remote

    @cached_property
    def key(self) -> "RepoKey | None":
        if not self._settings.encryption:
            return None
        from replicator.settings.key import kept_key  # A plain repo pays for none of this.

        return self._settings.offered_key or kept_key(self._home, self._settings.encryption)

    @cached_property
    def _encrypted(self) -> "EncryptedRemote | None":
        if self.key is None:
            return None
        from replicator.git.encrypted.remote import EncryptedRemote

        folder = _checked_subdir(self._settings.subdir)
        return EncryptedRemote(self._open_host(), self.key, folder, self._cache.folder, self._settings.network)

    def host_tip(self, tip: str | None) -> str | None:
        """What the host's branch points to, if `tip` is what this store last fetched or pushed."""
        return self._encrypted.host_commit_of(tip) if self._encrypted else tip

    def host_ref(self, ref: str) -> str:
        return self._encrypted.hidden.host_name(ref) if self._encrypted else ref

    def host_heartbeats(self) -> tuple[str, dict[str, str] | None]:
        """How their refs begin on the host and, if the names are hidden there, the instance of each that was met."""
        if not self._encrypted:
            return self.heartbeat_refs, None
        return self._encrypted.hidden.heartbeats(self.heartbeat_refs)

    def host_files(self) -> list[str]:
        """What the host has in the place of an encrypted repo, as of the last fetch."""
        return self._encrypted.host_files(self._settings.limits.file_count) if self._encrypted else []

    def is_to_be_made(self) -> bool:
        """Whether the remote is a local folder that is missing or empty."""
        path = self.address.path
        return path is not None and not (path.is_dir() and any(path.iterdir()))

    def create_remote(self) -> None:
        """Make a local remote if its folder is missing or empty."""
        if self.address.path and not (dry_run.is_on() or self._settings.receive_only):
            # Like every transport, it is imported only by a run that uses it.
            from replicator.git.transports.local import create_bare

            create_bare(str(self.address.path), self._settings.branch)

    def fetch(self, known: str | None) -> str | None:
        """The branch's tip, None if there is no such branch. `known` is the last tip that this home saw."""
        connected = known is not None and known in self._objects
        tip = self._fetch(Depth.NEW if connected else Depth.TIP, known)
        if tip and known and known not in self._objects:
            # The cache was rebuilt or the history rewritten. Only all of the history tells which.
            tip = self._fetch(Depth.ALL)
        return tip

    def branches(self) -> Branches:
        with closing(open_remote(self.address, self._home, self._settings.network)) as remote:
            refs = remote.fetch(self._cache, ALL_BRANCHES, lambda _: [], [], Depth.TIP)
        return Branches(_under(refs, ALL_BRANCHES), refs.get("HEAD", "").removeprefix(ALL_BRANCHES))

    def commits(self, tip: str, since: str | None) -> list[Commit] | None:
        """Those in the history of `tip` and not of `since`, newest first. None if `since` is not in that history."""
        ids = graph.between(self._objects, tip, since, self._deepen)
        return None if ids is None else [graph.read_commit(self._objects, id) for id in ids]

    def history(self, tip: str) -> Iterator[Commit]:
        """Along first parents, newest first."""
        following: tuple[str, ...] = (tip,)
        while following:
            if following[0] not in self._objects and following[0] in self._deepen():
                return
            commit = graph.read_commit(self._objects, following[0])
            yield commit
            following = commit.parents

    def files(self, commit: str) -> dict[str, str]:
        self._require(commit)
        files = self._cache.files(commit, self._subdir, self._settings.limits.file_count)
        if ENCRYPTED_INDEX in files:
            raise _needs_key()
        return files

    def encrypted_folder(self, commit: str) -> str | None:
        """For a store without a key: the subdir if it holds an encrypted repo, or the only folder in it that does."""
        files = self._cache.files(commit, self._subdir, self._settings.limits.file_count)
        inner = only_encrypted_folder(files)
        return None if inner is None else "/".join(filter(None, [self._subdir, inner]))

    def changes(self, old: str | None, new: str) -> dict[str, tuple[str | None, str | None]]:
        return trees.diff(self._objects, self._tree(old), self._tree(new), self._settings.limits.file_count)

    def fetch_older(self, blobs: Iterable[str]) -> None:
        """Bring in the history if the cache lacks one of these blobs: a new or rebuilt cache starts at the tip."""
        for blob in blobs:
            self._require(blob)

    def ever_had(self, blob: str) -> bool:
        """Whether any commit may have this blob. The history is fetched if the cache starts at the tip."""
        self._require(blob)
        return blob in self._objects

    def size(self, blob: str) -> int:
        """Like `read`, it asks the cache alone. Raises `LostBlob` if the cache is sound and merely lacks the blob."""
        try:
            return self._objects.size(blob)
        except MissingObject:
            if blob in self._objects or not self._is_whole:
                raise
        raise LostBlob(blob)

    def read(self, blob: str) -> bytes:
        return self._objects.small(blob, BLOB) or b"".join(self.stream(blob))

    def stream(self, blob: str) -> Iterator[bytes]:
        """The content in pieces. It is checked against its id after the last one."""
        return self._objects.open(blob)[2]

    def keep(self, blobs: Iterable[bytes]) -> None:
        """Store blobs in the cache alone."""
        new = {id: data for data in blobs if (id := object_id(BLOB, data)) not in self._objects}
        if new:
            with writing.new_pack(self._objects, len(new)) as writer:
                writer.add_all(((id, BLOB, data) for id, data in new.items()), len(new))

    def commit(
        self,
        parent: str | None,
        changes: Mapping[str, str | None],
        read: Callable[[str], bytes],
        message: str,
        author: str,
        when: int,
    ) -> str:
        """Make a commit in the cache. An entry of None deletes; `read` supplies each blob that the cache lacks."""
        prefix = self._subdir + "/" if self._subdir else ""
        root = None
        if parent:
            root = graph.links(self._objects, parent).tree
            # Git's tools expect no commit to be older than its parent, whatever this machine's clock says.
            when = max(when, graph.read_commit(self._objects, parent).when)
        tree, built = trees.edit(self._objects, root, {prefix + path: entry for path, entry in changes.items()})
        data = make_commit(self._settings.network, tree, parent, message, author, when)
        id = object_id(COMMIT, data)
        if id not in self._objects:
            made = [(id, COMMIT, data), *((tree, TREE, content) for tree, content in built.items())]
            self._add_with_blobs(made, changes, read)
        return id

    def push(self, commit: str, onto: str | None, seen_by: str = "") -> bool:
        """True if the commit landed, False if the remote's tip is not `onto`. `seen_by` also marks it as seen."""
        dry_run.refuse("push")
        ahead = graph.between(self._objects, commit, onto, lambda: None)
        if ahead is None:
            raise ValueError(f"{commit} does not descend from {onto}")
        ids = graph.objects_of(self._objects, ahead)
        mark = _seen_ref(seen_by)
        if mark and not self._cache.recall("mark_refused"):
            try:
                return self._push(ids, commit, onto, mark)
            except RemoteError as error:
                if error.kind not in ("refused", "protected-branch", "remote-locked"):
                    raise
        # A server that allows only branches refuses the whole push because of the mark, so try without it.
        landed = self._push(ids, commit, onto, "")
        if landed and mark:
            self._cache.note(mark_refused=commit)
        return landed

    def mark_seen(self, name: str, commit: str) -> None:
        """Record on the remote that an instance has this commit, if the remote allows it."""
        ref = _seen_ref(name)
        if dry_run.is_on() or self._settings.receive_only or not ref:
            return
        # A remote that refused the mark is asked again only for another commit.
        if commit in (self.seen().get(name), self._cache.recall("mark_refused")):
            return
        try:
            if self._remote.push(self._objects, [], lambda refs: _moves(refs, ref, commit), self._branch):
                self._cache.note(seen=self.seen() | {name: commit}, mark_refused=None)
        except RemoteError as error:
            if not error.transient:
                self._cache.note(mark_refused=commit)

    def seen(self) -> dict[str, str]:
        """The commit that each instance has, as of the last fetch."""
        seen = self._cache.recall("seen")
        return seen if isinstance(seen, dict) else {}

    def put_note(self, kind: str, name: str, data: bytes | None) -> None:
        """Replace a note, or delete it with None. A note lives outside the branch and has no history."""
        self._put_note(_checked_ref(f"{OUR_REFS}{kind}/{name}"), kind, name, data, lambda _: None)

    @property
    def _fleet(self) -> str:
        """Fleets in other branches or folders of the repo may use the same names."""
        return object_id(BLOB, to_bytes(f"{self._branch}:{self._subdir}"))[:8]

    def token_ref(self, name: str) -> str:
        return f"{OUR_REFS}holder/{name}-{self._fleet}"

    def token(self, name: str) -> str | None:
        """The id of the note that the holder of a name has left, as of the last fetch or write by this store."""
        return self._listed.get(self.token_ref(name))

    def put_token(self, name: str, data: bytes, intend: Callable[[str], None]) -> None:
        """Replace that note. `intend` gets the new id before the remote does."""
        ref = _checked_ref(self.token_ref(name))
        if token := self._put_note(ref, "holder", name, data, intend):
            self._listed[ref] = token

    @property
    def heartbeat_refs(self) -> str:
        """With an instance's name added, the ref of its heartbeat."""
        return f"{HEARTBEAT_REFS}{self._fleet}/"

    def heartbeat_ids(self) -> dict[str, str]:
        """By instance, as of the last fetch or write by this store."""
        return _under(self._listed, self.heartbeat_refs)

    def put_heartbeat(self, name: str, data: bytes) -> str:
        """Replace that note, and give its id. `data` must be unique, since a local remote deletes the old one."""
        dry_run.refuse("push")
        ref = _checked_ref(self.heartbeat_refs + name)
        self._listed[ref] = self._put_note(ref, HEARTBEAT, name, data, lambda _: None) or ""
        return self._listed[ref]

    def heartbeats(self) -> dict[str, tuple[str, bytes]]:
        """Fetch each instance's heartbeat, with its id."""
        return self._notes(self.heartbeat_refs)

    def _put_note(
        self, ref: str, kind: str, name: str, data: bytes | None, intend: Callable[[str], None]
    ) -> str | None:
        if dry_run.is_on():
            return None
        with self._scratch() as scratch:
            ids = [] if data is None else self._write_note(scratch.objects, ref, kind, name, data)
            commit = ids[0] if ids else None
            if commit:
                intend(commit)
            for _ in range(3):
                if self._remote.push(scratch.objects, ids, lambda refs: _moves(refs, ref, commit), ref):
                    return commit
        raise RemoteError(f"{ref} keeps changing on the remote", hint="try again", kind="remote-locked", transient=True)

    def _write_note(self, objects: Objects, ref: str, kind: str, name: str, data: bytes) -> list[str]:
        if self._encrypted:
            return self._encrypted.write_note(objects, ref, data)
        return _write_plain_note(objects, self._settings.network, kind, name, data)

    def note_kinds(self) -> list[str]:
        """The kinds of note that the remote had at the last fetch."""
        return sorted({name.partition("/")[0] for name in _under(self._listed, OUR_REFS)} - {"seen"})

    def notes(self, kind: str) -> dict[str, bytes]:
        """Fetch every note of a kind. A ref that holds anything else is passed over."""
        return {name: data for name, (_, data) in self._notes(f"{OUR_REFS}{kind}/").items()}

    def _notes(self, prefix: str) -> dict[str, tuple[str, bytes]]:
        notes = {}
        with self._scratch() as scratch:
            refs = self._remote.fetch(
                scratch, self._branch, lambda refs: sorted(set(_under(refs, prefix).values())), [], Depth.TIP
            )
            for name, commit in _under(refs, prefix).items():
                with suppress(ReplicatorError, ValueError):
                    ((_, _, blob),) = trees.read_tree(scratch.objects, graph.links(scratch.objects, commit).tree)
                    found, size, chunks = scratch.objects.open(blob.decode())
                    if found == BLOB and size <= self._settings.limits.file_size:
                        data = b"".join(chunks)
                        notes[name] = commit, self._encrypted.hidden.note_in(data) if self._encrypted else data
        return notes

    def upkeep(self) -> None:
        """Merge the packs of the cache and of a local remote, once there are many.

        A remote that cannot be written just now is passed over. A `ReplicatorError` means that damage was found, or
        that the merge went wrong (the kind `pack-merge`): no object is lost, but a person should hear of it.
        """
        if dry_run.is_on():
            return
        if upkeep.is_due(self._objects):
            upkeep.merge_packs(self._objects)
        if (self.address.path and not self._settings.encryption) or "_remote" in vars(self):
            self._remote.upkeep()

    def reset(self) -> None:
        """Throw the cache away, kept blobs too."""
        encrypted = vars(self).get("_encrypted")
        if encrypted:
            encrypted.cache.objects.close()
        self._cache.reset()
        if encrypted:
            encrypted.start()
        vars(self).pop("_is_whole", None)

    def check(self) -> list[str]:
        """Problems found by reading all of the cache."""
        of_the_host = check_cache(self._encrypted.cache) if self._encrypted else []
        return check_cache(self._cache) + of_the_host

    def remote_size(self) -> int:
        """Bytes in a local remote, else in the cache."""
        return folder_size(str(self.address.path or self._objects.folder))

    def _add_with_blobs(
        self, made: list[tuple[str, int, bytes]], changes: Mapping[str, str | None], read: Callable[[str], bytes]
    ) -> None:
        """Write one pack with a new commit, its trees, and those blobs of its changes that the cache lacks."""
        # The entry of a submodule names a commit of another repo.
        paths = {entry[7:]: path for path, entry in changes.items() if entry and not entry.startswith("160000")}
        lacking = [blob for blob in paths if blob not in self._objects]
        blobs = ((blob, BLOB, _checked_blob(read(blob), blob, paths[blob])) for blob in lacking)
        count = len(made) + len(lacking)
        with writing.new_pack(self._objects, count) as writer:
            writer.add_all(chain(made, blobs), count)

    def _fetch(self, depth: Depth, known: str | None = None) -> str | None:
        def choose(refs: Refs) -> list[str]:
            tip = refs.get(self._branch)
            return [tip] if tip and (depth is Depth.ALL or tip not in self._objects) else []

        have = [id for id in {self._cache.recall("tip"), known} if isinstance(id, str) and id in self._objects]
        refs = self._remote.fetch(self._cache, self._branch, choose, have, depth)
        self._listed = dict(refs)
        self._cache.note(tip=refs.get(self._branch), seen=_under(refs, _SEEN))
        return refs.get(self._branch)

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the cache has every object of every commit in it."""
        with suppress(MissingObject):
            check_history(self._cache)
            return True
        return False

    def _deepen(self) -> set[str]:
        """Returns the commits that are named as parents and that a shallow remote lacks."""
        if not self.remote_ends_at or self.remote_ends_at != self._cache.shallow():
            self._fetch(Depth.ALL)
            self.remote_ends_at = self._cache.shallow()
        return {parent for id in self.remote_ends_at for parent in graph.links(self._objects, id).parents}

    def _require(self, id: str) -> None:
        """An object from before the join is fetched when it is first needed."""
        if id not in self._objects and self._cache.shallow():
            self._deepen()

    def _tree(self, commit: str | None) -> str | None:
        if commit is None:
            return None
        if commit not in self._objects and self._cache.shallow() and commit in self._deepen():
            return None  # As in git, the oldest commit of a shallow repo adds all that it has.
        return trees.subtree(self._objects, graph.links(self._objects, commit).tree, self._subdir)

    def _push(self, ids: list[str], commit: str, onto: str | None, mark: str) -> bool:
        def plan(refs: Refs) -> list[Update]:
            if refs.get(self._branch) not in (onto, commit):
                raise _Overtaken
            return _moves(refs, self._branch, commit) + (_moves(refs, mark, commit) if mark else [])

        try:
            landed = self._remote.push(self._objects, ids, plan, self._branch)
        except _Overtaken:
            return False
        if landed:
            # The push has landed, whatever becomes of this note.
            with suppress(OSError):
                self._cache.note(tip=commit, seen=self.seen() | _under({mark: commit}, _SEEN))
        return landed

    @contextmanager
    def _scratch(self) -> Iterator[Cache]:
        """Notes pass through a repo of their own, so that replaced ones do not pile up in the cache."""
        scratch = Cache(os.path.join(self._cache.folder, "scratch"))
        try:
            with closing(scratch.objects):
                yield scratch
        finally:
            disk.remove_tree(scratch.folder)


def _needs_key() -> ReplicatorError:
    return ReplicatorError(
        "the repo is encrypted, and no key was given",
        hint="give init, restore or post-deploy its key with --key-file FILE, or set HERMES_REPLICATOR_KEY",
        state=UNCHANGED,
        kind="no-key",
    )


def _seen_ref(name: str) -> str:
    """The ref that marks which commit an instance has. Empty if git does not allow the name."""
    return "" if _BAD_REF.search(_SEEN + name) else _SEEN + name


def _moves(refs: Refs, ref: str, new: str | None) -> list[Update]:
    return [Update(ref, refs.get(ref), new)] if refs.get(ref) != new else []


def _under(refs: Refs, prefix: str) -> dict[str, str]:
    return {ref.removeprefix(prefix): id for ref, id in refs.items() if ref.startswith(prefix)}


def _write_plain_note(objects: Objects, network: Network, kind: str, name: str, data: bytes) -> list[str]:
    """The ids of the note's objects, its commit first."""
    blob = object_id(BLOB, data)
    tree, built = trees.edit(objects, None, {NOTE_FILE: f"100644 {blob}"})
    commit = make_commit(network, tree, None, f"{kind} of {name}", name, int(time.time()))
    parts = [(object_id(COMMIT, commit), COMMIT, commit), (tree, TREE, built[tree]), (blob, BLOB, data)]
    with writing.new_pack(objects, len(parts)) as writer:
        writer.add_all(parts, len(parts))
    return [id for id, _, _ in parts]


def _checked_blob(data: bytes, id: str, path: str) -> bytes:
    if object_id(BLOB, data) != id:
        raise ReplicatorError(f"{path} changed while it was being saved", hint="run again", kind="changed")
    return data


def _checked_ref(ref: str) -> str:
    if _BAD_REF.search(ref):
        name = ref.split("/", 2)[2]
        raise ReplicatorError(
            f"git does not allow the name {name!r}", hint="use letters, digits and -", kind="settings"
        )
    return ref


def _checked_subdir(subdir: str) -> str:
    names = [name for name in subdir.split("/") if name not in ("", ".")]
    if "\0" in subdir or any(name.lower() in ("..", ".git") for name in names):
        raise ReplicatorError(
            f"the subdir {subdir!r} is not a folder of the repo", hint="give one like agents/hermes", kind="settings"
        )
    return "/".join(names)
