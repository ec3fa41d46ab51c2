"""The working tree beside release 6d848e4: it opens what that one stored or installed, and the two share a fleet."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.fleet import Fleet, Folder, git, job
from support.release import downgraded, released_python, upgraded
from support.tokens import fake_token
from support.tools import program

NOTES = "skills/notes/SKILL.md"
TEXT = "First.\n\nMiddle.\n\nLast.\n"
MIXES = {"release, then working tree": (downgraded, upgraded), "working tree, then release": (upgraded, downgraded)}
VARYING = re.compile(
    r"\b[0-9a-f]{32}\b|\b[0-9a-f]{40}\b|\b\d{10}(\.\d+)?\b|(?<=\"anchor\": \[)\d+|\d{4}-\d\d-\d\dT[\d:.+]+"
)
"""Random ids, commit ids, times and inodes."""
SURFACE = """
import importlib.metadata, inspect, json, replicator
from replicator.cli.commands import COMMANDS
from replicator.cli.parser import parser_for

def members(name):
    thing = getattr(replicator, name)
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        return [f"{name}({each.name}: {each.kind} = {each.default!r})" for each in parameters]
    own = {*vars(thing), *getattr(thing, "__annotations__", ())}
    return [name, *(f"{name}.{member}" for member in own if not member.startswith("_"))]

