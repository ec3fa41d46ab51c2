"""Git's protocol through a program's pipes: ssh for a server, or git itself for a local repo with hooks."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from replicator.git.address import Address
from replicator.git.connection import Tap
from replicator.git.failures import failure, from_stderr, sha256_repo
from replicator.git.gitconfig import GitConfig
from replicator.git.model import to_text
from replicator.git.refs import is_id
from replicator.git.transports.process import Process
from replicator.git.transports.ssh_command import ssh_command
from replicator.settings.network import Network
from replicator.system.errors import RemoteError

if TYPE_CHECKING:
    from dulwich.client import GitClient

T = TypeVar("T")

# These make git store each push as one flushed pack, as we do ourselves, and leave the merging of packs to us.
_RECEIVING = ("receive.unpackLimit=1", "receive.autogc=false", "core.fsync=all")


def through_ssh(name: str, address: Address, config: GitConfig, network: Network) -> "PipeConnection":
    start = ssh_command(name, address, config, network.patience)
    # Always in quotes: git-shell and the forges accept nothing else.
    quoted = "'" + re.sub(r"['!]", r"'\\\g<0>'", address.repo) + "'"
    return PipeConnection(name, lambda service: [*start, f"git-{service} {quoted}"], network)


def through_git(path: str, network: Network, *, loose: bool = False) -> "PipeConnection":
    """With `loose`, a small push is stored as loose objects."""
    settings = (*_RECEIVING, "receive.unpackLimit=100") if loose else _RECEIVING
    options = [word for setting in settings for word in ("-c", setting)]
    return PipeConnection(path, lambda service: ["git", *options, service, path], network)


class PipeConnection:
    def __init__(self, name: str, command: Callable[[str], list[str]], network: Network) -> None:
        self.name = name
        self.secrets: list[str] = []
        self._command, self._network = command, network
        self._process: Process | None = None
        self._unasked = False
        """Whether upload-pack is running and has not yet been told what we want, so that a fetch can still use it."""

    def dial(self) -> None:
        """Start the program that the next glance or fetch will talk to, without waiting for it."""
        self._start("upload-pack")
        self._unasked = True

    def glance(self) -> dict[str, str] | None:
        """Read the server's list of refs by hand: importing dulwich's client would take as long as connecting.

        Each line starts with its length in four hex digits, and 0000 ends the list.
        """
        process = self._start("upload-pack")
        heard, refs = [], {}
        while (length := process.read(4)) != b"0000":
            if not re.fullmatch(rb"[0-9a-f]{4}", length) or length < b"0004":
                raise self._explain(length + process.read(1), garbled=bool(length))
            line = process.read(int(length, 16) - 4)
            heard += [length, line]
            id, _, ref = to_text(line.partition(b"\0")[0]).rstrip("\n").partition(" ")
            if id == "ERR":
                raise self._explain(line[4:])
            if b"object-format=sha256" in line.partition(b"\0")[2]:
                raise sha256_repo(self.name)
            if is_id(id):
                refs[ref] = id
        # A fetch that follows reads the same list again, through dulwich.
        process.unread(b"".join([*heard, length]))
        self._unasked = True
        return refs

    def talk(self, work: Callable[["GitClient"], T], tap: Tap | None = None) -> T:
        from replicator.git.transports.clients import PROTOCOL_ERRORS, pipe_client  # Slow: see `glance`.

        try:
            return work(pipe_client(self._start, tap))
        except PROTOCOL_ERRORS as error:
            raise self._explain(str(error).encode(errors="replace")) from None
        finally:
            self.close()

    def close(self) -> None:
        if self._process:
            if self._unasked:
                self._process.write(b"0000")  # Tells the server that we want nothing.
            self._process.close()
        self._process, self._unasked = None, False

    def _start(self, service: str) -> Process:
        if self._process and self._unasked and service == "upload-pack":
            self._unasked = False
            return self._process
        self.close()
        command = self._command(service)
        try:
            self._process = Process(command, self._network.patience, self._network.longest)
        except OSError as error:
            if command[0] != "git":
                raise failure("ssh-setup", self.name, f"{command[0]}: {error.strerror}") from None
            raise RemoteError(
                f"{self.name} has hooks, and running them needs the git program",
                hint="install git, or remove the hooks",
                kind="no-git",
            ) from None
        return self._process

    def _explain(self, heard: bytes, garbled: bool = False) -> RemoteError:
        said = self._process.last_words() if self._process else ""
        if self._process and self._process.timed_out:
            return failure("timeout", self.name)
        if garbled:
            return failure("protocol", self.name, said)
        return from_stderr(self.name, said or heard.decode(errors="replace"))
