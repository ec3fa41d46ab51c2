"""What never leaves a home and never enters one, whatever the settings say."""

import re
from functools import lru_cache

from replicator.strategies.text.regex import regex
from replicator.system.disk import TEMP_PREFIX

_LOGIN_FILES = (
    r"auth\.json|\.envrc|[._]netrc|\.pgpass|\.git-credentials|\.pypirc|\.room-link-grant-secret"
    r"|\.anthropic_oauth\.json|\.copilot_jwt\.json|slack_tokens\.json|google_oauth(_pending)?\.json"
    r"|google_(chat_user_)?(token|client_secret|oauth_pending)\.json|google_chat_user_(tokens|oauth_pending)"
)
_SAMPLE = "(example|sample|template|dist)"
_COPY = r"(~|\.~\d+~|[._-](bak|backup|old|orig|save|copy|prev|tmp|sw[a-p]|un~|\d)[\d._-]*| copy( \d+)?| \(\d+\))"
"""What editors, file managers and people put after the name of a copy."""
_FORBIDDEN = regex(
    rf"state\.db.*|auth\.json\..*|\.env\.(?!{_SAMPLE}$).*|auth( copy( \d+)?| \(\d+\))\.json"
    rf"|(\.?#|\.)?({_LOGIN_FILES}|(?!(.*[._-])?{_SAMPLE}\.env).*\.env|\.env[_-](local|prod|production|dev)){_COPY}?#?"
    rf"|\.(envrc|netrc)\.(?!{_SAMPLE}$).*",
    re.DOTALL,
)
_RESERVED = regex(rf"\.git|git~\d|\.replicator|{re.escape(TEMP_PREFIX)}.*|", re.DOTALL)
_INVISIBLE = regex("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")

_CREDENTIALS = r"mcp-tokens|pairing|platforms|whatsapp|matrix|google_[^/]*\.json|webhook_subscriptions\.json"
_WITH_LOGINS = r"shared|home|gateway\.json"
_HERMES_PRIVATE = regex(
    # Credentials, and what may hold copies of them.
    rf"({_CREDENTIALS}|{_WITH_LOGINS}|backups|state-snapshots"
    r"|hindsight|honcho\.json|mem0\.json|supermemory\.json"
    r"|config\.yaml\..*"
    # Run state.
    r"|sessions|logs|state|gateway|gateway\.(pid|lock)|gateway_state\.json|channel_directory\.json|processes\.json"
    r"|cache|[^/]*_cache[^/]*|checkpoints|sandboxes|pending|pastes|[^/]*\.lock|kanban[^/]*|[^/]*\.db(-[a-z]+)?"
    r"|cron|shell-hooks-allowlist\.json|hermes-agent|active_profile"
    # Names that the repo uses for itself.
    r"|profiles|instances|banks|hermes-replicator\.json|instance\.json|memory_store\.jsonl|skill-flags\.json|sealed)(/.*)?",
    re.DOTALL | re.IGNORECASE,
)

LOGINS_AMONG_OTHER_FILES = ("runtime/photon-sidecar.json", "workspace/meetings/node_token.json")
_MOSTLY_LOGINS = r"auth|weixin"
"""Folders that a person may include, and whose logins then stay home."""
_STORES = regex(
    r"(vault|browser[_-]profiles?|browser_auth|bot-desktop|chrome-debug|weixin/accounts|proxy|npmrc"
    rf"|teams_pipeline_store\.json|feishu_comment_pairing\.json|{'|'.join(map(re.escape, LOGINS_AMONG_OTHER_FILES))}"
    r"|\.ssh|\.aws|\.gnupg|\.kube|\.docker|\.azure|\.config/(gh|gcloud))(/.*)?",
    re.DOTALL | re.IGNORECASE,
)
"""Hermes' vault, its browsers' profiles and other logins. Some lie inside a folder that a person may include."""
_CHAT_CACHES = regex(r"plugin(s|-data)/hermes-achievements/(scan_snapshot|scan_checkpoint|state)\.[^/]*")
"""The bundled Achievements tab keeps the title or the first words of each chat in these."""

RULES = (_FORBIDDEN.pattern, _STORES.pattern, _CHAT_CACHES.pattern)
"""What was remembered about a folder under other rules no longer holds."""

_CONFIG_VERSION = b"_config_version"
_CONFIG_KEYS = b"_config_version|model|toolsets|platform_toolsets|custom_providers|mcp_servers|terminal|memory|display"


def is_forbidden(path: str) -> bool:
    """Whether any part of the path is the session database or a credential file, in any spelling of it."""
    return any(map(_is_forbidden_name, _names(path)))


def is_excluded(path: str) -> bool:
    """Whether the path is forbidden, or could reach outside the folder that it is relative to."""
    return any(map(_is_excluded_name, _names(path)))


def is_private(path: str) -> bool:
    """Whether a path in a home (or profile) is Hermes' own state, which no setting or link may add."""
    return bool(_HERMES_PRIVATE.fullmatch(path)) or stays_home(path)


def stays_home(path: str) -> bool:
    """Whether a path in a home (or profile) is left out even if a folder around it syncs."""
    return bool(_STORES.fullmatch(path)) or is_chat_cache(path)


def is_chat_cache(path: str) -> bool:
    return bool(_CHAT_CACHES.fullmatch(path))


def is_credential(path: str) -> bool:
    """Whether a path in a home (or profile) is where Hermes keeps the logins of a platform or a tool."""
    return bool(re.fullmatch(_CREDENTIALS, path.partition("/")[0]) or _STORES.fullmatch(path))


def is_login(path: str) -> bool:
    """Whether a path in a home (or profile) is, or mainly holds, what a rebuilt machine would have to log in for."""
    is_around_logins = re.fullmatch(f"{_WITH_LOGINS}|{_MOSTLY_LOGINS}", path.partition("/")[0])
    return bool(is_around_logins) or is_credential(path) or is_forbidden(path)


def is_hermes_config(data: bytes, *, beyond_doubt: bool = False) -> bool:
    """Whether a config.yaml has a top-level key of Hermes'. With `beyond_doubt`, one that no other program uses."""
    keys = _CONFIG_VERSION if beyond_doubt else _CONFIG_KEYS
    # Without NULs and byte order marks, the keys read the same in every encoding.
    text = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(re.search(b"^(%b):" % keys, text, re.MULTILINE))


def _names(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")


@lru_cache(maxsize=4096)
def _is_forbidden_name(name: str) -> bool:
    return bool(_FORBIDDEN.fullmatch(_plain(name)))


@lru_cache(maxsize=4096)
def _is_excluded_name(name: str) -> bool:
    return "\0" in name or _is_forbidden_name(name) or bool(_RESERVED.fullmatch(_plain(name)))


def _plain(name: str) -> str:
    """The file that Windows or macOS would open for this name. `.` and `..` give the empty name."""
    name = name if name.isascii() else _INVISIBLE.sub("", name)
    return (name.partition(":")[0] or name).casefold().rstrip(". ")
