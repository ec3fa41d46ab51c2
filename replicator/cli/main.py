"""Runs one command and turns its reply, or its failure, into output and an exit code."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from replicator.cli import output, runs
from replicator.cli.commands import COMMANDS
from replicator.cli.parser import PROGRAM, module_of, overview, parse
from replicator.cli.reply import SHOWN, Reply
from replicator.home import find_home
from replicator.live.knowing import know, knowing
from replicator.system import dry_run, hints, progress
from replicator.system.console import is_terminal, write_utf_8_on_windows
from replicator.system.errors import DONE, FAILED, USAGE, ReplicatorError, from_os_error
from replicator.system.version import __version__

_INTERRUPTED = 130


def program() -> NoReturn:
    """The entry point: run the command line as a process of its own."""
    _restart_with_utf_8()
    write_utf_8_on_windows()
    # A run is short, and builds large tables without cycles. Searching those for garbage would be a tenth of it.
    gc.set_threshold(200_000)
    # Our messages are in English alone. For argparse to look for translations of its own is a thirtieth of an idle run.
    vars(argparse)["_"] = str
    hints.started_as.set(None)
    code = main()
    gc.freeze()  # Nor need the interpreter search them as it ends.
    sys.exit(code)


def _restart_with_utf_8() -> None:
    """The fleet's file names are UTF-8 whatever the locale, and Python settles how it reads names as it starts."""
    if sys.getfilesystemencoding() == "utf-8" or "utf8" in sys._xoptions:
        return
    terminal = {"PYTHONIOENCODING": sys.getfilesystemencoding()}
    os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], terminal | dict(os.environ))


def main(argv: Sequence[str] | None = None) -> int:
    words = _command_first(list(sys.argv[1:] if argv is None else argv))
    output.replace_closed_streams()
    try:
        with knowing(None):
            return _respond(words)
    except output.OutputLost:
        return FAILED
    except KeyboardInterrupt:
        output.show(["Interrupted. The next run finishes what this one began."], sys.stderr)
        return _INTERRUPTED


def execute(words: Sequence[str]) -> Reply:
    """Run a command without printing. Every expected failure is a `ReplicatorError`."""
    args = parse(words[0], words[1:])
    named, args.home = args.home, find_home(args.home)
    know(args.home)
    hints.named_home.set(str(args.home.root) if named else "")
    hints.running_home.set(str(args.home.root))
    progress.enabled = is_terminal(sys.stderr) and not (args.quiet or args.json)
    with dry_run.active(getattr(args, "dry_run", False)):
        is_unattended = words[0] == "tick" or (args.quiet and COMMANDS[words[0]].changes)
        return _run_and_log(words[0], args) if is_unattended else _run(words[0], args)


def _run(name: str, args: argparse.Namespace) -> Reply:
    try:
        reply: Reply = module_of(name).run(args)
    except OSError as error:
        raise from_os_error(error) from error
    return reply


def _run_and_log(name: str, args: argparse.Namespace) -> Reply:
    try:
        reply = _run(name, args)
    except ReplicatorError as error:
        runs.keep(args.home, name, error)
        raise
    runs.keep(args.home, name, reply)
    return reply


def _respond(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help", "help"):
        output.show([overview()], sys.stdout if words else sys.stderr)
        return DONE if words else USAGE
    if words[0] == "--version":
        output.show([f"{PROGRAM} {__version__}"], sys.stdout)
        return DONE
    flags = words[: words.index("--")] if "--" in words else words
    try:
        reply = execute(words)
    except ReplicatorError as error:
        if "--json" in flags:
            output.show_json(output.error_data(error))
        output.show(output.error_lines(error), sys.stderr)
        return error.exit_code
    if reply is not SHOWN:
        _show(reply, flags)
    return reply.code


def _show(reply: Reply, flags: list[str]) -> None:
    if "--json" in flags:
        output.show_json(reply.data)
    elif "--quiet" in flags:
        output.show(reply.urgent, sys.stdout)
    else:
        output.show(reply.blocks, sys.stdout)


def _command_first(words: list[str]) -> list[str]:
    """The options that every command takes may also stand before it."""
    index = 0
    while index < len(words) and words[index].partition("=")[0] in ("--home", "--json", "--quiet"):
        index += 2 if words[index] == "--home" else 1
    return words[index : index + 1] + words[:index] + words[index + 1 :] if index < len(words) else []
