"""A host that refuses a push blocks nothing else."""

import os

import pytest

from replicator.git.encrypted import commits
from replicator.git.failures import refusal
from replicator.git.naming import named_files
from support import servers
from support.encrypted import encrypting
from support.fleet import MEMORY, Fleet, git
from support.stores import install_hook

VENDOR = "skills/notes/vendor.md"


def refuse(fleet, word):
    """Like push protection: it names the first file that has the word."""
    script = f"""while read old new ref; do
        path=$(git grep -l {word} $new | head -1 | cut -d: -f2)
        [ -z "$path" ] || {{ printf "%s\\n" "GH013: 规则 violated" "- path: $path:1"; exit 1; }}
    done"""
    install_hook(fleet.bare, "pre-receive", script)


def held(report):
    return [note["path"] for note in report["held"]]


@pytest.mark.parametrize("in_octal", ["true", "false"])
def test_named_files_are_held_and_all_else_moves(fleet, pair, in_octal):
    a, b = pair
    git(fleet.bare, "config", "core.quotePath", in_octal)
    refuse(fleet, "FORBIDDEN")
    b.skill("cook")
    b.sync()
    a.write(VENDOR, "FORBIDDEN\n")
    a.write("scripts/crème.sh", "FORBIDDEN\n")
    a.memory = [*a.memory, "Plays chess"]
    report = a.sync(expect=3)
    assert sorted(held(report)) == ["scripts/crème.sh", VENDOR]
    assert "GH013: 规则 violated; path: " in report["held"][0]["reason"]
    assert "Plays chess" in fleet.show(MEMORY) and a.has("skills/cook/SKILL.md")
    assert b"FORBIDDEN" not in fleet.everything()

    tip = fleet.tip
    for words in (["sync"], ["sync", "--dry-run"], ["status"], ["pre-deploy"]):
        said = a.run(*words, expect=3).out
        assert "the host refuses it" in said and "token" not in said, words
    assert a.run("verify", expect=3).out.count(f"would not come back: {VENDOR}") == 1
    assert fleet.tip == tip

    a.write(VENDOR, "Mended.\n")
    assert held(a.sync("--dry-run", expect=3)) == ["scripts/crème.sh"]
    (fleet.bare / "hooks/pre-receive").unlink()
    fleet.settle(a, b)
    assert (b.read(VENDOR), b.read("scripts/crème.sh")) == ("Mended.\n", "FORBIDDEN\n")
    assert not a.has(".replicator/refused.json")


def test_a_refused_document_still_receives(fleet, pair):
    a, b = pair
    refuse(fleet, "FORBIDDEN")
    b.memory = [*b.memory, "Plays chess"]
    b.sync()
    a.memory = [*a.memory, "FORBIDDEN words"]
    a.skill("cook")
    assert held(a.sync(expect=3)) == [MEMORY]
    assert sorted(a.memory) == ["FORBIDDEN words", "Likes tea", "Plays chess"]
    assert "skills/cook/SKILL.md" in fleet.paths()
    (fleet.bare / "hooks/pre-receive").unlink()
    fleet.settle(a, b)
    assert sorted(b.memory) == sorted(a.memory) == ["FORBIDDEN words", "Likes tea", "Plays chess"]


def test_a_skill_whose_new_name_is_refused_keeps_its_old_one_elsewhere(fleet, pair):
    a, b = pair
    a.write("skills/notes/more.md", "More.\n")
    fleet.settle(a, b)
    rule = 'while read o n r; do ! git ls-tree -r --name-only $n | grep "bad name/SKILL" || exit 1; done'
    install_hook(fleet.bare, "pre-receive", rule)
    (a / "skills/notes").rename(a / "skills/bad name")
    a.sync(expect=3)
    assert [path for path in fleet.paths() if path.startswith("skills/")] == [
        "skills/notes/SKILL.md",
        "skills/notes/more.md",
    ]
    (a / "skills/bad name").rename(a / "skills/good")
    fleet.settle(a, b)
    assert os.listdir(b / "skills") == ["good"]


def test_a_refusal_that_names_nothing_still_lets_the_fleets_changes_in(fleet, pair):
    a, b = pair
    b.skill("cook")
    b.sync()
    install_hook(fleet.bare, "pre-receive", "echo 'frozen for the audit'; exit 1")
    a.memory = [*a.memory, "Plays chess"]
    assert "frozen for the audit" in a.run("sync", "--push-only", expect=1).err and not a.has("skills/cook")
    said = a.run("sync", expect=1).err
    assert "frozen for the audit" in said and "Received: 1 skill" in said and a.has("skills/cook/SKILL.md")
    (fleet.bare / "hooks/pre-receive").unlink()
    fleet.settle(a, b)
    assert "Plays chess" in b.memory


