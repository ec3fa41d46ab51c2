import random
import string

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


@pytest.mark.parametrize(
    "text",
    [
        "git.example.com/me/agent.git",
        "forge.example.de/agent",
        "192.168.1.5/agent.git",
        "localhost/agent.git",
        "git@nas/agent.git",
        "git@nas",
        r"\\nas\share\agent.git",
    ],
)
def test_a_host_is_never_taken_for_a_folder(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ReplicatorError, match="seems to name a host"):
        parse_address(text)
    assert parse_address(f"./{text}").path == tmp_path / text


def test_a_folder_may_have_a_dot_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backups.d").mkdir()
    for text in ("agent.git", "agent.git/", "backups.d/agent.git", "new/agent.git", ".hidden/agent.git"):
        assert parse_address(text).path == tmp_path / text


@pytest.mark.parametrize("form", ["{}@nas:agent.git", "ssh://{}@nas:22/agent.git"])
def test_an_ssh_user_may_hold_an_at_sign(form):
    found = parse_address(form.format("me@corp.example"))
    assert (found.transport, found.user, found.host) == ("ssh", "me@corp.example", "nas")


def test_a_long_name_is_told_from_a_token():
    for name in ("northwind-engineering-emea2", "ContosoPlatformEngineering2024", "team42_infrastructure_backups"):
        assert parse_address(f"https://{name}@example.com/a").user == name
    chance = random.Random(1)
    for letters, length in ((string.hexdigits[:16], 40), (string.ascii_letters + string.digits + "-_", 32)):
        for _ in range(200):
            with pytest.raises(ReplicatorError):
                parse_address(f"https://{''.join(chance.choices(letters, k=length))}7@example.com/a")
