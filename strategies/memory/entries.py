"""The format of MEMORY.md and USER.md. What `joined` writes, Hermes reads back as the very same entries."""

import hashlib
import re
import unicodedata

from ..model import Units
from ..text.regex import regex

DELIMITER = "\n§\n"
OWN_PREFIX = "[local]"

_DELIMITER_LINE = regex(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)


def split(text: str) -> dict[str, str]:
    """The entries by name, in order. Of two with one name the first is kept, as in Hermes."""
    entries: dict[str, str] = {}
    # Hermes blocks an entry that holds a byte order mark, which joining files by hand leaves in the middle.
    for part in _DELIMITER_LINE.split(text.replace("\ufeff", "")):
        if entry := part.strip():
            entries.setdefault(name_of(entry), entry)
    return entries


def joined(units: Units) -> str:
    return DELIMITER.join(units.values())


def usage(units: Units) -> int:
    """The characters that Hermes counts against the limit."""
    return len(joined(units))


def name_of(entry: str) -> str:
    """An entry's identity. Unicode form and spacing within a line do not count; case and indentation do."""
    lines = unicodedata.normalize("NFC", entry).strip().split("\n")
    normal = "\n".join(line.rstrip().removesuffix(line.strip()) + " ".join(line.split()) for line in lines)
    return hashlib.sha256(normal.encode()).hexdigest()[:16]


def is_own(entry: str) -> bool:
    return entry.lower().startswith(OWN_PREFIX)
