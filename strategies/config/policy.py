"""What we know of Hermes' keys: which are own by default, which move as one, and how each list merges."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..model import Context
from ..text.regex import regex
from .credentials import holds_plain_variable
from .keys import KeyPath, covers, is_entry, path_of, words_of
from .values import to_data

VERSION = "_config_version"
NAMED_LIST = ("custom_providers",)


def _patterns(names: str) -> tuple[KeyPath, ...]:
    return tuple(path_of(name) for name in names.split())


_MACHINE = _patterns("""
    terminal platforms dashboard desktop secrets network timezone prefill_messages_file onboarding.seen
    browser.cdp_url skills.external_dirs cron.provider cron.chronos gateway.platforms plugins.*.db_path
    monitoring.install_id database local_runtime wake_word.input_device bot_desktop kanban.dispatch_profiles
    gateway.multiplex_profiles _left_core_installed
""")
_TRUST = _patterns("""
    command_allowlist approvals hooks hooks_auto_accept quick_commands mcp_servers security
    plugins.enabled plugins.entries skills.inline_shell skills.guard_agent_created *.write_approval
    delegation.subagent_auto_approve lsp.servers tts.providers stt.providers
    browser.allow_private_urls browser.allow_unsafe_evaluate browser.restrict_evaluate
    gateway.media_delivery_allow_dirs gateway.strict gateway.trust_recent_files
    browser.use_real_profile browser.extension_control skills.trusted_project_dirs lsp.trusted_workspaces
    plugins.auto_apply plugins.isolation plugins.host.launcher vault.*.binary_path proxy auth.adopt_external_logins
    computer_use.permission_mode computer_use.capability_manifest computer_use.allow_unsigned_driver
    cron.allow_agent_scheduling telemetry.shared_metrics monitoring.export wake_word.enabled
""")
_OWN_BY_TOP = {top: list(alike) for top, alike in groupby(sorted((*_MACHINE, *_TRUST)), itemgetter(0))}
_OWN_AT_ANY_DEPTH = regex(
    r"(?:acp_)?command|acp_args|ssl_ca_cert|ssl_verify|(?:\w+_)?allow_(?:admin_)?from|(?:dm|group)_policy"
    r"|(?:\w+_)?allow(?:ed|_all)_(?:users|roles|chats|channels|rooms)|real_profile_\w+"
)
_SETS = _patterns("""
    toolsets platform_toolsets.* known_plugin_toolsets.* agent.disabled_toolsets plugins.enabled plugins.disabled
    skills.disabled skills.platform_disabled.* command_allowlist approvals.deny terminal.env_passthrough
    terminal.docker_forward_env security.website_blocklist.domains security.acked_advisories
""")
_CHAINS = _patterns("fallback_providers fallback_model moa.presets.*.reference_models")
_ORDERED = (*_CHAINS, *_patterns("hooks.* skills.external_dirs terminal.shell_init_files"))

_URL_KEY = regex(r"(?:^|_)(?:url|uri|endpoint|api_base)$|^api$")
_ADDRESS_KEY = regex(r"(?:^|_)(?:provider|host|hostname|homeserver|server|proxy|port|command|args)$")
_LOOPBACK = regex(
    r"(?i)\s*(?:\w+://)?(?:[^/@]*@)?"
    r"(?:(?:[\w-]+\.)*localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal)(?:[:/]|\s*$)"
)


def moves_as_one(path: KeyPath) -> bool:
    """Whether the mapping at `path` is one unit, because its fields make sense only together."""
    return path in (("model",), ("fallback_model",)) or is_entry(path[-1])


def is_set(path: KeyPath) -> bool:
    return _is_one_of(_SETS, path)


def is_ordered(path: KeyPath) -> bool:
    return _is_one_of(_ORDERED, path)


def is_chain(path: KeyPath) -> bool:
    """Whether `path` is a list of models, each known by its provider and name."""
    return _is_one_of(_CHAINS, path)


def holds_entries(path: KeyPath) -> bool:
    """Whether the unit at `path` can travel without the secret fields inside it."""
    return moves_as_one(path) or is_chain(path)


def is_url_key(part: str) -> bool:
    return bool(_URL_KEY.search(words_of(part)))


def is_address_key(part: str) -> bool:
    """Whether the key decides who receives a credential that stands beside it."""
    return is_url_key(part) or bool(_ADDRESS_KEY.search(words_of(part)))


def is_own(unit: str, values: tuple[str | None, ...], context: Context) -> bool:
    """Whether the unit stays on its machine, by default or by the settings, given the values in question."""
    if unit in context.shared_keys:
        return False
    path = path_of(unit)
    for pattern in map(path_of, context.own_keys):
        if moves_as_one(path) and pattern[:1] == path[:1]:
            # The unit cannot be split, so naming one of its fields makes all of it own.
            pattern = pattern[: len(path)]
        if covers(pattern, path):
            return True
    return _is_own_by_default(path, values) and not is_shared(unit, context)


def is_shared(unit: str, context: Context) -> bool:
    """Whether a person asked for the unit to sync."""
    return any(covers(path_of(pattern), path_of(unit)) for pattern in context.shared_keys)


@lru_cache(maxsize=4096)
def _is_own_by_default(path: KeyPath, values: tuple[str | None, ...]) -> bool:
    if any(covers(pattern, path) for top in (path[0], "*") for pattern in _OWN_BY_TOP.get(top, ())):
        return True
    versions = [to_data(text) for text in set(values) if text is not None]
    if any(holds_plain_variable(path, version) for version in versions):
        return True
    fields = (field for version in versions for field in _fields(path[-1], version))
    return any(_is_own_field(key, value) for key, value in fields)


def _is_own_field(key: str, value: Any) -> bool:
    if _OWN_AT_ANY_DEPTH.fullmatch(words_of(key)):
        return True
    return isinstance(value, str) and is_url_key(key) and bool(_LOOPBACK.match(value))


def _fields(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield key, value
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _fields(str(inner), item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(key, item)


def _is_one_of(patterns: tuple[KeyPath, ...], path: KeyPath) -> bool:
    return any(len(pattern) == len(path) and covers(pattern, path) for pattern in patterns)
