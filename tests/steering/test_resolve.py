import pytest

from support.fleet import job
from support.hints import hint, paste
from support.tokens import fake_token

SKILL = "skills/notes/SKILL.md"


def agreed(fleet, machines, path, text):
    fleet.settle(*machines)
    tip = fleet.tip
    for machine in machines:
        assert text in machine.read(path)
        assert machine.run("conflicts").out == "No open conflicts.\n"
        machine.sync()
    assert fleet.tip == tip and not [path for path in fleet.paths() if path.endswith("decisions.json")]


def test_conflicts_shows_each_side_from_any_machine(clash):
    for machine, side in zip(clash, ("b", "local"), strict=True):
        (found,) = machine.run("conflicts", "--json", expect=3).json["conflicts"]
        assert found["path"] == SKILL and list(found["sides"]) == [side]
        assert "-First, says a.\n+First, says b.\n" in found["sides"][side]


@pytest.mark.parametrize(
    ("where", "take", "winner"),
    [(1, "local", "b"), (1, "remote", "a"), (0, "b", "b"), (0, "remote", "a"), (0, "local", "a")],
)
def test_a_conflict_is_settled_from_either_machine(fleet, clash, where, take, winner):
    clash[where].run("resolve", "skills/notes/", "--take", take)
    clash[where].run("conflicts")
    agreed(fleet, clash, SKILL, f"says {winner}")


def test_editing_both_sides_to_agree_settles_it(fleet, clash):
    a, b = clash
    a.edit(SKILL, "says a", "say both")
    b.edit(SKILL, "says b", "say both")
    agreed(fleet, clash, SKILL, "say both")


def test_a_decision_spares_a_side_that_was_edited_since(clash):
    a, b = clash
    a.run("resolve", SKILL, "--take", "remote")
    b.edit(SKILL, "says b", "says b again")
    b.sync(expect=3)
    assert "says b again" in b.read(SKILL) and "says b again" in a.run("conflicts", expect=3).out


def test_a_decision_outlasts_one_way_runs_and_can_be_undone(fleet, clash):
    a, b = clash
    a.run("resolve", SKILL, "--take", "remote")
    b.sync("--push-only", expect=3)
    assert "says b" in b.read(SKILL)
    b.sync("--pull-only")
    agreed(fleet, clash, SKILL, "says a")
    b.run("undo")
    assert "says b" in b.read(SKILL)


def test_a_decision_reaches_a_document(fleet, pair):
    a, b = pair
    a.write("SOUL.md", "Be brief.\n")
    fleet.settle(a, b)
    a.write("SOUL.md", "Be kind.\n")
    b.write("SOUL.md", "Be blunt.\n")
    a.sync()
    b.sync(expect=3)
    a.run("resolve", "SOUL.md", "--take", "remote")
    agreed(fleet, pair, "SOUL.md", "Be kind.")


def test_a_decision_does_not_release_a_deleted_profile(fleet, clash):
    a, b = clash
    b.write("profiles/work/scripts/run.sh", "echo\n")
    b.sync(expect=3)
    a.run("resolve", SKILL, "--take", "remote")
    b.remove("profiles/work")
    b.sync(expect=3)
    assert "says a" in b.read(SKILL) and "profiles/work/scripts/run.sh" in fleet.paths()


def test_a_newer_decisions_file_is_refused_and_a_damaged_one_decides_nothing(fleet, clash):
    _, b = clash
    path = "instances/b/.replicator/decisions.json"
    fleet.commit_by_hand(lambda repo: repo.write(path, '{"format": 2}'))
    assert "upgrade" in b.run("sync", expect=1).err
    fleet.commit_by_hand(lambda repo: repo.write(path, '{"format": 1, "decisions": [7]}'))
    b.sync(expect=3)
    assert "says b" in b.read(SKILL)


def test_a_third_side_stays_open_until_it_is_decided_on(fleet, clash):
    a, b = clash
    c = fleet.join("c")
    c.skill("notes", "First, says c.\n\nMiddle.\n\nLast.\n")
    c.sync(expect=3)
    assert "conflict on c" in b.run("resolve", SKILL, "--take", "local", expect=3).out
    a.run("resolve", "--all", "--take", "remote")
    agreed(fleet, (a, b, c), SKILL, "says b")


def test_an_unsynced_change_is_not_lost_to_anothers_conflict(clash):
    a, _ = clash
    a.edit(SKILL, "Last.", "Last, and new.")
    assert "not synced yet" in a.run("resolve", SKILL, "--take", "b", expect=1).err
    a.run("resolve", SKILL, "--take", "remote")
    assert "Last, and new." in a.read(SKILL)


def test_a_dry_run_changes_nothing(fleet, clash):
    before = [machine.files() for machine in clash], fleet.tip
    for machine in clash:
        assert "would resolve" in machine.run("resolve", "--all", "--take", "remote", "--dry-run").out
    assert ([machine.files() for machine in clash], fleet.tip) == before


