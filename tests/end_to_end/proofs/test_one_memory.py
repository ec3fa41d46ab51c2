"""Two full homes meet. What only the other machine had room for reaches the model, by the skill and by the plugin."""

import json
import sysconfig

import pytest

from support.fleet import MEMORY
from support.gateway import ToolCall, running_gateway

KNOWN = {"laptop": "The sailing boat lies at berth 41 in Kiel", "server": "备用钥匙放在邻居王阿姨那里"}
ASKED = {"laptop": "Where is my boat?", "server": "备用钥匙在哪儿？"}


def full_memory(name):
    return [KNOWN[name], *(f"Note {number} of the {name}. ".ljust(210, name[0]) for number in range(10))]


def opening_the_skill(request):
    """The stand-in opens the skill when it is asked to, but only if Hermes' prompt lists it."""
    is_listed = "- fleet-memory: More of your memory, learned on your other machines.\n" in str(
        request["messages"][0]["content"]
    )
    if is_listed and "Look it up" in str(request["messages"][-1]["content"]):
        return ToolCall("skill_view", {"name": "fleet-memory"})
    return "Noted."


@pytest.fixture
def installed(tmp_path):
    """Our packages come after Hermes' own, as in a real install."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(f"import site\nsite.addsitedir({sysconfig.get_path('purelib')!r})")
    return str(site)


@pytest.mark.parametrize(("here", "there"), [("server", "laptop"), ("laptop", "server")])
def test_the_other_machines_entry_reaches_the_model_both_ways(fleet, hermes, installed, here, there):
    homes = dict(zip(KNOWN, fleet.join(*KNOWN), strict=True))
    for name, home in homes.items():
        home.memory = full_memory(name)
        assert 2100 < len(home.read(MEMORY)) <= 2200
    fleet.settle(*homes.values())
    home, entry = homes[here], KNOWN[there]
    assert home.memory == full_memory(here)

    hermes.python(
        home.root,
        """
        from hermes_state import SessionDB
        for name in ("by-skill", "by-plugin"):
            SessionDB().create_session(name, "api_server")
        """,
    )
    with running_gateway(hermes, home.root, {"plugins": {"enabled": ["replicator"]}}, PYTHONPATH=installed) as gateway:
        model = gateway.model
        model.answer = opening_the_skill
        gateway.chat("by-skill", "Look it up")
        gateway.chat("by-plugin", ASKED[there])
        gateway.chat("by-plugin", f"Once more: {ASKED[there]}")

    [before] = model.turns_with("Look it up")
    assert KNOWN[here] in before["messages"][0]["content"] and entry not in str(before["messages"])
    [opened] = [each["messages"][-1] for each in model.requests if each["messages"][-1]["role"] == "tool"]
    skill = json.loads(opened["content"])["content"]
    assert entry in skill and f"from {there}, " in skill and "[local]" in skill

    first, second = (each["messages"][-1] for each in model.turns_with(ASKED[there]))
    assert first["role"] == "user" and entry in first["content"] and "[local]" in first["content"]
    assert "Note 3" not in first["content"]
    assert second["content"] == f"Once more: {ASKED[there]}"
