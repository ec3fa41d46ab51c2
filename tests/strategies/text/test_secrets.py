import json
import string
import subprocess
import sys

import pytest

from replicator.strategies.text.secret_formats import FORMATS
from replicator.strategies.text.secrets import MARKER, find_secrets, mask
from support.tokens import BASE62, fake_password, fake_private_key, fake_token, random_text

HEX = "0123456789abcdef"
BASE64 = BASE62 + "+/"
URL_SAFE = BASE62 + "-_"


def samples(seed):
    """A token of each kind, in the shape that its issuer gives it."""

    def some(length, alphabet=BASE62):
        return random_text(length, f"{seed} {length}", alphabet)

    digits = some(19, string.digits)
    prefixed = [
        ("Anthropic key", "sk-ant-api03-", some(95, URL_SAFE)),
        ("OpenRouter key", "sk-or-v1-", some(64, HEX)),
        ("OpenAI key", "sk-proj-", some(156, URL_SAFE)),
        ("API key", "sk-", some(32, HEX)),
        ("API key", "sk_", some(48, HEX)),
        ("Stripe key", "sk_live_", some(24)),
        ("Google API key", "AIza", "Sy" + some(33, URL_SAFE)),
        ("Google OAuth secret", "GOCSPX-", some(28)),
        ("Google OAuth token", "ya29.", some(120, URL_SAFE)),
        ("Groq key", "gsk_", some(52)),
        ("xAI key", "xai-", some(80)),
        ("Hugging Face token", "hf_", some(34, string.ascii_letters)),
        ("NVIDIA key", "nvapi-", some(64, URL_SAFE)),
        ("Cerebras key", "csk-", some(48)),
        ("Perplexity key", "pplx-", some(48)),
        ("Replicate token", "r8_", some(37)),
        ("Fireworks key", "fw_", some(24)),
        ("Together key", "tgp_v1_", some(43, URL_SAFE)),
        ("Tavily key", "tvly-dev-", some(32)),
        ("Firecrawl key", "fc-", some(32, HEX)),
        ("Browserbase key", "bb_live_", some(27)),
        ("memory service key", "m0-", some(40)),
        ("GitHub token", "github_pat_", f"{some(22)}_{some(59)}"),
        ("GitLab token", "glpat-", some(20)),
        ("npm token", "npm_", some(36)),
        ("PyPI token", "pypi-AgE", some(150, URL_SAFE)),
        ("Docker Hub token", "dckr_pat_", some(27)),
        ("Slack token", "xoxb-", f"{digits[:12]}-{digits[5:]}-{some(24)}"),
        ("Matrix token", "syt_", f"{some(7)}_{some(20)}_{some(6)}"),
        ("Notion token", "ntn_", some(46)),
        ("Linear key", "lin_api_", some(40)),
        ("Atlassian token", "ATATT3", some(180, URL_SAFE)),
        ("SendGrid key", "SG.", f"{some(22, URL_SAFE)}.{some(43, URL_SAFE)}"),
        ("AWS access key", "AKIA", some(16, string.ascii_uppercase + "234567")),
        ("AWS secret key", "aws_secret_access_key = ", some(40, BASE64)),
        ("DigitalOcean token", "dop_v1_", some(64, HEX)),
        ("Tailscale key", "tskey-auth-", f"{some(12)}-{some(32)}"),
        ("Vault token", "hvs.", some(90, URL_SAFE)),
        ("Supabase key", "sbp_", some(40, HEX)),
        ("age key", "AGE-SECRET-KEY-1", some(58, string.ascii_uppercase + string.digits)),
        ("JSON web token", f"eyJ{some(33)}.eyJ{some(60)}.", some(43, URL_SAFE)),
        ("Telegram bot token", f"https://api.telegram.org/bot{digits[:10]}:AA", some(33, URL_SAFE)),
        ("Discord bot token", f"MT{some(24)}.G{some(5)}.", some(38, URL_SAFE)),
        ("Discord webhook", f"https://discord.com/api/webhooks/{digits}/", some(68, URL_SAFE)),
        ("Slack webhook", f"https://hooks.slack.com/services/T0{digits[:9]}/B0{digits[9:18]}/", some(24)),
        ("Azure storage key", "AccountKey=", some(86, BASE64) + "=="),
        ("password in a URL", "postgres://app:", fake_password(seed) + "@db.internal/app"),
    ]
    return [(kind, prefix + body, body[:16]) for kind, prefix, body in prefixed]


