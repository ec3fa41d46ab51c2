"""The words that every part shares: units, modes, standings and causes. An idle run loads these, and not `sides`.

A unit's value is always canonical text and `None` means absent, so equality is exact and a base can be stored as it is.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

Units = Mapping[str, str]
"""The units of one artifact, in file order: name to value."""


Key = tuple[str, str]
"""A path in the home, and a unit of it."""

Sighting = tuple[str, str, dict[str, str]]
"""A unit that Hermes runs, at one look: the marks of its runs, of its known fields, and of each unknown field."""

RunState = Mapping[str, tuple[str, ...]]
"""By unit: the fields that only a run of it changes, beyond those that its strategy knows."""

WHOLE = ""
"""The name of the unit of a file that is one unit."""


class Cause(StrEnum):
    """Why a unit stands as it does, for code to branch on. The `reason` beside it has the words for people."""

    OTHER = ""
    """Nothing that any code treats in a way of its own."""
    WIPE = "wipe"
    """The deletion guard holds it."""
    RESET = "reset"
    """The deletion guard holds a whole document, none of which can be trusted."""
    STEP_BACK = "step-back"
    """It went back to an older version, together with other places."""
    REMOVED_HERE = "removed-here"
    """A notice of a removal from this home that is large, or takes what a job needs."""
    REMOVED_FROM_REPO = "removed-from-repo"
    OVERLAP = "overlap"
    """A rollback left it, because it was changed again since."""
    HUB_SKILL = "hub-skill"
    """A notice that other homes have installed it."""
    SEEMS_OWN = "seems-own"
    """A notice at a join that it may be true of this machine only."""
    SEEMS_ANOTHERS = "seems-anothers"
    UNSAVED_SKILLS = "unsaved-skills"
    """A notice that the agent makes its skills in a folder that does not sync."""
    NAMESAKE = "namesake"
    """Another skill has its name."""
    WITH_NAMESAKE = "with-namesake"
    """It is one of the other files of such a skill, and is neither told of nor settled by itself."""
    SECRET = "secret"
    """This home's version holds a secret."""
    EXCLUDED = "excluded"
    """This home's version is chat history or a login, by its name or its content."""
    REFUSED = "refused"
    """The host does not take this home's version."""
    REMOTE_SECRET = "remote-secret"
    REMOTE_UNUSABLE = "remote-unusable"
    """The repo's version does not parse, or cannot be a file here."""
    DAMAGED = "damaged"
    """This home's file of a tree is damaged, and would replace a good copy."""
    DAMAGED_DOCUMENT = "damaged-document"
    """This home's document is damaged, so it has no units to send. The repo has a copy."""
    DAMAGED_STOCK = "damaged-stock"
    """This home's file of a bundled or hub skill is damaged. Only Hermes has a good copy."""
    REMOTE_DAMAGED = "remote-damaged"
    """The repo's file of a tree is damaged, and would replace this home's good copy."""
    CHANGED = "changed"
    """Hermes wrote the file during the run."""
    LOCKED = "locked"
    """Hermes kept the file locked."""
    IN_USE = "in-use"
    """A program has open the database, or on Windows any file, that a change would replace or remove."""
    BEHIND_HELD = "behind-held"
    """It waits for another unit: its new wording, or the rest of its skill."""
    FENCED = "fenced"
    """A job's lease could not be renewed or changed."""
    BAD_STANDBYS = "bad-standbys"
    """The repo's list of standbys cannot be read."""
    LACKS = "lacks"
    """A notice that a job needs something that this home does not have."""
    OUTDATED_COPY = "outdated-copy"
    """A copy fires here, with an older definition than its owner's."""
    OLD_WORDING = "old-wording"
    """It stays until its new wording fits."""
    OWN_BY_DEFAULT = "own-by-default"
    UNCHOSEN = "unchosen"
    """Hermes wrote it by itself, so it is nothing to share and nothing to tell."""
    MARKED_OWN = "marked-own"
    """Its own text says that it belongs to one machine."""
    KEPT = "kept"
    """A person chose that this machine keeps its version for good."""
    SECRET_HERE = "secret-here"
    """The shared value would displace a secret of this machine's."""
    BESIDE_SECRET = "beside-secret"
    """The shared value would send a secret of this machine's to another address."""

    @property
    def is_accident(self) -> bool:
        """Whether a change is held because it may not be meant. Such a hold lasts until a person says which it is."""
        return self in (Cause.WIPE, Cause.RESET, Cause.STEP_BACK)

    @property
    def is_own_by_design(self) -> bool:
        """Whether a person or a rule has said that the value stays own, so that nothing is left to decide."""
        return self in (Cause.OWN_BY_DEFAULT, Cause.MARKED_OWN, Cause.KEPT, Cause.SECRET_HERE, Cause.BESIDE_SECRET)

    @property
    def is_damage(self) -> bool:
        """Whether this home's file is damaged, so that a restore of it is the cure."""
        return self in (Cause.DAMAGED, Cause.DAMAGED_DOCUMENT)

    @property
    def is_removal(self) -> bool:
        """A large removal went through, and is only told."""
        return self in (Cause.REMOVED_HERE, Cause.REMOVED_FROM_REPO)

    @property
    def is_told_once(self) -> bool:
        """A notice of something that lasts. The home remembers that it was given."""
        return self in (Cause.HUB_SKILL, Cause.UNSAVED_SKILLS)

    @property
    def is_fleeting(self) -> bool:
        """Whether it is likely to pass without a person."""
        return self in (Cause.CHANGED, Cause.LOCKED)


