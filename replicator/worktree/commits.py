"""Commits of AGENTS.md alone, built from objects. They pass through neither the user's index nor their files."""

from typing import NamedTuple

from replicator.system import disk
from replicator.worktree.repo import Repo

MESSAGE = "Update AGENTS.md (hermes-replicator autocommit)"

_NOBODY = {"NAME": "hermes-replicator", "EMAIL": "hermes-replicator@localhost"}


class TreeEntry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """Not a link, a folder or a submodule."""
        return self.mode.startswith("100")


def entry_at(repo: Repo, commit: str, path: str) -> TreeEntry | None:
    if not commit:
        return None  # The branch has no commit yet.
    fields = repo.run("ls-tree", "-z", commit, "--", path).text.split()
    return TreeEntry(fields[0], fields[2]) if fields else None


def commit_file(repo: Repo, parent: str, path: str, entry: TreeEntry, message: str = MESSAGE) -> str:
    """A commit on `parent` that changes one path. No branch moves."""
    with disk.scratch_folder() as folder:
        env = {"GIT_INDEX_FILE": str(folder / "index")}
        repo.run("read-tree", "--no-sparse-checkout", parent or "--empty", env=env)
        stage(repo, path, entry, env)
        tree = repo.run("write-tree", env=env).text
    # On a server, git often knows no name to commit under.
    for role in ("AUTHOR", "COMMITTER"):
        if not repo.ask("var", f"GIT_{role}_IDENT"):
            env |= {f"GIT_{role}_{part}": value for part, value in _NOBODY.items()}
    parents = ["-p", parent] if parent else []
    return repo.run("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=env).text


def stage(repo: Repo, path: str, entry: TreeEntry, env: dict[str, str] | None = None) -> None:
    repo.run("update-index", "--add", "--cacheinfo", entry.mode, entry.blob, path, env=env)
