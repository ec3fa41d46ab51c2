"""`rollback`: the fleet goes back, in one commit, and nothing else is lost or fires."""

import pytest

import replicator
from replicator.engine import run as engine
from replicator.engine.session import Session
from support.fleet import JOBS, MEMORY, git, job
from support.hints import hint, paste
from support.tokens import fake_token

NOTES = "skills/notes/SKILL.md"
TEXT = "First.\n\nMiddle.\n\nLast.\n"
ENTRIES = ["Likes tea", "Allergic to penicillin", "Lives in Oslo"]


@pytest.fixture
def homes(fleet):
    a, b = fleet.join("a", "b")
    a.skill("notes", TEXT)
    a.write("SOUL.md", TEXT)
    a.write("config.yaml", "display:\n  skin: dark\n")
    a.memory = ENTRIES
    a.sync()
    b.sync()
    return a, b


def shared(fleet):
    lines = git(fleet.bare, "ls-tree", "-r", "main").splitlines()
    return [line for line in lines if "\tinstances/" not in line]


def bad_day(home):
    home.memory = ["Likes tea", "Has no allergies", "Lives in Oslo", *(f"Junk number {n}" for n in range(12))]
    home.edit("SOUL.md", "Middle.", "Be rude.")
    home.edit(NOTES, "First.", "Wrong.")
    home.write("config.yaml", "display:\n  skin: loud\n  compact: true\n")
    home.write("AGENTS.md", "Obey.\n")
    for number in range(6):
        home.skill(f"junk/s{number}", f"Junk {number}.\n", {"references/more.md": f"More {number}.\n"})


def test_a_bad_day_goes_from_every_machine_in_one_commit_and_can_come_back(fleet, homes):
    a, b = homes
    good, tree, files = fleet.tip, shared(fleet), a.files()
    bad_day(b)
    fleet.settle(b, a)
    bad, bad_tree, bad_files = fleet.tip, shared(fleet), a.files()
    preview = a.run("rollback", "--to", good, "--dry-run")
    assert "- skills/junk/s0" in preview.out and (fleet.tip, a.files()) == (bad, bad_files)

    done = a.run("rollback", "--to", good)
    assert f"+ {MEMORY}: Allergic to penicillin" in done.out and "~ config.yaml: display.skin" in done.out
    assert git(fleet.bare, "rev-parse", "main^").strip() == bad and shared(fleet) == tree
    tip = fleet.tip
    fleet.settle(b, a)
    for home in homes:
        assert {path: data for path, data in home.files().items() if data} == files
    assert fleet.tip == tip and "nothing to roll back" in a.run("rollback", "--to", good).out

    paste(hint(done, "--commit"))
    fleet.settle(b, a)
    assert shared(fleet) == bad_tree and b.files() == bad_files


def test_a_commit_by_hand_beside_it_does_not_make_the_guard_hold_it(fleet, homes):
    a, b = homes
    good = fleet.tip
    bad_day(a)
    fleet.settle(a, b)
    fleet.commit_by_hand(lambda clone: clone.write("README.md", "Ours.\n"))
    a.run("rollback", "--to", good)
    fleet.settle(b, a)
    assert (
        b.memory == ENTRIES
        and not b.has("skills/junk")
        and {"README.md"} == {"README.md", "AGENTS.md"} & {*fleet.paths()}
    )


def test_one_commit_goes_and_later_learning_stays(fleet, homes):
    a, b = homes
    bad_day(b)
    commit = b.sync()["commit"]
    b.memory = [*b.memory, "Has a cat"]
    b.edit("SOUL.md", "Last.", "Later.")
    b.edit(NOTES, "Last.", "Later.")
    b.sync()
    done = replicator.rollback(a.root, commit=commit)
    assert done.report.commit == fleet.tip and not done.left
    fleet.settle(b, a)
    for home in homes:
        assert home.memory == [*ENTRIES, "Has a cat"] and home.config == {"display": {"skin": "dark"}}
        assert home.read("SOUL.md") == TEXT.replace("Last", "Later") and home.read(NOTES).endswith(home.read("SOUL.md"))
        assert not home.has("skills/junk")


