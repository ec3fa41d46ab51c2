"""What a check found."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from replicator.system.errors import ReplicatorError, from_os_error
from replicator.system.hints import command


class Grade(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"
    FIXED = "fixed"
    SKIPPED = "skipped"


class Finding(NamedTuple):
    check: str
    grade: Grade
    message: str
    fix: str = ""
    details: Sequence[str] = ()
    repair: Callable[[], object] | None = None
    """Carries out the fix. Only a fix that loses nothing and needs no choice of a person's has one."""
    data: Mapping[str, Any] = {}
    """More fields for `--json`."""


def failed(check: str, error: ReplicatorError | OSError) -> Finding:
    error = from_os_error(error) if isinstance(error, OSError) else error
    return Finding(check, Grade.PROBLEM, error.message, error.hint or f"remove the cause, then: {command('doctor')}")
