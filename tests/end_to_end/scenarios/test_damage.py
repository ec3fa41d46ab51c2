"""Damage is unreadable, not an edit: it replaces no good copy, in the repo or in a home."""

import pytest

from support.fleet import JOBS, MEMORY, job
from support.hints import hint, paste
from support.homes import bundle
from support.release import downgraded

TEXT = "".join(f"echo line {number}\n" for number in range(40))
SCRIPT = "scripts/hello.sh"
FILES = [SCRIPT, "skills/cook/SKILL.md", "hooks/greet/notes.txt", "profiles/work/scripts/hello.sh"]
DOCUMENTS = ["SOUL.md", MEMORY, "config.yaml", JOBS, "profiles/work/SOUL.md"]


@pytest.fixture
def homes(fleet):
    a, b = fleet.join("a", "b")
    a.skill("cook", TEXT)
    for path in (SCRIPT, "hooks/greet/notes.txt", "profiles/work/scripts/hello.sh", "SOUL.md", "profiles/work/SOUL.md"):
        a.write(path, TEXT)
    a.write("config.yaml", "display:\n  skin: dark\nagent:\n  max_turns: 40\n")
    a.memory, a.jobs = ["Likes tea.", "Lives by the sea."], [job("a" * 12), job("b" * 12)]
    fleet.settle(a, b)
    return a, b


def zero(folder, path, keep=0):
    data = (folder / path).read_bytes()
    folder.write(path, data[:keep].ljust(len(data), b"\0"))


@pytest.mark.parametrize("keep", [0, 20])
def test_zeroed_files_stay_here_and_the_hints_bring_them_back(fleet, homes, keep):
    a, b = homes
    good, theirs, tip = a.files(), b.files(), fleet.tip
    for path in (*FILES, *DOCUMENTS):
        zero(a, path, keep)
    for flag in ("--push-only", "--pull-only", "--dry-run", "--allow-deletes"):
        a.sync(flag, expect=3)
    a.run("pre-deploy", "--allow-local", expect=3)
    said = a.run("sync", expect=3)
    assert f"{len(TEXT) - keep} of its {len(TEXT)} bytes are NUL" in said.out
    b.sync()
    assert (fleet.tip, b.files()) == (tip, theirs)
    for path in (*FILES, *DOCUMENTS):
        paste(hint(said, f"resolve {path} --keep"))
    fleet.settle(a, b)
    assert a.files() | {JOBS: b""} == good | {JOBS: b""} and b.files() == theirs
    assert [each["enabled"] for each in a.jobs.values()] == [True, True]


def test_a_restore_repairs_damage(fleet, homes):
    a, b = homes
    good = a.files()
    for path in (*FILES, *DOCUMENTS):
        zero(a, path)
    a.run("restore")
    fleet.settle(a, b)
    assert a.files() | {JOBS: b""} == good | {JOBS: b""} and len(a.jobs) == 2


@pytest.mark.parametrize("blank", ["", " \n"])
def test_a_blank_jobs_file_deletes_no_job(fleet, homes, blank):
    a, b = homes
    a.write(JOBS, blank)
    said = a.run("sync", expect=3)
    b.sync()
    assert f"its {len(blank)} bytes" in said.out and len(b.jobs) == 2
    paste(hint(said, "--keep"))
    fleet.settle(a, b)
    assert [each["enabled"] for each in a.jobs.values()] == [True, True]


def test_a_blank_jobs_file_is_not_held_where_there_are_no_jobs(fleet):
    a = fleet.join("a")
    a.write(JOBS, "")
    a.sync()
    assert JOBS not in fleet.paths()


@pytest.mark.parametrize("path", [SCRIPT, "SOUL.md", MEMORY, JOBS])
def test_damage_in_the_repo_reaches_no_home(fleet, homes, path):
    a, b = homes
    good = b.files()
    fleet.commit_by_hand(lambda clone: clone.write(JOBS, "") if path == JOBS else zero(clone, path, 5))
    b.run("restore", expect=3)
    said = b.run("sync", expect=3)
    assert "it is damaged" in said.out and b.files() == good
    paste(hint(said, "--take local"))
    fleet.settle(a, b)
    assert b.files() == good and "\0" not in fleet.show(path)


def test_zeros_that_are_meant_go_through_on_one_word(fleet, homes):
    a, b = homes
    zero(a, SCRIPT)
    a.run("resolve", "scripts", "--take", "local", expect=1)
    paste(hint(a.run("sync", expect=3), "--take local"))
    fleet.settle(a, b)
    assert b.read(SCRIPT) == "\0" * len(TEXT)


