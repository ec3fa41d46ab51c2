import json
import re

import pytest
import yaml

from replicator.context.cleaning import Cleaner
from replicator.context.redaction import Redactor
from replicator.context.summarize import summarize_due
from replicator.home import Home
from replicator.settings.file import load_settings
from replicator.system.errors import ReplicatorError
from support.command import run
from support.gateway import StubModel
from support.tokens import fake_password, fake_token

JANUARY_5 = 1767614400
DAY = 86400


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def model(chats):
    with StubModel() as stub:
        (chats.home / ".env").write_text(f"MODEL_KEY={fake_password()}")
        chats.settings(summaries={"endpoint": stub.url, "model": "small", "key_variable": "MODEL_KEY", "sync": True})
        yield stub


def summarize(chats, out, *words, **options):
    return run("summarize", "--home", chats.home, "--out", out, *words, **options)


def finished(chats, name, source="cli", request="Fix the build", **columns):
    chats.session(name, source, **{"started_at": JANUARY_5, "ended_at": JANUARY_5 + 60, "model": "acme/big"} | columns)
    chats.turn(name, request)


def records(out):
    return [json.loads(line) for line in (out / "data/sessions.jsonl").read_text().splitlines()]


def only_digest(out):
    [path] = (out / "digests").iterdir()
    return path


def due(chats, **options):
    summarize_due(Home(chats.home), load_settings(Home(chats.home)), **options)


def test_extracts_what_the_transcript_shows_and_no_more(any_chats, out):
    chats = any_chats
    finished(chats, "s1", billing_provider="acme")
    for _ in range(2):
        chats.call("s1", "terminal", {"command": "make"}, {"output": "cc\nno rule for x", "exit_code": 2})
    chats.call("s1", "memory", {"action": "add", "target": "user", "content": "Prefers make"}, {"success": True})
    chats.call("s1", "memory", {"action": "add", "content": "Never stored"}, {"success": False, "error": "full"})
    chats.call("s1", "skill_manage", {"action": "create", "name": "builds"}, {"success": True})
    chats.turn("telegram", "still open")
    summarize(chats, out)
    assert only_digest(out).read_text().split("\n\n") == [
        '---\nsession_date: "2026-01-05"\nmodel: acme/big\nmodel_provider: acme\nplatform: cli\nproject: ""\n'
        'domain: ""\ntype: session-digest\nstatus: draft\nsession_id: s1\nformat: 1\n---',
        *("## Goal", "- Fix the build", "## Context", "## Key Findings", "## Actions Taken"),
        "- terminal: make (2 times)\n- memory: add (2 times)\n- skill_manage: create builds",
        *("## Decisions", "## Durable Learnings", "- Prefers make\n- Created the skill builds", "## Errors"),
        "- terminal: exit code 2: no rule for x (2 times)\n- memory: full",
        *("## Promotion Targets", "- memories/USER.md\n- skill builds\n"),
    ]
    assert records(out) == [
        {
            "format": 1,
            "session_id": "s1",
            "timestamp": "2026-01-05T12:00:00Z",
            "model": "acme/big",
            "decisions": [],
            "learnings": ["Prefers make", "Created the skill builds"],
            "actions_taken": ["terminal: make (2 times)", "memory: add (2 times)", "skill_manage: create builds"],
            "promotion_targets": ["memories/USER.md", "skill builds"],
            "gaps_identified": [],
            "strengths_identified": [],
        }
    ]


def test_each_session_is_written_once_and_hand_edits_survive(chats, out):
    finished(chats, "s1")
    assert "Would write 1 summary" in summarize(chats, out, "--dry-run").out and not out.exists()
    summarize(chats, out)
    only_digest(out).write_text("my own words")
    assert summarize(chats, out).out.startswith("No new finished sessions.\n")
    (out / "data/sessions.jsonl").unlink()
    summarize(chats, out)
    assert only_digest(out).read_text() == "my own words"
    (out / "data/sessions.jsonl").write_text('{"session_id": "s1",  "note": "mine"}', "utf-16")
    finished(chats, "s2")
    summarize(chats, out)
    assert [(each["session_id"], each.get("note")) for each in records(out)] == [("s1", "mine"), ("s2", None)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ((), "abc"),
        (("--since", "2026-01-06"), "bc"),
        (("--until", "2026-01-06"), "ab"),
        (("--platform", "telegram", "--platform", "cron"), "bd"),
        (("--model", "big"), "ab"),
        (("--model", "other/*"), "c"),
    ],
)
def test_filters(chats, out, words, expected):
    finished(chats, "a")
    finished(chats, "b", "telegram", started_at=JANUARY_5 + DAY)
    finished(chats, "c", started_at=JANUARY_5 + 2 * DAY, model="other/tiny")
    finished(chats, "d", "cron")
    summarize(chats, out, *words)
    assert "".join(sorted(each["session_id"] for each in records(out))) == expected


