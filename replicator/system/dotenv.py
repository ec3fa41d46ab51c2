"""Reads a home's .env for the few variables that we need. Values are never expanded or logged."""

import re
from pathlib import Path

from replicator.strategies.text.decoding import encoding_of

ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(?P<name>\w+)[ \t]*=[ \t]*
        (?:"(?P<double>(?:[^"\\]|\\.)*)" | '(?P<single>[^']*)' | (?P<bare>[^\r\n]*))""",
    re.MULTILINE | re.VERBOSE,
)


def read_dotenv(path: Path) -> dict[str, str]:
    """The variables in `path`; none if it is missing or unreadable."""
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    values = {}
    for match in ASSIGNMENT.finditer(data.decode(encoding_of(data), "replace")):
        if match["double"] is not None:
            value = re.sub(r'\\(["\\])', r"\1", match["double"])
        elif match["single"] is not None:
            value = match["single"]
        else:
            value = re.split(r"\s#", match["bare"], maxsplit=1)[0].strip()
        values[match["name"]] = value
    return values
