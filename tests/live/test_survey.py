"""A scan that builds on the survey finds just what one without it does."""

import os
import shutil
from random import Random

import pytest

from replicator.catalog import Catalog
from replicator.home import Home
from replicator.live import scan
from replicator.live.scan import Scanner
from replicator.live.survey import Survey
from replicator.settings.schema import Settings
from replicator.strategies.files.sqlite import HEADER
from replicator.strategies.model import Context
from replicator.system.hashes import Hashes

FOLDERS = ["skills/a", "skills/a/b", "skills/a-b", "skills/a0", "skills/.archive/a", "scripts", "scripts/a/b"]
NAMES = ["SKILL.md", "a", "b", "b.txt", "rows", "rows-wal"]


def write(path, dice):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dice.choice([b"", HEADER, b"text", b"text"]) + dice.randbytes(dice.randrange(9)).hex().encode())


def remove(path, dice):
    shutil.rmtree(path.parent) if dice.random() < 0.3 else path.unlink()


def move_folder(path, dice):
    path.parent.rename(path.parent.with_name(dice.choice(["a", "b", "a0"])))


def make_executable(path, dice):
    path.chmod(0o755)


def link(path, dice):
    path.symlink_to(dice.choice([*NAMES, "../a0"]))


def make_environment(path, dice):
    path.with_name("pyvenv.cfg").touch()


def make_twin_of_credentials(path, dice):
    root = next(folder for folder in path.parents if folder.name == "home")
    (root / ".env").unlink(missing_ok=True)
    os.link(path, root / ".env")


CHANGES = [write] * 8 + [remove, remove, move_folder, make_executable, link, make_environment, make_twin_of_credentials]


def scanned(home, settings, state, wanted):
    survey, context = Survey(state), Context(root=str(home.root))
    found = Scanner(home, settings, Catalog(settings), Hashes(state / "hashes"), survey, context).run(wanted)
    survey.save(complete=wanted is bool)
    return found


@pytest.fixture(autouse=True)
def no_wait_for_the_clock(monkeypatch):
    """Each change below moves the times of what it touches by itself, so every stamp may be trusted at once."""
    monkeypatch.setattr(scan, "is_settled", lambda *_: True)


@pytest.mark.parametrize("seed", range(12))
def test_after_any_changes_it_finds_what_a_first_scan_does(tmp_path, seed):
    dice, home = Random(seed), Home(tmp_path / "home")
    home.root.mkdir()
    for step in range(80):
        path = home.root / dice.choice(FOLDERS) / dice.choice(NAMES)
        try:
            dice.choice(CHANGES)(path, dice)
        except OSError:
            continue
        for touched in filter(os.path.exists, (path, *path.parents[:2])):
            os.utime(touched, (step, step))
        settings = Settings(exclude=("*.txt",) if step // 20 % 2 else ())
        wanted = dice.choice([bool, bool, bool, lambda place: place.path == "scripts"])
        fresh = scanned(home, settings, tmp_path / f"fresh-{step}", wanted)
        assert scanned(home, settings, tmp_path / "state", wanted) == fresh, step


def test_a_folder_in_which_nothing_changed_is_not_listed(tmp_path, monkeypatch):
    home, listed, scandir = Home(tmp_path / "home"), [], os.scandir
    for folder in ("skills/a/b", "skills/c"):
        (home.root / folder).mkdir(parents=True)
        (home.root / folder / "SKILL.md").write_text("One\n")
    scanned(home, Settings(), tmp_path, bool)
    (home.root / "skills/c/SKILL.md").write_text("Another\n")
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(os.path.relpath(path, home.root)) or scandir(path))
    assert len(scanned(home, Settings(), tmp_path, bool).files) == 2
    assert listed == ["skills", "skills/c"]
