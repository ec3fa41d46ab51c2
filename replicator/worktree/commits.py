"""Commits of AGENTS.md alone, built from objects. They pass through neither the user's index nor their files."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from replicator.strategies.model import Unreadable
from replicator.strategies.prose.block import find_block, without_block
from replicator.strategies.text.decoding import encoding_of
from replicator.worktree.repo import Repo

MESSAGE = "Update AGENTS.md (hermes-replicator autocommit)"

_NOBODY = {"NAME": "hermes-replicator", "EMAIL": "hermes-replicator@localhost"}


class Entry(NamedTuple):
    mode: str
    blob: str


def entry_at(repo: Repo, commit: str, path: str) -> Entry | None:
    fields = repo.run("ls-tree", "-z", commit, "--", path).text.split() if commit else []
    return Entry(fields[0], fields[2]) if fields else None


def commit_file(repo: Repo, parent: str, path: str, entry: Entry, message: str = MESSAGE) -> str:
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


def stage(repo: Repo, path: str, entry: Entry, env: dict[str, str] | None = None) -> None:
    repo.run("update-index", "--add", "--cacheinfo", entry.mode, entry.blob, path, env=env)


def own_part(data: bytes) -> bytes:
    """The file without its digest block, in the encoding that it has. Raises `Unreadable` for damaged markers."""
    codec = _codec(data)
    return without_block(_text(data, codec)).encode(codec, "surrogateescape")


def block_of(data: bytes) -> bytes:
    """The digest block with its markers, or nothing."""
    codec = _codec(data)
    text = _text(data, codec)
    return text[slice(*find_block(text) or (0, 0))].encode(codec, "surrogateescape")


def _codec(data: bytes) -> str:
    """One that keeps the byte order mark as a character, so that it is written back."""
    name = encoding_of(data).removesuffix("-sig")
    return name if name == "utf-8" else name + ("-le" if data.startswith(b"\xff") else "-be")


def _text(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec, "surrogateescape" if codec == "utf-8" else "strict")
    except UnicodeDecodeError:
        raise Unreadable(f"it is not valid {codec.upper()}; save it as UTF-8") from None
