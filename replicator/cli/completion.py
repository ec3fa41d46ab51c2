"""`completion`: a shell's completion script, made from the commands' own parsers so that it is never out of date."""

from argparse import ArgumentParser, Namespace

from replicator.cli.commands import COMMANDS
from replicator.cli.parser import PROGRAM, parser_for
from replicator.cli.reply import Line, Reply

EXAMPLES = """
  eval "$(hermes-replicator completion bash)"
  hermes-replicator completion zsh > "${fpath[1]}/_hermes-replicator"
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"), help="the shell that will read the script")


def run(args: Namespace) -> Reply:
    import shtab  # Slow to load.

    root = ArgumentParser(prog=PROGRAM)
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers()
    for name, command in COMMANDS.items():
        for action in parser_for(name, commands.add_parser(name, help=command.summary))._actions:
            if action.metavar == "DIR":
                vars(action)["complete"] = shtab.DIRECTORY
            elif action.metavar in ("F", "FILE", "ZIP", "REMOTE", "SOURCE"):
                vars(action)["complete"] = shtab.FILE
    script = shtab.complete(root, args.shell)
    return Reply({"shell": args.shell, "script": script}, [Line(script, verbatim=True)])
