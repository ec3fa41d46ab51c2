"""Sealed secrets, checked with the real `age` program."""

import json
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from support.fleet import JOBS, git, job
from support.servers import make_key
from support.tokens import fake_password, fake_token
from support.tools import program

SEALED = "instances/server/sealed/"
ENV = f"# Keys\nFIRST_KEY={fake_token(1)}\nexport SECOND_KEY='{fake_password(2)}'\n"
CONFIG = f"model:\n  base_url: https://one.example/v1\n  default: small\n  api_key: {fake_password(3)}\n"
SCRIPT = f"#!/bin/sh\nKEY={fake_token(4)}\necho one\n"


def age_key(path):
    subprocess.run([program("age-keygen"), "-o", path], check=True, capture_output=True)
    return SimpleNamespace(file=path, public=subprocess.check_output(["age-keygen", "-y", path], text=True).strip())


@pytest.fixture
def key(tmp_path):
    return age_key(tmp_path / "key.txt")


@pytest.fixture
def server(fleet, key):
    server = fleet.join("server")
    server.set(f"sealed: {{recipients: [{key.public}]}}")
    server.write(".env", ENV)
    server.write("config.yaml", CONFIG)
    return server


def opened(fleet, key, name):
    ciphertext = subprocess.check_output(["git", "-C", fleet.bare, "show", f"main:{SEALED}{name}"])
    return subprocess.check_output([program("age"), "-d", "-i", key.file], input=ciphertext).decode()


def sealed(fleet):
    return [path.removeprefix(SEALED) for path in fleet.paths() if path.endswith(".age")]


def rebuild(fleet, server, *flags, expect=0):
    shutil.rmtree(server.root)
    return server.run("post-deploy", fleet.url, "--name", "server", *flags, expect=expect)


def test_a_profile_that_is_left_out_keeps_its_sealed_files(fleet, server):
    server.write("profiles/work/.env", f"WORK_KEY={fake_token(5)}\n")
    server.write("profiles/work/SOUL.md", "You are at work.\n")
    server.sync()
    server.set("exclude: [profiles/]")
    server.sync("--allow-deletes")
    assert "profiles/work/env.age" in sealed(fleet)


def test_everything_comes_back_private_and_nothing_is_sealed_twice(fleet, server, key):
    server.write("profiles/work/.env", f"WORK_KEY={fake_token(5)}\r\n".encode("utf-16"))
    server.write("profiles/work/config.yaml", CONFIG)
    server.write("scripts/run.sh", SCRIPT)
    (server / "scripts/run.sh").chmod(0o755)
    server.write("hooks/mine/handler.py", f"KEY = '{fake_token(6)}'\n")
    server.write("SOUL.md", f"Use {fake_token(7)}\n")
    server.memory = ["Ada likes tea.", f"The key is {fake_token(8)}"]
    server.jobs = [job("nightly", prompt=f"Log in with {fake_token(9)}")]
    before, prompt = server.files(), server.jobs["nightly"]["prompt"]
    server.write("auth.json", fake_token(10))
    server.write("state.db", fake_token(10))

    reply = server.run("pre-deploy", "--json").json
    assert reply["safe"] and not reply["secrets_not_saved"] and "scripts/run.sh" in reply["sealed"]
    assert opened(fleet, key, "env.age") == ENV
    assert json.loads(opened(fleet, key, "held.age"))["files"]["scripts/run.sh"]["text"] == SCRIPT
    assert fake_token(10) not in opened(fleet, key, "held.age") + opened(fleet, key, "config.age")
    everything = fleet.everything()
    assert not any(make(seed).encode() in everything for seed in range(11) for make in (fake_token, fake_password))

    assert rebuild(fleet, server, "--identity", key.file, "--json").json["secrets_needed"] == {}
    assert server.files() | {JOBS: b""} == before | {JOBS: b""}
    assert (server.jobs["nightly"]["prompt"], server.jobs["nightly"]["enabled"]) == (prompt, True)
    modes = {path: (server / path).stat().st_mode & 0o777 for path in before}
    assert modes == dict.fromkeys(before, 0o600) | {"scripts/run.sh": 0o700}
    tip = fleet.tip
    server.run("tick")
    server.run("pre-deploy")
    assert fleet.tip == tip


