import pytest

from support.clones import clone_of, commit_files
from support.servers import bare_repo
from support.stores import git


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
