"""Kanban boards and pending writes belong to one instance, and no task is dispatched on two machines."""

import shutil

import pytest

from support.notepads import sql

GARDEN = "kanban/boards/garden/kanban.db"


def board(home, path, **statuses):
    sql(home, "CREATE TABLE tasks (id TEXT PRIMARY KEY, title TEXT, status TEXT, claim_lock TEXT)", path=path)
    for name, status in statuses.items():
        sql(home, "INSERT INTO tasks VALUES (?, ?, ?, NULL)", name, f"Do {name}", status, path=path)


def tasks(home, path="kanban.db"):
    return dict(sql(home, "SELECT id, status FROM tasks", path=path))


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    board(a, "kanban.db", roof="ready", taxes="done")
    board(a, GARDEN, leeks="ready", beans="todo", peas="blocked")
    a.write("kanban/boards/garden/board.json", "{}")
    assert "5 tasks" in a.run("sync").out
    return a


def rebuild(fleet, home):
    home.remove(".")
    home.run("restore", fleet.url, "--name", home.name)


def test_a_board_that_hermes_archives_is_no_wipe_and_comes_back_archived(fleet, a):
    (a / "kanban/boards/_archived").mkdir()
    (a / "kanban/boards/garden").rename(a / "kanban/boards/_archived/garden-1")
    a.sync()
    rebuild(fleet, a)
    assert not a.has("kanban/boards/garden")
    assert len(tasks(a, "kanban/boards/_archived/garden-1/kanban.db")) == 3


def test_a_board_that_is_gone_waits_for_a_person(fleet, a):
    a.remove(GARDEN)
    assert [note["path"] for note in a.sync(expect=3)["held"]] == [GARDEN]
    a.run("resolve", GARDEN, "--keep")
    assert len(tasks(a, GARDEN)) == 3
    a.remove("kanban/boards/garden")
    a.sync("--allow-deletes")
    assert not [path for path in fleet.paths() if "garden" in path]


def test_a_claim_is_not_saved_and_survives_a_restore_in_place(fleet, a):
    tip = fleet.tip
    sql(a, "UPDATE tasks SET status = 'running', claim_lock = 'host:1' WHERE id = 'roof'", path="kanban.db")
    a.sync()
    assert fleet.tip == tip
    sql(a, "DELETE FROM tasks WHERE id = 'taxes'", path="kanban.db")
    a.run("restore", "--only", "kanban.db")
    assert tasks(a) == {"roof": "running", "taxes": "done"}


@pytest.fixture
def copy(fleet, a):
    copy = fleet.home("copy")
    shutil.copytree(a.root, copy.root, dirs_exist_ok=True)
    for _ in range(2):
        assert len(copy.sync(expect=3)["waiting"]) == 3
    assert tasks(copy) == {"roof": "scheduled", "taxes": "done"}
    assert tasks(copy, GARDEN) == {"leeks": "scheduled", "beans": "scheduled", "peas": "blocked"}
    return copy


def test_a_copy_that_takes_a_new_name_leaves_the_tasks_to_the_original(fleet, a, copy):
    copy.run("init", "--name", "copy")
    fleet.settle(a, copy)
    assert (tasks(a)["roof"], tasks(copy)["roof"]) == ("ready", "scheduled")


def test_a_copy_that_takes_the_name_takes_the_tasks_as_they_now_are(fleet, a, copy):
    sql(a, "UPDATE tasks SET status = 'done' WHERE id = 'leeks'", path=GARDEN)
    a.sync()
    copy.run("init", "--rejoin")
    copy.sync()
    a.sync(expect=3)
    assert (tasks(a)["roof"], tasks(copy)["roof"], tasks(copy, GARDEN)["leeks"]) == ("scheduled", "ready", "done")


def test_a_replaced_home_stops_dispatching(fleet, a):
    new = fleet.home("new")
    new.run("restore", fleet.url, "--name", "a")
    a.sync(expect=3)
    assert (tasks(a)["roof"], tasks(new)["roof"]) == ("scheduled", "ready")


def test_approving_every_pending_write_is_no_wipe(fleet, a):
    paths = [f"pending/memory/{number}.json" for number in range(6)]
    for path in paths:
        a.write(path, f'{{"id": "{path}"}}')
    a.sync()
    assert f"instances/a/{paths[0]}" in fleet.paths()
    for path in paths:
        a.remove(path)
    assert a.sync()["notices"] == []
    assert not [path for path in fleet.paths() if "pending" in path]
