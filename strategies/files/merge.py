"""File trees: like rsync with a memory. A unit is a path, and its value an entry."""

from ..blobs import EXECUTABLE, PLAIN, blob_of, mode_of
from ..interface import Contents
from ..model import Context, Standing, Unreadable
from ..sides import Sides, Verdict, one_sided
from ..text.merge import Clash, merge_text


def merge_files(sides: Sides, contents: Contents, context: Context) -> list[Verdict]:
    verdicts = []
    for path in sides.names():
        base, local, remote = sides.of(path)
        if sides.before.get(path) is Standing.OWN and local != remote:
            verdicts.append(sides.stay(path, Standing.OWN, "this home keeps its own version"))
        else:
            verdicts.append(merge_file(path, base, local, remote, contents, context))
    return verdicts


def merge_file(
    path: str, base: str | None, local: str | None, remote: str | None, contents: Contents, context: Context
) -> Verdict:
    if verdict := one_sided(path, base, local, remote):
        return verdict
    if local is None or remote is None:
        return Verdict(path, local or remote, local or remote)  # An edit beats a deletion.
    try:
        blob = _merge_blobs(path, base and blob_of(base), blob_of(local), blob_of(remote), contents, context)
    except Clash as clash:
        return Verdict(path, local, remote, Standing.CONFLICT, str(clash))
    except Unreadable as error:
        return Verdict(path, local, remote, Standing.HELD, str(error))
    modes = one_sided(path, mode_of(base or PLAIN), mode_of(local), mode_of(remote))
    merged = f"{modes.home if modes else EXECUTABLE} {blob}"
    return Verdict(path, merged, merged)


def _merge_blobs(path: str, base: str | None, local: str, remote: str, contents: Contents, context: Context) -> str:
    if verdict := one_sided(path, base, local, remote):
        return str(verdict.home)
    try:
        original = contents.read(base) if base else None
    except Unreadable:
        original = None  # Lost with a damaged cache: without it, real differences are a conflict.
    return contents.add(merge_text(path, original, contents.read(local), contents.read(remote), context))
