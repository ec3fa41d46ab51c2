"""Checks of the memory files: their room, what waits, and entries that say the same twice."""

from collections.abc import Iterator

from replicator.catalog import Place
from replicator.doctor.finding import Finding, Grade
from replicator.engine.observe import Look
from replicator.live.waiting import load_waiting
from replicator.plan.limits import raising_limit
from replicator.strategies.model import Cause, Standing
from replicator.strategies.text.secrets import mask
from replicator.system.hints import hermes_command
from replicator.system.words import counted

_SHOWN = 8
_QUOTED = 200


def check_memory(look: Look) -> Iterator[Finding]:
    for path, (used, limit) in look.plan.memory.items():
        if place := look.versions.place(path):
            yield from _room(look, place, used, limit)
            yield from _two_wordings(look, place)
    if not any(used for used, _ in look.plan.memory.values()):
        yield Finding("memory", Grade.OK, "no entries yet")


def _room(look: Look, place: Place, used: int, limit: int) -> Iterator[Finding]:
    waiting = [note for note in look.plan.notes if note.path == place.path and note.standing is Standing.WAITING]
    usage = f"{place.path}: {used:,} of {limit:,} characters"
    for_this_much = raising_limit(place, look.given.context.root, place.artifact.document.limit_for(used))
    words = next((note.hermes_words for note in waiting if note.hermes_words), for_this_much)
    fix = f"shorten entries, or raise the limit: {hermes_command(*words)}"
    if used > limit:
        yield Finding("memory", Grade.PROBLEM, f"{usage}, so Hermes can add nothing", fix)
    elif waiting:
        reasons = list(dict.fromkeys(note.reason for note in waiting))
        yield Finding(
            "memory", Grade.WARNING, f"{usage}, {len(waiting):,} waiting", fix, [*reasons, *_reach(look, place)]
        )
    elif used:
        yield Finding("memory", Grade.OK, usage)


def _reach(look: Look, place: Place) -> list[str]:
    """Where the agent finds the entries that wait, as the last sync left them."""
    waiting = load_waiting(look.session.folder)
    entries = [entry for entry in waiting.entries if entry.path == place.path]
    lines = [f"the agent is not shown {place.path}#{each.unit}: {each.withheld}" for each in entries if each.withheld]
    shown = len(entries) - len(lines)
    if shown and (folder := waiting.folders.get(place.profile)):
        lines.insert(0, f"the agent can read {shown:,} of them in the skill {folder}")
    return lines[:_SHOWN]


def _two_wordings(look: Look, place: Place) -> Iterator[Finding]:
    """Among the entries that the agent will have after the next sync, in its file or waiting."""
    strategy, path = place.artifact.document, place.path
    leaving = {change.unit for change in look.plan.changes if change.path == path and change.new is None}
    leaving |= {note.unit for note in look.plan.notes if note.path == path and note.cause is Cause.OLD_WORDING}
    known = {**look.versions.stored(path), **look.given.scan.units(path)}
    units = {unit: value for unit, value in known.items() if unit not in leaving}
    if pairs := strategy.alike(units):
        message = f"{path}: {counted(len(pairs), 'pair')} of entries may be two wordings of one"
        details = [
            f"{number}. {_quoted(units[unit])}" for number, pair in enumerate(pairs[:_SHOWN], 1) for unit in pair
        ]
        fix = "if so, ask the agent to keep one, on a machine that holds both"
        yield Finding("memory", Grade.WARNING, message, fix, details)


def _quoted(value: str) -> str:
    """Longer than a label, since two wordings often differ only at their ends. It is masked before it is cut."""
    words = " ".join(mask(value).split())
    return words if len(words) <= _QUOTED else words[: _QUOTED - 1] + "…"
