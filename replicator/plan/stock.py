"""The part that untouched bundled and hub skills take in a run. Nearly all of them take none.

One gives way to the fleet's edited version. One that was reset goes out as an edit, so that no home is left without
it, and the marker notes that the repo's version is stock: it then replaces no other release's untouched copy.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from replicator.catalog import Place
from replicator.plan.deletion_guard import Loss, wipe
from replicator.plan.model import Given, Plan
from replicator.plan.notes import Note
from replicator.plan.unseeded import unwanted_stock
from replicator.strategies.blobs import by_folder, enclosing, folder_mark
from replicator.strategies.model import WHOLE, Cause, Key, Mode, Standing, Units, Why
from replicator.strategies.sides import Sides, Verdict


class StockParts(NamedTuple):
    """Folders of `Scan.stock`."""

    giving_way: set[str]
    """Each is its own base, so that the repo's side replaces it whole."""
    reset: set[str]
    """The home had synced an edited version, and has the stock one again."""
    stock_in_repo: set[str]
    """The repo's version is stock too, perhaps of another release. Both stay, and it is the base for an edit."""
    unwanted: set[str]
    """A restore removes them, since the instance did without. They give way too, to nothing."""

    @property
    def taking_part(self) -> set[str]:
        return self.giving_way | self.reset


def stock_parts(given: Given, plan: Plan, remote: Units) -> StockParts:
    stock, base, known = given.scan.stock, given.state.files, given.view.marker.stock
    manifests = {folder: _manifest(given, folder) for folder in stock}
    chosen = {enclosing(path, stock) for path, _ in given.request.choices}
    in_repo = {folder for folder in stock if manifests[folder] in remote}
    bases, versions = by_folder(base, in_repo), by_folder(remote, in_repo if known else ())
    parts = StockParts(set(), set(), set(), set(unwanted_stock(given)) - in_repo)
    for folder, files in stock.items():
        if folder in chosen or folder in parts.unwanted:
            parts.giving_way.add(folder)
        elif folder not in in_repo:
            if base.get(manifests[folder]) == files[manifests[folder]] and _was_replaced(given, plan, folder, remote):
                parts.giving_way.add(folder)
        elif known and folder_mark(folder, versions[folder]) in known:
            parts.stock_in_repo.add(folder)
        elif manifests[folder] in base and _was_reset(given, folder, bases[folder]):
            parts.reset.add(folder)
        else:
            parts.giving_way.add(folder)
    parts.reset.update(_reset_in_another_place(given, stock.keys() - in_repo - parts.giving_way, remote))
    return parts


def _manifest(given: Given, folder: str) -> str:
    """A stock file that is in no skill stands for itself."""
    place = given.catalog.place(f"{folder}/")
    is_skill = place is not None and folder not in given.scan.stock[folder]
    return place.artifact.tree.manifest_in(folder) if place and is_skill else folder


def _was_reset(given: Given, folder: str, base: Units) -> bool:
    if given.mode in (Mode.RESTORE, Mode.ADD) or folder in base:
        return False
    return folder_mark(folder, base) not in (folder_mark(folder, given.scan.stock[folder]), *given.view.marker.stock)


def _was_replaced(given: Given, plan: Plan, folder: str, remote: Units) -> bool:
    """Whether a run was cut short after the skill that takes its name had arrived."""
    place = given.catalog.place(f"{folder}/")
    if place is None or folder in given.scan.stock[folder]:
        return False
    tree, manifest = place.artifact.tree, _manifest(given, folder)
    name = tree.own_name(manifest, given.scan.stock[folder][manifest], plan.contents)
    shared = (path for path in given.scan.files if tree.is_manifest(path) and path in remote)
    beside = (path for path in shared if given.catalog.place(path) == place)
    return any(tree.own_name(path, given.scan.files[path], plan.contents) == name for path in beside)


def _reset_in_another_place(given: Given, folders: Collection[str], remote: Units) -> Iterator[str]:
    """Hermes resets a skill where its release keeps it, and the person then removes the edited one: that is a move."""
    if given.mode in (Mode.RESTORE, Mode.ADD) or not folders:
        return
    removed = (path for path in given.state.files.keys() - given.scan.files.keys() if path in remote)
    gone = {
        (given.catalog.place(path), *path.split("/")[-2:])
        for path in removed
        if given.looked_for(path) and path not in given.state.standings and not enclosing(path, given.scan.stock)
    }
    for folder in folders:
        manifest = _manifest(given, folder)
        if manifest != folder and (given.catalog.place(manifest), *manifest.split("/")[-2:]) in gone:
            yield folder


def held_resets(
    given: Given, place: Place, sides: Sides, verdicts: Mapping[str, Verdict], gone_back: Mapping[Key, Why]
) -> list[Verdict]:
    """Hermes also seeds its skills anew in a folder that was wiped, and an old copy has them. Neither is a reset."""
    sending = (path for path, verdict in verdicts.items() if verdict.shared != sides.remote.get(path))
    free = [path for path in sending if verdicts[path].standing is Standing.AGREED and not given.choice(path, WHOLE)]
    paths = [path for path in free if enclosing(path, given.scan.stock)]
    if not paths or given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD):
        return []
    tree = place.artifact.tree
    had = [path for path in given.state.files if tree.is_manifest(path) and given.catalog.place(path) == place]
    reset = {enclosing(path, given.scan.stock) for path in paths}
    loss = Loss(len(had), len(had), f"{place.artifact.noun}s")
    nothing_is_left = not any(path in given.scan.files for path in had)
    lost_others = any(not enclosing(path, given.scan.stock) for path in had)
    accidents = [Why(each.reason, each.cause) for each in verdicts.values() if each.cause is Cause.WIPE]
    accidents += gone_back.values()
    if nothing_is_left and len(had) > 1 and (lost_others or loss.looks_like_a_wipe()):
        accidents.append(wipe(f"nothing is left of {len(had):,} {loss.noun} but what Hermes ships"))
    if any(sides.before.get(path) is Standing.HELD for path in paths):
        accidents.append(wipe(f"Hermes' own version has replaced {len(reset):,} of the {loss.noun}"))
    return [sides.stay(path, Standing.HELD, *accidents[0]) for path in paths] if accidents else []


def sent_as_stock(given: Given, plan: Plan) -> dict[str, str]:
    """The skills that the commit makes stock in the repo, each with its mark."""
    stock = given.scan.stock
    sent = {folder for path in plan.commit if (folder := enclosing(path, stock)) and folder not in stock[folder]}
    if not sent:
        return {}
    after = {path: entry for path, entry in {**given.view.files, **plan.commit}.items() if entry}
    marks = {folder: folder_mark(folder, files) for folder, files in by_folder(after, sent).items()}
    return {folder: mark for folder, mark in marks.items() if mark == folder_mark(folder, stock[folder])}


def reset_notices(given: Given, plan: Plan) -> Iterator[Note]:
    if given.request.choices:
        return
    for folder in sorted(sent_as_stock(given, plan)):
        if _manifest(given, folder) in given.view.files:
            reason = "it is as Hermes ships it again, and the edited version goes from the other machines too"
            note = Note(folder, WHOLE, folder, Standing.AGREED, reason, cause=Cause.REMOVED_FROM_REPO)
            yield note._replace(commit=given.view.tip or "")
