"""The names by which Hermes finds a skill: the one that it gives itself, and its folder's."""

import re
from collections.abc import Container

from ..blobs import ancestors, blob_of, is_file
from ..interface import Contents, TreeStrategy
from ..model import Unreadable
from ..text.decoding import decode

MANIFEST = TreeStrategy.manifest
NOT_SEARCHED = frozenset(
    {".git", ".github", ".hub", ".archive", ".venv", "venv", "node_modules", "site-packages", "__pycache__"}
    | {".tox", ".nox", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
)
SUPPORT_FOLDERS = frozenset({"references", "templates", "assets", "scripts"})
"""Directly in a skill, these hold its material. Hermes looks for no skill there."""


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


def folder_name(folder: str) -> str:
    return folder.rpartition("/")[2]


def own_name(manifest: str, entry: str, contents: Contents) -> str:
    """The one under which Hermes lists, pins and seeds the skill."""
    return name_in(entry, contents) or manifest.split("/")[-2]


def is_searched(path: str, files: Container[str]) -> bool:
    """Whether Hermes comes upon this file when it looks up a name. A loose `NAME.md` is its oldest form of skill."""
    if not path.endswith(".md"):
        return False
    for folder in ancestors(path):
        around, _, name = folder.rpartition("/")
        if name in NOT_SEARCHED or (name in SUPPORT_FOLDERS and f"{around}/{MANIFEST}" in files):
            return False
    return True


def names_of(path: str, declared: str) -> set[str]:
    """Of a file that is searched. `declared` is the name in it, if it is a manifest."""
    folder, _, name = path.rpartition("/")
    return {folder_name(folder), declared} - {""} if name == MANIFEST else {name.removesuffix(".md")}
