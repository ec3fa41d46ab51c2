"""The index: the one file on the host that says what the repo is. It names all pieces by the id of their folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from replicator.git import graph, trees
from replicator.git.encrypted.cipher import Cipher, NotAuthentic
from replicator.git.model import BLOB, ENCRYPTED_INDEX, MARKER, PIECES, object_id, to_text
from replicator.git.packs.objects import Objects
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import Placeholder, command

MARKER_TEXT = b'{\n  "encryption": "age",\n  "format": 2\n}\n'
"""A release that knows no encryption takes this for the marker of a newer format, and stops."""

_PURPOSE = "index"
_LARGEST = 2**16


class Index(NamedTuple):
    number: int
    """Of the newest piece. Each push adds one."""
    tip: str
    pieces: str
    """The id of the folder with the last full piece and those after it."""
    onto: str | None
    """The host's commit on top of which this index was written."""
    earlier: str | None
    """The blob of the index before the last full piece."""
    weight: int
    """What it costs to read the folder's pieces, in bytes."""
    full_at: int
    """Past this weight, the next piece is a full one."""

    @property
    def is_full_due(self) -> bool:
        return self.weight > self.full_at


class Current(NamedTuple):
    blob: str
    says: Index


def closed(cipher: Cipher, index: Index) -> bytes:
    return cipher.close(_PURPOSE, index._asdict())


def opened(cipher: Cipher, objects: Objects, blob: str) -> Index:
    if objects.size(blob) > _LARGEST:
        raise NotAuthentic
    header = cipher.open(_PURPOSE, b"".join(objects.open(blob)[2])).header
    return Index(*(header[name] for name in Index._fields))


def names_in(objects: Objects, host_commit: str, folder: str) -> dict[str, str]:
    """The id of each file and folder at the top of ours."""
    tree = trees.subtree(objects, graph.links(objects, host_commit).tree, folder)
    return {to_text(name): id.decode() for name, _, id in trees.read_tree(objects, tree)}


def current(cipher: Cipher, objects: Objects, host_commit: str, folder: str) -> Current | None:
    """`None` if no repo has been started there. Files beside ours are no part of it, and are never read."""
    names = names_in(objects, host_commit, folder)
    has_our_marker = names.get(MARKER) == object_id(BLOB, MARKER_TEXT)
    if ENCRYPTED_INDEX not in names:
        if has_our_marker or PIECES in names:
            raise tampered(f"{ENCRYPTED_INDEX} is missing")
        if MARKER in names:
            raise _not_encrypted()
        return None
    try:
        index = opened(cipher, objects, names[ENCRYPTED_INDEX])
    except NotAuthentic:
        raise _wrong_key() from None
    if names.get(PIECES) != index.pieces:
        raise tampered(f"something in {PIECES}/ was added, changed or removed")
    if not has_our_marker:
        raise tampered(f"{MARKER} was changed")
    return Current(names[ENCRYPTED_INDEX], index)


def refuse_replay(
    cipher: Cipher, objects: Objects, host_tip: str, folder: str, index: Index, deepen: Callable[[], None]
) -> None:
    """Raise if a commit has put an old index over a newer one. Even a home that has seen neither can tell."""
    if graph.links(objects, host_tip).parents == tuple(filter(None, [index.onto])):
        return  # The tip is the very commit that brought the index.
    # Someone has committed since, as people do to a README or to the project around our folder.
    since = graph.between(objects, host_tip, index.onto, deepen) or graph.between(objects, host_tip, None, deepen)
    for blob in {_index_at(objects, commit, folder) for commit in since or ()}:
        with suppress(NotAuthentic):  # A forgery that was reverted.
            if blob and opened(cipher, objects, blob).number > index.number:
                raise tampered("an older state was committed over a newer one")


def _index_at(objects: Objects, host_commit: str, folder: str) -> str | None:
    try:
        return names_in(objects, host_commit, folder).get(ENCRYPTED_INDEX)
    except ReplicatorError as error:
        if error.kind != "bad-tree":
            raise
        return None


def tampered(how: str) -> ReplicatorError:
    return ReplicatorError(
        f"the encrypted repo was changed without its key: {how}",
        hint="find out who can write to it; then, in a clone, git revert the commit that did this",
        state=UNCHANGED,
        kind="tampered",
    )


def _wrong_key() -> ReplicatorError:
    return ReplicatorError(
        "the key does not open the encrypted repo",
        hint=f"give the repo's own key with --key-file; if this is that key, someone has changed {ENCRYPTED_INDEX}",
        state=UNCHANGED,
        kind="wrong-key",
    )


def _not_encrypted() -> ReplicatorError:
    move = command("init", Placeholder("NEW-REMOTE"), "--encrypt", "--key-file", Placeholder("FILE"))
    return ReplicatorError(
        "the repo is not encrypted, and with a key only an encrypted one is used",
        hint=f"check the address; a home that has joined a plain repo moves it to an empty one with: {move}",
        state=UNCHANGED,
        kind="not-encrypted",
    )