def test_every_format_is_found_named_and_masked():
    assert {kind for kind, _, _ in samples(0)} >= {known.kind for known in FORMATS}
    for seed in range(50):
        for kind, token, body in samples(seed):
            text = f"one\nuse {token} here"
            assert [found[:2] for found in find_secrets(text)] == [(kind, 2)], (seed, kind)
            assert body not in mask(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_any_encoding_gives_the_same_findings(encoding):
    text = f"é\r\n\r\n{fake_token()}\r\n{fake_private_key()}"
    assert find_secrets(text.encode(encoding)) == find_secrets(text)
    assert [found[:2] for found in find_secrets(text)] == [("GitHub token", 3), ("private key", 5)]


@pytest.mark.parametrize("around", ["\0\xff{}\0", "KEY_{}", r'"a\n{}"', "t%3D{}&", "https://{}@github.com"])
def test_a_token_is_found_wherever_it_stands(around):
    assert find_secrets(around.format(fake_token()).encode("latin-1")) == find_secrets(fake_token()) != []


@pytest.mark.parametrize("saved", [json.dumps, lambda key: key.replace("\n", "\r\n    ")])
def test_a_private_key_is_one_finding_however_it_is_wrapped(saved):
    key = fake_private_key()
    assert [found.fingerprint for found in find_secrets(saved(key))] == [find_secrets(key)[0].fingerprint]
    assert not any(line in mask(saved(key)) for line in key.splitlines()[1:-1])


@pytest.mark.parametrize(
    "text",
    [
        "sk-xxxx YOUR_KEY ${OPENAI_API_KEY}",
        "sk-" + "x" * 40,
        "sk-ant-api03-" + "your-key-goes-here-" * 3,
        "sk-learn-compatible-estimators-for-2024",
        "task-" + random_text(32),
        "ghp_" + "0" * 36,
        "ghp_" + string.ascii_lowercase + string.digits,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "https://user:password@host postgres://app:${PASSWORD}@db redis://:<password>@db amqp://guest:guest@mq",
        "https://x-access-token:$GITHUB_TOKEN@github.com http://localhost:8080/a@b",
        "\n...\n".join(fake_private_key().splitlines()[:: len(fake_private_key().splitlines()) - 1]),
        "commit " + random_text(40, alphabet=HEX),
    ],
)
def test_placeholders_hold_nothing(text):
    assert (find_secrets(text), mask(text)) == ([], text)


def test_allowing_one_secret_leaves_the_next_one_caught():
    text = f"{fake_token(1)}\n{fake_token(2)}"
    first, second = find_secrets(text)
    assert find_secrets(text, {first.fingerprint}) == [second]
    assert len(first.fingerprint) == 12


def test_mask_keeps_the_text_around_a_secret():
    assert (
        mask(f"é \udcff {fake_token()}, https://a:{fake_password()}@b/") == f"é \udcff {MARKER}, https://a:{MARKER}@b/"
    )


@pytest.mark.parametrize(
    "piece", ["sk-1", "-eyJ1", "://a:", "@://", "PRIVATE KEY----- ", "Ab", "a" * 20 + "1\0", "hf_1"]
)
def test_a_megabyte_of_near_misses_is_scanned_to_its_end(piece):
    assert find_secrets(piece * (10**6 // len(piece)) + f"\n{fake_token()}")[-1][:2] == ("GitHub token", 2)


def test_masking_a_plain_line_loads_no_patterns():
    code = "import sys, replicator.strategies.text.secrets as s; s.mask('in: 2 skills'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"hashlib", "replicator.strategies.text.secret_formats"} & {*loaded}
