import pytest

from support.fleet import job


@pytest.fixture
def pair(fleet):
    """Two homes that agree on something of every kind."""
    a, b = fleet.join("a", "b")
    a.skill("notes", files={"table.json": '{"rows": 1}\n', "tool.py": "print(1)\n", "form.yaml": "size: 1\n"})
    a.write("scripts/backup.sh", "echo one\n")
    a.write("SOUL.md", "Be brief.\n")
    a.write("AGENTS.md", "Run the tests.\n")
    a.write("config.yaml", "display:\n  compact: true\n")
    a.memory = ["Prefers tea"]
    a.jobs = [job("digest")]
    a.sync()
    b.sync()
    return a, b
