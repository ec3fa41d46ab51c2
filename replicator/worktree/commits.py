"""Commits of AGENTS.md alone, built from objects. They pass through neither the user's index nor their files."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from replicator.worktree.repo import Repo

MESSAGE = "Update AGENTS.md (hermes-replicator autocommit)"

_NOBODY = {"NAME": "hermes-replicator", "EMAIL": "hermes-replicator@localhost"}


class TreeEntry(NamedTuple):
    mode: str
    blob: str


def entry_at(repo: Repo, commit: str, path: str) -> TreeEntry | None:
    fields = repo.run("ls-tree", "-z", commit, "--", path).text.split() if commit else []
    return TreeEntry(fields[0], fields[2]) if fields else None


def commit_file(repo: Repo, parent: str, path: str, entry: TreeEntry, message: str = MESSAGE) -> str:
    """A commit on `parent` that changes one path. No branch moves."""
    with tempfile.TemporaryDirectory(prefix="hermes-replicator-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
        repo.run("read-tree", "--no-sparse-checkout", parent or "--empty", env=env)
        stage(repo, path, entry, env)
        tree = repo.run("write-tree", env=env).text
    for role in ("AUTHOR", "COMMITTER"):
        if not repo.ask("var", f"GIT_{role}_IDENT"):
            env |= {f"GIT_{role}_{part}": value for part, value in _NOBODY.items()}
    return repo.run(
        "commit-tree", "--no-gpg-sign", *(["-p", parent] if parent else []), "-m", message, tree, env=env
    ).text


def stage(repo: Repo, path: str, entry: TreeEntry, env: dict[str, str] | None = None) -> None:
    repo.run("update-index", "--add", "--cacheinfo", entry.mode, entry.blob, path, env=env)
