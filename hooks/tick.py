"""`tick`: the periodic job. Hermes sends any output, and any failing exit code, to its person's phone."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace

from replicator.cli.reply import Block, Line, Reply
from replicator.system.errors import ReplicatorError
from replicator.system.words import utc_minute
from replicator.unattended.tick import Failure, Ticked, tick

EXAMPLES = """
  hermes-replicator tick
  hermes-replicator tick --json
"""


def configure(parser: ArgumentParser) -> None:
    """What it runs is a setting, tick.mode, since a scheduler passes no options."""


def run(args: Namespace) -> Reply:
    now = time.time()
    ticked = tick(args.home, now, dry_run=args.dry_run, heard=_is_heard())
    watched = args.dry_run or sys.stderr.isatty()
    blocks = _preview(ticked) if args.dry_run else _news(ticked)
    if due := [each for each in ticked.failures if each.due or (watched and each.error.kind != "busy")]:
        raise _error(due, blocks, now)
    data = {
        **(ticked.report.data() if ticked.report else {}),
        "skipped": ticked.skipped or None,
        "pause_timed_out": ticked.timed_out is not None,
        "banks": ticked.banks.data() if ticked.banks else None,
        "failures": [{"step": f.step, "kind": f.error.kind, "message": f.error.message} for f in ticked.failures],
    }
    return Reply(data, blocks)


def _is_heard() -> bool:
    try:
        return not all(os.path.samestat(os.fstat(s.fileno()), os.stat(os.devnull)) for s in (sys.stdout, sys.stderr))
    except (OSError, ValueError):
        return True


def _news(ticked: Ticked) -> list[Block]:
    blocks: list[Block] = []
    if ticked.timed_out:
        text = (
            f"No post-deploy followed the pre-deploy of {utc_minute(ticked.timed_out.since)}. The pause has timed out."
        )
        blocks.append(Line(text, "warning", True))
    if ticked.news:
        from replicator.cli.report_lines import differences, problems

        blocks += [*problems(ticked.news), *differences(ticked.news)]
    return blocks + [Line(f"held: {reason}", "warning", True) for reason in ticked.bank_news]


def _preview(ticked: Ticked) -> list[Block]:
    from replicator.cli.report_lines import account

    return account(ticked.report) if ticked.report else [f"Would do nothing: {ticked.skipped}."] * bool(ticked.skipped)


def _error(due: list[Failure], news: list[Block], now: float) -> ReplicatorError:
    """One error that carries all there is to say, since none of it is said again."""
    first, *others = due
    lines = [f"The {first.step} step has failed since {utc_minute(first.since)}."] * (first.since < now)
    lines += [first.error.state, *(f"also failed: {each.step}: {each.error.message}" for each in others)]
    lines += [block.text if isinstance(block, Line) else str(block) for block in news]
    state = "\n".join(filter(None, lines))
    return ReplicatorError(first.error.message, hint=first.error.hint, state=state, kind=first.error.kind)
