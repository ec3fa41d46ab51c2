"""The one way into a home. Each path is old or final at every moment, and what is replaced is kept as undo data.

What changed since the scan is skipped: its base stays, so the next run merges it. A dry run applies nothing.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from replicator.catalog import CONFIG, profile_of
from replicator.engine.journal import Ready
from replicator.engine.link_changes import LinkWriter, by_link
from replicator.engine.obstacles import Obstacles
from replicator.engine.placing import Placer
from replicator.engine.session import Session
from replicator.engine.undo_log import BYTES, UndoLog
from replicator.engine.write_order import in_safe_order
from replicator.exclusions import is_excluded
from replicator.live import profiles
from replicator.live.access import is_access_file
from replicator.live.database_swap import make_whole, swapping, unused
from replicator.live.documents import import_own_database, lock_of, read_document, vector_size
from replicator.live.model import Document
from replicator.live.survey import Survey
from replicator.plan.model import Given, LinkChange, Plan, SecretWrite, StockWrite, Write
from replicator.plan.state import Advance
from replicator.repo.standbys import leased_in
from replicator.strategies.blobs import EXECUTABLE, ancestors, blob_id, blob_of, entry_of, mode_of
from replicator.strategies.files.names import respelled
from replicator.strategies.files.sqlite import COMPANIONS, is_database
from replicator.strategies.model import WHOLE, Cause, Changed, Units, Unreadable, Why
from replicator.system import disk, dry_run
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import Stamp, is_only_renamed, stamp_at, stamp_of
from replicator.system.junctions import is_link
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.progress import tracked
from replicator.system.regular import read_regular
from replicator.system.windows_files import OpenElsewhere, reason_for

_LOCK_WAIT = 10
_WORTH_TELLING = 20
"""For the next scan to read fewer files costs less than to rewrite the survey."""
FATAL = (errno.ENOSPC, errno.EDQUOT, errno.EIO)
"""After one of these, the next file would fare no better."""


def apply_plan(session: Session, given: Given, plan: Plan, undo: UndoLog) -> dict[str, Why]:
    """Advance the base for what was pushed, and write the home. Returns the paths that were skipped."""
    if dry_run.is_on() and not session.home.is_scratch:
        return databases_in_use(given, plan)
    session.journal.advance(plan.pushed)
    if not (plan.writes or plan.secret_writes or plan.stock_writes):
        return {}
    return Applier(session, given, plan, undo).apply()


def databases_in_use(given: Given, plan: Plan) -> dict[str, Why]:
    """What a dry run or a status can tell of the writes that would be skipped."""
    in_use = {}
    for path in given.scan.databases.intersection(write.path for write in plan.writes):
        try:
            with unused(given.scan.at(path)):
                pass
        except Unreadable as error:
            in_use[path] = error.why
    return in_use


class Applier:
    def __init__(self, session: Session, given: Given, plan: Plan, undo: UndoLog) -> None:
        self._session, self._given, self._plan, self._undo = session, given, plan, undo
        self._scan, self._journal = given.scan, session.journal
        self._link_writer = LinkWriter(self._scan, self._journal, undo)
        self._obstacles = Obstacles(self._scan, given.catalog)
        self._placer = Placer(self._journal)
        self._size_limit = session.settings.limits.file_size
        self._skipped: dict[str, Why] = {}
        self._arrived: dict[str, Stamp] = {}
        """The stamp of each file that arrived, where any later edit must change it."""
        self._databases = set(given.scan.databases)
        """The paths that hold a SQLite database before their write or after it."""

    def apply(self) -> dict[str, Why]:
        self._refuse_excluded()
        self._journal.checkpoint()  # The steps that the journal will record build on this state.
        self._admit_profiles()
        for record in self._plan.stock_writes:  # First, or Hermes could seed again what is about to be removed.
            with self._skipping(record.path):
                self._stock_record(record)
        self._write_with_links(self._plan.writes)
        self._dismiss_profiles()
        for secret in self._plan.secret_writes:
            with self._skipping(secret.path):
                self._secret(secret)
        disk.flush_all([folder for folder in self._placer.touched if os.path.isdir(folder)])
        self._journal.checkpoint()
        self._undo.withdraw(self._skipped)
        self._tell_survey()
        return self._skipped

    def _tell_survey(self) -> None:
        if len(self._arrived) < _WORTH_TELLING:
            return
        survey = Survey(self._session.folder)
        for write in self._plan.writes:
            if write.entry and write.path in self._arrived and write.path not in self._databases:
                survey.of(write.place.path).learn(write.path, self._arrived[write.path], write.entry)
        survey.save(complete=False)

    def _admit_profiles(self) -> None:
        """Make Hermes accept each profile that arrives. It comes first: after a write, none counts as arriving."""
        arriving = {write.path for write in self._plan.writes if write.entry or write.units}
        in_use = set(self._scan.profiles) - self._scan.hollow
        for profile in sorted(set(map(profile_of, arriving)) - in_use):
            tombstone, config = profiles.tombstone_of(profile), profile + CONFIG
            with self._skipping(tombstone):
                if stamp := stamp_at(self._at(tombstone)):
                    self._placer.replace(self._at(tombstone), stamp, None, Advance.none(), private=False)
            if not profiles.is_identified(self._scan.root, profile, arriving):
                with self._skipping(config):
                    self._placer.replace(self._at(config), None, profiles.STAND_IN, Advance.none(), private=False)

    def _dismiss_profiles(self) -> None:
        """Our stand-in must not keep alive a profile that a deletion or an undo has emptied."""
        emptying = (write.path for write in self._plan.writes if not (write.entry or write.units))
        for profile in sorted(set(map(profile_of, emptying)) - {""}):
            config = self._at(profile + CONFIG)
            with self._skipping(profile + CONFIG):
                stamp = stamp_at(config)
                if profiles.holds_only_stand_in(self._scan.root, profile):
                    self._placer.replace(config, stamp, None, Advance.none(), private=False)

    def _write_with_links(self, writes: list[Write]) -> None:
        links = by_link(writes)
        self._remove_links({link.path: group for link, group in links.items() if not link.target})
        self._write([write for write in writes if not write.link])
        self._make_links({link: group for link, group in links.items() if link.target})

    def _write(self, writes: list[Write]) -> None:
        # Files come first, so that a job never arrives before its script or skill.
        if files := [write for write in writes if write.units is None]:
            self._files(files)
        for write in writes:
            if write.units is not None:
                with self._skipping(write.path):
                    self._document(write, write.units)

    def _remove_links(self, links: dict[str, list[Write]]) -> None:
        """Before what they lead to, and a chain from its start, so that a crash leaves no link to nothing."""
        for link in sorted(links, key=lambda link: -len(self._scan.links[link].route)):
            with self._skipping(*(write.path for write in links[link])):
                self._link_writer.remove(link, links[link], self._plan.contents)

    def _make_links(self, links: dict[LinkChange, list[Write]]) -> None:
        """After what they lead to. Where that is gone, the files come back as plain ones."""
        while link := next(filter(self._link_writer.can_make, links), None):
            writes = links.pop(link)
            with self._skipping(*(write.path for write in writes)):
                self._link_writer.make(link, writes)
        self._placer.forget_folders()
        self._write([write for writes in links.values() for write in writes])

    def _refuse_excluded(self) -> None:
        catalog = self._given.catalog
        refused = [w.path for w in self._plan.writes if is_excluded(w.path) or catalog.place(w.path) != w.place]
        for secret in self._plan.secret_writes:
            profile = profile_of(secret.path)
            is_sealed = (secret.path == f"{profile}.env" or is_access_file(secret.path)) and catalog.covers_profile(
                profile
            )
            if not (is_sealed or catalog.place(secret.path)):
                refused.append(secret.path)
        if refused:
            raise ReplicatorError(f"{refused[0]} is excluded and cannot enter the home", kind="excluded")

    @contextmanager
    def _skipping(self, *paths: str) -> Iterator[None]:
        try:
            yield
        except Changed:
            self._skipped |= dict.fromkeys(paths, Changed().why)
        except Unreadable as error:
            self._skipped |= dict.fromkeys(paths, error.why)
        except LockTimeout:
            self._skipped |= dict.fromkeys(paths, Why("Hermes kept it locked", Cause.LOCKED))
        except OpenElsewhere as error:
            self._skipped |= dict.fromkeys(paths, Why(reason_for(error), Cause.IN_USE))
        except OSError as error:
            if error.errno in FATAL:
                raise
            self._skipped |= dict.fromkeys(paths, Why(f"it cannot be written ({reason_for(error)})"))

    # The files of trees: all are staged and flushed together, then renamed one by one.

    def _files(self, writes: list[Write]) -> None:
        ready = self._stage_files(writes)
        ready |= {write.path: self._restamped(write, ready[write.path]) for write in writes if write.path in ready}
        staying = self._staying_groups(writes, ready)
        for write in in_safe_order([write for write in writes if write.path in ready]):
            with self._skipping(write.path):
                # A skill that stays must not arrive in its new place too, or Hermes would load neither.
                is_new = ready[write.path].stamp is None
                if (write.entry is None or is_new) and write.group in staying:
                    raise Unreadable(*staying[write.group])
                self._commit_file(write, self._restamped(write, ready[write.path]))
            if write.group and write.path in self._skipped:
                staying.setdefault(write.group, self._together_with(write.path))

    def _staying_groups(self, writes: list[Write], ready: dict[str, Ready]) -> dict[str, Why]:
        """The skills of which no file may be removed, each with the reason."""
        staying: dict[str, Why] = {}
        for write in writes:
            if write.group and write.path in self._skipped:
                staying[write.group] = self._together_with(write.path)
            elif write.group and self._is_edited(write, ready):
                staying.setdefault(write.group, Changed().why)  # It was edited just now, and an edit beats a deletion.
        return staying

    def _together_with(self, skipped: str) -> Why:
        """The reason for a write that cannot be made without one that was skipped."""
        cause = self._skipped[skipped].cause
        state = {Cause.CHANGED: "changed during the run", Cause.LOCKED: "is locked", Cause.IN_USE: "is open"}
        return Why(f"it goes together with {skipped}, which {state.get(cause, 'is held')}", cause)

    def _restamped(self, write: Write, ready: Ready) -> Ready:
        """A new stamp is no edit by itself: some disks number their files anew, and a hard link shares its times."""
        old = self._scan.entry(write.path)
        if not (old and ready.stamp) or write.path in self._databases:
            return ready
        with suppress(OSError):
            status = os.stat(ready.target)
            stamp = stamp_of(status)
            same_times, same_bit = stamp[:2] == ready.stamp[:2], _mode_for(old, status.st_mode) == status.st_mode
            may_be_the_same = stamp != ready.stamp and stamp[0] == ready.stamp[0] and (same_times or same_bit)
            if may_be_the_same and blob_id(Path(ready.target).read_bytes()) == blob_of(old):
                return ready._replace(stamp=stamp)
        return ready

    def _stage_files(self, writes: list[Write]) -> dict[str, Ready]:
        targets = {write.path: self._target(write) for write in writes}
        staged = {write.path: self._placer.temp_beside(targets[write.path]) for write in writes if write.entry}
        self._journal.stage(list(staged.values()))
        ready = {}
        for write in tracked(writes, "Receiving"):
            with self._skipping(write.path):
                ready[write.path] = self._stage_file(write, targets[write.path], staged.get(write.path))
        disk.flush_all([item.staged for item in ready.values() if item.staged])
        self._undo.flush()
        self._journal.ready(list(ready.values()))
        return ready

    def _stage_file(self, write: Write, target: str, staged: str | None) -> Ready:
        old = self._scan.entry(write.path)
        live, stamp = self._as_scanned(write.path, target, old) if old else (None, None)
        if write.entry and staged:
            existing = os.stat(target) if old else None
            mode = _mode_for(write.entry, self._placer.mode(staged, existing, 0o644, private=write.private))
            data = self._plan.contents.read(blob_of(write.entry))
            if is_database(data):
                self._databases.add(write.path)
            disk.write_new(staged, data, mode, flush=False)
            disk.give_to_owner(staged, existing or os.stat(os.path.dirname(staged)))
        self._undo.add(write.path, _as_units(old), _as_units(write.entry), live)
        return Ready(target, staged, stamp, write.advance)

    def _as_scanned(self, path: str, target: str, entry: str) -> tuple[bytes, Stamp | None]:
        """The file's content, which must still be that of `entry`, and the stamp that it must keep."""
        if path in self._scan.databases:
            return make_whole(target, blob_of(entry), self._size_limit)
        with suppress(FileNotFoundError):
            if blob_id(live := Path(target).read_bytes()) == blob_of(entry):
                return live, self._scan.stamps[path]
        raise Changed

    def _swapping(self, path: str, ready: Ready) -> AbstractContextManager[None]:
        if path not in self._databases:
            return nullcontext()
        if stamp_at(ready.target) != ready.stamp:
            raise Changed  # Any log there belongs to a database that we have not seen.
        spared = [suffix for suffix in COMPANIONS if path + suffix in self._scan.files]
        return swapping(ready.target, made_whole=path in self._scan.databases, spared=spared)

    def _commit_file(self, write: Write, ready: Ready) -> None:
        if ready.stamp is None and ready.staged:
            self._obstacles.clear(write.path)
        staged = stamp_at(ready.staged) if ready.staged else None
        with self._swapping(write.path, ready):
            self._placer.commit(ready, is_database=write.path in self._databases)
        if staged and (placed := stamp_at(ready.target)) and is_only_renamed(staged, placed):
            self._arrived[write.path] = placed
        if write.entry is None:
            self._remove_emptied_folders(write)

    def _remove_emptied_folders(self, write: Write) -> None:
        """The tree's own top folder stays: without it, the tree would count as lost and come back."""
        for folder in ancestors(write.path):
            if len(folder) <= len(write.place.path) or not _remove_if_empty(self._at(folder)):
                break
            self._placer.touched.add(os.path.dirname(self._at(folder)))

    def _is_edited(self, write: Write, ready: dict[str, Ready]) -> bool:
        """Whether Hermes touched this file, or added one beside it, in a skill that is about to go."""
        if write.entry:
            return False
        if stamp_at(self._at(write.path)) != ready[write.path].stamp:
            return True
        folder = write.path.rpartition("/")[0]
        on_disk = respelled(folder, self._scan.spellings)
        return any(self._is_new(f"{on_disk}/{name}") for name in os.listdir(self._at(folder)))

    def _is_new(self, on_disk: str) -> bool:
        path = respelled(on_disk, {ours: theirs for theirs, ours in self._scan.spellings.items()})
        scanned = path in self._scan.stamps or path in self._scan.ignored or path in self._scan.held
        if scanned:
            return False
        # A rule may leave out a folder and not a file of the same name.
        return self._given.catalog.place(f"{path}/" if os.path.isdir(self._at(path)) else path) is not None

    def _target(self, write: Write) -> str:
        """A write goes through a link, so that the link stays. A removal takes the link itself."""
        path = self._at(write.path)
        replaces_a_file = write.entry is not None and write.path in self._scan.stamps
        return os.path.realpath(path) if replaces_a_file and is_link(path) else path

    # Documents: each is read again under Hermes' lock, and changed only if it still holds what the plan saw.

    def _document(self, write: Write, units: Units) -> None:
        if write.after in self._skipped:
            raise Unreadable(*self._together_with(write.after))
        place, context = write.place, self._given.context
        scanned, lock = self._scan.document(place), lock_of(place, self._scan)
        if dry_run.drops(scanned.location):
            raise Unreadable("it lies outside the scratch folder")  # SQLite writes past `disk`, which would drop it.
        self._placer.make_folder_of(lock or scanned.location)
        with file_lock(lock, _LOCK_WAIT) if lock else nullcontext():
            target = os.path.realpath(scanned.location)
            stamp = stamp_at(target)
            fresh = read_document(place, target, context, self._size_limit)
            if (fresh.projection, fresh.broken) != (scanned.projection, scanned.broken):
                raise Changed
            context = context._replace(leased=leased_in(self._given.view, write.path))
            data = place.artifact.document.embed(units, None if fresh.broken else fresh.live, context)
            self._undo.add(write.path, fresh.units, units, fresh.live)
            self._undo.flush()
            if place.artifact.is_database:
                self._import_facts(write, fresh, data)
            elif place.artifact.is_tables:
                self._import_tables(write, fresh, data)
            else:
                content = None if self._goes(write, target, data) else data
                self._placer.replace(target, stamp, content, write.advance, private=write.private)

    def _goes(self, write: Write, target: str, data: bytes) -> bool:
        """A text that has become empty is removed. If the home only links to it, it is emptied instead."""
        is_linked = target != os.path.join(os.path.realpath(self._scan.root), write.path)
        return not data and write.place.artifact.document.one_unit and not is_linked

    def _import_facts(self, write: Write, fresh: Document, data: bytes) -> None:
        from replicator.live.facts import import_facts

        old, new = (set(export.decode().split("\n")) - {""} for export in (fresh.live or b"", data))
        ready = Ready(fresh.location, None, None, write.advance, (sorted(new - old), sorted(old - new)))
        size = vector_size(self._scan.units(write.place.config))
        if fresh.live is None:  # A new database is built beside its place.
            self._journal.stage([disk.staged_name(os.path.realpath(fresh.location))])
        if not import_facts(Path(fresh.location), fresh.live, data, size, lambda: self._journal.ready([ready])):
            raise Changed
        if write.private:
            disk.set_mode(fresh.location, 0o600)
        if fresh.live is None:
            self._journal.advance(write.advance)  # The new file's name is not on the disk yet.
        else:
            self._journal.done(write.advance)

    def _import_tables(self, write: Write, fresh: Document, data: bytes) -> None:
        """It needs no record in the journal: after a crash, the home's side of an own document stands either way."""
        if fresh.live is None:
            self._journal.stage([disk.staged_name(os.path.realpath(fresh.location))])
        if not import_own_database(write.place, fresh.location, fresh.live, data):
            raise Changed
        if write.private:
            disk.set_mode(fresh.location, 0o600)
        self._journal.advance(write.advance)

    def _secret(self, write: SecretWrite) -> None:
        self._placer.make_folder_of(self._at(write.path))
        target = os.path.realpath(self._at(write.path))
        stamp = stamp_at(target)
        if read_regular(target, self._size_limit) != write.old:
            raise Changed
        before, after = ({} if data is None else {BYTES: entry_of(data)} for data in (write.old, write.new))
        self._undo.add(write.path, before, after, write.old)
        self._undo.flush()
        self._placer.replace(target, stamp, write.new, Advance.none(), private=True)

    def _stock_record(self, write: StockWrite) -> None:
        target = os.path.realpath(self._at(write.path))
        stamp = stamp_at(target)
        if read_regular(target, self._size_limit) != write.old:
            raise Changed
        self._placer.replace(target, stamp, write.new, Advance.none(), private=False)

    def _at(self, path: str) -> str:
        return self._scan.at(path)


def _as_units(entry: str | None) -> Units:
    return {WHOLE: entry} if entry else {}


def _mode_for(entry: str, mode: int) -> int:
    """`mode`, with the entry's exec bit. Whoever may read an executable file may run it."""
    executable = mode_of(entry) == EXECUTABLE
    if executable == bool(mode & 0o100):
        return mode
    return mode | (mode & 0o444) >> 2 if executable else mode & ~0o111


def _remove_if_empty(folder: str) -> bool:
    try:
        disk.remove_empty_folder(folder)
    except OSError:
        return False
    return True
