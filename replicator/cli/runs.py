"""The log of unattended runs: what goes into it, and `log --runs`. An idle run comes here, so imports are late."""

import time
from collections.abc import Sequence

from replicator.cli import output
from replicator.cli.reply import Block, Line, Reply
from replicator.home import Home
from replicator.system.errors import BusyError, ReplicatorError
from replicator.system.words import ago


def keep(home: Home, command: str, outcome: Reply | ReplicatorError) -> None:
    """Log what needed a person, what failed and what moved. A run with none of these leaves no entry."""
    if isinstance(outcome, BusyError):
        return
    said: Sequence[Block]
    if isinstance(outcome, ReplicatorError):
        code, said, account, failed = outcome.exit_code, output.error_lines(outcome), "", []
    else:
        code, said, account = outcome.code, outcome.urgent, outcome.data.get("account", "")
        failures = outcome.data.get("failures", ())
        failed = [f"{each['step']}: {each['message']}" for each in failures if each["kind"] != "busy"]
    if said or account or failed:
        from replicator.unattended.run_log import LoggedRun, log_run

        said_text, failed_text = (output.as_text(blocks).strip() for blocks in (said, failed))
        log_run(home, LoggedRun(time.time(), command, code, account, said_text, failed_text))


def reply_for_log(home: Home, limit: int) -> Reply:
    """The newest `limit` runs, or all for 0."""
    from replicator.cli.formatting import moment
    from replicator.engine.health import Work, last_done
    from replicator.unattended.run_log import logged_runs

    runs, last_tick = logged_runs(home.require())[::-1], last_done(home, Work.TICK)
    shown = runs[: limit or None]
    blocks: list[Block] = [f"last unattended tick: {ago(last_tick.at) if last_tick else 'never'}"]
    for run in shown:
        parts = [moment(run.at), run.command, run.account]
        if run.exit_code:
            parts.append(f"exit {run.exit_code}")
        if run.times > 1:
            parts.append(f"({run.times:,} times)")
        blocks.append(Line("  ".join(filter(None, parts)), "heading"))
        blocks += [f"  {line}" for line in run.said.splitlines()]
        if run.failed:
            blocks.append(Line(f"  failed: {run.failed}", "quiet"))
    if not runs:
        blocks.append("No unattended run has said or moved anything.")
    if older := len(runs) - len(shown):
        blocks.append(Line(f"and {older:,} older; -n 0 shows all", "quiet"))
    return Reply({"last_tick": last_tick and last_tick.at, "runs": [run._asdict() for run in shown]}, blocks)
