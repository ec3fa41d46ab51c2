"""Releases what was wrongly taken for a secret. A release names one value by its fingerprint, never a file."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from replicator.engine.known_in_repo import release
from replicator.engine.observe import Look, look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations.full_sync import sync_in
from replicator.plan.request import Request
from replicator.repo.records import MARKER, encoded
from replicator.repo.view import View
from replicator.strategies.model import Mode, Standing
from replicator.strategies.text.known_values import in_force
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command

_KEPT_HERE = "it stays on this machine as a secret"


class Suspect(NamedTuple):
    """A value in this home that is taken for a secret."""

    fingerprint: str
    path: str
    unit: str
    label: str
    held: bool
    """If not, it is a config value that stays on the machine without holding anything up."""
    reason: str


@dataclass
class Allowed:
    report: Report
    fingerprints: list[str]
    released: list[Suspect]


def suspects(look: Look) -> list[Suspect]:
    found = [
        Suspect(fingerprint, note.path, note.unit, note.label, True, note.reason)
        for note in look.report.standing(Standing.HELD)
        for fingerprint in note.fingerprints
    ]
    return found + [
        Suspect(document.place.artifact.document.fingerprint(value), path, key, key, False, _KEPT_HERE)
        for path, document in look.given.scan.documents.items()
        for key, value in document.secrets.items()
    ]


def allow(session: Session, words: list[str]) -> Allowed:
    """Allow the values for the whole fleet, and sync what they held here."""
    fingerprints, look = _checked(words), look_now(session)
    released = [suspect for suspect in suspects(look) if suspect.fingerprint in fingerprints]
    commit = _publish(look, fingerprints, allowed=True)
    release(session.home, [known for known in in_force.get()() if known.fingerprint in fingerprints])
    report = Report(session.name, Mode.SYNC, session.dry_run)
    # A dry run has allowed nothing, so its sync would report the very same values as held.
    if released and not session.dry_run:
        report = sync_in(session, Request(only=frozenset(suspect.path for suspect in released)))
    report.commit = report.commit or commit
    return Allowed(report, fingerprints, released)


def revoke(session: Session, words: list[str]) -> Allowed:
    fingerprints, look = _checked(words), look_now(session)
    if unknown := [fingerprint for fingerprint in fingerprints if fingerprint not in look.given.view.allowed]:
        raise ReplicatorError(
            f"{unknown[0]} is not allowed", hint=f"see {command('allow')}", state=UNCHANGED, kind="not-allowed"
        )
    commit = _publish(look, fingerprints, allowed=False)
    return Allowed(Report(session.name, Mode.SYNC, session.dry_run, commit=commit), fingerprints, [])


def _publish(look: Look, fingerprints: list[str], *, allowed: bool) -> str | None:
    def edit(view: View) -> dict[str, bytes]:
        look.session.require_name(view)
        wanted = view.allowed.union(fingerprints) if allowed else view.allowed.difference(fingerprints)
        return {MARKER: encoded(replace(view.marker, allowed=sorted(wanted)))}

    subject = f"{look.session.name}: {'allow' if allowed else 'revoke'} {' '.join(fingerprints)}"
    return look.session.publish(edit, subject)


def _checked(words: list[str]) -> list[str]:
    """The words as fingerprints. The error does not repeat a wrong one, since it may be the secret itself."""
    if not all(re.fullmatch("[0-9a-fA-F]{12}", word) for word in words):
        raise UsageError("a fingerprint is 12 hex digits", hint=f"they are listed by {command('allow')}")
    return list(dict.fromkeys(word.lower() for word in words))