names = [member for name in replicator.__all__ for member in members(name)]
names += [f"{name} {flag}" for name in COMMANDS for flag in ["", *parser_for(name)._option_string_actions]]
points = importlib.metadata.distribution("hermes-replicator").entry_points
names += [f"{point.group} {point.name} {point.value}" for point in points if point.load()]
print(json.dumps(names))
"""


def joined(fleet, name, on):
    machine = on(fleet.home(name))
    machine.run("init", fleet.url, "--name", name)
    return machine


def two_homes(fleet, first, second):
    a, b = joined(fleet, "a", first), joined(fleet, "b", second)
    a.skill("notes", TEXT)
    a.write("SOUL.md", "Be brief.\n")
    a.write("config.yaml", "display:\n  skin: dark\nterminal:\n  cwd: /a\n")
    a.write("hooks/greet/handler.py", "print('hello')\n")
    a.memory, a.jobs = ["Likes tea", "Lives in Oslo"], [job("digest")]
    a.sync()
    b.sync()
    return a, b


def clash(a, b):
    for machine, code in ((a, 0), (b, 3)):
        machine.edit(NOTES, "First.", f"First, says {machine.name}.")
        machine.sync(expect=code)


@pytest.fixture(params=MIXES)
def mixed(request, fleet):
    return two_homes(fleet, *MIXES[request.param])


@pytest.fixture
def key(tmp_path):
    subprocess.run([program("age-keygen"), "-o", tmp_path / "key.txt"], check=True, capture_output=True)
    return tmp_path / "key.txt"


def seal_for(machine, key):
    public = subprocess.check_output([program("age-keygen"), "-y", key], text=True).strip()
    machine.set(f"sealed: {{recipients: [{public}]}}")
    machine.write(".env", f"MODEL_KEY={fake_token(1)}\n")
    machine.write("scripts/deploy.sh", f"KEY={fake_token(2)}\n")


def test_edits_and_deletions_cross_in_both_directions(fleet, mixed):
    a, b = mixed
    a.edit(NOTES, "First.", "First, by a.")
    b.edit(NOTES, "Last.", "Last, by b.")
    a.memory, b.memory = ["Likes tea"], [*b.memory, "Has a cat"]
    b.edit("config.yaml", "dark", "slate")
    fleet.settle(a, b)
    for machine in mixed:
        assert machine.read(NOTES).endswith("First, by a.\n\nMiddle.\n\nLast, by b.\n")
        assert machine.memory == ["Likes tea", "Has a cat"] and machine.config["display"]["skin"] == "slate"
    tip = fleet.tip
    fleet.settle(a, b)
    assert fleet.tip == tip
    git(fleet.bare, "fsck", "--strict")


def test_one_settles_the_conflict_that_the_other_has(mixed):
    a, b = mixed
    clash(a, b)
    a.run("resolve", NOTES, "--take", "remote")
    b.sync()
    assert "says a" in b.read(NOTES)


def test_a_job_changes_hands_between_them(fleet, mixed):
    a, b = mixed
    b.run("jobs", "move", "digest", "--to", "b")
    assert not b.jobs["digest"]["enabled"]
    fleet.settle(a, b)
    assert [machine.jobs["digest"]["enabled"] for machine in mixed] == [False, True]


@pytest.mark.parametrize("mix", MIXES)
def test_a_home_goes_on_where_the_other_program_left_it(fleet, mix):
    before, after = MIXES[mix]
    a, b = two_homes(fleet, before, before)
    clash(a, b)
    a.write("scripts/new.sh", "echo new\n")
    a.sync()
    b.sync(expect=3)
    time.sleep(0.05)
    at_rest, tip = b.sync(expect=3), fleet.tip
    assert b.has(".replicator/rest")

    b = after(b)
    assert b.sync(expect=3) == at_rest and fleet.tip == tip
    b.run("undo")
    assert not b.has("scripts/new.sh")
    b.run("resolve", NOTES, "--take", "local")
    b.memory = ["Likes tea"]
    b.sync()
    a.sync()
    assert "says b" in a.read(NOTES) and a.memory == ["Likes tea"] and a.has("scripts/new.sh")


@pytest.mark.parametrize("mix", MIXES)
def test_one_rebuilds_the_machine_that_the_other_saved(fleet, key, mix):
    before, after = MIXES[mix]
    a, _ = two_homes(fleet, before, before)
    seal_for(a, key)
    a.run("pre-deploy")
    assert after(a).run("tick", "--json").json["skipped"] == "paused"
    files = a.files()
    shutil.rmtree(a.root)
    after(a).run("post-deploy", fleet.url, "--name", "a", "--identity", key)
    rewritten = ("config.yaml", "cron/jobs.json")
    assert {**a.files(), **dict.fromkeys(rewritten)} == {**files, **dict.fromkeys(rewritten)}
    assert a.config["terminal"]["cwd"] == "/a" and a.jobs["digest"]["enabled"]


def stored_by(on, folder, key):
    """Every JSON file and every file of the repo after one story, and all that its commands said."""
    shutil.rmtree(folder, ignore_errors=True)
    fleet = Fleet(folder)
    a, b = two_homes(fleet, on, on)
    clash(a, b)
    seal_for(a, key)
    steps = [(b, "status"), (b, "conflicts"), (b, "diff"), (b, "tick"), (a, "resolve", NOTES, "--take", "remote")]
    steps += [(a, "jobs"), (a, "sync"), (b, "undo", "--dry-run"), (a, "pre-deploy")]
    found = {" ".join([home.name, *words]): repr(home.run(*words, "--json", expect=None)) for home, *words in steps}
    found |= {path: fleet.show(path) for path in fleet.paths() if not path.endswith(".age")}
    for path in folder.glob("*/.replicator/**/*.json"):
        found[str(path.relative_to(folder))] = path.read_text()
    return {name: VARYING.sub("*", text) for name, text in found.items()}


def test_both_store_the_same_bytes_and_give_the_same_json(tmp_path, key):
    released, ours = (stored_by(on, tmp_path / "fleet", key) for on in (downgraded, upgraded))
    assert {"b/.replicator/state.json", "b/.replicator/tick.json", "instances/b/.replicator/decisions.json"} < {*ours}
    ours["b status"], added = re.subn(r'\\n +"hub_skills": \{\},', "", ours["b status"])
    assert added == 1
    del ours["a/.replicator/known-values.json"]
    ours["a jobs"], added = re.subn(r'\\n +"finished": false,', "", ours["a jobs"])
    assert added == 1
    ours["b tick"], added = re.subn(r',\\n +"recovered": \[\]', "", ours["b tick"])
    assert added == 1
    ours["a pre-deploy"], added = re.subn(r'\\n +"(not_saved|lost)": \[\],', "", ours["a pre-deploy"])
    assert added == 2
    ours["instances/a/instance.json"], added = re.subn(r'\n +"held": \{[^}]*\},', "", ours["instances/a/instance.json"])
    assert added == 1
    for name, fields, count in (
        ("b status", "last_heard|version|silent|overdue", 7),
        ("b status", "encrypted|receive_only|only|unjudged", 4),
        ("b tick", "fleet", 1),
        ("a jobs", "behind|standby|standby_after|standby_in_force|taken_from|fenced", 6),
    ):
        ours[name], added = re.subn(rf',\\n +"({fields})": [^,\\]+', "", ours[name])
        assert added == count
    for stored in (ours, released):
        # A new setting is only a comment in the file, so the release can still read it.
        for name in (name for name in stored if name.endswith("settings.yaml")):
            stored[name] = re.sub(r"(?m)^ *(#.*)?\n", "", stored[name])
    new_files = ("holder", "circumstances", "waiting", "runs", "last-tick", "cache/heartbeats")
    unknown_to_release = {f"{name}/.replicator/{file}.json" for name in "ab" for file in new_files}
    assert {name: text for name, text in ours.items() if name not in unknown_to_release} == released


def test_every_name_flag_and_entry_point_of_the_release_is_still_there(tmp_path):
    released, ours = (
        set(json.loads(subprocess.check_output([python, "-c", SURFACE], cwd=tmp_path)))
        for python in (released_python(), sys.executable)
    )
    assert {"Report.account", "sync --pull-only"} < released
    assert released - ours == set()


def upgrade_in_place(script):
    """As if the working tree had been installed over the release, in the environment that the script names."""
    text = script.read_text()
    assert str(released_python()) in text
    script.write_text(text.replace(str(released_python()), sys.executable))


def test_an_installed_launcher_runs_the_working_tree(fleet, user, tmp_path, monkeypatch):
    Folder(tmp_path).write(
        "bin/crontab", '#!/bin/sh\n[ "$1" = - ] && exec cat > "$HOME/crontab"\ncat "$HOME/crontab"\n'
    )
    (tmp_path / "bin/crontab").chmod(0o755)
    (user / "crontab").touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    a = joined(fleet, "a", downgraded)
    a.run("schedule", "install", "--with", "cron")
    (launcher,) = (a / "scripts").iterdir()
    for script in (launcher, user / "crontab"):
        upgrade_in_place(script)
    a.memory = ["Likes tea"]
    subprocess.run([sys.executable, launcher], check=True)
    assert fleet.show("memories/MEMORY.md") == "Likes tea"
    assert upgraded(a).run("schedule", "install", "--with", "cron", "--json").json["installed"] == []


def test_an_installed_git_hook_runs_the_working_tree(fleet):
    a = joined(fleet, "a", downgraded)
    hook = Path(a.run("guard", "install", "--repo", fleet.bare, "--json").json["hook"])
    upgrade_in_place(hook)
    fleet.commit_by_hand(lambda clone: clone.write("SOUL.md", "Be brief.\n"))
    with pytest.raises(subprocess.CalledProcessError) as refused:
        fleet.commit_by_hand(lambda clone: clone.write("auth.json", "{}"))
    assert "guard rejects" in refused.value.stderr
    assert not upgraded(a).run("guard", "install", "--repo", fleet.bare, "--json").json["changed"]
