"""Two Unicode forms of one name are one file. The scan gets the fleet's spelling, and the disk keeps its own.

macOS may store `è` as two characters where Linux and Windows store one. Nothing is renamed, since some disks would
change the name back. `Scan.at` leads from the fleet's spelling to the file.
"""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, filterfalse
from typing import TypeVar

from replicator.catalog import Catalog
from replicator.live.model import Scan
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.files.names import composed, respelled
from replicator.strategies.model import Why

V = TypeVar("V")

_NOT_UTF_8 = Why("its name is not ASCII, and this Python does not take names as UTF-8; start it with PYTHONUTF8=1")


def take_fleet_spellings(scan: Scan, catalog: Catalog, known: Sequence[Collection[str]]) -> None:
    """`known` has the paths that the fleet knows: the base first, and then the repo's."""
    on_disk = _accented(chain(scan.stamps, scan.held, scan.ignored))
    if sys.getfilesystemencoding() != "utf-8":
        _hold_accented(scan, catalog, chain(on_disk, *known))
    elif on_disk and (renames := _renames(on_disk, [_accented(paths) for paths in known], catalog)):
        _respell(scan, renames)


def _accented(paths: Iterable[str]) -> set[str]:
    """Those of the paths, and of the folders around them, that are not ASCII."""
    named = (name for path in filterfalse(str.isascii, paths) for name in (path, *ancestors(path)))
    return set(filterfalse(str.isascii, named))


def _renames(on_disk: set[str], known: list[set[str]], catalog: Catalog) -> dict[str, str]:
    """The fleet's path for each file and folder whose own name it spells differently."""
    by_form = [{_plain_form(path): path for path in sorted(paths)} for paths in known]
    renames: dict[str, str] = {}
    taken = set(on_disk)
    for path in sorted(on_disk):  # A folder comes before what it holds.
        current, form = respelled(path, renames), _plain_form(path)
        source = next((number for number, forms in enumerate(by_form) if form in forms), None)
        if source is None or current in known[source]:
            continue
        name = by_form[source][form].rpartition("/")[2]
        # A home that has both forms has two files, and each keeps its name.
        sibling, theirs = (each[: each.rfind("/") + 1] + name for each in (path, current))
        if sibling not in taken and catalog.place(theirs) == catalog.place(path):
            taken.add(sibling)
            renames[path] = theirs
    return renames


def _plain_form(path: str) -> str:
    """A name that is not UTF-8 is read as the locale's, in which an earlier release wrote what arrived."""
    try:
        path.encode()
    except UnicodeEncodeError:
        import locale

        path = os.fsencode(path).decode(locale.getencoding(), "surrogateescape")
    return composed(path)


def _respell(scan: Scan, renames: dict[str, str]) -> None:
    def new(path: str) -> str:
        return respelled(path, renames)

    def rekeyed(table: dict[str, V]) -> dict[str, V]:
        return {new(path): value for path, value in table.items()}

    scan.spellings = {theirs: ours for ours, theirs in renames.items()}
    scan.files, scan.stamps, scan.held = rekeyed(scan.files), rekeyed(scan.stamps), rekeyed(scan.held)
    scan.stock = {new(folder): rekeyed(files) for folder, files in scan.stock.items()}
    scan.ignored, scan.databases = set(map(new, scan.ignored)), set(map(new, scan.databases))
    scan.altered_stock, scan.tops = set(map(new, scan.altered_stock)), list(map(new, scan.tops))
    scan.links = {
        new(path): link._replace(route=tuple(map(new, link.route)), real=new(link.real))
        for path, link in scan.links.items()
    }


def _hold_accented(scan: Scan, catalog: Catalog, paths: Iterable[str]) -> None:
    """The command line restarts itself with UTF-8. Another program's Python cannot, and would garble these names."""
    for path in sorted(filterfalse(str.isascii, paths)):
        if catalog.place(path):
            scan.files.pop(path, None)
            if not enclosing(path, scan.held):
                scan.held[path] = _NOT_UTF_8
