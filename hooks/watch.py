"""`watch`: stay running, and tick within seconds of a write.

This file has only the arguments, the signals and the wording. The work is in `replicator/unattended/watch.py`.
"""

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from replicator.cli import output, runs
from replicator.cli.reply import SHOWN, Block, Line, Reply
from replicator.hooks import tick
from replicator.settings.fields import Duration
from replicator.system.errors import ReplicatorError, UsageError
from replicator.system.hints import see_help

if TYPE_CHECKING:
    from replicator.unattended.watch import Turn, Watch

EXAMPLES = """
  hermes-replicator watch
  hermes-replicator watch --every 10s --home /opt/data
  hermes-replicator schedule install --watch
"""

_SECONDS_TO_FINISH = 7
"""A container is killed 10 seconds after it was asked to stop."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--every", metavar="TIME", default="1m", help="how often to ask the remote (default: 1m)")


def run(args: Namespace) -> Reply:
    from replicator.unattended.watch import Watch  # Completion loads every command, and need not load watchfiles.

    every = _interval(args.every)
    if args.dry_run:
        return tick.run(args)
    watch, screen = Watch(args.home, every, heard=tick.is_heard()), _Screen(args)
    with suppress(KeyboardInterrupt), _stopped_by_signals(watch):
        screen.say([Line(f"Watching {args.home.root}, and asking the remote every {every}.", "quiet")])
        for turn in watch.turns():
            screen.show(turn)
    return SHOWN


def _interval(text: str) -> Duration:
    try:
        every = Duration.parse(text)
    except ValueError as expected:
        raise UsageError(f"--every must be {expected}", hint=see_help("watch")) from None
    if not every:
        raise UsageError("--every must be at least 1s", hint=see_help("watch"))
    return every


@contextmanager
def _stopped_by_signals(watch: "Watch") -> Iterator[None]:
    """The first signal lets the tick finish. A second one, or a remote that hangs, cuts it short, which is safe."""

    def stop(*_: object) -> None:
        if watch.stopping:
            raise KeyboardInterrupt
        watch.stopping = True
        if sys.platform != "win32":
            signal.alarm(_SECONDS_TO_FINISH)

    numbers = [signal.SIGTERM, signal.SIGINT]
    if sys.platform != "win32":
        numbers.append(signal.SIGALRM)
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.alarm(0)
        for number, handler in before.items():
            signal.signal(number, handler)


class _Screen:
    """Says what a tick would, and a line for what moved. What lasts is said when it begins, and not at every tick."""

    def __init__(self, args: Namespace) -> None:
        self._home, self._json, self._quiet = args.home, args.json, args.quiet
        self._blind = False
        self._stopped_by = ""
        """The kind of the error that keeps ticks from starting."""
        self._failing: set[str] = set()

    def show(self, turn: "Turn") -> None:
        if turn.blind and not self._blind:
            self._report(_blindness(turn.blind))
        self._blind = bool(turn.blind)
        if isinstance(turn.outcome, ReplicatorError):
            if turn.outcome.kind != self._stopped_by:
                self._report(turn.outcome)
            self._stopped_by = turn.outcome.kind
            return
        if self._stopped_by and not turn.outcome.skipped:
            self._stopped_by = ""
            self._report(Reply({"recovered": ["watch"]}, [Line("The home syncs again.", "good", True)]))
        failures = {each.step: each.error.message for each in turn.outcome.failures if each.error.kind != "busy"}
        new = [Line(f"will try again: {text}", "quiet") for step, text in failures.items() if step not in self._failing]
        if not turn.outcome.skipped:
            self._failing = set(failures)
        try:
            reply = tick.reply_for(turn.outcome, turn.at)
        except ReplicatorError as error:
            self._report(error)
            return
        account = reply.data.get("account")
        moved = [f"{time.strftime('%H:%M:%S', time.localtime(turn.at))} {account}"] if account else []
        self._report(reply._replace(blocks=[*moved, *reply.blocks, *new]))

    def say(self, blocks: Sequence[Block]) -> None:
        if not (self._json or self._quiet):
            _write(blocks, sys.stdout)

    def _report(self, outcome: Reply | ReplicatorError) -> None:
        runs.keep(self._home, "watch", outcome)
        if isinstance(outcome, ReplicatorError):
            self._event(output.error_data(outcome))
            _write(output.error_lines(outcome), sys.stderr)
        elif outcome.blocks and self._json:
            self._event(outcome.data)
        elif outcome.blocks:
            _write(outcome.urgent if self._quiet else outcome.blocks, sys.stdout)

    def _event(self, data: dict[str, Any]) -> None:
        if self._json:
            with suppress(output.OutputLost):
                output.show_json({"at": time.time(), **data}, one_line=True)


def _blindness(reason: str) -> Reply:
    message = f"folders cannot be watched, so a change to a skill or script waits for the interval: {reason}"
    lines = [Line(f"warning: {message}", "warning", True)]
    if sys.platform == "linux":
        hint = "if it is a limit, raise fs.inotify.max_user_watches or max_user_instances with sysctl"
        lines.append(Line(f"hint: {hint}", "", True))
    return Reply({"warning": message}, lines)


def _write(blocks: Sequence[Block], stream: TextIO) -> None:
    """Syncing goes on when nobody reads any more."""
    with suppress(output.OutputLost):
        output.show(blocks, stream)
