"""`init --rejoin --purged`: carry on after a purge."""

from argparse import Namespace

from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import account
from replicator.engine.session import PERSON_WAIT, Session
from replicator.operations.encryption import encrypt_history
from replicator.operations.purged import Rejoined, rejoin_purged
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command
from replicator.system.words import listed


def after_purge(args: Namespace) -> Reply:
    others = ("remote", "name", "branch", "subdir", "key_file", "follows", "receive_only")
    if not (args.rejoin and args.purged) or args.encrypt or any(getattr(args, name) is not None for name in others):
        raise UsageError("--purged goes with --rejoin alone", hint=f"run {command('init', '--rejoin', '--purged')}")
    with Session(args.home, PERSON_WAIT, dry_run=args.dry_run) as session:
        if args.history is not None:
            encrypt_history(session, args.history)
        rejoined, settings = rejoin_purged(session), session.settings
    doubts = _doubts(rejoined)
    joined, discarded = ("Would rejoin", "discard") if args.dry_run else ("Rejoined", "discarded")
    blocks: list[Block] = [
        Line(f"{joined} {settings.remote} as {settings.name}, and {discarded} the undo data, logs and cache.", "good")
    ]
    blocks += [Line(message, urgent=True) for message in rejoined.messages]
    if rejoined.report:
        blocks += account(rejoined.report, can_undo=False)
    blocks += [Line(doubt, "warning", urgent=True) for doubt in doubts]
    data = {name: getattr(settings, name) for name in ("name", "remote", "branch", "subdir")}
    data |= {
        "settings": str(args.home.settings_file),
        "dry_run": args.dry_run,
        "messages": [*rejoined.messages, *doubts],
        "received": rejoined.report and rejoined.report.data(),
    }
    return Reply(data, blocks, NEEDS_PERSON if doubts else DONE)


def _doubts(rejoined: Rejoined) -> list[str]:
    """Where the text may still be, and be sent from."""
    if rejoined.report is None:
        return [
            "The new history lacks the last commit that this home synced, so it joined anew.",
            f"What it has of the text would be sent again. Before the next sync, check: {command('diff')}",
        ]
    doubts = []
    if rejoined.own:
        doubts.append(f"This machine's own version still has the text, and would be sent: {listed(rejoined.own, 5)}.")
    if rejoined.report.needs_person:
        doubts.append("A conflict or a held unit keeps its earlier text in state.json. Settle it, and run this again.")
    return doubts
