"""Tells the values that Hermes puts into a config from those that a person chose."""

from ..model import Context, Units
from .keys import covers, path_of
from .policy import VERSION
from .values import BLANKS

MODEL = "model"

USUAL = {
    "agent.gateway_timeout": "1800",
    "agent.max_turns": "90",
    "checkpoints.enabled": "false",
    "compression.enabled": "true",
    "compression.threshold": "0.5",
    "curator.enabled": "true",
    "delegation.max_iterations": "50",
    "delegation.model": '""',
    "display.bell_on_complete": "false",
    "display.compact": "false",
    "display.language": '"en"',
    "display.show_cost": "false",
    "display.skin": '"default"',
    "display.streaming": "false",
    "logging.level": '"INFO"',
    "memory.memory_char_limit": "2200",
    "memory.memory_enabled": "true",
    "memory.provider": '""',
    "memory.user_char_limit": "1375",
    "model": '""',
    "privacy.redact_pii": "false",
    "stt.provider": '"local"',
    "tts.provider": '"edge"',
}
"""Keys that people often set, with the default that every supported release has. They need no Hermes to be asked."""

_MIGRATED = """
    agent.verify_on_stop compression.summary_base_url compression.summary_model compression.summary_provider
    curator.archive_after_days curator.stale_after_days delegation.max_async_children
    delegation.max_concurrent_children delegation.max_iterations display.personality model_catalog.ttl_hours
    platform_toolsets.* stt.model *.write_mode
"""
_MIGRATED_PATTERNS = tuple(map(path_of, _MIGRATED.split()))


def is_factory(unit: str, value: str | None, context: Context) -> bool:
    """Whether a home has this value without anybody choosing it: none, a blank, a default or the sample's."""
    if value is None or value in BLANKS:
        return True
    # The sample names a model that people do choose.
    in_sample = unit != MODEL and value == context.sample.get(unit)
    return in_sample or value == (context.defaults or USUAL).get(unit)


def is_migrated_key(unit: str) -> bool:
    """Whether some migration of Hermes' is known to rewrite this key."""
    return any(covers(pattern, path_of(unit)) for pattern in _MIGRATED_PATTERNS)


def knows_defaults_of(units: Units, context: Context) -> bool:
    """Whether the Hermes that was asked is of the version that wrote this file."""
    asked = context.defaults.get(VERSION)
    return asked is not None and units.get(VERSION, asked) == asked


def version_number(version: str | None) -> int:
    digits = (version or "").strip('"')
    return int(digits) if digits.isdecimal() else -1
