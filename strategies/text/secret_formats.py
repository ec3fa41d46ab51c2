"""The formats of known tokens, as data.

Two rules keep the scan fast and linear. Each token holds a run of at least 20 letters, digits, `_` or `-`,
with one of its signs in that run or within `MARGIN` bytes of it. Only a pattern's last part is unbounded, unless
the pattern cannot start inside that part.
"""

from typing import NamedTuple

MARGIN = 48


class TokenFormat(NamedTuple):
    kind: str
    signs: tuple[bytes, ...]
    """The pattern is tried only on text that holds one of these."""
    pattern: str
    """Its group `body` is the part that is random in a real token."""
    wordlike: bool = False
    """Whether a real body may be letters of one case alone."""


def _prefixed(kind: str, prefixes: str, body: str, infix: str = "", wordlike: bool = False) -> list[TokenFormat]:
    """One format for each prefix, since a pattern that starts with a literal is searched for much faster."""
    formats = []
    for prefix in prefixes.split():
        literal = prefix.replace(".", r"\.")
        # A token may follow an escape such as `\n` or `%3D`, but may not be the end of a word.
        start = rf"{literal}(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9A-F]{{2}}{literal}))"
        formats.append(TokenFormat(kind, (prefix.encode(),), f"{start}{infix}(?P<body>{body})", wordlike))
    return formats


def _among_letters(kind: str, prefix: str, body: str) -> list[TokenFormat]:
    """A prefix of letters alone also turns up in base64, such as a picture's, whose lines follow each other."""
    in_base64 = rf"(?<![A-Za-z0-9+/]{prefix})(?<![A-Za-z0-9+/]{{32}}\n{prefix})(?<![A-Za-z0-9+/]{{32}}\r\n{prefix})"
    return [TokenFormat(kind, (prefix.encode(),), f"{prefix}{in_base64}(?P<body>{body})(?![+/])")]


_B62 = "[A-Za-z0-9]"
_B64 = "[A-Za-z0-9_-]"
_HEX = "[0-9a-f]"
_END = f"(?!{_B62})"

# Where two formats match at one place, the earlier one names the finding.
FORMATS = (
    *_prefixed("Anthropic key", "sk-ant-", _B64 + "{32,}"),
    *_prefixed("OpenRouter key", "sk-or-", _B64 + "{32,}"),
    *_prefixed("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", _B64 + "{32,}"),
    *_prefixed("API key", "sk-", _B64 + "{20,}"),
    *_prefixed("Stripe key", "sk_live_ sk_test_ rk_live_ whsec_", _B62 + "{24,}"),
    *_prefixed("API key", "sk_", _B62 + "{32,}"),
    *_prefixed("Google API key", "AIza", _B64 + "{35,}"),
    *_prefixed("Google OAuth secret", "GOCSPX-", _B64 + "{24,}"),
    *_prefixed("Google OAuth token", "ya29. 1//0", _B64 + "{40,}", r"(?:c\.)?"),
    *_prefixed("Groq key", "gsk_", _B62 + "{40,}"),
    *_prefixed("xAI key", "xai-", _B62 + "{40,}"),
    *_prefixed("Hugging Face token", "hf_", _B62 + "{30,}"),
    *_prefixed("NVIDIA key", "nvapi-", _B64 + "{40,}"),
    *_prefixed("Cerebras key", "csk-", _B62 + "{40,}"),
    *_prefixed("Perplexity key", "pplx-", _B62 + "{40,}"),
    *_prefixed("Replicate token", "r8_", _B62 + "{36,}"),
    *_prefixed("Fireworks key", "fw_", _B62 + "{22,}"),
    *_prefixed("Together key", "tgp_v1_", _B64 + "{40,}"),
    *_prefixed("Tavily key", "tvly-", _B62 + "{24,}", "(?:dev-|prod-)?"),
    *_prefixed("Firecrawl key", "fc-", _HEX + "{32}" + _END),
    *_prefixed("Browserbase key", "bb_live_", _B64 + "{20,}"),
    *_prefixed("memory service key", "hsk_ hch-v m0-", _B64 + "{32,}"),
    *_prefixed("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", _B62 + "{30,}"),
    *_prefixed("GitHub token", "github_pat_", r"\w{40,}"),
    *_prefixed("GitLab token", "glpat- glrt- gldt- glptt-", _B64 + "{20,}"),
    *_prefixed("npm token", "npm_", _B62 + "{36,}"),
    *_prefixed("PyPI token", "pypi-AgE", _B64 + "{50,}"),
    *_prefixed("Docker Hub token", "dckr_pat_", _B64 + "{24,}"),
    *_prefixed("Slack token", "xox", _B64 + "{24,}", "[abeprscd]-"),
    *_prefixed("Slack token", "xapp-", _B64 + "{32,}"),
    *_prefixed("Matrix token", "syt_", r"\w{28,}"),
    *_prefixed("Notion token", "ntn_ secret_", _B62 + "{43,50}" + _END),
    *_prefixed("Linear key", "lin_api_", _B62 + "{36,}"),
    *_prefixed("Atlassian token", "ATATT3", "[A-Za-z0-9_=-]{60,}"),
    *_prefixed("SendGrid key", "SG.", rf"{_B64}{{22}}\.{_B64}{{43}}"),
    *_prefixed("AWS access key", "AKIA ASIA", "[A-Z2-7]{16}" + _END, wordlike=True),
    *_prefixed("DigitalOcean token", "dop_v1_ doo_v1_", _HEX + "{64}"),
    *_prefixed("Tailscale key", "tskey-", _B64 + "{30,}"),
    *_prefixed("Vault token", "hvs.", _B64 + "{24,}"),
    *_prefixed("Supabase key", "sbp_ sb_secret_", _B64 + "{30,}"),
    *_prefixed("age key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    TokenFormat(
        "JSON web token",
        (b"eyJ",),
        rf"eyJ(?:(?<!{_B64}eyJ)|(?<=\\[nrt]eyJ)){_B64}{{10,}}+\.eyJ{_B64}{{10,}}+\.(?P<body>{_B64}{{20,}})",
    ),
    TokenFormat("Telegram bot token", (b":AA",), rf":AA(?<=\d{{6}}:AA)(?P<body>{_B64}{{32,}})"),
    TokenFormat(
        "Discord bot token",
        (b".G", b".X", b".Y"),
        rf"\.(?<={_B64}{{23}}\.)[GXY]{_B64}{{5}}\.(?P<body>{_B64}{{27,40}})(?!{_B64})",
    ),
    TokenFormat("Discord webhook", (b"webhooks/",), rf"/api/webhooks/\d{{17,20}}/(?P<body>{_B64}{{60,}})"),
    TokenFormat(
        "Slack webhook",
        (b"/B0", b"/B1"),
        rf"hooks\.slack\.com/services/T\w{{8,12}}/B\w{{8,12}}/(?P<body>{_B62}{{24}})",
    ),
    TokenFormat(
        "AWS secret key",
        (b"ss_key", b"SS_KEY"),
        r"""_(?:access_key|ACCESS_KEY)["']?[ \t]{0,8}[=:][ \t]{0,8}["']?(?P<body>[A-Za-z0-9+/]{40})(?![\w+/])""",
    ),
)

