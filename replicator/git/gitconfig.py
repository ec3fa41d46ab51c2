"""The user's git settings that bear on reaching a remote. No git program is needed to read them."""

import os
import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from replicator.git.model import to_text
from replicator.system.errors import ReplicatorError
from replicator.system.user import expand

# Most people's files hold none of these, which saves importing a parser on an idle run.
_RELEVANT = re.compile(rb"\[\s*(url|http|credential|include|ssh)|sshcommand", re.IGNORECASE)


class GitConfig:
    """Rows of section, subsection, name and value. A later row wins."""

    def __init__(self) -> None:
        self._rows = [row for path in _files() for row in _read(path)] + _from_environment()

    def get(self, section: str, name: str) -> str | None:
        return next((row[3] for row in reversed(self._rows) if row[:3] == (section, "", name)), None)

    def has(self, section: str, name: str) -> bool:
        return any((row[0], row[2]) == (section, name) for row in self._rows)

    def for_url(self, name: str, url: str) -> list[str]:
        """The values of http.NAME and http.URL.NAME, the closest match last."""
        rows = [row for row in self._rows if (row[0], row[2]) == ("http", name) and _covers(row[1], url)]
        return [row[3] for row in sorted(rows, key=lambda row: len(row[1]))]

    def rewrite(self, address: str, *, pushing: bool = False) -> str:
        """The address after insteadOf. It may now hold a password."""
        for name in ("pushinsteadof", "insteadof") if pushing else ("insteadof",):
            rows = [row for row in self._rows if (row[0], row[2]) == ("url", name) and address.startswith(row[3])]
            if rows:
                _, base, _, prefix = max(rows, key=lambda row: len(row[3]))
                return base + address.removeprefix(prefix)
        return address


def _files() -> list[str]:
    system = [] if os.environ.get("GIT_CONFIG_NOSYSTEM") else [os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*system, os.environ["GIT_CONFIG_GLOBAL"]]
    shared = os.environ.get("XDG_CONFIG_HOME") or expand("~/.config")
    return [*system, os.path.join(shared, "git", "config"), expand("~/.gitconfig")]


def _read(path: str, depth: int = 0) -> list[tuple[str, str, str, str]]:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return []
    if depth > 10 or not _RELEVANT.search(data):
        return []
    from io import BytesIO

    from dulwich.config import ConfigFile

    try:
        config = ConfigFile.from_file(BytesIO(data), expand_includes=False)
    except (ValueError, IndexError):
        raise ReplicatorError(
            f"{path} is not a valid git settings file", hint="find the line with: git config --list", kind="git-config"
        ) from None
    rows = []
    for section in config.sections():
        for name, value in config.items(section):
            row = to_text(section[0]).lower(), to_text(b"".join(section[1:])), to_text(name).lower(), to_text(value)
            included = row[:3] == ("include", "", "path")
            # Dulwich would look for ~ in the HOME that Hermes altered.
            rows += _read(os.path.join(os.path.dirname(path), expand(row[3])), depth + 1) if included else [row]
    return rows


def _from_environment() -> list[tuple[str, str, str, str]]:
    count, rows = os.environ.get("GIT_CONFIG_COUNT", ""), []
    for number in range(min(int(count), 1000) if count.isdecimal() else 0):
        section, _, rest = os.environ.get(f"GIT_CONFIG_KEY_{number}", "").partition(".")
        subsection, _, name = rest.rpartition(".")
        rows.append((section.lower(), subsection, name.lower(), os.environ.get(f"GIT_CONFIG_VALUE_{number}", "")))
    return rows


def _covers(pattern: str, url: str) -> bool:
    if not pattern:
        return True
    try:
        wanted, given = urlsplit(pattern), urlsplit(url)
        usual = 443 if given.scheme == "https" else 80
        same_port = (wanted.port or usual) == (given.port or usual)
    except ValueError:
        return False
    same_host = fnmatchcase(given.hostname or "", wanted.hostname or "")
    within = (given.path + "/").startswith(wanted.path.rstrip("/") + "/")
    return wanted.scheme == given.scheme and same_host and same_port and within
