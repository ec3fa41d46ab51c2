"""Makes every commit of ours, with the author and the SSH signature that the settings ask for."""

from replicator.git import graph
from replicator.settings.network import Network
from replicator.strategies.text.regex import regex
from replicator.system.errors import RemoteError, ReplicatorError
from replicator.system.user import expand, program_environment
from replicator.system.words import quote

_AUTHOR = regex(r"(?P<name>[^<>\n]*)<(?P<email>[^<>\s]+)>|(?P<alone>[^<>\s]+@[^<>\s]+)")


def make_commit(network: Network, tree: str, parent: str | None, message: str, instance: str, when: int) -> bytes:
    """`instance` is the author's name unless the settings give one.

    A failure is a `RemoteError`, since it stops what a refused push stops and nothing else.
    """
    name, email = _author(network.author) if network.author else ("", graph.NO_EMAIL)
    commit = graph.encode_commit(tree, parent, message, name or instance, when, email)
    if not network.signing_key:
        return commit
    head, _, body = commit.partition(b"\n\n")
    signature = b"\n ".join(_signature(commit, network).splitlines())
    return b"%s\ngpgsig %s\n\n%s" % (head, signature, body)


def _author(setting: str) -> tuple[str, str]:
    match = _AUTHOR.fullmatch(setting.strip())
    if not match or not setting.isprintable():
        raise RemoteError(
            "the setting network.author is not of the form Name <me@example.com>",
            hint="correct it in the home's .replicator/settings.yaml",
            kind="settings",
        )
    return (match["name"] or "").strip(), match["email"] or match["alone"]


def _signature(commit: bytes, network: Network) -> bytes:
    """As git makes it. For a public key, ssh-keygen asks the agent."""
    from replicator.system.programs import run_program  # Few homes sign.

    command = ["ssh-keygen", "-Y", "sign", "-n", "git", "-f", expand(network.signing_key)]
    try:
        done = run_program(command, network.patience, feed=commit, env=program_environment(), only_reads=True)
    except ReplicatorError as error:
        problem = error.message
    else:
        if done.code == 0 and done.out.startswith(b"-----BEGIN SSH SIGNATURE-----"):
            return done.out
        problem = quote(done.err)
    raise RemoteError(
        f"cannot sign a commit with the key in network.signing_key: {problem}",
        hint="name an SSH key that has no passphrase or is in ssh-agent, or remove the setting; it needs OpenSSH 8.2",
        kind="signing",
    )
