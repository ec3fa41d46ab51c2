"""The values that the git layer passes around."""

import hashlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from replicator.strategies.text.regex import regex
from replicator.system.errors import ReplicatorError

# Kinds of object, numbered as in a pack.
COMMIT, TREE, BLOB, TAG, OFFSET_DELTA, ID_DELTA = 1, 2, 3, 4, 6, 7
KIND_NAMES = {COMMIT: b"commit", TREE: b"tree", BLOB: b"blob", TAG: b"tag"}

OUR_REFS = "refs/replicator/"
HEARTBEAT = "heartbeat"
HEARTBEAT_REFS = f"{OUR_REFS}{HEARTBEAT}/"
NOTE_FILE = "note"

MARKER = "hermes-replicator.json"
# What an encrypted repo has on the host, beside the marker.
ENCRYPTED_INDEX, PIECES = "hermes-replicator.age", "pieces"
ENCRYPTED_REFS = f"{OUR_REFS}encrypted/"

# More than this is never held in memory unless a caller asks for the whole object.
LARGE = 16 * 2**20

_LINKS = regex(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)")


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    author: str
    when: int
    message: str


class CommitLinks(NamedTuple):
    """The objects that a commit names."""

    tree: str
    parents: tuple[str, ...]


class Branches(NamedTuple):
    tips: dict[str, str]
    """By name, such as `main`."""
    default: str
    """The one that a clone gets. It may not exist yet, and is empty if the remote does not tell."""


class Update(NamedTuple):
    """A ref's move. None stands for a ref that does not exist."""

    ref: str
    old: str | None
    new: str | None


class MissingObject(ReplicatorError):
    """Something is damaged or absent in the cache."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"the cache is damaged: {problem}", hint="run sync, which rebuilds the cache", kind="damaged-cache"
        )
        self.problem = problem


class LostBlob(MissingObject):
    """The cache is sound but lacks this blob, which is in no commit: `Store.keep` put it in a cache since lost."""

    def __init__(self, blob: str) -> None:
        super().__init__(f"object {blob} is missing")
        self.kind = "lost-blob"


def start_hash(kind: int, size: int) -> "hashlib._Hash":
    return hashlib.sha1(b"%s %d\0" % (KIND_NAMES[kind], size), usedforsecurity=False)


def object_id(kind: int, data: bytes) -> str:
    digest = start_hash(kind, len(data))
    digest.update(data)
    return digest.hexdigest()


def verified(id: str, kind: int, size: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """An object's content, which raises after its last piece if it does not match the id."""
    digest = start_hash(kind, size)
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != id:
        raise MissingObject(f"object {id} does not match its id")


def parse_links(commit: bytes) -> CommitLinks:
    match = _LINKS.match(commit)
    if not match:
        raise MissingObject("a commit is malformed")
    return CommitLinks(match[1].decode(), tuple(match[2].decode().split()[1::2]))


def only_encrypted_folder(paths: Collection[str]) -> str | None:
    """Where these paths have an encrypted repo: at the top, which is empty, or in the only folder with a marker."""
    marked = [path.rpartition("/")[0] for path in paths if path.rpartition("/")[2] == MARKER]
    if ENCRYPTED_INDEX in paths:
        return ""
    return marked[0] if len(marked) == 1 and f"{marked[0]}/{ENCRYPTED_INDEX}" in paths else None


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
