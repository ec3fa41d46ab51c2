"""The key of an encrypted repo: an age identity, of which a member home keeps a copy in our folder.

No error repeats what was given as a key or as its file, since either may be the key itself.
"""

import hmac
from pathlib import Path

from replicator.home import Home
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.system import disk
from replicator.system.age import pyrage
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import Placeholder, command
from replicator.system.regular import read_regular
from replicator.system.user import expand

KEY_VARIABLE = "HERMES_REPLICATOR_KEY"
"""The key's file or, as CI systems pass it, the key."""

_START = "AGE-SECRET-KEY-"
_LARGEST_FILE = 2**16


class RepoKey:
    def __init__(self, text: str, source: str) -> None:
        """`source` says where the text was given. An SSH key will not do, since forges publish its public half."""
        lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        try:
            (line,) = lines
            self.identity = pyrage().x25519.Identity.from_str(line)
        except (pyrage().IdentityError, ValueError):
            raise _unusable(f"{source} does not hold exactly one key that starts with {_START}1") from None
        self._secret = str(self.identity).encode()
        self.id = "age-" + self.mark("id")[:8]
        """What the settings call it."""

    @classmethod
    def new(cls) -> "RepoKey":
        return cls(str(pyrage().x25519.Identity.generate()), "the new key")

    def mark(self, purpose: str, data: bytes = b"") -> str:
        """An HMAC-SHA256, which only a holder of the key can make or recognise."""
        return hmac.digest(self._secret, b"%s\0%s" % (purpose.encode(), data), "sha256").hex()

    def as_file(self) -> bytes:
        return b"# Opens an encrypted repo of hermes-replicator. Keep it, and its public half, secret.\n%s\n" % (
            self._secret
        )


def file_of(value: str) -> Path | None:
    """The file that --key-file or the variable names. `None` if the value is the key itself."""
    return None if _START in value.upper() else Path(expand(value)).absolute()


def read_key(value: str, source: str) -> RepoKey:
    path = file_of(value)
    if path is None:
        return RepoKey(value, source)
    try:
        with open(path, "rb") as file:  # It may be a pipe, as from a password manager.
            text = decode(file.read(_LARGEST_FILE))
    except (OSError, ValueError, Unreadable) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not text"
        raise _unusable(f"the file that {source} names cannot be read ({why})") from None
    return RepoKey(text, f"the file that {source} names")


def key_in_variable(home: Home) -> RepoKey | None:
    value = home.secret(KEY_VARIABLE)
    return read_key(value, KEY_VARIABLE) if value else None


def kept_key(home: Home, id: str) -> RepoKey:
    """The key that the home's settings name."""
    key = _kept_copy(home, id) or key_in_variable(home)
    if key is None or key.id != id:
        raise ReplicatorError(
            f"the repo is encrypted, and this home's copy of the key is missing or damaged: {home.key_file(id)}",
            hint=f"give the key again: {command('init', '--key-file', Placeholder('FILE'))}",
            state=UNCHANGED,
            kind="no-key",
        )
    return key


def keep_copy(home: Home, key: RepoKey) -> None:
    disk.replace_if_different(home.key_file(key.id), key.as_file())


def drop_other_copies(home: Home, id: str) -> None:
    for path in home.state_dir.glob(home.key_file("age-*").name):
        if path != home.key_file(id):
            disk.remove(path)


def _kept_copy(home: Home, id: str) -> RepoKey | None:
    try:
        return RepoKey(decode(read_regular(str(home.key_file(id)), _LARGEST_FILE) or b""), "the copy")
    except Unreadable:
        return None
    except ReplicatorError as error:
        if error.kind != "bad-key":
            raise
        return None


def _unusable(problem: str) -> ReplicatorError:
    hint = "give the file that init --encrypt made, or one from age-keygen"
    return ReplicatorError(problem, hint=hint, state=UNCHANGED, kind="bad-key")
