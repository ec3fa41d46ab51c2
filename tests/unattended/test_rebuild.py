"""A machine that real Hermes filled is destroyed and rebuilt, over each transport."""

import os
import shutil
import subprocess
from functools import partial

import pytest

from support.fleet import JOBS, Fleet, Machine
from support.servers import Repo, bare_repo, gitea_server, http_server, ssh_server
from support.tokens import fake_password, fake_token
from support.tools import program

FRESH = """
from hermes_cli.config import DEFAULT_CONFIG, ensure_hermes_home, save_config
from tools.skills_sync import sync_skills

ensure_hermes_home()
save_config(DEFAULT_CONFIG)
sync_skills(quiet=True)
"""
LEARN = """
import os
from cron import jobs
from hermes_cli.config import save_env_value, set_config_value
from plugins.memory.holographic.store import MemoryStore as Facts
from tools.memory_tool import MemoryStore
from tools.skill_manager_tool import skill_manage

for key, value in {"display.skin": "mono", "terminal.cwd": "/srv", "model.api_key": os.environ["PASSWORD"]}.items():
    set_config_value(key, value)
save_env_value("GITHUB_TOKEN", os.environ["TOKEN"])
store = MemoryStore()
store.load_from_disk()
for target, text in (("memory", "Builds need 4 GB."), ("memory", "[local] The disk is small."), ("user", "Likes tea.")):
    assert store.add(target, text)["success"]
Facts().add_fact("Grace Hopper wrote a compiler")
skill_manage("create", "deploying", "---\\nname: deploying\\ndescription: How to deploy\\n---\\n\\nCarefully.\\n")
skill_manage("write_file", "deploying", file_path="references/hosts.md", file_content="One host.\\n")
jobs.create_job("Report the weather", "every 1h", name="weather")
"""
AS_HERMES_SEES_IT = """
from cron import jobs
from hermes_cli.config import load_config, load_env
from plugins.memory.holographic.store import MemoryStore as Facts
from tools.memory_tool import MemoryStore
from tools.skills_tool import skills_list

store, fields = MemoryStore(), ("name", "prompt", "schedule", "script", "enabled")
store.load_from_disk()
result = {
    "config": load_config(),
    "env": load_env(),
    "memory": [store.memory_entries, store.user_entries],
    "facts": [(fact["content"], fact["trust_score"]) for fact in Facts().list_facts()],
    "jobs": {job["name"]: [job.get(field) for field in fields] for job in jobs.list_jobs(include_disabled=True)},
    "has the skill": "deploying" in skills_list(),
}
"""
BY_HAND = {
    "SOUL.md": "Be brief.\n",
    "AGENTS.md": "# Rules\n",
    "scripts/mark.sh": "#!/bin/sh\ntrue\n",
    "hooks/greet/HOOK.yaml": "name: greet\nevents: [gateway:startup]\n",
    "plugins/mine/plugin.yaml": "name: mine\n",
    "skins/dark.yaml": "name: dark\n",
    "profiles/work/SOUL.md": "Work.\n",
}


@pytest.fixture(scope="module")
def filled(hermes, tmp_path_factory):
    """A home, and what Hermes sees in it."""
    home = Machine(tmp_path_factory.mktemp("filled"), "server")
    seen = hermes.python(home.root, FRESH + LEARN + AS_HERMES_SEES_IT, PASSWORD=fake_password(), TOKEN=fake_token())
    for path, text in BY_HAND.items():
        home.write(path, text)
    (home / "scripts/mark.sh").chmod(0o755)
    assert seen["has the skill"] and all(seen["memory"]) and seen["facts"] and list(seen["jobs"]) == ["weather"]
    assert (seen["config"]["model"]["api_key"], seen["env"]["GITHUB_TOKEN"]) == (fake_password(), fake_token())
    return home, seen


@pytest.fixture(params=["local", "ssh", "http", "gitea"])
def repo(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "local":
        path = bare_repo(folder)
        yield Repo(str(path), path, {})
        return
    with {"ssh": ssh_server, "http": http_server, "gitea": gitea_server}[request.param](folder) as server:
        yield server.new_repo().use(monkeypatch)


def covered(home):
    """The files that come back byte for byte, and whether each may be run. Hermes judges the others."""
    tops = ("skills/deploying/", "memories/", ".env", *BY_HAND)
    files = {path: data for path, data in home.files().items() if path.startswith(tops)}
    return {path: (data, bool((home / path).stat().st_mode & 0o100)) for path, data in files.items()}


def test_a_destroyed_machine_is_itself_again(hermes, filled, repo, user, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{hermes.bin}:{os.environ['PATH']}")
    output, key = partial(subprocess.check_output, text=True), tmp_path / "key.txt"
    key.write_text(output([program("age-keygen")], stderr=subprocess.DEVNULL))
    original, seen = filled
    server = Machine(shutil.copytree(original.root, user / ".hermes"), "server")
    server.run("init", repo.url, "--name", "server")
    server.set(f"sealed: {{recipients: [{output(['age-keygen', '-y', key]).strip()}]}}")
    scheduled = "://" not in repo.url  # The transport plays no part in it, and each start of Hermes is slow.
    if scheduled:
        server.run("schedule", "install", "--every", "20m")
    files, weather = covered(server), next(iter(server.jobs))

    assert server.run("pre-deploy", "--json").json["safe"]
    shutil.rmtree(user)
    user.mkdir()
    hermes.python(server.root, FRESH)
    assert server.has("SOUL.md") and not server.has(JOBS)
    server.run("post-deploy", repo.url, "--name", "server", "--identity", key)

    assert covered(server) == files and len(files) > len(BY_HAND) + 4
    after = hermes.python(server.root, AS_HERMES_SEES_IT)
    if scheduled:
        _, _, schedule, script, enabled = after["jobs"].pop("hermes-replicator-tick")
        assert schedule["minutes"] == 20 and enabled and server.has(f"scripts/{script}")
    assert after == seen and weather in server.jobs

    remote = Fleet(tmp_path, repo.url, repo.path)
    assert not any(secret.encode() in remote.everything() for secret in (fake_password(), fake_token()))
    assert server.run("tick") == (0, "", "") and covered(server) == files
