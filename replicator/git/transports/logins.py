"""Finds logins for an HTTP remote. They are only ever read: none is stored, shown or asked for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from replicator.git.address import Address
from replicator.git.gitconfig import git_command
from replicator.git.transports.process import Process
from replicator.home import Home
from replicator.settings.network import Network
from replicator.system.user import expand

# What goes with a token. GitHub and Gitea take any name; Bitbucket has one for each kind of token, and so has GitLab.
_GITHUB, _GITLAB = ("x-access-token",), ("oauth2", "gitlab-ci-token")
_BITBUCKET = ("x-token-auth", "x-bitbucket-api-token-auth")
_USERS = {"github.com": _GITHUB, "codeberg.org": _GITHUB, "gitlab.com": _GITLAB, "bitbucket.org": _BITBUCKET}
USUAL_USERS = f"Bitbucket's is {' or '.join(_BITBUCKET)}, and GitLab's {_GITLAB[0]} or that of a deploy token"


class Login(NamedTuple):
    user: str
    password: str
    source: str
    is_repeat: bool = False
    """The same token as before under another name, which is of no use once the host has recognised it."""

    def __repr__(self) -> str:
        return f"Login(from {self.source})"


def logins(address: Address, rewritten: tuple[str, str] | None, home: Home, network: Network) -> Iterator[Login | None]:
    """In the order to try. None is a request without a login, which saves running a helper for a public repo."""
    named = address.user or network.username
    users = (named,) if named else _USERS.get(address.host, (*_GITHUB, *_GITLAB, *_BITBUCKET))
    if network.token_variable and (token := home.secret(network.token_variable)):
        for user in users:
            yield Login(user, token.strip(), network.token_variable, is_repeat=user != users[0])
    if rewritten:
        yield Login(*rewritten, "git's insteadOf")
    yield None
    yield from _from_helper(address, network)
    yield from _from_netrc(address)
    if address.host == "github.com":
        for name in ("GITHUB_TOKEN", "GH_TOKEN"):
            if token := home.secret(name):
                yield Login(users[0], token.strip(), name)


def _from_helper(address: Address, network: Network) -> Iterator[Login]:
    url = urlsplit(address.text)
    asked = {"protocol": url.scheme, "host": url.netloc.rpartition("@")[2], "path": url.path.lstrip("/")}
    if address.user.isprintable() and (user := address.user or network.username):
        asked["username"] = user
    try:
        command = git_command("-c", "credential.interactive=false", "credential", "fill")
        helper = Process(command, network.patience, network.patience)
    except OSError:
        return
    helper.write("".join(f"{name}={value}\n" for name, value in asked.items()).encode())
    helper.end_input()
    lines = helper.read(2**16).decode(errors="replace").splitlines()
    helper.close()
    answer = {name: value for name, _, value in (line.partition("=") for line in lines)}
    if "password" in answer:
        yield Login(answer.get("username", ""), answer["password"], "git's credential helper")


def _from_netrc(address: Address) -> Iterator[Login]:
    import netrc

    named = os.environ.get("NETRC")
    paths = [named] if named else [expand("~/.netrc"), expand("~/_netrc")]
    for path in paths:
        found = None
        # The parser's errors quote the file, so they are dropped.
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            found = netrc.netrc(path).authenticators(address.host)
        if found:
            user, _, password = found
            if password and address.user in ("", user):
                yield Login(user, password, ".netrc")
