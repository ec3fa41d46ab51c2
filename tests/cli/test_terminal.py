"""Help, completion, the demo, and what reaches a terminal."""

import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress

import pytest

from replicator.cli.commands import COMMANDS
from replicator.cli.parser import EXIT_CODES, parser_for
from support.command import run
from support.fleet import Folder, job
from support.tools import program

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"
COLOUR = r"\x1b\[[0-9;]*m"


def in_terminal(*words, **env):
    """What the program writes to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen([sys.executable, "-m", "replicator", *words], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        written = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                written += chunk
    os.close(ours)
    return written.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_and_exit_codes_and_fits_80_columns(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = parser_for(name).format_help()
    assert f"hermes-replicator {name}" in text.partition("\nexamples:\n")[2] and EXIT_CODES in text
    assert [line for line in text.splitlines() if len(line) > 80] == []


def test_the_overview_names_every_command_within_80_columns():
    text = run("--help").out
    assert all(f"\n  {name} " in text for name in COMMANDS) and max(map(len, text.splitlines())) <= 80


def test_control_characters_in_synced_names_and_text_cannot_drive_the_terminal(fleet):
    a, b = fleet.join("a", "b")
    for home in (a, b):
        home.write(f"scripts/x{HOSTILE}", f"{home.name}{HOSTILE}\rover\n")
        home.memory = [f"{home.name}{HOSTILE}"]
        home.jobs = [job(home.name, name=f"job{HOSTILE}", script=f"gone{HOSTILE}")]
        home.write("config.yaml", json.dumps({f"key{HOSTILE}": home.name + HOSTILE}))
    a.sync(expect=None)
    looks = [["sync", "--dry-run"], ["diff"], ["sync"], ["status"], ["conflicts"], ["log"], ["jobs"], ["doctor"]]
    for words in [*looks, ["resolve", f"no{HOSTILE}", "--take", "local"]]:
        for flags in ([], ["--json"]):
            ran = b.run(*words, *flags, expect=None)
            said = ran.out + ran.err
            assert re.search(r"\\x1b|\\u001b", said) or words in (["sync"], ["log"]), words
            assert said.replace("\n", "").replace("\t", "").isprintable(), words
    coloured = in_terminal("conflicts", "--home", b.root) + in_terminal("jobs", "--home", b.root)
    assert "\\x1b[2J" in coloured and re.sub(f"{COLOUR}|\n", "", coloured).isprintable()


def test_colour_is_for_terminals_and_honours_no_color():
    coloured, plain = in_terminal("demo"), in_terminal("demo", NO_COLOR="1")
    assert coloured != plain and re.sub(COLOUR, "", coloured) == plain == run("demo").out
    assert max(map(len, plain.splitlines())) <= 80


def test_the_demo_merges_both_homes_and_leaves_nothing_behind(user, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(user))
    laptop, server = run("demo", "--json").json["homes"].values()
    learned = ["Prefers short answers", "Drinks black tea", "Works from Lisbon"]
    assert laptop["memories/MEMORY.md"] == server["memories/MEMORY.md"] == learned
    assert "linter" in "".join(server["skills/deploy/SKILL.md"]) and "logs" in "".join(laptop["skills/deploy/SKILL.md"])
    assert "api_key" in "".join(server["config.yaml"]) and "api_key" not in "".join(laptop["config.yaml"])
    assert laptop["cron/jobs.json"] + server["cron/jobs.json"] == [
        "Morning news: fires",
        "Morning news: a disabled copy",
    ]
    assert not any(user.iterdir())


def test_the_demo_can_be_kept_but_never_goes_into_a_folder_in_use(tmp_path):
    folder = Folder(tmp_path / "play")
    run("demo", folder.root)
    assert run("sync", "--home", folder / "server").out == "Up to date.\n"
    before = folder.files()
    assert "not an empty folder" in run("demo", folder.root, expect=2).err and folder.files() == before


def test_bash_completes_commands_options_choices_and_folders(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "completion.bash").write_text(run("completion", "bash").out)
    script = """
    source completion.bash
    complete=$(complete -p hermes-replicator | sed 's/.*-F \\([^ ]*\\).*/\\1/')
    try() { COMP_WORDS=(hermes-replicator "$@"); COMP_CWORD=$#; "$complete"; echo "${COMPREPLY[*]}"; }
    try sy; try pre-; try sync --pu; try schedule in; try sync --home ag; try pre-deploy --ca
    """
    done = subprocess.run([program("bash"), "-c", script], cwd=tmp_path, capture_output=True, text=True)
    offered = [sorted(line.split()) for line in done.stdout.splitlines()]
    assert offered == [["sync"], ["pre-deploy"], ["--pull-only", "--push-only"], ["install"], ["agent"], ["--cancel"]]


def test_the_zsh_script_knows_every_command():
    script = run("completion", "zsh").out
    assert script.startswith("#compdef hermes-replicator") and all(
        re.search(f'[ "]{name}:', script) for name in COMMANDS
    )
