"""The package as people install it, used from outside the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from support.fleet import git
from support.tools import PROJECT


def call(*words, cwd=None):
    done = subprocess.run([str(word) for word in words], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A git repo with the source as it is now, committed or not."""
    copy = tmp_path / "source"
    for name in ("replicator", "strategies", "hooks"):
        shutil.copytree(PROJECT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, copy)
    git(copy, "init", "-q")
    git(copy, "add", "-A")
    git(copy, "commit", "-qm", "Source")
    return copy


def assert_syncs_two_homes(requirement, fleet):
    env = fleet.folder / "env"
    call(sys.executable, "-m", "uv", "venv", "-q", "-p", sys.executable, env)
    call(sys.executable, "-m", "uv", "pip", "install", "-q", "-p", env, requirement)
    a, b = fleet.home("a"), fleet.home("b")
    a.skill("lint")
    a.write("config.yaml", "display:\n  skin: slate\n")
    a.memory, b.memory = ["Uses vim"], ["Lives in Oslo"]
    program = ["env", "PATH=/nonexistent", env / "bin/hermes-replicator"]  # No git program is needed.
    for home in (a, b):
        call(*program, "init", fleet.url, "--name", home.name, "--home", home.root, cwd=fleet.folder)
    accounts = [call(*program, "sync", "--home", home.root, cwd=fleet.folder).split("\n")[0] for home in (a, b, a)]
    assert accounts[1] == "in: 1 skill, 1 memory, 1 setting; out: 1 memory"
    assert a.memory == ["Uses vim", "Lives in Oslo"] and sorted(b.memory) == sorted(a.memory)


def test_the_wheel_holds_every_module_and_syncs(source, fleet):
    modules = {path.relative_to(source).as_posix() for path in source.rglob("*.py")}
    call(sys.executable, "-m", "uv", "build", "-q", "-p", sys.executable, "--out-dir", fleet.folder / "dist", source)
    (wheel,) = (fleet.folder / "dist").glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".py")}
    assert packed == {name if name.startswith("replicator/") else f"replicator/{name}" for name in modules}
    assert_syncs_two_homes(wheel, fleet)


def test_installing_from_a_git_url_syncs(source, fleet):
    assert_syncs_two_homes(f"hermes-replicator @ git+file://{source}", fleet)
