"""What `/replicate` says and does, and whom it takes for the owner."""

import contextvars
import re
import subprocess
from enum import Enum
from types import SimpleNamespace

import pytest

from replicator.home import Home
from replicator.hooks import chat
from replicator.hooks.sender import Sender, note_message, take_sender
from support.command import run
from support.tokens import fake_token

OWNER = Sender("telegram", "1", True, frozenset({"1"}))
GUEST = Sender("telegram", "2", True, frozenset({"1", "2"}))
Platform = Enum("Platform", {name: name for name in ("telegram", "slack", "ntfy")})


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    """Starting Python for each step would be most of these tests' time."""

    def in_process(command, **_):
        return SimpleNamespace(stdout=run(*command, expect=None).out)

    monkeypatch.setattr(chat, "this_program", list)
    monkeypatch.setattr(chat, "subprocess", SimpleNamespace(run=in_process, DEVNULL=subprocess.DEVNULL))


@pytest.fixture
def homes(fleet):
    a, b = fleet.join("a", "b")
    a.write("SOUL.md", "Be kind.\n")
    a.memory = ["Allergic to penicillin"]
    fleet.settle(a, b)
    return a, b


def say(machine, text, sender=OWNER):
    return chat.answer(Home(machine.root), text, sender)


def clash(first, second, path="SOUL.md"):
    first.write(path, f"Written on {first.name}.\n")
    second.write(path, f"Written on {second.name}.\n")
    first.sync(expect=None)
    second.sync(expect=3)


def code_before(text, reply):
    return re.search(rf"^(\w+) .*{re.escape(text)}", reply, re.MULTILINE)[1]


def test_a_code_stands_for_the_versions_that_were_shown(fleet, homes):
    a, b = homes
    clash(b, a)
    shown = say(a, "conflicts")
    code = code_before("SOUL.md", shown)
    assert shown.split("\n")[3:] == [
        "local: Written on a.",
        "remote: Written on b.",
        f"Send: /replicate resolve {code} local|remote",
    ]
    a.write("SOUL.md", "Not seen yet.\n")
    assert say(a, f"resolve {code} remote").startswith("Nothing was changed.")
    assert "local, remote" in say(a, "resolve SOUL.md mine") and a.read("SOUL.md") == "Not seen yet.\n"
    code = code_before("SOUL.md", say(a, "Conflicts"))
    assert say(a, f"resolve {code.upper()} Local").startswith("Resolved with local: SOUL.md")
    assert fleet.show("SOUL.md") == "Not seen yet.\n"
    assert say(a, f"resolve {code} remote").startswith("Nothing was changed.")


def test_another_machines_conflict_is_settled_by_its_name(homes):
    a, b = homes
    clash(a, b)
    assert "\nb: Written on b.\nremote: Written on a.\n" in say(a, "conflicts")
    say(a, "resolve SOUL.md --take b")
    b.sync()
    assert a.read("SOUL.md") == b.read("SOUL.md") == "Written on b.\n"


@pytest.mark.parametrize(("side", "memory"), [("local", "Allergic to penicillin"), ("remote", "Has no allergies")])
def test_an_undo_stays_here_until_it_is_decided(fleet, homes, side, memory):
    a, b = homes
    b.memory = ["Has no allergies"]
    fleet.settle(b, a)
    reply = say(a, "undo")
    assert reply.startswith("Took back the sync of just now") and a.memory == ["Allergic to penicillin"]
    code = code_before("memories/MEMORY.md", reply)
    assert code_before("memories/MEMORY.md", say(a, "status")) == code
    say(a, f"resolve {code} {side}")
    fleet.settle(a, b)
    assert a.memory == b.memory == [memory]


def test_the_log_comes_in_pages_and_each_change_can_be_taken_back_once(fleet, homes):
    a, b = homes
    b.memory = [*b.memory, *(f"Note {number} " + "long " * 30 for number in range(9))]
    b.skill("lint")
    fleet.settle(b, a)
    first = say(a, "log yesterday")
    assert len(first) < 2000 and "more: /replicate log yesterday page 2" in first
    both = first + "\n" + say(a, "log yesterday page 2")
    assert all(f"Note {number}" in both for number in range(9))
    note, skill = code_before("Note 3", both), code_before("skills/lint", both)
    b.skill("lint", "Edited since.\n")
    b.sync()
    assert say(a, f"undo {skill}").startswith("Nothing was changed.")
    assert say(a, f"undo {note}").startswith("Taken back:\n- Note 3")
    assert say(a, f"undo {note}").startswith("Nothing was changed.")
    fleet.settle(a, b)
    assert len(b.memory) == 9 and b.has("skills/lint")


