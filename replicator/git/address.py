"""Addresses of remotes. One that was parsed is well formed and holds no password, so it may be stored and shown."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from replicator.strategies.text.regex import regex
from replicator.system.errors import ReplicatorError
from replicator.system.user import user_folder

_FORMS = "give a folder, git@HOST:OWNER/REPO.git, ssh://HOST/PATH or https://HOST/PATH"
_SCHEMES = ("https", "http", "ssh", "file", "git+ssh", "ssh+git")
_HOST = regex(r"\w[\w.-]*|[0-9a-fA-F:.]+(%\w+)?")
_SCP = regex(r"(?:(?P<user>[^/:]+)@)?(?:\[(?P<ip>[^\]/]+)\]|(?P<host>[^@/:]+)):(?P<path>.*)")
# Forges take a token in place of the user's name.
_TOKEN = regex(r"gh[pousr]_.*|github_pat_.*|gl[a-z]{2,4}-(?=.*[A-Z\d_]).{16,}")
_LONG_WITH_DIGIT = regex(r"(?=.*\d)[\w=+-]{24,}")
_MISTYPED_SCHEME = regex(r"(?i)(https?|ssh)(:|;?//)|file:|[\w+.-]+::")
_PASSWORD_BEFORE_HOST = regex(r"[^/:\[]+:[^/]*@[^/]+[:/]")
# A password may hold a slash, which a URL parser would take for the end of the host. Digits and a slash are a port.
_PASSWORD_IN_URL = regex(r"[^/@\[]*:(?!\d+/).*@|[^/@]*@[^/]*:(?!\d+/)[^/]*@")
_SURELY_A_HOST = regex(r"(?i)[\w.-]+\.(com|org|net|io|dev|lan|local|internal)|\d+(\.\d+){3}")


class Address(NamedTuple):
    text: str
    transport: Literal["local", "ssh", "http"]
    path: Path | None = None
    user: str = ""
    host: str = ""
    port: int | None = None
    repo: str = ""


def parse_address(text: str) -> Address:
    """No error repeats the text, since a mistyped address may hold a token anywhere."""
    text = text.strip()
    if not text or text.startswith("-") or re.search(r"[\x00-\x1f\x7f]", text):
        raise _malformed("is empty, starts with a dash or holds a control character")
    if re.match(r"[\w+.-]*://", text):
        return _parse_url(text)
    if _MISTYPED_SCHEME.match(text) or "://" in text:
        raise _malformed("has a mistyped scheme")
    if _PASSWORD_BEFORE_HOST.match(text):
        raise _holds_secret()
    if address := _parse_scp(text):
        return address
    if _names_a_host(text):
        raise ReplicatorError(
            "the remote's address seems to name a host, but is in no form that git knows",
            hint="give https://HOST/PATH or git@HOST:OWNER/REPO.git; for a folder of that name, start it with ./",
            kind="address",
        )
    return _local(text)


def _names_a_host(text: str) -> bool:
    """Such as git.example.com/me/agent.git or git@nas/agent.git, which would otherwise become a new folder."""
    if text.startswith((".", "~")) or os.path.isabs(text) or os.path.splitdrive(text)[0]:
        return False
    first, _, rest = text.partition("/")
    is_windows_share = first.startswith("\\\\")
    if "@" in first or ":" in first or is_windows_share:
        return True
    if not rest.strip("/"):
        return False  # Such as agent.git.
    if first.lower() == "localhost" or _SURELY_A_HOST.fullmatch(first):
        return True
    return "." in first and not os.path.isdir(first)


def _seems_a_token(user: str) -> bool:
    """A long name, as of an Azure organisation, is made of words. A token changes between letters and digits often."""
    if _TOKEN.fullmatch(user):
        return True
    if not _LONG_WITH_DIGIT.fullmatch(user):
        return False
    words, numbers = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", user), re.findall(r"\d+", user)
    is_made_of_words = sum(map(len, words)) >= 4 * len(words) > 0 and max(map(len, words)) <= 24
    return not (is_made_of_words and len(numbers) <= 2 and max(map(len, numbers)) <= 4)


def _parse_scp(text: str) -> Address | None:
    """USER@HOST:PATH. On Windows, C:PATH is a folder."""
    drive, _ = os.path.splitdrive(text)
    match = _SCP.fullmatch(text)
    if drive or not match:
        return None
    host = match["ip"] or match["host"]
    return _checked(Address(text, "ssh", user=match["user"] or "", host=host, repo=match["path"]))


def _parse_url(text: str) -> Address:
    scheme, _, rest = text.partition("://")
    scheme = scheme.lower()
    if scheme not in _SCHEMES:
        raise _malformed("has a scheme other than https, http, ssh and file")
    if scheme == "file":
        return _parse_file_url(rest)
    if _PASSWORD_IN_URL.match(rest):
        raise _holds_secret()
    try:
        parts = urlsplit(text)
        user, host, port = unquote(parts.username or ""), parts.hostname or "", parts.port
    except ValueError:
        raise _malformed("has a bad host or port; after the host of a URL comes a slash, not a colon") from None
    if "ssh" in scheme:
        return _checked(Address(text, "ssh", None, user, host, port, _repo_over_ssh(rest)))
    if parts.query or parts.fragment or _seems_a_token(user):
        raise _holds_secret()
    return _checked(Address(f"{scheme}://{rest}", "http", None, user, host, port, parts.path or "/"))


def _repo_over_ssh(rest: str) -> str:
    """`rest` is what follows ssh://. As in git, HOST/~/agent.git lies in the user's folder there."""
    repo = unquote(re.sub(r"^[^/]*", "", rest))
    return repo[1:] if repo.startswith("/~") else repo


def _parse_file_url(rest: str) -> Address:
    """`rest` is what follows file://."""
    path = unquote(rest.removeprefix("localhost"))
    if not path.startswith("/"):
        raise _malformed("needs an absolute path after file://")
    drive, _ = os.path.splitdrive(path[1:])
    if drive[1:] == ":":
        # On Windows, file:///C:/backup names C:/backup.
        path = path[1:]
    return _local(path)


def _checked(address: Address) -> Address:
    if not _HOST.fullmatch(address.host) or address.user.startswith("-"):
        raise _malformed("has no valid host")
    if not address.repo or address.repo.startswith("-"):
        raise _malformed("names no repo after the host")
    return address


def _local(text: str) -> Address:
    if text == "~" or text.startswith("~/"):
        text = f"{user_folder()}{text[1:]}"
    # What is left to expand is ~NAME, another user's folder.
    path = os.path.abspath(os.path.expanduser(text))
    return Address(path, "local", Path(path))


def _malformed(problem: str) -> ReplicatorError:
    return ReplicatorError(f"the remote's address {problem}", hint=_FORMS, kind="address")


def _holds_secret() -> ReplicatorError:
    return ReplicatorError(
        "the remote's address seems to hold a password or token, which would be stored and shown",
        hint="give the address without it, and set HERMES_REPLICATOR_TOKEN in the home's .env or in the environment",
        kind="address",
    )