# Every prefix that Hermes redacts in its logs, with any random rest. It covers the services whose exact format is
# not published, and tokens that are shorter than the formats above expect.
_OF_HERMES = (
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ xapp- xoxb- xoxa- xoxp- xoxr- xoxs- pplx- fal_ fc- bb_live_"
    " sk_ rk_live_ SG. hf_ r8_ npm_ pypi- dop_v1_ doo_v1_ am_ tvly- exa_ gsk_ syt_ retaindb_ hsk- mem0_ brv_ xai- ntn_"
    " fw- fw_ fpk_ gloas- glrtr- glcbt- glft- glimt- glagent- glsoat- glffct- glwt- GR1348941 pk-lf-"
)
PREFIXED = (
    *_prefixed("API key", _OF_HERMES, _B64 + "{20,}"),
    *_prefixed("API key", "sk-", "[A-Za-z0-9_.-]{20,}"),
    *_among_letters("API key", "AIza", _B64 + "{30,}+"),
    *_among_letters("AWS access key", "AKIA", "[A-Z0-9]{16}" + _END),
    *_among_letters("encrypted token", "gAAAA", _B64 + "{20,}+"),
)

SIGNS = frozenset(sign for known in (*FORMATS, *PREFIXED) for sign in known.signs)

# The signs of these are looked for in the whole text.
PRIVATE_KEY = (
    r"PRIVATE KEY(?: BLOCK)?-----(?:[\s\"',+>#]|\\[nr]){0,80}+"
    r"(?:[A-Z][A-Za-z-]{3,16}: [^\n\\]{1,100}+(?:\s|\\[nr]){1,80}+){0,4}+"
    r"(?P<body>[A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=]++|(?:\s|\\[nr]){1,80}+"
    r"(?=[A-Za-z0-9+/=]{16}|[A-Za-z0-9+/=]{1,16}+(?:\s|\\[nr]){1,80}+-----))*+)"
)
AZURE_KEY = r"AccountKey=(?P<body>[A-Za-z0-9+/]{86})=="
PUTTY_KEY = r"Private-Lines: \d{1,3}\s{1,2}(?P<body>[A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=]++|\r?\n(?!Private-))*+)"
