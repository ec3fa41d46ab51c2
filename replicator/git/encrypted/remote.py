"""Shows the store a plain repo, and gives the host nothing but ciphertext.

Each push is an ordinary commit onto the host's tip as it was last read, so it is never forced either. Nothing from the
host is used before the index has proved authentic. The host's objects have a cache of their own, within the store's.
"""

import os
from collections.abc import Callable, Iterator, Sequence

from replicator.git import graph, trees, upkeep
from replicator.git.cache import Cache, folder_size
from replicator.git.encrypted import commits, index, pieces
from replicator.git.encrypted.cipher import Cipher, NotAuthentic
from replicator.git.encrypted.commits import Committer, HostTip, Made
from replicator.git.encrypted.refs import HiddenRefs
from replicator.git.failures import PushRefused
from replicator.git.model import ENCRYPTED_INDEX, OUR_REFS, Update
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.transports.remote import Depth, Refs, Remote
from replicator.settings.key import RepoKey
from replicator.settings.network import Network
from replicator.system import disk
from replicator.system.errors import RemoteError

Plan = Callable[[Refs], list[Update]]

_LEAST_TO_PRUNE = 4 * 2**20


class _Moved(Exception):
    """The host's branch is no longer where it was read."""


class EncryptedRemote:
    def __init__(self, host: Remote, key: RepoKey, folder: str, cache_folder: str, network: Network) -> None:
        """`folder` is where the repo lies in the host's branch."""
        self._host, self._cipher, self._folder, self._network = host, Cipher(key), folder, network
        self.cache = Cache(os.path.join(cache_folder, "host"))
        self.start()

    def start(self) -> None:
        """Begin, or begin again after the cache was thrown away."""
        self.cache.prepare()
        self.hidden = HiddenRefs(self._cipher, self.cache, self._network)
        self.tip = HostTip(None, None)
        """As of the last fetch or push."""
        self._listed: Refs | None = None

    def close(self) -> None:
        self.cache.objects.close()
        self._host.close()

    def host_commit_of(self, tip: str | None) -> str | None:
        current = self.tip.current
        return self.tip.commit if current and current.says.tip == tip else None

    def host_files(self, limit: int) -> list[str]:
        """The paths that the host's branch has in our folder, as of the last fetch."""
        if self.tip.commit is None:
            return []
        objects = self.cache.objects
        tree = trees.subtree(objects, graph.links(objects, self.tip.commit).tree, self._folder)
        return sorted(trees.diff(objects, None, tree, limit))

    # Fetching.

    def fetch(
        self, cache: Cache, branch: str, choose: Callable[[Refs], list[str]], have: list[str], depth: Depth
    ) -> Refs:
        refs = self._list(branch)
        wanted = choose(dict(refs))
        if self.tip.current and self.tip.current.says.tip in wanted:
            self._bring(cache, branch, self.tip.current.says, depth)
        if notes := self.hidden.notes_among(wanted):
            self._bring_notes(cache, branch, notes)
        return dict(refs)

    def _list(self, branch: str) -> Refs:
        host_refs, objects = self._fetch_host(branch), self.cache.objects
        commit = host_refs.get(branch)
        current = index.current(self._cipher, objects, commit, self._folder) if commit else None
        if commit and current and (commit, self._folder) != tuple(self.cache.recall("checked") or ()):
            index.refuse_replay(self._cipher, objects, commit, self._folder, current.says, lambda: self._deepen(branch))
        self.tip = HostTip(commit, current)
        self._listed = self.hidden.reveal(host_refs) | ({branch: current.says.tip} if current else {})
        self.hidden.save(tip=commit, checked=[commit, self._folder])
        return self._listed

    def _fetch_host(self, branch: str) -> Refs:
        """The branch and the refs that have changed, in one trip."""
        objects, last = self.cache.objects, self.cache.recall("tip")
        have = [last] if last in objects else []
        asked_for: list[str] = []

        def tip(refs: Refs) -> list[str]:
            return [refs[branch]] if branch in refs and refs[branch] not in objects else []

        def tip_and_refs(refs: Refs) -> list[str]:
            asked_for[:] = self.hidden.unread(refs)
            return list(dict.fromkeys([*tip(refs), *asked_for]))

        depth = Depth.NEW if have else Depth.TIP
        try:
            return self._host.fetch(self.cache, branch, tip_and_refs, have, depth)
        except RemoteError as error:
            if not asked_for or error.kind == "timeout":
                raise
        # Those refs have no history, so a host no longer gives out one that was replaced since it listed them.
        return self._host.fetch(self.cache, branch, tip, have, depth)

    def _deepen(self, branch: str) -> None:
        last = self.cache.recall("tip")
        have = [last] if last in self.cache.objects else []
        self._host.fetch(self.cache, branch, lambda refs: [refs[branch]] if branch in refs else [], have, Depth.ALL)

    def _bring(self, cache: Cache, branch: str, newest: index.Index, depth: Depth) -> None:
        every = depth is Depth.ALL and bool(cache.shallow())
        if newest.tip in cache.objects and not every:
            return
        try:
            pieces.take_in(self._cipher, self.cache.objects, self._pieces(branch, newest, depth), cache, every=every)
        except NotAuthentic:
            raise index.tampered("a piece does not open") from None

    def _pieces(self, branch: str, newest: index.Index, depth: Depth) -> Iterator[list[str]]:
        """Newest first. Those before the last full one are in the host's history, which is fetched when needed."""
        objects, one = self.cache.objects, newest
        yield from pieces.newest_first(objects, one.pieces)
        while one.earlier and depth is not Depth.TIP:
            if one.earlier not in objects:
                self._deepen(branch)
            if one.earlier not in objects:
                raise index.tampered(f"its history lacks an earlier {ENCRYPTED_INDEX}")
            one = index.opened(self._cipher, objects, one.earlier)
            yield from pieces.newest_first(objects, one.pieces)

    def _bring_notes(self, cache: Cache, branch: str, notes: list[str]) -> None:
        """As they are on the host. The store opens them with `hidden.note_in`."""
        objects = self.cache.objects
        here = [id for id in notes if id in objects]
        writing.copy_objects(objects, graph.objects_of(objects, here), cache.objects)
        if others := set(notes) - set(here):
            self._host.fetch(cache, branch, lambda refs: sorted(others.intersection(refs.values())), [], Depth.TIP)

    # Pushing.

    def write_note(self, objects: Objects, ref: str, data: bytes) -> list[str]:
        """The ids of the note's objects, its commit first. It is encrypted here, so that it has one id everywhere."""
        made: Made = {}
        commit = self.hidden.make(ref, made, note=data)
        commits.store(objects, made)
        return list(dict.fromkeys([commit, *made]))

    def push(self, source: Objects, ids: Sequence[str], plan: Plan, branch: str) -> bool:
        if branch.startswith(OUR_REFS):
            return self._push_note(source, ids, plan, branch)
        listed = self._list(branch) if self._listed is None else self._listed
        updates = plan(dict(listed))
        if not updates:
            return True
        last = self.tip.current.says if self.tip.current else None
        moves_branch = any(update.ref == branch for update in updates)
        if moves_branch and last and last.is_full_due and self.cache.recall("full_failed") != last.number:
            # A full piece only speeds up joins, so a limit on size or a slow line must not stop a small edit for it.
            try:
                return self._push_updates(source, ids, updates, branch, may_be_full=True)
            except RemoteError as error:
                self.cache.note(full_failed=last.number)
                if not isinstance(error, PushRefused):
                    raise  # It may have landed.
        return self._push_updates(source, ids, updates, branch, may_be_full=False)

    def _push_note(self, source: Objects, ids: Sequence[str], plan: Plan, ref: str) -> bool:
        name = self.hidden.host_name(ref)

        def host_plan(host_refs: Refs) -> list[Update]:
            return [update._replace(ref=name) for update in plan({ref: host_refs[name]} if name in host_refs else {})]

        landed = self._host.push(source, ids, host_plan, name)
        if landed and ids:
            self.hidden.learn(source, name, ids[0])
            self.hidden.save()
        return landed

    def _push_updates(
        self, source: Objects, ids: Sequence[str], updates: list[Update], branch: str, *, may_be_full: bool
    ) -> bool:
        """Move the branch, or refs that point into it, or both."""
        objects, old = self.cache.objects, self.tip
        made: Made = {}
        new, parts = old, list[str]()
        targets: dict[str, str | None] = {}
        for ref, _, commit in updates:
            if ref != branch:
                targets[self.hidden.host_name(ref)] = commit and self.hidden.make(ref, made, points_to=commit)
            elif commit:
                committer = Committer(self._cipher, objects, self._folder, made, self._network, may_be_full)
                new, parts = committer.commit(old, source, ids, commit)
                targets[branch] = new.commit
        commits.store(objects, made)

        def host_plan(host_refs: Refs) -> list[Update]:
            if branch in targets and host_refs.get(branch) not in (old.commit, new.commit):
                raise _Moved
            return [Update(name, host_refs.get(name), id) for name, id in targets.items() if host_refs.get(name) != id]

        try:
            landed = self._host.push(objects, list(dict.fromkeys([*made, *parts])), host_plan, branch)
        except _Moved:
            landed = False
        if landed:
            self._note_landed(new, updates, targets)
        return landed

    def _note_landed(self, tip: HostTip, updates: list[Update], targets: dict[str, str | None]) -> None:
        self.tip = tip
        self._listed = (self._listed or {}) | {ref: new for ref, _, new in updates if new}
        for name, id in targets.items():
            if id and name.startswith(OUR_REFS):
                self.hidden.learn(self.cache.objects, name, id)
        self.hidden.save(tip=tip.commit, checked=[tip.commit, self._folder])

    # Upkeep.

    def upkeep(self) -> None:
        if upkeep.is_due(self.cache.objects):
            # Replaced refs and the pieces before a full one pile up here, and are not read again.
            kept = self.cache.recall("kept")
            if folder_size(self.cache.objects.folder) > 2 * (kept if isinstance(kept, int) else 0) + _LEAST_TO_PRUNE:
                self._keep_only_the_tip()
            else:
                upkeep.merge_packs(self.cache.objects)
        self._host.upkeep()

    def _keep_only_the_tip(self) -> None:
        cache, tip = self.cache, self.cache.recall("tip")
        fresh = Cache(cache.folder + ".new")
        disk.remove_tree(fresh.folder)
        fresh.prepare()
        if tip in cache.objects:
            fresh.expect({tip: graph.links(cache.objects, tip).parents})
            writing.copy_objects(
                cache.objects, graph.objects_of(cache.objects, [tip], with_parents=False), fresh.objects
            )
        fresh.note(tip=tip, refs=cache.recall("refs"), kept=folder_size(fresh.objects.folder))
        fresh.objects.close()
        cache.replace_with(fresh.folder)
