"""Patterns mean what git makes of them, and a scan finds exactly the files that a plan expects of it."""

import os
import random
import subprocess

import pytest

from replicator.catalog import Catalog
from replicator.home import Home
from replicator.live.scan import Scanner
from replicator.live.survey import Survey
from replicator.selection import PlainSelection, Selection
from replicator.settings.schema import Settings
from replicator.strategies.blobs import ancestors
from replicator.strategies.model import Context
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import Hashes
from support.fleet import Folder, git

TOPS = ["skills", "skills", "scripts", "hooks", "memories", "notes", "profiles/work/skills", "profiles/work/scripts"]
FOLDERS = ["ops", "dev", "a", "é", "x y", "a.md"]
FILES = ["SKILL.md", "b.md", "b.csv", "ab", "A", "#c", "!d", "e ", "[f]", "*"]
GLOBS = [
    *("skills", "skills", "scripts", "profiles", "work", *FOLDERS, *FILES),
    *("*", "*", "*", "**", "**", "***", "*.md", "a*", "?", "??", "*s", "[a-c]*", "[!a]*", "[^a]", "[[:upper:]]*"),
    *("\\#c", "\\!d", "e\\ ", "\\[f]", "\\*", "[a", "[z-a]", "**.md", ""),
]
ALLOW_LISTS = [
    ["*", "!skills/ops/**"],
    ["*", "!skills/ops"],
    ["**", "!/skills/ops/"],
    ["*", "!*/", "!skills/ops/**"],
    ["/*", "!/skills", "/skills/*", "!/skills/ops"],
    ["*", "!skills/", "!skills/ops/", "!skills/ops/**"],
    ["/*", "!skills/ops/"],
]


def some_paths(dice):
    paths = set()
    for _ in range(80):
        paths.add("/".join([dice.choice(TOPS), *dice.choices(FOLDERS, k=dice.randrange(3)), dice.choice(FILES)]))
    return sorted({*paths, "profile.yaml", "profiles/work/profile.yaml"})


def some_lines(dice):
    def line():
        glob = "/".join(dice.choices(GLOBS, k=dice.choice([1, 1, 1, 2, 2, 3]))) or "a"
        return dice.choice(["", "", "!"]) + dice.choice(["", "", "/"]) + glob + dice.choice(["", "", "", "/", "  "])

    lines = dice.choice([[], [], [], *ALLOW_LISTS]) + [line() for _ in range(dice.randrange(1, 6))]
    return [line for line in lines if line.strip() != "!"]


def filled(folder, paths):
    for path in paths:
        Folder(folder).write(path, "x")
    return folder


def ignored_by_git(repo, lines, paths):
    (repo / ".gitignore").write_text("\n".join(lines) + "\n")
    command = ["git", "-C", repo, "-c", f"core.excludesFile={os.devnull}", "check-ignore", "-z", "--stdin"]
    done = subprocess.run(command, input="\0".join(paths), capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return set(done.stdout.split("\0")) - {""}


@pytest.mark.parametrize("seed", range(3))
def test_the_ignore_file_drops_what_git_would_ignore(tmp_path, seed):
    dice = random.Random(seed)
    paths = some_paths(dice)
    git(filled(tmp_path, paths), "init", "-q", "--template=")
    for _ in range(100):
        lines = some_lines(dice)
        ignored, selection = ignored_by_git(tmp_path, lines, paths), Selection(lines)
        assert set(filter(selection.drops, paths)) == ignored, lines
        if not any(line.startswith("!") for line in lines):
            assert set(filter(PlainSelection(lines).drops, paths)) == ignored, lines


@pytest.mark.parametrize("seed", range(3))
def test_a_scan_finds_every_file_that_has_a_place_and_no_other(tmp_path, seed):
    dice = random.Random(seed)
    paths = some_paths(dice)
    home, hashes = Home(filled(tmp_path / "home", paths)), Hashes(tmp_path / "hashes")
    for _ in range(100):
        include = dice.choice([{}, {"notes": "files"}, {"skills/ops": "own", "notes/a": "files"}])
        lines, exclude = (dice.choice([[], some_lines(dice), some_lines(dice)]) for _ in range(2))
        settings = Settings(include=include, exclude=tuple(exclude))
        catalog = Catalog(settings, "\n".join(lines))
        survey = Survey(tmp_path)
        scan = Scanner(home, settings, catalog, hashes, survey, Context(instance="me", root=str(home.root))).run(bool)
        survey.save(complete=True)
        assert set(scan.files) == set(filter(catalog.place, paths)), (lines, exclude, include)
        assert not scan.held


@pytest.mark.parametrize("kind", [Selection, PlainSelection])
def test_a_folder_is_dropped_only_with_all_that_it_holds(kind):
    dice = random.Random(0)
    paths = some_paths(dice)
    for _ in range(150):
        selection = kind(lines := some_lines(dice))
        for path in paths:
            profile = "profiles/work/" if path.startswith("profiles/") else ""
            folders = (f"{folder}/" for folder in ancestors(path) if folder != "profiles")
            in_dropped_folder = any(selection.drops(folder, profile) for folder in folders)
            assert selection.drops(path, profile) or not in_dropped_folder, (lines, path)


@pytest.mark.parametrize("exclude", ALLOW_LISTS, ids=" ".join)
def test_an_allow_list_takes_its_folder_and_nothing_that_is_excluded_for_safety(exclude):
    allowed = ["skills/ops/deploy/SKILL.md", "skills/ops/deploy/refs/a.md"]
    others = ["SOUL.md", "skills/a.md", "skills/dev/SKILL.md", "scripts/a", "profiles/work/skills/ops/x/SKILL.md"]
    unsafe = ["skills/ops/.env", "skills/ops/state.db", "skills/ops/a/auth.json", "skills/ops/.git/config", ".env"]
    catalog = Catalog(Settings(exclude=(*exclude, "!.env", "!state.db")), "!.env\n!auth.json\n*.csv\n")
    assert list(filter(catalog.place, [*allowed, *others, *unsafe, "skills/ops/big.csv"])) == allowed


@pytest.mark.parametrize(
    ("exclude", "syncs", "stays"),
    [
        (["*.log", "/*", "!/skills"], "skills/a/SKILL.md", "skills/a/run.log"),
        (["*", "*.log", "!skills/"], "skills/a/SKILL.md", "skills/a/run.log"),
        (["*", "!skills/ops/**", "tmp/"], "skills/ops/a", "skills/ops/tmp/a"),
        (["private/", "*.csv", "!keep.csv"], "scripts/keep.csv", "scripts/private/keep.csv"),
        (["*", "!profiles/work/**"], "profiles/work/SOUL.md", "profiles/play/SOUL.md"),
        (["*", "!profiles/work"], "profiles/work/skills/a/SKILL.md", "SOUL.md"),
        (["/scripts/tmp/", "profiles/*", "!profiles/work"], "profiles/work/scripts/a", "profiles/work/scripts/tmp/a"),
        (["*.csv", "!profiles/work/scripts/a.csv"], "profiles/work/scripts/a.csv", "scripts/a.csv"),
    ],
)
def test_a_negation_takes_back_no_more_than_it_names(exclude, syncs, stays):
    catalog = Catalog(Settings(exclude=tuple(exclude)))
    assert catalog.place(syncs) and not catalog.place(stays)


def test_an_unfinished_pattern_is_named():
    with pytest.raises(ReplicatorError, match="the setting exclude: line 2 is not a valid pattern"):
        Catalog(Settings(exclude=("a", "b\\")))
