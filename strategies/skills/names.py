"""The name that a skill gives itself. Hermes finds it by that one, as well as by its folder."""

import re

from ..blobs import blob_of, is_file
from ..interface import Contents
from ..model import Unreadable
from ..text.decoding import decode


def declared_name(skill_md: bytes, *, nested: bool = False) -> str:
    """The `name:` in the front matter, which need not be valid YAML. Empty if there is none.

    Hermes loads a skill by the one at the top level, but its manifest has the first one, even if that is `nested`.
    """
    indent = r"\s*" if nested else ""
    head = skill_md[:4000].decode("utf-8", "replace").split("\n---")[0]
    match = re.search(rf"^{indent}name:(.*)$", head, re.MULTILINE)
    return match[1].strip().strip("\"'") if match else ""


def loaded_name(skill_md: bytes) -> str:
    """As Hermes looks it up: as YAML, in which a comment may follow it. Raises `Unreadable` if it is not text."""
    return declared_name(decode(skill_md).encode()).partition(" #")[0].strip().strip("\"'")


def name_in(manifest: str, contents: Contents) -> str:
    """The loaded name in the SKILL.md with this entry. Empty if it has none, or cannot be read."""
    try:
        return loaded_name(contents.read(blob_of(manifest))) if is_file(manifest) else ""
    except Unreadable:
        return ""
