"""What the plugin tells open sessions."""

import pytest

from replicator.context.open_sessions import fresh_context
from replicator.home import Home
from support.command import run


@pytest.fixture
def told(chats):
    chats.settings(digest={"open_sessions": True})
    chats.session("mine", "telegram", user_id="1", chat_type="dm")
    chats.turn("mine", "my own words")
    chats.turn("weixin", "the dentist is on Tuesday")
    chats.turn("weixin", "check in with Bob")
    run("digest", "--home", chats.home)
    return lambda session="mine", sender="1": fresh_context(Home(chats.home), session, "telegram", sender)


def test_each_turn_of_other_sessions_is_told_once(chats, told):
    first = told()
    assert "dentist" in first and "my own words" not in first and "Bob" not in first
    assert told() is None
    chats.turn("weixin", "it moved")
    run("digest", "--home", chats.home)
    second = told()
    assert "it moved" in second and "dentist" not in second


def test_only_the_owners_direct_chat_is_told(chats, told):
    chats.settings(digest={"open_sessions": True, "groups": ["telegram:*"]})
    chats.session("group", "telegram", user_id="1", chat_type="group")
    chats.session("job", "cron")
    assert [told("group"), told("job"), told("unknown"), told(sender="2")] == [None] * 4
    chats.session("guest", "telegram", user_id="2", chat_type="dm")
    assert [told("guest", "2"), told()] == [None] * 2
    chats.settings(digest={"open_sessions": True, "users": {"telegram": "1"}})
    assert told("guest", "2") is None
    assert "dentist" in told()


@pytest.mark.parametrize("digest", [{}, {"open_sessions": True, "skip": ["weixin"]}, {"mistyped": 1}])
def test_settings_apply_at_once_and_nothing_is_raised(chats, told, digest):
    chats.settings(digest=digest)
    assert told() is None
