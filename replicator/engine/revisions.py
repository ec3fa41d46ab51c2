"""Finds the commit that a person means by a revision or a date."""

import re
from datetime import datetime, timedelta
from itertools import islice

from replicator.git.store import Store
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command


def commit_at(store: Store, tip: str | None, when: str) -> str:
    """A commit id or its start, `HEAD`, either with `~N`; or the last commit at a local date or time."""
    history = store.history(tip) if tip else iter(())
    if match := re.fullmatch(r"(HEAD|[0-9a-f]{4,40})(?:~(\d{1,9})|(\^))?", when):
        ids = (commit.id for commit in history)
        found = next((id for id in ids if match[1] == "HEAD" or id.startswith(match[1])), None)
        if found and (back := int(match[2] or bool(match[3]))):
            found = next(islice(ids, back - 1, None), None)
    else:
        moment = _moment(when)
        found = next((commit.id for commit in history if commit.when <= moment), None)
    if found is None:
        raise ReplicatorError(
            f"the remote's history has nothing at {when}",
            hint=f"see {command('log')}",
            state=UNCHANGED,
            kind="no-revision",
        )
    return found


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        whole_day = len(text) <= len("2026-01-31")
        return (moment + timedelta(days=1, seconds=-1) if whole_day else moment).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text} is neither a revision nor a date", hint="give a commit id, 2026-01-31 or '2026-01-31 14:00'"
        ) from None
