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
    """Whether the changes since the base look like a fresh config from Hermes, rather than a person's edits."""
    chosen_before, chosen_now = _chosen(base), _chosen(local)
    lost_model = "model" in chosen_before - chosen_now
    lost_every_choice = len(chosen_before) >= 2 and not chosen_now
    # A config that Hermes writes from scratch spells out hundreds of defaults.
    changed = sum(local.get(unit) != value for unit, value in base.items())
    flooded = changed >= 2 and len(local.keys() - base.keys()) >= 100 + len(base)
    return lost_model or lost_every_choice or flooded


def _chosen(units: Units) -> set[str]:
    """The well-known keys that are set to something other than their default."""
    return {key for key, usual in DEFAULTS.items() if units.get(key, usual) != usual}
