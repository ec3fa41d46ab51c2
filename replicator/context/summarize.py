"""Writes each finished session once: a digest in digests/ and a record in data/sessions.jsonl.

A digest that exists is never rewritten, and records are only added, so edits by hand survive. The digest is written
before its record, so a run that is interrupted between them is finished by the next.
"""

import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from replicator.context.audience import AUTOMATED, Admission, Audience
from replicator.context.cleaning import Cleaner
from replicator.context.extraction import Call, calls_in, extract
from replicator.context.redaction import Redactor
from replicator.context.state_files import locked
from replicator.context.statedb import Message, SessionRow, open_state
from replicator.context.summary import Summary
from replicator.context.summary_folder import SummaryFolder
from replicator.context.summary_model import BadReply, ModelError, SummaryModel
from replicator.context.turns import Turn, all_turns
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.strategies.text.secrets import mask
from replicator.system import dry_run
from replicator.system.errors import BusyError, ReplicatorError

_DUE_SECONDS = 45
_MAX_REFUSALS = 5


class Filters(NamedTuple):
    since: float = float("-inf")
    until: float = float("inf")
    platforms: Sequence[str] = ()
    models: Sequence[str] = ()

    def wants_platform(self, platform: str) -> bool:
        return platform in self.platforms if self.platforms else platform not in AUTOMATED

    def wants(self, session: SessionRow) -> bool:
        return self.since <= session.started_at <= self.until and self._wants_model(session.model or "")

    def _wants_model(self, model: str) -> bool:
        """A pattern may name the model with or without its provider."""
        if not self.models:
            return True
        names = (model.lower(), model.lower().rpartition("/")[2])
        return any(fnmatchcase(name, wanted.lower()) for name in names for wanted in self.models)


class SummaryRequest(NamedTuple):
    out: Path | None = None
    """The folder to write to. `None` is the home's own, which syncs."""
    filters: Filters = Filters()
    use_model: bool = True
    seconds: float = float("inf")
    """After this long, the remaining sessions are left for the next run."""


@dataclass
class SummaryReport:
    folder: Path
    written: list[Summary] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failure: ReplicatorError | None = None
    """Why the model left sessions for a later run."""


class _Material(NamedTuple):
    session: SessionRow
    messages: list[Message]
    turns: list[Turn]
    calls: list[Call]
    redactor: Redactor


def summarize_due(home: Home, settings: Settings, *, last_chance: bool = False) -> None:
    """Summarize new sessions into the home, if the settings opt in. A backlog is spread over several calls.

    Raises `ReplicatorError` if the model fails; those sessions wait for the next call. With `last_chance`, as
    before a deploy, no session waits: what the model did not get to is written without it.
    """
    if not settings.summaries.sync:
        return
    try:
        failure = summarize(home, settings, SummaryRequest(seconds=_DUE_SECONDS)).failure
    except BusyError:
        failure = None
    except ReplicatorError as error:
        failure = error
    if last_chance:
        summarize(home, settings, SummaryRequest(use_model=False))
    elif failure:
        raise failure


def summarize(home: Home, settings: Settings, request: SummaryRequest) -> SummaryReport:
    deadline = time.monotonic() + request.seconds
    model = None
    # A call to the model cannot be pretended, so a dry run only extracts.
    if request.use_model and settings.summaries.endpoint and not dry_run.is_on():
        model = SummaryModel(home, settings.summaries)
    with locked(home, "summarize", 1), SummaryFolder(home, request.out) as folder:
        report = SummaryReport(folder.path)
        refusals = 0
        for session in _to_summarize(home, settings, request.filters, folder):
            if time.monotonic() > deadline:
                break
            try:
                summary = _summary_of(_material(home, settings, session), model, report.warnings)
            except ModelError as error:
                report.failure = error
                refusals += 1
                # The model may refuse one session, say for its length, and still take the next.
                if error.about_the_session and refusals < _MAX_REFUSALS:
                    continue
                break
            if summary:
                report.written.append(summary)
            # What a model wrote was paid for, so it is stored at once.
            folder.add(_public_id(session.id), summary, at_once=model is not None)
    return report


def _to_summarize(home: Home, settings: Settings, filters: Filters, folder: SummaryFolder) -> list[SessionRow]:
    """The finished sessions that have no summary yet, newest first."""
    sessions = []
    with open_state(home) as db:
        if db is None:
            return []
        audience = Audience(home, db, settings.digest)
        for session_id, platform in db.platforms_by_session().items():
            if not filters.wants_platform(platform) or _is_done(session_id, folder):
                continue
            session = db.session(session_id)
            if session is None or session.ended_at is None:
                continue
            if filters.wants(session) and _may_be_written(session, audience, folder):
                sessions.append(session)
    return sorted(sessions, key=lambda session: -session.started_at)


def _is_done(session_id: str, folder: SummaryFolder) -> bool:
    """Most ids are their own public id, and trying that first saves the work of checking them."""
    return session_id in folder.done or _public_id(session_id) in folder.done


def _may_be_written(session: SessionRow, audience: Audience, folder: SummaryFolder) -> bool:
    # An automated platform gets this far only if it was asked for by name. On any other, subagents are left out.
    if session.source not in AUTOMATED and audience.automated(session):
        return False
    # Only the owner's sessions go where the repo gets them.
    return not folder.syncs or audience.admits(audience.chat(session)) is Admission.COUNTS


def _material(home: Home, settings: Settings, session: SessionRow) -> _Material:
    """state.db is opened anew for each session. Kept open while a model thinks, it would make Hermes' WAL grow."""
    with open_state(home) as db:
        messages = db.transcript(session.id) if db else []
        inherited = db.transcript(session.parent_session_id) if db and session.parent_session_id else []
        names = Audience(home, db, settings.digest).names(session) if db else set()
    redactor = Redactor(Cleaner(home), names)
    return _Material(session, messages, all_turns(messages, inherited), calls_in(messages, inherited), redactor)


def _summary_of(material: _Material, model: SummaryModel | None, warnings: list[str]) -> Summary | None:
    """`None` for a session in which nothing happened."""
    session, messages, turns, calls, redactor = material
    if not turns and not calls:
        return None
    folder = PureWindowsPath(redactor.line(session.git_repo_root or session.cwd or "", 1000)).name
    summary = Summary(
        _public_id(session.id),
        session.started_at,
        platform=redactor.line(session.source, 100),
        model=redactor.line(session.model or "", 100),
        model_provider=redactor.line(session.billing_provider or "", 100),
        project="" if folder in ("[user]", "root") else folder,
        lists=extract(turns, calls, redactor),
    )
    try:
        return model.completed(summary, messages, calls, redactor) if model else summary
    except BadReply as fault:
        warnings.append(f"the model's reply for {summary.session_id} was not used: {fault}")
        return summary


def _public_id(session_id: str) -> str:
    """The id to show: the session's own if it is harmless, else a hash of it.

    An API client chooses its own ids, and may have put an address, a phone number, a chat's id or a key in one.
    """
    is_plain = re.fullmatch(r"[\w.-]{1,100}", session_id, re.ASCII)
    has_long_number = re.search(r"(?<![0-9a-f])\d{10,20}\b", session_id)
    if is_plain and not has_long_number and mask(session_id) == session_id:
        return session_id
    return hashlib.sha256(session_id.encode()).hexdigest()[:24]
