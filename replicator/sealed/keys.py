"""age and SSH keys, through pyrage. No error repeats a key, since a private one may stand where a public one should."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.system.age import pyrage as _pyrage
from replicator.system.errors import ReplicatorError
from replicator.system.user import expand

IDENTITY_VARIABLE = "HERMES_REPLICATOR_IDENTITY"

_AGE_KEY = "AGE-SECRET-KEY-"
_SSH_KEY = "PRIVATE KEY-----"


class Recipients:
    def __init__(self, texts: Sequence[str]) -> None:
        self.names = sorted({" ".join(text.split()[:2]) for text in texts})
        """The keys without their comments."""
        self._keys = [_recipient(text.strip(), number) for number, text in enumerate(texts, 1)]

    def encrypt(self, plaintext: bytes) -> bytes:
        try:
            return bytes(_pyrage().encrypt(plaintext, self._keys))
        except _pyrage().EncryptError as error:
            raise _bad_key(f"sealed.recipients cannot be used: {error}", "correct the settings") from None


class Identities:
    def __init__(self, value: str, source: str) -> None:
        """`value` is a file's path or, as CI systems pass it, its content. `source` says where it was given."""
        text = value if _AGE_KEY in value or _SSH_KEY in value else _read(value, source)
        lines, pyrage = [line.strip() for line in text.strip().splitlines()], _pyrage()
        try:
            if _SSH_KEY in text:
                self._keys = [pyrage.ssh.Identity.from_buffer("\n".join([*lines, ""]).encode())]
            else:
                self._keys = [pyrage.x25519.Identity.from_str(line) for line in lines if line and line[0] != "#"]
        except (pyrage.IdentityError, ValueError):
            self._keys = []
        if not self._keys:
            raise _bad_key(
                f"{source} holds no private key that can be used",
                "give a file from age-keygen, or an ed25519 or RSA key of SSH without a passphrase",
            )

    def decrypt(self, ciphertext: bytes) -> bytes:
        try:
            return bytes(_pyrage().decrypt(ciphertext, self._keys))
        except (_pyrage().DecryptError, OSError):
            raise Unreadable("it was not sealed for this identity, or it is damaged") from None


def find_identities(option: str | None, setting: str) -> Identities | None:
    """The private keys from the first source that gives any: the option, the environment, the settings."""
    sources = {"--identity": option, IDENTITY_VARIABLE: os.environ.get(IDENTITY_VARIABLE), "sealed.identity": setting}
    return next((Identities(value, source) for source, value in sources.items() if value), None)


def _read(path: str, source: str) -> str:
    try:
        return decode(Path(expand(path)).read_bytes())
    except (OSError, ValueError, Unreadable) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not text"
        raise _bad_key(f"the file that {source} names cannot be read ({why})", "check the path") from None


def _recipient(text: str, number: int) -> Any:
    pyrage = _pyrage()
    try:
        return (pyrage.ssh if text.startswith("ssh-") else pyrage.x25519).Recipient.from_str(text)
    except (pyrage.RecipientError, ValueError):
        raise _bad_key(
            f"entry {number} of sealed.recipients is not a public key",
            "in .replicator/settings.yaml, give keys that start with age1, ssh-ed25519 or ssh-rsa",
        ) from None


def _bad_key(message: str, hint: str) -> ReplicatorError:
    return ReplicatorError(message, hint=hint, kind="bad-key")
