"""Many new files arrive as whole folders, built by several processes. The outcome is that of the plain way."""

import errno
import json
import os
import signal
import stat
import struct
import subprocess
import sys
import time

import pytest

from replicator.engine.new_folders import NewFolders
from replicator.home import Home, run_lock
from replicator.live.scan import Scanner
from replicator.system import disk
from support.faults import with_mode
from support.fleet import job
from support.haste import haste, no_haste
from support.interrupting import replaced, watching
from support.tokens import fake_token

FILE = "skills/group-1/skill-1/references/2.md"
TROUBLES = {
    "none": lambda clone: clone.write(FILE, "Plain\n"),
    "a secret": lambda clone: clone.write(FILE, f"KEY={fake_token()}\n"),
    "a secret in a folder that the home has": lambda clone: clone.write("skills/mine/key.md", f"KEY={fake_token()}\n"),
    "conflict markers": lambda clone: clone.write(FILE, "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"),
    "a file over the limit": lambda clone: clone.write(FILE, "long\n" * 300_000),
    "a link": lambda clone: (clone / "skills/group-1/skill-1/link").symlink_to("/etc/hostname"),
    "an excluded name": lambda clone: clone.write("skills/group-1/skill-1/.env", "A=1\n"),
    "a name that is in the way": lambda clone: clone.write("skills/mine/SKILL.md/inner.md", "Clash\n"),
}


@pytest.fixture
def source(fleet):
    a = fleet.join("a")
    for number in range(30):
        files = {f"references/{part}.md": f"Part {part} of {number}\n" for part in range(3)}
        a.skill(f"group-{number % 4}/skill-{number}", files=files | {"run.sh": "echo\n", "empty": "", "é x": b"\xff\0"})
        (a / f"skills/group-{number % 4}/skill-{number}/run.sh").chmod(0o755)
    a.memory, a.jobs = ["Uses vim"], [job("daily", skills=["skill-1"])]
    a.sync()
    return a


def outcome(home, report):
    paths = [path for path in home.root.rglob("*") if ".replicator" not in path.parts]
    modes = {str(path.relative_to(home.root)): stat.S_IMODE(path.stat().st_mode) for path in paths}
    state, undo = (json.loads(home.read(f".replicator/{name}")) for name in ("state.json", "undo/1/run.json"))
    assert not list(home.root.rglob(f"{disk.TEMP_PREFIX}*")) and os.listdir(home / ".replicator/undo") == ["1"]
    files = {path: data for path, data in home.files().items() if path != "cron/jobs.json"}
    told = {name: sorted(map(str, report[name])) for name in ("in", "held", "conflicts", "notices")}
    return files, home.jobs.keys(), modes, state["files"], state["standings"], undo["paths"], told


def arrives(fleet, name, way, *words):
    home = fleet.join(name)
    home.set("limits: {file_size: 1MB}")
    home.skill("mine")
    with way:
        return outcome(home, home.run(*words, "--json", expect=None).json)


@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_outcome_is_that_of_the_plain_way(fleet, source, trouble):
    fleet.commit_by_hand(TROUBLES[trouble])
    plain = arrives(fleet, "b", no_haste(), "sync", "--pull-only")
    assert len(plain[0]) > 200 and bool(plain[-1]["held"]) == (trouble not in ("none", "an excluded name"))
    assert arrives(fleet, "c", haste(workers=3), "sync", "--pull-only") == plain


def test_an_empty_home_gets_its_skills_by_one_rename_and_does_not_read_them_back(fleet, source, monkeypatch):
    b, renamed, build = fleet.join("b"), [], NewFolders.build
    monkeypatch.setattr(NewFolders, "build", lambda new: (build(new), time.sleep(0.05))[0])
    with watching(lambda _, old, new: renamed.append(str(new)), ["replace"]):
        b.sync()
    assert [path for path in renamed if path.startswith(f"{b.root}/skills")] == [f"{b.root}/skills"]
    with replaced(Scanner, "_hash", None):
        assert b.sync()["account"] == ""
    b.edit(FILE, "Part", "Bart")
    assert b.sync()["account"] == "out: 1 skill"


