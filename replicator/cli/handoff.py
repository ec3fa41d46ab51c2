"""`handoff`: put a note into a live session."""

import argparse
import sys

from replicator.cli.reply import Block, Line, Reply
from replicator.context.handoff import Delivery, deliver, find_gateway, find_session, worded
from replicator.settings.fields import Duration
from replicator.settings.file import load_settings
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError

EXAMPLES = """
  hermes-replicator handoff --to telegram "The release moved to Friday."
  hermes-replicator handoff --to 20260105_091500_ab12cd - < notes.txt
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="+", help="the note, or - to read it from standard input")
    parser.add_argument("--to", metavar="PLATFORM|SESSION", required=True, help="your latest chat there, or an id")
    parser.add_argument("--url", default="", help="the gateway's API server (default: from .env and config.yaml)")
    parser.add_argument("--timeout", metavar="TIME", default="5m", help="how long to wait for the reply (default: 5m)")


def run(args: argparse.Namespace) -> Reply:
    note, seconds = worded(_text(args.text)), _seconds(args.timeout)
    session = find_session(args.home, load_settings(args.home.require()).digest, args.to)
    gateway = find_gateway(args.home, args.url)
    data = {"session_id": session.id, "platform": session.source, "note": note, "dry_run": args.dry_run}
    if args.dry_run:
        # A message to the gateway cannot be pretended.
        return Reply(data, [f"Would send to {session.source} session {session.id} through {gateway.url}:", note])
    delivery = deliver(args.home, gateway, session.id, note, seconds)
    confirmed = delivery.message_id is not None
    data |= {
        "session_id": delivery.session_id,
        "confirmed": confirmed,
        "message_id": delivery.message_id,
        "reply": delivery.reply,
        "posted_to_chat": False,
    }
    return Reply(data, _blocks(delivery, session.source), DONE if confirmed else NEEDS_PERSON)


def _blocks(delivery: Delivery, platform: str) -> list[Block]:
    where = f"{platform} session {delivery.session_id}"
    if delivery.message_id is None:
        text = f"The gateway answered, but state.db does not show the note in {where}. Look there before you repeat it."
        blocks: list[Block] = [Line(text, "bad", urgent=True)]
    else:
        blocks = [Line(f"The note is in {where} (row {delivery.message_id} of state.db).", "good")]
    if delivery.reply is None:
        return [*blocks, Line(f"warning: {delivery.trouble}. Do not send the note again.", "warning", urgent=True)]
    return [*blocks, f"Reply: {delivery.reply}", Line("The reply is not posted to the chat.", "quiet")]


def _text(words: list[str]) -> str:
    try:
        data = sys.stdin.buffer.read() if words == ["-"] else " ".join(words).encode("utf-8", "surrogateescape")
        text = decode(data)
    except Unreadable as error:
        raise UsageError(f"the note cannot be read: {error}") from None
    if not text.strip():
        raise UsageError("the note is empty", hint='give it as TEXT, such as: handoff --to telegram "Back at 5."')
    return text


def _seconds(text: str) -> int:
    try:
        return Duration.parse(f"{text}s" if text.isdecimal() else text)
    except ValueError as expected:
        raise UsageError(f"--timeout must be {expected}") from None
