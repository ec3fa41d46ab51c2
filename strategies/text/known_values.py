"""Finds the exact values that a home keeps as credentials, whatever their format, in any text.

Which values those are is fixed for the length of a command, as the table of formats is. They are set once, in
`in_force`, and not handed from call to call, so that no judgement and no printed line can be made without them.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property

_SHORTEST_ANYWHERE = 16


class KnownValue:
    """Its `repr` shows nothing of the value."""

    def __init__(self, value: str, name: str, where: str) -> None:
        self.value, self.name, self.where = value, name, where
        self.is_released = False
        """Whether this is the very value that was meant, should the fleet allow its name."""
        self.in_config = ""
        """The fingerprint of the config's secret that it is part of, if any."""

    @property
    def title(self) -> str:
        return f"{self.name} in {self.where}"

    @cached_property
    def fingerprint(self) -> str:
        """Made from the name alone. It is printed and may enter the repo, and a password's hash can be guessed."""
        import hashlib

        return hashlib.sha256(ascii(("known value", self.name)).encode()).hexdigest()[:12]

    @cached_property
    def pattern(self) -> bytes:
        """The value as it is, in a URL, and in the strings of JSON, YAML and the shell."""
        pattern = b"".join(map(_spellings, self.value))
        if len(self.value) >= _SHORTEST_ANYWHERE or not self.value.isascii():
            return pattern
        # A short word or number also occurs inside longer ones, by chance.
        if self.value.isdigit():
            return rb"(?:(?<![0-9])|(?<=%[0-9A-F]{2}))" + pattern + rb"(?![0-9])"
        return pattern + rb"(?![a-z])" if self.value.isalpha() and self.value.islower() else pattern

    @property
    def wide_pattern(self) -> bytes:
        """The value in UTF-16 or UTF-32. A search needs none, since it can drop the NULs."""
        return rb"\x00{1,3}".join(map(_spellings, self.value))

    @cached_property
    def _sign(self) -> bytes:
        """The longest part that every spelling has."""
        runs: list[str] = re.findall(r"[A-Za-z0-9]*", self.value)
        return max(runs, key=len).encode()

    def places_in(self, text: bytes) -> Iterator[tuple[int, int]]:
        if self._sign in text:
            yield from (match.span() for match in re.finditer(self.pattern, text))


in_force: ContextVar[Callable[[], Sequence[KnownValue]]] = ContextVar("known_values", default=tuple)
"""Gives the values of the home in hand. It is a function, so that a run which needs none reads none."""


def _spellings(character: str) -> bytes:
    """A pattern for one character."""
    raw = character.encode("utf-8", "surrogatepass")
    if raw.isalnum():
        return raw
    in_url = "".join(f"%{byte:02x}" for byte in raw)
    wide = character.encode("utf-16-be", "surrogatepass").hex()
    in_json = "".join(rf"\\{{1,2}}u{wide[start : start + 4]}" for start in range(0, len(wide), 4))
    others = {" ": r"|\+|\\?\r?\n {1,80}", "'": "|''", "\n": r"|\r\n|\\{1,2}n", "\t": r"|\\{1,2}t"}.get(character, "")
    plain = rb"\\{1,4}" if character == "\\" else rb"\\{0,3}" + re.escape(raw)
    # The encoded forms come first, since `%` is also the start of its own.
    return b"(?:" + f"(?i:{in_url}|{in_json}){others}|".encode() + plain + b")"
