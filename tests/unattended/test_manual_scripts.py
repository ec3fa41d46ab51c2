"""The manual's deploy script, CI job and container entry point, run as printed, with each step failing in turn.

Our commands are real. `ssh`, `hermes` and the user's own deploy step are stand-ins, and git's `insteadOf` leads the
printed addresses to a local repo.
"""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from replicator.home import Home
from replicator.unattended.pause import paused
from support.manual import script
from support.tokens import fake_token

SUBDIR = "infrastructure/hermes"
STAND_INS = {
    "ssh": '[ "$1" = agent ] && exec sh -c "$2"',
    "hermes": 'echo "$2" >> "$HOME/gateway"; [ "$2" != "$FAILING" ]',
    "hermes-replicator": f'exec {shlex.quote(sys.executable)} -m replicator "$@"',
}
DEPLOY = """
touch "$HOME/deployed"
rm -r "$HERMES_HOME"
[ "$FAILING" != post-deploy ] || mv "$REPO" "$REPO.away"
[ "$FAILING" != deploy ]
"""


class Stage:
    def __init__(self, fleet, user):
        self.server, self.user = fleet.home("server"), user
        scripts = {**STAND_INS, "rebuild-the-machine.sh": DEPLOY, "deploy.sh": DEPLOY}
        for name, text in scripts.items():
            (user / name).write_text(f"#!/bin/sh\n{text}\n")
            (user / name).chmod(0o755)
        addresses = ("git@example.com:me/agent.git", "https://example.com/me/agent.git")
        (user / ".gitconfig").write_text(f'[url "{fleet.url}"]\n' + "".join(f"insteadOf = {a}\n" for a in addresses))
        self.env = os.environ | {
            "PATH": f"{user}:{os.environ['PATH']}",
            "HERMES_HOME": str(self.server.root),
            "REPO": fleet.url,
            "FAILING": "",
        }

    def sh(self, text, **env):
        done = subprocess.run(["sh", "-ec", text], env=self.env | env, cwd=self.user, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        return done.returncode

    @property
    def gateway(self):
        """What it was told, in order."""
        return (self.user / "gateway").read_text().split() if (self.user / "gateway").exists() else []


@pytest.fixture
def stage(fleet, user):
    return Stage(fleet, user)


def run_script(stage):
    return stage.sh(script("../deploys.md")) == 0


def run_job(stage):
    """As GitHub does it: a step without `always()` runs only while none has failed."""
    outcomes, env = {}, {"GITHUB_SERVER_URL": "https://example.com", "GITHUB_REPOSITORY": "me/agent"}
    for number, step in enumerate(yaml.safe_load(script("../deploys.md", "yaml"))["jobs"]["deploy"]["steps"]):
        is_due = "failure" not in outcomes.values()
        if "if" in step:
            condition = re.fullmatch(r"always\(\)(?: && steps\.(\w+)\.outcome ([=!])= '(\w+)')?", step["if"])
            name, sign, outcome = condition.groups()
            is_due = name is None or (outcomes[name] == outcome) == (sign == "=")
        result = "skipped"
        if is_due and "run" in step:
            result = "failure" if stage.sh(step["run"], **env) else "success"
        outcomes[step.get("id", number)] = result
    return "failure" not in outcomes.values()


@pytest.mark.parametrize("failing", ["", "stop", "pre-deploy", "a hold", "deploy", "post-deploy", "start"])
@pytest.mark.parametrize(("run", "subdir"), [(run_script, ""), (run_job, SUBDIR)], ids=["script", "job"])
def test_whichever_step_fails_the_agent_runs_again(fleet, stage, run, subdir, failing):
    server = stage.server
    server.run("init", fleet.url, "--name", "server", "--subdir", subdir)
    server.memory = ["Ada likes tea."]
    stage.env["FAILING"] = failing
    if failing == "pre-deploy":
        fleet.bare.rename(fleet.folder / "away.git")
    if failing == "a hold":
        server.write("scripts/key.sh", fake_token())

    assert run(stage) == (not failing)
    assert stage.gateway == ["stop", "start"]
    assert (stage.user / "deployed").exists() == (failing not in ("stop", "pre-deploy", "a hold"))
    # Only a home that could not be restored stays paused, so that it is not pushed.
    is_restored = failing != "post-deploy"
    assert paused(Home(server.root)) != is_restored and (server.memory == ["Ada likes tea."]) == is_restored


def test_a_container_is_rebuilt_once_and_merges_at_every_later_start(fleet, stage):
    entry_point, server, away = script("containers.md"), stage.server, fleet.folder / "away.git"
    stage.env |= {"AGENT_REPO": fleet.url, "AGENT_NAME": "server"}
    old = fleet.home("old")
    old.run("init", fleet.url, "--name", "server")
    old.write("SOUL.md", "Be brief.\n")
    old.sync()

    fleet.bare.rename(away)
    assert stage.sh(entry_point) == 1 and stage.gateway == []
    away.rename(fleet.bare)
    assert stage.sh(entry_point) == 0 and server.files() == {"SOUL.md": b"Be brief.\n"}

    server.run("pre-deploy")
    server.write("SOUL.md", "Be kind.\n")
    assert stage.sh(entry_point) == 0 and fleet.show("SOUL.md") == "Be kind.\n" and not paused(Home(server.root))
    fleet.bare.rename(away)
    assert stage.sh(entry_point) == 0 and stage.gateway == ["run"] * 3
