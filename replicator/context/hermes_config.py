"""Looks up the few values of Hermes' config.yaml that say where its prompt and its gateway are, and its time zone."""

import re
from datetime import tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from replicator.home import Home
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_yaml
from replicator.system.errors import UNCHANGED, ReplicatorError


class HermesConfig:
    def __init__(self, home: Home) -> None:
        self._home = home
        path = home.root / "config.yaml"
        try:
            self._values: Any = load_yaml(decode(path.read_bytes()))
        except FileNotFoundError:
            self._values = None
        except Unreadable as error:
            raise ReplicatorError(
                f"{path}: {error}", hint="correct the file and run again", state=UNCHANGED, kind="config"
            ) from None

    def text(self, key: str) -> str:
        """The value at a dotted key, with `${NAME}` filled in as Hermes does; empty if there is none."""
        value = self._values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        text = str(value).strip() if isinstance(value, str | int) else ""
        return re.sub(r"\$\{(\w+)\}", lambda match: self._home.secret(match[1]) or match[0], text)


class AgentZone(NamedTuple):
    zone: tzinfo | None = None
    """`None` is this machine's."""
    warning: str = ""


def agent_zone(home: Home) -> AgentZone:
    """The time zone in which Hermes tells the agent the time."""
    try:
        name = (home.secret("HERMES_TIMEZONE") or "").strip() or HermesConfig(home).text("timezone")
    except ReplicatorError:
        return AgentZone()  # Hermes too goes by the machine while it cannot read its config.
    try:
        return AgentZone(ZoneInfo(name) if name else None)
    except (KeyError, ValueError, OSError):
        fix = "correct timezone in config.yaml, or install the package tzdata"
        return AgentZone(warning=f"the time zone {name} is not known here, so times are this machine's; {fix}")
