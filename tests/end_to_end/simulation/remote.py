"""The bare repo as another git program sees it: through dulwich, not through the product's store."""

from dulwich.object_store import commit_tree_changes
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo

from end_to_end.simulation.databases import FACTS, as_text
from end_to_end.simulation.edits import SECRET
from replicator.git.store import Store
from replicator.home import Home
from replicator.settings.key import key_in_variable
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, entry_of
from support.encrypted import Decrypted, check_host_is_blind

BRANCH = b"refs/heads/main"
_STORED_FACTS = "memory_store.jsonl"


class Remote:
    def __init__(self, path, repo=None):
        self.path, self.tip, self.files = path, None, {}
        self._repo, self._trees, self._clean = repo or Repo(str(path)), {}, set()

    def close(self):
        self._repo.close()

    def look(self):
        """Read the tip, which must continue the last one. Returns whether it moved."""
        tip = reached = self._repo.refs[BRANCH]
        if tip == self.tip:
            return False
        while self.tip not in (None, reached):
            parents = self._repo[reached].parents
            assert len(parents) == 1, "the history was forced"
            reached = parents[0]
        files = self._read(self._repo[tip].tree)
        self.tip, self.files = tip, {path.replace(_STORED_FACTS, FACTS): text for path, text in files.items()}
        return True

    def check_objects(self):
        """Reachable or not."""
        for id in set(self._repo.object_store) - self._clean:
            assert SECRET.encode() not in self._repo.object_store.get_raw(id)[1], "a secret is in the repo"

    def commit(self, changes):
        store, entries = self._repo.object_store, []
        for path, text in changes.items():
            if text is not None:
                store.add_object(blob := Blob.from_string(text.encode()))
            entries.append((path.encode(), *((None, None) if text is None else (0o100644, blob.id))))
        commit = Commit()
        tree = commit_tree_changes(store, store[store[self.tip].tree], entries)
        commit.tree, commit.parents, commit.message = getattr(tree, "id", tree), [self.tip], b"Edit by hand\n"
        commit.author = commit.committer = b"Test <test@example.com>"
        commit.author_time = commit.commit_time = store[self.tip].commit_time
        commit.author_timezone = commit.commit_timezone = 0
        store.add_object(commit)
        self._repo.refs[BRANCH] = commit.id

    def _read(self, id):
        if id not in self._trees:
            found = self._repo[id]
            self._trees[id] = {"": as_text(found.data)} if isinstance(found, Blob) else self._listed(found)
            if SECRET.encode() not in found.as_raw_string():
                self._clean.add(id)
        return self._trees[id]

    def _listed(self, tree):
        entries = ((name.decode(), self._read(id)) for name, _, id in tree.iteritems())
        return {f"{name}/{path}".rstrip("/"): text for name, inner in entries for path, text in inner.items()}


class EncryptedRemote(Remote):
    def __init__(self, path):
        self._decrypted = Decrypted(path, path.with_name("decrypted.git"))
        super().__init__(path, self._decrypted.repo)

    def look(self):
        self._decrypted.update()
        return super().look()

    def check_objects(self):
        super().check_objects()
        check_host_is_blind(self.path)

    def commit(self, changes):
        """Git cannot write to it, so here the product's store stands in for the hand."""
        home = Home(self.path.with_name("hand"))
        key = key_in_variable(home)
        files = {path: None if text is None else text.encode() for path, text in changes.items()}
        blobs = {blob_id(data): data for data in files.values() if data is not None}
        entries = {path: None if data is None else entry_of(data) for path, data in files.items()}
        with Store(home, Settings(remote=str(self.path), encryption=key.id, offered_key=key)) as store:
            tip = store.fetch(None)
            assert store.push(store.commit(tip, entries, blobs.__getitem__, "Edit by hand", "Test", 1), tip)
