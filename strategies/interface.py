"""What the rest of the program may ask of a component. It never asks which component it has in hand.

A document is one file that is split into units: implement `Strategy`. A tree is a folder whose files are the units:
implement `TreeStrategy`. Only the abstract methods are required. The others have defaults that suit a plain list of
named values, and a component overrides one where its units have a life of their own.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Mapping
from typing import Any, NamedTuple, Protocol

from .blobs import ancestors
from .model import Choice, Context, RunState, Sighting, Standing, Units, Unreadable
from .sides import Projection, Sides, Unchosen, Verdict


class Accident(NamedTuple):
    """Changes that are not a person's or the agent's work."""

    units: Collection[str]
    seen: str
    """What gives that away, in numbers."""
    whole: bool = False
    """Nothing in the file can be trusted. None of it moves or is saved, and a restore puts it back."""


class Strategy(ABC):
    """How one kind of file is split into units and merged. Any method may raise `Unreadable`."""

    noun: tuple[str, str]
    """What people call one unit, and several."""
    one_unit: bool = False
    """The whole text is one unit, `WHOLE`. A file without it says nothing, so the file goes when the unit does."""
    named_by_content: bool = False
    """A unit's name is the hash of its text, so a rewording looks like one removal and one addition."""
    bookkeeping: frozenset[str] = frozenset()
    """Units that Hermes keeps for itself. No person chooses one, and it does not count as content that survived."""
    needs_defaults: bool = False
    """It reads `Context.defaults`, `sample` or `authored`, for which the installed Hermes must be asked."""

    # The forms of a file.

    @abstractmethod
    def project(self, live: bytes, context: Context) -> Projection | None:
        """Live file to portable units: no secrets, run state or generated text. `None` for a factory default."""

    @abstractmethod
    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        """The live file that projects to `units` and keeps all that `project` leaves out of `live`."""

    @abstractmethod
    def parse(self, stored: bytes, context: Context) -> Units:
        """The units of a file in the repo, which a person may have written or copied from a live home."""

    @abstractmethod
    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        """The repo's file for `units`, the inverse of `parse`. `stored` is the file that it replaces."""

    def exported(self, units: Units, context: Context) -> Units:
        """The units as they may be handed to a home that is no member of the fleet."""
        return units

    # Run state that has no known name.

    def sightings(self, live: bytes, context: Context) -> dict[str, Sighting] | None:
        """What `run_state` compares, by unit. `None` for a file whose units Hermes does not run."""
        return None

    def run_state(
        self, now: Mapping[str, Sighting], before: Mapping[str, Sighting], synced: Units, context: Context
    ) -> RunState:
        """What `project` is to leave out, as `Context.run_state`. `synced` has each unit's base, else the repo's."""
        return {}

    # Verdicts.

    @abstractmethod
    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        """One verdict for each unit that any side knows."""

    def unchosen(self, sides: Sides, context: Context) -> Mapping[str, Unchosen]:
        """The home's values that Hermes wrote by itself. They are remembered from run to run, for `merge`."""
        return {}

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        """The verdict for a person's choice. The value comes from any side, or from history."""
        shared = choice.value if choice.share else sides.remote.get(unit)
        return Verdict(unit, choice.value, shared, Standing.AGREED if choice.value == shared else Standing.OWN)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        """The repo wins: this instance's saved values, then the shared ones. Local-only units are kept."""
        verdicts = []
        for unit in {**sides.remote, **sides.saved, **sides.before}:
            standing = sides.before.get(unit, Standing.AGREED)
            if standing.saved:
                # The instance differed from the fleet here, so it gets its own version back, or its lack of one.
                verdict = self.take(unit, Choice(sides.saved.get(unit), share=False), sides, context)
                verdicts.append(verdict._replace(standing=standing))
            elif unit in sides.remote:
                verdicts.append(self.take(unit, Choice(sides.remote[unit], share=False), sides, context))
        return verdicts

    def is_back(self, had: str, rebuilt: str) -> bool:
        """Whether a rebuilt home's value says all that the old home's did."""
        return self.same_version(had, rebuilt)

    def restore_may_spare(self, local: str, restored: str) -> bool:
        """Whether a restore may leave `local` in place of `restored`, as it does when the home has the only copy."""
        return True

    def needs_here(self, value: str) -> Collection[tuple[str, str]]:
        """What a unit of the home needs in order to work: for each thing, its tree and its name there."""
        return ()

    def protects(self, value: str) -> bool:
        """Whether the unit pins the folder of its name, in the tree whose row names this document."""
        return False

    # A file with a size limit.

    def limit(self, path: str, config: Units) -> int | None:
        """How much the file at `path` may hold, by the config of its profile. It arrives as `Context.char_limit`."""
        return None

    def limit_setting(self, path: str) -> str:
        """The dotted key in the config by which a person raises that limit."""
        return ""

    def usage(self, units: Units) -> int:
        """How much of that limit these units take."""
        return sum(map(len, units.values()))

    def is_read(self, path: str, config: Units) -> bool:
        """Whether Hermes shows the agent the file at all. If not, what waits for room in it is not shown either."""
        return True

    def limit_for(self, used: int) -> int:
        """The least limit that holds this much, and leaves the agent room."""
        return used

    # The deletion guard.

    shrinks_by_design: bool = False
    """Removing a large share of the units is ordinary work, so only the loss of most of them is held."""

    def same_content(self, one: str, other: str) -> bool:
        """Whether two values of a unit, from a home or from the repo, say the same whatever their form."""
        return one == other

    def ends_by_itself(self, value: str) -> bool:
        """Whether Hermes removes such a unit once it has done its work, which is no loss."""
        return False

    def was_reworked(self, base: Units, side: Units) -> bool:
        """Whether the units that `side` lacks live on in new ones of its own."""
        return False

    def accident(self, sides: Sides, outgoing: Collection[str], context: Context, wiped: bool) -> Accident | None:
        """The home's changes to hold for signs that only this kind of file has.

        `outgoing` are the units that would change in the repo. `wiped` says whether the guard holds removals already.
        """
        return None

    repo_knows_more: bool = False
    """The repo's value says things that a home's does not, so a unit that the repo lost comes back from history."""

    # Undo.

    def overrules_undo(self, remote: str) -> bool:
        """Whether this shared value must reach even a home in which the unit was undone."""
        return False

    def while_undone(self, local: str, merged: str | None) -> str:
        """What an undone unit holds, where a merge would have made it `merged`."""
        return local

    def while_stepped_back(self, local: str, remote: str | None, context: Context) -> str:
        """What a unit holds while its old value is held as an accident."""
        return local

    def undo_warning(self, label: str, old: str, new: str | None) -> str:
        """What a person must know when an undo has changed the unit in this way."""
        return ""

    # Rollback.

    def rewordings(self, old: Units, new: Units) -> Mapping[str, str]:
        """For each unit of `new` that took the place of one of `old` under another name, that one."""
        return {}

    def without_edit(self, unit: str, old: str, edited: str, now: str, context: Context) -> str | None:
        """The shared value `now`, less the edit that once made `edited` of `old`. `None` if a later edit overlaps."""
        if now == edited:
            return old
        [verdict] = self.merge(Sides({unit: edited}, {unit: old}, {unit: now}), context)
        return verdict.shared if verdict.standing is Standing.AGREED else None

    def returning(self, old: str, last: str) -> tuple[str, str]:
        """If `repo_knows_more`: how a unit comes back that the repo `last` had so, and what a person must know."""
        return old, ""

    # A person's choices.

    has_own_keys: bool = False
    """Some units are own by default. When a person shares one, the repo's marker tells the other homes to take it."""
    may_be_kept: bool = False
    """The setting `own` can name its units. Not so where they are named by their text, or handed between machines."""
    sharing_notice: str = ""
    """What a person must know after sharing a version."""

    def is_own(self, unit: str, values: tuple[str | None, ...], context: Context) -> bool:
        """Whether a unit with these versions belongs to one machine by design."""
        return False

    def seems_own(self, value: str) -> bool:
        """Whether a shared value reads as if it were true of one machine only."""
        return False

    def marked_own(self, value: str) -> tuple[str, str] | None:
        """The name and value of a unit once its text says that it is own. `None` if no text can say so."""
        return None

    def alike(self, units: Units) -> list[tuple[str, str]]:
        """The pairs of units that may be two wordings of one."""
        return []

    def same_version(self, one: str, other: str) -> bool:
        """Whether an instance's saved value and the shared one leave nothing to settle."""
        return one == other

    def shows_choice(self, chosen: str | None, value: str | None) -> bool:
        """Whether `value` is what became of a choice of `chosen`."""
        return value == chosen

    def draft_name(self, name: str) -> str:
        """The name of the copy that `resolve --edit` opens, for a document called `name`."""
        return name

    def draft(self, unit: str, value: str) -> str:
        """The value as a person would edit it."""
        raise Unreadable(_NOT_EDITABLE)

    def from_draft(self, unit: str, written: bytes, old: str | None, context: Context) -> str:
        """The value for what a person wrote in place of `old`."""
        raise Unreadable(_NOT_EDITABLE)

    # What people see.

    titled_in_diff: bool = False
    """A unit's difference does not say which unit it is, so it gets a heading."""

    def label(self, unit: str, value: str) -> str:
        """A short name by which a person knows the unit."""
        return unit

    def readable(self, value: str) -> str:
        """The value as a person would read it, which is also the text that is scanned for secrets."""
        return value

    def fields(self, unit: str, value: str) -> Mapping[str, Any] | None:
        """The value as plain data, if two versions are best compared key by key."""
        return None

    def fingerprint(self, secret: str) -> str:
        """What `allow` needs to release a value of `Projection.secrets`."""
        from .text.secrets import fingerprint

        return fingerprint(secret)


