"""The way into a home, for what the stories of two machines do not show."""

import os
import stat
import struct

import pytest

from replicator.engine.apply import apply_plan
from replicator.engine.observe import look_now
from replicator.engine.session import Session
from replicator.engine.undo_log import UndoLog
from replicator.home import Home
from replicator.plan.model import SecretWrite
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from support.faults import with_mode

FILE = "skills/dev/lint/references/2.md"


@pytest.fixture
def source(fleet):
    a = fleet.join("a")
    a.skill("dev/lint", files={f"references/{part}.md": f"Part {part}\n" for part in range(3)})
    a.sync()
    return a


def test_undo_takes_new_folders_back(fleet, source):
    b = fleet.join("b")
    b.sync()
    b.run("undo")
    assert not list(b.root.glob("skills/*"))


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


def test_a_staged_folder_of_an_earlier_release_is_cleared_though_it_holds_a_closed_one(tmp_path):
    (closed := tmp_path / "staging/0/scripts").mkdir(parents=True)
    with with_mode(closed, 0):
        disk.remove_tree(tmp_path / "staging")
    assert not (tmp_path / "staging").exists()


@pytest.mark.parametrize("path", ["auth.json", "../.env", "skills/.env", "state.db"])
def test_not_even_a_secret_enters_at_an_excluded_path(source, path):
    with Session(Home(source.root)) as session:
        look = look_now(session)
        look.plan.secret_writes.append(SecretWrite(path, None, b"A=1\n"))
        with pytest.raises(ReplicatorError, match="cannot enter the home"):
            apply_plan(session, look.given, look.plan, UndoLog(session.folder, "test"))
    assert not source.has(path)
