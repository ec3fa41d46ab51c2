"""Where sealed files lie in an instance's folder, and which of them this home may replace.

    sealed/index.json                                  the recipients of each file
    sealed/[earlier/N/][profiles/NAME/]KIND.age        KIND is env, config, keys, access or held

A home holds only public keys, so it cannot tell from the repo what a file contains. Its ledger lists the files that it
sealed or opened. Any other may be the only copy of a secret: it moves to `earlier/`, and is never written over.
"""

import hashlib
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

from replicator.catalog import CONFIG
from replicator.home import Home
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.strategies.model import Unreadable
from replicator.strategies.text.regex import regex
from replicator.system import disk
from replicator.system.stored import Format

_LEDGER = Format()

FORMAT = Format(indented=True, sorted=True)
"""Of the index, and of the plaintexts that are JSON."""
INDEX = "sealed/index.json"

_NAME = regex(
    r"sealed/(?:earlier/([1-9][0-9]{0,8})/)?(profiles/[a-z0-9][a-z0-9_-]*/)?(env|config|keys|access|held)\.age"
)


class SealedKind(StrEnum):
    ENV = "env"
    CONFIG = "config"
    KEYS = "keys"
    """Those in the memory providers' settings."""
    ACCESS = "access"
    """The webhooks and the paired users."""
    HELD = "held"
    """The files and units that are held because they hold a secret."""


class Slot(NamedTuple):
    """The place of one sealed file."""

    profile: str
    kind: SealedKind
    earlier: int = 0
    """0 for the current file. Among earlier ones, a higher number is newer."""

    @property
    def path(self) -> str:
        folder = f"sealed/earlier/{self.earlier}/" if self.earlier else "sealed/"
        return f"{folder}{self.profile}{self.kind}.age"

    @property
    def source(self) -> str:
        """The file in the home whose secrets it holds. Empty if they come from many, whose paths are its names."""
        if self.kind not in (SealedKind.ENV, SealedKind.CONFIG):
            return ""
        return self.profile + (".env" if self.kind is SealedKind.ENV else CONFIG)

    @property
    def current(self) -> "Slot":
        return self._replace(earlier=0)


class LedgerLine(NamedTuple):
    """What the ledger says of one sealed file."""

    entry: str
    """Of the ciphertext in the repo."""
    digest: str
    """Of the plaintext. It could be used to guess a weak password, so the ledger never leaves the home."""
    names: list[str]
    """The variables, keys or paths in it."""


def slots_in(view: View, name: str) -> dict[Slot, str]:
    """The entry of each sealed file of an instance, newest first."""
    found = {}
    for path, entry in view.saved(name).items():
        if match := _NAME.fullmatch(path):
            earlier, profile, kind = match.groups("")
            found[Slot(profile, SealedKind(kind), int(earlier or 0))] = entry
    return {slot: found[slot] for slot in sorted(found, key=lambda slot: (bool(slot.earlier), -slot.earlier, slot))}


def load_ledger(home: Home, entries: dict[Slot, str]) -> dict[Slot, LedgerLine]:
    """Only the lines that still describe what is in the repo."""
    lines, ledger = _LEDGER.load_if_readable(home.state_dir / "sealed.json"), {}
    for slot, entry in entries.items():
        with suppress(KeyError, TypeError):
            if (known := LedgerLine(*lines[slot.path])).entry == entry:
                ledger[slot] = known
    return ledger


def save_ledger(home: Home, ledger: dict[Slot, LedgerLine]) -> None:
    _LEDGER.save(home.state_dir / "sealed.json", {slot.path: known for slot, known in ledger.items()})


def forget_ledger(home: Home) -> None:
    disk.remove(home.state_dir / "sealed.json")


def load_index(view: View, name: str) -> dict[str, Any]:
    """The recipients by path. With a damaged index, everything is sealed anew."""
    with suppress(Unreadable):
        files = FORMAT.decode(view.read(folder_of(name) + INDEX) or b"", f"the remote's {INDEX}").get("recipients")
        return files if isinstance(files, dict) else {}
    return {}


def digest_of(plaintext: bytes) -> str:
    return hashlib.sha256(plaintext).hexdigest()
