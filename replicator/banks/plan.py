"""Decides what a snapshot keeps and what a restore sends. Pure.

A unit leaves the snapshot only if this very bank was seen to hold it. So a bank that is new, empty or half restored
erases nothing, and a deletion by the user still spreads.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from replicator.banks.content import Content, Key, Row, UnitKind, digest, facts_of, rows_of, units, without_loose_ends

_FEW = 3
_MANY = 10


class Agreed(NamedTuple):
    """The digests of a unit when it last stood for the same thing on both sides. An import may respell it."""

    live: str
    stored: str
    created_at: str
    """Of a stored document: tells its later versions from another document with its id."""

    @classmethod
    def on(cls, live: Row, stored: Row) -> "Agreed":
        return cls(digest(live), digest(stored), str(stored.get("created_at")))


Base = Mapping[Key, Agreed]


class Saving(NamedTuple):
    content: Content
    base: Base
    kept: int
    """Documents that stay in the snapshot although the server lacks them or is behind, and never had them."""
    vanished: int
    """Documents that stay in the snapshot because too many were deleted at once."""


class Restoring(NamedTuple):
    missing: Content
    newer: Content
    """Documents that the server has in an older version, with the observations that rest on them."""


def set_aside(stored: Content, live: Content, base: Base) -> Content:
    """`stored`, with another id for each document that can neither replace the live one nor yield to it.

    Hermes names a document after its session, so a session that outlives its server starts the document again.
    """
    renamed = {
        key.name: f"{key.name}~kept-{digest([row.get('created_at'), row.get('original_text')], 8)}"
        for key, row in stored.items()
        if key.kind is UnitKind.DOCUMENT and key in live and _are_rivals(key, stored, live, base)
    }
    result: dict[Key, Row] = {}
    for key, row in stored.items():
        field = "id" if key.kind is UnitKind.DOCUMENT else "document_id"
        result |= units(key.kind, [row | {field: renamed[row[field]]}]) if row.get(field) in renamed else {key: row}
    return result


def plan_saving(stored: Content, live: Content, base: Base, held: Collection[Key], allow_deletes: bool) -> Saving:
    """The next snapshot. A `held` unit stays as it is stored."""
    outdated = superseded(stored, live)
    content = {key: row for key, row in stored.items() if key not in outdated}
    known = {key: base[key] for key in base if key in content}
    absent = content.keys() - live.keys()
    deleted = absent if allow_deletes else {key for key in absent if _was_held(key, stored, base)}
    behind = set() if allow_deletes else {key for key in live if _is_behind(key, stored, live, base)}

    agreed = dict(known)
    for key in live.keys() - behind - set(held):
        if key not in stored or base.get(key) != Agreed.on(live[key], stored[key]):
            content[key], agreed[key] = live[key], Agreed.on(live[key], live[key])

    kept = _memories(absent - deleted) + len(behind)
    if not allow_deletes and _too_many(_memories(deleted), _memories(known), _memories(live.keys())):
        # New documents stay out of the base, or enough of them would make the loss look small.
        return Saving(without_loose_ends(content), {key: agreed[key] for key in known}, kept, _memories(deleted))
    content = without_loose_ends({key: row for key, row in content.items() if key not in deleted})
    return Saving(content, {key: agreed[key] for key in agreed if key in content}, kept, 0)


def plan_restoring(stored: Content, live: Content, base: Base) -> Restoring:
    missing = {key: row for key, row in stored.items() if key not in live and key.kind is not UnitKind.LISTED}
    newer = {key: stored[key] for key in live if _is_behind(key, stored, live, base)}
    observations = {key: row for key, row in stored.items() if key.kind is UnitKind.OBSERVATION}
    return Restoring(without_loose_ends(missing), without_loose_ends(newer | observations) if newer else {})


def agree(stored: Content, live: Content, sent: Collection[Key], base: Base) -> Base:
    """The base after a restore: what both sides hold alike, and what was `sent` and has not been rewritten since."""
    agreed = dict(base)
    for key in stored.keys() & live.keys():
        if stored[key] == live[key] or (key in sent and _same_text(stored[key], live[key])):
            agreed[key] = Agreed.on(live[key], stored[key])
    return agreed


def superseded(stored: Content, live: Content) -> set[Key]:
    """Listed memories that the server now exports in full, and observations whose facts it has consolidated anew."""
    observations = rows_of(live, UnitKind.OBSERVATION)
    texts = {row["text"] for row in (*facts_of(live), *observations)}
    consolidated = {source for row in observations for source in row["sources"]}
    return {
        key
        for key in stored.keys() - live.keys()
        if (key.kind is UnitKind.LISTED and stored[key]["text"] in texts)
        or (key.kind is UnitKind.OBSERVATION and consolidated.issuperset(stored[key]["sources"]))
    }


def _was_held(key: Key, stored: Content, base: Base) -> bool:
    """Whether this bank once held the stored version."""
    return key in base and base[key].stored == digest(stored[key])


def _are_rivals(key: Key, stored: Content, live: Content, base: Base) -> bool:
    ours, theirs, agreed = stored[key], live[key], base.get(key)
    if _unrelated(ours, theirs):
        return agreed is None or agreed.created_at != str(ours.get("created_at"))
    # An older version may be replaced only if the repo has all that it says.
    in_history = agreed is not None and agreed.live == digest(theirs)
    return _is_behind(key, stored, live, base) and not in_history and not _texts(theirs) <= _texts(ours)


def _is_behind(key: Key, stored: Content, live: Content, base: Base) -> bool:
    if key.kind is not UnitKind.DOCUMENT or key not in stored or _same_text(stored[key], live[key]):
        return False
    ours, theirs = _last_change(stored[key]), _last_change(live[key])
    return (
        bool(theirs) and theirs < ours and not _unrelated(stored[key], live[key]) and not _was_held(key, stored, base)
    )


def _same_text(one: Row, other: Row) -> bool:
    """A server may be set to keep no source text, and then the facts are all there is."""
    if one.get("original_text") or other.get("original_text"):
        return one.get("original_text") == other.get("original_text")
    return _texts(one) == _texts(other)


def _texts(document: Row) -> set[str]:
    return {fact["text"] for fact in document.get("facts", ())}


def _unrelated(one: Row, other: Row) -> bool:
    """A document keeps its creation time through edits and restores."""
    return one.get("created_at") != other.get("created_at") and not _same_text(one, other)


def _last_change(document: Row) -> str:
    return max((str(fact.get("created_at", "")).removesuffix("Z") for fact in document["facts"]), default="")


def _memories(keys: Collection[Key]) -> int:
    return sum(key.kind in (UnitKind.DOCUMENT, UnitKind.LISTED) for key in keys)


def _too_many(lost: int, had: int, has: int) -> bool:
    return lost > 0 and (not has or lost == had >= _FEW or (lost >= _MANY and lost * 3 > had))
