"""A home notices what was done under its name without it: after a snapshot is put back, and beside a twin."""

import itertools
import shutil
import time

import pytest

from replicator.engine import holder, identity
from replicator.live.facts import export_facts, import_facts
from replicator.operations import idle
from replicator.strategies.facts.text import Details, Fact, read_facts, write_facts
from support.fleet import Fleet, git, job
from support.interrupting import Killed, dying_at
from support.release import downgraded, upgraded
from support.tokens import fake_token

HOOK, NOTES = "hooks/ping/handler.py", "skills/notes/SKILL.md"
SAID = "a second one runs as a"


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.skill("notes", "One.\n")
    a.write(HOOK, "first\n"), a.write("hooks/old/handler.py", "old\n")
    a.write("config.yaml", "display:\n  skin: slate\nterminal:\n  cwd: /first\n")
    a.memory, a.jobs = ["Likes tea", "[local] The printer is upstairs"], [job("digest")]
    fleet.settle(a, b)
    return a, b


def snapshot(machine, name="snapshot"):
    return shutil.copytree(machine.root, machine.root.with_name(name))


def put_back(saved, machine):
    """Every file is the old one, and the folders keep their inodes."""
    for file in [path for path in machine.root.rglob("*") if path.is_file()]:
        file.unlink()
    shutil.copytree(saved, machine.root, dirs_exist_ok=True)


def live_on(a):
    a.write(HOOK, "second\n"), a.write("hooks/new/handler.py", "new\n"), a.remove("hooks/old")
    a.write("config.yaml", "display:\n  skin: amber\nterminal:\n  cwd: /second\ntimezone: Europe/Lisbon\n")
    a.memory = ["Has a cat", "Likes tea", "[local] The scanner is on the left"]
    a.edit(NOTES, "One.", "Two.")
    a.jobs = [*a.jobs.values(), job("later")]
    a.sync()


def state_of(a):
    files = {path: data for path, data in a.files().items() if path.startswith(("hooks/", "skills/"))}
    return files, a.config, sorted(a.memory), {name: each["enabled"] for name, each in a.jobs.items()}


def content(fleet):
    return {path: fleet.show(path) for path in fleet.paths() if not path.endswith("instance.json")}


@pytest.mark.parametrize("first", [("sync",), ("tick",), ("sync", "--pull-only"), ("pre-deploy", "--allow-local")])
def test_a_snapshot_that_is_put_back_catches_up_with_its_later_self(fleet, pair, first):
    a, _ = pair
    saved = snapshot(a)
    live_on(a)
    later, repo = state_of(a), content(fleet)
    put_back(saved, a)
    assert SAID in a.run(*first).out
    assert state_of(a) == later and content(fleet) == repo
    tip = fleet.tip
    assert SAID not in a.run("sync").out and fleet.tip == tip


def test_looking_changes_nothing_and_spends_no_evidence(fleet, pair):
    a, _ = pair
    saved = snapshot(a)
    live_on(a)
    later = state_of(a)
    put_back(saved, a)
    before = a.files(), git(fleet.bare, "for-each-ref")
    preview = a.sync("--dry-run")
    assert HOOK in [change["path"] for change in preview["in"]] and not preview["out"]
    for words in (["status"], ["log"], ["jobs"], ["doctor"]):
        a.run(*words, expect=None)
    assert (a.files(), git(fleet.bare, "for-each-ref")) == before
    a.sync()
    assert state_of(a) == later


def test_a_push_holds_what_it_cannot_bring_back(fleet, pair):
    a, _ = pair
    saved = snapshot(a)
    live_on(a)
    later, repo = state_of(a), content(fleet)
    put_back(saved, a)
    before = a.files()
    for _ in range(2):
        assert HOOK in [note["path"] for note in a.sync("--push-only", expect=3)["held"]]
    assert a.files() == before and content(fleet) == repo
    a.sync()
    assert state_of(a) == later


def test_work_that_the_snapshot_had_not_sent_yet_is_no_news(fleet, pair):
    a, _ = pair
    a.write(HOOK, "between\n"), a.edit(NOTES, "One.", "One. And a half.")
    a.memory = [*a.memory, "A mistake"]
    saved = snapshot(a)
    a.sync()
    live_on(a)
    later = state_of(a)
    put_back(saved, a)
    assert not a.sync()["out"] and state_of(a) == later


def test_work_done_after_the_rollback_is_kept(fleet, pair):
    a, b = pair
    saved = snapshot(a)
    live_on(a)
    put_back(saved, a)
    a.write(HOOK, "third\n")
    a.memory = [*a.memory, "Rides a bike"]
    assert f"the home's {HOOK} stays" in a.run("sync").out
    b.sync()
    assert a.read(HOOK) == "third\n" and {"Rides a bike", "Has a cat"} < set(b.memory)


