import pytest

from support.fleet import job


@pytest.fixture
def pair(fleet):
    """Two machines that agree on a skill, a setting, a memory and a job of a's."""
    a, b = fleet.join("a", "b")
    a.skill("notes", "First.\n\nMiddle.\n\nLast.\n")
    a.write("config.yaml", "display:\n  skin: dark\nterminal:\n  cwd: /a\n")
    a.memory = ["Likes tea"]
    a.jobs = [job("4f2a", name="Digest")]
    a.sync()
    b.sync()
    return a, b


@pytest.fixture
def clash(pair):
    """b has a conflict in the skill: the remote has a's version."""
    for machine, code in zip(pair, (0, 3), strict=True):
        machine.edit("skills/notes/SKILL.md", "First.", f"First, says {machine.name}.")
        machine.sync(expect=code)
    return pair
