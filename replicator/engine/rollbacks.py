"""Knows a rollback's commit."""

from replicator.engine.session import TRAILER
from replicator.git.store import Commit
from replicator.strategies.text.regex import regex

_SUBJECT = regex(r"\S+: roll back ")


def subject_of_rollback(name: str, what: str) -> str:
    return f"{name}: roll back {what}"


def is_rollback(commit: Commit) -> bool:
    return bool(_SUBJECT.match(commit.message)) and f"\n{TRAILER}" in commit.message
