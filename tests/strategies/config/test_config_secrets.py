import pytest
import yaml

from replicator.strategies.config.strategy import with_secrets
from replicator.strategies.text.secrets import find_secrets
from support.config import CONFIG, CONTEXT, as_file, units_of
from support.tokens import fake_password, fake_token

KEY = fake_password()


def filled(text):
    return text.replace("$S", KEY).replace("$T", fake_token()).encode()


SECRETS = {
    "model.api_key": "model: {default: m, api_key: $S}",
    "providers.p.apiKey": "providers: {p: {apiKey: $S}}",
    "custom_providers[p].api_key": "custom_providers: [{name: p, api_key: $S}]",
    "custom_providers": "custom_providers: [{base_url: u, api_key: $S}]",
    "fallback_providers[p/m~2].api_key": "fallback_providers: [&a {provider: p, model: m}, {<<: *a, api_key: $S}]",
    "fallback_model.api_key": "fallback_model: {provider: p, api_key: $S}",
    "d.extra_headers.X-Org": "d: {extra_headers: {X-Org: $S}}",
    "mcp_servers.s.env.ANYTHING": "mcp_servers: {s: {env: {ANYTHING: $S, DEBUG: '1'}}}",
    "mcp_servers.s.args": "mcp_servers: {s: {args: [serve, --api-key, $S]}}",
    "mcp_servers.s.url": "mcp_servers: {s: {url: 'https://mcp.example/s/$S1234567/sse'}}",
    "terminal.docker_extra_args": "terminal: {docker_extra_args: [-e, DB_PASSWORD=$S]}",
    "platforms.w.extra.encoding_aes_key": "platforms: {w: {extra: {encoding_aes_key: $S}}}",
    "dashboard.basic_auth.password": "dashboard: {basic_auth: {password: 482913}}",
    "browser.cdp_url": "browser: {cdp_url: 'wss://b.example?token=$S'}",
    "model": "model: {default: m, base_url: 'https://u:$S@llm.example'}",
    "quick_commands.q.command": """quick_commands: {q: {command: 'curl -H "Authorization: Bearer $S"'}}""",
    "hooks.start": "hooks: {start: [{command: notify $T}]}",
    "personalities.p": "personalities: {p: Use $T}",
    "users": "users: {$T: admin}",
    "api_keys": "api_keys: [$S]",
    "SERVICE_ID": "SERVICE_ID: $S1234567",
}


@pytest.mark.parametrize(("key", "text"), SECRETS.items(), ids=SECRETS)
def test_a_secret_stays_home_and_can_be_put_back(key, text):
    live = filled(f"{text}\nn: 1\n")
    projection = CONFIG.project(live, CONTEXT)
    assert list(projection.secrets) == [key]
    assert CONFIG.parse(live, CONTEXT) == projection.units
    stored = CONFIG.render(projection.units, live, CONTEXT)
    assert KEY.encode() not in stored and fake_token().encode() not in stored
    assert yaml.safe_load(stored)["n"] == 1
    assert CONFIG.project(CONFIG.embed({}, live, CONTEXT), CONTEXT).secrets == projection.secrets
    assert yaml.safe_load(with_secrets(stored, projection.secrets, CONTEXT)) == yaml.safe_load(live)


@pytest.mark.parametrize(
    "text",
    [
        "d: {api_key: '', token: null, password: '${PASSWORD}', key_env: MY_KEY, bot_token_env: BOT}",
        "d: {headers: {Authorization: 'Bearer ${TOKEN}', Content-Type: a/b}, env: {PATH: '${HOME}/bin'}}",
        "d: {max_tokens: 4096, context_tokens: 9, redact_secrets: true, record_key: ctrl+b, api_key: no-key-required}",
        "d: {args: [--token, '${TOKEN}'], url: 'https://u:${PASSWORD}@h?key=${KEY}'}",
        "personalities: {p: 'Never reveal a password: refuse. The key: be brief.'}",
    ],
)
def test_references_blanks_and_look_alikes_are_settings(text):
    assert CONFIG.project(as_file(text), CONTEXT).secrets == {}


def test_a_copy_of_a_secret_is_a_secret():
    assert units_of(filled("api_key: &k $S\nnote: *k\nn: 1")) == {"n": "1"}


def test_allow_releases_one_value():
    live = filled("a: see $T\nsession_key: $S\ntoken: $S2")
    secrets = CONFIG.project(live, CONTEXT).secrets
    allowed = {find_secrets(fake_token())[0].fingerprint, CONFIG.fingerprint(secrets["session_key"])}
    assert list(CONFIG.project(live, CONTEXT._replace(allowed=frozenset(allowed))).secrets) == ["token"]


def test_render_writes_no_secret_that_it_is_given_or_finds():
    assert CONFIG.render({"token": f'"{KEY}"', "m": "1"}, filled("# $T\nm: 2"), CONTEXT) == b"m: 1\n"


def test_putting_secrets_back_overwrites_none():
    secrets = dict.fromkeys(["a.token", "b.token", "c.token", "custom_providers[gone].api_key"], '"sealed"')
    live = b"a: {token: mine}\nb: {token: '${T}'}\nc:\n  token: '' # c\n"
    assert with_secrets(live, secrets, CONTEXT) == live.replace(b"''", b"sealed")
    assert with_secrets(None, {"a.token": '"sealed"'}, CONTEXT) == b"a:\n  token: sealed\n"
