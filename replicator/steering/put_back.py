"""Puts back what a wipe or a bad commit took, from whichever side still has it."""

from collections.abc import Iterator, Mapping

from replicator.catalog import Place, profile_of
from replicator.engine.observe import Look
from replicator.engine.report import Report
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining
from replicator.operations.restore import restore_in
from replicator.plan.request import Request
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.steering.addresses import named, under
from replicator.steering.choices import Choices, Chooser, UnitChoice
from replicator.steering.history import earlier_versions, last_shared
from replicator.strategies.blobs import inside
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Standing
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command


def keeping(chooser: Chooser, addresses: list[str]) -> tuple[Choices, list[str]]:
    """The choices that call off held deletions, and the paths among them to restore. With no address, all."""
    look, causes = chooser.look, _holds(chooser)
    keys = _among(chooser, set(causes), addresses)
    to_restore = [key[0] for key in keys if _needs_restore(look, key[0], causes[key])]
    choices = {key: chooser.choose(key, _kept(look, key, causes[key])) for key in keys if key[0] not in to_restore}
    choices |= {key: chooser.choose(key, choice) for key, choice in _as_before_accident(look, choices)}
    return Choices(choices), to_restore


def _as_before_accident(look: Look, choices: Mapping[Key, UnitChoice]) -> Iterator[tuple[Key, Choice]]:
    """A skill that the fleet has moved or deleted, and that has new work in it, gets its sound manifest back.

    The next sync then merges that work as it would have without the accident.
    """
    state, files = look.given.state, look.given.scan.files
    for (path, unit), choice in choices.items():
        place = look.versions.place(path)
        goes = choice.here is not None and choice.here.value is None and path in files and path in state.files
        if goes and place and place.artifact.is_tree and place.artifact.tree.is_manifest(path):
            folder = path.rpartition("/")[0]
            if any((f"{folder}/{name}", WHOLE) not in choices for name in inside(files, folder)):
                yield (path, unit), Choice(state.files[path], share=False)


def _needs_restore(look: Look, path: str, cause: Cause) -> bool:
    """A deleted profile, or a file that is damaged or reset: its good copy may be this instance's own."""
    if cause is Cause.DAMAGED:
        return path in look.given.view.files or path in look.given.saved
    return cause in (Cause.DAMAGED_DOCUMENT, Cause.RESET) or profile_of(f"{path}/") == f"{path}/"


def restore_paths(look: Look, paths: list[str]) -> Report:
    return restore_in(look.session, Joining(), only=tuple(paths)).report


def unusable_documents(look: Look, addresses: list[str]) -> list[Place]:
    """The named documents whose shared version cannot be read, so that it has no units to choose between."""
    notes = look.report.standing(Standing.HELD)
    paths = (note.path for note in notes if note.path in addresses and note.cause is Cause.REMOTE_UNUSABLE)
    return [place for path in paths if (place := look.versions.place(path)) and not place.artifact.is_tree]


def last_readable(look: Look, places: list[Place]) -> Report:
    """Replace each shared document with its last readable version, and merge with that.

    Sending this home's version instead would drop whatever it had not received yet.
    """
    session = look.session
    session.require_name(look.given.view)
    for place in places:
        _publish_last_readable(look, place)
    report = sync_in(session, Request(only=frozenset(place.path for place in places)))
    verb = "Would put" if session.dry_run else "Put"
    report.messages += [f"{verb} back the repo's last readable {place.stored}, to merge with." for place in places]
    return report


def _publish_last_readable(look: Look, place: Place) -> None:
    stored = place.in_repo(look.given.folder)
    broken = look.given.view.files.get(stored)
    earlier = earlier_versions(look.session.store, look.given.view, look.given.context, place, stored)
    good = next((data for data, _ in earlier), None)

    def edit(view: View) -> dict[str, bytes | None]:
        if view.files.get(stored) != broken:
            return {}  # Someone has corrected it meanwhile.
        return {stored: good}

    look.session.publish(edit, f"{look.session.name}: put back a readable {place.stored}")


def _holds(chooser: Chooser) -> dict[Key, Cause]:
    """With what the last run held and the next would bring back by itself, since that run has offered `--keep`."""
    state = chooser.look.given.state
    arriving = ((each.path, each.unit) for each in chooser.look.report.going("in") if each.old is None)
    lapsed = {(path, unit): Cause.STEP_BACK for path, unit in arriving if state.before(path).get(unit) is Standing.HELD}
    notes = chooser.notes.items()
    return lapsed | {key: note.cause for key, note in notes if note.cause.is_accident or note.cause.is_damage}


def _among(chooser: Chooser, held: set[Key], addresses: list[str]) -> list[Key]:
    if not addresses:
        return sorted(held)
    keys = []
    for address in addresses:
        found = under(address, held) or named(address, held, chooser.versions.label)
        if not found:
            raise ReplicatorError(
                f"no deletion is held at {address}",
                hint=f"see {command('status')}",
                state=UNCHANGED,
                kind="nothing-to-resolve",
            )
        keys += found
    return keys


def _kept(look: Look, key: Key, cause: Cause) -> Choice:
    """The choice that calls off a change which is held as an accident."""
    (path, unit), versions, state = key, look.versions, look.given.state
    if versions.is_own_file(path) or look.given.keeps(key):
        # It is gone from this home, and only this instance's folder in the repo has it.
        return Choice(versions.stored(path, folder_of(look.session.name)).get(unit), share=False)
    if cause is Cause.STEP_BACK and unit == WHOLE and path in look.given.saved and path not in look.given.scan.files:
        return Choice(look.given.saved[path], share=False)  # This home's own version was moved with the accident.
    if (shared := versions.shared(key)) is not None:
        # This home was wiped, so it takes the repo's version.
        return Choice(shared, share=False)
    if unit not in state.units.get(path, {}) and path not in state.files:
        # It came with the accident: a factory default, a fragment or an old file.
        return Choice(None, share=False)
    if cause in (Cause.STEP_BACK, Cause.DAMAGED):
        return Choice(None, share=False)  # The fleet has deleted it since.
    # A commit by hand removed it from the repo, and this home's version puts it back.
    place, value = versions.place(path), versions.local(key)
    if place and not place.artifact.is_tree and place.artifact.document.repo_knows_more:
        value = last_shared(look.session.store, look.given.view, look.given.context, place, unit) or value
    return Choice(value, share=True)
