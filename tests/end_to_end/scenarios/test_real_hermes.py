"""Real Hermes makes the homes and judges them once they have synced, within a release and across two."""

from datetime import UTC, datetime

import pytest

from support.hermes import VERSIONS, Hermes

LEARN = """
import os
from cron import jobs
from hermes_cli.config import set_config_value
from tools.memory_tool import MemoryStore
from tools.skill_manager_tool import skill_manage

name = os.environ["NAME"]
set_config_value(*os.environ["SETTING"].split("="))
store = MemoryStore()
store.load_from_disk()
for text in (f"Kept from {name}", f"Reword from {name}", f"Drop from {name}", "Known to both"):
    assert store.add("memory", text)["success"]
skill_manage("create", f"skill-{name}", f"---\\nname: skill-{name}\\ndescription: Made on {name}\\n---\\n\\nDo it.\\n")
made = jobs.create_job(None, "every 5m", name=f"job-{name}", script="mark.sh", no_agent=True, deliver="local")
jobs.save_jobs([made | {"id": f"job-{name}"}])
"""
JUDGE = """
import json, os
from hermes_cli.config import load_config
from tools.memory_tool import MemoryStore
from tools.skills_tool import skills_list

other = os.environ["OTHER"]
store = MemoryStore()
store.load_from_disk()
answers = [
    store.replace("memory", f"Reword from {other}", f"Reworded from {other}"),
    store.remove("memory", f"Drop from {other}"),
    store.add("memory", f"Later, about {other}"),
]
config = load_config()
result = {
    "memory": [answer["success"] for answer in answers],
    "config": [config["display"]["skin"], config["agent"]["max_turns"]],
    "skills": sorted(skill["name"] for skill in json.loads(skills_list())["skills"]),
}
"""


@pytest.mark.parametrize("versions", [(VERSIONS[0], VERSIONS[0]), VERSIONS], ids="+".join)
def test_hermes_works_on_what_a_sync_merged(fleet, versions):
    a, b = homes = fleet.join("a", "b")
    releases = [Hermes(version) for version in versions]
    fired = fleet.folder / "fired"
    a.write("scripts/mark.sh", f"basename \"$HERMES_HOME\" >> '{fired}'\n")
    for home, hermes, setting in zip(homes, releases, ("display.skin=mono", "agent.max_turns=77"), strict=True):
        hermes.python(home.root, LEARN, NAME=home.name, SETTING=setting)
    fleet.settle(a, b)

    for home, hermes, other in zip(homes, releases, "ba", strict=True):
        assert hermes.python(home.root, JUDGE, OTHER=other) == {
            "memory": [True, True, True],
            "config": ["mono", 77],
            "skills": ["skill-a", "skill-b"],
        }
        assert sorted(home.jobs) == ["job-a", "job-b"]
        due = datetime.now(UTC).isoformat()
        home.jobs = [job | {"next_run_at": due} for job in home.jobs.values()]
        hermes.cli(home.root, "cron", "tick")
        assert [id for id, job in home.jobs.items() if job.get("last_status") == "ok"] == [f"job-{home.name}"]
    assert fired.read_text() == "a\nb\n"

    fleet.settle(a, b)
    learned = [f"{start} {name}" for start in ("Kept from", "Reworded from", "Later, about") for name in "ab"]
    assert sorted(a.memory) == sorted(b.memory) == sorted([*learned, "Known to both"])