class Why(NamedTuple):
    """A reason with its cause."""

    reason: str
    cause: Cause = Cause.OTHER


class Unreadable(Exception):
    """A file cannot be understood, or cannot be rewritten safely. The text says why, and never holds a secret."""

    def __init__(self, reason: str, cause: Cause = Cause.OTHER) -> None:
        super().__init__(reason)
        self.why = Why(reason, cause)


class Changed(Unreadable):
    """A live file is no longer what the scan saw."""

    def __init__(self, reason: str = "it changed during the run") -> None:
        super().__init__(reason, Cause.CHANGED)


class Mode(StrEnum):
    SYNC = "sync"
    PUSH = "push-only"
    PULL = "pull-only"
    ADD = "merge"
    RESTORE = "restore"

    @classmethod
    def of(cls, *, pull_only: bool, push_only: bool) -> "Mode":
        if pull_only:
            return cls.PULL
        return cls.PUSH if push_only else cls.SYNC

    @property
    def sends(self) -> bool:
        return self in (Mode.SYNC, Mode.PUSH)

    @property
    def receives(self) -> bool:
        return self is not Mode.PUSH


class Standing(StrEnum):
    """Where a unit stands once a verdict is carried out."""

    AGREED = "agreed"
    CONFLICT = "conflict"
    HELD = "held"
    OWN = "own"
    WAITING = "waiting"
    DRIFT = "drift"
    UNDONE = "undone"

    @property
    def saved(self) -> bool:
        """Whether the home's side is stored under `instances/NAME/`."""
        return self in (Standing.CONFLICT, Standing.OWN, Standing.DRIFT, Standing.UNDONE)

    @property
    def needs_person(self) -> bool:
        return self in (Standing.CONFLICT, Standing.HELD)


class Choice(NamedTuple):
    """What a person chose for a unit: the value to take (`None` removes it), and whether the fleet gets it."""

    value: str | None
    share: bool


class Context(NamedTuple):
    """What a strategy may know about the home."""

    instance: str = ""
    """This instance's name. Empty when the home holds no name, so that it owns nothing."""
    root: str = ""
    """The absolute path of the root home, for portable paths."""
    mode: Mode = Mode.SYNC
    now: str = ""
    """The time of the run, in ISO 8601, for `embed`."""
    char_limit: int = 0
    """The configured size limit of the memory file in hand."""
    own_keys: tuple[str, ...] = ()
    """Config keys (dotted, `*` for any one part) that the settings make own."""
    shared_keys: tuple[str, ...] = ()
    """Config keys that sync although they are own by default."""
    allowed: frozenset[str] = frozenset()
    """Fingerprints of findings that a person declared not to be secrets."""
    max_depth: int = 100
    max_nodes: int = 200_000
    """The most values that a YAML or JSON document may hold once its aliases are expanded."""
    pinned: frozenset[str] = frozenset()
    """The skills that one side has pinned since the sides last agreed, by name."""
    allow_deletes: bool = False
    """A person has said that whatever the home lacks is meant to go."""
    defaults: Units = {}
    """The default config of the installed Hermes. Empty where there is none to ask."""
    sample: Units = {}
    """The sample config that it comes with, if any."""
    authored: frozenset[str] = frozenset()
    """The fields of a job that it lists as written by people. Empty if it has no such list."""
    run_state: RunState = {}
    aliases: tuple[str, ...] = ()
    """Other spellings of `root`, where a link leads to the home."""
    leased: frozenset[str] = frozenset()
    """The jobs of the file in hand that have a standby. One that a write switches on waits behind its fence."""

    @property
    def roots(self) -> tuple[str, ...]:
        return self.root, *self.aliases
