"""The merge of skills. Files merge one by one, but a folder with a SKILL.md is moved, archived and kept as a whole."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from ..blobs import ancestors, enclosing, inside
from ..files.merge import merge_file, merge_files
from ..interface import Archive, Contents, TreeMerge
from ..model import Context, Standing, Units
from ..sides import Sides, Verdict
from .names import folder_name, own_name
from .places import Move, manifest_of, meetings, moves, skills_only_in
from .shelf import Shelf

_Moves = Mapping[str, str]
"""The old folder of each moved skill, and its new one."""


def merge_skills(sides: Sides, archive: Archive, contents: Contents, context: Context) -> TreeMerge:
    """`sides` needs only the paths on which the sides differ."""
    decided: dict[str, Verdict] = {}
    # A skill that was deleted in the repo leaves the home whole or not at all.
    groups = {folder: folder for folder in skills_only_in(sides.base, sides.remote)}

    moved_here = dict(moves(sides.base, sides.local, sides.remote, contents))
    moved_there = dict(moves(sides.base, sides.remote, sides.local, contents))
    rebased: dict[str, str] = {}
    for move in meetings(sides, {*moved_here.values(), *moved_there.values()}, contents):
        # With its base under the home's folder, it is a skill that the repo moved, for this run and any later one.
        base = {f"{move.old}/{name}": entry for name, entry in move.base.items()}
        if _carried(move, False, sides._replace(base=base), contents, context):
            rebased |= base
            moved_there[move.old] = move.new
    sides = sides._replace(base={**sides.base, **rebased})

    for old, new in (*moved_here.items(), *moved_there.items()):
        followed = _follow_move(Move(old, new), old in moved_here, sides, contents, context)
        if followed and not any(verdict.unit in decided for verdict in followed):
            decided.update((verdict.unit, verdict) for verdict in followed)
        groups[old] = groups[new] = old

    for path in _archived_files(sides, Shelf(archive, contents), moved_here, moved_there):
        decided[path] = sides.stay(path, Standing.OWN, "archived here, alive elsewhere")

    undone = _undone_files(sides)
    revived = _revived_files(sides, undone)
    if undone:
        # An undo is not an edit for the fleet. Where nothing else would revive a skill that was deleted in the repo,
        # the skill stays whole in this home alone.
        for path in set(_revived_files(sides, undone=())).difference(revived, decided):
            decided[path] = sides.stay(path, Standing.UNDONE, "undone here")

    # Without its base, a file counts as new on the side that has it, and so reaches the side that deleted it.
    pinned = _pinned_files(sides, {*moved_here, *moved_there}, contents, context)
    forgotten = [path for path in (*revived, *pinned, *_last_copies(sides)) if path not in decided]
    rest = sides._replace(
        base=_without(sides.base, {*decided, *forgotten}),
        local=_without(sides.local, decided),
        remote=_without(sides.remote, decided),
    )
    return TreeMerge([*decided.values(), *merge_files(rest, contents, context)], forgotten, groups, rebased)


# A skill that one side moved.


def _follow_move(move: Move, moved_here: bool, sides: Sides, contents: Contents, context: Context) -> list[Verdict]:
    other = sides.remote if moved_here else sides.local
    if inside(other, move.old) == inside(sides.base, move.old):
        return []  # The other side made no edit, so the move merges as plain removals and additions.
    return _carried(move, moved_here, sides, contents, context)


def _carried(move: Move, moved_here: bool, sides: Sides, contents: Contents, context: Context) -> list[Verdict]:
    """Carry the other side's edits to the new folder. If any cannot go, nothing does, and the two are namesakes."""
    old, new = move.old, move.new
    mover, other = (sides.local, sides.remote) if moved_here else (sides.remote, sides.local)
    base, moved, stayed = inside(sides.base, old), inside(mover, new), inside(other, old)
    if inside(mover, old) or inside(other, new):
        return []  # The mover left files behind, or the other side has files of its own in the new place.
    if _has_file_that_must_stay((old, new), sides):
        return []
    local, remote = (moved, stayed) if moved_here else (stayed, moved)
    verdicts = []
    for name in {**base, **moved, **stayed}:
        verdict = merge_file(f"{new}/{name}", base.get(name), local.get(name), remote.get(name), contents, context)
        if verdict.standing is not Standing.AGREED:
            return []
        verdicts += [verdict, Verdict(f"{old}/{name}", None, None)]
    return verdicts