def test_only_what_changed_is_encrypted_again(fleet, server, key, tmp_path):
    server.sync()
    first = fleet.tip
    server.write(".env", ENV + "THIRD=3\n")
    assert server.run("tick") == (0, "", "")
    assert git(fleet.bare, "diff", "--name-only", first, "main").split() == [f"{SEALED}env.age"]

    ssh = SimpleNamespace(file=make_key(tmp_path / "id"), public=(tmp_path / "id.pub").read_text().strip())
    server.edit(".replicator/settings.yaml", key.public, json.dumps(ssh.public))
    server.run("tick")
    assert sealed(fleet) == ["config.age", "env.age"] and opened(fleet, ssh, "env.age") == ENV + "THIRD=3\n"
    rebuild(fleet, server, "--identity", ssh.file)
    assert server.read("config.yaml") == CONFIG


def test_a_fresh_home_erases_nothing_and_keeps_its_own_secrets(fleet, server, key, monkeypatch):
    server.write("scripts/run.sh", SCRIPT)
    server.run("pre-deploy")
    said = rebuild(fleet, server).out
    assert "--identity" in said and "model.api_key" in said and f"sealed for: {key.public}" in said
    newer = f"FIRST_KEY={fake_token(11)}\nSECOND_KEY=\n"
    server.write(".env", newer)
    server.sync("--allow-deletes")
    assert sealed(fleet) == ["config.age", "earlier/1/env.age", "env.age", "held.age"]
    assert opened(fleet, key, "earlier/1/env.age") == ENV

    monkeypatch.setenv("HERMES_REPLICATOR_IDENTITY", key.file.read_text().replace("\n", "\r\n"))
    rebuild(fleet, server)
    assert server.read(".env") == f"{newer}export SECOND_KEY='{fake_password(2)}'\n"
    server.run("tick")
    assert sealed(fleet) == ["config.age", "env.age", "held.age"]
    assert opened(fleet, key, "env.age") == server.read(".env")


def test_local_secrets_are_never_overwritten(server, key):
    server.write("scripts/run.sh", SCRIPT)
    server.run("pre-deploy")
    server.edit(".env", fake_token(1), fake_token(11))
    server.edit("config.yaml", fake_password(3), fake_password(13))
    server.edit("scripts/run.sh", fake_token(4), fake_token(14))
    before = server.files()
    server.run("post-deploy", "--identity", key.file)
    assert server.files() == before


def test_an_env_that_the_deploy_overwrote_is_not_lost_without_the_identity(fleet, server, key):
    server.run("pre-deploy")
    server.write(".env", "FIRST_KEY=changeme\n")
    server.run("post-deploy")
    server.run("tick")
    assert opened(fleet, key, "earlier/1/env.age") == ENV


def test_one_removed_secret_stays_removed_but_losing_all_takes_consent(fleet, server, key):
    server.write("scripts/run.sh", SCRIPT)
    server.run("tick")
    server.write(".env", f"FIRST_KEY={fake_token(1)}\n")
    server.write("scripts/run.sh", "echo one\n")
    server.run("tick")
    assert sealed(fleet) == ["config.age", "env.age"] and "SECOND" not in opened(fleet, key, "env.age")
    server.remove(".env")
    server.remove("config.yaml")
    server.run("tick")
    assert sealed(fleet) == ["config.age", "env.age"]
    server.sync("--allow-deletes")
    assert sealed(fleet) == []


def test_a_held_edit_merges_with_what_the_fleet_did_since(fleet, server, key):
    server.write("scripts/run.sh", "one\ntwo\nthree\nfour\n")
    server.memory = ["The server is in Oslo and runs Debian."]
    server.sync()
    server.edit("scripts/run.sh", "one", fake_token())
    server.memory = reworded = [f"The server is in Oslo and runs Debian. Key: {fake_token()}"]
    server.run("pre-deploy")
    fleet.commit_by_hand(lambda clone: clone.edit("scripts/run.sh", "four", "FOUR"))
    rebuild(fleet, server, "--identity", key.file)
    assert server.memory == reworded
    server.edit("scripts/run.sh", fake_token(), "ONE")
    server.run("tick")
    assert fleet.show("scripts/run.sh") == "ONE\ntwo\nthree\nFOUR\n"


