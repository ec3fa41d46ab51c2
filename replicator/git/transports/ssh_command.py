"""The program that git would choose for SSH, with the options that keep it from prompting or waiting for ever."""

import os
import re
import shlex
import sys

from replicator.git.address import Address
from replicator.git.failures import failure
from replicator.git.gitconfig import GitConfig
from replicator.git.transports.process import Process


def ssh_command(name: str, address: Address, config: GitConfig, patience: int) -> list[str]:
    """All but the command for the server, which comes last."""
    line = os.environ.get("GIT_SSH_COMMAND") or config.get("core", "sshcommand")
    program = line or os.environ.get("GIT_SSH") or "ssh"
    if not line:
        start = [program]
    elif sys.platform == "win32":
        start = shlex.split(line)
    else:
        start = ["/bin/sh", "-c", f'{line} "$@"', "ssh"]
    host = f"{address.user}@{address.host}" if address.user else address.host
    port = str(address.port or "")
    variant = os.environ.get("GIT_SSH_VARIANT") or config.get("ssh", "variant") or "auto"

    if variant == "simple":
        # Git's word for a program that takes no options at all.
        if port:
            raise failure("ssh-setup", name, "the ssh variant `simple` cannot be given a port")
        return [*start, host]
    if re.search(r"(?i)(plink|^putty)(\.exe)?\b", program if variant == "auto" else variant):
        return [*start, "-batch", *_port("-P", port), host]
    options = ["-o", "BatchMode=yes", "-o", f"ConnectTimeout={patience}", *_port("-p", port)]
    # There is no way to name a port but OpenSSH's, so only without one is it worth asking.
    may_be_simple = variant == "auto" and not port and not _is_named_ssh(program, is_line=bool(line))
    if may_be_simple and not _succeeds([*start, "-G", *options, host], patience):
        return [*start, host]
    return [*start, *options, host]


def _port(flag: str, port: str) -> list[str]:
    return [flag, port] if port else []


def _is_named_ssh(program: str, *, is_line: bool) -> bool:
    path = program.strip().partition(" ")[0].strip("'\"") if is_line else program
    return os.path.basename(path).lower() in ("ssh", "ssh.exe")


def _succeeds(command: list[str], patience: int) -> bool:
    """With -G, OpenSSH prints its settings and connects to nothing. Git tells a wrapper's kind in the same way."""
    try:
        probe = Process(command, patience, patience)
    except OSError:
        return False  # The real start will say why.
    probe.end_input()
    probe.read(2**20)
    probe.close()
    return probe.exit_code == 0
