"""Reads a repo's objects, packed or loose. What it returns matches its id, even while others repack the repo."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from replicator.git.model import KIND_NAMES, LARGE, MissingObject, object_id, to_text, verified
from replicator.git.packs.deflating import zlib
from replicator.git.packs.pack import CHUNK, Pack
from replicator.git.refs import is_id

_KINDS = {name: kind for kind, name in KIND_NAMES.items()}
_MOST_RECENT, _LARGEST_RECENT = 10_000, 1000


class Objects:
    """An `objects` folder. In a `shared` one, packs come and go at any time."""

    def __init__(self, folder: str, *, shared: bool = False) -> None:
        self.folder = folder
        self.pack_folder = os.path.join(folder, "pack")
        self._shared = shared
        self._packs: list[Pack] | None = None
        self._retired: list[Pack] = []
        """Packs that have gone from the folder. They stay open, since a reader may be in the middle of one."""
        self._last: dict[str, tuple[Pack, int]] = {}
        """The object that was located last, since its size is asked for before its content."""
        self._recent: dict[tuple[str, int], bytes] = {}
        """Small commits and trees. A push, and the listing that follows it, walk the same ones."""

    def close(self) -> None:
        for pack in [*(self._packs or ()), *self._retired]:
            pack.close()
        self._packs, self._retired, self._last, self._recent = None, [], {}, {}

    @property
    def packs(self) -> list[Pack]:
        """Largest first."""
        return self.rescan() if self._packs is None else self._packs

    def rescan(self) -> list[Pack]:
        opened = {pack.stem: pack for pack in self._packs or ()}
        packs = []
        for stem in (stem for folder in self._folders() for stem in pack_stems(os.path.join(folder, "pack"))):
            with suppress(FileNotFoundError):
                packs.append(opened.pop(stem) if stem in opened else Pack(stem))
        self._retired += opened.values()
        self._last, self._recent = {}, {}
        self._packs = sorted(packs, key=lambda pack: (-pack.data.size, pack.stem))
        return self._packs

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str) and self._search(id) is not None

    def locate(self, id: str) -> tuple[Pack, int] | str:
        """A pack and an offset, or the path of a loose object."""
        place = self._last.get(id) or self._search(id)
        if place is None:
            raise MissingObject(f"object {id} is missing")
        if not isinstance(place, str):
            self._last = {id: place}
        return place

    def size(self, id: str) -> int:
        place = self.locate(id)
        return _open_loose(place)[1] if isinstance(place, str) else place[0].data.object_size(place[1])

    def open(self, id: str) -> tuple[int, int, Iterator[bytes]]:
        """An object's kind, size and content. The content is checked when its end is reached."""
        place = self.locate(id)
        try:
            kind, size, chunks = _open_loose(place) if isinstance(place, str) else place[0].data.open(place[1])
        except FileNotFoundError:
            # Git packed the loose object just now.
            return self.open(id)
        return kind, size, verified(id, kind, size, chunks)

    def read(self, id: str, kind: int) -> bytes:
        """A commit or a tree."""
        if (data := self._recent.get((id, kind)) or self.small(id, kind)) is not None:
            if len(data) <= _LARGEST_RECENT and len(self._recent) < _MOST_RECENT:
                self._recent[id, kind] = data
            return data
        found, size, chunks = self.open(id)
        if found != kind or size > 4 * LARGE:
            raise MissingObject(f"object {id} is not a {KIND_NAMES[kind].decode()} of a sane size")
        return b"".join(chunks)

    def small(self, id: str, kind: int) -> bytes | None:
        """The content in one step, if it is small and packed whole, as most are. For any other, `open` it."""
        place = self.locate(id)
        if isinstance(place, str):
            return None
        pack, offset = place
        entry = pack.data.entry(offset)
        data = pack.data.small(entry) if entry.kind == kind else None
        return data if data is not None and object_id(kind, data) == id else None

    def _search(self, id: str) -> tuple[Pack, int] | str | None:
        if not is_id(id):
            return None
        # In a shared folder, git may move the object into a new pack while we look for it.
        attempts = 3 if self._shared else 1
        for attempt in range(attempts):
            if attempt:
                self.rescan()
            for pack in self.packs:
                if (offset := pack.find(id)) is not None:
                    return pack, offset
            for folder in self._folders():
                if os.path.isfile(path := f"{folder}/{id[:2]}/{id[2:]}"):
                    return path
        return None

    def _folders(self) -> list[str]:
        """This folder, and those that it borrows objects from, which may borrow in turn."""
        folders = [self.folder]
        if self._shared:
            for folder in folders:
                folders += [lender for lender in _lenders(folder) if lender not in folders]
        return folders


def _lenders(folder: str) -> list[str]:
    try:
        with open(os.path.join(folder, "info", "alternates"), "rb") as file:
            lines = to_text(file.read()).splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [os.path.realpath(os.path.join(folder, line)) for line in lines if line and line[0] != "#"]


def pack_stems(folder: str) -> list[str]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [
        os.path.join(folder, name[:-4]) for name in names if name.endswith(".idx") and not name.startswith((".", "tmp"))
    ]


def _open_loose(path: str) -> tuple[int, int, Iterator[bytes]]:
    chunks = _inflate_file(path)
    header, _, first = next(chunks, b"").partition(b"\0")
    name, _, size = header[:40].partition(b" ")
    if name not in _KINDS or not size.isdigit():
        raise MissingObject(f"{path} is not an object")
    return _KINDS[name], int(size), chain((first,), chunks)


def _inflate_file(path: str) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    with open(path, "rb") as file:
        while not inflater.eof:
            data = inflater.unconsumed_tail or file.read(CHUNK)
            try:
                chunk = inflater.decompress(data, CHUNK)
            except zlib.error:
                data = chunk = b""
            if not (data or chunk):
                raise MissingObject(f"{path} cannot be read")
            yield chunk
