"""Decides what a snapshot keeps and what a restore sends, from plain values alone.

Three things are compared: `stored` is the snapshot in the repo, `live` is the bank on the server, and `base` says which
units the two last agreed on. A unit leaves the snapshot only if the base shows that this very bank once had it. So a
bank that is new, empty or half restored erases nothing, and a deletion by the user still spreads.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from replicator.banks.content import Content, Key, Row, UnitKind, digest, facts_of, rows_of, units, without_loose_ends

_FEW = 3
_MANY = 10


class Agreed(NamedTuple):
    """A unit's digest on each side when the two last agreed. They can differ, as an import rewrites some fields."""

    live: str
    stored: str
    created_at: str
    """When the stored document was created. This tells its later versions from another document with the same id."""

    @classmethod
    def on(cls, live: Row, stored: Row) -> "Agreed":
        return cls(digest(live), digest(stored), str(stored.get("created_at")))


Base = Mapping[Key, Agreed]


class Saving(NamedTuple):
    content: Content
    base: Base
    kept: int
    """Documents that stay in the snapshot because the server never had them, or has only an older version."""
    vanished: int
    """Documents that stay in the snapshot because too many were deleted at once."""


class Restoring(NamedTuple):
    missing: Content
    newer: Content
    """Documents that the server has in an older version, with the observations that rest on them."""


def set_aside(stored: Content, live: Content, base: Base) -> Content:
    """`stored`, with a new id for each document that must be kept beside the live one of the same id.

    Hermes names a document after its session. So when a session goes on after its server was replaced, the new server
    gets a different document under the old id.
    """
    new_ids = {
        key.name: f"{key.name}~kept-{digest([row.get('created_at'), row.get('original_text')], 8)}"
        for key, row in stored.items()
        if key.kind is UnitKind.DOCUMENT and key in live and _must_keep_both(key, stored, live, base)
    }
    result: dict[Key, Row] = {}
    for key, row in stored.items():
        # The rows that belong to a document follow it to its new id, which changes their keys too.
        field = "id" if key.kind is UnitKind.DOCUMENT else "document_id"
        if row.get(field) in new_ids:
            result |= units(key.kind, [row | {field: new_ids[row[field]]}])
        else:
            result[key] = row
    return result


def plan_saving(stored: Content, live: Content, base: Base, held: Collection[Key], allow_deletes: bool) -> Saving:
    """The next snapshot. A `held` unit stays as it is stored."""
    carried = _without(stored, superseded(stored, live))
    old_base = _among(base, carried)
    absent = carried.keys() - live.keys()
    behind: set[Key] = set()
    if allow_deletes:
        # The user takes the server as it is, whatever it lacks.
        deleted = absent
    else:
        deleted = {key for key in absent if _server_once_had(key, stored, base)}
        behind = _behind(stored, live, base)

    content, new_base = dict(carried), dict(old_base)
    for key in live.keys() - behind - set(held):
        # After a restore the server words a unit a little differently. That alone is no reason to save it again.
        unchanged = key in stored and base.get(key) == Agreed.on(live[key], stored[key])
        if not unchanged:
            content[key] = live[key]
            new_base[key] = Agreed.on(live[key], live[key])

    kept = _memories(absent - deleted) + len(behind)
    lost = _memories(deleted)
    if not allow_deletes and _is_mass_loss(lost, had=_memories(old_base), has=_memories(live)):
        # Nothing is deleted. New documents are saved but stay out of the base, or in time they would make the same
        # loss look small.
        return Saving(without_loose_ends(content), _among(new_base, old_base), kept, vanished=lost)
    remaining = without_loose_ends(_without(content, deleted))
    return Saving(remaining, _among(new_base, remaining), kept, vanished=0)


def plan_restoring(stored: Content, live: Content, base: Base) -> Restoring:
    missing = {key: row for key, row in stored.items() if key not in live and key.kind is not UnitKind.LISTED}
    newer = {key: stored[key] for key in _behind(stored, live, base)}
    if newer:
        # The observations that rest on these documents go with them. `without_loose_ends` drops the others.
        newer |= {key: row for key, row in stored.items() if key.kind is UnitKind.OBSERVATION}
    return Restoring(without_loose_ends(missing), without_loose_ends(newer))


