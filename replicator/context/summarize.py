"""Writes each finished session once: a digest in digests/ and a record in data/sessions.jsonl.

Hermes never ends a one-shot chat or most gateway chats, so a session also counts as finished once it has gone quiet.
If it goes on afterwards, the rest gets a summary of its own.

A digest that exists is never rewritten, and records are only added, so edits by hand survive. The digest is written
before its record, so a run that is interrupted between them is finished by the next.
"""

import hashlib
import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from replicator.context.audience import AUTOMATED, Admission, Audience
from replicator.context.cleaning import Cleaner
from replicator.context.extraction import Call, calls_in, extract
from replicator.context.redaction import Redactor
from replicator.context.state_files import locked
from replicator.context.statedb import Message, SessionRow, StateDb, open_state
from replicator.context.summary import PART, Summary
from replicator.context.summary_folder import SummaryFolder
from replicator.context.summary_model import BadReply, ModelError, SummaryModel
from replicator.context.turns import Turn, all_turns
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.strategies.text.secrets import mask
from replicator.system import dry_run
from replicator.system.errors import BusyError, ReplicatorError

IDLE = 6 * 3600
"""Shorter than a night, so that a chat which is used every day has a summary of each."""
_DUE_SECONDS = 45
_MAX_REFUSALS = 5


class Filters(NamedTuple):
    since: float = float("-inf")
    until: float = float("inf")
    platforms: Sequence[str] = ()
    models: Sequence[str] = ()

    def wants_platform(self, platform: str) -> bool:
        return platform in self.platforms if self.platforms else platform not in AUTOMATED

    def wants(self, session: SessionRow, start: float) -> bool:
        return self.since <= start <= self.until and self._wants_model(session.model or "")

    def _wants_model(self, model: str) -> bool:
        """A pattern may name the model with or without its provider."""
        if not self.models:
            return True
        names = (model.lower(), model.lower().rpartition("/")[2])
        return any(fnmatchcase(name, wanted.lower()) for name in names for wanted in self.models)


class Skipped(StrEnum):
    ACTIVE = "still active"
    EMPTY = "empty"
    AUTOMATED = "automated"
    FILTERED = "outside the filters"
    NOT_THE_OWNERS = "not the owner's chat"
    WAITING = "left for the next run"


class SummaryRequest(NamedTuple):
    out: Path | None = None
    """The folder to write to. `None` is the home's own, which syncs."""
    filters: Filters = Filters()
    use_model: bool = True
    seconds: float = float("inf")
    """After this long, the remaining sessions are left for the next run."""
    idle: float = IDLE
    """An open session is summarized once it has been silent for this long."""


@dataclass
class SummaryReport:
    folder: Path
    written: list[Summary] = field(default_factory=list)
    skipped: Counter[Skipped] = field(default_factory=Counter)
    """Without the sessions that had their summary already."""
    warnings: list[str] = field(default_factory=list)
    failure: ReplicatorError | None = None
    """Why the model left sessions for a later run."""


class _Part(NamedTuple):
    """What has no summary yet of a session: all of it, or what came `after` the last summary."""

    session: SessionRow
    after: float
    start: float
    until: float | None
    """The time of its last message, if the session is open."""

    @property
    def name(self) -> str:
        name = _public_id(self.session.id)
        if self.after == -math.inf:
            return name
        return f"{name}{PART}{datetime.fromtimestamp(self.start, UTC):%Y%m%dT%H%M%S.%f}"

    def holds(self, at: float) -> bool:
        return self.after < at and (self.until is None or at <= self.until)


class _Material(NamedTuple):
    part: _Part
    messages: list[Message]
    turns: list[Turn]
    calls: list[Call]
    redactor: Redactor


