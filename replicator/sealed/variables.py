"""Finds which variables of a .env have a value, and adds the sealed ones that a live .env lacks."""

from replicator.strategies.text.decoding import encoding_of
from replicator.system.dotenv import Assignment, assignments


def filled_in(data: bytes) -> dict[str, str]:
    """By its name, the text that sets each variable that has a value."""
    last = {each.name: each for each in assignments(_text(data))}
    return {name: _setting_text(each) for name, each in last.items() if not _is_blank(each)}


def completed(live: bytes, sealed: bytes) -> bytes:
    """`live` with the variables of `sealed` that it lacks or leaves blank. A later line wins, so they go last."""
    text = _text(live)
    if not text.strip():
        return sealed
    present = filled_in(live)
    missing = [line for name, line in filled_in(sealed).items() if name not in present]
    if not missing:
        return live
    return "\n".join([text.removesuffix("\n"), *missing, ""]).encode("utf-8", "surrogateescape")


def _is_blank(assignment: Assignment) -> bool:
    """A template's `KEY= # your key here` is blank, although the parser may give the comment as its value."""
    return not assignment.value or _as_written(assignment).startswith("# ")


def _setting_text(assignment: Assignment) -> str:
    """The assignment up to its closing quote, or its whole line if the value has no quotes."""
    text, quote = assignment.text, _as_written(assignment)[:1]
    if quote not in ("'", '"'):
        return text
    # A comment may hold quotes too. The closing one is the first at which the parser has the whole value.
    for end, character in enumerate(text, 1):
        if character == quote and [each.value for each in assignments(text[:end])] == [assignment.value]:
            return text[:end]
    return text


def _as_written(assignment: Assignment) -> str:
    """All that follows the `=`."""
    return assignment.text.partition("=")[2].lstrip()


def _text(data: bytes) -> str:
    """Bytes that are not UTF-8 are kept, so that they can be written back."""
    encoding = encoding_of(data)
    return data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
