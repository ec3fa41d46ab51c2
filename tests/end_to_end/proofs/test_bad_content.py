"""Whatever is committed to the repo, nothing lands outside the catalog, no good file is spoiled, and the rest syncs."""

import os

import pytest

from support.faults import assert_the_rest_syncs, held, plant, store_object
from support.fleet import JOBS, MEMORY, Folder, git

MARKERS = b"<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"
DOCUMENTS = ("config.yaml", "SOUL.md", "AGENTS.md", MEMORY, JOBS)
SKILL = tuple(f"skills/notes/{name}" for name in ("SKILL.md", "table.json", "tool.py", "form.yaml"))
PLANTED = b"planted\n"


def planted_files(fleet):
    files = Folder(fleet.folder).root.rglob("*")
    return [path for path in files if path.is_symlink() or (path.is_file() and path.read_bytes() == PLANTED)]


def test_no_path_reaches_outside_the_catalog(fleet, pair):
    a, b = pair
    inside = ("../x", "../../x", "./x", ".git/config", ".GIT/config", "git~1/config", ".git./x", "..\\..\\x")
    inside += (".replicator/state.json", ".replicator-tmp-x", "state.db", "state.db-wal", "AUTH.JSON", ".env")
    paths = [*inside, *(f"{folder}/{path}" for folder in ("skills/notes", "instances/a/hooks") for path in inside)]
    paths += ["profiles/../skills/x/SKILL.md", "profiles/work/auth.json", "sessions/1.json", "cron/output/x"]
    paths += [(str(fleet.folder / "absolute"),), ("scripts", str(fleet.folder / "absolute")), ("scripts", "../../x")]
    plant(fleet.bare, dict.fromkeys(paths, PLANTED))
    assert_the_rest_syncs(a, b, expect=0)
    fleet.join("c").run("merge")
    fleet.home("d").run("merge", fleet.url, expect=None)
    fleet.home("rebuilt").run("restore", fleet.url, "--name", "a")
    fleet.home("rebuilt").run("restore", "--at", fleet.tip)
    assert planted_files(fleet) == []
    assert all(fleet.home(name).has(SKILL[0]) for name in ("c", "d", "rebuilt"))


@pytest.mark.parametrize("mode", ["120000", "160000"], ids=["link", "submodule"])
def test_a_link_or_submodule_replaces_nothing(fleet, pair, mode):
    a, b = pair
    before = b.files()
    item = mode, store_object(fleet.bare, os.fsencode(fleet.folder)) if mode == "120000" else "1" * 40
    plant(fleet.bare, dict.fromkeys([*DOCUMENTS, SKILL[1], "skills/elsewhere", "profiles", "plugins"], item))
    assert {*DOCUMENTS, SKILL[1]} <= held(b.sync(expect=3)).keys()
    assert b.files() == before
    assert_the_rest_syncs(a, b, expect=3)
    fleet.home("rebuilt").run("restore", fleet.url, "--name", "a", expect=3)
    assert planted_files(fleet) == []


@pytest.mark.parametrize("folder", ["skills/notes", "memories", "cron", "instances/b", "instances"])
def test_a_file_in_place_of_a_folder_loses_nothing_learned(fleet, pair, folder):
    a, b = pair
    plant(fleet.bare, {folder: ("120000", store_object(fleet.bare, b"../elsewhere"))})
    b.memory = [*b.memory, "Has a cat"]
    b.edit(SKILL[0], "the thing", "it well")
    b.jobs = [*b.jobs.values(), {**a.jobs["digest"], "id": "report"}]
    assert_the_rest_syncs(b, a)
    assert b.memory == ["Prefers tea", "Has a cat"] and "it well" in b.read(SKILL[0]) and "report" in b.jobs