@pytest.fixture
def served(tmp_path_factory, tmp_path, monkeypatch):
    with servers.http_server(tmp_path_factory.mktemp("http")) as server:
        repo = server.new_repo().use(monkeypatch)
        yield server, Fleet(tmp_path, repo.url, repo.path)


def test_what_real_fsck_refuses(served):
    _, fleet = served
    git(fleet.bare, "config", "receive.fsckObjects", "true")
    a = fleet.join("a")
    modules = '[submodule "x"]\npath = x\nurl = -x\n'
    a.skill("cook", files={".gitmodules": modules})
    assert sorted(held(a.sync(expect=3))) == ["skills/cook/.gitmodules"]
    assert "skills/cook/SKILL.md" in fleet.paths()


def test_a_proxys_limit_keeps_back_only_the_large_file(served):
    server, fleet = served
    a = fleet.join("a")

    def limit(request):
        return int(request.headers.get("Content-Length", 0)) > 100_000 and request._body() and request.answer(413)

    server.intercept = limit
    a.write("scripts/model.bin", os.urandom(300_000))
    a.memory = ["Plays chess"]
    said = a.run("sync", expect=1).err
    assert all(words in said for words in ("413", "proxy", "SSH", "All but scripts/model.bin was sent"))
    assert "Plays chess" in fleet.show(MEMORY)


@pytest.mark.parametrize("status", [413, 502])
def test_a_full_piece_that_the_host_does_not_take_is_put_off(served, monkeypatch, status):
    server, fleet = served
    with encrypting():
        a, b = fleet.join("a", "b")
    b.sync()  # From here on it has nothing to send, so no full piece falls to it.
    a.set("network: {timeout: 1s}")
    a.write("scripts/model.bin", os.urandom(200_000))
    a.sync()
    refused = []

    def limit(request):
        if int(request.headers.get("Content-Length", 0)) > 100_000:
            refused.append(request._body())
            return request.answer(status)
        return None

    server.intercept = limit
    monkeypatch.setattr(commits, "_COST_OF_A_PIECE", 2**21)
    failures = 0
    for number in range(3):
        a.memory = [f"Note {number}"]
        failures += a.run("sync", expect=None).code
        a.sync()
    assert refused and bool(failures) == (status == 502)
    b.sync()
    assert b.memory == ["Note 2"] and b.has("scripts/model.bin")


def test_a_token_that_may_only_read_still_receives(served):
    server, fleet = served
    a, b = fleet.join("a", "b")
    b.skill("cook")
    b.sync()
    server.intercept = lambda request: "receive-pack" in request.path and request.answer(403)
    a.memory = ["Plays chess"]
    assert a.run("sync", "--json", expect=1).json["error"]["kind"] == "denied"
    assert a.has("skills/cook/SKILL.md")


BLOB = "1234567" + "a" * 33
CHANGES = {
    "skills/a/x.md": f"100644 {BLOB}",
    "skills/a/x.md.bak": None,
    "skills/b/SKILL.md": None,
    "skills/a/SKILL.md": None,
}


@pytest.mark.parametrize(
    ("said", "subdir", "named"),
    [
        ("error: File skills/a/x.md is 120.00 MB; this exceeds the limit.", "", ["skills/a/x.md"]),
        ("File name skills/a/x.md.bak was prohibited", "", ["skills/a/x.md.bak"]),
        ("denied: agent/skills/a/x.md.", "agent", ["skills/a/x.md"]),
        (f"object {BLOB}: too large", "", ["skills/a/x.md"]),
        ("blob 1234567a has a key", "", ["skills/a/x.md"]),
        ("protected from changing file skills/b/skill.md", "", ["skills/b/SKILL.md"]),
        ("the folder 'skills/b/' is reserved", "", ["skills/b/SKILL.md"]),
        ('"x.md" is not allowed', "", ["skills/a/x.md"]),
        ("no skills, and no SKILL.md, in other/skills/a/x.md", "", []),
    ],
)
def test_the_ways_in_which_a_host_names_a_file(said, subdir, named):
    assert list(named_files(refusal("the host", said, []), CHANGES, subdir)) == named
