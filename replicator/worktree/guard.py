"""Checks what a commit or a push would add to a repo. Only what is new counts, so old faults block nobody."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from replicator.catalog import CONFIG
from replicator.git.model import ENCRYPTED_INDEX, NOTE_FILE, PIECES
from replicator.repo.judge import Exposed, Offence, is_in_tree, judge_name, judge_stored, within_profile
from replicator.repo.records import FORMAT, MARKER, is_from_the_forge
from replicator.strategies.blobs import ancestors
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.strategies.text.regex import regex
from replicator.system.errors import UsageError, newer_format
from replicator.worktree.repo import Reader, Repo

_SUBMODULE = "160000"
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative")
_SIGNS_OF_A_HOME = ("SOUL.md", CONFIG, "memories/MEMORY.md", "memories/USER.md", "cron/jobs.json", "state.db")
"""Any project may have one of these. A folder with two is taken for a copy of a home."""

_IN_THE_CLEAR = Offence(Exposed.SESSIONS, "a file in the clear, in an encrypted repo", in_name=True)
_ENCRYPTED = regex(rf"{re.escape(ENCRYPTED_INDEX)}|{PIECES}/\d+/\d+/\d+\.age|{NOTE_FILE}")

_Files = list[tuple[str, str]]
"""The path and the blob of each file."""


class Rejected(NamedTuple):
    path: str
    commit: str
    offence: Offence


class _Agents(NamedTuple):
    """Where a repo keeps Hermes homes. Each folder ends in a slash, and the repo's top is the empty one."""

    marked: frozenset[str]
    """The folders that have our marker."""
    copied: frozenset[str]
    """The folders that look like a copy of a home."""
    allowed: frozenset[str]
    encrypted: frozenset[str]
    """The marked folders that hold an encrypted repo."""

    def home_of(self, path: str) -> str | None:
        """The folder of the home in which a file lies. `None` for a file of the project around it."""
        folders = _folders_around(path)
        for folder in folders:
            if folder in self.marked:
                return folder
        # From the top down, since a skill's templates can look like a home within the home.
        for folder in reversed(folders):
            if folder in self.copied:
                return folder
        # A backup may begin with the config alone.
        return "" if not self.marked and within_profile(path) == CONFIG else None


class _Change(NamedTuple):
    path: str
    commit: str
    blob: str
    before: tuple[str, ...] = ()
    """The file's blob in each parent commit that has it."""
    is_file: bool = True
    """If not, it is a message or a tagged blob, and `path` only says which."""


def check_staged(repo: Repo) -> list[Rejected]:
    changes = list(_changes(repo.run("diff", "--cached", *_RAW).out))
    return _check(repo, changes, _staged(repo))


def check_push(repo: Repo, updates: str) -> list[Rejected]:
    """`updates` is what git gives a pre-receive hook. A file that a later commit removes would still be stored."""
    ids = _new_ids(updates)
    if not ids:
        return []
    commits = repo.run("rev-list", "--reverse", "--stdin", "--not", "--all", feed="\n".join(ids).encode() + b"\n")
    changes = list(_changes(repo.run("diff-tree", "--stdin", "-r", "-c", "--root", *_RAW, feed=commits.out).out))
    for id in dict.fromkeys([*commits.text.split(), *ids]):
        changes.append(_Change("(message)", id, id, is_file=False))

    files = _listed(repo, "HEAD") if repo.resolve("HEAD") else []
    for id, kind in _peeled(repo, ids):
        # A tag may point straight at a file or a folder, which is then in no commit.
        if kind == "blob":
            changes.append(_Change("(tagged file)", "", id, is_file=False))
        elif kind == "tree":
            tagged = _listed(repo, id)
            changes += [_Change(path, "", blob) for path, blob in tagged]
            files += tagged
        elif kind == "commit":
            files += _listed(repo, id)
    return _check(repo, changes, files)


def staged_allowed(repo: Repo) -> frozenset[str]:
    """The fingerprints that the markers in the index allow."""
    return _allowed_by(repo, _markers(_staged(repo)))


def _staged(repo: Repo) -> _Files:
    entries = repo.run("ls-files", "--stage", "-z", "--full-name").out
    return [(path, fields[1]) for fields, path in _entries(entries)]


def _peeled(repo: Repo, ids: Iterable[str]) -> list[list[str]]:
    """The id and the kind of what each object is or, if it is a tag, points at."""
    answers = repo.run("cat-file", "--batch-check", feed="".join(f"{id}^{{}}\n" for id in ids).encode())
    return [line.split()[:2] for line in answers.text.splitlines()]


def _new_ids(updates: str) -> list[str]:
    lines = [re.fullmatch(r"[0-9a-f]{40,64} ([0-9a-f]{40,64}) .+", line) for line in updates.split("\n") if line]
    if not all(lines):
        raise UsageError("the input is not lines of OLD NEW REF", hint="git runs this one: see guard install")
    return list(dict.fromkeys(line[1] for line in lines if line and line[1].strip("0")))


