"""Faults of the machine and of the repo, which bite whether the tests run as root or not."""

import ctypes
import errno
import os
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.command import Ran
from support.stores import git

_OVERRIDES = 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH


@contextmanager
def with_mode(path, mode):
    """Give `path` a mode that binds this thread, as it would bind an ordinary user."""
    before = path.stat().st_mode
    path.chmod(mode)
    try:
        with _without_overrides():
            if path.is_dir():
                with pytest.raises(PermissionError):
                    (path / "probe").touch()
            else:
                with pytest.raises(PermissionError):
                    path.open("ab")
            yield
    finally:
        if path.exists():
            path.chmod(before)


@contextmanager
def _without_overrides():
    if os.geteuid():
        yield
        return
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~_OVERRIDES
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


@contextmanager
def disk_full_after(calls):
    """Let so many calls that need space succeed, and fail all later ones. Yields the list of those that failed."""
    refused, allowed = [], iter(range(calls))

    def failing(real):
        def call(*arguments, **options):
            if next(allowed, None) is None:
                refused.append(real.__name__)
                if real.__name__ == "write":
                    real(arguments[0], arguments[1][: len(arguments[1]) // 2])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("write", "fsync", "mkdir"):
            patch.setattr(os, name, failing(getattr(os, name)))
        yield refused


def command(machine, *words):
    return [sys.executable, "-m", "replicator", *words, "--home", str(machine.root)]


def run_limited(machine, *words, expect, **limits):
    """Run in a process of its own under the system's limits, named as in `RLIMIT_NAME`."""

    def restrict():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    done = subprocess.run(command(machine, *words), capture_output=True, text=True, preexec_fn=restrict, timeout=300)
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def store_object(bare, data, kind="blob"):
    return git(bare, "hash-object", "-w", "-t", kind, "--literally", "--stdin", data=data)


def plant(bare, files):
    """Commit what no work tree could hold. A path is text or a tuple of names; a value is bytes, or (mode, id)."""
    tree = git(bare, "rev-parse", "main^{tree}")
    for path, value in files.items():
        item = ("100644", store_object(bare, value)) if isinstance(value, bytes) else value
        tree = _with_item(bare, tree, path.split("/") if isinstance(path, str) else path, item)
    git(bare, "update-ref", "refs/heads/main", git(bare, "commit-tree", "-p", "main", "-m", "Edit by hand", tree))


def _with_item(bare, tree, names, item):
    listed = (line.split("\t", 1) for line in git(bare, "ls-tree", "-z", tree).split("\0")[:-1]) if tree else ()
    items = {name: (about.split()[0].lstrip("0"), about.split()[2]) for about, name in listed}
    if len(names) > 1:
        item = "40000", _with_item(bare, items.get(names[0], (None, None))[1], names[1:], item)
    items[names[0]] = item
    order = sorted(items, key=lambda name: os.fsencode(name + "/" * (items[name][0] == "40000")))
    rows = (os.fsencode(f"{items[name][0]} {name}\0") + bytes.fromhex(items[name][1]) for name in order)
    return store_object(bare, b"".join(rows), "tree")


def held(report):
    """The reason for each held path of a `--json` report."""
    return {note["path"]: note["reason"] for note in report["held"]}


def assert_the_rest_syncs(a, b, expect=None):
    """A new skill and a new script cross in opposite directions, and then the fleet is at rest."""
    name = f"proof-{os.urandom(4).hex()}"
    a.skill(name)
    b.write(f"scripts/{name}.sh", "true\n")
    for machine in (a, b, a):
        ran = machine.run("sync", expect=expect)
        assert ran.code in (0, 3), ran.err
    assert b.has(f"skills/{name}/SKILL.md") and a.has(f"scripts/{name}.sh")
    for machine in (b, a):
        report = machine.sync(expect=expect)
        assert (report["commit"], report["account"]) == (None, "")
