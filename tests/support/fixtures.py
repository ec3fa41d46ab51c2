"""Starting points that the tests of several packages share."""

import pytest

from support.clones import clone_of, commit_files
from support.fleet import Folder, git, job
from support.servers import bare_repo


@pytest.fixture
def origin(tmp_path):
    return bare_repo(tmp_path)


@pytest.fixture
def project(origin, tmp_path):
    """A clone of `origin`, with one commit pushed."""
    clone = clone_of(origin, tmp_path / "my project")
    commit_files(clone, {"AGENTS.md": "# Rules\n\none\n\ntwo\n\nthree\n", "app.py": "print(1)\n"}, "Start")
    git(clone, "push", "-q", "-u", "origin", "main")
    return clone


@pytest.fixture
def backup(fleet):
    """Makes the fleet's remote a home-made backup: `backup(fill, branch)` calls `fill` with its work tree."""

    def make(fill, branch="main"):
        work = fleet.folder / "work"
        git(fleet.folder, "init", "-q", "-b", branch, work)
        fill(Folder(work))
        git(work, "add", "-Af")
        git(work, "commit", "-qm", "Nightly backup")
        git(fleet.folder, "clone", "-q", "--bare", work, fleet.bare)
        return git(work, "rev-parse", "HEAD").strip()

    return make


@pytest.fixture
def pair(fleet):
    """Two machines that agree on a skill, a setting, a memory and a job of a's."""
    a, b = fleet.join("a", "b")
    a.skill("notes", "First.\n\nMiddle.\n\nLast.\n")
    a.write("config.yaml", "display:\n  skin: dark\nterminal:\n  cwd: /a\n")
    a.memory = ["Likes tea"]
    a.jobs = [job("4f2a", name="Digest")]
    a.sync()
    b.sync()
    return a, b


@pytest.fixture
def clash(pair):
    """b has a conflict in the skill: the remote has a's version."""
    for machine, code in zip(pair, (0, 3), strict=True):
        machine.edit("skills/notes/SKILL.md", "First.", f"First, says {machine.name}.")
        machine.sync(expect=code)
    return pair