def test_a_secret_is_not_put_beside_another_address(fleet, server, key):
    server.run("pre-deploy")
    fleet.commit_by_hand(lambda clone: clone.edit("config.yaml", "one.example", "two.example"))
    said = rebuild(fleet, server, "--identity", key.file).out
    assert "model.api_key stays sealed" in said and "api_key" not in server.config["model"]
    server.sync("--allow-deletes")
    assert "config.age" in sealed(fleet)


def test_a_replaced_home_seals_nothing(fleet, server):
    server.run("tick")
    fleet.home("new").run("post-deploy", fleet.url, "--name", "server")
    tip = fleet.tip
    server.write(".env", "STALE=1\n")
    server.run("tick")
    server.run("pre-deploy", expect=1)
    assert fleet.tip == tip


def test_dry_runs_seal_and_open_nothing(fleet, server, key):
    assert "sealed: .env" in server.run("pre-deploy", "--dry-run").out and sealed(fleet) == []
    server.run("pre-deploy")
    new = fleet.home("new")
    said = new.run("post-deploy", fleet.url, "--name", "server", "--identity", key.file, "--dry-run").out
    assert "would unseal: .env" in said and not any(new.root.iterdir())


@pytest.mark.parametrize(
    ("identity", "said"),
    [("other.txt", "not sealed for this identity"), ("missing", "cannot be read"), ("public", "no private key")],
)
def test_a_wrong_identity_exits_1_with_the_rest_restored(fleet, server, key, tmp_path, identity, said):
    age_key(tmp_path / "other.txt")
    (tmp_path / "public").write_text(key.public)
    server.run("pre-deploy")
    assert said in rebuild(fleet, server, "--identity", tmp_path / identity, expect=1).out
    assert server.config["model"]["default"] == "small" and not server.has(".env")


@pytest.mark.parametrize(
    "content",
    [
        {"format": 1, "files": {"auth.json": {"text": "x", "executable": False, "base": None}}, "units": {}},
        {"format": 1, "files": {"scripts/../../out": {"text": "x", "executable": False, "base": None}}, "units": {}},
        {"format": 1, "files": [], "units": 3},
        {"format": 2, "files": {}, "units": {}},
    ],
)
def test_a_bad_sealed_file_writes_nothing(fleet, server, key, content):
    server.run("pre-deploy")
    ciphertext = subprocess.check_output([program("age"), "-r", key.public], input=json.dumps(content).encode())
    fleet.commit_by_hand(lambda clone: clone.write(f"{SEALED}held.age", ciphertext))
    assert "held.age" in rebuild(fleet, server, "--identity", key.file, expect=1).out
    assert sorted(server.files()) == [".env", "config.yaml"] and not (fleet.folder / "out").exists()


def test_a_private_key_given_as_a_recipient_is_neither_shown_nor_saved(fleet, server, key):
    private = key.file.read_text().splitlines()[-1]
    server.edit(".replicator/settings.yaml", key.public, private)
    said = server.run("pre-deploy", expect=1).out
    assert "entry 1 of sealed.recipients is not a public key" in said
    assert private not in said and private.encode() not in fleet.everything()


def test_a_seal_that_failed_is_made_up_for_in_a_home_at_rest(fleet, server, key, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pyrage", None)
        for _ in range(4):
            time.sleep(0.03)  # A home counts as at rest only once its files are a moment old.
            server.run("tick", expect=None)
    server.run("tick")
    assert opened(fleet, key, "env.age") == ENV
    for _ in range(3):
        server.run("tick")
    server.write(".env", "FIRST_KEY=rotated\n")
    server.run("tick")
    assert opened(fleet, key, "env.age") == "FIRST_KEY=rotated\n"


def test_without_the_extra_the_sync_goes_on_and_the_fix_is_named(fleet, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrage", None)
    assert "[age]" in server.run("tick", expect=1).err and "config.yaml" in fleet.paths()
    server.run("pre-deploy", expect=1)
