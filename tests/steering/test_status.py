import shutil

import pytest

from replicator.home import Home
from replicator.steering.status import status
from support.fleet import git, job
from support.hints import hint, hints, paste

SKILL = "skills/notes/SKILL.md"


def behind(machine):
    return {one["name"]: one["behind"] for one in machine.run("status", "--json").json["instances"]}


def test_the_whole_screen(fleet, clash):
    a, b = clash
    a.memory = ["Likes tea", "Has a cat"]
    a.sync()
    b.skill("new")
    out = b.run("status", expect=3).out.replace(f" --home {b.root}", "").replace(fleet.url, "URL")
    assert out == (
        "b, with URL\n"
        "last sync: just now\n"
        "\n"
        "would move in: 1 memory; out: 1 skill\n"
        "  in  + memories/MEMORY.md: Has a cat\n"
        "  out + skills/new\n"
        "  look: hermes-replicator diff\n"
        "  do it: hermes-replicator sync\n"
        "\n"
        "conflict here: skills/notes/SKILL.md: both sides changed the text near line 6\n"
        "  take local: hermes-replicator resolve skills/notes/SKILL.md --take local\n"
        "  take remote: hermes-replicator resolve skills/notes/SKILL.md --take remote\n"
        "  keep each: hermes-replicator resolve skills/notes/SKILL.md --own\n"
        "  see the sides: hermes-replicator conflicts\n"
        "\n"
        "memories/MEMORY.md: 21 of 2,200 characters (0%)\n"
        "\n"
        "instance  state                                last heard  apart\n"
        "a         up to date                           just now\n"
        "b (here)  1 change behind, for under a minute  just now    1 conflict\n"
    )


def test_looking_changes_nothing(fleet, clash):
    a, b = clash
    a.skill("more")
    a.sync()
    b.skill("new")
    before = b.files(), b.read(".replicator/state.json"), fleet.tip
    for words in ("status", "diff", "conflicts", "log", "jobs", "allow"):
        b.run(words, expect=None)
    assert (b.files(), b.read(".replicator/state.json"), fleet.tip) == before


def test_behind_counts_shared_changes_and_idle_runs_make_no_commit(fleet, pair):
    a, b = pair
    for name in ("one", "two"):
        a.skill(name)
        a.sync()
    a.write("hooks/own/handler.py", "x = 1\n")
    a.sync()
    assert behind(a) == behind(b) == {"a": 0, "b": 2}
    tip = fleet.tip
    b.sync()
    assert behind(a) == {"a": 0, "b": 0}
    assert fleet.tip == tip


def test_an_instance_that_only_pushes_stays_behind(pair):
    a, b = pair
    a.skill("one")
    a.sync()
    b.skill("two")
    b.sync("--push-only")
    a.sync()
    assert behind(a) == {"a": 0, "b": 1}


def test_offline_it_works_from_the_cache_and_says_so(fleet, clash):
    _, b = clash
    b.skill("new")
    shutil.move(fleet.bare, fleet.folder / "away")
    b.sync(expect=1)
    for flags in ((), ("--offline",)):
        ran = b.run("status", *flags, expect=3)
        assert "Offline" in ran.out and "out + skills/new" in ran.out and "conflict here" in ran.out
        assert "last error (just now, failing for" in ran.out
    for words in ("diff", "conflicts", "log", "jobs"):
        assert "Offline" in b.run(words, expect=None).out
    assert status(Home(b.root), offline=True).data()["offline"] is True


def test_a_home_that_has_not_joined_is_previewed_and_left_without_a_trace(fleet, user):
    home = fleet.home("fresh")
    home.skill("notes")
    ran = home.run("status")
    assert "has not joined" in ran.out and "out + skills/notes" in ran.out
    for words in ("diff", "conflicts", "log", "jobs", "allow"):
        home.run(words)
    assert not home.has(".replicator") and not list(user.iterdir())


def test_memory_use_and_the_entries_that_wait(pair):
    a, b = pair
    b.write("config.yaml", b.read("config.yaml") + "memory:\n  memory_char_limit: 30\n")
    a.memory = ["Likes tea", "A long entry that cannot fit into thirty characters"]
    a.sync()
    out = b.run("status").out
    assert "9 of 30 characters (30%)" in out and "1 entry waits" in out and "A long entry that" in out


def test_an_old_wording_that_waits_is_no_job_drift(pair):
    a, b = pair
    b.write("config.yaml", b.read("config.yaml") + "memory:\n  memory_char_limit: 40\n")
    a.memory = ["The user likes green tea a lot"]
    a.sync()
    b.sync()
    a.memory = ["The user likes green tea a lot, best in the morning"]
    a.sync("--push-only")
    assert b.sync()["drift"]
    assert "drift" not in b.run("status").out + b.run("sync").out + a.run("status").out


def test_values_that_are_own_by_default_fold_into_a_count(pair):
    a, _ = pair
    ran = a.run("status")
    assert "own by default: 1 setting" in ran.out and "terminal.cwd" not in ran.out
    assert "config.yaml#terminal.cwd" in paste(hint(ran, "--all")).out


@pytest.mark.parametrize("name", ["it's $(touch x) #1.sh", "two\x1b[2Jwords é.sh"])
def test_a_hint_names_any_file_and_any_home(fleet, name):
    a, b = fleet.join("a"), fleet.home("my home's")
    b.run("init", fleet.url, "--name", "b")
    a.write(f"scripts/{name}", "echo a\n")
    b.write(f"scripts/{name}", "echo b\n")
    a.sync()
    ran = b.run("sync", expect=3)
    assert "\x1b" not in ran.out + b.run("conflicts", expect=3).out + b.run("log", "-p").out
    paste(hint(ran, "--take remote"))
    assert b.read(f"scripts/{name}") == "echo a\n"


def test_every_hint_on_a_full_screen_works(fleet, clash, tmp_path_factory):
    a, b = clash
    a.edit("config.yaml", "dark", "light")
    b.edit("config.yaml", "dark", "mono")
    b.jobs = [b.jobs["4f2a"] | {"prompt": "Changed"}]
    a.write("hooks/notify/handler.py", "x = 1\n")
    a.skill("unwanted")
    a.sync()
    b.sync(expect=3)
    b.run("undo")
    b.skill("new")
    suggested = hints(b.run("status", expect=3))
    assert len(suggested) == 15
    for line in suggested:
        ran = paste(f"{line} --dry-run" if " resolve " in line or " sync " in line else line, expect=None)
        assert ran.code == (0 if " resolve " in line else 3), line + ran.out + ran.err


def test_the_hints_of_a_replaced_home_work(fleet, pair):
    _, b = pair
    fleet.home("new").run("restore", fleet.url, "--name", "b")
    paste(hint(b.run("status", expect=3), "init --name"))
    assert b.sync()["instance"] == "b-2"


def test_many_like_notices_make_one_line(fleet):
    a, b = fleet.join("a", "b")
    a.jobs = [job(f"job{number}") for number in range(6)]
    a.sync()
    assert [line for line in b.run("sync").out.splitlines() if line.startswith("note")] == [
        "note: cron/jobs.json (job0 and 5 more): disabled here: a owns it"
    ]


def test_without_marks_on_the_remote_behind_is_an_upper_bound(fleet, pair):
    a, b = pair
    b.skill("from-b")
    b.sync()
    a.skill("from-a")
    a.sync()
    git(fleet.bare, "update-ref", "-d", "refs/replicator/seen/b")
    assert "at most 1 change behind" in a.run("status").out
