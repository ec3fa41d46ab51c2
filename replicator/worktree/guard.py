"""Checks what a commit or a push would add to a repo. Only what is new counts, so old faults block nobody."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from replicator.repo.records import FORMAT, MARKER
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system.errors import UsageError, newer_format
from replicator.worktree.repo import Reader, Repo
from replicator.worktree.screening import Offence, by_content, by_name, is_config

_SUBMODULE = "160000"
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative")


class Rejected(NamedTuple):
    path: str
    commit: str
    offence: Offence


class Markers(NamedTuple):
    roots: frozenset[str]
    """The folders that hold an agent, each ending in a slash. The repo's root is the empty one."""
    allowed: frozenset[str]


class _Change(NamedTuple):
    path: str
    commit: str
    blob: str
    before: tuple[str, ...] = ()


def check_staged(repo: Repo) -> list[Rejected]:
    changes = list(_changes(repo.run("diff", "--cached", *_RAW).out))
    return _check(repo, changes, staged_markers(repo))


def check_push(repo: Repo, updates: str) -> list[Rejected]:
    """`updates` is what git gives a pre-receive hook. A file that a later commit removes would still be stored."""
    ids = _new_ids(updates)
    if not ids:
        return []
    peeled = repo.run("cat-file", "--batch-check", feed="".join(f"{id}^{{}}\n" for id in ids).encode())
    objects = [line.split()[:2] for line in peeled.text.splitlines()]
    commits = repo.run("rev-list", "--reverse", "--stdin", "--not", "--all", feed="\n".join(ids).encode() + b"\n")
    changes = list(_changes(repo.run("diff-tree", "--stdin", "-r", "-c", "--root", *_RAW, feed=commits.out).out))
    changes += [_Change("(message)", id, id) for id in dict.fromkeys([*commits.text.split(), *ids])]
    listed = {id: _listed(repo, id) for id, kind in objects if kind in ("commit", "tree")}
    # A tag may point straight at a file or a folder.
    changes += [_Change("(tagged file)", "", id) for id, kind in objects if kind == "blob"]
    changes += [_Change(path, "", blob) for id, kind in objects if kind == "tree" for path, blob in listed[id]]
    files = [file for tree in listed.values() for file in tree]
    return _check(repo, changes, _markers(repo, files + (_listed(repo, "HEAD") if repo.resolve("HEAD") else [])))


def staged_markers(repo: Repo) -> Markers:
    entries = repo.run("ls-files", "--stage", "-z", "--full-name").out
    return _markers(repo, [(path, fields[1]) for fields, path in _entries(entries)])


def _new_ids(updates: str) -> list[str]:
    lines = [re.fullmatch(r"[0-9a-f]{40,64} ([0-9a-f]{40,64}) .+", line) for line in updates.split("\n") if line]
    if not all(lines):
        raise UsageError("the input is not lines of OLD NEW REF", hint="git runs this one: see guard install")
    return list(dict.fromkeys(line[1] for line in lines if line and line[1].strip("0")))


def _check(repo: Repo, changes: Sequence[_Change], markers: Markers) -> list[Rejected]:
    rejected: dict[tuple[str, str], Rejected] = {}
    with repo.reader() as reader:
        for change in changes:
            for offence in _offences(reader, change, markers):
                rejected.setdefault((change.path, offence.fingerprint), Rejected(change.path, change.commit, offence))
    return list(rejected.values())


def _offences(reader: Reader, change: _Change, markers: Markers) -> list[Offence]:
    if named := by_name(change.path):
        return [named]

    def scan(blob: str) -> list[Offence]:
        return by_content(reader.pieces(blob), markers.allowed, config=is_config(change.path, markers.roots))

    found = scan(change.blob)
    known = {old.fingerprint for blob in change.before if found for old in scan(blob)} | markers.allowed
    return [offence for offence in found if not offence.fingerprint or offence.fingerprint not in known]


def _changes(raw: bytes) -> Iterator[_Change]:
    """The files that git's raw diff adds or changes. A merge has one colon, mode and id for each parent."""
    fields, commit = iter(os.fsdecode(raw).split("\0")), ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        path, words = next(fields), field.lstrip(":").split()[:-1]
        sides = zip(words[: len(words) // 2], words[len(words) // 2 :], strict=True)
        *before, blob = (id if mode != _SUBMODULE and id.strip("0") else "" for mode, id in sides)
        if blob:
            yield _Change(path, commit, blob, tuple(filter(None, before)))


def _listed(repo: Repo, tree: str) -> list[tuple[str, str]]:
    entries = _entries(repo.run("ls-tree", "-r", "-z", "--full-tree", tree).out)
    return [(path, fields[2]) for fields, path in entries]


def _entries(listing: bytes) -> Iterator[tuple[list[str], str]]:
    for entry in os.fsdecode(listing).split("\0"):
        fields, _, path = entry.partition("\t")
        if path and not fields.startswith(_SUBMODULE):
            yield fields.split(), path


def _markers(repo: Repo, files: Sequence[tuple[str, str]]) -> Markers:
    """A repo without a marker is taken for a copy of a home. A damaged marker allows nothing."""
    found = {(path, blob) for path, blob in files if path.rpartition("/")[2] == MARKER}
    allowed: set[str] = set()
    for path, blob in found:
        with suppress(Unreadable):
            allowed |= _allowed(path, load_json(decode(repo.run("cat-file", "blob", blob).out)))
    return Markers(frozenset({path.removesuffix(MARKER) for path, _ in found} or {""}), frozenset(allowed))


def _allowed(path: str, marker: object) -> set[str]:
    if not isinstance(marker, dict):
        return set()
    if isinstance(version := marker.get("format"), int) and version > FORMAT.version:
        raise newer_format(path, version, FORMAT.version)
    listed = marker.get("allowed")
    return {item for item in listed if isinstance(item, str)} if isinstance(listed, list) else set()
