"""Reading state.db keeps no writer waiting, misses no row, and leaves nothing behind."""

import os
import sqlite3
from contextlib import closing

import pytest

from replicator.context.statedb import open_state
from replicator.home import Home


@pytest.fixture(params=["wal", "delete", "truncate"])
def journal(request, chats):
    chats.sql(f"PRAGMA journal_mode = {request.param}")
    chats.turn("cli", "First")
    return request.param


def test_a_read_leaves_no_file_and_changes_none(chats, journal):
    before = (chats.home / "state.db").read_bytes()
    with open_state(Home(chats.home)) as db:
        assert [message.text for message in db.transcript("cli")] == ["First", "ok"]
    assert os.listdir(chats.home) == ["state.db"] and (chats.home / "state.db").read_bytes() == before


def test_a_writer_that_comes_during_a_read_never_waits_and_is_seen(chats, journal):
    with open_state(Home(chats.home)) as db, closing(sqlite3.connect(chats.home / "state.db", timeout=0)) as writer:
        writer.execute(f"PRAGMA journal_mode = {journal}")
        for text in ("Second", "Third"):
            assert db.transcript("cli")[0].text != text
            with writer:
                writer.execute("UPDATE messages SET content = ?", (text,))
            assert db.transcript("cli")[0].text == text


def test_a_writer_that_came_and_went_is_seen(chats, journal):
    with open_state(Home(chats.home)) as db:
        last = db.last_message_id()
        chats.turn("cli", "Second")
        assert [text for _, _, text in db.user_messages_after(last)] == ["Second"]
    assert os.listdir(chats.home) == ["state.db"]
