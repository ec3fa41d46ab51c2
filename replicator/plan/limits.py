"""How a person raises the limit of a document that has one."""

from replicator.catalog import Place
from replicator.strategies.text.regex import regex

_PROFILE_NAME = regex(r"[/\\]profiles[/\\]([^/\\]+)/$")


def raising_limit(place: Place, root: str, limit: int) -> tuple[str, ...]:
    """The arguments for `hermes`. They always name the profile, since Hermes would else take its active one."""
    # The home may itself be a profile, which syncs apart from its root.
    profile = _PROFILE_NAME.search(f"{root}/{place.profile}")
    key = place.artifact.document.limit_setting(place.path)
    return "-p", profile[1] if profile else "default", "config", "set", key, str(limit)
