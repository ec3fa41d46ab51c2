"""Holds what must not leave the home or enter it: what the judge refuses, links, damage and bad syntax."""

from collections.abc import Sequence
from functools import cached_property

from replicator.catalog import IGNORE_FILE, Place
from replicator.plan.damage import damage_in, damaged_manifest, damaged_stock, was_sent_on_purpose
from replicator.plan.deletion_guard import EMPTIED, is_emptied_manifest
from replicator.plan.model import Given, PlanContents
from replicator.plan.notes import Note, held_whole
from replicator.repo.judge import Exposed, Offence, explained, judge_file, judge_text, judge_unit
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.files import lfs
from replicator.strategies.files.names import windows_forbids
from replicator.strategies.model import WHOLE, Cause, Changed, Key, Mode, Standing, Unreadable, Why
from replicator.strategies.sides import Sides, Verdict
from replicator.strategies.text.validity import DEEPEST_FOLDER, has_conflict_markers, problem


def unusable(given: Given, error: Unreadable) -> Unreadable:
    """The error for a version in the repo that cannot be taken in."""
    return Unreadable(f"{given.source}'s version is not used: {error}", Cause.REMOTE_UNUSABLE)


class FileScreen:
    """Screens the files of one tree, before they are merged."""

    def __init__(self, given: Given, contents: PlanContents, place: Place, sides: Sides) -> None:
        self._given, self._contents, self._place, self._sides = given, contents, place, sides

    def why_held(self, path: str, incoming: str | None) -> Note | None:
        """`incoming` is the entry that would enter the home, if any."""
        if self._given.request.undoing:
            return None  # An undo puts back only what the home had, and sends nothing.
        try:
            note = self._outgoing(path)
            if note is None and incoming:
                note = self._incoming(path, incoming)
        except Changed:
            return held_whole(path, Changed().why)
        except Unreadable as error:
            return held_whole(path, unusable(self._given, error).why)
        return note

    def _outgoing(self, path: str) -> Note | None:
        given = self._given
        if given.mode is Mode.RESTORE:
            return self._only_copy(path)
        choice = given.choice(path, WHOLE)
        entry = choice.value if choice else self._sides.local.get(path)
        if entry is None or given.mode is Mode.ADD or not self._is_news(path, entry):
            return None
        if note := self._damaged_here(path, entry) or self._judged(path, entry):
            return note
        if entry != self._sides.remote.get(path) and lfs.is_pointer(self._read(entry)):
            return held_whole(path, Why(lfs.POINTER))  # No other home would take it.
        return held_whole(path, EMPTIED) if is_emptied_manifest(given, self._place, self._sides, path) else None

    def _is_news(self, path: str, entry: str) -> bool:
        base, _, remote = self._sides.of(path)
        if entry != base:
            # Even if the remote has the same: a secret must not become the base, or masking it there would do so here.
            return True
        # An unchanged file still leaves when a person shares it, or when it is saved as this home's side.
        return entry != remote and bool(self._given.choice(path, WHOLE) or path in self._sides.before)

    def _damaged_here(self, path: str, entry: str) -> Note | None:
        if self._given.choice(path, WHOLE):
            return None
        if why := self._damaged_stock.get(path):
            return held_whole(path, why)
        base, _, remote = self._sides.of(path)
        # The base counts where the fleet has deleted the file, which damage must not bring back.
        seen = damage_in(self._given, self._contents, entry, [self._given.saved.get(path), remote, base])
        # An own version may have no base, which is what the guard against an emptied manifest goes by.
        is_own = self._given.keeps((path, WHOLE)) and self._given.saved.get(path) not in (None, entry)
        seen = seen or damaged_manifest(self._contents, self._place, path, entry, must_have_text=is_own)
        return held_whole(path, Why(seen, Cause.DAMAGED)) if seen else None

    @cached_property
    def _damaged_stock(self) -> dict[str, Why]:
        return damaged_stock(self._given, self._contents, self._place) if self._place.artifact.stock_records else {}

    def _damaged_there(self, path: str, entry: str) -> Note | None:
        if self._is_wanted(path) or was_sent_on_purpose(self._given, path, entry):
            return None
        if seen := damage_in(self._given, self._contents, entry, [self._sides.local.get(path)]):
            return held_whole(path, Why(str(unusable(self._given, Unreadable(seen))), Cause.REMOTE_DAMAGED))
        return None

    def _is_wanted(self, path: str) -> bool:
        """Whether a person has seen the incoming version and wants it. A restore from history picks it unseen."""
        return self._given.choice(path, WHOLE) is not None and self._given.mode is not Mode.RESTORE

    def _only_copy(self, path: str) -> Note | None:
        """A restore must not replace a version that the judge kept out of the repo."""
        _, local, remote = self._sides.of(path)
        repo_has_a_version = remote is not None or path in self._sides.before
        if local is None or local == remote or not repo_has_a_version or self._given.choice(path, WHOLE):
            return None
        return self._judged(path, local)

    def _judged(self, path: str, entry: str) -> Note | None:
        offences = judge_file(path, self._read(entry), self._given.context.allowed)
        return _held_here(offences, (path, WHOLE), path) if offences else None

    def _incoming(self, path: str, entry: str) -> Note | None:
        self._require_fit(path, entry)
        data = self._read(entry)
        if lfs.is_pointer(data):
            raise Unreadable(lfs.POINTER)
        if offences := judge_file(path, data, self._given.context.allowed):
            return _held_there(self._given, offences, (path, WHOLE), path)
        if note := self._damaged_there(path, entry):
            return note
        self._require_parsing(path, data)
        return None

    def _require_fit(self, path: str, entry: str) -> None:
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule; doctor --fix drops it")
        if path.count("/") > DEEPEST_FOLDER:
            raise Unreadable(f"it is over {DEEPEST_FOLDER} folders deep")
        if self._given.scan.windows and windows_forbids(path):
            raise Unreadable("Windows does not allow its name")

    def _require_parsing(self, path: str, data: bytes) -> None:
        """A file that does not parse replaces none that does."""
        given, local = self._given, self._sides.local.get(path)
        if self._is_wanted(path):
            return
        # A new file spoils nothing, unless it is a half-done merge or would stop every later run.
        if local is None and path != IGNORE_FILE and not has_conflict_markers(data):
            return
        why = problem(path, data, given.context)
        if why and not (local and problem(path, self._read(local), given.context)):
            raise Unreadable(why)

    def _read(self, entry: str) -> bytes:
        return self._contents.read(blob_of(entry))


