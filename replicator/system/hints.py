"""Builds the commands that we suggest, so that each works when it is pasted into a shell."""

import os
import re
import shlex
import sys
from contextvars import ContextVar

PROGRAM = "hermes-replicator"

started_as: ContextVar[str | None] = ContextVar("started_as", default=PROGRAM)
"""The words by which a person starts this program. With `None` they are looked for, once a hint needs them."""

named_home: ContextVar[str] = ContextVar("named_home", default="")
"""The home that the running command was given with --home, which its hints must name too."""

running_home: ContextVar[str] = ContextVar("running_home", default="")
"""The home of the running command, named or not. Its settings say which commands would be refused."""


class Placeholder(str):
    """A word that the person has to replace, such as `[REMOTE]`. It is shown without quotes."""


def command(*words: str) -> str:
    """One of our commands, for the same home as the running one."""
    if home := named_home.get():
        words = (*words, "--home", home)
    return " ".join([program_name(), *map(_quoted, words)])


def see_help(*words: str) -> str:
    return " ".join(["see", program_name(), *words, "--help"])


def program_name() -> str:
    return started_as.get() or _installed_command()


def _installed_command() -> str:
    """Our name if a person's shell has it. Installed only as Hermes' plugin, we lie in a folder that is on no PATH."""
    import shutil
    from importlib.machinery import PathFinder

    on_path, beside_python = shutil.which(PROGRAM), shutil.which(PROGRAM, path=os.path.dirname(sys.executable))
    # Hermes puts its own programs on the PATH of what it starts, such as a scheduled tick.
    is_hermes_path = on_path == beside_python and PathFinder.find_spec("hermes_cli") is not None
    was_typed = os.path.basename(sys.argv[0]).startswith(PROGRAM)
    if on_path and (was_typed or not is_hermes_path):
        return PROGRAM
    return _to_run(beside_python) if beside_python else f"{_to_run(sys.executable)} -m replicator"


def _to_run(program: str) -> str:
    """To PowerShell, a line that starts with a quote is only a text."""
    if sys.platform == "win32":
        quoted = _quoted(program.replace("\\", "/"))
        return f"& {quoted}" if quoted[0] in "'\"" else quoted
    return _quoted(program)


def hermes_command(*words: str) -> str:
    """One of Hermes' commands, for the same home as the running one."""
    setting = "$env:HERMES_HOME={}; " if sys.platform == "win32" else "HERMES_HOME={} "
    prefix = setting.format(_quoted(home)) if (home := named_home.get()) else ""
    return prefix + " ".join(["hermes", *map(_quoted, words)])


def _quoted(word: str) -> str:
    if isinstance(word, Placeholder):
        return word
    if sys.platform == "win32":
        return _quoted_for_windows(word)
    if word.isprintable():
        return shlex.quote(word)
    # We never print a control character as it is, so a name that has one is written in the shell's $'...' form.
    raw = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"


def _quoted_for_windows(word: str) -> str:
    """Double quotes mean the same to cmd, PowerShell and Git Bash. What they cannot hold is quoted for PowerShell."""
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    if not re.search(r'["“”„$`%!]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
