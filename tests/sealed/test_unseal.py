"""Unsealing is a write like any other: it checks the file again, keeps links, and can be undone."""

import json
import os
import shutil
import stat
import subprocess

import pytest

from replicator.sealed import unseal
from support.hints import hint, paste
from support.interrupting import watching
from support.tokens import fake_password, fake_token
from support.tools import program

SEALED = "instances/server/sealed/"
ENV = f"FIRST_KEY={fake_token(1)}\n"
PLAIN_CONFIG = "model:\n  default: small\n"
CONFIG = f"{PLAIN_CONFIG}  api_key: {fake_password(2)}\n"
LINES = "one\ntwo\nthree\nfour\n"
SCRIPT = LINES.replace("one", fake_token(3))
SECRETS = (fake_token(1), fake_password(2), fake_token(3))


@pytest.fixture
def key(tmp_path):
    subprocess.run([program("age-keygen"), "-o", tmp_path / "key.txt"], check=True, capture_output=True)
    return tmp_path / "key.txt"


@pytest.fixture
def server(fleet, key):
    """An empty home, whose secrets are sealed: a variable, a config key and an edit to a shared script."""
    server = fleet.join("server")
    public = subprocess.check_output([program("age-keygen"), "-y", key], text=True).strip()
    server.set(f"sealed: {{recipients: [{public}]}}")
    server.write("scripts/run.sh", LINES)
    server.sync()
    for path, text in ((".env", ENV), ("config.yaml", CONFIG), ("scripts/run.sh", SCRIPT)):
        server.write(path, text)
    server.run("pre-deploy")
    shutil.rmtree(server.root)
    server.root.mkdir()
    return server


@pytest.fixture
def deploy(fleet, server, key):
    return lambda expect=0: server.run("post-deploy", fleet.url, "--name", "server", "--identity", key, expect=expect)


def secrets_in(machine):
    content = b"".join(machine.files().values())
    return [secret for secret in SECRETS if secret.encode() in content]


def ciphertexts(fleet):
    def read(path):
        return subprocess.check_output(["git", "-C", fleet.bare, "show", f"main:{path}"])

    return {path.removeprefix(SEALED): read(path) for path in fleet.paths() if path.endswith(".age")}


@pytest.mark.parametrize(("path", "text"), [(".env", "OTHER=1\n"), ("config.yaml", f"{PLAIN_CONFIG}other: 1\n")])
def test_a_file_that_changes_meanwhile_is_spared_and_reported(fleet, server, deploy, monkeypatch, path, text):
    apply_plan, before = unseal.apply_plan, ciphertexts(fleet)

    def edited_first(session, given, plan, undo):
        if any(write.path == path for write in plan.secret_writes):
            server.write(path, text)
        return apply_plan(session, given, plan, undo)

    with monkeypatch.context() as patch:
        patch.setattr(unseal, "apply_plan", edited_first)
        said = deploy(expect=1).out
    assert f"{path}: it changed during the run" in said and f"unsealed: {path}" not in said
    assert server.read(path) == text
    server.run("tick")
    assert set(before.values()) <= set(ciphertexts(fleet).values())
    deploy()
    assert secrets_in(server) == list(SECRETS)


def test_one_undo_takes_all_secrets_out_and_the_sealed_files_stay(fleet, server, deploy):
    before = ciphertexts(fleet)
    deploy()
    server.run("undo", "--dry-run")
    assert secrets_in(server) == list(SECRETS)
    assert "the unsealed secrets in .env" in server.run("undo").out
    assert server.files() == {"config.yaml": PLAIN_CONFIG.encode(), "scripts/run.sh": LINES.encode()}
    server.sync()
    server.sync("--allow-deletes")
    assert ciphertexts(fleet) == before and fleet.show("scripts/run.sh") == LINES
    deploy()
    assert secrets_in(server) == list(SECRETS)


@pytest.mark.parametrize("synced_between", [False, True])
def test_undo_leaves_a_home_its_own_variables_and_loses_no_sealed_one(fleet, server, deploy, synced_between):
    server.write(".env", "MINE=1\n")
    deploy()
    if synced_between:
        server.run("tick")
    server.run("undo")
    assert server.read(".env") == "MINE=1\n"
    sealed = ciphertexts(fleet)["env.age"]
    server.sync("--allow-deletes")
    assert ciphertexts(fleet)["earlier/1/env.age"] == sealed
    deploy()
    assert server.read(".env") == f"MINE=1\n{ENV}"


def test_undo_keeps_a_file_that_was_edited_since_and_says_so(server, deploy):
    deploy()
    server.write(".env", f"{ENV}LATER=1\n")
    said = server.run("undo").out
    assert "note: .env: it was edited since, and is kept" in said and "secrets in .env" not in said
    assert server.read(".env") == f"{ENV}LATER=1\n" and server.read("config.yaml") == PLAIN_CONFIG


def test_the_undo_that_post_deploy_names_reaches_past_the_unsealing(server, deploy):
    server.write("scripts/run.sh", "From the image.\n")
    paste(hint(deploy(), "undo"))
    assert server.read("scripts/run.sh") == "From the image.\n" and not secrets_in(server)


def test_no_secret_is_ever_in_a_file_that_others_can_read(server, deploy):
    server.write(".env", "MINE=1\n")
    server.write("config.yaml", PLAIN_CONFIG)
    modes = []

    def before_write(_, descriptor, data):
        if any(secret.encode() in bytes(data) for secret in SECRETS):
            modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))

    with watching(before_write, ["write"]):
        deploy()
        assert {stat.S_IMODE((server / path).stat().st_mode) for path in server.files()} == {0o600}
        server.run("undo")
    assert len(modes) >= len(SECRETS) and set(modes) == {0o600}


@pytest.mark.parametrize("old", ["MINE=1\n", None])
def test_an_env_that_is_a_link_stays_a_link(server, deploy, tmp_path, old):
    target = tmp_path / "agent.env"
    if old:
        target.write_text(old)
    (server / ".env").symlink_to(target)
    deploy()
    assert (server / ".env").is_symlink() and target.read_text() == (old or "") + ENV
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    server.run("undo")
    assert (server / ".env").is_symlink() and (target.read_text() if target.exists() else None) == old


def test_a_held_edit_still_merges_after_an_undo_and_a_second_unsealing(fleet, server, deploy):
    fleet.commit_by_hand(lambda clone: clone.edit("scripts/run.sh", "four", "FOUR"))
    deploy()
    server.run("undo")
    server.run("tick")
    assert server.read("scripts/run.sh") == fleet.show("scripts/run.sh") == LINES.replace("four", "FOUR")
    deploy()
    server.edit("scripts/run.sh", fake_token(3), "ONE")
    server.run("tick")
    assert fleet.show("scripts/run.sh") == "ONE\ntwo\nthree\nFOUR\n"


def test_a_config_that_gets_both_secrets_and_a_held_unit_is_undone_in_two_runs(fleet, server, deploy, key):
    held = {"format": 1, "files": {}, "units": {"config.yaml": [{"unit": "skin", "value": "1", "base": None}]}}
    ciphertext = subprocess.check_output([program("age"), "-e", "-i", key], input=json.dumps(held).encode())
    fleet.commit_by_hand(lambda clone: clone.write(f"{SEALED}held.age", ciphertext))
    deploy()
    assert server.config["skin"] == 1 and fake_password(2) in secrets_in(server)
    server.run("undo", "2")
    assert server.read("config.yaml") == PLAIN_CONFIG and not secrets_in(server)
