"""Skills: file trees in which a folder with a SKILL.md is kept, moved and archived as a whole."""

import re
from collections.abc import Collection, Iterable, Iterator

from ..blobs import ancestors, enclosing
from ..files.merge import merge_file, merge_files
from ..interface import Contents, TreeMerge, TreeStrategy
from ..model import Context, Sides, Standing, Units, Verdict

MANIFEST = TreeStrategy.manifest


def merge_skills(sides: Sides, archived: Collection[str], contents: Contents, context: Context) -> TreeMerge:
    """`sides` needs only the paths on which the sides differ. `archived` holds the archive's folder names."""
    decided: dict[str, Verdict] = {}
    groups = {folder: folder for folder in _gone(sides.base, sides.remote)}
    moved_here = dict(_moves(sides.base, sides.local, sides.remote))
    moved_there = dict(_moves(sides.base, sides.remote, sides.local))
    for old, new in (*moved_here.items(), *moved_there.items()):
        followed = _follow(old, new, old in moved_here, sides, contents, context)
        if followed and not any(verdict.unit in decided for verdict in followed):
            decided.update((verdict.unit, verdict) for verdict in followed)
            groups[old] = groups[new] = old

    names = {re.sub(r"-\d{14}$", "", name) for name in archived} | set(archived)
    shelved = {
        folder
        for folder in _gone(sides.remote, sides.local)
        if folder not in moved_here
        and folder not in moved_there.values()  # It is alive here in its old place, whatever the archive holds.
        and (_name(folder) in names or sides.before.get(f"{folder}/{MANIFEST}") is Standing.OWN)
    }
    for path in sides.remote if shelved else ():
        if path not in sides.local and enclosing(path, shelved):
            decided[path] = sides.stay(path, Standing.OWN, "archived here, alive elsewhere")

    # An undo is no edit for the fleet. It keeps a skill that was deleted there whole in this home alone.
    undone = {path for path, standing in sides.before.items() if standing is Standing.UNDONE and path in sides.local}
    revived = list(_revived(sides, undone))
    for path in set(_revived(sides)).difference(revived, decided) if undone else ():
        decided[path] = sides.stay(path, Standing.UNDONE, "undone here")

    forgotten = [path for path in (*revived, *_last_copies(sides)) if path not in decided]
    rest = sides._replace(
        base=_without(sides.base, {*decided, *forgotten}),
        local=_without(sides.local, decided),
        remote=_without(sides.remote, decided),
    )
    return TreeMerge([*decided.values(), *merge_files(rest, contents, context)], forgotten, groups)


def _revived(sides: Sides, undone: Collection[str] = ()) -> Iterator[str]:
    """The files of each skill that one side deleted while the other edited it."""
    for deleter, editor, no_edits in ((sides.local, sides.remote, ()), (sides.remote, sides.local, undone)):
        deleted = _gone(sides.base, deleter)
        edits = [path for path, entry in editor.items() if entry not in (sides.base.get(path), deleter.get(path))]
        edits = [path for path in edits if path not in no_edits]
        edited = {folder for path in edits for folder in ancestors(path) if folder in deleted} if deleted else ()
        yield from (path for path in sides.base if path not in deleter and path in editor and enclosing(path, edited))


def _last_copies(sides: Sides) -> Iterator[str]:
    """Files of a skill that lies in two places, where each side removed the file from a different one."""
    deleted = _gone(sides.base, sides.remote)
    leaving = [path for path in sides.local if path in sides.base and path not in sides.remote]
    leaving = [path for path in leaving if not enclosing(path, deleted)]
    for folder in _gone(sides.base, sides.local) if leaving else ():
        for name, entry in _inside(sides.remote, folder).items():
            twins = (path for path in leaving if path.endswith(f"/{_name(folder)}/{name}"))
            yield from (path for path in twins if sides.local[path] == entry)


def _moves(base: Units, mover: Units, other: Units) -> Iterator[tuple[str, str]]:
    """Old and new folder of each skill that `mover` moved and `other` still has in the old place."""
    gone = sorted(folder for folder in _gone(base, mover) if f"{folder}/{MANIFEST}" in other)
    new = [folder for folder in _gone(mover, base) if f"{folder}/{MANIFEST}" not in other] if gone else []
    for old in gone:
        same_text = [folder for folder in new if mover[f"{folder}/{MANIFEST}"] == base[f"{old}/{MANIFEST}"]]
        same_name = [folder for folder in new if _name(folder) == _name(old)]
        matches = [folder for folder in same_text if folder in same_name] or same_text or same_name
        if len(matches) == 1:
            new.remove(matches[0])
            yield old, matches[0]


def _follow(old: str, new: str, here: bool, sides: Sides, contents: Contents, context: Context) -> list[Verdict]:
    """Carry the other side's edits to the new folder. If any cannot go, nothing does, and both folders stay."""
    mover, other = (sides.local, sides.remote) if here else (sides.remote, sides.local)
    base, moved, stayed = _inside(sides.base, old), _inside(mover, new), _inside(other, old)
    pinned = [*sides.fixed, *(path for path, standing in sides.before.items() if standing.saved)]
    if stayed == base or _inside(mover, old) or _inside(other, new) or any(enclosing(p, (old, new)) for p in pinned):
        return []
    local, remote = (moved, stayed) if here else (stayed, moved)
    verdicts = []
    for name in {**base, **moved, **stayed}:
        verdict = merge_file(f"{new}/{name}", base.get(name), local.get(name), remote.get(name), contents, context)
        if verdict.standing is not Standing.AGREED:
            return []
        verdicts += [verdict, Verdict(f"{old}/{name}", None, None)]
    return verdicts


def _gone(before: Units, after: Units) -> set[str]:
    """The skill folders of `before` that are not skills in `after`."""
    return {path.rpartition("/")[0] for path in before if path.endswith(f"/{MANIFEST}") and path not in after}


def _inside(tree: Units, folder: str) -> dict[str, str]:
    prefix = f"{folder}/"
    return {path[len(prefix) :]: entry for path, entry in tree.items() if path.startswith(prefix)}


def _without(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    unwanted = set(paths)
    return {path: entry for path, entry in tree.items() if path not in unwanted}


def _name(folder: str) -> str:
    return folder.rpartition("/")[2]
