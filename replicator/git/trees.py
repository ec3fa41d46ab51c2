"""Compares and edits trees. The work follows the size of the change, and is bounded for a hostile tree."""

from collections.abc import Iterator, Mapping

from replicator.git.model import TREE, object_id, to_bytes, to_text
from replicator.git.packs.objects import Objects
from replicator.system.errors import UNCHANGED, ReplicatorError

FOLDER, SUBMODULE = 0o040000, 0o160000
_FILE, _LINK = 0o100000, 0o120000
_TYPE = 0o170000
DEEPEST = 200
ASIDE = b".in-the-way"
EMPTY = object_id(TREE, b"")

Item = tuple[int, str]
"""A mode and an id."""
Listing = list[tuple[bytes, int, bytes]]
"""The names, modes and ids in a tree, as dulwich gives them."""
Changes = dict[str, tuple[str | None, str | None]]


def is_folder(item: Item | None) -> bool:
    return item is not None and item[0] & _TYPE == FOLDER


def read_tree(objects: Objects, id: str | None) -> Listing:
    if id is None or id == EMPTY:
        return []
    # Dulwich is slow to load, and a run whose listing of the tip is cached reads no tree.
    from dulwich.errors import ObjectFormatException
    from dulwich.objects import parse_tree

    try:
        return list(parse_tree(objects.read(id, TREE), 20))
    except (ObjectFormatException, ValueError):
        raise _bad_tree(f"holds a malformed tree, {id}") from None


def differing(objects: Objects, old: str | None, new: str | None) -> Iterator[tuple[bytes, Item | None, Item | None]]:
    """The names that differ between two trees, one level deep."""
    before, after = _items(objects, old), _items(objects, new)
    for name, item in after.items():
        if (previous := before.pop(name, None)) != item:
            yield name, previous, item
    for name, item in before.items():
        yield name, item, None


def subtree(objects: Objects, tree: str | None, folder: str) -> str | None:
    for name in filter(None, folder.split("/")):
        item = _items(objects, tree).get(to_bytes(name))
        if item and not is_folder(item):
            raise _bad_tree(f"has a file, link or submodule where the folder {folder} should be")
        tree = item[1] if item else None
    return tree


def diff(objects: Objects, old: str | None, new: str | None, limit: int) -> Changes:
    """Each path whose entry differs. A name that is empty or holds a slash has no path, and is left out.

    A folder at the greatest depth is listed like a submodule: as one entry that is no file.
    """
    changes: Changes = {}
    pending = [("", old, new)] if old != new else []
    added = removed = folders = 0
    while pending:
        prefix, old, new = pending.pop()
        at_bottom = prefix.count("/") + 1 >= DEEPEST
        for name, before, after in differing(objects, old, new):
            if at_bottom:
                before, after = _as_submodule(before), _as_submodule(after)
            if not name or b"/" in name:
                folders += 1
                continue
            path = prefix + to_text(name)
            if is_folder(before) or is_folder(after):
                pending.append((path + "/", _folder_id(before), _folder_id(after)))
                folders += 1
            old_entry, new_entry = _entry(before), _entry(after)
            if old_entry != new_entry:
                changes[path] = old_entry, new_entry
                removed += old_entry is not None
                added += new_entry is not None
        # Folders are counted too, since a few trees that name each other many times can hold billions of them.
        if max(added, removed) > limit or folders > 2 * limit + DEEPEST:
            raise too_many(limit)
    return changes


def too_many(limit: int) -> ReplicatorError:
    return ReplicatorError(
        f"the remote has more than {limit} files or folders",
        hint="remove them from the repo, or raise limits.file_count in the settings",
        state=UNCHANGED,
        kind="limit",
    )


def new_objects(objects: Objects, old: str | None, new: str, found: dict[str, None]) -> None:
    """Add to `found` all that someone who has the tree `old` needs to have the tree `new`."""
    pending = [(old, new)] if old != new else []
    had: set[str] = set()
    """What the old trees hold. A file that was only moved is among these, and is not needed."""
    needed: dict[str, None] = {}
    while pending:
        old, new = pending.pop()
        if new in found or new in needed:
            continue
        needed[new] = None
        before = read_tree(objects, old)
        had.update(id.decode() for _, mode, id in before if mode != SUBMODULE)
        files, folders = _added(before, read_tree(objects, new))
        needed.update(dict.fromkeys(files))
        pending += folders
    found.update((id, None) for id in needed if id not in had)


def _added(before: Listing, after: Listing) -> tuple[list[str], list[tuple[str | None, str]]]:
    """The new or changed files of a tree, and its new or changed folders with the tree that each had before."""
    unchanged = set(before)
    old_folders = {name: id.decode() for name, mode, id in before if mode & _TYPE == FOLDER}
    files, folders = [], []
    for name, mode, id in after:
        # A submodule's commit belongs to another repo.
        if (name, mode, id) in unchanged or mode & _TYPE == SUBMODULE:
            continue
        if mode & _TYPE == FOLDER:
            folders.append((old_folders.get(name), id.decode()))
        else:
            files.append(id.decode())
    return files, folders


