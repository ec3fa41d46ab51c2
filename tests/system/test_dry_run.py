"""A dry run cannot write: each door drops or refuses a change, and nothing writes but through a door."""

import ast
import sys

import pytest

from replicator.cli.commands import COMMANDS
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.plan.request import Request
from replicator.system import disk, dry_run
from replicator.system.programs import run_program
from replicator.system.stored import Format
from support.fleet import job
from support.tools import PROJECT

SPARED = ("/.replicator/cache", "/.replicator/hashes", "/.replicator/tick-hashes")  # They only save time.
RAW_WRITES = {
    *(f"os.{name}" for name in ("chmod", "chown", "link", "makedirs", "mkdir", "remove", "rename", "replace")),
    *(f"os.{name}" for name in ("open", "rmdir", "symlink", "truncate", "unlink", "utime")),
    *(f"shutil.{name}" for name in ("copy", "copy2", "copyfile", "copytree", "move", "rmtree")),
    *("create_link", "insist", "writable"),
}
PATH_WRITES = {"chmod", "mkdir", "rmdir", "symlink_to", "touch", "unlink", "write_bytes", "write_text"}
BEHIND_A_DOOR = (
    "system/disk.py",
    "system/junctions.py",  # What writes in these two is listed above, and so is left to the disk.
    "system/windows_files.py",
    "system/locks.py",
    "git/",  # Store is its door.
    "live/facts.py",  # Only engine.apply has it write a home's database.
    "cli/demo.py",  # It has no dry run, and keeps to a folder of its own.
    "cli/main.py",  # It opens the null device.
)


def everything(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if not any(s in str(path) for s in SPARED))
    return {str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def test_the_disk_drops_every_write_outside_a_scratch_folder(tmp_path):
    (old := tmp_path / "old").write_text("old")
    (tmp_path / "empty").mkdir()
    before, new = everything(tmp_path), tmp_path / "new"
    with dry_run.active(), dry_run.active(False):
        disk.write_new(new, b"x")
        disk.write_plain(new, [b"x"])
        disk.append(old, b"x")
        disk.replace_file(old, b"x")
        Format().save(new / "deep.json", {})
        disk.make_folders(new)
        disk.make_plain_folders(new)
        disk.make_link(new, "old")
        disk.set_mode(old, 0o700)
        disk.rename(old, new)
        disk.remove(old)
        disk.remove_empty_folder(tmp_path / "empty")
        disk.remove_tree(tmp_path)
        with disk.scratch_folder() as scratch:
            disk.replace_file(scratch / "a", b"x")
            disk.rename(scratch / "a", old)
            assert (scratch / "a").read_bytes() == b"x"
    assert everything(tmp_path) == before
    disk.remove(old)
    assert not old.exists()


def test_a_program_is_refused_unless_it_only_reads():
    with dry_run.active():
        assert run_program([sys.executable, "-c", "print(1)"], 30, only_reads=True).text == "1"
        with pytest.raises(dry_run.DryRunError):
            run_program([sys.executable, "-c", "pass"], 30)


@pytest.fixture
def busy(fleet, clash):
    """b has a conflict, something to send, something to receive and something to undo."""
    a, b = clash
    a.write("scripts/theirs.sh", "echo\n")
    a.sync()
    b.write("scripts/ours.sh", "echo\n")
    b.write("AGENTS.md", "Be brief.\n")
    b.jobs = [*b.jobs.values(), job("mine")]
    return b


def test_code_that_forgets_that_it_is_in_a_dry_run_changes_nothing(fleet, busy, user):
    before = everything(fleet.folder, user)
    with dry_run.active(), Session(Home(busy.root)) as session:
        assert Run(session, Request()).complete().account
        assert session.publish(lambda _: {"SOUL.md": b"Be rude.\n"}, "Change") is None
        session.store.put_note("digest", "b", b"note")
        session.store.mark_seen("b", session.state.tip)
        session.journal.set(files={})
    assert everything(fleet.folder, user) == before


def dry_runs(fleet):
    out = fleet.folder / "out"
    return [
        ("init", out, "--name", "other"),
        ("init", "--rejoin"),
        ("sync",),
        ("merge",),
        ("merge", fleet.folder / "a"),
        ("restore",),
        ("restore", "--at", "HEAD~1"),
        ("restore", fleet.url, "--name", "a"),
        ("doctor", "--fix"),
        ("resolve", "--all", "--take", "local"),
        ("undo",),
        ("rollback", "--to", "HEAD~1"),
        ("rollback", "--commit", "HEAD"),
        ("allow", "0123456789ab"),
        ("jobs", "move", "mine", "--to", "a"),
        ("jobs", "retire", "a"),
        ("tick",),
        ("watch",),
        ("schedule", "remove"),
        ("pre-deploy",),
        ("post-deploy",),
        ("autocommit",),
        ("checkout", out),
        ("guard", "install", "--repo", fleet.bare),
        ("export", out),
    ]


def test_no_dry_run_of_any_command_changes_anything(fleet, busy, user):
    tested_with_their_servers = {"digest", "handoff", "summarize", "banks"}
    changing = {name for name, command in COMMANDS.items() if command.changes}
    assert {words[0] for words in dry_runs(fleet)} == changing - tested_with_their_servers
    before = everything(fleet.folder, user)
    for words in dry_runs(fleet):
        ran = busy.run(*words, "--dry-run", expect=None)
        assert ran.code in (0, 3), (words, ran.err)
        assert everything(fleet.folder, user) == before, words


def raw_writes(source):
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        modes = [each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        opens_to_write = name.rpartition(".")[2] == "open" and any(set(mode) & set("wax+") for mode in modes)
        if name in RAW_WRITES or name.rpartition(".")[2] in PATH_WRITES or opens_to_write:
            yield name


def test_nothing_writes_but_through_a_door():
    assert len(list(raw_writes("open(a, 'wb'); os.replace(a, b); (a / b).write_text(c); open(a, 'rb')"))) == 3
    found = {}
    for top in ("replicator", "strategies", "hooks"):
        for path in (PROJECT / top).rglob("*.py"):
            name = path.relative_to(PROJECT / top).as_posix()
            if not name.startswith(BEHIND_A_DOOR) and (calls := list(raw_writes(path.read_text()))):
                found[name] = calls
    assert found == {}
