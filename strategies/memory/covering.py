"""When two machines reword one entry, and one wording has all that the other says, the fuller one is enough.

Nothing is composed: the wording that stays is one that an agent wrote. Nothing is dropped: each sentence of the
other wording stands in it word for word. In any doubt both stay.
"""

from ..model import Standing, Units
from ..sides import Sides
from ..text.regex import regex
from .entries import is_own
from .rewording import rewordings

_SENTENCE_END = regex(r"[.;](?:\s+|$)|[。；\n]")
_GOES_ON = (", ", " (", "，", "（")


def covered_wordings(sides: Sides) -> dict[str, str]:
    """Each new wording, of either side, that the other side's makes needless, with that fuller one."""
    gone = [unit for unit in sides.base if unit not in sides.local and unit not in sides.remote]
    ours = _new_wordings(sides, sides.local, sides.remote, gone)
    theirs = _new_wordings(sides, sides.remote, sides.local, gone)
    covered = {}
    for old in (unit for unit in gone if unit in ours and unit in theirs):
        base, local, remote = sides.base[old], sides.local[ours[old]], sides.remote[theirs[old]]
        if _covers(remote, local, base):
            covered[ours[old]] = theirs[old]
        elif _covers(local, remote, base):
            covered[theirs[old]] = ours[old]
    return covered


def _new_wordings(sides: Sides, side: Units, other: Units, gone: list[str]) -> dict[str, str]:
    """For entries that are `gone`, the new wording that only this side has. One that is held or apart is none."""
    added = [
        unit
        for unit, text in side.items()
        if not (unit in sides.base or unit in other or unit in sides.fixed or is_own(text))
        and sides.before.get(unit) in (None, Standing.WAITING)
    ]
    return {old: new for new, old in rewordings(sides.base, side, gone, added).items()}


def _covers(fuller: str, other: str, base: str) -> bool:
    """Whether `fuller` has every sentence of `other`, in order, and none that `other` took out of `base`."""
    needed, full = _sentences(other), _sentences(fuller)
    if any(sentence in full for sentence in _sentences(base) if sentence not in needed):
        return False
    rest = iter(full)
    return bool(needed) and all(any(_says(each, sentence) for each in rest) for sentence in needed)


def _says(sentence: str, shorter: str) -> bool:
    return sentence == shorter or sentence.startswith(tuple(shorter + mark for mark in _GOES_ON))


def _sentences(entry: str) -> list[str]:
    return [" ".join(part.split()) for part in _SENTENCE_END.split(entry) if part.strip()]
