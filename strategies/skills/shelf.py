"""Recognises a skill in the archive. A model may have filed it there, under any folder name."""

import re
from functools import cached_property

from ..blobs import blob_of, is_file
from ..interface import Archive, Contents, TreeStrategy
from ..model import Unreadable
from ..text.decoding import decode
from ..text.markdown import front_matter

# Not parsed as YAML, since Hermes also loads front matter that is not quite that.
_NAME = re.compile(r"""^name:[ \t]*["']?([^"'#\r\n]*)""", re.MULTILINE)
_ADDED_TIME = re.compile(r"-\d{14}$")
"""Hermes adds it to a folder name that the archive already holds."""


class Shelf:
    def __init__(self, archive: Archive, contents: Contents) -> None:
        self._archive, self._contents = archive, contents

    def has(self, folder_name: str, manifest: str) -> bool:
        """Whether the skill with this folder name and this entry for its SKILL.md is in the archive."""
        if not self._archive.folders:
            return False
        return (
            folder_name in self._names
            or blob_of(manifest) in self._manifests
            or self._declared(manifest) in self._names
        )

    @cached_property
    def _manifests(self) -> dict[str, str]:
        """The entries, by blob id."""
        files = self._archive.files.items()
        return {blob_of(entry): entry for path, entry in files if path.endswith(f"/{TreeStrategy.manifest}")}

    @cached_property
    def _names(self) -> set[str]:
        folders = self._archive.folders
        declared = filter(None, map(self._declared, self._manifests.values()))
        return {*folders, *(_ADDED_TIME.sub("", name) for name in folders), *declared}

    def _declared(self, manifest: str) -> str:
        """The name in a SKILL.md's front matter. Empty if it has none."""
        try:
            text = decode(self._contents.read(blob_of(manifest))) if is_file(manifest) else ""
        except Unreadable:
            return ""
        name = _NAME.search(front_matter(text) or "")
        return name[1].strip() if name else ""
