"""Beside a real gateway. One gateway serves the whole file."""

import sys
import threading
import time

import pytest

from replicator.context.handoff import Gateway, find_gateway
from replicator.home import Home
from support.chats import Chats
from support.command import run
from support.gateway import free_port, running_gateway

# Hermes' environment lacks our dependencies, so the hook runs in ours.
PLUGIN = f"""
import os, subprocess
CODE = '''
import sys
from replicator.context.open_sessions import fresh_context
from replicator.home import Home
print(fresh_context(Home(sys.argv[1]), *sys.argv[2:]) or "", end="")
'''
def hook(session_id, platform, sender_id, **_):
    words = [{sys.executable!r}, "-I", "-c", CODE, os.environ["HERMES_HOME"], session_id, platform, sender_id]
    return {{"context": subprocess.run(words, capture_output=True, text=True).stdout}}
def register(ctx):
    ctx.register_hook("pre_llm_call", hook)
"""


@pytest.fixture(scope="module")
def live(hermes, tmp_path_factory):
    chats = Chats(hermes, tmp_path_factory.mktemp("gateway"), tmp_path_factory)
    (plugin := chats.home / "plugins/fresh").mkdir(parents=True)
    (plugin / "plugin.yaml").write_text("name: fresh\n")
    (plugin / "__init__.py").write_text(PLUGIN)
    config = {"terminal": {"cwd": str(tmp_path_factory.mktemp("work"))}, "plugins": {"enabled": ["fresh"]}}
    with running_gateway(hermes, chats.home, config) as gateway:
        yield chats, gateway


def handoff(chats, *words, **options):
    return run("handoff", "--home", chats.home, *words, **options)


def test_a_note_reaches_the_latest_direct_chat_once(live):
    chats, gateway = live
    for name, chat_type, ago in (("older", "dm", 500), ("mine", "dm", 100), ("crowd", "group", 1)):
        chats.session(name, "telegram", user_id="1", chat_type=chat_type)
        chats.turn(name, "hello", ago=ago)
    assert "Would send to telegram session mine" in handoff(chats, "--to", "telegram", "发布 Friday", "--dry-run").out
    out = handoff(chats, "--to", "telegram", "发布 Friday").out
    [(row, session, note)] = chats.sql("SELECT id, session_id, content FROM messages WHERE content LIKE '%Friday'")
    assert out == (
        f"The note is in telegram session mine (row {row} of state.db).\n"
        "Reply: Noted.\n"
        "The reply is not posted to the chat.\n"
    )
    assert session == "mine" and "Record this, do not act" in note
    assert len(gateway.model.turns_with("发布 Friday")) == 1
    run("digest", "--home", chats.home)
    assert "发布 Friday" not in (chats.home / "shared-context/DIGEST.md").read_text()


def test_a_new_session_has_the_block_and_an_open_one_is_told_what_is_new(live):
    chats, gateway = live
    chats.settings(digest={"open_sessions": True})
    chats.turn("weixin", "the dentist is on Tuesday")
    run("digest", "--home", chats.home)
    chats.session("api", "api_server")
    gateway.chat("api", "first question")
    [first] = gateway.model.turns_with("first question")
    assert "the dentist is on Tuesday" in first["messages"][0]["content"]
    assert "dentist" not in first["messages"][-1]["content"]
    sessions = run("digest", "--home", chats.home, "--check", "--json").json["sessions"]
    assert [each["has_block"] for each in sessions if each["session_id"] == "api"] == [True]

    chats.turn("weixin", "it moved to Thursday", ago=0)
    run("digest", "--home", chats.home)
    gateway.chat("api", "second question")
    [second] = gateway.model.turns_with("second question")
    assert "it moved to Thursday" in second["messages"][-1]["content"]
    assert "moved to Thursday" not in second["messages"][0]["content"]


def test_a_slow_turn_is_not_repeated(live):
    chats, gateway = live
    chats.turn("slack", "hello")
    release, answer = threading.Event(), gateway.model.answer
    gateway.model.answer = lambda request: release.wait(60) and "Late."
    try:
        ran = handoff(chats, "--to", "slack", "--timeout", "2s", "a slow note", expect=None)
    finally:
        release.set()
        gateway.model.answer = answer
    assert "no reply came within 2 s" in ran.out + ran.err
    assert (ran.code, "The note is in" in ran.out) in ((0, True), (1, False))
    deadline = time.monotonic() + 60
    while len(chats.sql("SELECT 1 FROM messages WHERE session_id = 'slack'")) < 4 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(gateway.model.turns_with("a slow note")) == 1


def test_refusals(live, chats):
    _, gateway = live
    chats.turn("cli", "a session that the gateway does not have")
    for key, said in (("0" * 32, "another API_SERVER_KEY"), (gateway.key, "a gateway that runs on this home")):
        (chats.home / ".env").write_text(f"API_SERVER_KEY={key}")
        err = handoff(chats, "--to", "cli", "--url", gateway.url, "note", expect=1).err
        assert said in err and key not in err


def test_a_reply_without_the_row_is_not_called_delivered(live, chats):
    theirs, gateway = live
    for each in (theirs, chats):
        each.turn("signal", "hello")
    (chats.home / ".env").write_text(f"API_SERVER_KEY={gateway.key}")
    report = handoff(chats, "--to", "signal", "--url", gateway.url, "note", "--json", expect=3).json
    assert (report["confirmed"], report["reply"]) == (False, "Noted.")


def test_nothing_is_sent_without_a_clear_target(chats):
    (chats.home / ".env").write_text(f"API_SERVER_KEY={'0' * 32}\nAPI_SERVER_PORT={free_port()}")
    for user in ("1", "2"):
        chats.session(user, "telegram", user_id=user)
    chats.session("over", "cli", ended_at=1, end_reason="cli_close")
    for to, said in (("telegram", "several people"), ("over", "has ended"), ("cli", "neither"), ("1", "be reached")):
        err = handoff(chats, "--to", to, "note", expect=1).err
        assert said in err and "Nothing was sent." in err
    assert "empty" in handoff(chats, "--to", "1", " ", expect=2).err


def test_a_compressed_session_is_followed_and_the_address_comes_from_the_config(chats):
    port = free_port()
    extra = f"{{host: 0.0.0.0, port: {port}, key: k}}"
    (chats.home / "config.yaml").write_text(f"platforms: {{api_server: {{extra: {extra}}}}}")
    assert find_gateway(Home(chats.home)) == Gateway(f"http://127.0.0.1:{port}", "k")
    chats.session("first", "cli", ended_at=100, end_reason="compression")
    chats.session("second", "cli", started_at=100, parent_session_id="first")
    assert handoff(chats, "--to", "first", "note", "--dry-run", "--json").json["session_id"] == "second"
