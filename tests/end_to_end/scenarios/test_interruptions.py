"""Stories in which a run is cut short, or two rare things meet. The fleet simulation explores the space around them."""

import json
import shutil
from contextlib import contextmanager

import pytest

from end_to_end.simulation.databases import FACTS, write_rows
from replicator.engine.apply import Applier
from replicator.engine.journal import Journal
from replicator.git.store import Store
from replicator.operations import undo
from replicator.system import disk
from replicator.system.errors import RemoteError
from support.fleet import JOBS, job, skill_text
from support.homes import facts_of, make_facts
from support.interrupting import Killed, replaced


@contextmanager
def killed_before(owner, name, when=lambda: True):
    original = getattr(owner, name)

    def die(*arguments):
        if when():
            raise Killed
        return original(*arguments)

    with replaced(owner, name, die), pytest.raises(Killed):
        yield


def answer_lost(*, transient):
    def unanswered(*arguments):
        push(*arguments)
        raise RemoteError("no answer", kind="refused", transient=transient)

    push = Store.push
    return replaced(Store, "push", unanswered)


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.write("scripts/one.sh", "echo old\n")
    a.write("scripts/two.sh", "echo old\n")
    a.memory = ["Prefers tea"]
    a.sync()
    b.sync()
    return a, b


@pytest.mark.parametrize("where", [(Store, "push"), (Applier, "apply"), (Applier, "_document")], ids=lambda at: at[1])
def test_finishing_a_restore_spares_what_was_learned_since(fleet, pair, where):
    a, _ = pair
    a.memory = [*a.memory, "[local] Has a small disk"]
    a.sync()
    a.remove(".")
    with killed_before(*where):
        a.run("restore", fleet.url, "--name", "a")
    a.write("scripts/one.sh", "echo learned since\n")
    a.memory = ["Plays chess"]
    a.sync(expect=None)
    assert (a.read("scripts/one.sh"), a.read("scripts/two.sh")) == ("echo learned since\n", "echo old\n")
    assert sorted(a.memory) == ["Plays chess", "Prefers tea", "[local] Has a small disk"]


def test_finishing_a_restore_does_not_bring_back_what_was_deleted_since(fleet, pair):
    a, _ = pair
    a.remove(".")
    with killed_before(Applier, "_document"):
        a.run("restore", fleet.url, "--name", "a")
    with killed_before(Applier, "_document"):
        a.sync()
    a.remove("scripts/one.sh")
    a.sync()
    assert not a.has("scripts/one.sh") and "scripts/one.sh" not in fleet.paths()
    assert a.memory == ["Prefers tea"]


def test_a_restore_to_an_earlier_commit_is_finished_to_that_commit(fleet, pair):
    a, earlier = pair[0], fleet.tip
    a.write("scripts/one.sh", "echo new\n")
    a.sync()
    with killed_before(Applier, "_files"):
        a.run("restore", "--at", earlier)
    a.sync()
    assert a.read("scripts/one.sh") == fleet.show("scripts/one.sh") == "echo old\n"


def test_an_edit_during_a_restore_is_kept(pair):
    def edited_first(*arguments):
        a.write("scripts/one.sh", "echo meanwhile\n")
        return apply(*arguments)

    (a, _), apply = pair, Applier.apply
    a.write("scripts/one.sh", "echo unwanted\n")
    with replaced(Applier, "apply", edited_first):
        a.run("restore")
    assert a.read("scripts/one.sh") == "echo meanwhile\n"


def test_a_restored_conflict_side_does_not_overwrite_a_newer_base(fleet, pair):
    a, b = pair
    a.write("scripts/one.sh", "echo a\n")
    b.write("scripts/one.sh", "echo b\n")
    a.sync()
    b.sync(expect=3)
    b.write("scripts/one.sh", "echo a\n")
    b.sync("--pull-only")
    b.run("restore", expect=3)
    b.sync(expect=3)
    assert (b.read("scripts/one.sh"), fleet.show("scripts/one.sh")) == ("echo b\n", "echo a\n")


@pytest.mark.parametrize("transient", [True, False])
def test_a_push_that_landed_is_adopted_whatever_the_answer(fleet, pair, transient):
    a, _ = pair
    a.write("scripts/brief.sh", "echo once\n")
    with answer_lost(transient=transient):
        a.sync(expect=1)
    a.remove("scripts/brief.sh")
    a.sync()
    assert not a.has("scripts/brief.sh") and "scripts/brief.sh" not in fleet.paths()


def test_an_undo_stays_local_after_a_push_of_unknown_outcome(fleet, pair):
    a, b = pair
    b.memory = [*b.memory, "[local] Has a small disk"]
    with answer_lost(transient=True):
        b.sync(expect=1)
    b.run("undo")
    b.sync(expect=None)
    a.sync()
    assert (a.memory, b.memory) == (["Prefers tea"], ["[local] Has a small disk"])


