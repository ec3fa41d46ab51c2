"""A home that real Hermes has filled is saved, wiped and rebuilt, and Hermes then lists what it listed before."""

import json
import subprocess

from support.fleet import Folder
from support.notepads import notes, set_note
from support.release import downgraded
from support.tokens import fake_password
from support.tools import program

# Hermes takes a second to start, so its commands run in one process.
COMMANDS = """
import contextlib, io, sys
from hermes_cli.main import main

def hermes(*words):
    sys.argv = ["hermes", *words]
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            main()
        except SystemExit as end:
            assert not end.code, (words, out.getvalue())
    return out.getvalue()
"""
FILL = """
import json, os, pathlib
from hermes_cli import kanban_db as kb
from hermes_cli.config import ensure_hermes_home
home, source = pathlib.Path(os.environ["HERMES_HOME"]), pathlib.Path(os.environ["SOURCE"])
ensure_hermes_home()

def task(*words):
    return json.loads(hermes("kanban", *words, "--json"))["id"]

passport = task("create", "Renew the passport", "--body", "Form, photo,\\nfee: 80 €", "--priority", "2")
visa = task("create", "Get the visa", "--parent", passport)
roof, taxes = task("create", "Mend the roof"), task("create", "File the taxes")
task("create", "Sort the shed", "--workspace", f"dir:{source}")
hermes("kanban", "comment", passport, "The office opens at nine")
hermes("kanban", "block", roof, "Waiting for dry weather")
hermes("kanban", "complete", taxes, "--summary", "Filed; a refund is due")
with kb.connect() as connection:
    kb.store_attachment_bytes(connection, passport, "photo.txt", b"A face")
hermes("kanban", "boards", "create", "garden", "--name", "The garden")
task("--board", "garden", "create", "Plant leeks")
hermes("project", "create", "Workshop", str(source))
hermes("project", "use", "workshop")
hermes("skills", "tap", "add", "someone/skills")
hermes("config", "set", "platforms.webhook.enabled", "true")
hermes("webhook", "subscribe", "orders", "--prompt", "Summarise the order", "--secret", os.environ["HOOK"])
hermes("profile", "install", str(source), "--name", "clerk", "--yes")

from gateway.pairing import PairingStore
hermes("pairing", "approve", "telegram", PairingStore().generate_code("telegram", "4242", "Ada"))
from tools.write_approval import stage_write
stage_write("memory", {"action": "add", "content": "Likes tea"}, summary="Likes tea", origin="foreground")
from cron.suggestions import add_suggestion
add_suggestion(title="Morning", description="A briefing", source="catalog", job_spec={}, dedup_key="morning")
from plugins.memory.hindsight import HindsightMemoryProvider
from plugins.memory.mem0 import Mem0MemoryProvider
HindsightMemoryProvider().save_config({"bank_id": "workshop", "apiKey": os.environ["KEY"]}, str(home))
Mem0MemoryProvider().save_config({"user_id": "ada", "agent_id": "porter"}, str(home))
from hermes_state import SessionDB
SessionDB().create_session("s1", "telegram")
result = passport
"""
LIST = """
import json, pathlib
from cron.suggestions import list_pending as suggestions
from gateway.channel_directory import load_directory
from hermes_cli.webhook import _load_subscriptions
from plugins.memory import hindsight, mem0
from tools.write_approval import list_pending

tasks = json.loads(hermes("kanban", "list", "--json"))
shown = [json.loads(hermes("kanban", "show", task["id"], "--json")) for task in tasks]
attached = [file for task in tasks for file in json.loads(hermes("kanban", "attachments", task["id"], "--json"))]
result = {
    "tasks": tasks,
    "details": [[task[part] for part in ("comments", "parents", "children")] for task in shown],
    "outcomes": [task["latest_summary"] for task in shown if task["task"]["status"] == "done"],
    "attachments": [[file, pathlib.Path(file["stored_path"]).read_text()] for file in attached],
    "boards": hermes("kanban", "boards", "list"),
    "garden": hermes("kanban", "--board", "garden", "list"),
    "projects": hermes("project", "list") + hermes("project", "show", "workshop"),
    "taps": hermes("skills", "tap", "list"),
    "webhooks": [hermes("webhook", "list"), _load_subscriptions()],
    "paired": hermes("pairing", "list"),
    "distribution": hermes("profile", "info", "clerk"),
    "pending": list_pending("memory"),
    "suggestions": suggestions(),
    "aliases": load_directory()["platforms"],
    "providers": [hindsight._load_config(), mem0._load_config()],
}
"""
WORK = """
import os
from hermes_cli import kanban_db as kb
with kb.connect() as connection:
    task = kb.claim_task(connection, os.environ["TASK"])
    kb.set_workspace_path(connection, task.id, kb.resolve_workspace(task))
    assert kb.heartbeat_worker(connection, task.id, note="half way")
"""
EXPECTED = {
    "tasks": "blocked",
    "details": "opens at nine",
    "outcomes": "a refund is due",
    "attachments": "A face",
    "boards": "The garden",
    "garden": "Plant leeks",
    "projects": "Workshop",
    "taps": "someone/skills",
    "webhooks": fake_password(1),
    "paired": "Ada",
    "distribution": "1.2.0",
    "pending": "Likes tea",
    "suggestions": "A briefing",
    "aliases": "Family",
    "providers": fake_password(2),
}


