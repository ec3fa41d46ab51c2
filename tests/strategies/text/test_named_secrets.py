"""Secrets that only their surroundings give away, the prefixes that Hermes knows, and what must hold nothing."""

import base64
import json
import re
import uuid
from pathlib import Path

import pytest

from replicator.repo.judge import judge_file
from replicator.strategies.text.secrets import find_secrets, mask
from support.tokens import BASE62, random_text

HEX = "0123456789abcdef"
SHAPES = [(32, BASE62), (44, BASE62), (32, HEX), (16, BASE62[26:])]
STAND_INS = """
    你的密码 ваш_пароль パスワード 비밀번호 contraseña votre_mot_de_passe DeinPasswort sua-senha wachtwoord
    %E5%AF%86%E7%A0%81 ghp_你的令牌 ghp_xxx $DB_PASS $dbPassword ${PASS} $(pass) %PASS% %(pass)s {password} {{pw}}
    <密码> [password] ****** sk-... आपका_पासवर्ड
"""


def values(seed):
    """As services and password managers draw them."""
    return [
        random_text(32, seed),
        random_text(20, seed),
        random_text(32, seed, HEX),
        random_text(43, seed, BASE62 + "-_"),
        "A" + random_text(42, seed, BASE62 + "+/") + "=",
        random_text(40, seed, BASE62[:26] + BASE62[-10:]),
        str(uuid.UUID(random_text(32, seed, HEX))),
    ]


def test_every_prefix_that_hermes_redacts_is_known(any_hermes, tmp_path):
    patterns = any_hermes.python(tmp_path, "from agent.redact import _PREFIX_PATTERNS as result")
    assert len(patterns) > 30
    missed = []
    for pattern in patterns:
        # The literal start, which may have one choice or one number in it.
        start = re.match(r"(?:[\w.\\+-]|\[[a-z]+\])+", pattern)[0]
        prefix = re.sub(r"\[(.)[^]]*\]", r"\1", start.replace(r"\d+", "1").replace("\\", ""))
        tokens = [prefix + random_text(length, prefix, letters) for length, letters in SHAPES]
        tokens = [token for token in tokens if re.fullmatch(pattern, token)][:2]
        assert tokens, pattern
        for token in tokens:
            if token[-12:] in mask(f"Use {token} here."):
                missed.append((pattern, len(token)))
    assert missed == []


def test_nothing_that_ships_with_hermes_is_held(any_hermes, tmp_path):
    code = "from importlib.metadata import files\nresult = {str(f): str(f.locate()) for f in files('hermes-agent')}"
    shipped = {name: path for name, path in any_hermes.python(tmp_path, code).items() if not name.endswith(".pyc")}
    assert len(shipped) > 400 and any(name.startswith("plugins/") for name in shipped)
    as_skill = {f"skills/copy/{name.replace('../', '')}": Path(path) for name, path in shipped.items()}
    assert [name for name, path in as_skill.items() if judge_file(name, path.read_bytes(), frozenset())] == []


@pytest.mark.parametrize(
    "form",
    [
        "SHOP_KEY={}",
        "export SHOP_API_KEY='{}'",
        'DB_PASSWORD = "{}"',
        "client_secret: {}",
        '{{"apiKey": "{}"}}',
        'os.environ["SHOP_TOKEN"] = "{}"',
        "curl -H 'Authorization: Bearer {}' https://shop.test",
        'headers = {{"Authorization": "token {}"}}',
        "Authorization: {}",
        "X-Api-Key: {}",
        "https://shop.test/v1?api_key={}&page=2",
        "shop login --token {}",
    ],
)
def test_a_random_value_after_a_telling_name_is_a_secret(form):
    for value in (value for seed in range(20) for value in values(seed)):
        text = form.format(value)
        assert mask(text) == form.format("[secret]")
        assert find_secrets(json.dumps(text)) == find_secrets(text)


def test_a_login_in_a_basic_header_is_a_secret_and_a_sample_is_none():
    def header(login):
        return f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"

    assert find_secrets(header("ines:tulip-harbour-9"))
    assert not find_secrets(header("username:password"))


@pytest.mark.parametrize(
    "url",
    [
        "imaps://ines@shop.test:{}@mail.shop.test",
        "imaps://ines%40shop.test:{}@mail.shop.test",
        "redis://:{}@cache",
        *(
            f"mysql://app:{odd}{{}}@db.shop.test/x"
            for odd in ("%40", "$7", "$", "{{", "a@", "*", "(", "a#", "a/", "a?")
        ),
        "https://{}@git.shop.test/x.git",
        "https://{}:x-oauth-basic@git.shop.test/x.git",
    ],
)
def test_passwords_in_urls_as_people_write_them(url):
    for seed in range(30):
        password = random_text(16, seed) + "7"
        assert password[-8:] not in mask(f"Connect to {url.format(password)} first."), seed


@pytest.mark.parametrize("password", STAND_INS.split())
def test_a_stand_in_for_a_password_holds_nothing_in_any_language(password):
    assert find_secrets(f"Use `https://alice:{password}@git.shop.test` as the address.") == []


@pytest.mark.parametrize(
    "text",
    [
        "SHOP_API_KEY=your-shop-api-key-goes-here",
        "SHOP_API_KEY=tu_clave_de_api_aqui_2024",
        "SHOP_API_KEY=在这里填写你的密钥在这里填写你的密钥",
        "Authorization: Bearer $SHOP_ACCESS_TOKEN_V2",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "api_key = settings.oauth2_client_b64_value",
        "token = fetchOAuth2AccessToken(session)",
        "private_key: CertificateIssuerPrivateKeyTypes, password: OAuthFlowPassword, api_key: rsa.RSAPrivateKey",
        "TLS_KEY=/etc/ssl/private/x509v3-2024a.key",
        "STORAGE_KEY = 'hermes.dashboard.v2.layout'",
        "am_i_in_a_virtualenv_py311 exa_search_results_v2beta fw-upgrade-rk3588s-2024",
        "ssh://deployment-robot-2024@git.shop.test https://shop.test:8443/Users/Ab1@shop.test/",
        f"PUBLIC_KEY={random_text(44)}",
        f'"next_page_token": "{random_text(44)}"',
        f'"key": "{random_text(32, alphabet=HEX)}"',
        f'"token": "0x{random_text(40, alphabet=HEX)}"',
        f"{random_text(76)}\ngAAAA{random_text(71)}\n",
    ],
)
def test_names_ids_and_samples_hold_nothing(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize("piece", ["key=", "token:aaaaaaaaaaaaaaaaaaaa ", "://a:b", "am_", "gAAAA", "key=aaaa"])
def test_many_near_misses_are_scanned_to_their_end(piece):
    assert find_secrets(piece * (2 * 10**5 // len(piece)) + f"\nSHOP_KEY={random_text(32)}")[-1].line == 2
