"""The user's git settings that bear on reaching a remote. No git program is needed to read them."""

import os
import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from replicator.git.address import Address, parse_address
from replicator.git.model import to_text
from replicator.system.errors import ReplicatorError
from replicator.system.user import expand

# Most people's files hold none of these, which saves importing a parser on an idle run.
_RELEVANT = re.compile(rb"\[\s*(url|http|credential|include|ssh)|sshcommand", re.IGNORECASE)


class _Setting(NamedTuple):
    """`url.BASE.insteadOf = PREFIX` has the section `url`, the subsection BASE and the name `insteadof`."""

    section: str
    subsection: str
    name: str
    value: str


class GitConfig:
    """The system's settings, then the user's, then the environment's. A later one wins."""

    def __init__(self) -> None:
        self._rows = [row for path in _files() for row in _read(path)] + _from_environment()

    def get(self, section: str, name: str) -> str | None:
        values = [row.value for row in self._named(section, name) if not row.subsection]
        return values[-1] if values else None

    def has(self, section: str, name: str) -> bool:
        return bool(self._named(section, name))

    def for_url(self, name: str, url: str) -> list[str]:
        """The values of http.NAME and http.URL.NAME, the closest match last."""
        rows = [row for row in self._named("http", name) if _covers(row.subsection, url)]
        return [row.value for row in sorted(rows, key=lambda row: len(row.subsection))]

    def resolve(self, address: Address, *, pushing: bool = False) -> tuple[Address, tuple[str, str] | None]:
        """Where an address leads after insteadOf, and the user and password that the rewrite put into it."""
        text = self._rewrite(address.text, pushing)
        if text == address.text:
            return address, None
        with_login = re.fullmatch(r"(https?://)([^/:@]*)(?::([^/]*))?@(.*)", text)
        if not with_login:
            return parse_address(text), None
        scheme, user, password, rest = with_login.groups("")
        return parse_address(scheme + rest), (unquote(user), unquote(password))

    def _rewrite(self, address: str, pushing: bool) -> str:
        """As in git, pushInsteadOf comes before insteadOf, and the longest prefix wins."""
        names = ["pushinsteadof", "insteadof"] if pushing else ["insteadof"]
        for name in names:
            rows = [row for row in self._named("url", name) if address.startswith(row.value)]
            if rows:
                longest = max(rows, key=lambda row: len(row.value))
                return longest.subsection + address.removeprefix(longest.value)
        return address

    def _named(self, section: str, name: str) -> list[_Setting]:
        return [row for row in self._rows if (row.section, row.name) == (section, name)]


def _files() -> list[str]:
    system = [] if os.environ.get("GIT_CONFIG_NOSYSTEM") else [os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*system, os.environ["GIT_CONFIG_GLOBAL"]]
    shared = os.environ.get("XDG_CONFIG_HOME") or expand("~/.config")
    return [*system, os.path.join(shared, "git", "config"), expand("~/.gitconfig")]


def _read(path: str, depth: int = 0) -> list[_Setting]:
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
        kind, subsection = to_text(section[0]).lower(), to_text(b"".join(section[1:]))
        for name, value in config.items(section):
            row = _Setting(kind, subsection, to_text(name).lower(), to_text(value))
            if (row.section, row.subsection, row.name) == ("include", "", "path"):
                # Followed here, since dulwich would look for ~ in the HOME that Hermes altered.
                rows += _read(os.path.join(os.path.dirname(path), expand(row.value)), depth + 1)
            else:
                rows.append(row)
    return rows


def _from_environment() -> list[_Setting]:
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    if not count.isdecimal():
        return []
    rows = []
    for number in range(min(int(count), 1000)):
        section, _, rest = os.environ.get(f"GIT_CONFIG_KEY_{number}", "").partition(".")
        subsection, _, name = rest.rpartition(".")
        value = os.environ.get(f"GIT_CONFIG_VALUE_{number}", "")
        rows.append(_Setting(section.lower(), subsection, name.lower(), value))
    return rows


def _covers(pattern: str, url: str) -> bool:
    """Whether the URL in http.URL.NAME applies to this one. A setting without a URL applies to all."""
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
