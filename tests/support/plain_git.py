"""The store's work, done with dulwich's stock calls. The fast paths are tested and measured against these."""

from dulwich.client import LocalGitClient
from dulwich.index import commit_tree
from dulwich.object_store import iter_tree_contents
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo

BRANCH = b"refs/heads/main"


def new_repo(path):
    return Repo.init_bare(str(path), mkdir=True)


class _Collected(list):
    add_object = list.append


def commit(repo, parent, files, when=1_700_000_000):
    """As `support.stores.commit`."""
    listed = iter_tree_contents(repo.object_store, repo[parent.encode()].tree) if parent else ()
    blobs = {path.encode(): None if data is None else Blob.from_string(data) for path, data in files.items()}
    ids = {path: id for path, _, id in listed} | {path: blob and blob.id for path, blob in blobs.items()}
    made, objects = Commit(), _Collected(filter(None, blobs.values()))
    made.tree = commit_tree(objects, [(path, id, 0o100644) for path, id in ids.items() if id])
    made.parents, made.message = [parent.encode()] if parent else [], b"Save\n"
    made.author = made.committer = b"laptop <hermes-replicator@localhost>"
    made.author_time = made.commit_time = when
    made.author_timezone = made.commit_timezone = 0
    new = {item.id: item for item in (made, *objects) if item.id not in repo.object_store}
    repo.object_store.add_objects([(item, None) for item in new.values()])
    return made.id.decode()


def push(repo, remote, tip):
    result = LocalGitClient().send_pack(str(remote), lambda _: {BRANCH: tip.encode()}, repo.generate_pack_data)
    assert not any((result.ref_status or {}).values())


def fetch(repo, remote):
    return LocalGitClient().fetch(str(remote), repo, depth=1).refs[BRANCH].decode()


def contents(repo, tip):
    listed = iter_tree_contents(repo.object_store, repo[tip.encode()].tree)
    return {path.decode(): repo.object_store.get_raw(id)[1] for path, _, id in listed}
