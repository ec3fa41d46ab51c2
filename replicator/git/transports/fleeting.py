"""Heartbeats in a local bare repo, where no git may ever run to clear the old ones.

Our packs are never pruned. So a heartbeat is stored as loose objects, and the one that replaces it deletes them. Each
has a random part, so nothing else in the repo shares its objects.
"""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress

from replicator.git import graph, trees
from replicator.git.model import HEARTBEAT, KIND_NAMES, NOTE_FILE
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.transports.ref_locks import make_shared_folders
from replicator.system import disk
from replicator.system.errors import ReplicatorError


def write_loose(source: Objects, ids: Sequence[str], target: Objects) -> None:
    """Within `our_turn`. Each object is on the disk before a ref can name it."""
    make_shared_folders(target.pack_folder)
    for id in ids:
        kind, size, chunks = source.open(id)
        data = zlib.compress(b"%s %d\0%s" % (KIND_NAMES[kind], size, b"".join(chunks)))
        folder = os.path.join(target.folder, id[:2])
        make_shared_folders(folder)
        with writing.temporary_pack(target) as staged:  # There, what a killed writer left is cleared.
            disk.write_new(staged, data, os.stat(folder).st_mode & 0o666)
            disk.give_to_owner(staged, os.stat(folder))
            disk.rename(staged, os.path.join(folder, id[2:]))
        disk.flush_path(folder)


def drop_replaced(objects: Objects, commit: str) -> None:
    """Anything but a heartbeat stays. So does one that git has packed, until git prunes it."""
    with suppress(ReplicatorError, OSError, ValueError):
        found, tree = graph.read_commit(objects, commit), graph.links(objects, commit).tree
        ((name, _, blob),) = trees.read_tree(objects, tree)
        if found.parents or not found.message.startswith(f"{HEARTBEAT} of ") or name != NOTE_FILE.encode():
            return
        for id in (commit, tree, blob.decode()):
            disk.remove(os.path.join(objects.folder, id[:2], id[2:]))
            with suppress(OSError):
                disk.remove_empty_folder(os.path.join(objects.folder, id[:2]))
