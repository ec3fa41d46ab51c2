"""No run leaves half a skill in the repo or in a home: files without the manifest by which Hermes loads them.

A skill's files merge one by one. So where its manifest is held or undone, or a person chooses for one file alone, the
verdicts on the others are right each by itself and wrong together.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from replicator.plan.model import Given
from replicator.plan.notes import Note
from replicator.plan.standings import UNDONE
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.interface import TreeStrategy
from replicator.strategies.model import WHOLE, Cause, Mode, Standing, Units
from replicator.strategies.sides import Sides, Verdict


class Halves:
    """`whole` has every file of every tree, and `sides` and `verdicts` only the paths in hand."""

    def __init__(
        self, given: Given, strategy: TreeStrategy, whole: Sides, sides: Sides, verdicts: Mapping[str, Verdict]
    ) -> None:
        self._given, self._strategy, self._verdicts = given, strategy, verdicts
        self._whole, self._sides = whole, sides

    def stopped(self) -> list[Verdict]:
        """The verdicts that replace those which would make a half."""
        if not self._strategy.counts_folders:
            return []
        stopped = [verdict for verdict in map(self._stop, self._verdicts.values()) if verdict]
        return [*stopped, *self._old_places(stopped)]

    def saved_before_a_move(self, held: Iterable[Note]) -> Iterator[Verdict]:
        """This instance's saved version of a skill stays in the repo while the skill is held in its new place."""
        given, sides = self._given, self._sides
        moved = {self._called(note.path, self._whole.local): note for note in held if note.path in self._whole.local}
        for path in self._verdicts.keys() & given.saved.keys() - sides.local.keys():
            before = sides.before.get(path, Standing.AGREED)
            is_apart = (before.saved or before is Standing.HELD) and not given.choice(path, WHOLE)
            note = moved.get(self._called(path, given.saved)) if is_apart else None
            if note and self._manifest_of(note.path) != self._manifest_of(path):
                cause = note.cause if note.cause.is_accident else Cause.BEHIND_HELD
                yield sides.stay(path, Standing.HELD, f"it waits for {note.path}, which is held", cause)

    def _called(self, path: str, tree: Units) -> str:
        return self._strategy.loaded_folder(path, tree).rpartition("/")[2]

    def _stop(self, verdict: Verdict) -> Verdict | None:
        path, sides = verdict.unit, self._sides
        is_chosen = self._given.choice(path, WHOLE) is not None
        if is_chosen and (self._given.request.undoing or self._given.mode is Mode.RESTORE):
            return None  # These put back just what was there.
        if self._strategy.is_manifest(path):
            return self._not_alone(path, path) if is_chosen and self._leaves_files_behind(verdict) else None
        enters_home = bool(verdict.home) and path not in sides.local
        enters_repo = bool(verdict.shared) and path not in sides.remote
        if not (enters_home or enters_repo) or (manifest := self._manifest_of(path)) is None:
            return None
        here, there = self._after(manifest)
        if not ((enters_home and not here) or (enters_repo and not there)):
            return None
        standing = self._verdicts[manifest].standing if manifest in self._verdicts else None
        if standing is Standing.HELD or manifest in self._given.scan.held:
            return sides.stay(path, Standing.HELD, f"it waits for {manifest}, which is held", Cause.BEHIND_HELD)
        if is_chosen and (here or there):
            return self._not_alone(path, manifest)
        if standing is Standing.OWN and enters_repo:
            return sides.stay(path, Standing.OWN, f"it belongs with {manifest}, which only this home has")
        if standing is Standing.OWN and verdict.standing.saved and self._given.circumstances.widened:
            reason = f"its saved version is not put back without {manifest}, which this home does without"
            return sides.stay(path, Standing.HELD, reason, Cause.BEHIND_HELD)
        if standing is Standing.OWN and verdict.standing is Standing.AGREED and self._given.mode is not Mode.RESTORE:
            return sides.stay(path, Standing.OWN, f"it belongs with {manifest}, which this home does without")
        return sides.stay(path, Standing.UNDONE, *UNDONE) if standing is Standing.UNDONE else None

    def _not_alone(self, path: str, manifest: str) -> Verdict:
        folder = manifest.rpartition("/")[0]
        reason = f"by itself it would leave half a skill; name the folder {folder} instead"
        return self._sides.stay(path, Standing.HELD, reason, Cause.BEHIND_HELD)

    def _leaves_files_behind(self, manifest: Verdict) -> bool:
        """Whether it goes from a side that keeps other files of the skill, of which the other side has none."""
        leaves_home = manifest.home is None and manifest.unit in self._sides.local
        leaves_repo = manifest.shared is None and manifest.unit in self._sides.remote
        if not (leaves_home or leaves_repo):
            return False
        folder = manifest.unit.rpartition("/")[0]
        inside = (path for path in {*self._whole.local, *self._whole.remote} if enclosing(path, (folder,)))
        left = {self._after(path) for path in inside if self._given.syncs(path)} - {(False, False)}
        return left == {(leaves_home, leaves_repo)}

    def _old_places(self, stopped: list[Verdict]) -> Iterator[Verdict]:
        """A skill that was moved stays where it was for as long as it cannot arrive in its new place."""
        waiting = {verdict.unit: verdict for verdict in stopped if verdict.standing is Standing.HELD}
        for path, verdict in waiting.items():
            was_moved_here = verdict.shared is None
            for folder in self._left_folders(path, was_moved_here):
                for old in self._verdicts.values():
                    goes = old.standing is Standing.AGREED and not (old.home or old.shared)
                    if goes and enclosing(old.unit, (folder,)) and not self._given.choice(old.unit, WHOLE):
                        yield self._sides.stay(old.unit, Standing.HELD, verdict.reason, Cause.BEHIND_HELD)

    def _left_folders(self, path: str, was_moved_here: bool) -> list[str]:
        """The skills of the same name as this file's, which the run would remove from the side that waits for it."""
        name = (self._manifest_of(path) or path).split("/")[-2]
        side = self._sides.remote if was_moved_here else self._sides.local
        manifests = (old for old in side if old.endswith("/" + self._strategy.manifest_in(name)))
        return [old.rpartition("/")[0] for old in manifests if self._after(old) == (False, False)]

    def _manifest_of(self, path: str) -> str | None:
        manifests = map(self._strategy.manifest_in, ancestors(path))
        return next((manifest for manifest in manifests if any(manifest in side for side in self._known)), None)

    @cached_property
    def _known(self) -> tuple[Mapping[str, object], ...]:
        return self._whole.local, self._whole.remote, self._given.scan.held

    def _after(self, path: str) -> tuple[bool, bool]:
        """Whether the home will have the file, and whether the repo will. One that cannot be read is still there."""
        if verdict := self._verdicts.get(path):
            return verdict.home is not None, verdict.shared is not None
        return path in self._whole.local or path in self._given.scan.held, path in self._whole.remote
