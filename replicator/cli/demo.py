"""`demo`: two sample homes, edited and merged by the real commands. Nothing outside its folder is touched."""

import json
import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from replicator.cli.main import execute
from replicator.cli.reply import Block, Line, Reply
from replicator.system import disk
from replicator.system.errors import UsageError
from replicator.system.hints import program_name

EXAMPLES = """
  hermes-replicator demo
  hermes-replicator demo ./playground
"""

_MEMORY, _SKILL, _CONFIG, _JOBS = "memories/MEMORY.md", "skills/deploy/SKILL.md", "config.yaml", "cron/jobs.json"
_JOB = {"id": "a1b2c3d4e5f6", "name": "Morning news", "prompt": "Sum up the news", "enabled": True}
_START = {
    _MEMORY: "Prefers short answers\n§\nDrinks green tea",
    _SKILL: "---\nname: deploy\ndescription: Ship a release\n---\n- Run the tests\n- Tag the commit\n- Push the tag\n",
    _CONFIG: "display:\n  skin: default\nagent:\n  max_turns: 50\n",
    _JOBS: json.dumps({"jobs": [_JOB | {"schedule": {"kind": "cron", "expr": "0 7 * * *"}}]}),
}
_EDITS = {
    "laptop": [
        ("learns a fact", _MEMORY, "green tea", "green tea\n§\nWorks from Lisbon"),
        ("edits a skill", _SKILL, "Run the tests", "Run the tests and the linter"),
        ("changes the skin", _CONFIG, "skin: default", "skin: mono"),
    ],
    "server": [
        ("corrects a fact", _MEMORY, "green tea", "black tea"),
        ("edits the same skill", _SKILL, "Push the tag", "Push the tag, then watch the logs"),
        ("raises a limit", _CONFIG, "max_turns: 50", "max_turns: 90"),
        ("gets an API key", _CONFIG, "agent:", "delegation:\n  api_key: sample-key-of-the-server\nagent:"),
    ],
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="keep the homes in this new or empty folder")


def run(args: Namespace) -> Reply:
    if args.folder is None:
        with disk.scratch_folder() as scratch:
            data, blocks, _ = _play(scratch)
        return Reply(
            {**data, "folder": None}, [*blocks, "", f"To keep the homes and try more: {program_name()} demo DIR"]
        )
    folder = Path(args.folder).expanduser().absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder", hint="name a new one, or none")
    data, blocks, _ = _play(folder)
    further = f"Edit a home and try: {program_name()} sync --home {shlex.quote(str(folder / 'laptop'))}"
    return Reply({**data, "folder": str(folder)}, [*blocks, "", further])


@contextmanager
def _data_folder_aside() -> Iterator[None]:
    """A join leaves a note in the user's data folder, where one about sample homes does not belong."""
    before = os.environ.get("XDG_DATA_HOME", "")
    with disk.scratch_folder() as scratch:
        os.environ["XDG_DATA_HOME"] = str(scratch)
        try:
            yield
        finally:
            os.environ["XDG_DATA_HOME"] = before


@_data_folder_aside()
def _play(folder: Path) -> Reply:
    blocks: list[Block] = [Line("1. A laptop has an agent, and an empty server joins it", "heading")]
    for path, text in _START.items():
        _write(folder / "laptop" / path, text)
    for name in _EDITS:
        disk.make_plain_folders(folder / name)
        execute(["init", str(folder / "remote.git"), "--name", name, "--home", str(folder / name)])
        blocks.append(_sync(folder, name))

    blocks += ["", Line("2. Both work, apart", "heading")]
    for name, edits in _EDITS.items():
        for _, path, old, new in edits:
            _write(folder / name / path, _read(folder / name / path).replace(old, new))
        blocks.append(f"  {name}  {', '.join(edit[0] for edit in edits)}")

    blocks += ["", Line("3. They sync", "heading"), *(_sync(folder, name) for name in ("laptop", "server", "laptop"))]
    homes = {name: _contents(folder / name) for name in _EDITS}
    blocks += ["", Line("4. What the homes hold now", "heading"), *_compared(homes["laptop"], homes["server"])]
    return Reply({"homes": homes}, blocks)


def _sync(folder: Path, name: str) -> Line:
    return Line(f"  {name}  {execute(['sync', '--home', str(folder / name)]).data['account']}", "good")


def _contents(home: Path) -> dict[str, list[str]]:
    jobs: list[dict[str, Any]] = json.loads(_read(home / _JOBS))["jobs"]
    return {
        _MEMORY: _read(home / _MEMORY).split("\n§\n"),
        _SKILL: _read(home / _SKILL).rpartition("---\n")[2].splitlines(),
        _CONFIG: _read(home / _CONFIG).splitlines(),
        _JOBS: [f"{job['name']}: {'fires' if job['enabled'] else 'a disabled copy'}" for job in jobs],
    }


def _compared(laptop: dict[str, list[str]], server: dict[str, list[str]]) -> list[Block]:
    blocks: list[Block] = []
    for path in laptop:
        blocks.append(f"  {path}")
        for line in dict.fromkeys([*laptop[path], *server[path]]):
            if line in laptop[path] and line in server[path]:
                blocks.append(Line(f"    both    {line}"))
            else:
                where = "laptop" if line in laptop[path] else "server"
                blocks.append(Line(f"    {where}  {line}", "warning"))
    return blocks


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _write(path: Path, text: str) -> None:
    disk.make_plain_folders(path.parent)
    disk.remove(path)
    disk.write_plain(path, [text.encode()])
