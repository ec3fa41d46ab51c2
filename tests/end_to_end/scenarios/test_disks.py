"""Homes and remotes on the disks that people have: shares, sticks, phones, containers, and folders of a group."""

import errno
import os
import stat
import subprocess
import sys

import pytest

from replicator.engine import apply
from support.disks import case_blind, mounted_alone, refusing, with_one_mode
from support.faults import command, held
from support.fleet import JOBS, MEMORY, git, job
from support.interrupting import Killed, watching

NFC, NFD = "cr\u00e8me", "cre\u0300me"


def executables(fleet):
    rows = git(fleet.bare, "ls-tree", "-r", "main").splitlines()
    return sorted(row.split("\t")[1] for row in rows if row.startswith("100755"))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def is_at_rest(machine):
    report = machine.sync()
    return (report["commit"], report["account"]) == (None, "")


# Calls that a disk refuses.


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL], ids=errno.errorcode.get)
def test_homes_and_remotes_work_without_modes_owners_links_or_flushes_of_folders(fleet, number):
    without_modes = refusing(fleet.folder, ("chmod", "fchmod", "chown", "link"), number)
    with without_modes, refusing(fleet.folder, ("fsync",), number, os.path.isdir):
        a, b = fleet.join("a", "b")
        a.skill("cook")
        a.memory = ["Prefers tea"]
        fleet.settle(a, b)
    assert b.files() == a.files() and b.memory == ["Prefers tea"]
    git(fleet.bare, "fsck", "--strict")


def test_a_flush_that_fails_is_still_a_failure(fleet):
    a = fleet.join("a")
    a.skill("cook")
    with refusing(fleet.bare, ("fsync",), errno.EIO, os.path.isdir):
        assert "Input/output error" in a.run("sync", expect=1).err


# Exec bits.


@pytest.mark.parametrize("number", [0, errno.EPERM], ids=["ignored", "refused"])
@pytest.mark.parametrize("shown", [0o644, 0o777], ids=oct)
def test_a_disk_without_exec_bits_changes_none_for_the_fleet(fleet, shown, number):
    a, b = fleet.join("a", "b")
    a.skill("cook", files={"run.sh": "echo cook\n"})
    a.write("scripts/run.sh", "echo one\n")
    a.write("scripts/later.sh", "echo later\n")
    for path in ("scripts/run.sh", "skills/cook/run.sh"):
        (a / path).chmod(0o755)
    a.sync()
    with with_one_mode(b.root, shown, number):
        b.sync()
    b.write("scripts/run.sh", "echo two\n")
    b.write("scripts/new.txt", "New\n")
    b.write("hooks/greet/handler.py", "print(1)\n")
    (b / "skills/food").mkdir()
    (b / "skills/cook").rename(b / "skills/food/cook")
    (a / "scripts/later.sh").chmod(0o755)
    a.sync()
    with with_one_mode(b.root, shown, number):
        b.sync()
        assert is_at_rest(b)
        b.run("verify")
    assert executables(fleet) == ["scripts/later.sh", "scripts/run.sh", "skills/food/cook/run.sh"]
    assert fleet.show("scripts/run.sh") == "echo two\n"


def test_a_tree_that_is_a_mount_of_its_own_is_tried_by_itself(fleet, monkeypatch):
    a = fleet.join("a")
    a.skill("cook")
    a.write("scripts/run.sh", "echo\n")
    (a / "scripts/run.sh").chmod(0o755)
    real = os.stat

    class OnAnotherDevice:
        st_dev = -1

        def __init__(self, status):
            self.status = status

        def __getattr__(self, name):
            return getattr(self.status, name)

    def stat_of(path, **options):
        status = real(path, **options)
        return OnAnotherDevice(status) if str(path).endswith("skills/cook") else status

    monkeypatch.setattr(os, "stat", stat_of)
    with with_one_mode(a / "skills", 0o777):
        a.sync()
        before = real(a / "skills/cook").st_mtime_ns
        a.write("SOUL.md", "Be kind.\n")
        a.sync()
    assert executables(fleet) == ["scripts/run.sh"] and real(a / "skills/cook").st_mtime_ns == before


# A group's home.


