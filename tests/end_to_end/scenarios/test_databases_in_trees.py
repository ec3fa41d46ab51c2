"""A SQLite file in a tree is saved with its committed rows, and is never swapped under a program that has it open."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from support.hints import hint, paste
from support.release import downgraded

DB = "skills/cook/data/pantry"
WRITER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("select * from items").fetchall()
print(flush=True)
for line in sys.stdin:
    db.executescript(line)
    print(flush=True)
db.close()
"""
BUSY_WRITER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
db.execute("pragma synchronous = off")
print(flush=True)
while True:
    db.executescript("begin; insert into items values ('left'); insert into items values ('right'); commit")
"""
KILLED_SYNC = """
import itertools, os, sys
from replicator.cli.main import main

steps = itertools.count(1)

def kill(event, arguments):
    is_step = event in ("os.rename", "os.remove") and "/data/pantry" in str(arguments[event == "os.rename"])
    if is_step and next(steps) == int(sys.argv[2]):
        os._exit(9)

sys.addaudithook(kill)
sys.exit(main(["sync", "--home", sys.argv[1]]))
"""
SPILL = (
    "pragma cache_size = 1; begin; update items set name = 'never'; with n(i) as (select 1 union select i + 1 from n "
    "where i < 200) insert into items select hex(randomblob(900)) from n"
)


@pytest.fixture(params=["wal", "delete"])
def homes(fleet, request):
    a, b = fleet.join("a", "b")
    a.skill("cook", files={"data/README.md": "The pantry.\n"})
    with closing(sqlite3.connect(a / DB)) as db:
        db.executescript(f"pragma journal_mode = {request.param}; create table items(name)")
    add(a, "flour")
    fleet.settle(a, b)
    return a, b


def add(home, name):
    with closing(sqlite3.connect(home / DB, isolation_level=None)) as db:
        db.execute("insert into items values (?)", [name])


def rows(home):
    with closing(sqlite3.connect(home / DB)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        return [name for (name,) in db.execute("select name from items")]


@contextmanager
def opened(home, *, killed=False):
    """Another program has the database open, and runs the statements that it is given."""
    command = [sys.executable, "-c", WRITER, home / DB]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:

        def execute(statements):
            print(statements, file=writer.stdin, flush=True)
            assert writer.stdout.readline()

        assert writer.stdout.readline()
        yield execute
        if killed:
            writer.kill()


def companions(paths):
    return [path for path in paths if path.endswith(("-wal", "-shm", "-journal"))]


def test_committed_rows_are_saved_and_closing_is_no_change(fleet, homes):
    a, b = homes
    with opened(a) as execute:
        for name in ("rice", "salt"):
            for _ in range(3):  # Until the idle path has taken over.
                time.sleep(0.03)
                a.sync()
            execute(f"insert into items values ('{name}')")
            before = a.files()
            a.sync("--dry-run")
            a.sync()
            b.sync()
            assert rows(b)[-1] == name and a.files() == before
        tip = fleet.tip
    fleet.settle(a, b)
    assert fleet.tip == tip and not companions([*fleet.paths(), *b.files()])


def test_rows_that_are_not_committed_are_not_saved(fleet, homes):
    a, b = homes
    with opened(a) as execute:
        execute("insert into items values ('rice')")
        execute(SPILL)
        fleet.settle(a, b)
    assert rows(b) == ["flour", "rice"] and not companions(fleet.paths())


def test_a_busy_writer_is_never_disturbed_and_never_saved_in_part(homes):
    a, b = homes
    with subprocess.Popen([sys.executable, "-c", BUSY_WRITER, a / DB], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for _ in range(3):
                a.sync()
                b.sync()
                assert rows(b).count("left") == rows(b).count("right")
            assert writer.poll() is None and "left" in rows(b)
        finally:
            writer.kill()


def test_a_change_waits_for_an_idle_connection(fleet, homes):
    a, b = homes
    add(a, "rice")
    a.sync()
    with opened(b):
        inode = (b / DB).stat().st_ino
        assert "has this database open" in b.run("status", expect=None).out
        for words in (["sync", "--dry-run"], ["sync"], ["restore"]):
            said = b.run(*words, expect=3)
            assert "has this database open" in said.out
        assert (b / DB).stat().st_ino == inode
    paste(hint(said, " sync"))
    assert rows(b) == rows(a) == ["flour", "rice"]


def test_a_connection_is_known_by_its_lock_where_its_process_cannot_be_seen(homes, monkeypatch):
    a, b = homes
    monkeypatch.setattr("replicator.live.database_swap.process_with_open", lambda _: None)
    add(a, "rice")
    a.sync()
    with opened(b) as execute:
        execute("begin; select * from items")
        assert "another program has this database open" in b.run("sync", expect=3).out


def test_a_connection_of_the_calling_program_keeps_its_locks(homes):
    a, b = homes
    add(a, "rice")
    a.sync()
    with closing(sqlite3.connect(b / DB, isolation_level=None)) as db:
        db.execute("begin immediate")
        b.sync(expect=3)
        rival = f"import sqlite3; sqlite3.connect({str(b / DB)!r}, timeout=0).execute('begin immediate')"
        assert b"locked" in subprocess.run([sys.executable, "-c", rival], capture_output=True).stderr


def test_a_deleted_skill_stays_whole_while_its_database_is_open(fleet, homes):
    a, b = homes
    a.remove("skills/cook")
    a.sync("--allow-deletes")
    with opened(b):
        b.sync(expect=3)
        assert b.has(DB) and b.has("skills/cook/SKILL.md")
    b.sync()
    assert not b.has("skills/cook")


def test_each_side_of_a_conflict_keeps_its_rows(fleet, homes):
    a, b = homes
    add(a, "rice")
    a.sync()
    with opened(b) as execute:
        execute("insert into items values ('beans')")
        said = b.run("sync", expect=3)
        assert "open" in paste(hint(said, "--take remote"), expect=3).out
        b.sync(expect=3)
        a.run("resolve", DB, "--take", "b")
    assert rows(a) == rows(b) == ["flour", "beans"]


def test_the_log_of_a_killed_writer_is_in_the_undo_data_and_not_beside_the_new_file(fleet, homes):
    a, b = homes
    with opened(b, killed=True) as execute:
        execute("insert into items values ('beans')")
        execute(SPILL)
    fleet.settle(b, a)
    add(a, "rice")
    a.sync()
    assert companions(b.files())
    b.sync()
    assert not companions(b.files()) and rows(b) == ["flour", "beans", "rice"]
    b.run("undo")
    assert rows(b) == ["flour", "beans"]


def test_a_log_that_outlived_its_database_neither_travels_nor_meets_the_restored_one(fleet, homes):
    _, b = homes
    with opened(b, killed=True) as execute:
        execute("insert into items values ('beans')")
        execute(SPILL)
    b.remove(DB)
    b.run("restore")
    assert not companions(b.files()) and rows(b) == ["flour"]


def test_a_log_in_the_repo_enters_no_home_and_a_text_with_such_a_name_does(fleet, homes):
    a, _ = homes
    fleet.commit_by_hand(lambda clone: [clone.write(DB + "-wal", "x"), clone.write("scripts/my-journal", "Dear.\n")])
    c = fleet.join("c")
    fleet.settle(a, c)
    assert companions(a.files()) == companions(c.files()) == ["scripts/my-journal"]


@pytest.mark.parametrize("lost", [slice(None), slice(4096), slice(4096, None)])
def test_a_damaged_database_replaces_no_sound_one(fleet, homes, lost):
    a, b = homes
    data = bytearray((a / DB).read_bytes())
    data[lost] = bytes(len(data[lost]))
    a.write(DB, bytes(data))
    said = a.run("sync", expect=3)
    b.sync()
    paste(hint(said, "--keep"))
    assert rows(a) == rows(b) == ["flour"]


def test_a_backup_that_was_copied_while_open_brings_its_committed_rows(fleet, homes):
    a, _ = homes
    with opened(a) as execute:
        execute("insert into items values ('rice')")
        execute(SPILL)
        shutil.copytree(a / "skills", fleet.folder / "backup/skills")
    c = fleet.home("c")
    c.run("merge", fleet.folder / "backup")
    assert not companions(c.files()) and rows(c) == ["flour", "rice"]


def test_the_last_release_and_we_agree_on_the_bytes(fleet, homes):
    a, b = homes[0], downgraded(homes[1])
    with opened(a) as execute:
        execute("insert into items values ('rice')")
        fleet.settle(a, b)
    tip = fleet.tip
    assert rows(b) == ["flour", "rice"]
    fleet.settle(b, a)
    assert fleet.tip == tip


def sync_killed_at(home, point):
    """Whether a sync in a process of its own died, just before its rename or removal of that number in the skill."""
    done = subprocess.run([sys.executable, "-c", KILLED_SYNC, home.root, str(point)], capture_output=True)
    assert done.returncode in (0, 9), done.stderr
    return done.returncode == 9


def test_a_kill_at_any_step_of_a_swap_leaves_the_old_rows_or_the_new(fleet, homes):
    a, b = homes
    with opened(b, killed=True) as execute:
        execute("insert into items values ('beans')")
        execute(SPILL)
    fleet.settle(b, a)
    add(a, "rice")
    a.sync()
    tip, probe = fleet.tip, fleet.home("probe")
    kills = 0
    # Each run gets one step further than the last.
    while sync_killed_at(b, 2 if kills else 1):
        kills += 1
        shutil.rmtree(probe.root)
        shutil.copytree(b / "skills", probe / "skills")
        assert rows(probe) in (["flour", "beans"], ["flour", "beans", "rice"]) and kills < 10
    assert kills >= 3 and fleet.tip == tip and rows(b) == ["flour", "beans", "rice"]