def _check(repo: Repo, changes: Sequence[_Change], files: _Files) -> list[Rejected]:
    """`files` are all that the repo has and will have, which show where its homes are."""
    markers = _markers(files)
    agents = _Agents(
        marked=frozenset(path.removesuffix(MARKER) for path, _ in markers),
        copied=_copies_of_homes({path for path, _ in files} | {change.path for change in changes}),
        allowed=_allowed_by(repo, markers),
        encrypted=frozenset(path.removesuffix(ENCRYPTED_INDEX) for path, _ in files if path.endswith(ENCRYPTED_INDEX)),
    )
    rejected: dict[tuple[str, str], Rejected] = {}
    with repo.reader() as reader:
        for change in changes:
            for offence in _new_offences(reader, change, agents):
                rejected.setdefault((change.path, offence.fingerprint), Rejected(change.path, change.commit, offence))
    return list(rejected.values())


def _new_offences(reader: Reader, change: _Change, agents: _Agents) -> list[Offence]:
    home = agents.home_of(change.path) if change.is_file else None
    if home is not None and home in agents.encrypted:
        inner = change.path.removeprefix(home)
        if not (inner == MARKER or _ENCRYPTED.fullmatch(inner) or is_from_the_forge(inner)):
            return [_IN_THE_CLEAR]
    in_name = judge_name(change.path, agents.allowed, home)
    if in_name and not in_name[0].fingerprint:
        return in_name  # Such a file is never allowed, so each new version of it is a new fault.
    if change.before:
        in_name = []  # The repo has this name already.

    def in_content(blob: str) -> list[Offence]:
        pieces = reader.pieces(blob)
        offences = judge_stored(change.path, pieces, agents.allowed, home)
        deque(pieces, maxlen=0)  # The judge may stop early, and git sends the whole blob before the next.
        return offences

    found = in_content(change.blob)
    if not found:
        return in_name
    known = {old.fingerprint for blob in change.before for old in in_content(blob)}
    return in_name + [offence for offence in found if not offence.fingerprint or offence.fingerprint not in known]


def _changes(raw: bytes) -> Iterator[_Change]:
    """The files that git's raw diff adds or changes. A merge has one colon, mode and id for each parent."""
    fields, commit = iter(os.fsdecode(raw).split("\0")), ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        path, words = next(fields), field.lstrip(":").split()[:-1]
        sides = zip(words[: len(words) // 2], words[len(words) // 2 :], strict=True)
        # An id of zeros stands for a side that lacks the file.
        *before, blob = (id if mode != _SUBMODULE and id.strip("0") else "" for mode, id in sides)
        if blob:
            yield _Change(path, commit, blob, tuple(filter(None, before)))


def _listed(repo: Repo, tree: str) -> _Files:
    entries = _entries(repo.run("ls-tree", "-r", "-z", "--full-tree", tree).out)
    return [(path, fields[2]) for fields, path in entries]


def _entries(listing: bytes) -> Iterator[tuple[list[str], str]]:
    for entry in os.fsdecode(listing).split("\0"):
        fields, _, path = entry.partition("\t")
        if path and not fields.startswith(_SUBMODULE):
            yield fields.split(), path


def _folders_around(path: str) -> list[str]:
    """Innermost first, each ending in a slash, and last the top."""
    return [*(f"{folder}/" for folder in ancestors(path)), ""]


def _markers(files: _Files) -> _Files:
    """A file of that name within another home's skills or scripts is no marker: a sync sends it like any other."""
    named = {(path, blob) for path, blob in files if path.rpartition("/")[2] == MARKER}
    folders = {path.removesuffix(MARKER) for path, _ in named}

    def is_content(path: str) -> bool:
        return any(is_in_tree(path.removeprefix(folder)) for folder in folders.intersection(_folders_around(path)))

    return [(path, blob) for path, blob in sorted(named) if not is_content(path)]


def _copies_of_homes(paths: Iterable[str]) -> frozenset[str]:
    signs: Counter[str] = Counter()
    for path in paths:
        if path.endswith(_SIGNS_OF_A_HOME):
            signs.update(folder for folder in _folders_around(path) if path.removeprefix(folder) in _SIGNS_OF_A_HOME)
    # In a folder with the name that Hermes gives its home, one sign is enough.
    return frozenset(folder for folder, count in signs.items() if count > 1 or f"/{folder}".endswith("/.hermes/"))


def _allowed_by(repo: Repo, markers: _Files) -> frozenset[str]:
    """A damaged marker allows nothing."""
    allowed: set[str] = set()
    for path, blob in markers:
        with suppress(Unreadable):
            allowed |= _allowed(path, load_json(decode(repo.run("cat-file", "blob", blob).out)))
    return frozenset(allowed)


def _allowed(path: str, marker: object) -> set[str]:
    if not isinstance(marker, dict) or "encryption" in marker:
        return set()
    if isinstance(version := marker.get("format"), int) and version > FORMAT.version:
        raise newer_format(path, version, FORMAT.version)
    listed = marker.get("allowed")
    return {item for item in listed if isinstance(item, str)} if isinstance(listed, list) else set()