def test_a_kill_at_any_point_of_catching_up_loses_nothing(fleet, pair):
    a, _ = pair
    saved = snapshot(a)
    live_on(a)
    later, repo, remote = state_of(a), content(fleet), shutil.copytree(fleet.bare, fleet.folder / "saved.git")
    for point in itertools.count(step=17):
        put_back(saved, a)
        shutil.rmtree(fleet.bare), shutil.copytree(remote, fleet.bare)
        try:
            with dying_at(point):
                a.sync()
        except Killed:
            a.sync()
            assert state_of(a) == later and content(fleet) == repo, point
        else:
            break
    assert point > 50


def test_a_profile_made_after_the_snapshot_comes_back_with_its_own_things(fleet, pair):
    a, _ = pair
    saved = snapshot(a)
    a.write("profiles/work/config.yaml", "display:\n  skin: mono\nterminal:\n  cwd: /work\n")
    a.write(f"profiles/work/{HOOK}", "at work\n")
    a.sync()
    repo = content(fleet)
    put_back(saved, a)
    a.sync()
    assert a.read(f"profiles/work/{HOOK}") == "at work\n" and content(fleet) == repo
    assert all(value in a.read("profiles/work/config.yaml") for value in ("mono", "/work"))


def test_a_later_conflict_comes_back_as_a_conflict(fleet, pair):
    a, b = pair
    saved = snapshot(a)
    b.edit(NOTES, "One.", "By b."), a.edit(NOTES, "One.", "By a.")
    b.sync(), a.sync(expect=3)
    put_back(saved, a)
    assert a.sync(expect=3)["conflicts"] and "By a." in a.read(NOTES) and "By b." in fleet.show(NOTES)


@pytest.mark.parametrize("works", [True, False])
def test_one_snapshot_can_be_put_back_again_and_again(fleet, pair, works):
    a, _ = pair
    saved = snapshot(a)
    if works:
        live_on(a)
    later = state_of(a)
    for _ in range(4):
        put_back(saved, a)
        a.sync()
        assert state_of(a) == later


def test_a_snapshot_does_not_take_the_name_from_a_rebuilt_machine(fleet, pair):
    a, _ = pair
    saved = snapshot(a)
    live_on(a)
    fleet.home("rebuilt").run("restore", fleet.url, "--name", "a")
    put_back(saved, a)
    assert a.sync(expect=3)["displaced"] == "replaced" and not a.jobs["digest"]["enabled"]


def take_turns(a, order, *, work=False, flags=()):
    """Copies of a run in turn at its path. Gives which of them fire the job, and all that was said."""
    volumes = {name: snapshot(a, f"volume-{name}") for name in sorted(set(order) - {"0"})}
    volumes["0"] = a.root.rename(a.root.with_name("volume-0"))
    fires, said = {}, ""
    for turn, name in enumerate(order):
        volumes[name].rename(a.root)
        if work:
            a.memory = [*a.memory, f"Seen in turn {turn}"]
        said += a.run(*(flags or ["tick"]), expect=None).out
        fires[name] = a.jobs["digest"]["enabled"]
        a.root.rename(volumes[name])
    return fires, said


@pytest.mark.parametrize("work", [False, True])
@pytest.mark.parametrize("order", ["0101", "1010", "0110", "0101010101", "012012012"])
def test_of_copies_at_one_path_only_one_goes_on_firing(fleet, pair, order, work):
    fires, said = take_turns(pair[0], order + order[-2], work=work)
    assert sum(fires.values()) == 1 and SAID in said and "taken over the name a" in said
    assert git(fleet.bare, "log", "--format=%s", "main").count("claim the name") < len(fires)


def test_idle_copies_of_a_running_machine_are_found_out_by_the_next_heartbeat(fleet, pair, monkeypatch):
    a, _ = pair
    monkeypatch.setattr(holder, "incarnation", lambda _: "the same in both")
    (a / ".replicator/rest").unlink(missing_ok=True)
    come_to_rest(a)
    an_hour_on = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: an_hour_on)
    fires, said = take_turns(a, "0101")
    assert fires == {"0": True, "1": False} and SAID in said


def test_a_heartbeat_that_a_home_has_forgotten_is_no_twin(fleet, pair, monkeypatch):
    a, _ = pair
    come_to_rest(a)
    before, tip, an_hour_on = a.read(".replicator/cache/heartbeats.json"), fleet.tip, time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: an_hour_on)
    a.run("tick")
    a.write(".replicator/cache/heartbeats.json", before)
    assert a.run("tick").out == a.run("tick").out == "" and fleet.tip == tip and a.jobs["digest"]["enabled"]