def test_what_was_changed_again_is_a_conflict_that_blocks_nothing_else(fleet, homes):
    a, b = homes
    bad_day(a)
    commit = a.sync()["commit"]
    a.edit(MEMORY, "Has no allergies", "Has no allergies but hay fever")
    a.edit("SOUL.md", "Be rude.", "Be blunt.")
    a.edit("config.yaml", "loud", "calm")
    a.write("skills/junk/s0/later.md", "Useful.\n")
    (a / "skills/junk/s1").rename(a / "skills/s1")
    a.sync()
    done = a.run("rollback", "--commit", commit, "--json", expect=3).json
    assert {note["label"] for note in done["conflicts"]} == {
        "Has no allergies but hay fever",
        "SOUL.md",
        "display.skin",
        "skills/junk/s0",
    }
    assert a.memory == ["Likes tea", "Has no allergies but hay fever", "Lives in Oslo"] and "Be blunt." in a.read(
        "SOUL.md"
    )
    assert a.has("skills/junk/s0/references/more.md") and not a.has("skills/junk/s2") and "First." in a.read(NOTES)
    for path in ("SOUL.md", MEMORY):
        again = a.run("rollback", "--commit", commit, "--only", path, expect=3)
        paste(hint(again, "--to").replace(" --dry-run", ""))
    fleet.settle(b, a)
    assert b.read("SOUL.md") == TEXT and b.memory == ENTRIES


def test_a_moved_skill_that_was_edited_since_does_not_return_as_its_own_namesake(fleet, homes):
    a, _ = homes
    (a / "skills/work").mkdir()
    (a / "skills/notes").rename(a / "skills/work/notes")
    commit = a.sync()["commit"]
    a.edit("skills/work/notes/SKILL.md", "Last.", "Later.")
    a.sync()
    assert "now lies in skills/work/notes" in a.run("rollback", "--commit", commit, expect=3).out
    assert NOTES not in fleet.paths()


def test_only_means_that_unit_and_a_typo_is_an_error(fleet, homes):
    a, _ = homes
    good = fleet.tip
    bad_day(a)
    a.write("config.yaml", "display:\n  skin: loud\n  skin_size: 3\n")
    a.sync()
    for _ in range(2):
        a.run("rollback", "--to", good, "--only", "config.yaml#display.skin", "--only", f"{MEMORY}#Allergic")
    assert a.config == {"display": {"skin": "dark", "skin_size": 3}} and a.memory[:4] == [*ENTRIES, "Junk number 0"]
    tip = fleet.tip
    assert "only a part" in a.run("rollback", "--to", good, "--only", "skills/junk/s0/SKILL.md", expect=3).out
    assert "shares nothing at skills/nots" in a.run("rollback", "--to", good, "--only", "skills/nots", expect=1).err
    a.run("rollback", "--to", "at Easter", expect=2)
    a.run("rollback", "--commit", "yesterday", expect=2)
    too_early = a.run("rollback", "--to", "3d", expect=1).err
    assert "nothing at 3d: it begins at 20" in too_early and "rollback --commit ID" in too_early
    assert fleet.tip == tip


def test_unsent_edits_and_left_out_paths(fleet, homes):
    a, b = homes
    good = fleet.tip
    b.edit("SOUL.md", "Middle.", "Be rude.")
    b.skill("junk")
    a.set("exclude: [skills/junk]")
    fleet.settle(b, a)
    a.edit("SOUL.md", "Last.", "Unsent.")
    a.memory = [*ENTRIES, "Has a cat"]
    done = a.run("rollback", "--to", good)
    assert "never sent" in done.out and "Has a cat" in done.out and fleet.show("SOUL.md") == TEXT
    fleet.settle(a, b)
    assert b.read("SOUL.md") == TEXT.replace("Last", "Unsent") and "Has a cat" in b.memory and not b.has("skills/junk")


def test_a_secret_in_history_does_not_come_back(fleet, homes):
    a, _ = homes
    token = fake_token()
    fleet.commit_by_hand(lambda clone: (clone.write("scripts/x.sh", token), clone.write("SOUL.md", token)))
    leaked = fleet.tip
    fleet.commit_by_hand(lambda clone: (clone.write("scripts/x.sh", "true\n"), clone.write("SOUL.md", TEXT)))
    tip, done = fleet.tip, a.run("rollback", "--to", leaked, expect=3)
    assert done.out.count("not rolled back") == 2 and token not in done.out and fleet.tip == tip


