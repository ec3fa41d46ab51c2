"""The variables of a .env, as the text that sets each."""

from replicator.strategies.text.decoding import encoding_of
from replicator.system.dotenv import ASSIGNMENT


def filled_in(data: bytes) -> dict[str, str]:
    """The assignment of each variable that has a value."""
    last = {match["name"]: match for match in ASSIGNMENT.finditer(_text(data))}
    return {name: each[0] for name, each in last.items() if each["double"] or each["single"] or _is_bare(each["bare"])}


def completed(live: bytes, sealed: bytes) -> bytes:
    """`live` with the variables of `sealed` that it lacks or leaves blank. A later line wins, so they go last."""
    present, text = filled_in(live), _text(live)
    if not text.strip():
        return sealed
    missing = [line for name, line in filled_in(sealed).items() if name not in present]
    if not missing:
        return live
    return "\n".join([text.removesuffix("\n"), *missing, ""]).encode("utf-8", "surrogateescape")


def _is_bare(text: str | None) -> bool:
    return bool(text and text.strip() and not text.startswith("# "))


def _text(data: bytes) -> str:
    encoding = encoding_of(data)
    return data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
