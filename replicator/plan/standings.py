"""What the planners of documents and of trees share: the standings to remember, and what to tell a person."""

from replicator.catalog import Place
from replicator.plan.model import Change
from replicator.strategies.model import Cause, Mode, Standing, Why
from replicator.strategies.settle import Settled

MISSING = Why("it is missing here; a two-way sync puts this home's own version back")
OWED = Why("it went with an accident, and comes back once that is mended")
UNDONE = Why("undone here")
KEPT = Why("you chose to keep this machine's version", Cause.KEPT)


def standings_after(settled: Settled, before: Standing | None, mode: Mode) -> tuple[Standing | None, Standing | None]:
    """The standing to remember once the push has landed, and once the apply is done. `None` is agreed."""
    final = _final_standing(settled, before)
    if mode is Mode.ADD and not settled.receives:
        # A run that only adds looks for no accident. So it settles none, and must not take one for an own value.
        sets_a_change_apart = final is not None and final.saved and settled.local != settled.base_pushed
        if before is Standing.HELD or (before and before.saved) or sets_a_change_apart:
            return before, before
    # Until the home is written, a crash must find the unit as it stood.
    return (before if settled.receives else final), final


def changes_of(settled: Settled, place: Place, path: str, unit: str, label: str) -> list[Change]:
    changes = []
    if settled.sends:
        changes.append(Change("out", place, path, unit, label, settled.remote, settled.verdict.shared))
    if settled.receives:
        changes.append(Change("in", place, path, unit, label, settled.local, settled.verdict.home))
    return changes


def concerns_run(settled: Settled, mode: Mode) -> bool:
    """A run that only adds has nothing to say about a unit that the home already has."""
    return mode is not Mode.ADD or settled.local is None


def _final_standing(settled: Settled, before: Standing | None) -> Standing | None:
    verdict = settled.verdict
    if verdict.standing is Standing.HELD:
        # Only the hold of an accident is remembered. Any other is found again by the next run, if it still applies.
        return Standing.HELD if verdict.cause.is_accident else before
    if verdict.standing is not Standing.AGREED:
        return verdict.standing
    left_unapplied = verdict.home != settled.local and not settled.receives
    if left_unapplied and before is not Standing.CONFLICT:
        # A push-only run does not write the home, so a person's earlier choice must still hold for the next sync.
        return before
    return None