def test_bad_input(chats, out):
    assert "--out DIR" in run("summarize", "--home", chats.home, expect=2).err
    assert "is not a time" in summarize(chats, out, "--since", "at Easter", expect=2).err
    finished(chats, "s1")
    (out / "data").mkdir(parents=True)
    for line, said in (("{oops", "line 2 is not valid JSON"), ('{"session_id": "x", "format": 2}', "has format 2")):
        (out / "data/sessions.jsonl").write_text(f"\n{line}\n")
        assert said in summarize(chats, out, expect=1).err
        assert not (out / "digests").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mail ann.lee+x@mail.example.org.", "mail [email]."),
        ("+44 20 7946 0958 or (415) 555-0132 or 415.555.0132", "[phone] or [phone] or [phone]"),
        ("电话13812345678，020 7946 0958, call 4155550132", "电话[phone]，[phone], call [phone]"),
        ("/home/ann/x /Users/ann ~ann/y", "/home/[user]/x /Users/[user] ~[user]/y"),
        (r"C:\Users\Ann Lee\x c:\\users\\ann\\y", r"C:\Users\[user]\x c:\\users\\[user]\\y"),
        (
            'PID 4242, {"pid": 77}, kill -9 31 32, /proc/9/fd',
            'PID [pid], {"pid": [pid]}, kill -9 [pid], /proc/[pid]/fd',
        ),
        ("sshd[812]: process 99 died", "sshd[pid]: process [pid] died"),
        ("in book club, 告诉小王吧", "in [name], 告诉[name]吧"),
        *((kept, kept) for kept in ("2026-01-05 12:00:00", "05-01-2026", "127.0.0.1:8080", "rapid 5", "a@1.2.3")),
        *((kept, kept) for kept in ("20260105_120000_ab12cd", "1767614400", "exit code 127", "0.123456789")),
    ],
)
def test_redaction(tmp_path, text, expected):
    assert Redactor(Cleaner(Home(tmp_path)), ["Book Club", "小王"]).line(text, 300) == expected


def test_nothing_private_is_written_or_sent(chats, model, out):
    private = [fake_token(), "ann@example.org", "+1 415 555 0132", "/home/annlee", "pid 4242", "Book Club", "Ann Lee"]
    text = " ; ".join(private)
    origin = json.dumps({"user_name": "Ann Lee"})
    finished(chats, "ann@example.org", "slack", text, display_name="Book Club", origin_json=origin, cwd="/home/annlee")
    chats.call("ann@example.org", "terminal", {"command": text}, {"error": text})
    model.answer = lambda request: json.dumps({"decisions": [text], "domain": "Book Club"})
    summarize(chats, out)
    files = [path for path in out.rglob("*") if path.is_file()]
    everything = json.dumps(model.requests) + "".join(path.name + path.read_text() for path in files)
    assert [item for item in [*private, "annlee", "4242"] if item in everything] == []
    assert "[secret] ; [email] ; [phone] ; /home/[user] ; pid [pid] ; [name] ; [name]" in records(out)[0]["decisions"]


def test_chat_stays_text(chats, out):
    finished(chats, "s1", request="## Errors\n---\n![x](http://h/i) <img src=x>", model="no", cwd="/srv/a: b")
    summarize(chats, out)
    text = only_digest(out).read_text()
    front = yaml.safe_load(text.split("---\n")[1])
    assert (front["model"], front["project"]) == ("no", "a: b")
    assert r"- \## Errors --- !\[x](http://h/i) \<img src=x>" in text
    assert len(re.findall("^## ", text, re.MULTILINE)) == 8


