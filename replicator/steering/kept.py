"""`resolve --own` for what has no text to carry a mark: SOUL.md, a skill or other file, a config key.

The choice is a line in the setting `own`, which the plan reads. Nothing in the home or the shared tree changes.
"""

from collections.abc import Collection
from functools import partial

from replicator.catalog import Catalog
from replicator.engine.run import Run
from replicator.operations.own_setting import add_own, save_own
from replicator.plan.model import is_among
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.choices import KEPT, choices_file, choices_left_for, encoded_choices
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.steering.addresses import named
from replicator.steering.carry_out import ChoiceResult, Resolved
from replicator.steering.choices import Chooser
from replicator.steering.namesakes import with_namesakes
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Key, Mode
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command


def keep_own(chooser: Chooser, addresses: list[str]) -> Resolved:
    """This home keeps its version, and so does each instance that has a side in a conflict about it."""
    session, versions = chooser.look.session, chooser.versions
    keys = list(dict.fromkeys(key for address in addresses for key in _keys_at(chooser, address)))
    keys += [key for key in _namesakes(chooser, keys) if key not in keys]
    told = {key: _others_in_conflict(chooser, key) for key in keys}
    if any(told.values()):
        session.require_name(chooser.look.given.view)
    add_own(session, map(address_of, keys))
    mode = Mode.PULL if session.settings.receive_only else Mode.SYNC
    request = Request(mode, only=frozenset(map(address_of, keys)), message=f"{session.name}: mark as own")
    report = Run(session, request).complete()
    if any(told.values()):
        report.commit = session.publish(partial(_files_for_others, told), request.message) or report.commit
    labels = {key: versions.label(key) if key[1] else key[0] for key in keys}
    return Resolved(
        report, [ChoiceResult(*key, labels[key], "", shared=False, told=told[key]) for key in keys], kept=True
    )


def can_be_kept(key: Key) -> bool:
    """Whether `--own` applies to it. Whatever a home's settings add to the catalog is a tree, and so it does."""
    place = Catalog(Settings()).place(key[0])
    return place is None or place.artifact.is_tree or place.artifact.document.may_be_kept


def release(chooser: Chooser, resolved: Resolved) -> None:
    """Once a person has taken a side in all that differs of something own, it syncs again."""
    session, versions = chooser.look.session, chooser.versions
    taken = {result.key for result in resolved.results if not result.refused}
    left = [key for key in chooser.notes.keys() - taken if versions.local(key) != versions.shared(key)]
    over = [own for own in session.settings.own if _has_any(own, taken) and not _has_any(own, left)]
    if over:
        save_own(session, [own for own in session.settings.own if own not in over])
        verb = "would sync" if session.dry_run else "syncs"
        resolved.report.messages += [f"{address} {verb} again on this machine." for address in over]


def _has_any(address: str, keys: Collection[Key]) -> bool:
    return any(is_among(key, (address,)) for key in keys)


def _keys_at(chooser: Chooser, address: str) -> list[Key]:
    """What an address stands for. A folder is given as one key, so that later files in it are own too."""
    versions = chooser.versions
    place = versions.place(address) or versions.place(f"{address}/")
    if place and place.artifact.is_tree:
        return _in_tree(versions, address)
    path, _, word = address.partition("#")
    strategy = versions.strategy(path)
    if strategy is None:
        raise _refusal(f"nothing syncs at {address}")
    if not strategy.may_be_kept or versions.is_own_file(path):
        raise _refusal(f"{strategy.noun[1]} cannot be made own in this way", f"see {command('status', '--all')}")
    if strategy.one_unit and not word:
        return [(path, WHOLE)]
    units = {**versions.given.scan.units(path), **versions.stored(path)}.keys() - strategy.bookkeeping
    keys = [(path, unit) for unit in sorted(units)]
    if word:
        found = [key for key in keys if f"{key[1]}.".startswith(f"{word}.")] or named(address, keys, versions.label)
    else:
        found = [key for key in keys if key in chooser.notes and _is_open(chooser, key)]
    if not found:
        raise _refusal(f"there is nothing at {address}" if word else f"nothing in {path} is left to decide")
    return found


def _is_open(chooser: Chooser, key: Key) -> bool:
    cause = chooser.notes[key].cause
    return not (cause.is_own_by_design or cause.is_accident or cause is Cause.UNCHOSEN)


def _in_tree(versions: Versions, address: str) -> list[Key]:
    """A skill is kept whole, since the files of two versions may not work together."""
    given, place = versions.given, versions.place(address) or versions.place(f"{address}/")
    trees = (given.scan.files, given.view.files, *given.scan.stock.values(), *map(given.view.saved, versions.others))
    if place is None or not any(enclosing(path, (address,)) for tree in trees for path in tree):
        raise _refusal(f"there is nothing at {address}")
    if place.artifact.is_own:
        raise _refusal(f"each machine has its own {place.path} already")
    if address == place.path and not any(address in tree for tree in trees):
        raise _refusal(f"that would stop all of {address} from syncing", "name one thing in it, or use the setting own")
    tree = place.artifact.tree
    is_a_skill = any(tree.manifest_in(address) in files for files in trees)
    return [(tree.loaded_folder(address, *trees) if tree.counts_folders and not is_a_skill else address, WHOLE)]


def _namesakes(chooser: Chooser, keys: list[Key]) -> list[Key]:
    """Of two skills with one name, each machine keeps the one that it has, and does without the other."""
    addresses = set(map(address_of, keys))
    inside = [key for key in chooser.conflicts if is_among(key, addresses)]
    linked = with_namesakes(chooser.look, inside, chooser.conflicts, lambda conflict: True)
    leaders = (
        path for path, unit in linked if (path, unit) not in inside and not chooser.conflicts[path, unit].goes_with
    )
    return [key for path in leaders for key in _in_tree(chooser.versions, path)]


def _others_in_conflict(chooser: Chooser, key: Key) -> tuple[str, ...]:
    inside = (conflict for each, conflict in chooser.conflicts.items() if is_among(each, (address_of(key),)))
    return tuple(sorted({name for conflict in inside for name in conflict.others}))


def _files_for_others(told: dict[Key, tuple[str, ...]], view: View) -> dict[str, bytes]:
    files = {}
    for name in {name for names in told.values() for name in names}:
        marks = {key: KEPT for key, names in told.items() if name in names}
        files[choices_file(name)] = encoded_choices(choices_left_for(view, name) | marks)
    return files


def _refusal(message: str, hint: str = "") -> ReplicatorError:
    hint = hint or f"see what differs: {command('status')}"
    return ReplicatorError(message, hint=hint, state=UNCHANGED, kind="nothing-to-resolve")
