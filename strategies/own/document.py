"""What all own documents share. The remote side of one is its copy in the instance's folder."""

from ..interface import Strategy
from ..model import Choice, Context
from ..sides import Sides, Verdict


class OwnDocumentStrategy(Strategy):
    """A backup and no merge: the saved copy follows the home, and no other instance receives it."""

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [_backed_up(unit, sides, context) for unit in sides.names()]

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        return Verdict(unit, choice.value, choice.value)

    def is_own(self, unit: str, values: tuple[str | None, ...], context: Context) -> bool:
        return True


def _backed_up(unit: str, sides: Sides, context: Context) -> Verdict:
    base, local, saved = sides.of(unit)
    if local is None and base is None:
        # It was saved under this name, and this home never had it. A home that has lost the name gets none of it.
        return Verdict(unit, saved if context.instance else None, saved)
    return Verdict(unit, local, local)
