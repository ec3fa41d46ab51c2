"""Which banks a command covers, and how one bank's failure is kept from the others."""

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TypeVar

from replicator.banks.report import BankOutcome, failure
from replicator.banks.transfer import CARRIER
from replicator.banks.waiting import showing
from replicator.git.model import MissingObject
from replicator.settings.banks import Banks
from replicator.system.errors import ReplicatorError

T = TypeVar("T")
_MAX_TIMEOUTS = 3


def select(banks: Collection[str], settings: Banks, named: str | None, where: str) -> list[str]:
    """The bank that was `named`, else every wanted one. `where` says who has the `banks`, for the error."""
    if named is None:
        return sorted(bank for bank in banks if wanted(bank, settings))
    if named not in banks:
        nearest = get_close_matches(named, banks, 1)
        known = ", ".join(sorted(banks)[:10]) or "none"
        hint = f"did you mean {nearest[0]}?" if nearest else f"it has {known}"
        raise ReplicatorError(f"{where} has no bank {named}", hint=hint, kind="no-bank")
    return [named]


def wanted(bank: str, settings: Banks) -> bool:
    """Whether the settings cover a bank. Its exact name in `include` beats `exclude`."""

    def matches(patterns: Iterable[str]) -> bool:
        return any(bank == pattern or fnmatchcase(bank, pattern) for pattern in patterns)

    chosen = bank in settings.include or (matches(settings.include) and not matches(settings.exclude))
    return chosen and not bank.startswith(CARRIER)


def for_each_bank(
    banks: Collection[str], doing: str, work: Callable[[str], T]
) -> tuple[dict[str, T], list[BankOutcome]]:
    """The result of `work` for each bank, and the failures. A server that keeps timing out is not waited for again."""
    results, failures, timeouts = {}, [], 0
    for number, bank in enumerate(banks, 1):
        try:
            if timeouts >= _MAX_TIMEOUTS:
                raise ReplicatorError(f"not tried, as {timeouts} banks in a row timed out")
            with showing(f"{doing} {bank} ({number} of {len(banks)})"):
                results[bank] = work(bank)
            timeouts = 0
        except MissingObject:
            raise  # The session rebuilds its cache.
        except ReplicatorError as error:
            if error.kind in ("timeout", "stuck"):
                timeouts += 1
            failures.append(failure(bank, error))
    return results, failures