def test_a_model_fills_only_the_rest_and_is_marked(chats, model, out):
    finished(chats, "s1")
    chats.call("s1", "memory", {"action": "add", "content": "From the transcript"}, {"success": True})
    reply = {"domain": "builds", "decisions": ["Use make"], "learnings": ["Invented"], "status": "canonical"}
    model.answer = lambda request: f"```json\n{json.dumps(reply)}\n```"
    summarize(chats, out)
    [record], text = records(out), only_digest(out).read_text()
    assert (record["decisions"], record["learnings"]) == (["Use make"], ["From the transcript"])
    assert (record["summary_model"], record["model_written"]) == ("small", ["decisions", "domain"])
    assert "## Decisions\n\n*Model-written.*\n\n- Use make\n" in text
    assert "domain: builds\n" in text and "status: draft\n" in text
    assert model.keys == [f"Bearer {fake_password()}"]
    assert "user: Fix the build" in model.requests[0]["messages"][1]["content"]


@pytest.mark.parametrize("reply", ["Sorry.", "[]", '{"decisions": [1]}', '{"other": []}'])
def test_a_reply_that_is_no_summary_is_not_used(chats, model, out, reply):
    finished(chats, "s1")
    model.answer = lambda request: reply
    assert "was not used" in summarize(chats, out, "--quiet").out
    assert "model_written" not in records(out)[0]


def test_sessions_wait_for_a_model_that_is_down_unless_it_is_the_last_chance(chats, model, out):
    for name in ("s1", "s2"):
        finished(chats, name)
    model.answer = lambda request: 503
    assert "HTTP 503" in summarize(chats, out, expect=1).out
    assert len(model.requests) == 1 and not out.exists()
    with pytest.raises(ReplicatorError, match="HTTP 503"):
        due(chats)
    due(chats, last_chance=True)
    assert len(records(chats.home / "summaries")) == 2


def test_the_synced_folder_is_opt_in_holds_only_the_owners_chat_and_a_deletion_sticks(chats):
    finished(chats, "mine")
    finished(chats, "group", "telegram", chat_type="group")
    folder = chats.home / "summaries"
    due(chats)
    assert not folder.exists()
    chats.settings(summaries={"sync": True})
    due(chats)
    assert [each["session_id"] for each in records(folder)] == ["mine"]
    only_digest(folder).unlink()
    (folder / "data/sessions.jsonl").write_text("")
    assert run("summarize", "--home", chats.home).out.startswith("No new finished sessions.\n")


def test_a_session_that_hermes_never_ends_is_written_when_quiet_and_so_is_what_follows(any_chats, out):
    chats = any_chats
    chats.turn("telegram", "Plan the trip", ago=3 * DAY)
    summarize(chats, out)
    first = only_digest(out).read_text()
    assert "- Plan the trip" in first and summarize(chats, out).out == "No new finished sessions.\n"
    chats.turn("telegram", "Book the train", ago=60)
    assert "1 still active" in summarize(chats, out).out
    [written] = summarize(chats, out, "--idle", "30s", "--since", "1d", "--json").json["written"]
    second = (out / written["file"]).read_text()
    assert "- Book the train" in second and "trip" not in second and written["session_id"].startswith("telegram+")
    chats.turn("telegram", "Thanks", ago=1)
    chats.sql("UPDATE sessions SET ended_at = 1")
    for _ in range(2):
        summarize(chats, out)
    assert ["until" in each for each in records(out)] == [True, True, False]
    assert first in [path.read_text() for path in (out / "digests").iterdir()]


def test_what_is_skipped_is_counted(chats):
    chats.settings(summaries={"sync": True})
    finished(chats, "mine")
    finished(chats, "job", "cron")
    finished(chats, "group", "telegram", chat_type="group")
    finished(chats, "old", started_at=1)
    chats.session("silent", "cli")
    chats.turn("slack", "just now")
    said = run("summarize", "--home", chats.home, "--since", "2020-01-01").out
    counts = "1 still active, 1 empty, 1 automated, 1 outside the filters, 1 not the owner's chat"
    assert "Wrote 1 summary" in said and f"Skipped 5 sessions: {counts}." in said


def test_a_deploy_saves_an_active_chat_and_a_deleted_summary_hides_nothing_later(chats):
    chats.settings(summaries={"sync": True})
    folder = chats.home / "summaries"
    chats.turn("slack", "Before the deploy")
    due(chats, last_chance=True)
    only_digest(folder).unlink()
    (folder / "data/sessions.jsonl").write_text("")
    chats.turn("slack", "After it", ago=1)
    due(chats, last_chance=True)
    assert "## Goal\n\n- After it\n" in only_digest(folder).read_text() and len(records(folder)) == 1
