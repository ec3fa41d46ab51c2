"""The plugin, found by real Hermes through its entry point."""

import subprocess
import sysconfig
import time

import pytest

from replicator.home import Home, run_lock
from replicator.system.version import __version__
from support.chats import Chats
from support.tokens import fake_token

LOAD = """
import os, threading
from hermes_cli import plugins
plugins.discover_plugins()
def replicate(words=""):
    return plugins.resolve_plugin_command_result(plugins.get_plugin_command_handler("replicate")(words))
def end_chat():
    plugins.invoke_hook("on_session_finalize", session_id="s", platform="cli")
"""
GATE = """
import os, sys, time
if "tick" in sys.orig_argv:
    with open({ticks!r}, "a") as file:
        file.write("tick ")
    for _ in range(6000):
        if os.path.exists({gate!r}):
            break
        time.sleep(0.02)
"""


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    """This environment's packages come after Hermes' own, so its pins win as they do in a real install."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import site\nsite.addsitedir({sysconfig.get_path('purelib')!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.write("config.yaml", "plugins:\n  enabled: [replicator]\n")
    a.sync()
    return a


@pytest.fixture
def gate(tmp_path, _installed):
    """A tick notes its start in `ticks`, then waits until this file exists."""
    with open(tmp_path / "site/sitecustomize.py", "a") as file:
        file.write(GATE.format(ticks=str(tmp_path / "ticks"), gate=str(tmp_path / "gate")))
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


def test_hermes_replicator_is_the_command_line_with_its_exit_codes(fleet, a, any_hermes):
    def replicator(*words, home=a.root):
        command = [any_hermes.bin / "hermes", "replicator", *words]
        done = subprocess.run(command, env=any_hermes.env(home), cwd=fleet.folder, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert replicator("--version") == (0, f"hermes-replicator {__version__}\n")
    a.skill("lint")
    a.write("scripts/leak.sh", fake_token())
    a.write("profiles/work/config.yaml", a.read("config.yaml"))
    code, said = replicator("sync", "--push-only", home=a / "profiles/work")
    assert code == 3 and "out: 1 skill" in said and "skills/lint/SKILL.md" in fleet.paths()
    assert "hermes replicator allow " in said and "hermes-replicator" not in said
    with run_lock(Home(a.root)):
        assert replicator("sync")[0] == 75


def test_replicate_answers_with_the_short_account(fleet, a, any_hermes):
    b = fleet.join("b")
    b.memory = ["Tea"]
    b.sync()
    script = f"""
result = [replicate(), replicate("--allow-deletes")]
with open({str(a / "memories/MEMORY.md")!r}, "a", encoding="utf-8") as file:
    file.write("\\n§\\nPrivate words {fake_token()}")
result.append(replicate())
os.rename({fleet.url!r}, {fleet.url!r} + ".away")
result.append(replicate())
"""
    synced, refused, held, failed = any_hermes.python(a.root, LOAD + script)
    assert synced == "in: 1 memory\nStart a new session to use all that arrived."
    assert refused.startswith("/replicate: sync now") and failed.startswith("Not synced:") and fleet.url in failed
    assert held == "Nothing moved.\nNeeds you: 1 held unit. Run `hermes replicator status` on the machine."


def test_the_background_sync_is_opt_in_and_honours_a_deploy_pause(fleet, a, hermes):
    a.run("pre-deploy")
    a.skill("lint")
    tip = fleet.tip
    script = f"""
def started():
    before = set(threading.enumerate())
    end_chat()
    reapers = set(threading.enumerate()) - before
    for reaper in reapers:
        reaper.join()
    return len(reapers)
result = [started()]
with open({str(a / ".replicator/settings.yaml")!r}, "a") as file:
    file.write("sync_on_session_end: true\\n")
result.append(started())
"""
    assert hermes.python(a.root, LOAD + script) == [0, 1] and fleet.tip == tip


def test_the_background_sync_outlives_hermes_and_never_keeps_it_waiting(fleet, a, gate, any_hermes):
    a.set("sync_on_session_end: true")
    a.skill("lint")
    tip = fleet.tip
    any_hermes.python(a.root, LOAD + "end_chat()")
    assert fleet.tip == tip
    gate.touch()
    deadline = time.monotonic() + 120
    while fleet.tip == tip and time.monotonic() < deadline:
        time.sleep(0.05)
    with run_lock(Home(a.root), 120):
        assert "skills/lint/SKILL.md" in fleet.paths()


def test_chats_that_end_during_a_background_sync_share_one_more(fleet, a, gate, hermes):
    a.set("sync_on_session_end: true")
    script = f"""
before = set(threading.enumerate())
for _ in range(5):
    end_chat()
open({str(gate)!r}, "w").close()
while reapers := set(threading.enumerate()) - before:
    reapers.pop().join()
"""
    hermes.python(a.root, LOAD + script)
    assert (fleet.folder / "ticks").read_text() == "tick tick "


def test_an_open_session_is_told_what_is_new(a, hermes, tmp_path_factory):
    chats = Chats(hermes, a.root, tmp_path_factory)
    chats.settings(digest={"open_sessions": True})
    chats.session("mine", "telegram", user_id="1", chat_type="dm")
    chats.turn("weixin", "the dentist is on Tuesday")
    a.run("digest")
    call = "plugins.invoke_hook('pre_llm_call', session_id='mine', platform='telegram', sender_id='1', model='m')"
    first, second = hermes.python(a.root, f"{LOAD}result = [{call}, {call}]")
    assert "dentist" in first[0]["context"] and second == []