def test_hermes_lists_the_same_things_after_a_rebuild(fleet, hermes, tmp_path):
    key, source = tmp_path / "key.txt", Folder(tmp_path / "source")
    subprocess.run([program("age-keygen"), "-o", key], check=True, capture_output=True)
    public = subprocess.check_output(["age-keygen", "-y", key], text=True).strip()
    source.write("distribution.yaml", "name: clerk\nversion: 1.2.0\n")
    source.write("SOUL.md", "You keep the books.\n")
    a = fleet.home("a")
    given = {"SOURCE": str(source.root), "HOOK": fake_password(1), "KEY": fake_password(2)}
    passport = hermes.python(a.root, COMMANDS + FILL, **given)
    # People write the first two by hand, and this release of Hermes has no notepad yet.
    a.write("channel_aliases.json", '{"telegram": {"-100": "Family"}}')
    a.write("plans/move.md", "# Moving house\n")
    set_note(a, "digest", "cursor", "41")
    before = hermes.python(a.root, COMMANDS + LIST)
    assert {name: text for name, text in EXPECTED.items() if text not in json.dumps(before[name])} == {}

    a.run("init", fleet.url, "--name", "a")
    a.set("banks: {enabled: false}")
    named = a.run("pre-deploy", "--allow-local", "--json").json["not_saved"]
    assert {item["path"]: item["kind"] for item in named} == {
        "state.db": "history",
        "webhook_subscriptions.json": "secret",
        "platforms/pairing/telegram-approved.json": "secret",
        "hindsight/config.json": "secret",
    }
    a.set(f"sealed: {{recipients: [{public}]}}")
    assert [item["path"] for item in a.run("pre-deploy", "--allow-local", "--json").json["not_saved"]] == ["state.db"]
    assert not any(secret.encode() in fleet.everything() for secret in (given["HOOK"], given["KEY"], '"4242"'))

    # A worker takes a task. That is run state, and the task comes back as one that is still to do.
    tip = fleet.tip
    hermes.python(a.root, WORK, TASK=passport)
    a.sync()
    assert fleet.tip == tip

    # The last release neither takes nor drops any of it, from another home or from this one.
    saved = {path for path in fleet.paths() if path.startswith("instances/a/")}
    b = downgraded(fleet.home("b"))
    b.run("init", fleet.url, "--name", "b")
    b.sync()
    b.run("doctor", "--fix", expect=None)
    downgraded(a).sync("--allow-deletes")
    assert saved <= set(fleet.paths())
    assert not b.has("kanban.db") and not b.has("plans")

    a.remove(".")
    a.run("post-deploy", fleet.url, "--name", "a", "--identity", key)
    assert hermes.python(a.root, COMMANDS + LIST) == before
    assert (a.read("plans/move.md"), notes(a)) == ("# Moving house\n", {("digest", "cursor"): "41"})
    assert a.sync()["out"] == []
