"""Tells whether a slash command came from the owner's direct chat.

Hermes hands a command only its words. The message itself passes a hook just before, in the same task, and is noted
there. Wherever it was not, as in a terminal, nobody counts as the owner.
"""

import logging
import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

COMMAND = "replicate"
_LIST_NAMES = {"qqbot": "qq"}
"""The platforms whose allowlist is not named after them."""

_noted: ContextVar[list[tuple[Any, Any]]] = ContextVar("noted")
"""The message and its gateway. It is in a list so that taking it also takes it from every task that inherited it."""


class Sender(NamedTuple):
    platform: str
    person: str
    is_direct: bool
    allowed: frozenset[str]
    """Everyone whom Hermes lets in on the platform by name: its allowlists, and those who were paired."""

    def is_owner(self, named: Mapping[str, str]) -> bool:
        """`named` is the setting digest.users. The home channel proves nothing, since any guest can send /sethome."""
        from replicator.context.audience import people_in

        if not (self.is_direct and self.person):
            return False
        if owners := people_in(named.get(self.platform, "")):
            return self.person in owners
        return self.allowed == {self.person}


def note_message(event: Any = None, gateway: Any = None, **_: Any) -> None:
    _noted.set([(event, gateway)])


def take_sender(words: str, *, serves_one_profile: bool) -> Sender | None:
    """Who sent the command with these words, if Hermes has told.

    A profile's bot may be another person's, so its allowlist says nothing about who owns the whole home.
    """
    noted = _noted.get([])
    if not noted:
        return None
    event, gateway = noted.pop()
    try:
        if event.get_command() != COMMAND or event.get_command_args().strip() != words.strip():
            return None
        return _sender(event.source, gateway, serves_one_profile)
    except Exception as error:  # These are Hermes' objects, and a release may change them.
        logging.getLogger(__name__).warning("the sender of /%s is unknown (%s)", COMMAND, type(error).__name__)
        return None


def _sender(source: Any, gateway: Any, serves_one_profile: bool) -> Sender:
    from replicator.context.audience import is_private

    platform = str(source.platform.value)
    is_direct = is_private(platform, str(source.chat_id), source.chat_type) and not getattr(source, "is_bot", False)
    in_profile = serves_one_profile or getattr(source, "profile", None) not in (None, "", "default")
    allowed = frozenset() if in_profile else _allowed(source.platform, gateway)
    return Sender(platform, str(source.user_id or ""), is_direct, allowed)


def _allowed(platform: Any, gateway: Any) -> frozenset[str]:
    from replicator.context.audience import people_in

    prefix = re.sub(r"\W", "_", _LIST_NAMES.get(platform.value, platform.value)).upper()
    names = [os.environ.get(f"{each}_ALLOWED_USERS", "") for each in (prefix, "GATEWAY")]
    extra = getattr(gateway.config.platforms.get(platform), "extra", None) or {}
    for key in ("allow_from", "allowed_users"):
        listed = extra.get(key) or []
        names += map(str, listed if isinstance(listed, list) else [listed])
    names += (str(each["user_id"]) for each in gateway.pairing_store.list_approved(platform.value))
    return frozenset(people_in(" ".join(names)))
