"""A component is a strategy and a catalog row. With those two alone it gets all that the others have."""

import ast

import pytest

from replicator import catalog
from replicator.strategies import registry
from support.tokens import fake_token
from support.tools import PROJECT
from support.toy import BOOKMARKS, ROW

FIRST = "news https://a.example\nmaps https://b.example\nmail https://c.example\n"


@pytest.fixture
def homes(fleet, monkeypatch):
    monkeypatch.setitem(registry.DOCUMENTS, "bookmarks", "support.toy:BookmarksStrategy")
    monkeypatch.setattr(catalog, "ARTIFACTS", (*catalog.ARTIFACTS, ROW))
    a, b = fleet.join("a", "b")
    a.write(BOOKMARKS, FIRST)
    assert a.sync()["account"] == "out: 3 bookmarks"
    assert b.sync()["hermes_needs"] == "new-session"
    return a, b


@pytest.fixture
def clashing(homes):
    for machine, code in zip(homes, (0, 3), strict=True):
        machine.edit(BOOKMARKS, "a.example", f"of-{machine.name}.example")
        machine.sync(expect=code)
    return homes


def test_it_syncs_unit_by_unit_and_in_profiles(fleet, homes):
    a, b = homes
    a.edit(BOOKMARKS, "maps https://b.example\n", "")
    b.edit(BOOKMARKS, "c.example", "d.example")
    b.write(f"profiles/work/{BOOKMARKS}", "wiki https://e.example\n")
    fleet.settle(b, a)
    assert a.read(BOOKMARKS) == b.read(BOOKMARKS) == "news https://a.example\nmail https://d.example\n"
    assert a.read(f"profiles/work/{BOOKMARKS}") == "wiki https://e.example\n"


def test_a_wipe_is_held_and_can_be_called_off(fleet, homes):
    a, _ = homes
    a.write(BOOKMARKS, "")
    assert {note["unit"] for note in a.sync(expect=3)["held"]} == {"news", "maps", "mail"}
    assert fleet.show(BOOKMARKS) == FIRST
    a.run("resolve", BOOKMARKS, "--keep")
    assert sorted(a.read(BOOKMARKS).splitlines()) == sorted(FIRST.splitlines())


def test_a_secret_and_a_damaged_file_stay_home(fleet, homes):
    a, b = homes
    a.write(BOOKMARKS, f"{FIRST}api {fake_token()}\nshop https://f.example\n")
    assert [note["unit"] for note in a.sync(expect=3)["held"]] == ["api"]
    assert "shop" in fleet.show(BOOKMARKS) and fake_token().encode() not in fleet.everything()
    b.write(BOOKMARKS, "broken\n")
    assert b.sync(expect=3)["held"][0]["reason"] == "a line has no address"


def test_diff_and_log_show_its_units(homes):
    a, _ = homes
    a.edit(BOOKMARKS, "b.example", "x.example")
    (change,) = a.run("diff", "--json").json["out"]
    assert (change["kind"], change["diff"]) == ("bookmark", "- https://b.example\n+ https://x.example\n")
    a.sync()
    assert len(a.run("log", f"{BOOKMARKS}#maps", "--json").json["commits"]) == 2


@pytest.mark.parametrize(("settler", "side", "winner"), [(1, "local", "b"), (1, "remote", "a"), (0, "b", "b")])
def test_a_conflict_is_resolved_from_either_machine(fleet, clashing, settler, side, winner):
    clashing[settler].run("resolve", f"{BOOKMARKS}#news", "--take", side)
    fleet.settle(*clashing)
    assert [machine.read(BOOKMARKS) for machine in clashing] == [FIRST.replace("a.ex", f"of-{winner}.ex")] * 2


def test_a_sync_is_undone_and_stays_undone(fleet, homes):
    a, b = homes
    a.edit(BOOKMARKS, "a.example", "x.example")
    fleet.settle(a, b)
    b.run("undo")
    assert [note["unit"] for note in b.sync()["undone"]] == ["news"]
    assert b.read(BOOKMARKS) == FIRST and "x.example" in fleet.show(BOOKMARKS)


def test_a_lost_home_is_restored_with_its_side_of_a_conflict(fleet, clashing):
    _, b = clashing
    before = b.read(BOOKMARKS)
    b.remove(".")
    b.run("restore", fleet.url, "--name", "b", expect=3)
    assert b.read(BOOKMARKS) == before


def test_one_unit_comes_back_from_history(fleet, homes):
    (a, _), earlier = homes, fleet.tip
    a.write(BOOKMARKS, FIRST.replace("https", "http"))
    a.sync()
    a.run("restore", "--at", earlier, "--only", f"{BOOKMARKS}#maps")
    assert a.read(BOOKMARKS) == "news http://a.example\nmaps https://b.example\nmail http://c.example\n"


def comparisons_with_a_component(source):
    names = {*registry.DOCUMENTS, *registry.TREES, *(row.path for row in catalog.ARTIFACTS)}
    for node in ast.walk(ast.parse(source)):
        texts = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
        if isinstance(node, ast.Compare) and texts & names:
            yield ast.unparse(node)


@pytest.mark.parametrize("package", ["plan", "engine", "operations", "steering"])
def test_nothing_asks_which_component_it_has(package):
    assert list(comparisons_with_a_component('if kind in ("soul", "agents"): pass'))
    sources = [path.read_text() for path in (PROJECT / "replicator" / package).rglob("*.py")]
    assert sources and [found for source in sources for found in comparisons_with_a_component(source)] == []