def summarize_due(home: Home, settings: Settings, *, last_chance: bool = False) -> None:
    """Summarize new sessions into the home, if the settings opt in. A backlog is spread over several calls.

    Raises `ReplicatorError` if the model fails; those sessions wait for the next call. With `last_chance`, as
    before a deploy, even an active session is written, and without the model if that does not get to it.
    """
    if not settings.summaries.sync:
        return
    idle = -math.inf if last_chance else IDLE
    try:
        failure = summarize(home, settings, SummaryRequest(seconds=_DUE_SECONDS, idle=idle)).failure
    except BusyError:
        failure = None
    except ReplicatorError as error:
        failure = error
    if last_chance:
        summarize(home, settings, SummaryRequest(use_model=False, idle=idle))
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
        parts = _to_summarize(home, settings, request, folder, report.skipped)
        report.skipped[Skipped.WAITING] = len(parts)
        for part in parts:
            if time.monotonic() > deadline:
                break
            try:
                summary = _summary_of(_material(home, settings, part), model, report.warnings)
            except ModelError as error:
                report.failure = error
                refusals += 1
                # The model may refuse one session, say for its length, and still take the next.
                if error.about_the_session and refusals < _MAX_REFUSALS:
                    continue
                break
            if summary:
                report.written.append(summary)
            else:
                report.skipped[Skipped.EMPTY] += 1
            report.skipped[Skipped.WAITING] -= 1
            # What a model wrote was paid for, so it is stored at once.
            folder.add(part.name, summary, part.until, at_once=model is not None)
    return report


def _to_summarize(
    home: Home, settings: Settings, request: SummaryRequest, folder: SummaryFolder, skipped: Counter[Skipped]
) -> list[_Part]:
    """What is finished and has no summary yet, newest first. The rest is counted in `skipped`."""
    parts = []
    with open_state(home) as db:
        if db is None:
            return []
        audience = Audience(home, db, settings.digest)
        for session_id, platform in db.platforms_by_session().items():
            if not request.filters.wants_platform(platform):
                skipped[Skipped.FILTERED if request.filters.platforms else Skipped.AUTOMATED] += 1
            elif part := _new_part(db, session_id, folder):
                if why := _why_not(part, request, audience, folder):
                    skipped[why] += 1
                else:
                    parts.append(part)
    return sorted(parts, key=lambda part: -part.start)


def _new_part(db: StateDb, session_id: str, folder: SummaryFolder) -> _Part | None:
    # Most ids are their own public id, and trying that first saves the work of checking them.
    name = session_id if session_id in folder.covered else _public_id(session_id)
    after = folder.covered.get(name, -math.inf)
    resumed = db.first_activity_after(session_id, after) if math.isfinite(after) else None
    if name in folder.covered and resumed is None:
        return None
    if (session := db.session(session_id)) is None:
        return None
    until = db.last_activity(session) if session.ended_at is None else None
    return _Part(session, after, session.started_at if resumed is None else resumed, until)


def _why_not(part: _Part, request: SummaryRequest, audience: Audience, folder: SummaryFolder) -> Skipped | None:
    session = part.session
    if not request.filters.wants(session, part.start):
        return Skipped.FILTERED
    # An automated platform gets this far only if it was asked for by name. On any other, subagents are left out.
    if session.source not in AUTOMATED and audience.automated(session):
        return Skipped.AUTOMATED
    # Only the owner's sessions go where the repo gets them.
    if folder.syncs and audience.admits(audience.chat(session)) is not Admission.COUNTS:
        return Skipped.NOT_THE_OWNERS
    if part.until is not None and time.time() - part.until < request.idle:
        return Skipped.ACTIVE
    return None


def _material(home: Home, settings: Settings, part: _Part) -> _Material:
    """state.db is opened anew for each session. Kept open while a model thinks, it would make Hermes' WAL grow."""
    session = part.session
    with open_state(home) as db:
        transcript = db.transcript(session.id) if db else []
        inherited = db.transcript(session.parent_session_id) if db and session.parent_session_id else []
        names = Audience(home, db, settings.digest).names(session) if db else set()
    messages = [message for message in transcript if part.holds(message.at)]
    # A compaction copies rows that an earlier summary has covered.
    inherited += (message for message in transcript if message.at <= part.after and message.archived)
    redactor = Redactor(Cleaner(home), names)
    return _Material(part, messages, all_turns(messages, inherited), calls_in(messages, inherited), redactor)


def _summary_of(material: _Material, model: SummaryModel | None, warnings: list[str]) -> Summary | None:
    """`None` for a session in which nothing happened."""
    part, messages, turns, calls, redactor = material
    session = part.session
    if not turns and not calls:
        return None
    folder = PureWindowsPath(redactor.line(session.git_repo_root or session.cwd or "", 1000)).name
    summary = Summary(
        part.name,
        part.start,
        platform=redactor.line(session.source, 100),
        model=redactor.line(session.model or "", 100),
        model_provider=redactor.line(session.billing_provider or "", 100),
        project="" if folder in ("[user]", "root") else folder,
        lists=extract(turns, calls, redactor),
        until=part.until,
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
