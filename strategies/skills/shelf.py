"""Recognises a skill in the archive. A model may have filed it there, under any folder name."""

from functools import cached_property

from ..blobs import blob_of
from ..interface import Archive, Contents, TreeStrategy
from ..text.regex import regex
from .names import name_in

_ADDED_TIME = regex(r"-\d{14}$")
"""Hermes adds it to a folder name that the archive already holds."""


class Shelf:
    def __init__(self, archive: Archive, contents: Contents) -> None:
        self._archive, self._contents = archive, contents

    def has(self, folder_name: str, manifest: str) -> bool:
        """Whether the skill with this folder name and this entry for its SKILL.md is in the archive."""
        if not self._archive.folders:
            return False
        if folder_name in self._names or blob_of(manifest) in self._manifests:
            return True
        return name_in(manifest, self._contents) in self._names

    @cached_property
    def _manifests(self) -> dict[str, str]:
        """The entries, by blob id."""
        files = self._archive.files.items()
        return {blob_of(entry): entry for path, entry in files if path.endswith(f"/{TreeStrategy.manifest}")}

    @cached_property
    def _names(self) -> set[str]:
        folders = self._archive.folders
        declared = filter(None, (name_in(entry, self._contents) for entry in self._manifests.values()))
        return {*folders, *(_ADDED_TIME.sub("", name) for name in folders), *declared}
