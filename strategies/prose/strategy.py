"""SOUL.md and AGENTS.md: one unit each, merged by line.

A factory default, a blank file and the digest block say nothing of the user's, so they never leave a home.
"""

import hashlib

from ..interface import Strategy
from ..model import WHOLE, Context, Standing, Units, Unreadable
from ..sides import Projection, Sides, Verdict, one_sided
from ..text.decoding import decode, encoding_of
from ..text.matching import edits
from ..text.merge import Clash, merge_text
from ..text.validity import refuse_conflict_markers
from .block import appended, find_block, line_end_of, without_block

# SHA-256 of the stripped text: the default of 0.13 to 0.19, two older installer templates, a later default,
# and that one as the Windows installer writes it.
_DEFAULT_SOULS = (
    "2765a846e1bb371d78d3b93b403dfb0f8d1ba1a9895edb5f608367abfe81194d",
    "82fa3438d86f8b95c6e96be89d853c8b561b3e6973ed61c90e70e0231dd24a7e",
    "6bc146a50e8fe3bd555e89a77e93af1f781cece8cf549f0d7a02ee2389811c72",
    "36c1f5a2e92cd1d018311eaf4c8f1e8886672eae78212e033c681d0e3d5d506f",
    "731f9a403cdc6a5c5c0e5c956a9238f54dae8b6e253bc29f9e47efb38eb6081a",
)


class _ProseStrategy(Strategy):
    one_unit = True
    may_be_kept = True
    name: str

    def project(self, live: bytes, context: Context) -> Projection | None:
        units = self.parse(live, context)
        return Projection(units) if units else None

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        text = self._with_local_part(units.get(WHOLE, ""), live or b"")
        newline = line_end_of(live.decode(encoding_of(live), "replace")) if live else "\n"
        return text.replace("\n", newline).encode()

    def parse(self, stored: bytes, context: Context) -> Units:
        text = self._users_text(decode(stored))
        if not text.strip():
            return {}
        refuse_conflict_markers(text.encode())
        return {WHOLE: text}

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return units.get(WHOLE, "").encode()

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [one_sided(unit, *sides.of(unit)) or self._both_changed(unit, sides, context) for unit in sides.names()]

    def label(self, unit: str, value: str) -> str:
        return self.name

    def draft(self, unit: str, value: str) -> str:
        return value

    def from_draft(self, unit: str, written: bytes, old: str | None, context: Context) -> str:
        units = self.parse(written, context)
        if not units:
            raise Unreadable("it has no text of your own")
        return units[unit]

    def _both_changed(self, unit: str, sides: Sides, context: Context) -> Verdict:
        base, local, remote = sides.of(unit)
        if local is None or remote is None:
            edited = local or remote
            return Verdict(unit, edited, edited, reason="one side deleted it and the other edited it; the edit stays")
        try:
            merged = merge_text(self.name, base.encode() if base else None, local.encode(), remote.encode(), context)
        except Clash as clash:
            return sides.stay(unit, Standing.CONFLICT, clash.reason)
        text = self._users_text(decode(merged))
        if not text.strip():
            return sides.stay(unit, Standing.CONFLICT, "together, the two sides' changes remove all of your text")
        return Verdict(unit, text, text)

    def _users_text(self, text: str) -> str:
        return text

    def _with_local_part(self, text: str, live: bytes) -> str:
        return text


class SoulStrategy(_ProseStrategy):
    name = "SOUL.md"
    noun = (name, f"{name} files")

    def _users_text(self, text: str) -> str:
        return "" if hashlib.sha256(text.strip().encode()).hexdigest() in _DEFAULT_SOULS else text


class AgentsStrategy(_ProseStrategy):
    name = "AGENTS.md"
    noun = (name, f"{name} files")

    def _users_text(self, text: str) -> str:
        return without_block(text).lstrip("\ufeff")

    def _with_local_part(self, text: str, live: bytes) -> str:
        """`text` with the live file's block, between the lines that surround it now."""
        current = decode(live)
        span = find_block(current)
        if span is None:
            return text
        old = without_block(current)
        if old == text:
            return current
        block = current[span[0] : span[1]]
        lines = text.split("\n")
        if old[span[0] :].strip():
            place = _new_place(old.count("\n", 0, span[0]), old.split("\n"), lines)
            if place < len(lines):
                return "\n".join([*lines[:place], block, *lines[place:]])
        return appended(text, block)


def _new_place(place: int, old: list[str], new: list[str]) -> int:
    """Where the gap before line `place` of `old` is in `new`."""
    earlier = [edit for edit in edits(old, new) if edit.start < place]
    return earlier[-1].new_end + max(0, place - earlier[-1].end) if earlier else place
