"""Facts of Hermes' holographic store. A unit is the hash of a fact's content, and no merge needs a person.

The live bytes are a text export of the database (see `text`), so nothing here touches SQLite.
"""

from ..interface import Strategy
from ..model import Choice, Context, Standing, Units
from ..sides import Projection, Sides, Verdict
from ..text.secrets import mask
from .text import Details, Fact, FactStore, read_facts, write_facts

_LABEL_LENGTH = 60


class FactsStrategy(Strategy):
    noun = ("fact", "facts")
    named_by_content = True

    def project(self, live: bytes, context: Context) -> Projection | None:
        store, facts = read_facts(live, context)
        return None if store is FactStore.UNUSED else Projection({fact.unit: fact.value for fact in facts.values()})

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        """The export to import. A plain table takes content alone, so it projects to `units` less their details."""
        facts = [Fact.read(value) for value in units.values()]
        if live is not None and read_facts(live, context).store is FactStore.PLAIN:
            return write_facts((Fact(fact.content) for fact in facts), FactStore.PLAIN)
        return write_facts(facts, FactStore.HERMES)

    def parse(self, stored: bytes, context: Context) -> Units:
        return {fact.unit: fact.value for fact in read_facts(stored, context).facts.values()}

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return write_facts(map(Fact.read, units.values()))

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [_merged(unit, *sides.of(unit), context) for unit in sides.names()]

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        local, remote = sides.local.get(unit), sides.remote.get(unit)
        if choice.value is None:
            return super().take(unit, choice, sides, context)
        # A version from a plain table says only that the fact should exist.
        value = _completed(remote or local or choice.value) if _is_bare(choice.value) else choice.value
        shared = value if choice.share else remote
        agreed = shared is not None and _completed(shared) == value
        home = local if local is not None and _is_bare(local) else value
        return Verdict(unit, home, shared, Standing.AGREED if agreed else Standing.OWN)

    def is_back(self, had: str, rebuilt: str) -> bool:
        """A plain table has no details to lose."""
        return _is_bare(had) or had == rebuilt

    def shows_choice(self, chosen: str | None, value: str | None) -> bool:
        """A fact takes the form of each home's table, so the values cannot be compared."""
        return True

    def label(self, unit: str, value: str) -> str:
        text = " ".join(mask(Fact.read(value).content).split())
        return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"

    def readable(self, value: str) -> str:
        content, details = Fact.read(value)
        if details is None:
            return f"{content}\n"
        tags = f"tags: {', '.join(sorted(details.tags))}\n" if details.tags else ""
        return f"{content}\ncategory: {details.category}\n{tags}trust: {details.trust}\n"


def _merged(unit: str, base: str | None, local: str | None, remote: str | None, context: Context) -> Verdict:
    if local == remote:
        return Verdict(unit, local, remote)
    if local is not None and remote is not None:
        return _merged_versions(unit, base, local, remote, context)
    if remote and _outlives(base, _completed(remote)):
        return Verdict(unit, _completed(remote), remote)
    if local is not None and _outlives(base, local):
        return Verdict(unit, local, _completed(local))
    return Verdict(unit, None, None)


def _merged_versions(unit: str, base: str | None, local: str, remote: str, context: Context) -> Verdict:
    """Both sides have the fact, with different details."""
    content, ours = Fact.read(local)
    if ours is None:
        # This home has a plain table, which can neither change details nor hold them.
        return Verdict(unit, local, remote)
    theirs = Fact.read(remote).details or Details()
    details = _merged_details(None if base is None else Fact.read(base).details, ours, theirs)
    if details == theirs:
        return Verdict(unit, Fact(content, details).value, remote)
    # A run that cannot send keeps the old base, so feedback that it took in would be counted again by the next.
    home = details if context.mode.sends else details._replace(trust=ours.trust)
    return Verdict(unit, Fact(content, home).value, Fact(content, details).value)


def _outlives(base: str | None, value: str) -> bool:
    """Whether a fact that the other side lacks is new or edited, rather than deleted there."""
    return base is None or not (_is_bare(base) or _is_bare(value) or base == value)


def _merged_details(base: Details | None, ours: Details, theirs: Details) -> Details:
    start = base or Details()
    category = ours.category if theirs.category == start.category else theirs.category
    tags = (ours.tags & theirs.tags) | ((ours.tags | theirs.tags) - start.tags)
    if ours.trust in (start.trust, theirs.trust):
        trust = theirs.trust
    elif theirs.trust == start.trust:
        trust = ours.trust
    elif base is None:
        # The two may share part of their history, so adding them up could count feedback twice.
        trust = max(theirs.trust, ours.trust, key=lambda score: abs(score - start.trust))
    else:
        trust = min(1.0, max(0.0, round(ours.trust + theirs.trust - base.trust, 4))) + 0.0
    return Details(category, tags, trust)


def _is_bare(value: str) -> bool:
    return Fact.read(value).details is None


def _completed(value: str) -> str:
    """The fact as Hermes would store it: with default details if it has none."""
    return Fact(Fact.read(value).content, Details()).value if _is_bare(value) else value
