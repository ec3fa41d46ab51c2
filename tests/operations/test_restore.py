"""A restore under the same name gives back what that instance had, and says what it cannot."""

import shutil

import pytest

from support.fleet import job
from support.tokens import fake_password, fake_token

PAGE = "# Notes\n\n" + "\n".join(f"- Bed {number} of the garden needs water." for number in range(90))
MANY = [f"Bed {number} of the garden needs water." for number in range(90)]


def restored(fleet, machine, *flags, expect=0):
    shutil.rmtree(machine.root)
    return machine.run("restore", fleet.url, "--name", machine.name, *flags, expect=expect)


@pytest.mark.parametrize("entries", [[PAGE], MANY, ["Likes tea.", f"[local] {PAGE}"]], ids=["page", "many", "own"])
def test_a_memory_over_its_limit_comes_back_whole(fleet, entries):
    a = fleet.join("a")
    a.memory = entries
    a.sync()
    restored(fleet, a)
    assert a.memory == entries
    tip = fleet.tip
    assert not a.sync()["waiting"] and fleet.tip == tip


def test_what_the_instance_never_had_still_needs_room(fleet):
    a = fleet.join("a")
    a.memory = MANY
    a.sync()
    fleet.commit_by_hand(lambda clone: setattr(clone, "memory", ["Added since.", *MANY[1:]]))
    assert len(restored(fleet, a, "--json").json["waiting"]) == 1 and a.memory == MANY[1:]
    other = fleet.home("other")
    other.run("restore", fleet.url, "--name", "other")
    assert 0 < len(other.read("memories/MEMORY.md")) <= 2200


def test_an_entry_whose_removal_was_held_takes_no_room_from_one_that_the_instance_had(fleet):
    a, kept = fleet.join("a"), ["Likes tea.", "k" * 1200]
    a.memory = ["r" * 1200, "Likes tea."]
    a.sync()
    a.memory = [*kept, f"The key is {fake_token()}"]
    a.sync(expect=3)
    restored(fleet, a)
    assert a.memory == kept


@pytest.fixture(scope="module")
def seeded_soul(hermes, tmp_path_factory):
    code = "from hermes_cli.default_soul import DEFAULT_SOUL_MD as result"
    return hermes.python(tmp_path_factory.mktemp("seeded"), code)


@pytest.mark.parametrize("strategy", ["own", "files"])
def test_a_soul_that_is_a_plain_file_wins_over_the_seeded_one(fleet, seeded_soul, strategy):
    a = fleet.join("a")
    a.set(f"include: {{SOUL.md: {strategy}, notes: files}}")
    a.write("SOUL.md", "You are the night porter.\n")
    a.write("notes/todo.md", "Mine.\n")
    a.sync()
    before = a.files()
    shutil.rmtree(a.root)
    a.write("SOUL.md", seeded_soul)
    a.write("notes/todo.md", "From the image.\n")
    assert a.run("post-deploy", fleet.url, "--name", "a", "--json").json["unsent_replaced"] == ["notes/todo.md"]
    assert a.files() == before

    a.write("SOUL.md", seeded_soul)
    a.sync("--push-only", expect=3)
    a.sync()
    assert a.files() == before and seeded_soul.encode() not in fleet.everything()


def test_plain_variables_come_back_and_stay_with_their_instance(fleet):
    a, b = fleet.join("a", "b")
    plain = "FEISHU_HOME_CHANNEL: oc_5ad11d72b830411d72b836c20a1b2c3d\nskills:\n  env:\n    API_HOST: api.example.org\n"
    a.write("config.yaml", plain + f"    OTHER: {fake_password()}\n")
    fleet.settle(a, b)
    assert restored(fleet, a, "--json").json["secrets_needed"] == {"config.yaml": ["skills.env.OTHER"]}
    assert a.read("config.yaml") == plain and "config.yaml" not in fleet.paths()


def test_held_files_are_named_where_they_are_gone(fleet):
    a = fleet.join("a")
    a.set("snapshot_every: 1d\nlimits: {file_size: 2kB}")
    a.skill("weather", f"Use {fake_token()}\n")
    a.write("scripts/large.bin", "x" * 3000)
    a.write(f"scripts/{fake_token()}.sh", "true\n")
    a.memory = ["Likes tea.", f"The key is {fake_token()}"]
    a.sync(expect=3)
    a.skill("later")
    a.sync(expect=3)
    assert fake_token().encode() not in fleet.everything()
    assert a.run("post-deploy", "--json", expect=None).json["gone"] == []

    shutil.rmtree(a.root)
    said = a.run("post-deploy", fleet.url, "--name", "a", "--quiet", expect=3).out
    gone = [line.split(":")[1].strip() for line in said.splitlines() if line.startswith("gone: ")]
    assert gone == ["memories/MEMORY.md", "scripts/large.bin", "skills/weather/SKILL.md"]
    a.sync()
    assert a.run("post-deploy", "--json").json["gone"] == []


def test_only_edits_that_were_never_sent_are_named_as_replaced(fleet):
    a, b = fleet.join("a", "b")
    a.write("config.yaml", "display:\n  skin: mono\n  compact: true\n")
    a.write("scripts/ours.sh", "one\n")
    a.write("scripts/theirs.sh", "one\n")
    a.jobs = [job("news")]
    fleet.settle(a, b)
    b.write("scripts/theirs.sh", "two\n")
    b.edit("config.yaml", "true", "false")
    b.sync()
    a.write("scripts/ours.sh", "unsent\n")
    a.edit("config.yaml", "mono", "slate")
    a.jobs = [job("news", prompt="Unsent")]
    names = "config.yaml (display.skin), cron/jobs.json (news), scripts/ours.sh\n"
    assert f"would replace edits that were never sent: {names}" in a.run("restore", "--dry-run").out
    said = a.run("restore", "--quiet").out
    assert f"replaced edits that were never sent: {names}" in said and "undo" in said
    assert a.run("restore", "--at", "HEAD~1", "--only", "scripts", "--json").json["unsent_replaced"] == []


def test_a_retired_instance_does_not_return_in_silence(fleet):
    a, b = fleet.join("a", "b")
    b.run("jobs", "retire", "a")
    assert "a was retired, and this makes it active again" in a.run("post-deploy").out
    assert "was retired" not in a.run("post-deploy").out


def test_a_default_repo_inside_the_home_is_a_warning(fleet, monkeypatch):
    a = fleet.home("a")
    monkeypatch.setenv("HOME", str(a.root))
    assert "lies inside the home" in a.run("sync").out
    assert "lies inside the home" in a.run("doctor").out