def _has_file_that_must_stay(folders: Collection[str], sides: Sides) -> bool:
    """Whether a file in these folders is held, or differs from the fleet's by choice. A conflict may have ended."""
    apart = [path for path, standing in sides.before.items() if standing.saved and standing is not Standing.CONFLICT]
    return any(enclosing(path, folders) for path in (*sides.fixed, *apart))


# A skill that one side no longer has.


def _archived_files(sides: Sides, shelf: Shelf, moved_here: _Moves, moved_there: _Moves) -> list[str]:
    """The repo's files of each skill that Hermes archived in this home. Archiving is not a deletion for the fleet."""
    folders = set()
    for folder in skills_only_in(sides.remote, sides.local):
        if folder in moved_here or folder in moved_there.values():
            continue  # It is alive here in another place, whatever the archive holds.
        archived_earlier = sides.before.get(manifest_of(folder)) is Standing.OWN
        if archived_earlier or shelf.has(folder_name(folder), sides.remote[manifest_of(folder)]):
            folders.add(folder)
    if not folders:
        return []
    return [path for path in sides.remote if path not in sides.local and enclosing(path, folders)]


def _undone_files(sides: Sides) -> set[str]:
    return {path for path, standing in sides.before.items() if standing is Standing.UNDONE and path in sides.local}


def _revived_files(sides: Sides, undone: Collection[str]) -> list[str]:
    """The files of each skill that one side deleted while the other edited it. Files `undone` here are not edits."""
    deleted_here = _deleted_but_edited(sides.base, deleter=sides.local, editor=sides.remote, ignored=())
    deleted_there = _deleted_but_edited(sides.base, deleter=sides.remote, editor=sides.local, ignored=undone)
    return deleted_here + deleted_there


def _deleted_but_edited(base: Units, deleter: Units, editor: Units, ignored: Collection[str]) -> list[str]:
    deleted = skills_only_in(base, deleter)
    if not deleted:
        return []
    edited: set[str] = set()
    for path, entry in editor.items():
        is_edit = entry not in (base.get(path), deleter.get(path)) and path not in ignored
        if is_edit:
            edited.update(deleted.intersection(ancestors(path)))
    return [path for path in base if path not in deleter and path in editor and enclosing(path, edited)]


def _pinned_files(sides: Sides, moved: Collection[str], contents: Contents, context: Context) -> list[str]:
    """The files of each skill that one side deleted while the other pinned it."""
    if not context.pinned:
        return []
    paths = []
    for deleter, keeper in ((sides.local, sides.remote), (sides.remote, sides.local)):
        for folder in skills_only_in(sides.base, deleter).difference(moved):
            manifest = manifest_of(folder)
            if manifest in keeper and own_name(manifest, keeper[manifest], contents) in context.pinned:
                paths += [path for path in keeper if path not in deleter and enclosing(path, (folder,))]
    return paths


def _last_copies(sides: Sides) -> Iterator[str]:
    """The home's files that would be lost because a skill lay in two folders, and each side thinned out another one.

    The home deleted one folder as a duplicate, and the repo lost single files of the other. Both removals together
    would leave no copy of those files.
    """
    deleted_there = skills_only_in(sides.base, sides.remote)
    removed_there = [path for path in sides.local if path in sides.base and path not in sides.remote]
    leaving = [path for path in removed_there if not enclosing(path, deleted_there)]
    if not leaving:
        return
    for folder in skills_only_in(sides.base, sides.local):
        for name, entry in inside(sides.remote, folder).items():
            yield from _twins(f"/{folder_name(folder)}/{name}", entry, leaving, sides.local)


def _twins(ending: str, entry: str, paths: list[str], tree: Units) -> list[str]:
    """Those of `paths` that are the same file of a skill with the same name."""
    return [path for path in paths if path.endswith(ending) and tree[path] == entry]


# Trees and folders.


def _without(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    unwanted = set(paths)
    return {path: entry for path, entry in tree.items() if path not in unwanted}
