"""The fence: a job of this home's own that is switched off because the home holds no lease on it.

It is a state of the live file alone. The merge sees the job as enabled, so no pause reaches the fleet. The time of the
next run stays, so a run that fell due behind the fence is made once that is lifted.

A person's pause or resume in Hermes rewrites `paused_at`, and so ends the fence: their word counts.
"""

from typing import Any

from .fields import FIELD

_MARK = "fenced_at"
_REASON = "hermes-replicator: off until a sync renews its lease, since a standby may take it over"

Record = dict[str, Any]


def is_fenced(record: Record) -> bool:
    if not _has_mark(record) or record.get("enabled", True):
        return False
    # A run that was under way when the fence went up may have been the job's last.
    return bool(record[FIELD][_MARK] == record.get("paused_at")) and record.get("state") != "completed"


def fenced(record: Record, now: str) -> Record:
    """Only an enabled job is changed: no copy, and none that a person resumed behind its fence."""
    is_copy = isinstance(record.get(FIELD), dict) and "copy_of" in record[FIELD]
    if is_copy or _has_mark(record) or not record.get("enabled", True):
        return record
    paused = {"enabled": False, "state": "paused", "paused_at": now, "paused_reason": _REASON}
    return record | paused | {FIELD: {_MARK: now}}


def unfenced(record: Record) -> Record:
    if not _has_mark(record):
        return record
    plain = {key: item for key, item in record.items() if key != FIELD}
    if not is_fenced(record):
        return plain
    return plain | {"enabled": True, "state": "scheduled", "paused_at": None, "paused_reason": None}


def may_have_fences(live: bytes) -> bool:
    """A quick look at a whole file."""
    return _MARK.encode() in live


def _has_mark(record: Record) -> bool:
    return isinstance(record.get(FIELD), dict) and _MARK in record[FIELD]
