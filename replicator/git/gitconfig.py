"""The user's git settings that bear on reaching a remote.

Git itself is asked where it is installed, since only it knows where its system file lies on macOS and Windows.
"""

import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from replicator.git.address import Address, parse_address
from replicator.git.model import to_text
from replicator.system.user import program_environment

_SECONDS = 10
_APPLES_TOOLS = ("/var/db/xcode_select_link", "/Library/Developer/CommandLineTools", "/Applications/Xcode.app")


class _Setting(NamedTuple):
    """`url.BASE.insteadOf = PREFIX` has the section `url`, the subsection BASE and the name `insteadof`."""

    section: str
    subsection: str
    name: str
    value: str


class GitConfig:
    """The system's settings, then the user's, then the environment's. A later one wins."""

    def __init__(self) -> None:
        self._rows = [_setting(key, value) for key, value in _listed()]

    def get(self, section: str, name: str) -> str | None:
        values = [row.value for row in self._named(section, name) if not row.subsection]
        return values[-1] if values else None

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


def git_command(*words: str) -> list[str]:
    """Git outside any repo, so that the current folder's settings play no part. Raises `OSError` if it is absent."""
    if sys.platform == "darwin" and not any(map(os.path.exists, _APPLES_TOOLS)):
        import shutil

        if shutil.which("git") == "/usr/bin/git":
            # Without Apple's tools this is a stand-in, which opens a window that offers to install them.
            raise FileNotFoundError("git")
    return ["git", f"--git-dir={os.devnull}", *words]


def _listed() -> list[tuple[str, str]]:
    # With GIT_CONFIG, `git config` alone of all git's commands would read another file.
    env = {name: value for name, value in program_environment().items() if name != "GIT_CONFIG"}
    try:
        command = git_command("config", "--list", "--includes", "-z")
        done = subprocess.run(command, input=b"", capture_output=True, env=env, timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        # There is no git, or it met a mistake in a file, which our reader then names.
        from replicator.git.config_files import read_settings

        return read_settings()
    entries = (entry.partition("\n") for entry in to_text(done.stdout).split("\0") if entry)
    return [(key, value) for key, _, value in entries]


def _setting(key: str, value: str) -> _Setting:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    return _Setting(section.lower(), subsection, name.lower(), value)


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
