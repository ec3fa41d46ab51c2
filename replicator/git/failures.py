"""The wording of each way in which a remote can fail. What a server says is quoted without secrets or controls."""

import re
from collections.abc import Iterable

from replicator.strategies.text.regex import regex
from replicator.system.error_kinds import Kind
from replicator.system.errors import RemoteError
from replicator.system.words import plain_lines, quote

_PROTECTED = regex(r"(?i)protected branch|branch \S+ is protected|GH006|push to protected|through a pull request")
_WANTS_AUTHOR = regex(
    r"(?i)unverified commit|verified signature|(be|not) signed|unsigned commit"
    r"|(author|committer)('s)? (e-?mail|name|'.*' is not)|verified e-?mail"
)
_TOO_LARGE = regex(r"(?i)pack exceeds maximum allowed size")
_SSH_CAUSES: tuple[tuple[Kind, str], ...] = (
    ("host-key-changed", r"host identification has changed|host key for .* has changed"),
    ("unknown-host-key", r"host key verification failed|no \S+ host key is known"),
    ("unknown-host", r"could not resolve hostname"),
    ("auth", r"permission denied \(|too many authentication failures|no supported authentication"),
    (
        "no-repo",
        r"not appear to be a git repo|repository not found|(not find|cannot find) repo|repository does not exist",
    ),
    ("no-repo", r"project you were looking for could not be found"),
    ("no-git", r"git-(upload|receive)-pack: (command )?not found"),
    ("denied", r"permission to .* denied|read.only|not authori[sz]ed|access denied|not allowed to|dubious ownership"),
    ("ssh-setup", r"bad configuration option|bad owner or permissions|can't open user config|: (command )?not found"),
)
_WORDING: dict[Kind, tuple[str, str]] = {
    "unreachable": ("cannot reach {}", "check the network and the server; the next run tries again"),
    "timeout": ("{} did not answer in time", "try again, or raise network.timeout or network.transfer_timeout"),
    "unknown-host": ("the host name of {} is not known", "check its spelling, and this machine's network"),
    "unknown-host-key": (
        "the host key of {} is not known to this machine",
        "connect once with ssh and check the fingerprint, or add the key to ~/.ssh/known_hosts",
    ),
    "host-key-changed": (
        "the host key of {} has changed",
        "if the server was really rebuilt, remove the old key with ssh-keygen -R HOST and connect once with ssh",
    ),
    "auth": (
        "{} did not accept this machine's SSH key",
        "add the public key there; a key with a passphrase must be in ssh-agent, since nothing ever prompts",
    ),
    "no-repo": (
        "there is no repo at {}, or this machine may not see it",
        "check the address, or create the repo there",
    ),
    "no-git": ("the server of {} has no git", "install git there"),
    "denied": ("{} denies this machine access", "give its key or token the right to read and write the repo"),
    "ssh-setup": ("ssh could not be started for {}", "install OpenSSH, or check GIT_SSH_COMMAND and ~/.ssh/config"),
    "login-page": (
        "{} answered with a web page, such as a login page, and not as a git server",
        "use the repo's clone address; behind a single sign-on or a captive portal, sign in or use SSH",
    ),
    "certificate": (
        "the certificate of {} is not trusted",
        "for a private certificate authority, name its PEM file in network.ca_file or GIT_SSL_CAINFO",
    ),
    "tls": ("no secure connection to {} could be made", "check the address's scheme and port"),
    "proxy": ("the proxy for {} cannot be used", "check https_proxy, no_proxy and git's http.proxy"),
    "insecure": ("{} needs a login, which is never sent over plain http", "use its https or SSH address"),
    "redirect": ("{} redirects to another place, which gets no login from us", "join the new address with init"),
    "protocol": (
        "{} does not speak git's protocol",
        "check the address, and that the login shell there prints nothing",
    ),
    "protected-branch": (
        "{} protects the branch from this push",
        "allow this key or token to push to it, or use another branch: init --branch NAME",
    ),
    "refused": ("{} refused the push", "deal with the reason that it gives, and run again"),
    "remote-locked": (
        "{} could not lock the branch",
        "try again; if this lasts, remove the branch's .lock file under refs/ in that repo",
    ),
    "sha256": (
        "{} is a SHA-256 repo, which is not supported",
        "use a repo in git's default format: git init --bare --object-format=sha1",
    ),
}
# An unknown host is among these because a machine that is offline cannot look up any name.
_TRANSIENT = ("unreachable", "timeout", "unknown-host", "remote-locked")


class PushRefused(RemoteError):
    """The host has said no, so it is certain that the push did not land."""

    def __init__(self, error: RemoteError, said: list[str], *, for_size: bool = False) -> None:
        super().__init__(error.message, kind=error.kind, hint=error.hint)
        self.said = said
        """All of the host's lines, without logins or controls."""
        self.for_size = for_size
        """A smaller push may pass."""


def failure(kind: Kind, remote: str, detail: str = "", *, secrets: Iterable[str] = ()) -> RemoteError:
    message, hint = _WORDING[kind]
    said = quote(detail, secrets)
    return RemoteError(
        message.format(remote) + (f": {said}" if said else ""), kind=kind, hint=hint, transient=kind in _TRANSIENT
    )


def sha256_repo(remote: str) -> RemoteError:
    return failure("sha256", remote)


def from_stderr(remote: str, stderr: str) -> RemoteError:
    """The cause of a conversation that broke off, from what ssh or git said."""
    for kind, pattern in _SSH_CAUSES:
        if match := re.search(rf"^.*({pattern}).*$", stderr, re.IGNORECASE | re.MULTILINE):
            return failure(kind, remote, match[0])
    return failure("timeout" if "timed out" in stderr else "unreachable", remote, stderr or "the connection was cut")


def refusal(remote: str, said: str, secrets: list[str]) -> PushRefused:
    error = failure("protected-branch" if _PROTECTED.search(said) else "refused", remote, said, secrets=secrets)
    if _WANTS_AUTHOR.search(said):
        error.hint = (
            "set network.author and network.signing_key in the home's .replicator/settings.yaml,"
            " to an address and a key that the host knows"
        )
    return PushRefused(error, plain_lines(said, secrets), for_size=bool(_TOO_LARGE.search(said)))


def too_large(remote: str, said: str, secrets: list[str]) -> PushRefused:
    error = failure("refused", remote, f"HTTP 413, it is over the size limit of a proxy\n{said}", secrets=secrets)
    error.hint = "raise the proxy's limit on a request (in nginx, client_max_body_size), or join by the SSH address"
    return PushRefused(error, plain_lines(said, secrets), for_size=True)