def agree(stored: Content, live: Content, sent: Collection[Key], base: Base) -> Base:
    """The base after a restore: what both sides hold alike, and what was `sent` and has not been rewritten since."""
    agreed = dict(base)
    for key in stored.keys() & live.keys():
        if stored[key] == live[key] or (key in sent and _same_text(stored[key], live[key])):
            agreed[key] = Agreed.on(live[key], stored[key])
    return agreed


def superseded(stored: Content, live: Content) -> set[Key]:
    """The stored units that the server has in another form, so that their absence is no deletion.

    These are listed memories that it exports in full, and observations whose facts it has consolidated anew.
    """
    observations = rows_of(live, UnitKind.OBSERVATION)
    texts = {row["text"] for row in (*facts_of(live), *observations)}
    consolidated = {source for row in observations for source in row["sources"]}
    return {
        key
        for key in stored.keys() - live.keys()
        if (key.kind is UnitKind.LISTED and stored[key]["text"] in texts)
        or (key.kind is UnitKind.OBSERVATION and consolidated.issuperset(stored[key]["sources"]))
    }


def _server_once_had(key: Key, stored: Content, base: Base) -> bool:
    """Whether this bank once had the very version that is stored."""
    return key in base and base[key].stored == digest(stored[key])


def _must_keep_both(key: Key, stored: Content, live: Content, base: Base) -> bool:
    """Whether replacing either side's document with the other's would lose something."""
    ours, theirs, agreed = stored[key], live[key], base.get(key)
    if _unrelated(ours, theirs):
        # If this bank once had the stored document, then someone replaced it there on purpose.
        was_replaced = agreed is not None and agreed.created_at == str(ours.get("created_at"))
        return not was_replaced
    if not _is_behind(key, stored, live, base):
        return False
    # The server has an older version. That may be replaced only if the repo has all that it says.
    in_history = agreed is not None and agreed.live == digest(theirs)
    return not in_history and not _texts(theirs) <= _texts(ours)


def _behind(stored: Content, live: Content, base: Base) -> set[Key]:
    return {key for key in live if _is_behind(key, stored, live, base)}


def _is_behind(key: Key, stored: Content, live: Content, base: Base) -> bool:
    """Whether the server has an older version of a stored document, as after it was put back from an old dump."""
    if key.kind is not UnitKind.DOCUMENT or key not in stored:
        return False
    ours, theirs = stored[key], live[key]
    if _same_text(ours, theirs) or _unrelated(ours, theirs):
        return False
    changed_there = _last_change(theirs)
    is_older = bool(changed_there) and changed_there < _last_change(ours)
    # If this bank once had the stored version, its newest facts were removed there. That is an edit.
    return is_older and not _server_once_had(key, stored, base)


def _same_text(one: Row, other: Row) -> bool:
    """Compares the source texts, or the facts if the server is set to keep no source text."""
    if one.get("original_text") or other.get("original_text"):
        return one.get("original_text") == other.get("original_text")
    return _texts(one) == _texts(other)


def _texts(document: Row) -> set[str]:
    return {fact["text"] for fact in document.get("facts", ())}


def _unrelated(one: Row, other: Row) -> bool:
    """Whether two documents only share an id. One document keeps its creation time through edits and restores."""
    return one.get("created_at") != other.get("created_at") and not _same_text(one, other)


def _last_change(document: Row) -> str:
    """When its newest fact was made, as text that sorts by time. Empty if that is not known."""
    return max((str(fact.get("created_at", "")).removesuffix("Z") for fact in document["facts"]), default="")


def _memories(keys: Collection[Key]) -> int:
    """How many of the units are documents, or the listed memories that an old server gives in their place."""
    return sum(key.kind in (UnitKind.DOCUMENT, UnitKind.LISTED) for key in keys)


def _is_mass_loss(lost: int, *, had: int, has: int) -> bool:
    """Whether so much is gone that an accident is likelier than a deletion by the user."""
    if not lost:
        return False
    bank_is_empty = not has
    all_are_gone = lost == had and lost >= _FEW
    over_a_third = lost >= _MANY and lost * 3 > had
    return bank_is_empty or all_are_gone or over_a_third


def _without(content: Content, keys: Collection[Key]) -> Content:
    return {key: row for key, row in content.items() if key not in keys}


def _among(base: Base, keys: Collection[Key]) -> Base:
    return {key: agreed for key, agreed in base.items() if key in keys}
