"""Addresses of remotes. One that was parsed is well formed and holds no password, so it may be stored and shown."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from replicator.system.errors import ReplicatorError
from replicator.system.user import user_folder

_FORMS = "give a folder, git@HOST:OWNER/REPO.git, ssh://HOST/PATH or https://HOST/PATH"
_SCHEMES = ("https", "http", "ssh", "file", "git+ssh", "ssh+git")
_HOST = re.compile(r"\w[\w.-]*|[0-9a-fA-F:.]+(%\w+)?")
_SCP = re.compile(r"(?:(?P<user>[^@/:]+)@)?(?:\[(?P<ip>[^\]/]+)\]|(?P<host>[^@/:]+)):(?P<path>.*)")
# Forges take a token in place of the user's name.
_TOKEN_LIKE = re.compile(r"gh[pousr]_.*|github_pat_.*|gl[a-z]{2,4}-.{16,}|(?=.*\d)[\w=+-]{24,}")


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
    if re.match(r"(?i)(https?|ssh)(:|;?//)|file:|[\w+.-]+::", text) or "://" in text:
        raise _malformed("has a mistyped scheme")
    if re.match(r"[^/@]+:[^/]*@[^/]+[:/]", text):
        raise _holds_secret()
    match = None if os.path.splitdrive(text)[0] else _SCP.fullmatch(text)
    if match:
        return _checked(
            Address(text, "ssh", None, match["user"] or "", match["ip"] or match["host"], None, match["path"])
        )
    if re.match(r"[\w.-]+@[\w-]+\.[\w.-]+/|(www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/", text):
        raise _malformed("names a host, but has neither a scheme nor a colon after the host")
    return _local(text)


def _parse_url(text: str) -> Address:
    scheme, _, rest = text.partition("://")
    scheme = scheme.lower()
    if scheme not in _SCHEMES:
        raise _malformed("has a scheme other than https, http, ssh and file")
    if scheme == "file":
        path = unquote(rest.removeprefix("localhost"))
        if not path.startswith("/"):
            raise _malformed("needs an absolute path after file://")
        return _local(path[1:] if os.path.splitdrive(path[1:])[0][1:] == ":" else path)
    # A password may hold a slash, which would end the host early.
    if re.match(r"[^/@\[]*:(?!\d+/).*@|[^/@]*@[^/]*:(?!\d+/)[^/]*@", rest):
        raise _holds_secret()
    try:
        parts = urlsplit(text)
        user, host, port = unquote(parts.username or ""), parts.hostname or "", parts.port
    except ValueError:
        raise _malformed("has a bad host or port; after the host of a URL comes a slash, not a colon") from None
    if "ssh" in scheme:
        repo = unquote(re.sub(r"^[^/]*", "", rest))
        return _checked(Address(text, "ssh", None, user, host, port, repo[1:] if repo.startswith("/~") else repo))
    if parts.query or parts.fragment or _TOKEN_LIKE.fullmatch(user):
        raise _holds_secret()
    return _checked(Address(f"{scheme}://{rest}", "http", None, user, host, port, parts.path or "/"))


def _checked(address: Address) -> Address:
    if not _HOST.fullmatch(address.host) or address.user.startswith("-"):
        raise _malformed("has no valid host")
    if not address.repo or address.repo.startswith("-"):
        raise _malformed("names no repo after the host")
    return address


def _local(text: str) -> Address:
    expanded = f"{user_folder()}{text[1:]}" if text == "~" or text.startswith("~/") else os.path.expanduser(text)
    path = os.path.abspath(expanded)
    return Address(path, "local", Path(path))


def _malformed(problem: str) -> ReplicatorError:
    return ReplicatorError(f"the remote's address {problem}", hint=_FORMS, kind="address")


def _holds_secret() -> ReplicatorError:
    return ReplicatorError(
        "the remote's address seems to hold a password or token, which would be stored and shown",
        hint="give the address without it, and set HERMES_REPLICATOR_TOKEN in the home's .env or in the environment",
        kind="address",
    )
