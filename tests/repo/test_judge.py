"""The judge, on plain values."""

import subprocess
import sys
import tracemalloc
from itertools import chain, repeat

import pytest

from replicator.repo import judge
from replicator.repo.judge import Exposed, explained, judge_content, judge_file, judge_name, judge_stored
from replicator.strategies.text.secrets import fingerprint
from support.offences import escaped, session_database, zip_of
from support.tokens import fake_password, fake_private_key, fake_token

NOTHING = frozenset()
TOKEN = fake_token()


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(judge, "_WINDOW", 4000)
    monkeypatch.setattr(judge, "_MARGIN", 800)


def cut(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


@pytest.mark.parametrize(
    ("path", "home", "exposed"),
    [
        ("a/State.DB-wal", None, Exposed.SESSIONS),
        ("a/mcp-tokens/b.json", None, Exposed.CREDENTIALS),
        (f"a/{TOKEN}/b", None, Exposed.SECRET),
        ("sessions/a.py", None, None),
        ("platforms/a.py", None, None),
        ("sessions/a.py", "", Exposed.SESSIONS),
        ("agent/instances/b/profiles/work/matrix/store", "agent/", Exposed.CREDENTIALS),
        ("scripts/sessions/a.py", "", None),
        # A sync or a snapshot sends these, so a guard that refused them would stop it for good.
        ("instances/mcp-tokens/instance.json", "", None),
        ("instances/sessions/instance.json", "", None),
        ("banks/mcp-tokens/snapshot.json", "", None),
    ],
)
def test_a_name(path, home, exposed):
    assert [offence.exposed for offence in judge_name(path, NOTHING, home)] == ([exposed] if exposed else [])


@pytest.mark.parametrize("secret", [TOKEN + "Zq7", fake_private_key()])
def test_a_secret_is_found_once_and_whole_wherever_it_lies(small_windows, secret):
    (alone,) = judge_content([secret.encode()], NOTHING)
    for lines in range(0, 4000, 3):
        data = b".\n" * lines + secret.encode() + b"\n." * 3000
        assert judge_content([data], NOTHING) == [alone._replace(line=alone.line + lines)]
        assert judge_content([data], frozenset([alone.fingerprint])) == []


@pytest.mark.parametrize("size", [1, 7, 2400, 4000, 10**6])
def test_the_cut_makes_no_difference(small_windows, size):
    text = (b"line\n" * 300 + TOKEN.encode() + b"\n") * 9
    assert [offence.line for offence in judge_content(cut(text, size), NOTHING)] == list(range(301, 2710, 301))
    late_login = zip_of("a", "b", "auth.json", size=5000)
    for data, exposed in ((session_database(), Exposed.SESSIONS), (late_login, Exposed.CREDENTIALS)):
        assert [offence.exposed for offence in judge_content(cut(data, size), NOTHING)] == [exposed]
    config = f"# {'.' * 9000}\ntts:\n  api_key: {fake_password()}\n".encode()
    assert [offence.key for offence in judge_stored("config.yaml", cut(config, size), NOTHING)] == ["tts.api_key"]


def test_an_empty_file_is_clean():
    assert judge_content([], NOTHING) == judge_stored("config.yaml", [], NOTHING) == []


def test_a_long_stream_takes_little_memory():
    tracemalloc.start()
    try:
        (offence,) = judge_content(chain(repeat(b"." * 10**6 + b"\n", 80), [TOKEN.encode()]), NOTHING)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert offence.line == 81 and peak < 40 * 10**6


@pytest.mark.parametrize(
    ("path", "content", "secret", "reason"),
    [
        ("a", f"\n{TOKEN}", TOKEN, "it holds a secret: line 2 (GitHub token)"),
        (TOKEN, "", TOKEN, "its name holds a secret: line 1 (GitHub token)"),
        ("config.yaml.1", f"model: {{api_key: {fake_password()}}}", fake_password(), "secret: the key model.api_key"),
        ("cron/jobs.json", f'[{{"id": "a", "prompt": "{escaped(TOKEN)}"}}]', TOKEN, "GitHub token in the job a"),
    ],
    ids=["content", "name", "key", "escapes"],
)
def test_a_secret_is_explained_without_its_value_and_can_be_allowed(path, content, secret, reason):
    offences = judge_file(path, content.encode(), NOTHING)
    assert explained(offences).endswith(reason) and secret not in repr(offences)
    assert judge_file(path, content.encode(), frozenset([fingerprint(secret)])) == []


def test_importing_it_loads_no_component():
    code = "import sys, replicator.repo.judge; print([name for name in sys.modules if name.endswith('.strategy')])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
