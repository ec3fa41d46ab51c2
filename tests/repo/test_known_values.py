"""The credentials that a home keeps are secrets wherever they are pasted."""

import hashlib
import json
import time
import zipfile
from urllib.parse import quote, quote_plus

import pytest

from replicator.context.cleaning import Cleaner
from replicator.home import Home
from replicator.live.known_values import read_known_values
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.strategies.text.known_values import KnownValue
from replicator.strategies.text.secrets import find_secrets
from support.clones import try_git
from support.command import run
from support.fleet import Folder, git, job
from support.homes import make_facts
from support.tokens import fake_password, fake_token, random_text

WEAK, OTHER, KEY = "tulip harbour 9", "walnut-pier-4", fake_password()


def known(home):
    return {each.title: each.value for each in read_known_values(Home(home.root)).values}


def test_each_place_where_hermes_keeps_a_credential_is_read(fleet):
    a, keys = fleet.home("a"), [fake_password(number) for number in range(14)]
    a.write(
        ".env",
        f'\ufeffexport MAIL_PASSWORD="{WEAK}"\r\nOPENAI_API_KEY_WORK={keys[0]} # mine\r\n# OLD_KEY={keys[1]}1\r\n'
        f"DATABASE_URL=postgres://app:{quote('a@' + keys[2])}@db/shop\r\nSHOP={keys[3] * 2}1\r\n"
        f"ALERT_WEBHOOK_URL=https://shop.test/hook/{keys[4]}\r\n",
    )
    a.write("auth.json", json.dumps({"pool": [{"access_token": keys[5], "token_type": "something-long"}]}))
    servers = {"shop": {"args": ["--token", keys[6]], "headers": {"Authorization": f"Bearer {keys[7]}"}}}
    a.write("config.yaml", json.dumps({"model": {"api_key": keys[8]}, "mcp_servers": servers}))
    a.write("hindsight/config.json", json.dumps({"apiKey": keys[9], "bank_id": "my-first-bank"}))
    a.write("honcho.json", f'{{"apiKey": "{keys[10]}", broken')
    a.write("mcp-tokens/shop.json", json.dumps({"refresh_token": keys[11]}))
    a.write("profiles/work/.env", f"PGPASSWORD={keys[12]}\n".encode("utf-16"))
    a.write("profiles/work/config.yaml", f"model:\n  api_key: {keys[13]}\n][")
    found = known(a)
    assert found.pop("MAIL_PASSWORD in .env") == WEAK
    assert found["model.api_key in config.yaml"] == keys[8]
    assert [sum(key in value for value in found.values()) for key in keys] == [1] * 14 and len(found) == 14


def test_ordinary_values_hold_nothing(fleet):
    a = fleet.home("a")
    a.write(
        ".env",
        "LLM_MODEL=anthropic/claude-opus-4-20250514\nTELEGRAM_HOME_CHANNEL=-1001234567890\nREQUIRE_AUTH=true\n"
        "TERMINAL_SSH_KEY=~/.ssh/id_ed25519\nGOOGLE_APPLICATION_CREDENTIALS=/srv/keys/google.json\nMAX_TOKENS=10000000\n"
        "OPENAI_BASE_URL=https://api.shop.test/v1\nOPENAI_API_KEY=your_api_key_here\nLOCAL_API_KEY=not-needed\n"
        "POSTGRES_PASSWORD=postgres\nTOKEN_FILE=tokens/shop.json\nAUTH_MODE=client_credentials\nEMPTY_KEY=\n"
        "SLACK_ALLOWED_USERS=U01ABCDEF23,U04GHIJKL56\nEMAIL_ADDRESS=ines@shop.test\nA_KEY=${OTHER_KEY}\n"
        f"SHOP_CLIENT_ID={random_text(32)}\nSHOP_KEY= # paste it here\nTELEGRAM_TOKEN=1234\n",
    )
    a.write(
        "config.yaml", "model: {default: big-model-2024, api_key: lm-studio}\nmcp_servers: {a: {env: {B: my-team}}}"
    )
    a.write("auth.json", json.dumps({"active_provider": "openrouter", "auth_flow": "oauth_device", "peer": KEY * 2}))
    assert known(a) == {}


def test_a_value_is_found_in_each_spelling():
    value = "p@ss w/ö\"rd'\\7%"
    spellings = [value, quote(value), quote(value, safe=""), quote_plus(value), quote(value).lower()]
    spellings += [json.dumps(value), json.dumps(json.dumps(value)), value.replace("'", "''")]
    for text in spellings:
        (found,) = find_secrets(f"one\nuse {text} here", known=[KnownValue(value, "A_KEY", ".env")])
        assert found[:2] == ("the value of A_KEY in .env", 2)
    assert find_secrets(f"use {KEY}".encode("utf-16"), known=[KnownValue(KEY, "A_KEY", ".env")])
    assert not find_secrets("order 9481516234200", known=[KnownValue("48151623", "A_PIN", ".env")])


