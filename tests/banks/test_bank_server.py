"""Finding the server. Nothing here opens a connection."""

import json
import subprocess
import sys

import pytest

from replicator.banks.server import CLOUD_URL, LOCAL_URL, find_servers, uses_hindsight
from replicator.home import Home
from replicator.settings.banks import Banks
from replicator.settings.file import parse_settings, template
from replicator.system.errors import ReplicatorError
from support.command import run

SELECTED = {"config.yaml": "memory:\n  provider: hindsight\n"}
OWN, LEGACY = "hindsight/config.json", "~/.hindsight/config.json"
A, B = "http://a.invalid", "http://b.invalid"
DOTENV = {".env": f"HINDSIGHT_API_URL={B}\nHINDSIGHT_API_KEY=from-env\n"}

AS_HERMES = [
    ({OWN: {"api_url": A, "apiKey": "own"}, **DOTENV}, (A, "own")),
    ({OWN: {"api_url": A, "api_key": "snake"}}, (A, "snake")),
    ({OWN: {"mode": "cloud"}, LEGACY: {"api_url": A}, **DOTENV}, (B, "from-env")),
    ({LEGACY: {"api_url": A}, **SELECTED, **DOTENV}, (A, "from-env")),
    ({OWN: {"mode": "local_external"}, **SELECTED}, (LOCAL_URL, "")),
    ({".env": "HINDSIGHT_API_KEY=k", **SELECTED}, (CLOUD_URL, "k")),
]
OTHERS = [
    ({}, None),
    ({".env": "HINDSIGHT_API_KEY=k", LEGACY: {"api_url": A}}, None),
    ({".env": "HINDSIGHT_API_KEY=k", "config.yaml": "# hindsight\nmemory: {provider: honcho}"}, None),
    ({"config.yaml": "[hindsight"}, None),
    (SELECTED, None),
    ({OWN: json.dumps({"api_url": f"{A}/"}).encode("utf-16")}, (A, "")),
    ({OWN: "", **DOTENV}, (B, "from-env")),
    ({f"profiles/work/{OWN}": {"api_url": A}}, (A, "")),
    (
        {OWN: {"mode": "local_embedded"}, "~/.hindsight/profiles/hermes.env": "HINDSIGHT_API_PORT=9177", **SELECTED},
        ("http://127.0.0.1:9177", ""),
    ),
]


def home_with(files, root, user):
    root.mkdir(exist_ok=True)
    for name, value in files.items():
        path = user / name[2:] if name.startswith("~/") else root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(value) if isinstance(value, dict) else value
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Home(root)


@pytest.mark.parametrize(("files", "expected"), AS_HERMES + OTHERS)
def test_the_server_is_the_one_that_the_home_chose(tmp_path, user, files, expected):
    home = home_with(files, tmp_path, user)
    assert [(server.url, server.key) for server in find_servers(home, Banks())] == ([expected] if expected else [])
    assert uses_hindsight(home, Banks()) == bool(expected)


def test_real_hermes_chooses_the_same(tmp_path, hermes):
    folders = [tmp_path / str(number) for number in range(len(AS_HERMES))]
    for folder, (files, _) in zip(folders, AS_HERMES, strict=True):
        home_with(files, folder, folder)
    found = hermes.python(
        tmp_path,
        f"""
        import os, dotenv
        from plugins.memory import hindsight
        result = []
        for folder in {list(map(str, folders))}:
            for name in [name for name in os.environ if name.startswith("HINDSIGHT_")]:
                del os.environ[name]
            os.environ.update(dotenv.dotenv_values(folder + "/.env"), HOME=folder, HERMES_HOME=folder)
            provider = hindsight.HindsightMemoryProvider()
            provider.initialize("session")
            result.append([provider._api_url, provider._api_key])
        """,
    )
    assert found == [list(expected) for _, expected in AS_HERMES]


def test_our_setting_comes_first_and_its_password_is_never_shown(tmp_path, user):
    home = home_with({OWN: {"api_url": A, "apiKey": "own"}}, tmp_path, user)
    (server,) = find_servers(home, Banks(url=B.replace("//", "//me:pw@")))
    assert (str(server), server.key) == (B, "own")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{", "line 1 is not valid JSON"),
        ("[]", "must hold a JSON object"),
        ({"api_url": "a.invalid:8888"}, "not of the form"),
        ({"api_url": "http://a.invalid:port"}, "not of the form"),
        ({"api_url": A, "apiKey": "a\nb"}, "character that no key has"),
    ],
)
def test_a_damaged_set_up_is_reported_and_not_skipped(tmp_path, user, config, words):
    home = home_with({OWN: config}, tmp_path, user)
    assert uses_hindsight(home, Banks())
    with pytest.raises(ReplicatorError, match=words):
        find_servers(home, Banks())


def test_without_a_server_there_is_nothing_to_save_and_nowhere_to_restore(tmp_path):
    for action in ("snapshot", "consolidate"):
        assert "names no Hindsight server" in run("banks", action, "--home", tmp_path).out
    assert "HINDSIGHT_API_URL" in run("banks", "restore", "--home", tmp_path, expect=1).err
    assert "--at belongs to banks restore" in run("banks", "snapshot", "--at", "x", "--home", tmp_path, expect=2).err
    assert list(tmp_path.iterdir()) == []


def test_an_idle_check_loads_no_http_library(tmp_path):
    code = f"""
import sys
from replicator.banks import commands, due
assert not due.snapshot_due(due.Home({str(tmp_path)!r}), due.Banks(), 0)
assert not {{"urllib3", "yaml", "zipfile", "dulwich"}} & (set(sys.modules) - before)"""
    subprocess.run([sys.executable, "-c", f"import sys; before = set(sys.modules){code}"], check=True)


@pytest.mark.parametrize(
    ("written", "read"), [("12:30", "12:30"), ("02:00", "02:00"), ("2:05", "02:05"), ("0:30", "00:30")]
)
def test_a_time_of_day_needs_no_quotes(written, read):
    assert parse_settings(f"banks:\n  consolidate_at: {written}".encode(), "file").banks.consolidate_at == read


@pytest.mark.parametrize("written", ["24:00", "2", "noon", "12:30:00", "true"])
def test_a_wrong_time_of_day_is_refused(written):
    with pytest.raises(ReplicatorError, match=r"banks\.consolidate_at must be a time of day"):
        parse_settings(f"banks:\n  consolidate_at: {written}".encode(), "file")


def test_the_template_shows_the_default_time():
    assert '# consolidate_at: "02:00"' in template()
