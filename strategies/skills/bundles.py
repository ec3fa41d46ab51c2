"""Skill bundles merge as plain files. A job may name one in place of a skill, and then needs each of its members."""

import re
from contextlib import suppress
from typing import Any

from ..blobs import blob_of, is_file
from ..files.strategy import FilesStrategy
from ..interface import Contents
from ..model import Unreadable
from ..text.decoding import decode
from ..text.loading import load_yaml


class BundlesStrategy(FilesStrategy):
    def names(self, inside: str, entry: str, contents: Contents) -> set[str]:
        if not (bundle := _bundle(inside, entry, contents)):
            return set()
        name = str(bundle.get("name") or inside.rpartition(".")[0]).strip()
        words = re.findall(r"[a-z0-9]+", name.lower())
        return {name, "-".join(words), "_".join(words)}

    def members(self, inside: str, entry: str, contents: Contents) -> set[str]:
        return {str(skill).strip() for skill in _bundle(inside, entry, contents).get("skills", ())}


def _bundle(inside: str, entry: str, contents: Contents) -> dict[str, Any]:
    """Empty for a file that Hermes would pass over."""
    if is_file(entry) and re.fullmatch(r"[^/]+\.ya?ml", inside):
        with suppress(Unreadable):
            data = load_yaml(decode(contents.read(blob_of(entry))))
            if isinstance(data, dict) and isinstance(data.get("skills"), list):
                return data
    return {}
