"""Builds the argument parser of one command, and the help that lists them all."""

import argparse
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from replicator.cli.commands import COMMANDS, GROUPS
from replicator.system.errors import UsageError
from replicator.system.hints import PROGRAM as PROGRAM
from replicator.system.hints import program_name, see_help

EXIT_CODES = """exit codes:
  0   done
  1   failed
  2   usage
  3   done, but a conflict or held unit needs a person
  75  another run holds the lock"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, hint=see_help(*self.prog.split()[1:]))


def module_of(name: str) -> ModuleType:
    """The module of a command. Only that one is imported, so that a run starts quickly."""
    if name not in COMMANDS:
        from difflib import get_close_matches  # Only a mistake needs it.

        nearest = get_close_matches(name, COMMANDS, 1)
        raise UsageError(
            f"there is no command {name}",
            hint=f"did you mean {program_name()} {nearest[0]}?" if nearest else see_help(),
        )
    return import_module(f"replicator.{COMMANDS[name].module}")


def parse(name: str, words: Sequence[str]) -> argparse.Namespace:
    """The arguments of a command, from the words that follow its name."""
    if any(word.startswith(("-h", "--help")) for word in words):
        return parser_for(name).parse_intermixed_args(words)
    # argparse measures the terminal and lays out the usage even if it prints neither: a twentieth of an idle run.
    no_layout = partial(argparse.HelpFormatter, width=80)
    parser = Parser(prog=f"{PROGRAM} {name}", usage="", formatter_class=no_layout, allow_abbrev=False)
    return parser_for(name, parser).parse_intermixed_args(words)


def parser_for(name: str, parser: argparse.ArgumentParser | None = None) -> argparse.ArgumentParser:
    """Fill `parser`, or a new one, with the arguments of a command."""
    module = module_of(name)
    command = COMMANDS[name]
    if parser is None:
        parser = Parser(f"{PROGRAM} {name}", formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    examples = getattr(module, "EXAMPLES", "").strip("\n")
    parser.description = f"{command.summary[0].upper()}{command.summary[1:]}."
    parser.epilog = f"examples:\n{examples}\n\n{EXIT_CODES}" if examples else EXIT_CODES
    module.configure(parser)
    if command.changes:
        parser.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")
    parser.add_argument("--home", metavar="DIR", help="the Hermes home (default: as Hermes finds it)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--quiet", action="store_true", help="print only what needs a person")
    return parser


def overview() -> str:
    lines = [
        f"usage: {PROGRAM} COMMAND [--home DIR] [--json] [--quiet] ...",
        "",
        "Keep one Hermes agent the same across many machines, through a git repo.",
    ]
    for group, commands in GROUPS.items():
        lines += ["", f"{group}:", *(f"  {name:<12} {command.summary}" for name, command in commands.items())]
    lines += [
        "",
        "examples:",
        f"  {PROGRAM} init git@example.com:me/agent.git --name laptop --start",
        f"  {PROGRAM} status",
        f"  {PROGRAM} sync --help",
        "",
        EXIT_CODES,
    ]
    return "\n".join(lines)
