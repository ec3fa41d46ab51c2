"""Which chat enters the digest."""

import json
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from replicator.context.digest import run_digest
from replicator.context.state_files import locked
from replicator.home import Home
from replicator.settings.context import Digest
from support.chats import Chats
from support.command import run
from support.tokens import fake_password, fake_private_key, fake_token

HOUR = 3600


def digest(chats, *words, **options):
    return run("digest", "--home", chats.home, *words, **options)


def said(chats):
    """Run the digest, and return the messages in DIGEST.md."""
    digest(chats)
    return messages_in(chats.home / "shared-context/DIGEST.md")


def messages_in(path):
    return re.findall(r'(?:user|agent): "(.*)"$', path.read_text(), re.MULTILINE)


def test_pairs_each_message_with_its_answer(any_hermes, tmp_path, agents):
    home = tmp_path / "odd ?#% home"
    home.mkdir()
    any_hermes.python(
        home,
        """
        from hermes_state import SessionDB
        db = SessionDB()
        db.create_session("w", "weixin")
        db.append_message("w", "user", [{"type": "text", "text": "明天几点？"}, {"type": "image_url"}])
        db.append_message("w", "assistant", None, tool_calls=[{"id": "1", "function": {"name": "terminal"}}])
        db.append_message("w", "tool", "tool output", tool_call_id="1")
        db.append_message("w", "user", "[System: continue]")
        db.append_message("w", "assistant", "<think>hmm</think>九点")
        db.append_message("w", "assistant", "a second reply")
        db.append_message("w", "user", "unanswered")
        db.create_session("c", "cron")
        db.append_message("c", "user", "a job's prompt")
        """,
    )
    ran = run("digest", "--home", home)
    assert ran.out == (
        f"Wrote {home}/shared-context/DIGEST.md: 2 turns from weixin\nWrote {agents}: 2 turns from weixin\n"
    )
    for path in (agents, home / "shared-context/DIGEST.md"):
        assert messages_in(path) == ["明天几点？ [image]", "九点", "unanswered"]


def test_noise_is_dropped_with_its_answer(chats):
    chats.turn("cli", "real", "answer")
    for prefix in (
        *("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", "[PRIOR CONTEXT", "[System:", "[System note:", "[IMPORTANT:"),
        *("[OUT-OF-BAND USER MESSAGE", "[Your active task list", "Gateway message origin", "[interrupt:"),
    ):
        chats.turn("cli", f"{prefix} noise", "answer to noise")
    chats.turn("cli", "second", "Your request was not processed.", ago=30)
    assert said(chats) == ["real", "answer", "second"]


def test_rewound_rows_and_a_compactions_copies_are_dropped(hermes, chats):
    chats.turn("cli", "too old", "old reply", ago=7 * HOUR)
    chats.turn("cli", "yes", "done", ago=300)
    chats.turn("cli", "yes", "done again", ago=200)
    hermes.python(
        chats.home,
        """
        from hermes_state import SessionDB
        db = SessionDB()
        db.rewind_to_message("cli", db.append_message("cli", "user", "taken back"))
        db.append_message("cli", "user", "long task")
        db.append_message("cli", "assistant", "let me look", tool_calls=[{"id": "1", "function": {"name": "terminal"}}])
        kept = ["too old", "old reply", "[CONTEXT COMPACTION] ...", "", "yes", "done again", "long task"]
        roles = ["user", "assistant"] * 4
        db.archive_and_compact("cli", [{"role": role, "content": text} for role, text in zip(roles, kept)])
        db.append_message("cli", "assistant", "finished")
        """,
    )
    assert said(chats) == ["yes", "done", "yes", "done again", "long task", "finished"]


def test_a_continued_session_keeps_its_user_and_a_subagent_is_not_chat(any_chats):
    chats, now = any_chats, time.time()
    for user in ("me", "guest"):
        chats.session(user, "telegram", user_id=user, ended_at=now - 100, end_reason="compression")
        chats.turn(user, f"{user} first", ago=200)
        chats.session(f"{user}-2", "telegram", parent_session_id=user, started_at=now - 100)
        chats.turn(f"{user}-2", f"{user} first", ago=99)
        chats.turn(f"{user}-2", f"{user} second", "fine")
    chats.session("helper", "telegram", parent_session_id="me-2", started_at=now - 50)
    chats.turn("helper", "a delegated goal")
    chats.settings(digest={"users": {"telegram": "me"}})
    assert said(chats) == ["me first", "ok", "me second", "fine"]


def test_a_newer_schema(chats):
    for column in ("sessions ADD hidden", "sessions ADD system_prompt_hash", "messages ADD display_kind"):
        chats.sql(f"ALTER TABLE {column}")
    chats.sql("ALTER TABLE messages ADD _compressed_summary")
    chats.sql("CREATE TABLE system_prompts AS SELECT 'h' AS hash, '<!-- CROSS-PLATFORM:BEGIN -->' AS prompt")
    chats.session("cli", system_prompt_hash="h")
    chats.turn("cli", "shown")
    chats.row("cli", "user", "scaffolding", display_kind="hidden")
    chats.row("cli", "user", "a summary", _compressed_summary=1)
    chats.session("slack", hidden=1)
    chats.turn("slack", "in a hidden session")
    assert said(chats) == ["shown", "ok"]
    assert [each["has_block"] for each in digest(chats, "--check", "--json").json["sessions"]] == [True]


