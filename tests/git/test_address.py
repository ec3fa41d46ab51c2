import pytest

from replicator.git.address import parse_address
from replicator.system.errors import ReplicatorError


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("git@example.com:me/agent.git", ("ssh", "git", "example.com", None, "me/agent.git")),
        ("ssh://me@[::1]:2222/~/agent", ("ssh", "me", "::1", 2222, "~/agent")),
        ("nas:/srv/agent.git", ("ssh", "", "nas", None, "/srv/agent.git")),
        ("https://me@example.com:8443/a.git", ("http", "me", "example.com", 8443, "/a.git")),
    ],
)
def test_an_address_is_taken_apart(text, parts):
    found = parse_address(text)
    assert (found.transport, found.user, found.host, found.port, found.repo) == parts
    assert (found.text, found.path) == (text, None)


def test_a_local_path_becomes_absolute(tmp_path, monkeypatch, user):
    monkeypatch.chdir(tmp_path)
    assert parse_address("a/../b.git").path == tmp_path / "b.git"
    assert parse_address("~/b.git").text == str(user / "b.git")
    assert parse_address(f"file://{tmp_path}/a%20b").path == tmp_path / "a b"


@pytest.mark.parametrize(
    "form",
    [
        "https://me:{}@example.com/a",
        "https://me:a/{}@example.com/a",
        "https://{}@example.com/a",
        "https://example.com/a?token={}",
        "htps://me:{}@example.com/a",
        "https:/me:{}@example.com/a",
        "me:{}@example.com:a",
        "ssh://me:{}@example.com/a",
        "ssh://example.com:me/{}",
        "ssh://-o{}/a",
        "github.com/me/{}",
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(form):
    token = "a1" * 20
    with pytest.raises(ReplicatorError) as caught:
        parse_address(form.format(token))
    assert caught.value.kind == "address"
    assert token not in caught.value.message + caught.value.hint