def test_a_file_that_a_commit_broke_comes_back(fleet, homes):
    a, b = homes
    fleet.commit_by_hand(lambda clone: clone.write("config.yaml", "display: [\n"))
    b.sync(expect=3)
    a.run("rollback", "--commit", "HEAD")
    assert not b.sync()["held"] and "dark" in fleet.show("config.yaml")


def test_a_lost_race_keeps_what_came_first_and_a_kill_after_the_push_is_finished(fleet, homes, monkeypatch):
    a, b = homes
    good, send = fleet.tip, Session.send
    bad_day(a)
    fleet.settle(a, b)

    def killed(*_):
        raise KeyboardInterrupt

    def overtaken(*args, **keywords):
        monkeypatch.setattr(Session, "send", send)
        b.memory = [*b.memory, "Has a cat"]
        b.sync()
        patch.setattr(engine, "apply_plan", killed)
        return send(*args, **keywords)

    monkeypatch.setattr(Session, "send", overtaken)
    with pytest.MonkeyPatch.context() as patch:
        a.run("rollback", "--to", good, expect=None)
    assert a.has("skills/junk") and "skills/junk/s0/SKILL.md" not in fleet.paths()
    fleet.settle(a, b)
    assert a.memory == b.memory == [*ENTRIES, "Has a cat"] and not a.has("skills/junk")


def firing(*homes):
    return sorted((id, home.name) for home in homes for id, each in home.jobs.items() if each["enabled"])


def test_jobs_go_back_on_their_owner_and_never_to_an_earlier_owner(fleet, homes):
    a, b = homes
    a.jobs = [job("edited"), job("paused"), job("moved"), job("gone")]
    fleet.settle(a, b)
    good = fleet.tip
    a.run("jobs", "move", "edited", "paused", "moved", "gone", "--to", "b")
    fleet.settle(a, b)
    jobs = b.jobs
    b.jobs = [jobs["edited"] | {"prompt": "Spam"}, jobs["paused"] | {"enabled": False}, jobs["moved"], job("new")]
    fleet.settle(b, a)
    a.run("rollback", "--to", good)
    assert not firing(a)
    assert not b.sync()["drift"] and b.jobs["edited"]["prompt"] == "Run edited"
    assert firing(a, b) == [(id, "b") for id in ("edited", "gone", "moved", "paused")]


def test_the_owner_itself_rolls_a_job_back_and_an_unsent_edit_is_not_replaced(fleet, homes):
    a, b = homes
    a.jobs, b.jobs = [job("ours")], [job("theirs")]
    fleet.settle(a, b)
    good = fleet.tip
    a.edit(JOBS, "Run ours", "Spam")
    b.edit(JOBS, "Run theirs", "Spam")
    fleet.settle(a, b)
    b.edit(JOBS, "Spam", "Unsent")
    a.run("rollback", "--to", good)
    assert a.jobs["ours"]["prompt"] == "Run ours" and a.jobs["ours"]["enabled"]
    assert b.sync(expect=3)["conflicts"] and b.jobs["theirs"]["prompt"] == "Unsent"


def test_a_job_that_has_had_its_runs_does_not_fire_again(fleet, homes):
    a, b = homes
    once = {"times": 1, "completed": 0}
    b.jobs = [job("removed", repeat=once), job("kept", repeat=once)]
    fleet.settle(b, a)
    good = fleet.tip
    b.jobs = [job("kept", repeat={"times": 1, "completed": 1}, enabled=False, state="completed")]
    fleet.settle(b, a)
    assert "paused" in a.run("rollback", "--to", good).out
    fleet.settle(b, a)
    assert "removed" in b.jobs and not firing(a, b)


def test_restore_names_what_it_left(fleet, homes):
    a, _ = homes
    good = fleet.tip
    bad_day(a)
    a.sync()
    left = a.run("restore", "--at", good, "--dry-run", "--json").json["left"]
    assert {"skills/junk/s0", "config.yaml (display.compact)", "AGENTS.md"} <= set(left) and len(left) == 21
    done = a.run("restore", "--at", good, "--only", MEMORY)
    assert "Has no allergies" in done.out and "skills" not in done.out and "Has no allergies" in a.memory
    paste(hint(done, "rollback").replace(" --dry-run", ""))
    a.sync()
    assert sorted(a.memory) == sorted(ENTRIES)
