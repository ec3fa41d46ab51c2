"""A fleet whose host is kept blind, through the command line."""

import shutil
import subprocess
import sys
import time

import pyrage
import pytest

import replicator
from replicator.git.encrypted import commits, pieces
from replicator.home import Home
from replicator.operations.sync import sync
from replicator.plan.request import Request
from support.command import run
from support.encrypted import VARIABLE, EncryptedFleet, check_host_is_blind, new_key
from support.fleet import MEMORY, Fleet, Folder, git, job
from support.manual import script
from support.notepads import NOTEPAD, notes, set_note
from support.release import downgraded
from support.tokens import fake_token


@pytest.fixture
def fleet(tmp_path):
    return EncryptedFleet(tmp_path)


def filled(machine):
    machine.skill("cook", "Salt the water.\n")
    machine.write("SOUL.md", "Be brief.\n")
    machine.memory = ["Prefers tea"]
    machine.sync()
    return machine


def kind_of(machine, *words):
    return machine.run(*words, "--json", expect=1).json["error"]["kind"]


def on_disk(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_makes_the_key_says_what_hangs_on_it_and_shows_it_nowhere(tmp_path):
    fleet, file = Fleet(tmp_path), tmp_path / "keys/agent.key"
    a, words = fleet.home("laptop"), ("init", fleet.url, "--name", "laptop", "--encrypt", "--key-file", file)
    assert "Would make the key" in a.run(*words, "--dry-run").out
    assert not file.parent.exists() and not fleet.bare.exists() and not a.has(".replicator")

    said = a.run(*words).out
    assert "Without it nothing comes back" in said and file.stat().st_mode & 0o777 == 0o600
    key = file.read_text().split()[-1]
    public = subprocess.run(["age-keygen", "-y", file], capture_output=True, text=True, check=True).stdout.strip()
    assert "Made the key" not in a.run(*words).out and file.read_text().split()[-1] == key
    file.unlink()  # It went into a password manager.
    filled(a).write("scripts/key.txt", key)
    said += "".join("".join(a.run(command, expect=None)[1:]) for command in ("sync", "status", "diff", "doctor", "log"))
    a.run("checkout", tmp_path / "clone")
    inside = Fleet(tmp_path, bare=tmp_path / "clone").everything().decode("latin-1")
    assert "Salt the water" in inside
    assert [secret for secret in (key, public) if secret in said + inside] == []
    assert [word for word in ("Salt", "cook", "laptop", "Prefers") if word.encode() in fleet.everything()] == []
    check_host_is_blind(fleet.bare)


def test_the_commands_work_as_on_a_plain_repo(fleet, tmp_path):
    a, b = fleet.join("a", "b")
    a.jobs = [job("digest")]
    filled(a)
    fleet.settle(b, a)
    first = fleet.tip
    a.write("SOUL.md", "Be kind.\n")
    b.write("SOUL.md", "Be blunt.\n")
    a.sync()
    b.sync(expect=3)
    assert "Be blunt." in a.run("conflicts", expect=None).out
    b.run("resolve", "SOUL.md", "--take", "local")
    a.run("jobs", "move", "digest", "--to", "b")
    fleet.settle(a, b)
    assert (a.read("SOUL.md"), a.jobs["digest"]["enabled"], b.jobs["digest"]["enabled"]) == ("Be blunt.\n", False, True)
    status = a.run("status", "--json").json
    assert status["encrypted"] and [one["name"] for one in status["instances"] if one["last_heard"]] == ["a", "b"]
    assert "SOUL.md" in a.run("log").out
    a.run("restore", "--at", first, "--only", "SOUL.md")
    assert a.read("SOUL.md") == "Be brief.\n"
    a.run("undo")
    a.write("AGENTS.md", "Run the tests.\n")
    a.run("autocommit")
    assert fleet.show("AGENTS.md") == "Run the tests.\n"
    b.sync()
    for command in (["verify"], ["doctor"], ["tick"], ["export", tmp_path / "home.zip"]):
        b.run(*command)
    check_host_is_blind(fleet.bare)


def test_a_wiped_home_comes_back_with_the_key_in_any_form(fleet, monkeypatch):
    a = filled(fleet.join("a"))
    before = a.files()
    assert "--key-file FILE" in a.run("pre-deploy").out
    saved_on_windows = fleet.folder / "key.txt"
    saved_on_windows.write_text(f"# created: today\r\n{fleet.key}\r\n", encoding="utf-16")
    ways = [
        lambda: a.run("restore", fleet.url, "--name", "a", "--key-file", saved_on_windows),
        lambda: replicator.restore(a.root, remote=fleet.url, name="a", key_file=fleet.key_file),
        lambda: (monkeypatch.setenv(VARIABLE, fleet.key), a.run("post-deploy", fleet.url, "--name", "a")),
        lambda: (monkeypatch.setenv(VARIABLE, str(fleet.key_file)), a.run("restore", fleet.url, "--name", "a")),
    ]
    for come_back in ways:
        a.remove(".")
        come_back()
        monkeypatch.delenv(VARIABLE, raising=False)
        a.sync()
        assert a.files() == before


def test_the_drill_and_a_deploy_cover_own_work_and_sealed_secrets(fleet):
    a, identity = filled(fleet.join("a")), fleet.folder / "identity"
    identity.write_text(new_key())
    a.set(f"sealed: {{recipients: [{pyrage.x25519.Identity.from_str(identity.read_text()).to_public()}]}}")
    a.write(".env", f"SOME_KEY={fake_token()}\n")
    a.write("plans/trip.md", "Go north.\n")
    set_note(a, "news", "cursor", "41")
    lost = {each["path"] for each in a.run("verify", "--json", expect=3).json["lost"]}
    assert lost >= {".env", "plans/trip.md", NOTEPAD}
    a.run("pre-deploy")
    before = on_disk(fleet.bare)
    a.run("verify", "--identity", identity)
    assert on_disk(fleet.bare) == before
    a.remove(".")
    a.run("post-deploy", fleet.url, "--name", "a", "--key-file", fleet.key_file, "--identity", identity)
    assert notes(a) == {("news", "cursor"): "41"} and a.has("plans/trip.md") and fake_token() in a.read(".env")
    a.run("verify", "--identity", identity)
    check_host_is_blind(fleet.bare)


def test_a_first_deploy_with_a_key_starts_an_encrypted_repo(fleet):
    git(fleet.folder, "init", "-q", "--bare", "-b", "main", fleet.bare)
    a = fleet.home("a")
    a.skill("cook")
    a.run("post-deploy", fleet.url, "--name", "a", "--key-file", fleet.key_file)
    assert "skills/cook/SKILL.md" in fleet.paths()
    check_host_is_blind(fleet.bare)


@pytest.mark.parametrize("command", ["init", "restore", "post-deploy"])
def test_a_wrong_or_missing_key_is_an_error_that_writes_nothing(fleet, command):
    filled(fleet.join("a"))
    new, wrong, junk, absent = fleet.home("new"), *(fleet.folder / name for name in ("wrong", "junk", "absent"))
    new.write("SOUL.md", "Mine.\n")
    wrong.write_text(new_key())
    junk.write_text("hunter2 is my password")
    before, words = on_disk(fleet.bare), (command, fleet.url, "--name", "new")
    assert kind_of(new, *words) == "no-key"
    assert [kind_of(new, *words, "--key-file", file) for file in (wrong, junk, absent)] == [
        "wrong-key",
        *["bad-key"] * 2,
    ]
    assert "hunter2" not in new.run(*words, "--key-file", junk, expect=1).err
    if command == "init":
        assert "there is no file" in new.run(*words, "--encrypt", "--key-file", absent, expect=1).err
    assert on_disk(fleet.bare) == before and not absent.exists() and new.files() == {"SOUL.md": b"Mine.\n"}
    assert not new.has(".replicator/settings.yaml") and not list(new.root.glob(".replicator/key-*"))


def test_a_home_that_lost_its_copy_of_the_key_stops_until_it_is_given_again(fleet):
    a = filled(fleet.join("a"))
    come_to_rest(a)
    next(a.root.glob(".replicator/key-*")).unlink()
    assert kind_of(a, "sync") == "no-key"
    a.run("init", "--key-file", fleet.key_file)
    a.sync()


def test_without_the_extra_the_error_says_what_to_install(fleet, monkeypatch):
    a = fleet.join("a")
    monkeypatch.setitem(sys.modules, "pyrage", None)
    assert "[age]" in a.run("sync", expect=1).err


def test_a_key_is_not_made_where_it_would_sync_nor_used_with_a_plain_repo(fleet, tmp_path):
    plain = Fleet(tmp_path / "plain")
    a, new = filled(plain.join("a")), fleet.home("new")
    before = on_disk(plain.bare)
    assert kind_of(new, "init", fleet.url, "--encrypt", "--key-file", new / "scripts/key") == "bad-key"
    assert kind_of(new, "init", plain.url, "--key-file", fleet.key_file) == "not-encrypted"
    assert kind_of(a, "init", "--encrypt", "--key-file", tmp_path / "made") == "not-encrypted"
    assert kind_of(fleet.join("b"), "init", plain.url) == "not-encrypted"
    new.run("init", fleet.url, "--encrypt", expect=2)
    assert on_disk(plain.bare) == before and not (tmp_path / "made").exists() and not new.files()


def test_a_host_that_rolls_back_or_turns_plain_is_refused(fleet, tmp_path):
    a, b = fleet.join("a", "b")
    filled(a)
    earlier = git(fleet.bare, "rev-parse", "main").strip()
    a.memory = []
    fleet.settle(a, b)
    git(fleet.bare, "update-ref", "refs/heads/main", earlier)
    b.remove(".replicator/cache")
    assert [kind_of(machine, "sync") for machine in (a, b)] == ["rewritten"] * 2

    a.run("checkout", tmp_path / "clone")
    git(tmp_path / "clone", "push", "-qf", fleet.bare, "main")
    assert kind_of(a, "sync") == kind_of(a, "init", "--rejoin") == "not-encrypted"
    assert a.memory == b.memory == []


@pytest.mark.parametrize("subdir", [(), ("--subdir", "hermes")])
def test_the_last_release_refuses_the_repo_and_never_adopts_it(fleet, subdir):
    a, old = fleet.home("a"), downgraded(fleet.home("old"))
    a.run("init", fleet.url, "--name", "a", "--key-file", fleet.key_file, *subdir)
    filled(a)
    old.skill("mine")
    before = on_disk(fleet.bare)
    assert "upgrade hermes-replicator" in old.run("init", fleet.url, "--name", "old", expect=1).err
    old.run("restore", fleet.url, "--name", "a", *subdir, expect=1)
    old.run("sync", expect=1)
    downgraded(a).run("sync", expect=1)
    assert on_disk(fleet.bare) == before and list(old.files()) == ["skills/mine/SKILL.md"]


def test_the_manuals_recipe_gives_the_files_and_their_history_back(fleet, tmp_path, monkeypatch):
    if not shutil.which("age"):
        pytest.skip("age is not installed")
    monkeypatch.setattr(commits, "LEAST_BEFORE_FULL", 20_000)
    monkeypatch.setattr(pieces, "PART_SIZE", 2000)
    a = filled(fleet.join("a"))
    for number in range(6):
        a.memory = [*a.memory, f"Fact {number}"]
        a.sync()
    assert "pieces/000000/00000001/00000.age" not in fleet.host_paths()
    assert any(path.endswith("00001.age") for path in fleet.host_paths())
    recipe = script("untrusted-host.md")
    variables = {"REMOTE": fleet.url, "KEY": str(fleet.key_file), "PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, env=variables | {"GIT_CONFIG_NOSYSTEM": "1"}, check=True)
    agent = Folder(tmp_path / "agent")
    assert a.files().items() <= agent.files().items()
    assert git(agent.root, "log") == git(fleet.plain, "log", "main")
    git(agent.root, "fsck", "--strict")


def test_a_fleet_moves_with_its_history_to_an_encrypted_repo_and_on_to_a_new_key(tmp_path):
    old = Fleet(tmp_path)
    a, b = old.join("a", "b")
    a.jobs = [job("digest")]
    filled(a).memory = ["Prefers tea", "Gone first", "Gone second"]
    old.settle(a, b)
    for turn in ("first", "second"):
        history, key, url = (
            git(old.plain, "rev-list", "main").split(),
            tmp_path / f"{turn}.key",
            tmp_path / f"{turn}.git",
        )
        # Neither is sent before the move. A home that forgot its base would bring the entry back.
        b.memory = [entry for entry in b.memory if entry != f"Gone {turn}"]
        b.skill(turn)
        words = ("init", url, "--encrypt", "--key-file", key)
        assert "Would copy the history" in a.run(*words, "--dry-run").out and not (url.exists() or key.exists())
        assert f"init {url} --key-file FILE" in a.run(*words).out
        if turn == "second":
            assert kind_of(b, "init", url) == "wrong-key"
        b.run("init", url, "--key-file", key)
        old = EncryptedFleet(tmp_path / turn, bare=url, key=key.read_text().split()[-1])
        old.settle(b, a)
        assert git(old.plain, "rev-list", "main").split()[-len(history) :] == history
        assert f"Gone {turn}" not in old.show(MEMORY) and a.memory == b.memory and a.has(f"skills/{turn}")
        assert (a.jobs["digest"]["enabled"], b.jobs["digest"]["enabled"]) == (True, False)
        assert len(list(b.root.glob(".replicator/key-*"))) == 1
        check_host_is_blind(url)


def test_a_move_loses_nothing_that_reached_the_old_repo_after_it(tmp_path):
    old, new = Fleet(tmp_path), EncryptedFleet(tmp_path / "new")
    a, b = old.join("a", "b")
    filled(a).run("init", new.url, "--encrypt", "--key-file", new.key_file)
    b.skill("late")
    b.sync()
    b.run("init", new.url, "--key-file", new.key_file)
    new.settle(b, a)
    assert a.has("skills/late/SKILL.md") and a.files() == b.files()


def test_a_move_from_a_remote_that_is_gone_goes_on_only_without_the_history(tmp_path):
    old, words = Fleet(tmp_path), ("init", tmp_path / "new.git", "--encrypt", "--key-file", tmp_path / "key")
    a = filled(old.join("a"))
    shutil.rmtree(old.bare)
    assert "--rejoin" in a.run(*words, expect=1).err and not (tmp_path / "key").exists()
    a.run(*words, "--rejoin")
    assert a.sync()["commit"]


def test_in_a_projects_repo_it_takes_one_folder_and_is_found_there(fleet, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "-b", "main", fleet.bare)
    fleet.commit_by_hand(lambda clone: clone.write("deploy.sh", "true\n"))
    a, b, c = map(fleet.home, "abc")
    words = ("init", fleet.url, "--key-file", fleet.key_file, "--name")
    assert kind_of(a, *words, "a") == "not-encrypted"
    a.run(*words, "a", "--subdir", "hermes")
    filled(a)
    fleet.commit_by_hand(lambda clone: clone.write("deploy.sh", "false\n"))
    assert kind_of(b, "init", fleet.url) == "no-key"
    assert "Found the agent in hermes/" in b.run(*words, "b").out
    b.sync()
    b.run("checkout", tmp_path / "out")
    assert b.read("SOUL.md") == (tmp_path / "out/hermes/SOUL.md").read_text() == "Be brief.\n"
    c.run("init", tmp_path / "other.git")
    assert kind_of(c, "merge", fleet.url) == "no-key"
    c.write(".env", f"{VARIABLE}={fleet.key}\n")
    c.run("merge", fleet.url)
    assert c.has("skills/cook/SKILL.md")


def test_no_work_tree_leads_anything_in_the_clear_to_the_host(fleet, tmp_path):
    a = filled(fleet.join("a"))
    assert "decrypted" in a.run("checkout", tmp_path / "out").out
    assert git(tmp_path / "out", "remote") == git(tmp_path / "out", "status", "--porcelain") == ""

    run("guard", "install", "--repo", fleet.bare)
    a.skill("guarded")
    assert a.sync()["commit"]
    fleet.commit_by_hand(lambda clone: clone.write("README.md", "Encrypted.\n"))
    with pytest.raises(subprocess.CalledProcessError) as raised:
        fleet.commit_by_hand(lambda clone: clone.write("AGENTS.md", "My biopsy\n"))
    assert "AGENTS.md" in raised.value.stderr and "in the clear" in raised.value.stderr
    assert "in the clear" in run("autocommit", "--repo", tmp_path / "clone", "--home", a.root, expect=1).err


def come_to_rest(machine):
    for _ in range(20):
        time.sleep(0.05)
        if sync(Home(machine.root), Request()).replayed:
            return
    raise AssertionError("it never took the idle path")


def test_an_idle_run_needs_no_cryptography_and_notices_news(fleet):
    a, b = fleet.join("a", "b")
    filled(a)
    come_to_rest(b)
    a.remove(".replicator/cache/heartbeats.json")
    a.sync()  # A new heartbeat, which the idle run must place without the key.
    code = "import sys; from replicator.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, "tick", "--home", b.root], capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "replicator.operations.idle" in loaded and not {"pyrage", "replicator.git.store"} & loaded
    a.skill("news")
    a.sync()
    b.sync()
    assert b.has("skills/news/SKILL.md")
