"""Writes what syncs of a home as a zip that `hermes import` takes: no secrets, no run state, every job disabled."""

import os
import stat
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import CONFIG, JOBS, Place
from replicator.engine.observe import OUTGOING, Look, look_at
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.documents import import_own_database, vector_size
from replicator.live.model import Document
from replicator.plan.model import Given
from replicator.plan.notes import Note, address_of
from replicator.repo.judge import explained, judge_file, judge_unit
from replicator.repo.records import MARKER
from replicator.repo.view import View
from replicator.strategies.blobs import EXECUTABLE, blob_of, enclosing, mode_of
from replicator.strategies.model import WHOLE, Cause, Context, Key, Standing, Units, Unreadable
from replicator.system import disk, dry_run
from replicator.system.errors import ReplicatorError

_IN_THE_REPO = (Cause.REMOTE_SECRET, Cause.REMOTE_UNUSABLE, Cause.REMOTE_DAMAGED)
_NO_CONFIG = b"# `hermes import` knows a backup by this file.\n"


@dataclass
class Exported:
    files: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """What is not in the zip although it syncs, with the reason."""
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By config file: the keys to supply after the import."""
    jobs: int = 0
    hub_skills: list[str] = field(default_factory=list)
    """What `hermes skills install` takes to bring each one back."""


class _Member(NamedTuple):
    path: str
    mode: int
    data: bytes


def export(home: Home, target: Path, *, root: str = "") -> Exported:
    """`root` is the path of the home that will import it, if that differs. `target` is replaced whole or not at all."""
    with Session(home, dry_run=True, alone=True) as session:
        look = _look_offline(session)
    packer = _Packer(look, root)
    exported = packer.exported
    if dry_run.is_on():
        # The zip library writes its file by itself, so a dry run must not get that far.
        exported.files = [member.path for member in packer.members()]
    else:
        exported.files = _write(target, packer.members())
    exported.hub_skills = sorted({name for skills in look.given.scan.hub_skills.values() for name in skills.values()})
    return exported


def _look_offline(session: Session) -> Look:
    """Against the repo as this home last saw it, or as much of that as a damaged cache still gives."""
    with suppress(ReplicatorError):
        view = session.last_seen()
        with suppress(ReplicatorError):
            return look_at(session, view, OUTGOING)
        # The marker alone still says what a person has allowed.
        marker = {path: entry for path, entry in view.files.items() if path == MARKER}
        return look_at(session, View(None, marker, view.blobs, session.settings.limits.file_size), OUTGOING)
    return look_at(session, session.view(None), OUTGOING)


def _is_held_here(given: Given, note: Note) -> bool:
    """Whether a sync holds this home's version of the unit, rather than something that the remote would bring."""
    if note.standing is not Standing.HELD or note.cause in _IN_THE_REPO:
        return False
    path, unit = note.key
    if path in given.scan.documents:
        local, base = given.scan.units(path).get(unit), given.state.units.get(path, {}).get(unit)
    else:
        local, base = given.scan.files.get(path), given.state.files.get(path)
    if local is None:
        return note.cause in (Cause.WIPE, Cause.RESET)  # The home has lost it, so the zip lacks it too.
    # If the home has not changed it, what is held is a change in the remote, such as a wipe by hand.
    return local != base


class _Packer:
    """Makes the members of the zip one at a time, and notes in `exported` what it leaves out.

    The plan judges only what is new to the repo. A zip takes everything, so each file and unit is judged here.
    """

    def __init__(self, look: Look, root: str) -> None:
        self.given = given = look.given
        self.context: Context = given.context._replace(instance="", root=root or given.context.root)
        self.held: dict[Key, str] = {note.key: note.reason for note in look.plan.notes if _is_held_here(given, note)}
        self.exported = Exported(left_out={path: why.reason for path, why in given.scan.held.items()})

    def members(self) -> Iterator[_Member]:
        scan, has_config = self.given.scan, False
        for path in sorted({*scan.documents, *scan.files}):
            if enclosing(path, scan.held):
                continue
            try:
                member = self._file(path) if path in scan.files else self._document(scan.documents[path])
            except Unreadable as error:
                self.exported.left_out[path] = str(error)
                continue
            if member:
                has_config |= path == CONFIG
                yield member
        if not has_config:
            yield _Member(CONFIG, 0o600, _NO_CONFIG)
        for key, reason in self.held.items():
            self.exported.left_out.setdefault(address_of(key), reason)

    def _file(self, path: str) -> _Member | None:
        if any("\ud800" <= character <= "\udfff" for character in path):
            raise Unreadable("its name is not UTF-8, which a zip needs")
        entry = self.given.scan.files[path]
        data = self.given.read_blob(blob_of(entry))
        if offences := judge_file(path, data, self.context.allowed):
            raise Unreadable(explained(offences[:1]))
        if (path, WHOLE) in self.held:
            return None
        return _Member(path, 0o755 if mode_of(entry) == EXECUTABLE else 0o644, data)

    def _document(self, document: Document) -> _Member | None:
        if reason := self.held.get((document.place.path, WHOLE)):
            raise Unreadable(reason)
        if document.broken:
            raise Unreadable(document.broken)
        place, strategy = document.place, document.place.artifact.document
        if document.secrets:
            self.exported.secrets[place.path] = sorted(document.secrets)
        units = strategy.exported(self._units_that_may_leave(document), self.context)
        if not units:
            return None
        if place.artifact == JOBS:
            self.exported.jobs += len(units)
        data = strategy.embed(units, None, self.context)
        if place.artifact.is_database:
            data = _database(data, self.given.scan.units(place.config))
        elif place.artifact.is_tables:
            data = _own_database(place, data)
        return _Member(place.path, 0o600, data)

    def _units_that_may_leave(self, document: Document) -> Units:
        path, strategy = document.place.path, document.place.artifact.document
        units = {}
        for unit, value in document.units.items():
            if offences := judge_unit(strategy, value, self.context.allowed):
                self.exported.left_out[address_of((path, unit))] = explained(offences[:1])
            elif (path, unit) not in self.held:
                units[unit] = value
        return units


def _database(facts: bytes, config: Units) -> bytes:
    from replicator.live.facts import import_facts  # Only a home with facts pays for loading SQLite.

    with disk.scratch_folder() as scratch:
        database = Path(scratch, "memory_store.db")
        import_facts(database, None, facts, vector_size(config))
        return database.read_bytes()


def _own_database(place: Place, export: bytes) -> bytes:
    with disk.scratch_folder() as scratch:
        database = Path(scratch, "own.db")
        import_own_database(place, str(database), None, export)
        return database.read_bytes()


def _write(target: Path, members: Iterator[_Member]) -> list[str]:
    temp = target.with_name(disk.TEMP_PREFIX + target.name)
    disk.remove(temp)
    try:
        disk.write_new(temp, b"", flush=False)
        with zipfile.ZipFile(temp, "w") as archive:
            for path, mode, data in members:
                # A zip cannot hold a date before 1980, which a machine without a clock may show.
                member = zipfile.ZipInfo(path, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
                member.external_attr = (stat.S_IFREG | mode) << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED)
            names = archive.namelist()
        disk.flush_path(temp)
        disk.rename(temp, target)
    finally:
        disk.remove(temp)
    disk.flush_path(os.path.dirname(os.path.abspath(target)))
    return names
