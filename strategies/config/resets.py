"""Recognises a config that was replaced by one of Hermes' own, so that factory defaults do not spread as edits."""

from ..model import Units

DEFAULTS = {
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
"""Keys that people often set, with the default that every supported release has for them."""


def is_reset(base: Units, local: Units) -> bool:
    """The model is gone; or several chosen values are, and none is left; or every default is now spelled out."""
    chosen, left = ({key for key, usual in DEFAULTS.items() if side.get(key, usual) != usual} for side in (base, local))
    changed = sum(local.get(unit) != value for unit, value in base.items())
    flooded = changed >= 2 and len(local.keys() - base.keys()) >= 100 + len(base)
    return "model" in chosen - left or (len(chosen) >= 2 and not left) or flooded
