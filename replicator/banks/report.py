"""What happened to each bank."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from replicator.system import dry_run
from replicator.system.errors import DONE, FAILED, NEEDS_PERSON, ReplicatorError


class Result(StrEnum):
    SAVED = "saved"
    REMOVED = "removed"
    ABSENT = "absent"
    RESTORED = "restored"
    MERGED = "merged"
    SUMMARIZED = "summarized"
    UNCHANGED = "unchanged"
    FAILED = "failed"


class BankOutcome(NamedTuple):
    bank: str
    result: Result
    folder: str = ""
    """The snapshot's path in the repo."""
    documents: int = 0
    facts: int = 0
    observations: int = 0
    notes: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()


class BanksReport(NamedTuple):
    outcomes: tuple[BankOutcome, ...] = ()
    server: str = ""
    """Empty when no server was contacted."""
    commit: str | None = None
    dry_run: bool = False
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """Failures that are not one bank's."""

    @classmethod
    def of(
        cls,
        outcomes: Iterable[BankOutcome] = (),
        *,
        server: str = "",
        commit: str | None = None,
        notes: tuple[str, ...] = (),
        problems: tuple[str, ...] = (),
    ) -> "BanksReport":
        """The report of the present run: its banks in order, and whether it is a dry run."""
        return cls(tuple(sorted(outcomes)), server, commit, dry_run.is_on(), notes, problems)

    @property
    def failed(self) -> list[str]:
        return [*self.problems, *(f"bank {each.bank}: {reason}" for each in self.outcomes for reason in each.failed)]

    @property
    def held(self) -> list[str]:
        return [f"bank {each.bank}: {reason}" for each in self.outcomes for reason in each.held]

    @property
    def code(self) -> int:
        if self.failed:
            return FAILED
        return NEEDS_PERSON if self.held else DONE

    def data(self) -> dict[str, Any]:
        return {
            "server": self.server,
            "dry_run": self.dry_run,
            "commit": self.commit,
            "banks": [outcome._asdict() for outcome in self.outcomes],
            "notes": list(self.notes),
            "held": self.held,
            "failed": self.failed,
        }


def reason(error: ReplicatorError) -> str:
    """An error and its hint, on one line."""
    return f"{error.message}; {error.hint}" if error.hint else error.message


def failure(bank: str, error: ReplicatorError) -> BankOutcome:
    return BankOutcome(bank, Result.FAILED, failed=(reason(error),))
