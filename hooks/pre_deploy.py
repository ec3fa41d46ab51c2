"""`pre-deploy`: exit code 0 says that this machine may be destroyed.

This file has only the arguments and the wording. The work is in `replicator/unattended/pre_deploy.py`.
"""

import time
from argparse import ArgumentParser, Namespace

from replicator.cli.banks import lines as bank_lines
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import account
from replicator.cli.verify import lost_lines
from replicator.live.account import in_words
from replicator.operations.addresses import words_to_join
from replicator.system.errors import DONE, FAILED
from replicator.system.hints import command
from replicator.system.words import utc_minute
from replicator.unattended.pre_deploy import PreDeployResult, cancel, pre_deploy

EXAMPLES = """
  hermes-replicator pre-deploy && ./deploy.sh
  hermes-replicator pre-deploy --cancel
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--allow-local", action="store_true", help="the remote on this machine survives the deploy")
    parser.add_argument("--cancel", action="store_true", help="the deploy is off: end the pause, and save nothing")


def run(args: Namespace) -> Reply:
    if args.cancel:
        return _cancel(args)
    saved = pre_deploy(args.home, time.time(), dry_run=args.dry_run, allow_local=args.allow_local)
    data = {
        **saved.report.data(),
        "safe": saved.code == DONE and not args.dry_run,
        "secrets_not_saved": saved.secrets,
        "not_saved": [item.data() for item in saved.not_saved],
        "sealed": saved.sealed,
        "banks": saved.banks.data(),
        "warnings": saved.warnings,
        "unsaved": saved.held,
        "lost": [each.data() for each in saved.lost],
        "failed": [*saved.failed, *saved.banks.failed],
        "paused_until": saved.pause and saved.pause.until,
    }
    return Reply(data, [*_findings(saved), *_verdict(saved)], saved.code)


def _cancel(args: Namespace) -> Reply:
    found = cancel(args.home, dry_run=args.dry_run)
    ended = "Would end the pause." if args.dry_run else "The pause has ended."
    return Reply({"cancelled": found, "dry_run": args.dry_run}, [ended if found else "There is no pause."])


def _findings(saved: PreDeployResult) -> list[Block]:
    return [
        *account(saved.report),
        *bank_lines(saved.banks),
        *(f"sealed: {name}" for name in saved.sealed),
        *(Line(f"secrets not saved, in {p}: {', '.join(keys)}", "warning", True) for p, keys in saved.secrets.items()),
        *(Line(f"not saved, {text}", "warning", True) for text in in_words(saved.not_saved)),
        *(Line(f"warning: {text}", "warning", True) for text in saved.warnings),
        *(Line(f"held: {text}", "warning", True) for text in saved.held),
        *lost_lines(saved.lost),
        *(Line(f"failed: {text}", "bad", True) for text in saved.failed),
    ]


def _verdict(saved: PreDeployResult) -> list[Block]:
    if saved.code == FAILED:
        return [Line("Do not deploy: this home is not safely saved.", "bad", True)]
    blocks: list[Block] = []
    if saved.code != DONE:
        blocks.append(Line("What is listed above is not saved, and a deploy could lose it.", "warning", True))
    elif not saved.report.dry_run:
        blocks.append(
            Line(f"Saved: the remote has commit {(saved.report.tip or '')[:12]}, and a trial rebuild matches.", "good")
        )
    if saved.pause:
        blocks.append(f"tick is paused until post-deploy, or until {utc_minute(saved.pause.until)}.")
        blocks.append(f"After the deploy: {command('post-deploy', *words_to_join(saved.settings))}")
    return blocks
