"""Looks up the few values of Hermes' config.yaml that say where its prompt and its gateway are."""

import re
from typing import Any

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