@pytest.mark.parametrize(("home", "group"), [(0o2770, 6), (0o770, 6), (0o750, 4), (0o755, 0), (0o775, 0), (0o700, 0)])
def test_what_arrives_is_as_open_to_the_group_as_the_home_is(fleet, home, group):
    a, b = fleet.join("a", "b")
    a.skill("cook")
    a.write("SOUL.md", "Be kind.\n")
    a.memory, a.jobs = ["Prefers tea"], [job("digest")]
    a.sync()
    b.root.chmod(home)
    b.sync()
    files = (MEMORY, f"{MEMORY}.lock", JOBS, "cron/.jobs.lock", "SOUL.md")
    assert {mode(b / path) for path in files} == {0o600 | group << 3}
    assert {mode(b / path) for path in ("skills", "skills/cook", "memories")} == {home if group else 0o700}
    assert mode(b / "skills/cook/SKILL.md") == 0o644 | group << 3
    assert not any(mode(path) & 0o077 for path in (b / ".replicator", *(b / ".replicator/undo").rglob("*")))


def test_a_shared_folder_around_a_home_opens_nothing(fleet):
    fleet.folder.chmod(0o2770)
    a, b = fleet.join("a", "b")
    a.memory = ["Prefers tea"]
    b.root.chmod(0o00755)
    fleet.settle(a, b)
    assert not (mode(b / MEMORY) | mode(fleet.bare)) & 0o077


def test_a_replaced_file_keeps_its_group(fleet, monkeypatch):
    a, b = fleet.join("a", "b")
    a.memory = ["Prefers tea"]
    fleet.settle(a, b)
    (b / MEMORY).chmod(0o660)
    a.memory = ["Prefers tea", "Has a cat"]
    a.sync()
    given, group = [], (b / MEMORY).stat().st_gid
    monkeypatch.setattr(os, "getegid", lambda: group + 1)
    monkeypatch.setattr(os, "chown", lambda path, _, to: given.append((os.path.dirname(path), to)))
    b.sync()
    assert (str(b / "memories"), group) in given and mode(b / MEMORY) == 0o660


# A file that is mounted by itself.


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.write("config.yaml", "display:\n  skin: default\nmemory:\n  memory_char_limit: 40\n")
    a.write("scripts/run.sh", "echo one\n")
    a.memory = ["Prefers tea"]
    fleet.settle(a, b)
    return a, b


@pytest.mark.parametrize(("path", "old"), [("config.yaml", "default"), ("scripts/run.sh", "one")])
def test_a_mounted_file_is_written_in_place_and_can_be_undone(pair, path, old):
    a, b = pair
    before, inode = b.files(), (b / path).stat().st_ino
    a.edit(path, old, "x")
    a.sync()
    with mounted_alone(b / path):
        b.sync()
        assert b.files() == a.files() and (b / path).stat().st_ino == inode and is_at_rest(b)
        b.run("undo")
    assert b.files() == before


@pytest.mark.parametrize("skin", ["x", "a-much-longer-name"])
@pytest.mark.parametrize("written", [0, 19, 1000])
def test_a_write_in_place_that_is_cut_short_is_finished_and_never_sent(fleet, pair, skin, written):
    a, b = pair
    a.edit("config.yaml", "default", skin)
    a.sync()
    real_write, killed = os.write, []

    def before(name, target, *rest):
        if not killed and name == "write" and os.path.samestat(os.fstat(target), (b / "config.yaml").stat()):
            killed.append(real_write(target, rest[0][:written]))
        if killed:
            raise Killed

    with mounted_alone(b / "config.yaml"):
        with watching(before), pytest.raises(Killed):
            b.sync()
        b.sync()
    assert b.files() == a.files() and fleet.show("config.yaml") == a.read("config.yaml")


def test_a_mounted_file_that_the_fleet_removed_is_held_as_such(pair):
    a, b = pair
    a.remove("scripts/run.sh")
    a.sync("--allow-deletes")
    with mounted_alone(b / "scripts/run.sh"):
        assert "mount its folder" in held(b.sync(expect=3))["scripts/run.sh"]


@pytest.mark.parametrize("words", [("sync",), ("restore",)])
@pytest.mark.parametrize("limit", [40, 400])
def test_a_config_that_cannot_be_written_blocks_no_memory(pair, words, limit):
    a, b = pair
    a.write("config.yaml", f"display:\n  skin: mono\nmemory:\n  memory_char_limit: {limit}\n")
    a.memory = ["Prefers tea", "Has a cat", *["Keeps bees on the roof of the old school"][: limit > 40]]
    a.sync()
    with mounted_alone(b / "config.yaml", read_only=True):
        said = b.run(*words, expect=3).out
    assert "Read-only" in said and "changed during" not in said
    assert b.memory[:2] == ["Prefers tea", "Has a cat"]
    if words == ("sync",):
        assert len(b.memory) == 2  # The rest waits for the limit that has not arrived.
    b.sync()
    assert b.memory == a.memory and b.config == a.config