BROKEN = {
    "syntax": {"config.yaml": b"a: [1\n", JOBS: b'{"jobs": [', "memory_store.jsonl": b"{\n"}
    | {SKILL[0]: b"---\nname: notes\nno end\n", SKILL[1]: b"{", SKILL[2]: b"def (\n", SKILL[3]: b"a: [1\n"},
    "shape": {"config.yaml": b"- a list\n", JOBS: b'{"jobs": [7]}', "memory_store.jsonl": b"[1]\n"},
    "tag": {"config.yaml": b"a: !!python/name:os.getcwd\n"},
    "encoding": dict.fromkeys([*DOCUMENTS, *SKILL, "memory_store.jsonl"], b"caf\xe9\xff\n"),
    "markers": dict.fromkeys([*DOCUMENTS, *SKILL, "scripts/backup.sh", "scripts/new.sh"], MARKERS),
    "block": {"AGENTS.md": b"Text\n<!-- CROSS-PLATFORM:BEGIN -->\nno end\n"},
    "newer": {JOBS: b'{"format": 99, "jobs": []}', "memory_store.jsonl": b'{"format": 99}\n'},
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_good_file_is_never_replaced_by_one_that_does_not_parse(fleet, pair, fault):
    a, b = pair
    before, paths = b.files(), {path.replace(".jsonl", ".db") for path in BROKEN[fault]}
    plant(fleet.bare, BROKEN[fault])
    assert held(b.sync(expect=3)).keys() == paths
    b.run("restore", expect=3)
    b.run("restore", "--at", fleet.tip, expect=None)
    assert b.files() == before
    assert_the_rest_syncs(a, b, expect=3)


def test_the_command_that_is_named_repairs_the_repo(fleet, pair):
    a, b = pair
    plant(fleet.bare, dict.fromkeys([*DOCUMENTS, *SKILL], MARKERS))
    for path in held(a.sync(expect=3)):
        assert f"resolve {path} --take local" in a.run("sync", expect=3).out
        a.run("resolve", path, "--take", "local", expect=None)
    assert_the_rest_syncs(a, b, expect=0)
    assert b.memory == ["Prefers tea"] and fleet.show("SOUL.md") == "Be brief.\n"


def test_odd_names_arrive_or_are_held_and_print_as_text(fleet, pair):
    a, b = pair
    names = ["-rf", "two\nlines", "\x1b[2Jclear", "caf\udce9", "a#b", "[red]x"]
    plant(fleet.bare, {f"scripts/{name}": b"true\n" for name in [*names, "x" * 300, "y" * 300 + "/z"]})
    for words in (("sync", "--dry-run"), ("sync",)):
        assert "\x1b" not in b.run(*words, expect=None).out
    assert set(os.listdir(b / "scripts")) == {*names, "backup.sh"}
    assert_the_rest_syncs(a, b, expect=3)
    assert git(fleet.bare, "cat-file", "-p", "main:scripts/" + "x" * 300) == "true\n"


def test_a_name_that_a_tree_holds_twice_blocks_nothing(fleet, pair):
    row = b"100644 twin.yaml\0" + bytes.fromhex(store_object(fleet.bare, b"a: 1\n"))
    plant(fleet.bare, {"skins": ("40000", store_object(fleet.bare, row * 2, "tree"))})
    pair[0].write("skins/dark.yaml", "a: 2\n")
    assert_the_rest_syncs(*pair, expect=0)
    assert sorted(os.listdir(pair[1] / "skins")) == ["dark.yaml", "twin.yaml"]


@pytest.mark.parametrize("rules", [b"caf\xe9\n", b"!\n\\\n[z-a]\n"], ids=["encoding", "pattern"])
def test_a_broken_ignore_file_does_not_arrive_to_stop_every_home(fleet, pair, rules):
    plant(fleet.bare, {".replicatorignore": rules})
    assert_the_rest_syncs(*pair, expect=3)


@pytest.mark.parametrize("record", [b'{"format": 1, "differs": 7}', MARKERS])
def test_another_instances_damaged_record_blocks_nothing(fleet, pair, record):
    a, b = pair
    c = fleet.join("c")
    plant(fleet.bare, {"instances/c/instance.json": record, "instances/c/config.yaml": b"a: [\n"})
    assert_the_rest_syncs(a, b, expect=0)
    for words in ("status", "conflicts", "jobs", "log", "diff"):
        assert a.run(words, expect=None).code in (0, 3)
    assert "instances/c/instance.json" in a.run("doctor", expect=None).out
    assert "instances/c/instance.json is damaged" in c.run("sync", expect=1).err
    assert "instances/c/instance.json is damaged" in fleet.home("d").run("init", fleet.url, "--name", "c", expect=1).err


def test_an_instances_damaged_files_do_not_stop_its_restore(fleet, pair):
    files = (".replicator/settings.yaml", ".replicator/schedule.json", "config.yaml")
    plant(fleet.bare, {f"instances/a/{name}": b"a: [\xff\n" for name in files})
    rebuilt = fleet.home("rebuilt")
    assert rebuilt.run("restore", fleet.url, "--name", "a", expect=None).code in (0, 3)
    assert rebuilt.memory == ["Prefers tea"] and rebuilt.has(SKILL[0])


def test_a_damaged_marker_stops_the_run_until_it_is_reverted(fleet, pair):
    a, b = pair
    good = fleet.show("hermes-replicator.json").encode()
    plant(fleet.bare, {"hermes-replicator.json": MARKERS})
    assert "git revert" in a.run("sync", expect=1).err
    plant(fleet.bare, {"hermes-replicator.json": good})
    assert_the_rest_syncs(a, b, expect=0)
