"""The strategy for MEMORY.md and USER.md. A unit is an entry, named by the hash of its text.

`entries` has the file's format, `merge` the verdicts, `room` what fits the limit, and `rewording` which new entry
took the place of which old one. `skill` words the entries that wait, for the agent.
"""

from collections.abc import Collection

from ..config.strategy import setting_of
from ..interface import Accident, Strategy
from ..model import Choice, Context, Standing, Units
from ..sides import Projection, Sides, Verdict
from ..text.decoding import decode
from ..text.secrets import mask
from ..text.validity import refuse_conflict_markers
from . import merge
from .entries import OWN_PREFIX, is_own, joined, name_of, split, usage
from .loss import cut_off, is_condensed
from .one_machine import is_about_one_machine
from .rewording import alike_pairs, rewordings
from .room import intake, limit_for

_EXCERPT = 48
_LIMITS = {"MEMORY.md": ("memory_char_limit", 2200), "USER.md": ("user_char_limit", 1375)}
"""By file: the key under `memory` in the config, and Hermes' default."""
_SWITCHES = {"MEMORY.md": "memory_enabled", "USER.md": "user_profile_enabled"}


class MemoryStrategy(Strategy):
    noun = ("memory", "memories")
    named_by_content = True
    shrinks_by_design = True  # The agent condenses its memory whenever it is full.

    def project(self, live: bytes, context: Context) -> Projection:
        return Projection(self.parse(live, context))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return joined(units).encode()

    def parse(self, stored: bytes, context: Context) -> Units:
        units = split(decode(stored))
        refuse_conflict_markers(stored)
        # Stripping an entry can move an indented conflict marker to the start of its line. The file that we would
        # write must be one that we can read again.
        refuse_conflict_markers(joined(units).encode())
        return units

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return joined(units).encode()

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return merge.merge(sides, context)

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        """A chosen entry may fill the home to its limit, not past it. A `[local]` entry is never shared."""
        own = choice.value is not None and is_own(choice.value)
        verdict = super().take(unit, choice._replace(share=choice.share and not own), sides, context)
        if choice.value is None:
            return verdict
        if unit not in sides.local:
            room = intake(sides.local, {unit: choice.value}, {}, (), context.char_limit, now=usage(sides.local))
            if room.waiting:
                return room.wait(unit, choice.value, sides)._replace(shared=verdict.shared)
        return verdict._replace(standing=Standing.OWN if own or verdict.shared is None else Standing.AGREED)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        return merge.restore(sides, context)

    def limit(self, path: str, config: Units) -> int:
        """Hermes' default stands in for an unusable value."""
        key, default = _LIMITS[path.rpartition("/")[2]]
        value = setting_of(config, "memory", key)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return int(value) if is_number and 0 <= value < float("inf") else default

    def limit_setting(self, path: str) -> str:
        key, _ = _LIMITS[path.rpartition("/")[2]]
        return f"memory.{key}"

    def is_read(self, path: str, config: Units) -> bool:
        return setting_of(config, "memory", _SWITCHES[path.rpartition("/")[2]]) is not False

    def limit_for(self, used: int) -> int:
        return limit_for(used)

    def usage(self, units: Units) -> int:
        return usage(units)

    def same_content(self, one: str, other: str) -> bool:
        return True  # The name is the content. Two values under it differ only in spacing.

    def is_back(self, had: str, rebuilt: str) -> bool:
        return self.same_content(had, rebuilt)

    def was_reworked(self, base: Units, side: Units) -> bool:
        return is_condensed(base, side)

    def accident(self, sides: Sides, outgoing: Collection[str], context: Context, wiped: bool) -> Accident | None:
        return cut_off(sides)

    def is_own(self, unit: str, values: tuple[str | None, ...], context: Context) -> bool:
        return any(is_own(text) for text in values if text)

    def seems_own(self, value: str) -> bool:
        return not is_own(value) and is_about_one_machine(value)

    def marked_own(self, value: str) -> tuple[str, str]:
        text = value if is_own(value) else f"{OWN_PREFIX} {value}"
        return name_of(text), text

    def rewordings(self, old: Units, new: Units) -> dict[str, str]:
        gone, added = [unit for unit in old if unit not in new], [unit for unit in new if unit not in old]
        return rewordings(old, new, gone, added)

    def alike(self, units: Units) -> list[tuple[str, str]]:
        return alike_pairs(units)

    def label(self, unit: str, value: str) -> str:
        # Masked before it is cut, since half a secret is no longer recognised.
        words = " ".join("".join(c if c.isprintable() else " " for c in mask(value)).split())
        return words if len(words) <= _EXCERPT else words[: _EXCERPT - 1].rstrip() + "…"