def test_undo_takes_the_folders_back(fleet, source):
    b = fleet.join("b")
    b.sync()
    b.run("undo")
    assert not list(b.root.glob("skills/*"))


def test_a_folder_that_hermes_makes_meanwhile_keeps_what_it_holds(fleet, source, monkeypatch):
    b, build = fleet.join("b"), NewFolders.build
    monkeypatch.setattr(NewFolders, "build", lambda new: (build(new), b.skill("group-1/skill-1", "Mine.\n"))[0])
    report = b.sync(expect=3)
    assert [note["path"] for note in report["conflicts"]] == ["skills/group-1/skill-1/SKILL.md"]
    assert "Mine." in b.read("skills/group-1/skill-1/SKILL.md") and b.read(FILE) == source.read(FILE)


def killing_workers():
    parent = os.getpid()
    return watching(lambda *_: os.getpid() == parent or os.kill(os.getpid(), signal.SIGKILL))


def refusing_forks():
    def fork():
        raise BlockingIOError(errno.EAGAIN, "no more processes")

    return replaced(os, "fork", fork)


def with_skills_on_another_mount():
    def refuse(_, old, new):
        if "/.replicator/" in str(old) and "/.replicator/" not in str(new):
            raise OSError(errno.EXDEV, "Invalid cross-device link")

    return watching(refuse, ["replace"])


@pytest.mark.parametrize("fault", [killing_workers, refusing_forks, with_skills_on_another_mount])
def test_a_fault_of_the_haste_costs_only_time(fleet, source, fault):
    plain = arrives(fleet, "b", no_haste(), "sync", "--pull-only")
    with fault():
        assert arrives(fleet, "c", haste(workers=3), "sync", "--pull-only") == plain


def test_workers_end_soon_after_a_kill_of_their_run(fleet, source):
    b = fleet.join("b")
    if not (run := os.fork()):
        parent = os.getpid()

        def slowly(name, path, *_):
            if name == "mkdir" and "/group-" in path:
                os.kill(parent, signal.SIGKILL) if os.getpid() == parent else time.sleep(0.02)

        try:
            with haste(workers=3), watching(slowly):
                b.sync()
        finally:
            os._exit(1)
    assert os.WIFSIGNALED(os.waitpid(run, 0)[1])
    with run_lock(Home(b.root), wait=30):
        (staging,) = b.root.glob(f".replicator/{disk.TEMP_PREFIX}*")
        assert len(list(staging.rglob("*"))) < 100 and not b.has("skills")
    assert "30 skills" in b.sync()["account"] and not staging.exists()


def give_a_group(folder):
    folder.chmod(0o2750)


def give_a_default_acl(folder):
    rows = [(0x01, 7, -1), (0x02, 7, 1234), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *row) for row in rows)
    os.setxattr(folder, "system.posix_acl_default", acl)


@pytest.mark.parametrize("folder", ["skills", ".replicator"])
@pytest.mark.parametrize("give", [give_a_group, give_a_default_acl])
def test_new_folders_inherit_from_their_parent_alone(fleet, source, give, folder):
    b = fleet.join("b")
    (b / "skills").mkdir()
    give(b / folder)
    b.sync()
    new = (b / FILE).parent
    inherited = new.stat().st_mode & stat.S_ISGID or "system.posix_acl_default" in os.listxattr(new)
    assert bool(inherited) == (folder == "skills")


def test_a_program_with_a_thread_of_any_kind_is_not_forked():
    code = (
        "import _thread, time, replicator.parallel as p; _thread.start_new_thread(time.sleep, (9,)); print(p._cores())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1\n"


def test_staging_is_cleared_though_it_holds_an_empty_folder_that_is_closed(tmp_path):
    (closed := tmp_path / "staging/0/scripts").mkdir(parents=True)
    with with_mode(closed, 0):
        disk.remove_tree(tmp_path / "staging")
    assert not (tmp_path / "staging").exists()
