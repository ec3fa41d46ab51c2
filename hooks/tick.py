"""`tick`: the periodic job. Hermes sends any output, and any failing exit code, to its person's phone.

This file has only the arguments and the wording. The work is in `replicator/unattended/tick.py`.
"""

import os
import sys
import time
from argparse import ArgumentParser, Namespace

from replicator.cli.reply import Block, Line, Reply
from replicator.engine.health import Work, record_done
from replicator.system.console import is_terminal
from replicator.system.errors import ReplicatorError
from replicator.system.words import utc_minute
from replicator.unattended.tick import PING, StepFailure, TickResult, tick

EXAMPLES = """
  hermes-replicator tick
  hermes-replicator tick --json
"""


def configure(parser: ArgumentParser) -> None:
    """What it runs is a setting, tick.mode, since a scheduler passes no options."""


def run(args: Namespace) -> Reply:
    now, heard, by_hand = time.time(), is_heard(), args.dry_run or is_terminal(sys.stderr)
    ticked = tick(args.home, now, dry_run=args.dry_run, heard=heard)
    if heard and not by_hand:
        record_done(args.home, Work.TICK)  # Neither a person's tick nor the plugin's shows that a scheduler fires.
    return reply_for(ticked, now, dry_run=args.dry_run, watched=by_hand)


def reply_for(ticked: TickResult, now: float, *, dry_run: bool = False, watched: bool = False) -> Reply:
    """Raises `ReplicatorError` if it is time to report a failure."""
    blocks = _preview(ticked) if dry_run else _news(ticked)
    due = _to_report(ticked.failures, watched=watched)
    for missed in (failure.error for failure in due if failure.step == PING):
        blocks += [Line(f"warning: {missed.message}", "warning", True), Line(f"hint: {missed.hint}", "", True)]
    if failed := [failure for failure in due if failure.step != PING]:
        raise _error(failed, blocks, now)
    data = {
        **(ticked.report.data() if ticked.report else {}),
        "skipped": ticked.skipped or None,
        "pause_timed_out": ticked.timed_out is not None,
        "banks": ticked.banks.data() if ticked.banks else None,
        "failures": [{"step": f.step, "kind": f.error.kind, "message": f.error.message} for f in ticked.failures],
        "fleet": ticked.fleet_news,
        "recovered": list(ticked.recovered),
    }
    return Reply(data, blocks)


def _to_report(failures: list[StepFailure], *, watched: bool) -> list[StepFailure]:
    """A person who is watching is told of a failure at once, unless it is only that another run has the lock."""
    return [failure for failure in failures if failure.due or (watched and failure.error.kind != "busy")]


def is_heard() -> bool:
    """Whether the output goes anywhere but the null device."""
    try:
        return not all(os.path.samestat(os.fstat(s.fileno()), os.stat(os.devnull)) for s in (sys.stdout, sys.stderr))
    except (OSError, ValueError):
        return True


def _news(ticked: TickResult) -> list[Block]:
    blocks: list[Block] = [
        Line(f"The {step} step works again. It had failed since {utc_minute(since)}.", "good", True)
        for step, since in ticked.recovered.items()
    ]
    if ticked.timed_out:
        text = (
            f"No post-deploy followed the pre-deploy of {utc_minute(ticked.timed_out.since)}. The pause has timed out."
        )
        blocks.append(Line(text, "warning", True))
    if ticked.news:
        # Imported late for start-up time: an idle tick has nothing to word.
        from replicator.cli.report_lines import differences, problems

        blocks += [Line(message, "", True) for message in ticked.news.messages]
        blocks += [*problems(ticked.news), *differences(ticked.news)]
    blocks += [Line(line, "", True) for line in ticked.fleet_news]
    return blocks + [Line(f"held: {reason}", "warning", True) for reason in ticked.bank_news]


def _preview(ticked: TickResult) -> list[Block]:
    from replicator.cli.report_lines import account

    if ticked.report:
        return account(ticked.report)
    return [f"Would do nothing: {ticked.skipped}."] if ticked.skipped else []


def _error(due: list[StepFailure], news: list[Block], now: float) -> ReplicatorError:
    """One error that carries all there is to say, since none of it is said again."""
    first, *others = due
    lines = []
    if first.since < now:
        lines.append(f"The {first.step} step has failed since {utc_minute(first.since)}.")
    lines += [first.error.state, *(f"also failed: {each.step}: {each.error.message}" for each in others)]
    lines += [block.text if isinstance(block, Line) else str(block) for block in news]
    state = "\n".join(filter(None, lines))
    return ReplicatorError(first.error.message, hint=first.error.hint, state=state, kind=first.error.kind)
