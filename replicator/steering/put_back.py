"""Puts back what a wipe or a bad commit took, from whichever side still has it."""

from collections.abc import Iterator
from contextlib import suppress

from replicator.catalog import Place
from replicator.engine.observe import Look
from replicator.engine.report import Report
from replicator.operations.join import Joining
from replicator.operations.restore import restore_in
from replicator.repo.records import folder_of
from replicator.steering.addresses import named, under
from replicator.steering.choices import Chooser, Picks
from replicator.steering.commits import walk
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Standing, Units, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command


def keeping(chooser: Chooser, addresses: list[str]) -> tuple[Picks, list[str]]:
    """The picks that call off held deletions, and the deleted profiles among them. With no address, all."""
    held = {key for key, note in chooser.notes.items() if note.cause is Cause.WIPE}
    keys = [] if addresses else sorted(held)
    for address in addresses:
        if not (found := under(address, held) or named(address, held, chooser.versions.label)):
            raise ReplicatorError(
                f"no deletion is held at {address}",
                hint=f"see {command('status')}",
                state=UNCHANGED,
                kind="nothing-to-resolve",
            )
        keys += found
    profiles = [path for path, _ in keys if path.startswith("profiles/") and path.count("/") == 1]
    return Picks({key: chooser.pick(key, _kept(chooser.look, key)) for key in keys if key[0] not in profiles}), profiles


def restore_profiles(look: Look, profiles: list[str]) -> Report:
    return restore_in(look.session, Joining(), only=tuple(profiles)).report


def unusable_documents(look: Look, addresses: list[str]) -> list[Place]:
    """The named documents whose shared version cannot be read, so that it has no units to choose between."""
    notes = look.report.standing(Standing.HELD)
    paths = (note.path for note in notes if note.path in addresses and note.cause is Cause.REMOTE_UNUSABLE)
    return [place for path in paths if (place := look.versions.place(path)) and not place.artifact.is_tree]


def put_back(look: Look, place: Place) -> None:
    """Replace the shared version with the last readable one. This home's would drop what it has not received."""
    session, broken = look.session, look.given.view.files.get(place.stored)
    session.require_name(look.given.view)
    good = next((data for data, _ in _earlier(look, place)), None)
    session.publish(
        lambda view: {place.stored: good} if view.files.get(place.stored) == broken else {},
        f"{session.name}: put back a readable {place.stored}",
    )


def _kept(look: Look, key: Key) -> Choice:
    versions, place = look.versions, look.versions.place(key[0])
    strategy = versions.strategy(key[0])
    if versions.is_own_file(key[0]):
        return Choice(versions.stored(key[0], folder_of(look.session.name)).get(WHOLE), share=False)
    if (shared := versions.shared(key)) is not None:
        return Choice(shared, share=False)
    if strategy and strategy.came_with_wipe(key[1], look.given.state.units.get(key[0], {})):
        return Choice(versions.local(key), share=False)  # It came with the reset, and may be a factory default.
    if place and strategy and strategy.repo_knows_more:
        last = next((units[key[1]] for _, units in _earlier(look, place) if key[1] in units), None)
        return Choice(last or versions.local(key), share=True)
    return Choice(versions.local(key), share=True)


def _earlier(look: Look, place: Place) -> Iterator[tuple[bytes, Units]]:
    """The readable versions that a shared document had, newest first."""
    view, strategy = look.given.view, place.artifact.document
    for _, files in walk(look.session.store, view.tip):
        if (old := files.get(place.stored, (None, None))[0]) and is_file(old):
            with suppress(Unreadable):
                data = view.read_blob(blob_of(old))
                yield data, strategy.parse(data, look.given.context)
