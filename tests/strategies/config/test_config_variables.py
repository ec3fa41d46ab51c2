"""Which environment variables of a config are settings, and which may be credentials."""

import pytest

from replicator.strategies.config.credentials import is_secret
from support.tokens import fake_token

RANDOM = "4f9c2b7e1a8d4c3b9e6f0a5d2c7b8e1f"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FEISHU_HOME_CHANNEL", f"oc_{RANDOM}"),
        ("TELEGRAM_CHAT_ID", "-1001234509876"),
        ("MATRIX_ALLOWED_USERS", "@ada:example.org, @bo:example.org"),
        ("API_HOST", "https://api.example.org"),
        ("PGHOST", "db.internal"),
        ("DB_HOST", "10.0.0.5:5432"),
        ("OPENAI_BASE_URL", "http://gpu:8000/api/v1/"),
        ("DATA_DIR", "/srv/data"),
        ("AWS_REGION", "eu-west-1"),
    ],
)
def test_a_setting(name, value):
    assert not is_secret(("mcp_servers", "s", "env", name), value, ()) and not is_secret((name,), value, ())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANYTHING", "hunter-two"),
        ("WOLFRAM_APP_ID", "ABCDEF-GHJKLMNPQR"),
        ("SESSION_USER_ID", "abc"),
        ("CHAT_ID", fake_token()),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.org/services"),
        ("API_URL", f"https://api.example.org/{RANDOM}"),
        ("API_URL", f"https://{RANDOM}.example.org"),
        ("API_URL", "https://api.example.org/v1?k=abc"),
        ("DB_URL", "postgres://ada:plum@db/main"),
        ("DATA_DIR", "plum pudding"),
    ],
)
def test_what_may_be_a_credential(name, value):
    assert is_secret(("mcp_servers", "s", "env", name), value, ())


def test_a_header_is_no_variable():
    assert is_secret(("mcp_servers", "s", "headers", "X-User-Id"), "ada", ())


def test_settings_that_earlier_releases_take_for_secrets_are_saved_with_the_instance(fleet):
    a = fleet.join("a")
    a.write("config.yaml", "a: {max_evictions_per_pass: 17, threshold_tokens: 900, docker_shared_container_key: work}")
    a.sync()
    assert "secrets" not in fleet.show("instances/a/instance.json")
    assert fleet.show("config.yaml") == "a:\n  threshold_tokens: 900\n"
    assert all(value in fleet.show("instances/a/config.yaml") for value in ("17", "work"))