def test_an_own_value_is_taken_from_its_instance_or_shared(fleet, pair):
    a, b = pair
    a.edit("config.yaml", "dark", "light")
    b.edit("config.yaml", "dark", "mono")
    fleet.settle(a, b)
    a.run("resolve", "config.yaml", "--take", "b")
    agreed(fleet, pair, "config.yaml", "mono")
    assert a.config["terminal"] == {"cwd": "/a"} and "terminal" not in b.config

    assert "only when it is named" in a.run("resolve", "config.yaml", "--take", "local", expect=1).err
    b.run("resolve", "config.yaml#term", "--take", "a")
    assert b.config["terminal"] == {"cwd": "/a"} and "cwd" not in fleet.show("config.yaml")
    a.run("resolve", "config.yaml#terminal.cwd", "--take", "local")
    c = fleet.join("c")
    c.sync()
    assert c.config["terminal"] == {"cwd": "/a"}


def test_a_hook_is_taken_whole_and_leaves_other_hooks_alone(fleet, pair):
    a, b = pair
    a.write("hooks/notify/handler.py", "x = 1\n")
    b.write("hooks/notify/old.py", "x = 0\n")
    b.write("hooks/mine/handler.py", "x = 2\n")
    fleet.settle(a, b)
    b.run("resolve", "hooks", "--take", "a")
    assert [path for path in b.files() if path.startswith("hooks")] == [
        "hooks/mine/handler.py",
        "hooks/notify/handler.py",
    ]


def test_a_shared_plugin_enters_a_home_only_when_taken(fleet, pair):
    a, b = pair
    a.write("plugins/tool/__init__.py", "x = 1\n")
    a.run("resolve", "plugins/tool", "--take", "local")
    fleet.settle(a, b)
    assert not b.has("plugins/tool")
    paste(hint(b.run("status"), "--take remote"))
    assert b.read("plugins/tool/__init__.py") == "x = 1\n"


def test_a_drifted_job_is_taken_by_its_name_and_keeps_its_owner(fleet, pair):
    a, b = pair
    b.jobs = [b.jobs["4f2a"] | {"prompt": "Better"}]
    b.sync()
    a.run("resolve", "cron/jobs.json#dig", "--take", "b")
    assert [(m.jobs["4f2a"]["prompt"], m.jobs["4f2a"]["enabled"], m.sync()["drift"]) for m in pair] == [
        ("Better", True, []),
        ("Better", False, []),
    ]


def test_a_choice_that_is_refused_is_reported(fleet, pair):
    a, b = pair
    b.write("config.yaml", b.read("config.yaml") + "memory:\n  memory_char_limit: 30\n")
    a.memory = ["Likes tea", "A long entry that cannot fit into thirty characters", "[local] Has a GPU"]
    a.sync()
    b.sync()
    ran = b.run("resolve", "memories/MEMORY.md#a long", "--take", "remote", expect=3)
    assert ran.out.startswith("not resolved") and b.memory == ["Likes tea"]
    a.run("resolve", "memories/MEMORY.md#[local]", "--take", "local", expect=3)
    b.run("resolve", "memories/MEMORY.md", "--take", "local", expect=1)
    assert "GPU" not in fleet.show("memories/MEMORY.md") and "A long entry" in fleet.show("memories/MEMORY.md")


def test_resolve_sends_no_secret(fleet, clash):
    _, b = clash
    b.edit(SKILL, "Last.", fake_token())
    assert "holds a secret" in b.run("resolve", SKILL, "--take", "local", expect=3).out
    assert fake_token().encode() not in fleet.everything()


def test_wrong_words_get_a_clear_error(pair):
    a, b = pair
    a.jobs = [job("4f2a", prompt="New"), job("4f2b")]
    a.sync()
    b.sync()
    b.jobs = [one | {"prompt": "Mine"} for one in b.jobs.values()]
    for words, code, message in [
        (("--take", "local"), 2, "either a path or --all"),
        ((SKILL,), 2, "--take"),
        ((SKILL, "--take", "nobody"), 2, "local, remote, a"),
        ((SKILL, "--take", "local"), 1, "nothing to resolve"),
        (("../x", "--keep"), 1, "no deletion is held"),
        (("cron/jobs.json#4f", "--take", "remote"), 2, "could mean 2 units"),
    ]:
        assert message in b.run("resolve", *words, expect=code).err
    assert b.run("resolve", "--all", "--take", "local").out == "There is nothing to resolve.\n"


@pytest.mark.parametrize(("take", "path"), [("local", "scripts/tool"), ("remote", "scripts/tool/run.sh")])
def test_a_file_that_clashes_with_a_folder_is_settled_either_way(fleet, take, path):
    a, b = fleet.join("a", "b")
    a.write("scripts/tool/run.sh", "echo\n")
    b.write("scripts/tool", "echo too\n")
    a.sync()
    paste(hint(b.run("sync", expect=3), f"--take {take}"))
    agreed(fleet, (a, b), path, "echo")


def test_what_a_machine_merely_lacks_is_not_removed_from_the_fleet_unless_named(fleet, pair):
    a, b = pair
    b.jobs = []
    b.sync()
    a.run("resolve", "cron/jobs.json", "--take", "b", expect=1)
    b.run("resolve", "cron/jobs.json", "--take", "local", expect=1)
    b.run("resolve", "cron/jobs.json", "--take", "remote")
    assert "4f2a" in fleet.show("cron/jobs.json") and not b.jobs["4f2a"]["enabled"]