def test_zeros_in_the_repo_can_be_taken(fleet, homes):
    _, b = homes
    fleet.commit_by_hand(lambda clone: zero(clone, SCRIPT))
    paste(hint(b.run("sync", expect=3), "--take remote"))
    b.sync()
    assert b.read(SCRIPT) == "\0" * len(TEXT)


def test_damage_does_not_revive_a_deleted_file(fleet, homes):
    a, b = homes
    b.remove(SCRIPT)
    b.sync()
    zero(a, SCRIPT)
    paste(hint(a.run("sync", expect=3), "--keep"))
    fleet.settle(a, b)
    assert not a.has(SCRIPT) and not b.has(SCRIPT)


def test_a_damaged_side_of_a_conflict_comes_back_as_it_was_saved(fleet, homes):
    a, b = homes
    a.write(SCRIPT, "echo from a\n")
    b.write(SCRIPT, "echo from b\n")
    a.sync()
    b.sync(expect=3)
    zero(b, SCRIPT)
    paste(hint(b.run("sync", expect=3), "--keep"), expect=3)
    assert b.read(SCRIPT) == "echo from b\n"


def test_a_damaged_backup_replaces_nothing(fleet, homes):
    a, _ = homes
    good, backup = a.files(), fleet.home("backup")
    for path in (SCRIPT, "SOUL.md", MEMORY):
        backup.write(path, bytes(100))
    backup.write(JOBS, "")
    a.run("merge", backup.root, expect=3)
    assert a.files() == good


def test_honest_nul_bytes_and_an_emptied_memory_travel(fleet, homes):
    a, b = homes
    a.write(SCRIPT, TEXT.encode("utf-16"))
    a.write("scripts/blank.img", bytes(4096))
    a.memory = []
    fleet.settle(a, b)
    assert b.files()[SCRIPT] == TEXT.encode("utf-16") and b.has("scripts/blank.img") and b.memory == []


@pytest.mark.parametrize("whole", [False, True])
def test_a_restore_repairs_the_ignore_file_and_keeps_to_its_rules(fleet, homes, whole):
    a, _ = homes
    a.write(".replicatorignore", f"{SCRIPT}\n")
    a.write(SCRIPT, "echo mine\n")
    a.sync()
    zero(a, ".replicatorignore")
    said = a.run("sync", expect=1)
    assert "17 of its 17 bytes are NUL" in said.err
    paste(hint(said, "restore").replace("--only .replicatorignore", "") if whole else hint(said, "restore"))
    a.sync()
    assert (a.read(".replicatorignore"), a.read(SCRIPT)) == (f"{SCRIPT}\n", "echo mine\n")


@pytest.mark.parametrize("name", ["notes.md", "SKILL.md"])
@pytest.mark.parametrize("synced_before", [True, False])
def test_a_damaged_bundled_skill_stays_here_whole(fleet, homes, name, synced_before):
    a, _ = homes
    bundle(a, "stock", files={"notes.md": TEXT})
    if synced_before:
        a.sync()
    tip, good = fleet.tip, a.read(f"skills/stock/{name}")
    zero(a, f"skills/stock/{name}")
    a.sync(expect=3)
    assert "hermes skills reset stock --restore" in a.run("sync", expect=3).out
    a.write(f"skills/stock/{name}", good)
    a.sync()
    assert fleet.tip == tip


def test_a_damaged_bundled_skill_that_is_sent_replaces_no_sound_one(fleet, homes):
    a, b = homes
    for home in homes:
        bundle(home, "stock", files={"notes.md": TEXT})
    fleet.settle(a, b)
    zero(a, "skills/stock/notes.md")
    paste(hint(a.run("sync", expect=3), "--take local"))
    paste(hint(b.run("sync", expect=3), "--take local"))
    fleet.settle(b, a)
    assert a.read("skills/stock/notes.md") == b.read("skills/stock/notes.md") == TEXT


def test_damage_that_the_last_release_sent_is_told_once_and_mended_from_here(fleet, homes):
    a, b = downgraded(homes[0]), homes[1]
    zero(a, SCRIPT)
    a.sync()
    said, again = b.run("tick", expect=None), b.run("tick", expect=None)
    assert b.read(SCRIPT) == TEXT and not again.out + again.err
    paste(hint(said, "--take local"))
    a.sync()
    assert a.read(SCRIPT) == TEXT


def test_a_damaged_skill_is_mended_although_another_has_its_name(fleet, homes):
    a, _ = homes
    good = a.read("skills/cook/SKILL.md")
    a.write("skills/twin/SKILL.md", good)
    a.sync()
    zero(a, "skills/twin/SKILL.md")
    paste(hint(a.run("sync", expect=3), "--keep"))
    assert a.read("skills/twin/SKILL.md") == good
