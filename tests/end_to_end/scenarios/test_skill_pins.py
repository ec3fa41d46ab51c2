"""Pins and `created_by` in Hermes' usage file, whose counts stay at home."""

import codecs
import json
import shutil
import time

import pytest

from replicator.engine import apply
from replicator.home import Home
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.system.locks import file_lock
from support.fleet import Folder
from support.hermes import Hermes
from support.skills import refused_by_hermes

USAGE = "skills/.usage.json"


@pytest.fixture
def pair(fleet):
    homes = fleet.join("a", "b")
    homes[0].skill("cook")
    fleet.settle(*homes)
    return homes


def note(home, name, **fields):
    """As Hermes saves the file: beside it, and then over it."""
    records = usage(home)
    records[name] = records.get(name, {}) | fields
    home.write("skills/.usage_x.tmp", json.dumps(records))
    (home / "skills/.usage_x.tmp").replace(home / USAGE)


def usage(home):
    return json.loads(home.read(USAGE)) if home.has(USAGE) else {}


def test_a_pin_stops_the_agent_on_another_machine_and_survives_a_rebuild(fleet, pair):
    a, b = pair
    hermes = Hermes("0.19.0")
    hermes.python(a.root, "from tools.skill_usage import *; mark_agent_created('cook'); set_pinned('cook', True)")
    note(b, "cook", use_count=7)
    fleet.settle(a, b)
    deleting = "from tools.skill_manager_tool import skill_manage; result = skill_manage(action='delete', name='cook')"
    assert "pinned" in hermes.python(b.root, deleting) and usage(b)["cook"]["use_count"] == 7
    shutil.rmtree(a.root)
    a.run("restore", fleet.url, "--name", "a")
    assert usage(a)["cook"].items() >= {"pinned": True, "created_by": "agent"}.items()
    note(b, "cook", pinned=False)
    fleet.settle(b, a)
    assert usage(a)["cook"].items() >= {"pinned": False, "created_by": "agent"}.items()
    assert not refused_by_hermes(a, b)


@pytest.mark.parametrize("order", [1, -1])
def test_a_pin_beats_a_deletion_that_had_not_seen_it(fleet, pair, order):
    a, b = pair
    note(a, "cook", pinned=True)
    b.remove("skills/cook")
    fleet.settle(*pair[::order])
    assert a.has("skills/cook/SKILL.md") and b.has("skills/cook/SKILL.md") and usage(b)["cook"]["pinned"]
    b.remove("skills/cook")
    fleet.settle(b, a)
    assert not a.has("skills/cook")


def test_counts_make_no_commit_and_do_not_end_the_idle_path(fleet, pair):
    a, _ = pair
    note(a, "cook", pinned=True)
    for _ in range(3):
        a.sync()
        time.sleep(0.05)
    tip = fleet.tip
    note(a, "cook", use_count=3)
    note(a, "other", view_count=1)
    assert sync(Home(a.root), Request()).replayed and fleet.tip == tip
    a.skill("new")
    assert a.sync()["account"] == "out: 1 skill"


def test_flags_are_written_under_hermes_lock(fleet, pair, monkeypatch):
    a, b = pair
    note(a, "cook", pinned=True)
    a.sync()
    monkeypatch.setattr(apply, "_LOCK_WAIT", 0)
    with file_lock(str(b / f"{USAGE}.lock"), 0):
        assert "locked" in b.run("sync", expect=3).out and not b.has(USAGE)
    b.sync()
    assert usage(b)["cook"]["pinned"]


def test_a_usage_file_that_is_lost_or_torn_unpins_nothing(fleet, pair):
    a, b = pair
    note(a, "cook", pinned=True)
    fleet.settle(a, b)
    a.remove(USAGE)
    b.write(USAGE, '{"cook": {"pin')
    fleet.settle(a, b)
    assert usage(a)["cook"]["pinned"] and usage(b)["cook"]["pinned"]


def test_a_backups_pins_come_with_its_skills(fleet):
    backup, a = Folder(fleet.folder / "backup"), fleet.home("a")
    backup.write("SOUL.md", "Be brief.\n")
    backup.skill("cook")
    backup.write(USAGE, codecs.BOM_UTF8 + b'{"cook": {"pinned": true, "use_count": 9}}')
    a.run("merge", backup.root)
    assert usage(a)["cook"]["pinned"] and "use_count" not in usage(a)["cook"]
