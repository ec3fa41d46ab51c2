"""Whether the sealed files in the repo hold the secrets that the home has now. It changes nothing."""

from typing import NamedTuple

from replicator.engine.session import Session
from replicator.repo.records import folder_of
from replicator.sealed.keys import Identities
from replicator.sealed.layout import Slot, digest_of, load_ledger, slots_in
from replicator.sealed.plaintext import Plaintexts
from replicator.sealed.seal import Covered, covered_by
from replicator.strategies.model import Unreadable

_STALE = "its secrets have not been sealed as they are now"


class Checked(NamedTuple):
    covered: Covered
    lacking: dict[str, str]
    """By file of the home: why its secrets would not come back."""


def check_sealed(session: Session, identity: str | None) -> Checked:
    """With an identity each file is opened. Without one, the home's ledger says what it holds."""
    if not session.settings.sealed.recipients:
        return Checked(Covered(), {})
    plaintexts = Plaintexts(session)
    problems = _problems(session, plaintexts, Identities(identity, "--identity") if identity else None)
    lacking = {path: why for slot, why in problems.items() for path in plaintexts.sources(slot)}
    return Checked(covered_by(plaintexts, plaintexts.plain.keys() - problems.keys()), lacking)


def _problems(session: Session, plaintexts: Plaintexts, identities: Identities | None) -> dict[Slot, str]:
    entries = slots_in(plaintexts.view, session.name)
    ledger, problems = load_ledger(session.home, entries), {}
    for slot, plain in plaintexts.plain.items():
        stored = folder_of(session.name) + slot.path
        try:
            if identities and slot in entries:
                is_current = identities.decrypt(plaintexts.view.read(stored) or b"") == plain.data
            else:
                is_current = slot in ledger and ledger[slot].digest == digest_of(plain.data)
        except Unreadable as error:
            problems[slot] = f"{stored} cannot be opened: {error}"
        else:
            if not is_current:
                problems[slot] = _STALE
    return problems
