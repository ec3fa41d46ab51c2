import pytest

from support.fleet import Folder, git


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
