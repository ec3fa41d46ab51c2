"""No change that a sync acknowledged is lost to another writer, or to a connection that fails mid-push."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import servers
from support.encrypted import IS_ON, EncryptedFleet
from support.faults import command
from support.fleet import MEMORY, Fleet, git

RACERS = 16
ROUNDS = int(os.environ.get("RACE_ROUNDS", 1))
FLEET = EncryptedFleet if IS_ON else Fleet


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with servers.ssh_server(tmp_path_factory.mktemp("ssh")) as server:
        yield server


@pytest.fixture
def http(tmp_path_factory):
    with servers.http_server(tmp_path_factory.mktemp("http")) as server:
        yield server


@pytest.fixture
def fleet(tmp_path):
    return FLEET(tmp_path)


def fleet_on(server, folder, monkeypatch, kind=FLEET):
    repo = server.new_repo().use(monkeypatch)
    return kind(folder, repo.url, repo.path)


def race(machine):
    for turn in range(ROUNDS):
        machine.skill(f"{machine.name}-{turn}")
        machine.memory = [*machine.memory, f"{machine.name}.{turn}"]
        done = subprocess.run(command(machine, "sync"), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("transport", ["local", "ssh", "http"])
def test_sixteen_syncs_at_once_lose_nothing(request, fleet, tmp_path, monkeypatch, transport):
    if transport != "local":
        fleet = fleet_on(request.getfixturevalue(transport), tmp_path, monkeypatch)
    check_race(fleet, RACERS)


def test_syncs_at_once_to_an_encrypted_repo_lose_nothing(http, tmp_path, monkeypatch):
    check_race(fleet_on(http, tmp_path, monkeypatch, EncryptedFleet), 4)


def check_race(fleet, racers):
    machines = fleet.join(*(f"m{number}" for number in range(racers)))
    with ThreadPoolExecutor(racers) as pool:
        list(pool.map(race, machines))
    sent = [(machine.name, turn) for machine in machines for turn in range(ROUNDS)]
    assert sorted(fleet.show(MEMORY).split("\n§\n")) == sorted(f"{name}.{turn}" for name, turn in sent)
    assert {f"skills/{name}-{turn}/SKILL.md" for name, turn in sent} <= set(fleet.paths())
    assert git(fleet.bare, "rev-list", "--merges", "main") == ""
    git(fleet.bare, "fsck", "--strict")


def test_syncs_at_once_in_one_home_take_turns_or_say_so(fleet, pair):
    a, _ = pair
    a.memory = [*a.memory, "Has a cat"]
    tip = fleet.tip
    runs = [subprocess.Popen(command(a, "sync", "--quiet"), stderr=subprocess.DEVNULL) for _ in range(4)]
    assert {run.wait() for run in runs} in ({0}, {0, 75})
    assert git(fleet.plain, "rev-list", "--count", f"{tip}..main") == "1\n"


def break_http(server, landed, pause):
    def intercept(request):
        if request.command != "POST" or "receive-pack" not in request.path:
            return False
        server.intercept = None
        if landed:
            request.answer = lambda *_: True
            request.do_POST()
        time.sleep(pause)
        request.close_connection = True
        return True

    server.intercept = intercept


def break_ssh(bare, landed, pause):
    """The server's end of the connection goes, just before or just after it moves the branch."""
    hook = bare / "hooks" / "reference-transaction" if landed else bare / "hooks" / "pre-receive"
    stage = '[ "$1" = committed ] || exit 0' if landed else ""
    hook.write_text(f'#!/bin/sh\n{stage}\nrm "$0"\nsleep {pause}\nkill -9 $PPID\n')
    hook.chmod(0o755)
    git(bare, "config", "receive.keepAlive", "0")


@pytest.mark.parametrize(
    ("landed", "pause"), [(False, 0), (True, 0), (True, 4)], ids=["cut before it lands", "cut after", "hung after"]
)
@pytest.mark.parametrize("transport", ["ssh", "http"])
def test_a_push_whose_connection_fails_is_finished_by_the_next_run(
    request, tmp_path, monkeypatch, transport, landed, pause
):
    server = request.getfixturevalue(transport)
    fleet = fleet_on(server, tmp_path, monkeypatch)
    a = fleet.join("a")
    a.memory = ["Prefers tea", "Soon forgotten"]
    settings = a.read(".replicator/settings.yaml")
    a.set("network: {timeout: 2s}" if pause else "")
    break_ssh(fleet.bare, landed, pause) if transport == "ssh" else break_http(server, landed, pause)
    assert a.sync(expect=1)["error"]["kind"] == ("timeout" if pause else "unreachable")
    assert (MEMORY in fleet.paths()) == landed

    # With a base that ignored the unanswered push, this deletion would come back.
    a.write(".replicator/settings.yaml", settings)
    a.memory = ["Prefers tea"]
    a.sync()
    assert a.memory == [fleet.show(MEMORY)] == ["Prefers tea"]
