"""Whatever a rebuild would lose is named by `pre-deploy` and `doctor`, and what is disposable is not."""

import pytest

from replicator.live import account
from support.notepads import sql
from support.tokens import fake_password, fake_token

DEBRIS = """
    .hermes_history .update_check .skills_prompt_snapshot.json active_profile auth.lock backups/a.zip bin/uv
    cache/images/a.png image_cache/a.png models_dev_cache.json channel_directory.json checkpoints/a/HEAD
    config.yaml.bak.1 cron/.tick.lock cron/executions.db cron/executions.db-wal cron/ticker_heartbeat gateway.pid
    gateway_state.json hermes-agent/cli.py install_id kanban.db.init.lock kanban/.dispatcher.lock kanban/logs/t.log
    kanban/boards/b/logs/t.log kanban/boards/b/kanban.db.dispatch.lock logs/agent.log memories/MEMORY.md.lock
    platforms/pairing/_rate_limits.json platforms/pairing/telegram-pending.json processes.json profiles/.deleted/old
    skills/.hub/audit.log skills/.usage.json skills/one/__pycache__/a.pyc skills/one/.git/HEAD skills/one/e/pyvenv.cfg
    workspace/node_modules/a/index.js workspace/env/pyvenv.cfg workspace/env/bin/python .DS_Store
""".split()  # noqa: SIM905
LOST = {
    "state.db": ("state.db", "history"),
    "sessions/a.json": ("sessions/", "history"),
    "cron/output/a/1.md": ("cron/output/", "history"),
    "auth.json": ("auth.json", "login"),
    "gateway.json": ("gateway.json", "login"),
    "weixin/accounts/a.json": ("weixin/", "login"),
    "google_chat_user_tokens/a.json": ("google_chat_user_tokens/", "login"),
    "vault/vault.key": ("vault/", "login"),
    "platforms/whatsapp/session/a": ("platforms/whatsapp/", "login"),
    "runtime/photon-sidecar.json": ("runtime/photon-sidecar.json", "login"),
    "workspace/meetings/node_token.json": ("workspace/meetings/node_token.json", "login"),
    "skills/one/.env": ("skills/one/.env", "login"),
    "webhook_subscriptions.json": ("webhook_subscriptions.json", "secret"),
    "pairing/slack-approved.json": ("pairing/slack-approved.json", "secret"),
    "never/heard/of.txt": ("never/", "unknown"),
    "workspace/report.md": ("workspace/report.md", "unknown"),
    "memories/diary.txt": ("memories/diary.txt", "unknown"),
    "ledger.db": ("ledger.db", "private"),
    "cron/new-thing.json": ("cron/new-thing.json", "private"),
    "kanban/workspaces/t/draft.md": ("kanban/workspaces/", "private"),
}


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    for profile in ("", "profiles/work/"):
        a.write(f"{profile}SOUL.md", "Be brief.\n")
    return a


def named(home):
    (finding,) = [
        each for each in home.run("doctor", "--json", expect=None).json["findings"] if each["check"] == "unsaved"
    ]
    saved = home.run("pre-deploy", "--allow-local", "--json").json
    assert saved["not_saved"] == finding["not_saved"] and finding["grade"] == "ok"
    return {item["path"]: item for item in saved["not_saved"]}


def test_debris_is_not_named(a):
    for path in DEBRIS:
        a.write(path, "x")
        a.write(f"profiles/work/{path}", "x")
    a.write(".env", "# Nothing yet\nKEY=\n")
    (a / "sessions").mkdir()
    assert named(a) == {}


def test_our_own_notes_are_not_named_where_the_home_is_the_users_folder(a, monkeypatch):
    monkeypatch.setenv("HOME", str(a.root))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    a.run("init")
    a.run("pre-deploy")
    assert len(list((a / ".local/share/hermes-replicator").iterdir())) == 2 and named(a) == {}


@pytest.mark.parametrize("profile", ["", "profiles/work/"])
def test_all_else_is_named_with_its_kind(a, profile):
    for path in LOST:
        a.write(profile + path, "{}")
    assert {(path, item["kind"]) for path, item in named(a).items()} == {
        (profile + path, kind) for path, kind in LOST.values()
    }


def test_a_few_lines_give_sizes_and_what_to_do(a):
    a.write("state.db", "x" * 2000)
    a.write("state.db-wal", "x" * 500)
    a.write(".env", f"KEY={fake_password()}\n")
    for number in range(30):
        a.write(f"odd {number}/file", "x" * number)
    for said in (a.run("pre-deploy", "--allow-local").out, a.run("doctor", expect=None).out):
        history, secrets, others = [line for line in said.splitlines() if "To keep" in line]
        assert "state.db (2.5 kB)" in history and "hermes backup" in history
        assert ".env (" in secrets and "sealed.recipients" in secrets
        assert "odd 29/ (29 B), odd 28/" in others and "and 24 more" in others
    a.set(others.partition("as in ")[2])
    assert "odd 29/" not in named(a)


def test_what_the_settings_leave_out_is_told_apart(a):
    a.write("scripts/big.sh", "x")
    a.set("exclude: [scripts/big.sh]\nprofiles: []")
    assert {path: item["kind"] for path, item in named(a).items()} == dict.fromkeys(
        ["scripts/big.sh", "profiles/work/"], "left-out"
    )


def test_what_is_saved_under_another_name_is_not_named(a):
    a.write("workspace/tools/run.sh", "x")
    a.write("workspace/notes.md", "x")
    (a / "scripts").symlink_to("workspace/tools")
    a.set("follow_links: [scripts]")
    assert list(named(a)) == ["workspace/notes.md"]


def test_a_table_that_a_newer_hermes_has_filled_is_named(a):
    for table in ("tasks", "recipes", "kanban_notify_subs", "unused"):
        sql(a, f"CREATE TABLE {table} (id TEXT)", path="kanban.db")
        if table != "unused":
            sql(a, f"INSERT INTO {table} VALUES ('one')", path="kanban.db")
    assert named(a)["kanban.db"]["parts"] == ["recipes"]


def test_a_huge_folder_gets_a_lower_bound(a, monkeypatch):
    monkeypatch.setattr(account, "_MOST_MEASURED", 2)
    for number in range(5):
        a.write(f"data/{number}", "x")
    assert named(a)["data/"]["is_larger"]


def test_a_secret_in_a_name_is_not_shown(a):
    a.write(fake_token(), "x")
    assert len(named(a)) == 1
    assert fake_token() not in a.run("pre-deploy", "--allow-local").out + str(named(a))
