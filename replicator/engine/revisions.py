"""Finds the commit that a person means by a revision or a date."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import dropwhile, islice

from replicator.engine.session import Session
from replicator.git.store import Commit
from replicator.repo.view import View
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command


def view_at(session: Session, when: str) -> View:
    """The repo at a commit id or its start, at `HEAD`, at either with `~N` or `^`; or as it stood at a local time."""
    tip = session.fetch().tip
    history = session.store.history(tip) if tip else iter(())
    if match := re.fullmatch(r"(HEAD|[0-9a-f]{4,40})(?:~(\d{1,9})|(\^))?", when):
        start, number, caret = match.groups()
        found = _by_revision(history, start, 1 if caret else int(number or 0))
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
    return session.view(found)


def _by_revision(history: Iterator[Commit], start: str, back: int) -> str | None:
    ids = (commit.id for commit in history)
    from_start = dropwhile(lambda id: start != "HEAD" and not id.startswith(start), ids)
    return next(islice(from_start, back, None), None)


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        whole_day = len(text) <= len("2026-01-31")
        return (moment + timedelta(days=1, seconds=-1) if whole_day else moment).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text} is neither a revision nor a date", hint="give a commit id, 2026-01-31 or '2026-01-31 14:00'"
        ) from None
