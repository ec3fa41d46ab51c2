"""`init --start`: one line on each machine, and one screen."""

import pytest

from replicator.cli.wrapping import wrapped
from support.command import run
from support.fleet import Folder, job
from support.hints import hint, hints, paste
from support.schedulers import use_stand_ins


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch):
    use_stand_ins(tmp_path / "system", monkeypatch)


def start(fleet, home, *flags, expect=0):
    return home.run("init", fleet.url, "--name", home.name, "--start", *flags, expect=expect)


def used(fleet, name):
    home = fleet.home(name)
    home.write("SOUL.md", f"You run the {name}.\n")
    home.write("config.yaml", f"display:\n  skin: {name}\n")
    home.skill(f"of-{name}")
    home.skill("deploy", f"As the {name} does it.\n")
    home.memory = [f"{name} fact {number}: {name * 12}" for number in range(20)]
    home.jobs = [job(name)]
    return home


def test_two_used_homes_agree_after_a_line_each_and_a_resolve_for_each_conflict(fleet, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    laptop, server = used(fleet, "laptop"), used(fleet, "server")
    assert "Nothing needs you." in start(fleet, laptop).out
    screen = start(fleet, server, expect=3)
    assert "  skills: of-laptop\n" in screen.out and "Scheduled: a sync every 15m, with systemd\n" in screen.out
    assert "2 conflicts to settle" in screen.out and "keeps 1 local value: display.skin" in screen.out
    lines = screen.out.splitlines()
    assert len(lines) <= 36 and all(len(line) <= 80 or str(fleet.url) in line or "hermes" in line for line in lines)
    paste(hint(screen, "SOUL.md --own"))
    paste(hint(screen, "SKILL.md --take local"))
    for home in (laptop, server):
        home.run("tick")
        home.run("status")
        assert home.run("schedule", "--json").json["scheduler"] == "systemd"
        assert "As the server" in home.read("skills/deploy/SKILL.md") and home.name in home.read("SOUL.md")
    assert Folder(laptop / "skills/of-server").files() == Folder(server / "skills/of-server").files() != {}


def test_a_second_start_keeps_the_schedule_that_the_home_has(fleet):
    home = used(fleet, "laptop")
    start(fleet, home)
    home.run("schedule", "install", "--with", "cron", "--every", "5m")
    assert "Scheduled: a sync every 5m, with cron" in home.run("init", "--start").out


def test_where_nothing_can_fire_it_syncs_and_says_so(fleet, user):
    (user / "broken").touch()
    home = used(fleet, "laptop")
    said = start(fleet, home, "--json", expect=3).json
    assert said["sync"]["commit"] and (said["schedule"]["scheduler"], said["schedule"]["fires"]) == (None, False)
    assert any("watch" in line for line in hints(home.run("init", "--start", "--quiet", expect=3)))


def test_a_dry_run_shows_the_screen_and_changes_nothing(fleet, user):
    start(fleet, used(fleet, "laptop"))
    server = used(fleet, "server")
    before = server.files(), sorted(user.rglob("*.timer")), fleet.tip
    said = start(fleet, server, "--dry-run", expect=3).out
    assert "Would arrive: 1 skill" in said and "Would schedule" in said
    assert (server.files(), sorted(user.rglob("*.timer")), fleet.tip) == before


def test_a_name_that_is_taken_is_not_answered_with_the_command_that_takes_it_over(fleet):
    start(fleet, used(fleet, "laptop"))
    refused = used(fleet, "server").run("init", fleet.url, "--name", "laptop", "--start", expect=1)
    assert hints(refused) == ["hermes-replicator restore --help"] and "--name laptop-2" in refused.err


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("one two three four five six", ["one two three four", "  five six"]),
        ("  - one two three four five", ["  - one two three", "    four five"]),
        ("then run: hermes-replicator resolve 'a  b' --own", ["then run:", "  hermes-replicator resolve 'a  b' --own"]),
        ("  HERMES_HOME=/x hermes config set a b", ["  HERMES_HOME=/x hermes config set a b"]),
        ("周五发布 周五发布 周五发布", ["周五发布 周五发布", "  周五发布"]),
    ],
)
def test_prose_wraps_at_words_and_a_command_stays_whole(text, lines):
    assert wrapped(text, 20).split("\n") == lines


def test_scripts_and_diffs_are_not_wrapped(fleet, monkeypatch):
    script, long = run("completion", "bash").out, "word " * 30 + "end"
    home = fleet.join("a")
    home.write("SOUL.md", f"{long}\n")
    monkeypatch.setenv("COLUMNS", "40")
    assert run("completion", "bash").out == script and f"+{long}\n" in home.run("diff").out
