"""Puts a note into a live session through the gateway.

The request is a full agent turn, so it is sent once. Whatever the gateway answers, state.db says whether the note
arrived.
"""

from typing import NamedTuple
from urllib.parse import quote

from replicator.context.audience import AUTOMATED, Admission, Audience
from replicator.context.hermes_config import HermesConfig
from replicator.context.statedb import SessionRow, StateDb, json_object, open_state
from replicator.context.turns import HANDOFF_PREFIX
from replicator.context.web import JsonAnswer, NoAnswer, checked_address, post
from replicator.home import Home
from replicator.settings.context import Digest
from replicator.system.errors import ReplicatorError
from replicator.system.hints import command

_NOT_SENT = "Nothing was sent."
_REFUSALS = {
    401: "the gateway runs with another API_SERVER_KEY; restart it, or check --home",
    404: "hand-off needs Hermes 0.15 or later, and a gateway that runs on this home",
    405: "hand-off needs Hermes 0.15 or later",
    429: "the gateway is busy; send the note again later",
}


class Gateway(NamedTuple):
    url: str
    key: str


class Delivery(NamedTuple):
    session_id: str
    message_id: int | None
    """The note's row in state.db, if it is there."""
    reply: str | None
    trouble: str = ""


def worded(text: str) -> str:
    """The note as it is sent: the user's text, after an instruction not to act on it."""
    return (
        f"{HANDOFF_PREFIX} from another conversation. Record this, do not act on it: use no tools and start no task. "
        f"Acknowledge it in one short sentence.]\n\n{text.strip()}"
    )


def find_gateway(home: Home, url: str = "") -> Gateway:
    """Where the home's API server listens. As in Hermes, variables come before config.yaml."""
    config = HermesConfig(home)
    key, host, port = (
        home.secret(f"API_SERVER_{name.upper()}")
        or config.text(f"platforms.api_server.extra.{name}")
        or config.text(f"gateway.platforms.api_server.extra.{name}")
        for name in ("key", "host", "port")
    )
    if not key:
        raise ReplicatorError(
            "the gateway's API server has no key, so it is off",
            hint=f"set API_SERVER_ENABLED=true and API_SERVER_KEY in {home.root / '.env'}, and restart the gateway",
            state=_NOT_SENT,
            kind="no-gateway",
        )
    # A server that listens on every address is reached on this machine's own.
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if ":" in host:
        host = f"[{host}]"
    url = url or f"http://{host}:{port or 8642}"
    return Gateway(checked_address(url, "the gateway's address"), key)


def find_session(home: Home, settings: Digest, to: str) -> SessionRow:
    """The open session with this id, or the owner's latest direct chat on this platform."""
    with open_state(home) as db:
        if db is None:
            raise _no_session(f"{home.root} has no sessions yet")
        audience = Audience(home, db, settings)
        session = db.session(to)
        return _continued(db, audience, session) if session else _latest_on(db, audience, to.lower())


def deliver(home: Home, gateway: Gateway, session_id: str, note: str, seconds: float) -> Delivery:
    """Raises only if the note is not in the session."""
    with open_state(home) as db:
        last_row = db.last_message_id() if db else 0
    url = f"{gateway.url}/api/sessions/{quote(session_id, safe='')}/chat"
    try:
        answer = post(url, {"message": note}, gateway.key, seconds)
    except NoAnswer as failure:
        if not failure.sent:
            raise ReplicatorError(
                f"the gateway at {gateway.url} cannot be reached: {failure}",
                hint="start it with: hermes gateway run",
                state=_NOT_SENT,
                kind="no-gateway",
            ) from None
        return _without_reply(home, session_id, note, last_row, str(failure))
    if 300 <= answer.status < 500:
        raise _refused(answer)
    reply = json_object(answer.body.get("message")).get("content")
    if answer.status != 200 or not isinstance(reply, str):
        return _without_reply(home, session_id, note, last_row, f"the gateway gave no reply ({answer.error})")
    session_id = str(answer.body.get("session_id") or session_id)
    return Delivery(session_id, _row_of(home, session_id, note, last_row), reply)


def _without_reply(home: Home, session_id: str, note: str, last_row: int, trouble: str) -> Delivery:
    """The gateway gave no reply, but may have taken the note. state.db decides."""
    row = _row_of(home, session_id, note, last_row)
    if row is None:
        raise ReplicatorError(
            trouble,
            state="The note is not in state.db yet, but the turn may still be running. It was not sent again.",
            hint=f"look at the session before you repeat it: hermes sessions export - --session-id {session_id}",
            kind="unconfirmed",
        )
    return Delivery(session_id, row, None, trouble)


def _row_of(home: Home, session_id: str, note: str, after: int) -> int | None:
    with open_state(home) as db:
        rows = db.user_messages_after(after) if db else []
    return next((row for row, session, text in rows if session == session_id and note in text), None)


def _continued(db: StateDb, audience: Audience, session: SessionRow) -> SessionRow:
    """The session itself if it is open, else the one that continues it: compression ends one and starts a child."""
    visited = {session.id}
    while session.ended_at is not None:
        children = db.children(session.id) if session.end_reason == "compression" else []
        children = [child for child in children if child.id not in visited and not audience.automated(child)]
        if not children:
            raise _no_session(f"session {session.id} has ended, so nobody would see the note")
        session = max(children, key=lambda child: child.started_at)
        visited.add(session.id)
    return session


def _latest_on(db: StateDb, audience: Audience, platform: str) -> SessionRow:
    sessions = [] if platform in AUTOMATED else db.open_on(platform)
    admissions = {session: audience.admission(session) for session in sessions if not audience.chat(session).group}
    owned = [session for session, admission in admissions.items() if admission is Admission.COUNTS]
    if owned:
        return max(owned, key=db.last_activity)
    if Admission.CROWDED in admissions.values():
        raise _no_session(f"several people have direct chats on {platform}; give a session id, or set digest.users")
    if Admission.SKIPPED in admissions.values():
        raise _no_session(f"{platform} is named in digest.skip; give a session id")
    raise _no_session(f"{platform} is neither a session id nor a platform with an open direct chat of yours")


def _no_session(message: str) -> ReplicatorError:
    hint = f"list recent sessions with: {command('digest', '--check')}"
    return ReplicatorError(message, hint=hint, state=_NOT_SENT, kind="no-session")


def _refused(answer: JsonAnswer) -> ReplicatorError:
    return ReplicatorError(
        f"the gateway refused the note ({answer.error})",
        hint=_REFUSALS.get(answer.status, "see the gateway's log with: hermes logs gateway"),
        state="The session was not changed.",
        kind="refused",
    )