def test_a_platform_with_several_people_waits_for_the_user_to_be_named(any_chats):
    chats = any_chats
    for user, ago in (("1001", 60), ("2002", 90 * 24 * HOUR)):
        chats.session(user, "telegram", user_id=user)
        chats.turn(user, f"from {user}", ago=ago)
    assert "telegram is left out" in digest(chats, "--quiet").out
    assert digest(chats, "--quiet").out == ""
    assert said(chats) == []
    chats.turn("2002", "from 2002")
    chats.settings(digest={"users": {"telegram": 1001}})
    assert said(chats) == ["from 1001", "ok"]


def test_group_chats_are_opt_in_and_their_members_do_not_crowd_a_platform(chats):
    for name, chat_type in (("me", "dm"), ("-1", "group"), ("-2", "forum")):
        chats.session(name, "telegram", user_id=f"user{name}", chat_id=name, chat_type=chat_type)
        chats.turn(name, f"in {name}")
    assert said(chats) == ["in me", "ok"]
    chats.settings(digest={"groups": ["telegram:-2"]})
    assert said(chats) == ["in me", "ok", "in -2", "ok"]
    chats.settings(digest={"skip": ["telegram"]})
    assert said(chats) == []


def test_groups_on_a_schema_without_chat_types(chats):
    chats.sql("DROP INDEX idx_sessions_gateway_peer")
    chats.sql("ALTER TABLE sessions DROP chat_type")
    routes = {}
    for name, chat_type in (("direct", "dm"), ("group", "group"), ("past", None)):
        chats.session(name, "telegram", user_id=name)
        chats.turn(name, f"in {name}")
        origin = {"platform": "telegram", "chat_type": chat_type, "user_id": name}
        routes |= {name: {"session_id": name, "origin": origin}} if chat_type else {}
    (chats.home / "sessions").mkdir()
    (chats.home / "sessions/sessions.json").write_text(json.dumps(routes))
    assert said(chats) == ["in direct", "ok"]


def test_default_windows_and_limits(chats, agents):
    chats.turn("slack", "seven hours", ago=7 * HOUR)
    chats.turn("slack", "four hours", ago=4 * HOUR)
    for number in range(10):
        chats.turn("cli", f"{number} " + "word " * 100, ago=100 - number)
    in_file, in_block = said(chats), messages_in(agents)
    assert [text[0] for text in in_file] == [*"3o4o5o6o7o8o9o", *"fo"]
    assert [text[0] for text in in_block] == [*"7o8o9o"]
    assert (max(map(len, in_file)), max(map(len, in_block))) == (220, 130)


@pytest.mark.parametrize(("platforms", "cap"), [(6, 3500), (14, 3500), (4, 800)])
def test_at_the_cap_the_oldest_go_first_and_every_platform_keeps_a_share(chats, agents, platforms, cap):
    for platform in range(platforms):
        for number in range(3):
            text = f"{platform}.{number} " + "字" * 300
            chats.turn(f"p{platform}", text, "答" * 300, ago=1000 - 10 * platform - number)
    chats.settings(digest={"block": {"chars": cap}, "file": {"chars": cap}})
    digest(chats)
    everything = [f"{platform}.{number}" for platform in range(platforms) for number in range(2)]
    for path in (agents, chats.home / "shared-context/DIGEST.md"):
        assert cap - 500 < len(path.read_text().strip()) <= cap
        kept = {text.split()[0] for text in messages_in(path)[::2]}
        assert kept >= {f"{platform}.2" for platform in range(platforms)}
        flags = [name in kept for name in everything]
        assert flags == sorted(flags)


def test_secrets_are_masked_before_the_cut(chats, agents):
    token, password, stored = fake_token(), "7" + fake_password(), fake_password(1)
    (chats.home / ".env").write_text(f"SHOP_API_KEY={stored}\n")
    chats.turn("cli", "x " * 55 + token, f"split {token[:20]}\u200b{token[20:]}")
    chats.turn("cli", f"my password is {password}", f"try {stored}", ago=50)
    chats.turn("cli", fake_private_key(), ago=40)
    text = "".join(said(chats) + messages_in(agents))
    assert text.count("[secret]") == 10
    for secret in (token[:8], token[20:], password, stored, fake_private_key().split("\n")[1][:20]):
        assert secret not in text


def test_without_new_traffic_nothing_is_rewritten_until_a_turn_leaves_its_window(chats, agents):
    chats.turn("cli", "hello")
    digest(chats)
    files = [agents, chats.home / "shared-context/DIGEST.md", chats.home / "state.db"]
    before = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in files]
    run_digest(Home(chats.home), Digest(), time.time() + 2 * HOUR)
    assert [(path.stat().st_ino, path.stat().st_mtime_ns) for path in files] == before
    run_digest(Home(chats.home), Digest(), time.time() + 4 * HOUR)
    assert (messages_in(agents), messages_in(files[1])) == ([], ["hello", "ok"])