# Names.


@pytest.mark.parametrize("renames_in_case", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("skills/Work/Career", "skills/Work/career"),
        ("skills/Work", "skills/work"),
        ("skills/Work/Career/Notes/CV.md", "skills/Work/Career/Notes/cv.md"),
    ],
)
def test_a_rename_in_case_alone_arrives_and_can_be_undone(fleet, old, new, renames_in_case):
    a, b = fleet.join("a", "b")
    a.skill("Work/Career", files={"Notes/CV.md": "Short.\n"})
    fleet.settle(a, b)
    for home in (a, b):
        home.write("skills/Work/Career/.DS_Store", "x")
    before = b.files()
    (a / old).rename(a / new)
    a.sync()
    paths = fleet.paths()
    with case_blind(b.root, renames_in_case=renames_in_case):
        b.sync()
        assert is_at_rest(b)
    assert b.files() == a.files() and fleet.paths() == paths
    with case_blind(b.root, renames_in_case=renames_in_case):
        b.run("undo")
    assert b.files() == before


def test_a_rename_in_case_brings_no_left_out_file_into_the_repo(fleet):
    a, b = fleet.join("a", "b")
    a.write("scripts/Tax/run.sh", "echo\n")
    b.set("exclude: [scripts/Tax/private.txt]")
    b.write("scripts/Tax/private.txt", "Mine\n")
    fleet.settle(a, b)
    (a / "scripts/Tax").rename(a / "scripts/tax")
    a.sync()
    with case_blind(b.root):
        for _ in range(2):
            assert "clashes with scripts/Tax" in held(b.sync(expect=3))["scripts/tax/run.sh"]
    assert b"Mine" not in fleet.everything()


@pytest.mark.parametrize("pattern", ["scripts/{}.md", "scripts/{0}/{0}.md"])
@pytest.mark.parametrize(("first", "second"), [(NFC, NFD), (NFD, NFC)])
def test_two_unicode_forms_of_a_name_are_one_file(fleet, pattern, first, second):
    a, b = fleet.join("a", "b")
    theirs, ours = pattern.format(first), pattern.format(second)
    a.write(theirs, "One\n\nTwo\n\nThree\n")
    a.write("scripts/other.sh", "true\n")
    b.write(ours, "One\n\nTwo\n\nThree\n")
    fleet.settle(a, b)
    a.edit(theirs, "One", "1")
    b.edit(ours, "Three", "3")
    fleet.settle(a, b)
    assert a.read(theirs) == b.read(ours) == "1\n\nTwo\n\n3\n" and len(a.files()) == len(b.files()) == 2
    assert theirs in fleet.paths() and ours not in fleet.paths() and is_at_rest(b)
    b.run("verify")
    a.remove(theirs)
    fleet.settle(a, b)
    assert list(b.files()) == ["scripts/other.sh"]


def test_a_disk_that_respells_what_arrives_sends_nothing_back(fleet):
    a, b = fleet.join("a", "b")
    a.skill(NFC, files={"one.md": "One\n"})
    a.skill("other")
    fleet.settle(a, b)
    (b / f"skills/{NFC}").rename(b / f"skills/{NFD}")
    assert is_at_rest(b)
    a.write(f"skills/{NFC}/two.md", "Two\n")
    b.write(f"skills/{NFD}/three.md", "Three\n")
    fleet.settle(a, b)
    assert sorted(os.listdir(a / f"skills/{NFC}")) == sorted(os.listdir(b / f"skills/{NFD}"))
    assert len(a.files()) == len(b.files()) == 5
    a.remove(f"skills/{NFC}")
    fleet.settle(a, b)
    assert os.listdir(b / "skills") == ["other"]


def test_a_second_form_in_one_home_is_held_and_a_pattern_covers_both(fleet):
    a = fleet.join("a")
    a.write(f"scripts/{NFC}.md", "One\n")
    a.sync()
    a.write(f"scripts/{NFD}.md", "Two\n")
    assert "another Unicode form" in held(a.sync(expect=3))[f"scripts/{NFD}.md"]
    a.remove(f"scripts/{NFC}.md")
    a.write(".replicatorignore", f"scripts/{NFD}.md\n")
    a.sync()
    assert fleet.show(f"scripts/{NFC}.md") == "One\n"