def test_a_home_that_is_moved_after_a_kill_still_takes_a_deletion(fleet, pair):
    a, b = pair
    a.remove("scripts/one.sh")
    a.sync()
    with killed_before(Applier, "_commit_file"):
        b.sync()
    b.root = b.root.rename(fleet.folder / "elsewhere")
    b.sync()
    assert not b.has("scripts/one.sh") and "scripts/one.sh" not in fleet.paths()


def test_a_new_hook_does_not_delete_the_saved_hooks_of_a_lost_folder(fleet, pair):
    a, _ = pair
    a.write("hooks/greet/handler.py", "print(1)\n")
    a.sync()
    a.remove("hooks")
    a.sync()
    a.write("hooks/wave/handler.py", "print(2)\n")
    a.sync()
    assert fleet.show("instances/a/hooks/greet/handler.py") == "print(1)\n"
    a.sync("--allow-deletes")
    assert "instances/a/hooks/greet/handler.py" not in fleet.paths()


def test_undoing_a_hook_taken_from_elsewhere_leaves_the_original(fleet, pair):
    a, b = pair
    a.write("hooks/greet/handler.py", "print(1)\n")
    a.sync()
    b.run("resolve", "hooks/greet", "--take", "a")
    assert "instances/b/hooks/greet/handler.py" in fleet.paths()
    b.run("undo")
    fleet.settle(b, a)
    assert not b.has("hooks/greet/handler.py")
    assert [path for path in fleet.paths() if "hooks/" in path] == ["instances/a/hooks/greet/handler.py"]


def test_an_edit_follows_a_move_although_the_archive_has_that_name(fleet, pair):
    a, b = pair
    a.skill("notes")
    fleet.settle(a, b)
    (a / "skills/filed").mkdir()
    (a / "skills/notes").rename(a / "skills/filed/notes")
    a.sync()
    shutil.copytree(b / "skills/notes", b / "skills/.archive/notes")
    b.skill("notes", "Do it better.\n")
    fleet.settle(b, a)
    for home in pair:
        assert home.read("skills/filed/notes/SKILL.md") == skill_text("notes", "Do it better.\n")


def test_removing_a_job_does_not_lose_an_edit_made_in_the_repo(fleet, pair):
    a, _ = pair
    a.jobs = [job("digest")]
    a.sync()
    fleet.commit_by_hand(lambda clone: clone.edit(JOBS, "Run digest", "Run it better"))
    a.jobs = []
    a.sync(expect=3)
    assert not a.jobs and "Run it better" in fleet.show(JOBS)
    a.run("resolve", f"{JOBS}#digest", "--take", "local")
    a.sync()
    assert json.loads(fleet.show(JOBS))["jobs"] == []


def test_an_owners_edit_does_not_overwrite_one_made_in_the_repo(fleet, pair):
    a, _ = pair
    a.jobs = [job("digest")]
    a.sync()
    fleet.commit_by_hand(lambda clone: clone.edit(JOBS, "Run digest", "Run it better"))
    a.jobs = [job("digest", prompt="Run it faster")]
    a.sync(expect=3)
    assert "Run it better" in fleet.show(JOBS) and "Run it faster" in fleet.show(f"instances/a/{JOBS}")


def test_a_lost_folder_comes_back_with_this_homes_own_sides(pair):
    a, b = pair
    a.write("scripts/one.sh", "echo a\n")
    b.write("scripts/one.sh", "echo b\n")
    b.memory = [*b.memory, "[local] Has a small disk"]
    a.sync()
    b.sync(expect=3)
    b.remove("scripts")
    b.remove("memories")
    b.sync("--push-only", expect=3)
    b.sync(expect=3)
    assert (b.read("scripts/one.sh"), b.read("scripts/two.sh")) == ("echo b\n", "echo old\n")
    assert b.memory == ["Prefers tea", "[local] Has a small disk"]


def test_a_new_skill_does_not_overwrite_the_one_that_a_restored_home_had_archived(fleet, pair):
    a, b = pair
    a.skill("notes")
    fleet.settle(a, b)
    shutil.move(b / "skills/notes", b / "skills/.archive/notes")
    a.skill("notes", "Do it better.\n")
    fleet.settle(a, b)
    b.run("restore")
    b.skill("notes", "Another thing.\n")
    b.sync(expect=3)
    assert "Do it better." in fleet.show("skills/notes/SKILL.md")


def test_a_file_survives_when_each_home_removes_another_copy_of_it(fleet, pair):
    a, b = pair
    for folder in ("notes", "filed/notes"):
        a.skill(folder, files={"table.md": "Rows\n"})
    fleet.settle(a, b)
    a.remove("skills/notes/table.md")
    b.remove("skills/filed")
    fleet.settle(a, b)
    assert a.read("skills/notes/table.md") == b.read("skills/notes/table.md") == "Rows\n"