def edit(objects: Objects, tree: str | None, changes: Mapping[str, str | None]) -> tuple[str, dict[str, bytes]]:
    """The id of the tree with these changes, and the trees that were built for it.

    A file that stands where a folder must go, or the reverse, is kept under its name with `ASIDE` added.
    An entry with a folder's mode replaces that folder whole.
    """
    built: dict[str, bytes] = {}
    for path, entry in changes.items():
        names = path.split("/")
        unsafe = "\0" in path or any(name.lower() in ("", ".", "..", ".git") for name in names)
        if entry is not None and (unsafe or len(names) > DEEPEST):
            raise ReplicatorError(f"git cannot store the path {path!r}", hint="rename or exclude it", kind="bad-path")
    root = _edit(objects, tree, "", changes, built)
    return (root, built) if root else (EMPTY, {EMPTY: b""})


def _edit(
    objects: Objects, tree: str | None, prefix: str, changes: Mapping[str, str | None], built: dict[str, bytes]
) -> str | None:
    """The id of one folder's tree after the changes within it. None if it is left empty."""
    items = _items(objects, tree)
    files, deleted, folders = _by_name(changes)
    for name in map(to_bytes, deleted):
        if not is_folder(items.get(name)):
            items.pop(name, None)
    for folder, inner in folders.items():
        name = to_bytes(folder)
        edited = _edit(objects, _folder_id(items.get(name)), f"{prefix}{folder}/", inner, built)
        if folder in files and any(inner.values()):
            raise _clash(prefix + folder)
        _put_folder(items, name, edited)
    for file, entry in files.items():
        name = to_bytes(file)
        if _folder_id(items.get(name)) not in (None, EMPTY) and int(entry[:6], 8) != FOLDER:
            # The folder of this name still holds something that the changes do not delete.
            _set_aside(items, name)
        items[name] = int(entry[:6], 8), entry[7:]
    return _build(items, built) if items else None


def _by_name(changes: Mapping[str, str | None]) -> tuple[dict[str, str], list[str], dict[str, dict[str, str | None]]]:
    """The files to write in a folder, those to delete in it, and the changes within each of its folders."""
    files, deleted = {}, []
    folders: dict[str, dict[str, str | None]] = {}
    for path, entry in changes.items():
        name, slash, rest = path.partition("/")
        if slash:
            folders.setdefault(name, {})[rest] = entry
        elif entry is None:
            deleted.append(name)
        else:
            files[name] = entry
    return files, deleted, folders


def _put_folder(items: dict[bytes, Item], name: bytes, tree: str | None) -> None:
    """A `tree` of None is an empty folder, which git does not store."""
    present = items.get(name)
    if tree is None:
        if is_folder(present):
            del items[name]
        return
    if present and not is_folder(present):
        # A file of this name is there, and the changes do not delete it.
        _set_aside(items, name)
    items[name] = FOLDER, tree


def _set_aside(items: dict[bytes, Item], name: bytes) -> None:
    free = name + ASIDE
    while free in items:
        free += ASIDE
    items[free] = items.pop(name)


def _build(items: dict[bytes, Item], built: dict[str, bytes]) -> str:
    # Git sorts a folder as if its name ended in a slash.
    names = sorted(items, key=lambda name: name + b"/" if items[name][0] == FOLDER else name)
    data = b"".join(b"%o %s\0%s" % (items[name][0], name, bytes.fromhex(items[name][1])) for name in names)
    id = object_id(TREE, data)
    built[id] = data
    return id


def _items(objects: Objects, tree: str | None) -> dict[bytes, Item]:
    return {name: (mode, id.decode()) for name, mode, id in read_tree(objects, tree)}


def _folder_id(item: Item | None) -> str | None:
    return item[1] if item and is_folder(item) else None


def _as_submodule(item: Item | None) -> Item | None:
    return (SUBMODULE, item[1]) if item and is_folder(item) else item


def _entry(item: Item | None) -> str | None:
    """A file's "MODE ID". An unusual mode, such as 100664, becomes the standard one that git would take it for."""
    if item is None or is_folder(item):
        return None
    mode, id = item
    if mode & _TYPE == _FILE:
        return f"100755 {id}" if mode & 0o100 else f"100644 {id}"
    if mode & _TYPE == _LINK:
        return f"120000 {id}"
    return f"160000 {id}"


def _clash(path: str) -> ReplicatorError:
    return ReplicatorError(
        f"{path} would be both a file and a folder in the repo",
        hint="rename one of the two and run again",
        kind="path-clash",
    )


def _bad_tree(problem: str) -> ReplicatorError:
    return ReplicatorError(
        f"the remote {problem}", hint="correct it with a commit by hand", state=UNCHANGED, kind="bad-tree"
    )