PLAIN_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_names_are_utf_8_in_any_locale(fleet):
    a, b = fleet.join("a", "b")
    a.write(f"scripts/{NFC}.md", "One\n")
    b.write("scripts/\u8336.md", "Two\n")
    a.sync()
    done = subprocess.run(command(b, "sync"), env=os.environ | PLAIN_LOCALE, capture_output=True, check=False)
    assert done.returncode == 0 and done.stdout.isascii(), done.stderr
    a.sync()
    assert a.files() == b.files() and len(a.files()) == 2


def test_a_program_in_another_locale_holds_the_names_that_it_would_garble(fleet):
    a, b = fleet.join("a", "b")
    b.write("scripts/\u8336.md", "Two\n")
    fleet.settle(b, a)
    a.write(f"scripts/{NFC}.md", "One\n")
    a.write("scripts/plain.md", "Three\n")
    a.sync()
    paths = fleet.paths()
    code = "import sys, replicator; print(ascii([note.reason for note in replicator.sync(sys.argv[1]).notes]))"
    said = subprocess.check_output([sys.executable, "-c", code, b.root], env=os.environ | PLAIN_LOCALE)
    assert b"PYTHONUTF8=1" in said and b.has("scripts/plain.md") and fleet.paths() == paths
    fleet.settle(b, a)
    assert a.files() == b.files() and len(a.files()) == 3


# What stands in the way.


@pytest.fixture
def became_a_file(fleet):
    a, b = fleet.join("a", "b")
    a.write("scripts/report/main.py", "print(1)\n")
    fleet.settle(a, b)
    a.remove("scripts/report")
    a.write("scripts/report", "#!/bin/sh\n")
    a.sync()
    return b


def test_debris_does_not_block_a_folder_that_became_a_file(fleet, became_a_file):
    b = became_a_file
    for path in ("__pycache__/main.pyc", ".DS_Store", "node_modules/left/index.js"):
        b.write(f"scripts/report/{path}", "x")
    (b / "scripts/report/node_modules/link").symlink_to(fleet.folder / "a")
    b.sync()
    assert b.read("scripts/report") == "#!/bin/sh\n" and (fleet.folder / "a/scripts/report").exists()


@pytest.mark.parametrize("name", [".env", ".main.py.swp", "notes.txt"])
def test_anything_else_in_it_stays_and_is_named(became_a_file, name):
    b = became_a_file
    b.set("exclude: ['*.txt']")
    b.write(f"scripts/report/{name}", "Mine\n")
    assert f"scripts/report/{name} is in its way" in held(b.sync(expect=3))["scripts/report"]
    b.remove(f"scripts/report/{name}")
    b.sync()
    assert b.read("scripts/report") == "#!/bin/sh\n"


def test_a_left_out_folder_does_not_pass_for_an_edit_of_a_deleted_skill(fleet):
    a, b = fleet.join("a", "b")
    a.skill("cook")
    a.skill("other")
    b.set("exclude: [build/]")
    fleet.settle(a, b)
    b.write("skills/cook/build/out.txt", "Mine\n")
    a.remove("skills/cook")
    fleet.settle(a, b)
    assert not b.has("skills/cook/SKILL.md") and b.has("skills/cook/build/out.txt")


def test_a_skill_that_cannot_move_is_not_said_to_have_changed(fleet):
    a, b = fleet.join("a", "b")
    a.skill("cook", files={"notes.md": "Notes\n"})
    fleet.settle(a, b)
    (a / "skills/food").mkdir()
    (a / "skills/cook").rename(a / "skills/food/cook")
    a.sync()
    with refusing(b / "skills/food", ("mkdir",), errno.EACCES):
        reasons = held(b.sync(expect=3))
    assert "Permission denied" in str(reasons) and "changed" not in str(reasons) and b.has("skills/cook/notes.md")


def test_hard_links_of_one_file_are_not_said_to_have_changed(fleet):
    a, b = fleet.join("a", "b")
    paths = [f"scripts/{number}.sh" for number in range(8)]
    b.write(paths[0], "echo one\n")
    for path in paths[1:]:
        os.link(b / paths[0], b / path)
    fleet.settle(b, a)
    for path in paths:
        a.write(path, "echo two\n")
    a.sync()
    b.sync()
    assert b.files() == a.files()


def test_an_edit_that_keeps_the_time_and_size_is_still_a_change(pair, monkeypatch):
    a, b = pair
    a.write("scripts/run.sh", "echo two\n")
    a.sync()
    real, path = apply.in_safe_order, b / "scripts/run.sh"

    def after_an_edit(writes):
        before = path.stat()
        path.write_text("echo own\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return real(writes)

    monkeypatch.setattr(apply, "in_safe_order", after_an_edit)
    b.sync(expect=3)
    assert path.read_text() == "echo own\n"
