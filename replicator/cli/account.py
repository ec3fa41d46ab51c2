"""Words a report for people: the short account, then each thing that needs them with the command that settles it."""

import shlex
from collections.abc import Iterable

from replicator.cli.parser import PROGRAM
from replicator.cli.reply import Block, Line, Reply, counted
from replicator.engine.notes import WIPE, Note
from replicator.engine.report import Report
from replicator.errors import DONE, NEEDS_PERSON
from replicator.strategies.model import Mode, Standing

_SIGNS = {"add": "+", "update": "~", "remove": "-"}
_NEEDS = {
    "restart": "Restart Hermes (or its gateway) so that it sees all that arrived.",
    "new-session": "Hermes will see what arrived in its next new session.",
}
_DISPLACED = {
    "replaced": "Another home has taken over the name {name}",
    "retired": "The instance {name} was retired",
    "copied": "This home is a copy of {name}",
}


def reply_for(report: Report) -> Reply:
    return Reply(report.data(), account(report), NEEDS_PERSON if report.needs_person else DONE)


def account(report: Report) -> list[Block]:
    blocks: list[Block] = [*report.messages]
    if report.dry_run:
        blocks += [f"would move {report.account}" if report.account else "Nothing would move.", *changes(report)]
    else:
        idle = "Up to date." if report.mode is Mode.SYNC and not report.needs_person else "Nothing moved."
        blocks.append(Line(report.account or idle, "good"))
    if report.snapshots_skipped:
        blocks.append(Line("Memories, facts and jobs are not due yet (setting snapshot_every).", "quiet"))
    blocks += [*problems(report), *differences(report)]
    if report.hermes_needs and not report.dry_run:
        blocks.append(_NEEDS[report.hermes_needs])
    return blocks


def changes(report: Report) -> list[Block]:
    """One line for each skill, entry, key or job that moves."""
    lines: dict[str, set[str]] = {}
    for change in report.changes:
        name = f"{change.path}: {change.label}" if change.unit else change.label
        lines.setdefault(f"{change.direction:<3} {{}} {name}", set()).add(change.action)
    signs = {line: _SIGNS[actions.pop() if len(actions) == 1 else "update"] for line, actions in lines.items()}
    return ["  " + line.replace("{}", sign, 1) for line, sign in sorted(signs.items(), key=lambda item: item[0][0])]


def problems(report: Report) -> list[Block]:
    """What needs a person. These lines are urgent."""
    blocks: list[Block] = []
    if report.displaced:
        cause = _DISPLACED[report.displaced].format(name=report.instance)
        blocks.append(Line(f"{cause}, so this one only receives and runs none of its jobs.", "warning", True))
        blocks.append(Line(f"  to keep it as a machine of its own: {PROGRAM} init --name NEW", "", True))
        if report.displaced == "copied":
            blocks.append(Line(f"  if it was moved here for good: {PROGRAM} init --rejoin", "", True))
    return blocks + note_lines(note for note in report.notes if note.standing.needs_person)


def note_lines(notes: Iterable[Note]) -> list[Block]:
    blocks: list[Block] = []
    wipes: dict[str, list[Note]] = {}
    for note in notes:
        if note.reason == WIPE:
            wipes.setdefault(note.path if note.unit else _top(note.path), []).append(note)
            continue
        blocks.append(Line(f"{note.standing}: {named(note)}: {note.reason}", "warning", True))
        blocks.append(Line(f"  {remedy(note)}", "", True))
    for top, held in wipes.items():
        size = f" ({counted(len(held), 'unit')})" if len(held) > 1 else ""
        blocks.append(Line(f"held: {top}{size}: {WIPE}", "warning", True))
        blocks.append(Line(f"  if it is meant: {PROGRAM} sync --allow-deletes", "", True))
        blocks.append(Line(f"  if not: {PROGRAM} resolve {shlex.quote(top)} --keep", "", True))
    return blocks


def differences(report: Report) -> list[Block]:
    """What differs from the fleet and needs nobody."""
    blocks: list[Block] = [Line(f"note: {named(n)}: {n.reason}", "", True) for n in report.standing(Standing.AGREED)]
    waiting: dict[str, list[Note]] = {}
    for note in report.standing(Standing.WAITING):
        waiting.setdefault(note.path, []).append(note)
    for path, notes in waiting.items():
        blocks.append(f"waiting: {path}: {counted(len(notes), 'entry', 'entries')}: {notes[-1].reason}")
    blocks += [f"drift: {named(note)}: {note.reason}" for note in report.standing(Standing.DRIFT)]
    kept = [
        f"{counted(len(notes), *nouns)}"
        for standing, nouns in ((Standing.OWN, ("own value",)), (Standing.UNDONE, ("undone change",)))
        if (notes := report.standing(standing))
    ]
    if kept:
        blocks.append(Line(f"kept on this machine: {', '.join(kept)} (see {PROGRAM} status)", "quiet"))
    return blocks


def named(note: Note) -> str:
    return f"{note.address} ({note.label})" if note.unit and note.label != note.unit else note.address


def remedy(note: Note) -> str:
    """The next step for a conflict or a held unit."""
    resolve = f"{PROGRAM} resolve {shlex.quote(note.address)}"
    if note.standing is Standing.CONFLICT:
        return f"settle it: {resolve} --take local|remote"
    if note.fingerprints:
        return f"remove the secret, or if it is none: {PROGRAM} allow {' '.join(note.fingerprints)}"
    if note.reason.startswith("the remote's version"):
        return f"correct it in the repo, or replace it: {resolve} --take local"
    return f"correct it or list it in .replicatorignore, then: {PROGRAM} sync"


def _top(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[: 3 if parts[0] == "profiles" else 1])