_NOT_EDITABLE = "an entry is changed in Hermes, where its new wording becomes a new entry"


class Contents(Protocol):
    """The content of files, by blob id."""

    def read(self, blob: str) -> bytes:
        """Raises `Unreadable` if the content is no longer to be had."""

    def add(self, data: bytes) -> str:
        """Remember new content, and give its blob id."""


class Archive(NamedTuple):
    """What Hermes has shelved from a tree, in this home."""

    folders: Collection[str] = ()
    """Their names. Unlike `files`, they are known also where the archive itself does not sync."""
    files: Units = {}


class TreeMerge(NamedTuple):
    verdicts: list[Verdict]
    forgotten: Collection[str] = ()
    """Paths whose base is dropped, so that they stay even if this run is cut short."""
    groups: Mapping[str, str] = {}
    """Folder to group. A group's files are removed only if nothing else in the group was skipped."""
    rebased: Units = {}
    """The base of the home's files that leave for the folder in which the repo has the same thing."""


class TreeStrategy(ABC):
    """How the files of a folder are merged. A unit is a path, and its value an entry."""

    own: bool = False
    """Each instance keeps its own files. The remote side of a merge is then that instance's folder in the repo."""
    counts_folders: bool = False
    """People count its folders that have a manifest, rather than its files."""
    manifest: str = "SKILL.md"
    """The file that makes Hermes load a folder. It arrives last and goes first, so that no half folder is loaded."""

    @abstractmethod
    def merge(self, sides: Sides, archive: Archive, contents: Contents, context: Context) -> TreeMerge:
        """`sides` has only the paths on which the sides differ."""

    def standings(self, sides: Sides, saved: Units, archive: Archive, contents: Contents) -> Mapping[str, Standing]:
        """Those of the last run's standings that still hold, given the home's files and this instance's saved ones."""
        return sides.before

    def may_add(self, path: str, whole: Sides) -> bool:
        """Whether a run that only adds may bring this new file. `whole` has every file of every side."""
        return True

    def label(self, path: str, *trees: Units) -> str:
        """What a person calls the thing that the file is part of."""
        return path

    def names(self, inside: str, entry: str, contents: Contents) -> set[str]:
        """What a unit that needs this file calls it. `inside` is its path from the top of the tree."""
        return {inside}

    def members(self, inside: str, entry: str, contents: Contents) -> set[str]:
        """The names that this file stands for, so that whatever needs it needs those too."""
        return set()

    def claims(self, path: str, entry: str, files: Container[str], contents: Contents) -> set[str]:
        """The names under which Hermes finds this file among `files`. It loads nothing by a name that two have."""
        return set()

    def own_name(self, manifest: str, entry: str, contents: Contents) -> str:
        """The name under which Hermes lists the folder that has this manifest."""
        return manifest

    def is_manifest(self, path: str) -> bool:
        return path.endswith(f"/{self.manifest}")

    def manifest_in(self, folder: str) -> str:
        return f"{folder}/{self.manifest}"

    def loaded_folder(self, path: str, *trees: Units) -> str:
        """The innermost folder around a file that has a manifest in any of the trees, else the file itself."""
        for folder in ancestors(path):
            manifest = self.manifest_in(folder)
            if any(manifest in tree for tree in trees):
                return folder
        return path