def test_history_is_whole_when_a_folder_returns_to_an_earlier_state(fleet):
    a = fleet.join("a")
    a.skill("one", files={"references/a.md": "one\n"})
    a.skill("two")
    a.sync()
    for change in (lambda: a.write("skills/one/extra.md", "x\n"), lambda: a.remove("skills/one/extra.md")):
        change()
        a.sync()
    a.remove("skills/one")
    a.sync()
    b = fleet.join("b")
    b.run("restore", "--at", "HEAD~2", "--only", "skills/one")
    assert b.read("skills/one/references/a.md") == "one\n"


def test_a_folder_that_hermes_removes_before_it_is_flushed_does_not_fail_the_run(fleet, monkeypatch):
    a, b = fleet.join("a", "b")
    a.skill("travel")
    a.sync()
    flush = disk.flush_path

    def remove_first(path, **how):
        if str(path).endswith("skills/travel"):
            b.remove("skills/travel")
        flush(path, **how)

    monkeypatch.setattr(disk, "flush_path", remove_first)
    assert b.sync()["account"] == "in: 1 skill" and not b.has("skills/travel")


def test_a_file_written_anew_after_a_killed_undo_does_not_replace_the_fleets(fleet, pair):
    a, b = pair
    a.write("scripts/three.sh", "echo from a\n")
    a.sync()
    b.sync()
    with killed_before(Applier, "_commit_file"):
        b.run("undo")
    b.write("scripts/three.sh", "echo from b\n")
    fleet.settle(b, a)
    assert (a.read("scripts/three.sh"), b.read("scripts/three.sh")) == ("echo from a\n", "echo from b\n")
    assert len(b.run("status", "--json").json["undone"]) == 1


@pytest.mark.parametrize("path", ["SOUL.md", "scripts/one.sh"])
def test_a_killed_restore_does_not_turn_what_was_undone_into_an_edit(fleet, pair, path):
    a, b = pair
    for text in ("# One\n", "# One\n# Two\n"):
        a.write(path, text)
        fleet.settle(a, b)
    b.run("undo")
    with killed_before(Applier, "apply"):
        b.run("restore")
    b.write(path, "# Zero\n# One\n")
    b.sync()
    assert "Two" in fleet.show(path)


def test_finishing_a_killed_undo_of_an_edited_text_does_not_send_it(fleet, pair):
    a, b = pair
    for text in ("One\n\nTwo\n\nThree\n", "One, by a\n\nTwo\n\nThree\n"):
        a.write("SOUL.md", text)
        fleet.settle(a, b)
    b.edit("SOUL.md", "Three", "Three, by b")
    with killed_before(undo, "forget"):
        b.run("undo")
    b.sync()
    assert "by a" in fleet.show("SOUL.md") and "by a" not in b.read("SOUL.md")


def test_a_file_that_a_killed_undo_put_back_stays_here_although_it_was_unreadable(fleet, pair):
    a, b = pair
    a.remove("scripts/two.sh")
    fleet.settle(a, b)
    with killed_before(Journal, "advance", when=lambda: b.has("scripts/two.sh")):
        b.run("undo")
    aside = (b / "scripts/two.sh").rename(fleet.folder / "aside")
    (b / "scripts/two.sh").symlink_to("nowhere")
    b.sync(expect=3)
    aside.replace(b / "scripts/two.sh")
    b.sync()
    assert "scripts/two.sh" not in fleet.paths()


def test_free_form_memory_edited_after_an_undo_takes_no_line_from_the_fleet(fleet, pair):
    a, b = pair
    lines = [f"- Note number {number}" for number in range(9)]
    for count in (7, 8):
        a.write("memories/USER.md", "\n".join(lines[:count]))
        fleet.settle(a, b)
    b.run("undo")
    b.edit("memories/USER.md", "number 1", "number one")
    a.write("memories/USER.md", "\n".join(["- First of all", *lines[:8]]))
    a.sync()
    b.sync()
    assert "number 7" in fleet.show("memories/USER.md") and "number one" in fleet.show("memories/USER.md")


def test_a_fact_that_arrived_before_a_kill_and_was_deleted_since_stays_deleted(fleet):
    a, b = fleet.join("a", "b")
    make_facts(a.root, "Likes tea")
    fleet.settle(a, b)
    write_rows(a / FACTS, "Likes tea\nHas a cat\n")
    a.sync()
    with killed_before(Journal, "checkpoint", when=lambda: "Has a cat" in facts_of(b)):
        b.sync()
    write_rows(b / FACTS, "Likes tea\n")
    fleet.settle(b, a)
    assert facts_of(a) == facts_of(b) == ["Likes tea"]
