"""The package as people install it, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from support.encrypted import check_host_is_blind
from support.fleet import Fleet, git, job
from support.manual import blocks
from support.servers import http_server
from support.tools import PROJECT, TOOLS, tool


def call(*words, cwd=None):
    done = subprocess.run([str(word) for word in words], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*words):
    return call(sys.executable, "-m", "uv", "-q", *words)


@pytest.fixture(scope="module", autouse=True)
def _one_cache():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", str(TOOLS / "uv-cache"))
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repo with the source as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("replicator", "strategies", "hooks"):
        shutil.copytree(PROJECT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, copy)
    git(copy, "init", "-q")
    git(copy, "add", "-A")
    git(copy, "commit", "-qm", "Source")
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "-p", sys.executable, "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


class Installed:
    """The program in an environment of its own, on a machine without git."""

    def __init__(self, env, python, *requirement):
        uv("venv", "-p", python, env)
        uv("pip", "install", "-p", env, *requirement)
        self.env = env

    def run(self, home, *words):
        program = self.env / "bin/hermes-replicator"
        return call("env", "PATH=/nonexistent", program, *words, "--home", home.root, cwd=self.env)


def assert_syncs_two_homes(installed, fleet):
    a, b = fleet.home("a"), fleet.home("b")
    a.skill("lint")
    a.write("config.yaml", "display:\n  skin: slate\n")
    a.write(".env", "OPENAI_API_KEY=not-a-real-one\n")
    a.write(".replicatorignore", "skills/**/*.tmp\n")
    a.memory, b.memory, a.jobs = ["Uses vim"], ["Lives in Oslo"], [job("news")]
    for home in (a, b):
        installed.run(home, "init", fleet.url, "--name", home.name)
    accounts = [installed.run(home, "sync").split("\n")[0] for home in (a, b, a)]
    assert accounts[1] == "in: 1 skill, 1 memory, 1 setting, 1 job, 1 file; out: 1 memory"
    assert a.memory == ["Uses vim", "Lives in Oslo"] and sorted(b.memory) == sorted(a.memory)
    return a, b


def test_the_wheel_holds_every_module(source, wheel):
    modules = {name for name in git(source, "ls-files").splitlines() if name.endswith(".py")}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".py")}
    assert packed == {name if name.startswith("replicator/") else f"replicator/{name}" for name in modules}


@pytest.mark.parametrize("versions", ["lowest-direct", "highest"])
@pytest.mark.parametrize("python", ["oldest", "newest"])
def test_the_wheel_syncs_over_http_at_each_end_of_what_it_claims(wheel, tmp_path, monkeypatch, python, versions):
    """Each dependency is used: the commands beyond `sync` are here for the libraries that only they load."""
    program = sys.executable if python == "oldest" else tool("python-3.14/bin/python")
    # Named one by one, since uv takes the lowest version only of what is asked for directly.
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras, choice = project["optional-dependencies"], ("--resolution", versions, "--only-binary=:all:")
    installed = Installed(tmp_path / "env", program, *choice, wheel, *project["dependencies"], *extras["age"])
    with http_server(tmp_path) as server:
        repo = server.new_repo().use(monkeypatch)
        a, b = assert_syncs_two_homes(installed, Fleet(tmp_path, repo.url, repo.path))
        a.jobs = [job("news", prompt="Tell me more")]
        assert "Tell me more" in installed.run(a, "diff")
        assert "sync" in installed.run(a, "completion", "bash")
        assert "news" in installed.run(b, "jobs")
        installed.run(a, "checkout", tmp_path / "clone")
        assert git(tmp_path / "clone", "status", "--short") == ""

        blind = server.new_repo().use(monkeypatch)
        for home in (a, b):
            installed.run(home, "init", blind.url, "--encrypt", "--key-file", tmp_path / "key")
        a.skill("later")
        installed.run(a, "sync")
        installed.run(b, "sync")
        assert b.has("skills/later/SKILL.md")
        check_host_is_blind(blind.path)
    # Last, because numpy would hide a library that needs it without saying so.
    uv("pip", "install", "-p", installed.env, *choice, *extras["facts"])
    call(installed.env / "bin/python", "-c", "import replicator.live.many_vectors, watchfiles")


def test_installing_from_a_git_url_syncs(source, fleet):
    installed = Installed(fleet.folder / "env", sys.executable, f"hermes-replicator @ git+file://{source}")
    assert_syncs_two_homes(installed, fleet)


def test_the_pages_on_installing_and_upgrading_as_printed(source, user, monkeypatch):
    (install, plugin), upgrade = blocks("install.md"), blocks("upgrade.md")[-1]
    hermes, programs = user / ".hermes/hermes-agent/venv", user / ".local/bin"
    uv("venv", "-p", sys.executable, hermes)
    uv("pip", "install", "-p", hermes, "hermes-agent==0.19.0")
    programs.mkdir(parents=True)
    (programs / "hermes").symlink_to(hermes / "bin/hermes")
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.defpath]))
    monkeypatch.setenv("UV_PYTHON", sys.executable)

    assert "3. They sync" in call("sh", "-ec", install, cwd=source)
    assert shutil.which("hermes-replicator") == str(programs / "hermes-replicator")
    call("sh", "-ec", plugin, cwd=source)
    assert "usage" in call("hermes", "replicator", "--help")

    call("hermes-replicator", "sync")
    call("hermes-replicator", "schedule", "install")
    (launcher,) = (user / ".hermes/scripts").iterdir()
    launcher.unlink()
    call("sh", "-ec", upgrade, cwd=source)
    assert launcher.exists()
