"""The forms in which real endpoints answer, fail and are addressed."""

import json

import pytest

from support.command import run
from support.gateway import StubModel
from support.tokens import fake_password

REPLY = '{"decisions": ["Use make"]}'


@pytest.fixture
def model(chats):
    chats.session("s1", "cli", ended_at=1767600060, started_at=1767600000)
    chats.turn("s1", "Fix the build")
    with StubModel() as stub:
        chats.settings(summaries={"endpoint": stub.url, "model": "small"})
        yield stub


def summarize(chats, model, answer, expect=0):
    model.answer = lambda _: json.dumps(answer).encode() if isinstance(answer, dict) else answer
    return run("summarize", "--home", chats.home, "--out", chats.home / "out", expect=expect).out


def record(chats):
    return json.loads((chats.home / "out/data/sessions.jsonl").read_text())


def stream(*pieces, end="data: [DONE]\n\n"):
    events = (json.dumps({"choices": [{"delta": {"content": piece}}]}) for piece in pieces)
    return ("".join(f"data: {event}\r\n\r\n" for event in events) + end).encode()


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        ({"error": {"code": 429, "message": "Slow down"}}, "Slow down"),
        ({"error": "Not loaded"}, "Not loaded"),
        ({"choices": [{"message": {"content": ""}, "error": {"message": "Upstream died"}}]}, "Upstream died"),
        ({"choices": [{"message": {"content": '{"deci'}, "finish_reason": "error"}]}, "stopped with an error"),
        ({"choices": []}, "not a chat completion"),
        (b"<html>Sign in</html>", "not a chat completion"),
        (stream(REPLY[:9], end=""), "broke off"),
        (stream(REPLY[:9], end='data: {"error": {"message": "Overloaded"}}\n\n'), "Overloaded"),
    ],
)
def test_a_failure_under_status_200_leaves_the_session_waiting(chats, model, failure, said):
    assert said in summarize(chats, model, failure, expect=1)
    summarize(chats, model, REPLY)
    assert record(chats)["decisions"] == ["Use make"]


@pytest.mark.parametrize(
    "answer",
    [
        [
            {"type": "reasoning", "text": "{hm}"},
            {"type": "text", "text": REPLY[:9]},
            {"type": "text", "text": REPLY[9:]},
        ],
        stream(None, REPLY[:9], REPLY[9:]),
        '{"decisions": "Use make", "learnings": 3, "domain": {"a": 1}}',
        '{"decisions": [null, {"decision": "Use make"}, 7], "gaps_identified": [[]]}',
    ],
)
def test_a_reply_in_parts_or_with_a_bad_field_is_used(chats, model, answer):
    summarize(chats, model, answer)
    assert (record(chats)["decisions"], record(chats)["model_written"]) == (["Use make"], ["decisions"])


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
def test_an_endpoint_keeps_its_query_and_no_message_shows_it(chats, model, path):
    query = f"?api-version=2024-10-21&code={fake_password()}"
    chats.settings(summaries={"endpoint": model.url + path + query, "model": "small"})
    assert fake_password() not in summarize(chats, model, {"error": f"Bad code {fake_password()}"}, expect=1)
    summarize(chats, model, REPLY)
    assert model.paths == [f"/v1/chat/completions{query}"] * 2
