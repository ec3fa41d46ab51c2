"""A memory provider's settings are saved without their keys. Those keys, webhooks and paired users are only sealed."""

import json
import subprocess

import pytest

from support.tokens import fake_password
from support.tools import program

HONCHO, PAIRED, HOOKS = "honcho.json", "platforms/pairing/telegram-approved.json", "webhook_subscriptions.json"
KEYLESS = {"baseUrl": "https://one.example", "hosts": {"hermes.work": {"peerName": "Zoë"}}, "contextTokens": 2000}


def honcho(expiry=1, **changes):
    grant = {"refreshToken": fake_password(2), "expiresAt": expiry}
    host = {"peerName": "Zoë", "apiKey": fake_password(1), "oauth": grant}
    return json.dumps({**KEYLESS, "hosts": {"hermes.work": host}, **changes}, indent=1)


def loaded(home, path):
    return json.loads(home.read(path))


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.write(HONCHO, honcho())
    a.write(PAIRED, '{"4242": {}, "4343": {}}')
    a.write(HOOKS, json.dumps({"orders": {"secret": fake_password(3)}}))
    a.sync()
    return a


@pytest.fixture
def identity(a, tmp_path):
    key = tmp_path / "key.txt"
    subprocess.run([program("age-keygen"), "-o", key], check=True, capture_output=True)
    a.set(f"sealed: {{recipients: [{subprocess.check_output(['age-keygen', '-y', key], text=True).strip()}]}}")
    a.sync()
    return "--identity", key


def rebuild(fleet, home, *flags):
    home.remove(".")
    return home.run("post-deploy", fleet.url, "--name", "a", *flags).out


def test_without_sealing_the_settings_come_back_and_the_keys_are_named(fleet, a):
    b = fleet.join("b")
    b.sync()
    assert not b.has(HONCHO)
    assert '"hermes.work".apiKey' in rebuild(fleet, a)
    assert loaded(a, HONCHO) == KEYLESS
    assert not any(fake_password(seed).encode() in fleet.everything() for seed in (1, 2, 3))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_refreshed_grant_or_another_form_of_the_file_makes_no_commit(fleet, a, encoding):
    tip = fleet.tip
    a.write(HONCHO, honcho(expiry=2).replace("\n", "\r\n").encode(encoding))
    a.sync()
    assert fleet.tip == tip


def test_a_restore_keeps_the_homes_keys_and_never_points_them_at_another_server(a):
    a.write(HONCHO, honcho(contextTokens=5))
    a.run("restore", "--only", HONCHO)
    assert loaded(a, HONCHO) == json.loads(honcho())
    a.write(HONCHO, other := honcho(baseUrl="https://two.example"))
    assert "another server" in a.run("restore", "--only", HONCHO, "--json", expect=3).json["held"][0]["reason"]
    assert a.read(HONCHO) == other


@pytest.mark.parametrize("text", ['{"baseUrl": ', "[]", ""])
def test_a_broken_file_is_held_and_its_saved_copy_stays(fleet, a, text):
    a.write(HONCHO, text)
    a.sync(expect=3)
    assert json.loads(fleet.show(f"instances/a/{HONCHO}")) == KEYLESS


def test_with_sealing_all_comes_back_private_and_can_be_taken_out_again(fleet, a, identity):
    before = {path: loaded(a, path) for path in (HONCHO, PAIRED, HOOKS)}
    rebuild(fleet, a, *identity)
    assert {path: loaded(a, path) for path in before} == before
    assert {(a / path).stat().st_mode & 0o777 for path in before} == {0o600}
    tip = fleet.tip
    a.sync()
    assert fleet.tip == tip
    a.run("undo")
    assert loaded(a, HONCHO) == KEYLESS and not a.has(PAIRED)


def test_a_rebuild_without_the_identity_loses_nothing(fleet, a, identity):
    rebuild(fleet, a)
    a.sync()
    a.run("post-deploy", *identity)
    assert loaded(a, HONCHO) == json.loads(honcho()) and a.has(PAIRED) and a.has(HOOKS)


def test_a_user_who_was_turned_away_does_not_come_back(fleet, a, identity):
    a.write(PAIRED, '{"4242": {}}')
    assert "the home's own is kept" in a.run("post-deploy", *identity).out
    assert loaded(a, PAIRED) == {"4242": {}}
    a.write(PAIRED, "{}")
    a.sync()
    rebuild(fleet, a, *identity)
    assert loaded(a, PAIRED) == {}


def test_a_key_stays_sealed_when_the_saved_address_has_changed(fleet, a, identity):
    fleet.commit_by_hand(lambda clone: clone.edit(f"instances/a/{HONCHO}", "one.example", "two.example"))
    assert "stays sealed" in rebuild(fleet, a, *identity)
    assert fake_password(1) not in a.read(HONCHO)