def test_no_way_out_and_no_output_has_the_value(fleet, tmp_path):
    a = fleet.join("a")
    a.write(".env", f'MAIL_PASSWORD="{WEAK}"\nSHOP_KEY={KEY}\n')
    a.skill("cook", f"Send {quote(WEAK)}\n")
    a.write(f"scripts/{KEY}.sh", "echo\n")
    a.write("AGENTS.md", f"Use {KEY}\n")
    a.write("config.yaml", f"personalities: {{a: Say {KEY}, {WEAK}: b}}\nmodel: {{default: small}}\n")
    a.memory = ["Likes tea", f"{'x' * 30} {KEY} is for the shop"]
    a.jobs = [job("mail", name=f"Log in with {KEY[:12]}", prompt=f"Log in with {KEY}")]
    make_facts(a, f"{'x' * 45} {KEY}")
    said = a.run("sync", expect=3).out
    assert "the value of MAIL_PASSWORD in .env" in said
    for words in (["sync"], ["sync", "--json"], ["status"], ["diff"], ["allow"], ["doctor"], ["tick"], ["autocommit"]):
        said += a.run(*words, expect=None).out
    said += a.run("export", tmp_path / "a.zip", expect=3).out
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        exported = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    for left in (said.encode(), exported, fleet.everything(), Cleaner(Home(a.root)).line(quote(WEAK), 99).encode()):
        assert KEY[:10].encode() not in left and b"harbour" not in left
    assert "Likes tea" in fleet.show("memories/MEMORY.md") and "small" in fleet.show("config.yaml")


def test_the_guard_and_autocommit_know_the_home_too(fleet):
    a, work = fleet.home("a"), Folder(fleet.folder / "work")
    a.write(".env", f"SHOP_KEY={KEY}\n")
    git(fleet.folder, "init", "-q", "work")
    work.write("AGENTS.md", f"Use {KEY}\n")
    assert "SHOP_KEY in .env" in a.run("autocommit", "--repo", work.root, expect=3).out
    run("guard", "install", "--repo", work.root, "--home", a.root)
    git(work.root, "add", "-A")
    refused = try_git(work.root, "commit", "-m", "By hand")
    assert refused.returncode and "SHOP_KEY in .env" in refused.stderr


def test_allow_releases_that_value_alone_for_the_fleet_and_stores_no_hash_of_it(fleet):
    a, b, c = fleet.join("a", "b", "c")
    for home, value in ((a, WEAK), (b, WEAK), (c, OTHER)):
        home.write(".env", f'MAIL_PASSWORD="{value}"\n')
    a.write("scripts/a.sh", WEAK)
    (held,) = a.run("allow", "--json").json["held"]
    a.run("allow", held["fingerprint"])
    assert fleet.show("scripts/a.sh") == WEAK
    assert hashlib.sha256(WEAK.encode()).hexdigest()[:8].encode() not in fleet.everything()
    assert held["fingerprint"] == KnownValue("anything else", "MAIL_PASSWORD", ".env").fingerprint

    b.write("scripts/b.sh", WEAK)
    assert b.sync()["messages"] == [] and b.has("scripts/a.sh") and fleet.show("scripts/b.sh") == WEAK
    a.write(".env", f"MAIL_PASSWORD={OTHER}\n")
    for home in (a, c):
        home.write("scripts/other.sh", OTHER)
        home.sync(expect=3)
    assert OTHER.encode() not in fleet.everything()
    b.run("allow", "--revoke", held["fingerprint"])
    b.write("scripts/later.sh", WEAK)
    b.sync(expect=3)


def test_a_known_token_is_allowed_as_every_other_home_knows_it(fleet):
    a, b = fleet.join("a", "b")
    a.write(".env", f"GITHUB_TOKEN={fake_token()}\n")
    a.write("scripts/a.sh", fake_token())
    (held,) = a.run("allow", "--json").json["held"]
    assert "GITHUB_TOKEN in .env" in held["reason"]
    a.run("allow", held["fingerprint"])
    b.sync()
    assert b.read("scripts/a.sh") == fake_token()


@pytest.mark.parametrize(("file", "text"), [(".env", "SHOP_KEY={}"), ("profiles/w/auth.json", '{{"api_key": "{}"}}')])
def test_a_change_to_the_credentials_ends_the_idle_path_and_is_judged(fleet, file, text):
    def at_rest():
        for _ in range(3):
            time.sleep(0.03)
            report = sync(Home(a.root), Request())
        assert report.replayed
        return report

    a = fleet.join("a")
    a.write(file, text.format(OTHER))
    a.write("scripts/sent.sh", KEY)
    a.write("scripts/held.sh", OTHER)
    assert [note.path for note in at_rest().notes] == ["scripts/held.sh"]
    a.write(file, text.format(KEY))
    (message,) = a.sync()["messages"]
    assert f"in {file}, in scripts/sent.sh. Rotate it" in message and "scripts/held.sh" in fleet.paths()
    assert a.sync()["messages"] == []


def test_the_repos_own_token_is_known_under_any_name_and_in_the_environment(fleet, monkeypatch):
    a = fleet.join("a")
    a.set("network: {token_variable: FORGE}")
    monkeypatch.setenv("FORGE", OTHER)
    assert known(a) == {"FORGE in the environment": OTHER}


def test_an_adoption_says_which_key_to_rotate(fleet):
    git(fleet.folder, "init", "-q", "--bare", "-b", "main", fleet.bare)
    files = {"SOUL.md": "Be brief.\n", "memories/MEMORY.md": "Likes tea", "scripts/a.sh": KEY}
    fleet.commit_by_hand(lambda clone: [clone.write(*file) for file in files.items()])
    a = fleet.home("a")
    a.write(".env", f"SHOP_KEY={KEY}\n")
    assert "Rotate SHOP_KEY in .env: it was sent in scripts/a.sh." in a.run("init", fleet.url).out