def test_twins_that_only_pull_are_found_out_too(fleet, pair):
    fires, _ = take_turns(pair[0], "0101", flags=("sync", "--pull-only"))
    assert fires == {"0": True, "1": False}


def refuse_other_refs(fleet):
    for ref in git(fleet.bare, "for-each-ref", "--format=%(refname)", "refs/replicator").split():
        git(fleet.bare, "update-ref", "-d", ref)
    hook = fleet.bare / "hooks/update"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ncase "$1" in refs/heads/*) ;; *) echo "only branches" >&2; exit 1;; esac\n')
    hook.chmod(0o755)


def test_where_only_branches_are_allowed_a_copied_volume_is_still_found_out(fleet, pair):
    a, _ = pair
    refuse_other_refs(fleet)
    tip = fleet.tip
    assert a.run("tick").out == "" and fleet.tip == tip
    fires, said = take_turns(a, "101010")
    assert sum(fires.values()) == 1 and SAID in said


def boot(monkeypatch, name):
    for module in (identity, idle):
        monkeypatch.setattr(module, "epoch", lambda: name)


def come_to_rest(a):
    a.sync()
    time.sleep(0.05)
    a.sync()
    assert a.has(".replicator/rest")


def test_a_home_at_rest_notices_the_token_of_a_clone(fleet, pair):
    a, _ = pair
    come_to_rest(a)
    (ref,) = git(fleet.bare, "for-each-ref", "--format=%(refname)", "refs/replicator/holder/a-*").split()
    git(fleet.bare, "update-ref", ref, "main")
    assert SAID in a.run("tick").out and a.run("tick").out == ""


def test_a_reboot_and_a_new_container_leave_only_a_new_token(fleet, pair, monkeypatch):
    a, _ = pair
    tip, tokens = fleet.tip, set()
    for name in ("one", "two", "three"):
        come_to_rest(a)
        boot(monkeypatch, name)
        if name == "three":
            monkeypatch.setattr(identity, "_host", lambda: "next-container")
        assert a.run("tick").out == ""
        tokens.add(git(fleet.bare, "for-each-ref", "refs/replicator/holder"))
    assert len(tokens) == 3 and fleet.tip == tip and a.jobs["digest"]["enabled"]


def test_a_home_that_changes_between_releases_is_no_twin(fleet, pair):
    a, _ = pair
    for turn, on in enumerate((downgraded, upgraded, downgraded, upgraded)):
        a.memory = [*a.memory, f"Seen in turn {turn}"]
        assert SAID not in on(a).run("sync").out
    assert "claim the name" not in git(fleet.bare, "log", "main")


def test_one_name_in_two_folders_of_a_repo_is_no_twin(tmp_path):
    fleet = Fleet(tmp_path)
    homes = [fleet.home("one"), fleet.home("two")]
    for home in homes:
        home.run("init", fleet.url, "--name", "a", "--subdir", home.name)
    for turn, home in enumerate(homes * 2):
        home.memory = [*home.memory, f"Seen in turn {turn}"]
        assert SAID not in home.run("sync").out


def test_facts_whose_arrival_was_undone_after_the_snapshot_stay_in_the_repo(fleet):
    a, b = fleet.join("a", "b")
    add_facts(a / "memory_store.db", "Likes tea")
    fleet.settle(a, b)
    add_facts(a / "memory_store.db", "Has a cat")
    a.sync(), b.sync()
    saved = snapshot(b)
    b.run("undo")
    b.sync()
    put_back(saved, b)
    b.sync(), b.sync()
    assert "Has a cat" in fleet.show("memory_store.jsonl")
    assert b"Has a cat" not in export_facts(b / "memory_store.db")


def add_facts(db, *texts):
    before = export_facts(db)
    facts = [*read_facts(before or b"").facts.values(), *(Fact(text, Details()) for text in texts)]
    assert import_facts(db, before, write_facts(facts))


def test_a_snapshot_keeps_a_file_whose_later_version_was_held(fleet, pair):
    a, b = pair
    for text in ("Old.\n", "New.\n"):
        b.write("SOUL.md", text)
        b.sync(), a.sync()
    saved = snapshot(a)
    a.run("undo")
    a.write("SOUL.md", f"Use {fake_token()}\n")
    a.sync(expect=3)
    put_back(saved, a)
    a.sync()
    assert a.read("SOUL.md") == "New.\n"
