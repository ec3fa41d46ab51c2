"""Tells a memory that the agent has condensed from one that was cut off or wiped."""

from ..interface import Accident
from ..model import Standing, Units
from ..sides import Sides
from ..text.regex import regex
from .entries import usage

_WORD = regex(r"([a-z]{3,})|(?=([^\W\x00-\x7f]{2}))")
"""In a script without spaces, any two letters in a row stand for a word."""


def is_condensed(base: Units, side: Units) -> bool:
    """Whether the entries that went have made way for new ones: of some length, or made of the old ones' words."""
    gone = [text for unit, text in base.items() if unit not in side]
    new = [text for unit, text in side.items() if unit not in base and not any(old.startswith(text) for old in gone)]
    old_text, new_text = " ".join(gone), " ".join(new)
    if not new_text:
        return False
    words = _words(new_text)
    reused = len(words & _words(old_text)) / max(len(words), 1)
    if reused >= 1 / 2:
        return 25 * len(new_text) >= len(old_text)
    # One entry about something else is what an agent adds to a memory that was wiped.
    is_a_rewrite = len(new) > 1 or reused >= 1 / 5
    return is_a_rewrite and 4 * len(new_text) >= len(old_text)


def cut_off(sides: Sides) -> Accident | None:
    """A file that ends in the middle of an entry, as a full disk or a killed write leaves it."""
    order = list(sides.base)
    gone = {unit: text for unit, text in sides.base.items() if unit not in sides.local}
    for fragment in (unit for unit in sides.local if unit not in sides.base):
        for unit in (unit for unit, text in gone.items() if text.startswith(sides.local[fragment])):
            after = order[order.index(unit) + 1 :]
            # An agent shortens an entry too, but not together with the loss of all that follows it.
            takes_much = bool(after) or 2 * usage(sides.local) < usage(sides.base)
            if sides.before.get(fragment) is Standing.HELD or (takes_much and all(later in gone for later in after)):
                seen = f"it is cut off after {usage(sides.local):,} of {usage(sides.base):,} characters"
                return Accident({fragment, unit, *gone.keys() & after}, seen)
    return None


def _words(text: str) -> set[str]:
    return {word or pair for word, pair in _WORD.findall(text.casefold())}
