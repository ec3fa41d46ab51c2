"""Past a limit comes a clear refusal that names the setting, within a cap on memory and processor time."""

import json
import os
import random
import subprocess

import pytest

from replicator.settings.schema import Limits
from support.faults import assert_the_rest_syncs, held, plant, run_limited, store_object
from support.fleet import JOBS, git

CAPS = {"DATA": 250 * 2**20, "CPU": 20}
ALIASES = b"a0: &a0 [x, x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60))
MERGE_KEYS = b"a0: &a0 {x: 1}\n" + b"".join(b"a%d: &a%d {<<: [*a%d, *a%d]}\n" % (n + 1, n + 1, n, n) for n in range(60))
NESTED = b"[" * 200_000 + b"]" * 200_000
BOMBS = {
    "config.yaml": (ALIASES, "limits.values"),
    "profiles/work/config.yaml": (b"a: " + NESTED, "limits.depth"),
    JOBS: (NESTED, "limits.depth"),
    "skills/notes/form.yaml": (MERGE_KEYS, "limits.values"),
    "skills/notes/table.json": (NESTED, "limits.depth"),
    "skills/notes/SKILL.md": (b"---\n" + ALIASES + b"---\n", "limits.values"),
}


def capped_sync(machine, expect):
    return run_limited(machine, "sync", "--json", expect=expect, **CAPS).json


def test_a_file_of_50_megabytes_syncs(pair):
    a, b = pair
    data = random.Random(0).randbytes(10**6) * 50
    a.write("skills/notes/model.bin", data)
    a.sync()
    b.sync()
    assert (b / "skills/notes/model.bin").read_bytes() == data


def test_a_huge_file_in_the_home_is_held_unread(fleet, pair):
    a, b = pair
    paths = ["skills/notes/tool.py", "SOUL.md"]
    for path in paths:
        os.truncate(a / path, 10**10)
    reasons = held(capped_sync(a, 3))
    assert all("limits.file_size" in reasons[path] for path in paths)
    assert_the_rest_syncs(a, b)
    assert (b.read(paths[0]), b.read(paths[1])) == ("print(1)\n", "Be brief.\n")


def test_a_huge_file_in_the_repo_is_held_and_never_in_memory(fleet, pair):
    a, b = pair
    size = CAPS["DATA"] + 1
    assert size > Limits().file_size
    with open(fleet.folder / "huge", "wb") as huge:
        huge.truncate(size)
    blob = git(fleet.bare, "-c", "core.bigFileThreshold=1m", "-c", "core.compression=1", "hash-object", "-w", huge.name)
    paths = ["skills/notes/tool.py", "skills/notes/new.bin", "SOUL.md"]
    plant(fleet.bare, dict.fromkeys([*paths, "unknown.bin"], ("100644", blob.strip())))
    reasons = held(capped_sync(b, 3))
    assert all("limits.file_size" in reasons[path] for path in paths)
    assert_the_rest_syncs(a, b, expect=3)
    assert b.read(paths[0]) == "print(1)\n"


def test_documents_in_the_repo_that_explode_are_held(fleet, pair):
    a, b = pair
    before = b.files()
    plant(fleet.bare, {path: data for path, (data, _) in BOMBS.items()})
    reasons = held(capped_sync(b, 3))
    assert {path: reasons[path] for path, (_, setting) in BOMBS.items() if setting not in reasons[path]} == {}
    assert b.files() == before
    assert_the_rest_syncs(a, b, expect=3)


def test_documents_in_the_home_that_explode_spoil_no_other_home(pair):
    a, b = pair
    before = b.files()
    for path, (data, _) in BOMBS.items():
        a.write(path, data)
    assert {"config.yaml", JOBS} <= held(capped_sync(a, 3)).keys()
    capped_sync(b, 3)
    assert b.files() == before


@pytest.mark.parametrize("leaf", [b"file", b""], ids=["files", "empty folders"])
def test_a_tree_of_a_trillion_names_is_refused(fleet, pair, leaf):
    tree = store_object(fleet.bare, leaf and b"100644 x\0" + bytes.fromhex(store_object(fleet.bare, leaf)), "tree")
    for _ in range(6):
        tree = store_object(fleet.bare, b"".join(b"40000 %02d\0" % n + bytes.fromhex(tree) for n in range(100)), "tree")
    plant(fleet.bare, {"skills/many": ("40000", tree)})
    pair[0].set("limits: {file_count: 20000}")
    assert "limits.file_count" in capped_sync(pair[0], 1)["error"]["hint"]


@pytest.mark.parametrize("depth", [150, 1100])
def test_a_deep_tree_in_the_repo_is_held(fleet, pair, depth):
    stream = b"commit refs/heads/main\ncommitter T <t@example.com> 1 +0000\ndata 0\nfrom refs/heads/main^0\n"
    stream += b"M 100644 inline scripts/%sx\ndata 1\nx\n" % (b"d/" * depth)
    subprocess.run(["git", "-C", fleet.bare, "fast-import", "--quiet"], input=stream, check=True)
    assert_the_rest_syncs(*pair, expect=3)
    assert not pair[0].has("scripts/d")


def test_a_deep_tree_in_the_home_is_held(pair):
    a, b = pair
    a.write("scripts/" + "d/" * 400 + "x", "x")
    a.write("scripts/" + "e/" * 99 + "x", "x")
    assert "folders deep" in "".join(held(a.sync(expect=3)).values())
    assert_the_rest_syncs(a, b)
    assert b.has("scripts/" + "e/" * 99 + "x")


@pytest.mark.parametrize(
    ("setting", "low", "path", "content"),
    [
        ("file_size", "2KB", "scripts/long.sh", "true\n" * 500),
        ("file_count", "4", "scripts/more.sh", "true\n"),
        ("depth", "6", "config.yaml", "display: " + "[" * 8 + "]" * 8),
        ("values", "50", "config.yaml", json.dumps({"display": {"sizes": list(range(60))}})),
    ],
    ids=["file_size", "file_count", "depth", "values"],
)
def test_each_limit_can_be_set(fleet, pair, setting, low, path, content):
    a, _ = pair
    a.set(f"limits: {{{setting}: {low}}}")
    a.write(path, content)
    ran = a.run("sync", expect=1 if setting == "file_count" else 3)
    assert f"limits.{setting}" in ran.out + ran.err
    a.edit(".replicator/settings.yaml", f"{setting}: {low}}}", f"{setting}: 9{low}}}")
    assert path in {change["path"] for change in a.sync()["out"]}