def test_dry_run_writes_nothing(chats, agents):
    chats.turn("cli", "hello")
    assert digest(chats, "--dry-run").out.count("Would write") == 2
    assert not agents.exists()
    assert [path.name for path in chats.home.iterdir() if not path.name.startswith("state.db")] == []


def test_check_says_which_prompts_have_the_block(any_chats):
    prompts = {"cli": "<!-- CROSS-PLATFORM:BEGIN -->", "slack": "old", "sms": "[BLOCKED: AGENTS.md ...]", "qq": None}
    for name, prompt in prompts.items():
        any_chats.session(name, system_prompt=prompt)
        any_chats.turn(name, "hello")
    found = {each["platform"]: each["prompt"] for each in digest(any_chats, "--check", "--json").json["sessions"]}
    assert found == {"cli": "block", "slack": "no_block", "sms": "blocked", "qq": "no_prompt"}
    assert "keeps the prompt that it started with" in digest(any_chats, "--check").out


def test_a_missing_or_damaged_database(hermes, tmp_path, tmp_path_factory, agents):
    assert "no turns" in run("digest", "--home", tmp_path).out
    assert not agents.exists()
    chats = Chats(hermes, tmp_path, tmp_path_factory)
    chats.turn("cli", "hello")
    digest(chats)
    (tmp_path / "state.db").write_bytes(b"not a database" * 100)
    assert "state.db cannot be read" in digest(chats, expect=1).err
    assert messages_in(agents) == ["hello", "ok"]


def test_a_dry_run_does_not_wait_for_a_real_one(chats, agents):
    chats.turn("cli", "hello")
    with locked(Home(chats.home), "digest", 0):
        assert digest(chats, "--dry-run").out.count("Would write") == 2


@pytest.mark.parametrize(
    ("rows", "answer"),
    [
        (["Let me check.+", "One moment.+", "It is at 9."], "It is at 9."),
        (["Let me check.", "+", "It is at 9.", "A job's delivery"], "It is at 9."),
        (["I will look.", "[System: Continue now.]", "It is at 9."], "It is at 9."),
        (["It is at 9.+", "(empty)"], "It is at 9."),
        (["It is at 9.", "[IMPORTANT: a process ended]", "Looking.+", "It failed."], "It is at 9."),
    ],
)
def test_the_final_answer_wins_over_words_on_the_way(chats, rows, answer):
    """A row that ends with + calls a tool."""
    chats.session("cli")
    chats.row("cli", "user", "When?")
    for text in rows:
        calls = '[{"id": "1"}]' if text.endswith("+") else None
        chats.row("cli", "user" if text.startswith("[") else "assistant", text.removesuffix("+"), tool_calls=calls)
    assert said(chats) == ["When?", answer]


def test_it_says_when_it_was_made_in_the_agents_time_zone(chats, agents):
    chats.turn("cli", "hello")
    [(at,)] = chats.sql("SELECT timestamp FROM messages WHERE role = 'user'")
    (chats.home / "config.yaml").write_text("timezone: Asia/Kathmandu\n")
    for name in ("Asia/Kathmandu", "America/Lima"):
        run_digest(Home(chats.home), Digest(), at + HOUR)
        asked, made = (f"{datetime.fromtimestamp(when, ZoneInfo(name)):%Y-%m-%d %H:%M}" for when in (at, at + HOUR))
        for path in (agents, chats.home / "shared-context/DIGEST.md"):
            assert f"Made {made}. Times are {name}." in path.read_text() and f"- {asked} user" in path.read_text()
        (chats.home / ".env").write_text("HERMES_TIMEZONE=America/Lima\n")
    (chats.home / ".env").write_text("HERMES_TIMEZONE=../Atlantis\n")
    assert "../Atlantis is not known" in digest(chats).out and re.search(r"Times are UTC[+-]\d\d:", agents.read_text())


def test_a_block_that_is_left_behind_is_named_once_and_not_touched(chats, agents, tmp_path):
    old = "Rules\n<!-- CROSS-PLATFORM:BEGIN -->\nlast month\n<!-- CROSS-PLATFORM:END -->\n"
    (chats.home / "AGENTS.md").write_text(old)
    chats.turn("cli", "hello")
    assert f"{chats.home / 'AGENTS.md'} has a block" in digest(chats, "--quiet").out
    assert digest(chats, "--quiet").out == "" and (chats.home / "AGENTS.md").read_text() == old
    (chats.home / "AGENTS.md").unlink()
    (chats.home / "AGENTS.md").symlink_to(agents)
    assert "has a block" not in digest(chats).out
    digest(chats, "--agents-file", tmp_path / "elsewhere.md")
    for _ in range(2):
        assert re.findall(r"(\S+) has a block", digest(chats).out) == [str(tmp_path / "elsewhere.md")]
