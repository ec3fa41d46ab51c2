"""`/replicate` through a real gateway and Hermes' own IRC adapter."""

import re
import sysconfig

import pytest

from support.gateway import running_gateway
from support.irc import Irc, plugins_for_irc

NOT_HERE = "Names and changes are for the owner"


@pytest.fixture
def chat(any_hermes, fleet, tmp_path):
    """The gateway runs on `a`, whose SOUL.md is in conflict. Hermes lets anyone in, and lists only ann."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import site\nsite.addsitedir({sysconfig.get_path('purelib')!r})")
    a, b = fleet.join("a", "b")
    a.write("SOUL.md", "Be kind.\n")
    fleet.settle(a, b)
    a.write("SOUL.md", "Be terse.\n")
    b.write("SOUL.md", "Be playful.\n")
    b.memory = ["Has no allergies"]
    b.sync()
    config = {"plugins": {"enabled": ["replicator", *plugins_for_irc(any_hermes, a.root)]}}
    env = {"PYTHONPATH": str(tmp_path / "site"), "IRC_ALLOWED_USERS": "ann", "IRC_ALLOW_ALL_USERS": "true"}
    with Irc() as irc, running_gateway(any_hermes, a.root, config, **irc.env, **env) as gateway:
        yield irc.say, a, b
        assert not gateway.model.requests


def test_the_owner_steers_from_a_direct_chat_and_everyone_else_gets_counts(chat):
    say, a, b = chat
    assert "Needs you: 1 conflict" in say("ann", "/replicate", until="to use all that arrived")
    shown = say("ann", "/replicate conflicts", until="Send:")
    assert "\nlocal: Be terse.\nremote: Be playful.\n" in shown
    resolve = re.search(r"/replicate resolve \w+ ", shown)[0] + "remote"

    for nick, in_channel in (("ann", True), ("guest", False)):
        counts = say(nick, "/replicate conflicts", until=NOT_HERE, in_channel=in_channel)
        assert counts.startswith(f"1 open conflict.\n{NOT_HERE}")
        assert say(nick, resolve, until=NOT_HERE, in_channel=in_channel).startswith("Nothing was changed.")
    assert a.read("SOUL.md") == "Be terse.\n"

    assert "In conflict: SOUL.md" in say("ann", "/replicate status", until="b: ")
    assert say("ann", resolve, until="agent sees it").startswith("Resolved with remote: SOUL.md")
    assert a.read("SOUL.md") == "Be playful.\n"
    say("ann", "/replicate undo", until="Bring it back")
    assert a.read("SOUL.md") == "Be terse.\n"

    code = re.search(r'(\w+) \+ "Has no allergies" \(b\)', say("ann", "/replicate log", until="undo CODE"))[1]
    assert "- Has no allergies" in say("ann", f"/replicate undo {code}", until="agent sees it")
    b.sync()
    assert a.memory == b.memory == []
