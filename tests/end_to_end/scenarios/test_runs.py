"""Joining, the kinds of run, settings, and the ways in which a run can fail."""

import socket
import time

import pytest

from replicator.home import Home, default_remote, run_lock
from support.command import run
from support.fleet import Machine, git, job


@pytest.fixture
def diverged(fleet):
    """The remote has an addition, an edit and a deletion by `a`; `b` has one of each that it has not sent."""
    a, b = fleet.join("a", "b")
    for name in ("a-edits", "a-deletes", "b-edits", "b-deletes"):
        a.write(f"scripts/{name}", "old\n")
    a.memory = ["Tea"]
    fleet.settle(a, b)
    for home in (a, b):
        home.write(f"scripts/{home.name}-adds", "added\n")
        home.write(f"scripts/{home.name}-edits", "new\n")
        home.remove(f"scripts/{home.name}-deletes")
        home.memory = ["Tea", f"From {home.name}"]
    a.sync()
    return a, b


def scripts(home):
    return {path.name: path.read_text().strip() for path in (home / "scripts").iterdir()}


MERGED = {"a-adds": "added", "b-adds": "added", "a-edits": "new", "b-edits": "new"}


def test_a_sync_ends_with_a_short_account(diverged):
    said = diverged[1].run("sync").out
    assert said.splitlines() == [
        "in: 1 memory, 3 scripts; out: 1 memory, 3 scripts",
        f"of that, removed here: 1 script; to take it back: hermes-replicator undo --home {diverged[1].root}",
        "Hermes will see what arrived in its next new session.",
    ]


def test_a_dry_run_changes_nothing_and_shows_what_sync_then_does(fleet, diverged):
    b = diverged[1]
    before = b.files(), fleet.tip
    preview = b.sync("--dry-run")
    assert (b.files(), fleet.tip) == before
    done = b.sync()
    assert (preview["in"], preview["out"]) == (done["in"], done["out"])


def test_pull_only_sends_nothing_and_the_edits_still_count_later(fleet, diverged):
    a, b = diverged
    tip = fleet.tip
    b.sync("--pull-only")
    assert fleet.tip == tip and scripts(b) == MERGED
    fleet.settle(b, a)
    assert scripts(a) == scripts(b) == MERGED and "From b" in a.memory


def test_push_only_changes_nothing_in_the_home_and_undoes_nothing_in_the_remote(fleet, diverged):
    a, b = diverged
    before = b.files()
    b.sync("--push-only")
    b.sync("--push-only")
    a.sync()
    assert b.files() == before and scripts(a) == MERGED
    b.sync()
    assert scripts(b) == MERGED and "From a" in b.memory


def test_merge_only_adds_and_a_later_sync_does_the_rest(fleet, diverged):
    a, b = diverged
    tip, before = fleet.tip, scripts(b)
    b.run("merge")
    assert fleet.tip == tip and scripts(b).items() >= (before | {"a-adds": "added"}).items()
    assert b.memory == ["Tea", "From b", "From a"]
    fleet.settle(b, a)
    assert scripts(a).items() >= MERGED.items() and scripts(a) == scripts(b) and "a-deletes" not in scripts(b)


def test_the_snapshotted_tier_keeps_its_cadence(fleet, monkeypatch):
    a = fleet.join("a")
    a.set("snapshot_every: 1h")
    a.sync()
    a.memory, a.jobs = ["Tea"], [job("news")]
    a.skill("lint")
    early = a.sync()
    assert (early["account"], early["snapshots_skipped"]) == ("out: 1 skill", True)
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert a.sync()["account"] == "out: 1 memory, 1 job"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("snapshot_evry: 1h", "the nearest is snapshot_every"),
        ("ca_file: ca.pem", "the nearest is network.ca_file"),
        ("snapshot_every: hourly", "snapshot_every must be a number with a unit"),
        ("exclude: [", "settings.yaml"),
        ("format: 99", "upgrade hermes-replicator"),
        ("include: {state.db: files}", "no setting can change that"),
        ("include: {sessions: files}", "no setting can change that"),
    ],
)
def test_a_mistake_in_the_settings_is_named_and_stops_the_run(fleet, line, said):
    a = fleet.join("a")
    a.set(line)
    a.skill("lint")
    tip = fleet.tip
    assert said in a.run("sync", expect=1).err and fleet.tip == tip


