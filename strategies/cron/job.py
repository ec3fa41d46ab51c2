"""One cron job as a value: its definition, whether it is enabled, and where it belongs.

A value has one of three shapes, told apart by the `replicator` field:

    in the repo          {"owner": ..., "everywhere": ..., "moving_to": ...}
    a copy in a home     {"copy_of": ..., "arrived_as": ..., "everywhere": ...}
    a home's own job     no such field

Of the run state only the count of a job with limited repeats is kept, so that a move does not start it over.
A value from the repo may also have `leftovers`, which the module of that name deals with.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .fields import FIELD, RUN_STATE, SENT_BY_OLD_RELEASES

_DROPPED = (RUN_STATE - SENT_BY_OLD_RELEASES) | {"enabled", FIELD}


class CopyMarker(NamedTuple):
    """What makes a live job a copy. Hermes keeps it through saves, pauses and edits."""

    copy_of: str
    arrived_as: str
    """The fingerprint of a definition that the repo has held. A copy that still matches it is untouched."""
    everywhere: bool = False
    """We enabled the copy because the job runs everywhere, so we may disable it again."""


class Job(NamedTuple):
    definition: Mapping[str, Any]
    enabled: bool
    runs: int = 0
    marker: CopyMarker | None = None
    owner: str = ""
    everywhere: bool = False
    moving_to: str = ""
    leftovers: Mapping[str, Any] = {}
    """Run state that was sent as if it were part of the definition."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Job":
        """The job in an entry of any jobs.json."""
        return cls._with_all_fields(record).setting_aside(SENT_BY_OLD_RELEASES)

    @classmethod
    def _with_all_fields(cls, record: Mapping[str, Any]) -> "Job":
        definition = {key: item for key, item in record.items() if key not in _DROPPED}
        runs = 0
        if isinstance(repeat := record.get("repeat"), dict):
            definition["repeat"] = {key: item for key, item in repeat.items() if key != "completed"}
            runs = _count(repeat.get("completed")) if _count(repeat.get("times")) else 0
            if record.get("state") == "completed" and not record.get("enabled", True):
                runs = max(runs, _count(repeat.get("times")))  # A one-shot ends with its run, whatever its limit.
        job = cls(definition, bool(record.get("enabled", True)), runs)
        if not isinstance(ours := record.get(FIELD), dict):
            return job
        anywhere = ours.get("everywhere") is True
        if "copy_of" in ours:
            return job._replace(marker=CopyMarker(_text(ours["copy_of"]), _text(ours.get("arrived_as")), anywhere))
        return job._replace(owner=_text(ours.get("owner")), everywhere=anywhere, moving_to=_text(ours.get("moving_to")))

    @classmethod
    @lru_cache(maxsize=1024)
    def read(cls, value: str) -> "Job":
        return cls.from_record(json.loads(value))

    def record(self) -> dict[str, Any]:
        record = {**self.definition, **self.leftovers, "enabled": self.enabled}
        if self.runs and self.limit:
            record["repeat"] = {**record["repeat"], "completed": self.runs}
        if self.marker:
            fields = self.marker._asdict()
        else:
            fields = {"owner": self.owner, "everywhere": self.everywhere, "moving_to": self.moving_to}
        if ours := {key: item for key, item in fields.items() if item or key == "copy_of"}:
            record[FIELD] = ours
        return record

    @property
    def value(self) -> str:
        return dump(self.record(), sort_keys=True)

    @property
    def limit(self) -> int:
        """How many times the job may run in all, or 0 for no limit."""
        repeat = self.definition.get("repeat")
        return _count(repeat.get("times")) if isinstance(repeat, dict) else 0

    @property
    def spent(self) -> bool:
        return 0 < self.limit <= self.runs

    @property
    def finished(self) -> bool:
        """Whether Hermes has switched the job off after its last run, which is no pause."""
        return self.spent and not self.enabled

    @property
    def skills(self) -> tuple[str, ...]:
        named = self.definition.get("skills")
        if named is None:
            named = self.definition.get("skill")
        if not isinstance(named, list):
            named = [named]
        names = (str(name).strip() for name in named if name)
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def meaning(self) -> dict[str, Any]:
        """The definition without the differences that Hermes makes by itself when it saves a job."""
        fields = {**self.definition, "skill": None, "skills": list(self.skills)}
        return {key: item for key, item in fields.items() if item is not None}

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(dump(self.meaning, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def untouched(self) -> bool:
        """Whether this is a copy whose definition nobody has edited."""
        return self.marker is not None and self.marker.arrived_as == self.fingerprint

    @property
    def resumed_by_person(self) -> bool:
        """Whether this is a copy that a person enabled, rather than one that we did because it runs everywhere."""
        return self.marker is not None and self.enabled and not self.marker.everywhere

    def same_as(self, other: "Job") -> bool:
        return self._is_spelled_as(other) or self.fingerprint == other.fingerprint

    def _is_spelled_as(self, other: "Job") -> bool:
        """The usual case, and quick to tell. `==` would take `1` for `true`."""
        return self.definition is other.definition or repr(self.definition) == repr(other.definition)

    def differences(self, other: "Job") -> list[str]:
        """The names of the definition's fields that differ."""
        if self._is_spelled_as(other):
            return []
        ours, theirs = self.meaning, other.meaning
        return sorted(key for key in {*ours, *theirs} if dump(ours.get(key), True) != dump(theirs.get(key), True))

    def with_edits(self, before: "Job", after: "Job") -> "Job":
        """This job with the fields that changed between two versions. Its other fields stay."""
        edited = after.differences(before)
        if "skills" in edited:
            edited.append("skill")  # Hermes repeats the first skill in this field.
        kept = {key: item for key, item in self.definition.items() if key not in edited}
        return self._replace(
            definition=kept | {key: after.definition[key] for key in edited if key in after.definition}
        )

    def setting_aside(self, names: Collection[str]) -> "Job":
        """This job with those fields as leftovers. A copy that was untouched stays so."""
        aside = {key: item for key, item in self.definition.items() if key in names}
        if not aside:
            return self
        kept = {key: item for key, item in self.definition.items() if key not in aside}
        job = self._replace(definition=kept, leftovers={**self.leftovers, **aside})
        if self.marker and self.untouched:
            return job._replace(marker=self.marker._replace(arrived_as=job.fingerprint))
        return job

    def as_own(self, enabled: bool, runs: int = 0) -> "Job":
        """The live job of the home that owns it. One that has used up its runs is never enabled."""
        job = Job(self.definition, enabled, max(self.runs, runs))
        return job._replace(enabled=False) if job.spent else job

    def as_copy(self, marker: CopyMarker, enabled: bool = False) -> "Job":
        return Job(self.definition, enabled, self.runs, marker)


def malformed(job: Job) -> str:
    """Why Hermes could not list or run its jobs with this one among them, if so."""
    if not isinstance(job.definition.get("schedule"), dict):
        return "its schedule in the repo is not a JSON object, so Hermes could not load it"
    if not isinstance(job.definition.get("repeat") or {}, dict):
        return "its repeat in the repo is not a JSON object, so Hermes could not load it"
    return ""


def dump(data: Any, sort_keys: bool = False, indent: int | None = None) -> str:
    return encodable(_encoder(sort_keys, indent).encode(data))


@cache
def _encoder(sort_keys: bool, indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, sort_keys=sort_keys, indent=indent)


def encodable(text: str) -> str:
    """Text that UTF-8 can hold: half a surrogate pair becomes the escape that JSON had for it."""
    return text.encode("utf-8", "backslashreplace").decode()


def _count(item: Any) -> int:
    return item if isinstance(item, int) and item > 0 else 0


def _text(item: Any) -> str:
    return item if isinstance(item, str) else ""
