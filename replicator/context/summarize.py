"""Writes each finished session once: a digest in digests/ and a record in data/sessions.jsonl.

A digest that exists is never rewritten, and records are only added, so edits by hand survive. The digest is written
before its record, so a run that is interrupted between them is finished by the next.
"""

import hashlib
import re
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from replicator.context import state_files
from replicator.context.audience import AUTOMATED, Admission, Audience
from replicator.context.cleaning import Cleaner
from replicator.context.extraction import Call, calls_in, extract
from replicator.context.redaction import Redactor
from replicator.context.statedb import Message, SessionRow, open_state
from replicator.context.summary import Summary
from replicator.context.summary_folder import SummaryFolder
from replicator.context.summary_model import BadReply, SummaryModel
from replicator.context.turns import Turn, all_turns
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.strategies.text.secrets import mask
from replicator.system.errors import BusyError, ReplicatorError

_DUE_SECONDS = 45
_MAX_REFUSALS = 5


class Filters(NamedTuple):
    since: date = date.min
    until: date = date.max
    platforms: Sequence[str] = ()
    models: Sequence[str] = ()

    def wants_platform(self, platform: str) -> bool:
        return platform in self.platforms if self.platforms else platform not in AUTOMATED

    def wants(self, session: SessionRow) -> bool:
        model = (session.model or "").lower()
        names = (model, model.rpartition("/")[2])
        return self.since <= datetime.fromtimestamp(session.started_at, UTC).date() <= self.until and (
            not self.models or any(fnmatchcase(name, wanted.lower()) for name in names for wanted in self.models)
        )


class SummaryRequest(NamedTuple):
    out: Path | None = None
    """`None` is the home's own folder, which syncs."""
    filters: Filters = Filters()
    use_model: bool = True
    dry: bool = False
    seconds: float = float("inf")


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
    wants_model = request.use_model and settings.summaries.endpoint and not request.dry
    narrator = SummaryModel(home, settings.summaries) if wants_model else None
    with nullcontext() if request.dry else state_files.locked(home, "summarize", 1):
        folder = SummaryFolder(home, request.out)
        outcome = SummaryReport(folder.path)
        refusals = 0
        with nullcontext() if request.dry else folder:
            for session in _finished(home, settings, request, folder):
                if time.monotonic() > deadline or refusals >= _MAX_REFUSALS:
                    break
                try:
                    summary = _summary_of(_material(home, settings, session), narrator, outcome.warnings)
                except ReplicatorError as error:
                    if not error.kind.startswith("model"):
                        raise
                    outcome.failure = error
                    refusals += 1 if error.kind == "model-refused" else _MAX_REFUSALS
                    continue
                outcome.written += [summary] if summary else []
                if not request.dry:
                    folder.add(_public_id(session.id), summary, at_once=narrator is not None)
    return outcome


def _finished(home: Home, settings: Settings, request: SummaryRequest, folder: SummaryFolder) -> list[SessionRow]:
    """The sessions to write, newest first. Only the owner's go where the repo gets them."""
    with open_state(home) as db:
        if db is None:
            return []
        audience = Audience(home, db, settings.digest)
        sessions = (
            db.session(session_id)
            for session_id, platform in db.platforms_by_session().items()
            if request.filters.wants_platform(platform)
            and session_id not in folder.done
            and _public_id(session_id) not in folder.done
        )
        wanted = [
            session
            for session in sessions
            if session and session.ended_at is not None and request.filters.wants(session)
            if session.source in AUTOMATED or not audience.automated(session)
            if not folder.syncs or audience.admits(audience.chat(session)) is Admission.COUNTS
        ]
    return sorted(wanted, key=lambda session: -session.started_at)


def _material(home: Home, settings: Settings, session: SessionRow) -> _Material:
    """Read on its own for each session: a snapshot held while a model thinks would make Hermes' WAL grow."""
    with open_state(home) as db:
        messages = db.transcript(session.id) if db else []
        inherited = db.transcript(session.parent_session_id) if db and session.parent_session_id else []
        names = Audience(home, db, settings.digest).names(session) if db else set()
    redactor = Redactor(Cleaner(home), names)
    return _Material(session, messages, all_turns(messages, inherited), calls_in(messages, inherited), redactor)


def _summary_of(material: _Material, narrator: SummaryModel | None, warnings: list[str]) -> Summary | None:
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
        return narrator.completed(summary, messages, calls, redactor) if narrator else summary
    except BadReply as fault:
        warnings.append(f"the model's reply for {summary.session_id} was not used: {fault}")
        return summary


def _public_id(session_id: str) -> str:
    """An API client chooses its own ids, and may have put an address, a number or a key in one."""
    plain = re.fullmatch(r"[\w.-]{1,100}", session_id, re.ASCII) and not re.search(
        r"(?<![0-9a-f])\d{10,15}\b", session_id
    )
    return (
        session_id if plain and mask(session_id) == session_id else hashlib.sha256(session_id.encode()).hexdigest()[:24]
    )