def test_settings_add_and_drop_paths_and_dropping_deletes_nothing(fleet):
    a, b = fleet.join("a", "b")
    for path in ("notes/plan.md", "notes/auth.json", "unlisted/x", "scripts/x"):
        a.write(path, "text\n")
    for home in (a, b):
        home.set("include: {notes: files}")
    fleet.settle(a, b)
    a.set("exclude: [scripts/x]")
    fleet.settle(a, b)
    assert list(b.files()) == ["notes/plan.md", "scripts/x"]


@pytest.mark.parametrize(
    "words", [[], ["snyc"], ["sync", "--pull-only", "--push-only"], ["sync", "--fast"], ["init", "--name", "A B"]]
)
def test_wrong_words_exit_2(fleet, words):
    assert fleet.home("a").run(*words, expect=2).err


def test_one_run_at_a_time(fleet):
    a, b = fleet.join("a", "b")
    with run_lock(Home(a.root)):
        assert a.sync(expect=75)["error"]["kind"] == "busy"
        b.sync()
    a.sync()


def test_an_unreachable_remote_is_a_clear_error_with_nothing_changed(fleet, diverged):
    a, b = diverged
    before = b.files()
    away = fleet.bare.rename(fleet.folder / "away")
    said = b.run("sync", expect=1).err
    assert str(fleet.bare) in said and "hint:" in said and b.files() == before and not fleet.bare.exists()
    away.rename(fleet.bare)
    fleet.settle(b, a)
    assert scripts(a) == MERGED


def test_a_failed_init_leaves_the_home_unjoined(fleet):
    a = fleet.home("a")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = a.run("init", f"http://127.0.0.1:{closed.getsockname()[1]}/agent.git", expect=1).err
    assert "127.0.0.1" in said and not a.has(".replicator/settings.yaml")


def test_without_init_the_default_home_syncs_to_the_default_remote(user):
    assert "hermes-replicator demo" in run("sync", expect=1).err
    Machine(user / ".hermes", "default").skill("lint")
    run("sync", "--dry-run")
    assert not default_remote().exists() and not (user / ".hermes/.replicator").exists()
    assert "out: 1 skill" in run("sync").out
    assert default_remote().is_relative_to(user)
    assert "name: lint" in git(default_remote(), "show", "main:skills/lint/SKILL.md")


def test_init_refuses_a_name_that_another_home_holds(fleet):
    a, other = fleet.join("a"), fleet.home("other")
    tip = fleet.tip
    assert other.run("init", fleet.url, "--name", "a", "--json", expect=1).json["error"]["kind"] == "name-taken"
    a.run("init", fleet.url, "--name", "a")
    assert fleet.tip == tip and not other.has(".replicator/settings.yaml")


def test_rewritten_history_stops_the_run_until_a_rejoin(fleet, diverged):
    a = diverged[0]
    before = a.files()
    git(fleet.bare, "update-ref", "refs/heads/main", "main~1")
    assert "init --rejoin" in a.run("sync", expect=1).err and a.files() == before
    a.run("init", "--rejoin")
    a.sync(expect=None)
    assert a.files().items() >= before.items() and "scripts/a-adds" in fleet.paths()


def test_a_newer_repo_format_is_refused(fleet):
    a = fleet.join("a")
    fleet.commit_by_hand(lambda clone: clone.edit("hermes-replicator.json", '"format": 1', '"format": 2'))
    assert a.sync(expect=1)["error"]["kind"] == "newer-format"


def test_the_command_in_an_errors_hint_names_the_home(fleet):
    home = fleet.join("a")
    hint = home.run("restore", "--at", "2001-01-01", "--json", expect=1).json["error"]["hint"]
    assert hint == f"see hermes-replicator log --home {home.root}"
