"""Notices that the name of a home was used by one with the same id: its own later self, or a twin.

There are two signs: a commit under the name that this home did not make, and a token on the remote that it did not
write. A snapshot that was put back cannot be told from a twin, and need not be. The home takes a new id and claims the
name with it. A twin then finds itself displaced, and stays so, because a claim says whose token it answers.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.engine.identity import Identity, incarnation, lineage
from replicator.git.store import Commit, Store
from replicator.home import Home
from replicator.strategies.text.regex import regex
from replicator.system.errors import RemoteError
from replicator.system.stored import Format

FILE = "holder.json"
_FORMAT = Format()
_NO_TOKEN = "none"
_CLAIM = regex(r"^Claimed-from: (\w+)$", re.MULTILINE)
_MOST_FORGOTTEN = 10


class Holding(NamedTuple):
    lineage: str
    """Of the id that the rest is about."""
    tokens: tuple[str, ...] = ()
    """The token that this home wrote. Until the remote has confirmed one, the one before it too."""
    incarnation: str = ""
    """For which a token was written, or refused."""
    inode: int = 0
    """Of our folder at that time."""
    noticed: bool = False
    """The home has taken a new id, and no sync has said so yet."""
    forgotten: tuple[str, ...] = ()
    """The first commits under its name that it did not make, oldest first, until it has caught up with them."""


class Holder:
    """Keeps a `Holding` in a file of its own. Losing the file only delays the discovery of an idle twin."""

    def __init__(self, home: Home, folder: Path, identity: Identity) -> None:
        self._home, self._path = home, folder / FILE
        self.now = Holding(lineage(identity.id))
        stored = _FORMAT.load(self._path)
        with suppress(KeyError, TypeError, ValueError):
            if stored["lineage"] == self.now.lineage:
                self.now = Holding(
                    self.now.lineage,
                    tuple(map(str, stored["tokens"])),
                    str(stored["incarnation"]),
                    int(stored["inode"]),
                    stored["noticed"] is True,
                    tuple(map(str, stored["forgotten"])),
                )

    def set(self, new: Holding) -> None:
        if new != self.now:
            _FORMAT.save(self._path, new._asdict())
            self.now = new

    def start_anew(self, identity: Identity, *, forget: bool) -> None:
        """For a join. With `forget`, it settles by itself what the home takes from the repo."""
        if lineage(identity.id) != self.now.lineage:
            self.now = Holding(lineage(identity.id))  # The file is about another home, and is not read again.
        elif forget:
            self.set(self.now._replace(forgotten=()))

    def is_foreign(self, token: str | None) -> bool:
        return bool(token and self.now.tokens and token not in self.now.tokens)

    def has_lost_to(self, commit: Commit) -> bool:
        """Whether the commit is a claim that was made against this very home."""
        claim = _CLAIM.search(commit.message)
        return claim is not None and (claim[1] == _NO_TOKEN or not self.is_foreign(claim[1]))

    def notice(self, commits: list[Commit]) -> None:
        """`commits` are under this home's name and not of its making, oldest first."""
        forgotten = (*self.now.forgotten, *(commit.id for commit in commits))[:_MOST_FORGOTTEN]
        self.set(self.now._replace(tokens=(), incarnation="", noticed=True, forgotten=forgotten))

    def is_due(self, token: str | None) -> bool:
        """Whether to write a token, given the one that the remote has."""
        was_removed = bool(self.now.tokens) and token is None
        return was_removed or self.now.incarnation != incarnation(self._home)

    def renew(self, store: Store, name: str) -> bool:
        """Write a new token. Returns whether the remote takes tokens, for all that is known."""
        old = tuple(filter(None, [store.token(name)]))

        def intend(token: str) -> None:
            # With no token of its own there, the home could not tell a twin's from what was there before.
            self.set(self.now._replace(tokens=(*old, token), incarnation=""))

        try:
            store.put_token(name, os.urandom(16).hex().encode(), intend)
        except RemoteError as error:
            if error.transient:
                return True  # The next run tries again.
            self._settle(old)
            return False
        self._settle(self.now.tokens[-1:])
        return True

    def is_in_new_folder(self) -> bool:
        """Whether our folder was copied since the last token was due."""
        return self.now.inode not in (0, self._home.state_dir.stat().st_ino)

    def _settle(self, tokens: tuple[str, ...]) -> None:
        inode = self._home.state_dir.stat().st_ino
        self.set(self.now._replace(tokens=tokens, incarnation=incarnation(self._home), inode=inode))


def claim_line(token: str | None) -> str:
    """For the message of a commit that claims a name, while the remote has this token."""
    return f"Claimed-from: {token or _NO_TOKEN}\n"
