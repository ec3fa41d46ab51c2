"""Shorthand for tests of the git layer, with real git as the judge."""

import subprocess

from replicator.git.model import BLOB, object_id
from replicator.git.store import Store
from replicator.home import Home
from replicator.settings.schema import Settings


def git(repo, *words, data=None):
    done = subprocess.run(["git", "-C", repo, *words], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="surrogateescape").strip()


def open_store(folder, remote, **settings):
    return Store(Home(folder), Settings(remote=str(remote), **settings))


def entry(data):
    return f"100644 {object_id(BLOB, data)}"


def commit(store, parent, files, when=1_700_000_000):
    blobs = {object_id(BLOB, data): data for data in files.values() if data is not None}
    changes = {path: None if data is None else entry(data) for path, data in files.items()}
    return store.commit(parent, changes, blobs.__getitem__, "Save", "laptop", when)


def save(store, parent, files, seen_by=""):
    new = commit(store, parent, files)
    assert store.push(new, parent, seen_by)
    return new


def contents(store, tip):
    return {path: store.read(value[7:]) for path, value in store.files(tip).items()}


def install_hook(repo, name, script):
    hook = repo / "hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
