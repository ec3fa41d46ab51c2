"""All the cryptography: age for secrecy, and the key's mark for authenticity and for names."""

import hmac
from typing import NamedTuple

from replicator.git.model import to_bytes
from replicator.settings.key import RepoKey
from replicator.system.age import pyrage
from replicator.system.stored import Format, Values

_FORMAT = Format()
_HEADER_SIZE = 512
"""Headers are padded to a multiple of this, so that their size does not tell the length of a name."""


class NotAuthentic(Exception):
    """It was not made with this key, or not for this purpose, or it was changed since."""


class Opened(NamedTuple):
    header: Values
    body: bytes


class Cipher:
    def __init__(self, key: RepoKey) -> None:
        self._key, self._recipient = key, key.identity.to_public()

    def encrypt(self, data: bytes) -> bytes:
        return bytes(pyrage().encrypt(data, [self._recipient]))

    def decrypt(self, data: bytes) -> bytes:
        try:
            return bytes(pyrage().decrypt(data, [self._key.identity]))
        except (pyrage().DecryptError, OSError):
            raise NotAuthentic from None

    def close(self, purpose: str, header: Values, body: bytes = b"") -> bytes:
        """Encrypt with a mark inside. age alone would let in whoever learns the public key."""
        line = _FORMAT.encode(header)
        content = line + b" " * (-len(line) % _HEADER_SIZE) + b"\n" + body
        return self.encrypt(self._key.mark(purpose, content).encode() + b"\n" + content)

    def open(self, purpose: str, data: bytes) -> Opened:
        mark, _, content = self.decrypt(data).partition(b"\n")
        if not hmac.compare_digest(mark, self._key.mark(purpose, content).encode()):
            raise NotAuthentic
        line, _, body = content.partition(b"\n")
        return Opened(_FORMAT.decode(line, f"the encrypted repo's {purpose}"), body)

    def hide(self, name: str) -> str:
        """The same word for the same name, from which the name cannot be guessed."""
        return self._key.mark("name", to_bytes(name))[:24]
