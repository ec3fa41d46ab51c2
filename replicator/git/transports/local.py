"""A remote that is a bare repo on this machine. It needs no git program, unless the repo has hooks to run."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from replicator.git import graph, upkeep
from replicator.git.cache import Cache
from replicator.git.failures import sha256_repo
from replicator.git.model import HEARTBEAT_REFS, OUR_REFS, MissingObject, Update, to_bytes, to_text
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.refs import read_ref, read_refs
from replicator.git.transports import fleeting, ref_locks
from replicator.git.transports.remote import ALL_BRANCHES, Depth, Refs
from replicator.settings.network import Network
from replicator.system import disk
from replicator.system.errors import RemoteError
from replicator.system.windows_files import reason_for

_HOOKS = ("pre-receive", "update", "post-receive", "post-update", "reference-transaction")
_SKELETON = ("objects/pack", "objects/info", "refs/heads", "refs/tags", "hooks")
_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = true\n"


def create_bare(path: str, branch: str) -> None:
    """Make a repo in a folder that is missing or empty, or finish one whose making was cut short."""
    disk.make_folders(path)
    names = set(os.listdir(path)) - {"lost+found", ".DS_Store"}
    if names and not _is_half_made(path, names):
        return
    with suppress(PermissionError):
        disk.set_mode(path, 0o700)
    with ref_locks.our_turn(path, 30):
        if os.path.exists(os.path.join(path, "HEAD")):
            return
        for folder in _SKELETON:
            disk.make_folders(os.path.join(path, folder))
        disk.flush_all([os.path.join(path, "objects"), os.path.join(path, "refs"), os.path.dirname(path)])
        disk.replace_file(os.path.join(path, "config"), _CONFIG)
        # HEAD makes it a repo, so it comes last.
        disk.replace_file(os.path.join(path, "HEAD"), to_bytes(f"ref: refs/heads/{branch}\n"))


def _is_half_made(path: str, names: set[str]) -> bool:
    """Whether the folder holds only what `create_bare` writes before HEAD. Our own folder is the first of those."""
    before_head = {"replicator", "objects", "refs", "hooks", "config"}
    only_ours = all(name in before_head or name.startswith(disk.TEMP_PREFIX) for name in names)
    return only_ours and os.path.isdir(os.path.join(path, "replicator"))


class LocalRemote:
    def __init__(self, path: str, network: Network) -> None:
        self.path = path
        self._network = network
        self._objects = Objects(os.path.join(path, "objects"), shared=True)

    def close(self) -> None:
        self._objects.close()

    def fetch(
        self, cache: Cache, branch: str, choose: Callable[[Refs], list[str]], have: list[str], depth: Depth
    ) -> Refs:
        with self._reaching():
            self._config()
            listed = self._branches() if branch == ALL_BRANCHES else self._refs(branch)
        if tips := choose(listed):
            self._bring(cache, tips, depth)
        return listed

    def push(self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str) -> bool:
        with self._reaching():
            hooked = self._has_hooks(self._config())
            with ref_locks.our_turn(self.path, self._network.patience):
                updates = plan(self._refs(branch))
                if not updates:
                    return True
                if branch.startswith(HEARTBEAT_REFS):
                    return self._push_heartbeat(source, ids, updates[0], hooked)
                self._adopt_as_default(updates[0].ref)
                if hooked:
                    return self._push_through_git(source, ids, plan, branch)
                writing.sweep(self._objects)
                self._require_links(source, ids, updates[0].new)
                writing.copy_objects(source, ids, self._objects)
                if not ref_locks.move_ref(self.path, updates[0]):
                    return False
                # The push has landed. The other updates are only marks, which a later run can set.
                for update in updates[1:]:
                    with suppress(RemoteError, OSError, ValueError):
                        ref_locks.move_ref(self.path, update)
                return True

    def upkeep(self) -> None:
        try:
            if upkeep.is_due(self._objects) and "preciousobjects" not in self._config():
                with ref_locks.our_turn(self.path, 0):
                    writing.sweep(self._objects)
                    upkeep.merge_packs(self._objects)
        except MissingObject as error:
            raise self._damaged(error.problem) from None
        except (RemoteError, OSError):
            # The remote is busy, read-only, full or away. Its packs are as they were, and a later run merges them.
            return

    def _push_heartbeat(self, source: Objects, ids: Sequence[str], update: Update, hooked: bool) -> bool:
        if hooked:
            landed = self._push_through_git(source, ids, lambda _: [update], update.ref)
        else:
            writing.sweep(self._objects)
            fleeting.write_loose(source, ids, self._objects)
            landed = ref_locks.move_ref(self.path, update)
        if landed and update.old:
            fleeting.drop_replaced(self._objects, update.old)
        return landed

    def _bring(self, cache: Cache, tips: list[str], depth: Depth) -> None:
        """In one pack, since each pack is flushed, and a large fleet has many heartbeats."""
        here = cache.objects
        here.rescan()  # A damaged pack of the cache must raise here. Below, it would be blamed on the remote.
        try:
            parents = {id: of for tip in tips for id, of in self._commits(here, tip, depth).items()}
            ids = graph.objects_of(self._objects, parents, with_parents=depth is not Depth.TIP)
        except MissingObject as error:
            raise self._damaged(error.problem) from None
        cache.expect(parents)
        try:
            writing.copy_objects(self._objects, ids, here)
        except MissingObject as error:
            raise self._damaged(error.problem) from None

    def _commits(self, here: Objects, tip: str, depth: Depth) -> Mapping[str, Sequence[str]]:
        """Those to bring for this tip, each with its parents."""
        if depth is Depth.TIP:
            return {tip: graph.links(self._objects, tip).parents}
        self._objects.locate(tip)
        reached, absent = graph.walk(self._objects, tip, here if depth is Depth.NEW else ())
        if absent and not os.path.exists(os.path.join(self.path, "shallow")):
            raise MissingObject(f"commit {min(absent)} is missing")
        return {id: reached[id] for id in reached if id not in here}

    def _require_links(self, source: Objects, ids: Sequence[str], tip: str | None) -> None:
        """Never point a ref at history that the repo lacks."""
        if tip is None:
            return
        sent = set(ids)
        pending = [tip]
        while pending:
            id = pending.pop()
            if id in sent:
                sent.remove(id)
                pending += graph.links(source, id).parents
            elif id not in ids and id not in self._objects:
                raise self._damaged(f"commit {id} is missing")

    def _push_through_git(
        self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str
    ) -> bool:
        # Few local repos have hooks, so most runs do not pay for these imports.
        from replicator.git.transports.pipes import through_git
        from replicator.git.transports.wire import WireRemote

        ref_locks.clear_abandoned(self.path, branch)
        connection = through_git(self.path, self._network, loose=branch.startswith(HEARTBEAT_REFS))
        return WireRemote(connection).push(source, ids, plan, branch)

    def _has_hooks(self, config: dict[str, str]) -> bool:
        hooks = (os.path.join(self.path, "hooks", name) for name in _HOOKS)
        return "hookspath" in config or any(os.access(hook, os.X_OK) for hook in hooks)

    def _refs(self, branch: str) -> Refs:
        try:
            tip = read_ref(self.path, branch)
        except ValueError:
            raise self._damaged(f"{branch} names no commit") from None
        refs = read_refs(self.path, OUR_REFS)
        if tip:
            refs[branch] = tip
        return refs

    def _branches(self) -> Refs:
        return read_refs(self.path, ALL_BRANCHES) | {"HEAD": self._head()}

    def _head(self) -> str:
        """The full name of the default branch. Empty if HEAD names a commit."""
        with open(os.path.join(self.path, "HEAD"), "rb") as file:
            _, _, ref = to_text(file.read()).partition("ref:")
        return ref.strip()

    def _adopt_as_default(self, ref: str) -> None:
        """`git init --bare` points HEAD at master, and a clone of a repo that has only our branch would be empty."""
        if not ref.startswith(ALL_BRANCHES) or self._head() in ("", ref):
            return
        if read_refs(self.path, ALL_BRANCHES).keys() <= {ref}:
            with suppress(PermissionError, RemoteError):
                ref_locks.point_head(self.path, ref)

    def _config(self) -> dict[str, str]:
        """The repo's settings in lower case, by name without the section. Raises if it is no repo that we can use."""
        if os.path.lexists(os.path.join(self.path, ".git")):
            raise self._not_bare()
        if not all(os.path.exists(os.path.join(self.path, name)) for name in ("HEAD", "objects", "refs")):
            raise self._no_repo()
        text = ""
        with suppress(FileNotFoundError), open(os.path.join(self.path, "config"), "rb") as file:
            text = to_text(file.read()).lower()
        config = dict(re.findall(r'^(?:\[.*\])?[ \t]*(\w+)[ \t]*=[ \t]*"?([^\s"#;]*)', text, re.MULTILINE))
        if config.get("bare") in ("false", "no", "off", "0"):
            raise self._not_bare()
        if config.get("objectformat", "sha1") != "sha1":
            raise sha256_repo(self.path)
        if config.get("refstorage", "files") != "files":
            raise RemoteError(
                f"{self.path} keeps its refs in a reftable, which is not supported for a local remote",
                hint="convert it there: git refs migrate --ref-format=files",
                kind="reftable",
            )
        return config

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise RemoteError(
                    f"the disk of {self.path} is full", hint="free some space", kind="disk-full"
                ) from None
            denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
            raise RemoteError(
                f"cannot use {error.filename or self.path}: {reason_for(error)}",
                hint="check the remote's disk and permissions",
                kind="denied" if denied else "unreachable",
                transient=not denied,
            ) from None

    def _no_repo(self) -> RemoteError:
        if os.path.isfile(self.path) or (os.path.isdir(self.path) and set(os.listdir(self.path)) - {"lost+found"}):
            return RemoteError(
                f"{self.path} is not a git repo",
                hint="name a bare repo, or a new or empty folder, with init",
                kind="no-repo",
            )
        return RemoteError(
            f"the remote {self.path} is not there",
            hint="mount its disk, or name another remote with init",
            kind="unreachable",
            transient=True,
        )

    def _not_bare(self) -> RemoteError:
        return RemoteError(
            f"{self.path} is a repo with a work tree, which a push would leave out of step",
            hint="use a bare repo, such as the one that it pushes to, or make one: git clone --bare REPO NEW.git",
            kind="not-bare",
        )

    def _damaged(self, problem: str) -> RemoteError:
        return RemoteError(
            f"the remote {self.path} is damaged: {problem}",
            hint="run git fsck there, or move a complete home to a new remote with init",
            kind="damaged-remote",
        )
