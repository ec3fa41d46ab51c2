"""What a person means by a time or a revision. Every option that takes a point in time is read here."""

import re
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from itertools import dropwhile, islice
from typing import NamedTuple

from replicator.engine.session import Session
from replicator.git.store import Commit
from replicator.repo.view import View
from replicator.settings.fields import Duration
from replicator.strategies.text.regex import regex
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command

TIMES = "yesterday, 3d, '2 hours ago', 2026-01-31 or '2026-01-31 14:00'"
SHORT_ID = 10

_REVISION = regex(r"(HEAD|[0-9a-f]{4,40})(~\d{1,9}|\^)?")
_DAYS = regex(r"\d{1,4}d")
"""`100d` could also be the start of a commit id. Nobody gives one that short."""
_DAYS_BACK = {"today": 0, "yesterday": 1}


class Period(NamedTuple):
    """A day from its first instant to its last. For any other time, the two are the same."""

    start: float
    end: float


def period_of(text: str, zone: tzinfo | None = None) -> Period:
    """Days and times of day are in `zone`, by default this machine's."""
    try:
        return _period(" ".join(text.lower().split()), zone)
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"{text!r} is not a time", hint=f"give one such as {TIMES}") from None


def _period(text: str, zone: tzinfo | None) -> Period:
    now = time.time()
    if (seconds := _seconds_ago(text)) is not None:
        moment = datetime.fromtimestamp(now - seconds, zone).timestamp()  # It refuses what no calendar has.
        return Period(moment, moment)
    word, _, time_of_day = text.partition(" ")
    if word in _DAYS_BACK:
        day = datetime.fromtimestamp(now, zone).date() - timedelta(days=_DAYS_BACK[word])
        text = f"{day} {time_of_day.zfill(5)}" if time_of_day else str(day)
    start = datetime.fromisoformat(text.upper())
    start = start.replace(tzinfo=start.tzinfo or zone)
    if len(text) > len(str(date.max)):
        return Period(start.timestamp(), start.timestamp())
    return Period(start.timestamp(), start.replace(hour=23, minute=59, second=59, microsecond=999_999).timestamp())


def _seconds_ago(text: str) -> int | None:
    if text == "now":
        return 0
    try:
        return Duration.parse(re.sub(r"^(an?|last) ", "1 ", text.removesuffix(" ago")))
    except ValueError:
        return None


def view_at(session: Session, when: str) -> View:
    """The repo at a revision, or as it stood at a time. For a day, that is its end."""
    tip = session.fetch().tip
    history = session.store.history(tip) if tip else iter(())
    if is_revision(when):
        return session.view(commit_named(history, when).id)
    moment = _period_unless_revision(when).end
    return session.view(_required(next((commit for commit in history if commit.when <= moment), None), when).id)


def commit_before(history: Iterator[Commit], since: str) -> Commit | None:
    """The commit after which changes count as made `since`. For a day, that is from its start.

    `None` if the whole history is younger.
    """
    if is_revision(since):
        return commit_named(history, since)
    moment = _period_unless_revision(since).start
    return next((commit for commit in history if commit.when < moment), None)


def commit_named(history: Iterator[Commit], revision: str) -> Commit:
    if not _REVISION.fullmatch(revision):
        raise UsageError(f"{revision!r} is not a commit", hint=f"give an id from {command('log')}")
    start, _, back = revision.replace("^", "~1").partition("~")
    from_start = dropwhile(lambda commit: start != "HEAD" and not commit.id.startswith(start), history)
    return _required(next(islice(from_start, int(back or 0), None), None), revision)


def is_revision(text: str) -> bool:
    """Whether it is a commit id or its start, `HEAD`, or either with `~N` or `^`."""
    return bool(_REVISION.fullmatch(text)) and not _DAYS.fullmatch(text)


def _period_unless_revision(text: str) -> Period:
    try:
        return period_of(text)
    except UsageError:
        hint = f"give a commit id, or a time such as {TIMES}"
        raise UsageError(f"{text} is neither a revision nor a date", hint=hint) from None


def _required(commit: Commit | None, when: str) -> Commit:
    if commit is None:
        raise ReplicatorError(
            f"the remote's history has nothing at {when}",
            hint=f"see {command('log')}",
            state=UNCHANGED,
            kind="no-revision",
        )
    return commit