class UnitScreen:
    """Screens the verdicts on one document, since only a verdict shows which value would go where."""

    def __init__(self, given: Given, place: Place, sides: Sides) -> None:
        self._given, self._place, self._sides = given, place, sides
        self._strategy = place.artifact.document

    def why_held(self, verdict: Verdict) -> Note | None:
        if self._given.request.undoing:
            return None
        key, local = (self._place.path, verdict.unit), self._sides.local.get(verdict.unit)
        for value in self._at_stake_here(verdict):
            if offences := self._judged(value) or judge_text(verdict.unit, self._given.context.allowed):
                # The home's own text is what a person will open, so its line numbers are the useful ones.
                return _held_here(self._judged(local) or offences, key, self._place.label(verdict.unit, value))
        if verdict.home and verdict.home != local and (offences := self._judged(verdict.home)):
            if self._judged(local):
                return None  # The home has a secret there already, and holding a job could keep it firing twice.
            return _held_there(self._given, offences, key, self._place.label(verdict.unit, verdict.home))
        return None

    def _at_stake_here(self, verdict: Verdict) -> list[str]:
        """The values that would leave this home, or of which a restore would replace the only copy."""
        base, local, remote = self._sides.of(verdict.unit)
        values = []
        if self._given.mode is Mode.RESTORE:
            if local and self._restore_spares(verdict, local):
                values.append(local)
        elif self._given.mode is not Mode.ADD:
            # A secret that the remote has too must not become the base, or masking it there would do so here.
            becomes_the_base = local == remote != base
            if verdict.shared and (verdict.shared != remote or becomes_the_base):
                values.append(verdict.shared)
            if verdict.home and verdict.standing.saved:
                values.append(verdict.home)
        return values

    def _restore_spares(self, verdict: Verdict, local: str) -> bool:
        if verdict.home == local or self._given.choice(self._place.path, verdict.unit):
            return False
        return not verdict.home or self._strategy.restore_may_spare(local, verdict.home)

    def _judged(self, value: str | None) -> list[Offence]:
        return judge_unit(self._strategy, value, self._given.context.allowed) if value else []


def _held_here(offences: Sequence[Offence], key: Key, label: str) -> Note:
    cause = Cause.SECRET if offences[0].exposed is Exposed.SECRET else Cause.EXCLUDED
    return Note(*key, label, Standing.HELD, explained(offences), _fingerprints(offences), cause)


def _held_there(given: Given, offences: Sequence[Offence], key: Key, label: str) -> Note:
    cause = Cause.REMOTE_SECRET if offences[0].exposed is Exposed.SECRET else Cause.REMOTE_UNUSABLE
    reason = explained(offences, f"{given.source}'s version")
    return Note(*key, label, Standing.HELD, reason, _fingerprints(offences), cause)


def _fingerprints(offences: Sequence[Offence]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(offence.fingerprint for offence in offences if offence.fingerprint))
