"""The settings as they are saved in the repo: the home's own file, without the address to ping, which is a secret."""

import json
import re

from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_yaml
from replicator.strategies.text.regex import regex

STAND_IN = "$HERMES_REPLICATOR_PING"
"""Takes the address's place, so that a rebuilt machine says that it lacks one."""

_VARIABLE = regex(r"\$(?:(\w+)|\{(\w+)\})")
_IN_A_COMMENT = regex(r"""(#.*\bping["']? *: *["']?)https?://[^\s"']+""")


def variable_in(value: str) -> str:
    """The name in `$NAME` or `${NAME}`. Empty for any other value."""
    match = _VARIABLE.fullmatch(value)
    return match[1] or match[2] if match else ""


def without_secrets(data: bytes) -> bytes:
    """A file that holds none is returned byte for byte. Raises `Unreadable`."""
    original = decode(data)
    text = _IN_A_COMMENT.sub(rf"\1{STAND_IN}", original)
    if re.search(r"^[^#\n]*ping", text, re.MULTILINE):
        text = _without_address(text)
    return data if text == original else text.encode()


def _without_address(text: str) -> str:
    values = load_yaml(text)
    match values:
        case {"tick": {"ping": str(address)}} if address and not variable_in(address):
            values["tick"]["ping"] = STAND_IN
            replaced = text.replace(address, STAND_IN)
            # An address with escapes, or on several lines, is not in the text as it is. Only the comments are lost.
            return replaced if _reads_as(replaced, values) else json.dumps(values, indent=2, default=str) + "\n"
    return text


def _reads_as(text: str, values: object) -> bool:
    try:
        return bool(load_yaml(text) == values)
    except Unreadable:
        return False