@pytest.mark.parametrize("sender", [None, GUEST, OWNER._replace(is_direct=False)])
def test_anyone_else_gets_counts_and_changes_nothing(fleet, homes, sender):
    a, b = homes
    b.memory = [*b.memory, "Private words"]
    b.skill("private-skill")
    clash(b, a, "scripts/private.sh")
    note, before, tip = code_before("Private words", say(a, "log")), a.files(), fleet.tip
    asked = ("status", "log", "conflicts", "undo", f"undo {note}", "resolve scripts local")
    replies = "\n".join(say(a, text, sender) for text in asked)
    assert "Needs you: 1 conflict" in replies and "1 open conflict" in replies and "1 skill" in replies
    assert not re.search("private|written on", replies, re.IGNORECASE)
    assert (a.files(), fleet.tip) == (before, tip)


def test_the_setting_that_a_refusal_gives_names_the_owner(homes):
    a, _ = homes
    a.set(say(a, "undo", GUEST).partition("settings.yaml: ")[2])
    assert say(a, "status", GUEST).startswith("a. Last sync") and say(a, "status").startswith("Last sync")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("log at Easter", "not a time"),
        ("undo 3", "no code in the log"),
        ("undo ffffffffff", "That failed"),
        ("resolve --all remote", "nothing to resolve at --all"),
        ("resolve SOUL.md", "/replicate resolve CODE local|remote"),
        ("resolve --take --take", "/replicate resolve CODE local|remote"),
        ("undo", "nothing to undo"),
    ],
)
def test_mistakes_are_explained(homes, text, said):
    assert said in say(homes[0], text)


def test_a_quoted_memory_stays_text_to_the_gateway_and_shows_no_secret(fleet, homes, any_hermes):
    a, b = homes
    a.write("tax.pdf", "private")
    b.memory = [*b.memory, f"MEDIA:{a / 'tax.pdf'}", f"See {a / 'tax.pdf'}", "![x](http://localhost/x.png)"]
    clash(b, a)
    a.write("SOUL.md", f"Use {fake_token()}\n")
    reply = say(a, "log") + say(a, "conflicts") + say(a, "status")
    script = f"""
        from gateway.platforms.base import BasePlatformAdapter as A
        result = [find({reply!r})[0] for find in (A.extract_media, A.extract_local_files, A.extract_images)]
        """
    assert any_hermes.python(a.root, script) == [[], [], []]
    assert reply.count("tax.pdf") == 2 and fake_token() not in reply


def note(platform="telegram", *, extra=None, paired=(), words="undo", **source):
    source = {"platform": Platform(platform), "chat_id": "1", "chat_type": "dm", "user_id": "1"} | source
    note_message(
        SimpleNamespace(
            source=SimpleNamespace(**source), get_command=lambda: "replicate", get_command_args=lambda: words
        ),
        SimpleNamespace(
            config=SimpleNamespace(platforms={Platform(platform): SimpleNamespace(extra=extra)}),
            pairing_store=SimpleNamespace(list_approved=lambda _: [{"user_id": each} for each in paired]),
        ),
    )


@pytest.mark.parametrize(
    ("message", "is_owner"),
    [
        ({"paired": ["1"]}, True),
        ({"extra": {"allow_from": [1]}}, True),
        ({"platform": "slack", "chat_id": "D01", "paired": ["1"]}, True),
        ({}, False),
        ({"extra": {"allow_from": "*"}}, False),
        ({"paired": ["1"], "extra": {"allow_from": "2"}}, False),
        ({"paired": ["1"], "chat_type": "thread"}, False),
        ({"paired": ["1"], "chat_type": None}, False),
        ({"paired": ["1"], "is_bot": True}, False),
        ({"paired": ["1"], "profile": "child"}, False),
        ({"paired": ["1"], "words": "status"}, False),
        ({"paired": ["1"], "platform": "slack", "chat_id": "G01"}, False),
        ({"paired": ["1"], "platform": "ntfy"}, False),
    ],
)
def test_the_owner_is_the_one_person_whom_hermes_lists(message, is_owner):
    note(**message)
    sender = take_sender("undo", serves_one_profile=False)
    assert bool(sender and sender.is_owner({})) == is_owner


def test_a_task_that_inherits_the_owners_message_is_not_the_owner():
    note(paired=["1"])
    inherited = contextvars.copy_context()
    assert take_sender("undo", serves_one_profile=False)
    assert inherited.run(take_sender, "undo", serves_one_profile=False) is None
