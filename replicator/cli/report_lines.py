"""Words a report for people: the short account, then each thing that needs them with the command that settles it."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from replicator.cli.reply import Block, Line, Reply
from replicator.engine.report import Report
from replicator.home import Home
from replicator.plan.notes import Note
from replicator.strategies.model import Cause, Mode, Standing
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import PROGRAM, command, hermes_command, running_home
from replicator.system.words import counted, listed

_SIGNS = {"add": "+", "update": "~", "remove": "-"}
WIDTH = 80
SIDES = "local is this machine's version, remote is the repo's"
_MOST_SEEMING_OWN = 5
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


def account(report: Report, *, can_undo: bool = True) -> list[Block]:
    """All that a run has to say."""
    moved = _would_move(report) if report.dry_run else _moved(report, can_undo)
    return [*report.messages, *moved, *not_due(report), *problems(report), *differences(report), *hermes_needs(report)]


def _would_move(report: Report) -> list[Block]:
    return [f"would move {report.account}" if report.account else "Nothing would move.", *changes(report)]


def _moved(report: Report, can_undo: bool) -> list[Block]:
    nothing = "Up to date." if report.mode is Mode.SYNC and not report.needs_person else "Nothing moved."
    blocks: list[Block] = [Line(report.account or nothing, "good")]
    if report.removed:
        way_back = f"; to take it back: {command('undo')}" if can_undo else ""
        blocks.append(f"of that, removed here: {report.removed}{way_back}")
    return blocks


def not_due(report: Report) -> list[Block]:
    text = "Memories, facts and jobs are not due yet (setting snapshot_every)."
    return [Line(text, "quiet")] if report.snapshots_skipped else []


def hermes_needs(report: Report) -> list[Block]:
    return [_NEEDS[report.hermes_needs]] if report.hermes_needs and not report.dry_run else []


def changes(report: Report, *, directions: bool = True) -> list[Block]:
    """One line for each skill, entry, key or job that moves. What comes in is listed first."""
    actions: dict[tuple[str, str], set[str]] = {}
    for change in report.changes:
        name = f"{change.path}: {change.label}" if change.unit else change.label
        way = f"{change.direction:<4}" if directions else ""
        actions.setdefault((way, name), set()).add(change.action)
    in_order = sorted(actions, key=lambda way_and_name: way_and_name[0])
    return [f"  {way}{sign_of(actions[way, name])} {name}" for way, name in in_order]


def sign_of(actions: set[str]) -> str:
    """The sign for what happened to one thing. A skill that both gained and lost files was updated."""
    return _SIGNS[next(iter(actions)) if len(actions) == 1 else "update"]


def problems(report: Report) -> list[Block]:
    """What needs a person. These lines are urgent."""
    return displacement(report) + note_lines(note for note in report.notes if note.standing.needs_person)


def displacement(report: Report) -> list[Block]:
    if not report.displaced:
        return []
    cause = _DISPLACED[report.displaced].format(name=report.instance)
    ways = {"keep it as a new machine": command("init", "--name", f"{report.instance}-2")}
    if report.displaced == "copied":
        ways["if it was moved for good"] = command("init", "--rejoin")
    elif report.displaced == "retired":
        ways = {"to come back under that name": command("init", "--rejoin"), **ways}
    else:
        ways["to take the name back"] = command("init", "--rejoin")
    return [Line(f"{cause}, so this one only receives and runs none of its jobs.", "warning", True), *steps(ways)]


def note_lines(notes: Iterable[Note]) -> list[Block]:
    """Each conflict or held unit with its commands. The many units of a held wipe are told of together."""
    blocks: list[Block] = []
    accidents: dict[tuple[str, str], list[Note]] = {}
    for note in notes:
        if note.cause.is_accident:
            accidents.setdefault((_accident_at(note), note.reason), []).append(note)
        elif note.cause is not Cause.WITH_NAMESAKE:
            blocks += [
                Line(explained(f"{note.standing}: {named(note)}", note.reason), "warning", True),
                *steps(remedies(note)),
            ]
    for (top, reason), held in accidents.items():
        size = f" ({counted(len(held), 'unit')})" if len(held) > 1 else ""
        where = top or listed(sorted({note.path if note.unit else note.label for note in held}))
        blocks.append(Line(explained(f"held: {where}{size}", reason), "warning", True))
        keep = command("resolve", top or "--all", "--keep")
        blocks += steps({"to put it back": keep, "if it is meant": command("sync", "--allow-deletes")})
    return blocks


def _accident_at(note: Note) -> str:
    """The document or tree that a wipe is told under. A rollback is one accident, wherever it reached."""
    if note.cause is Cause.STEP_BACK:
        return ""
    return note.path if note.unit else _top(note.path)


def steps(ways: Mapping[str, str], *, urgent: bool = True) -> list[Block]:
    """Commands to run next, each after its purpose. A command ends its line, so that it can be copied."""
    lines = [f"  {purpose}: {way}" for purpose, way in ways.items()]
    if any(len(line) > WIDTH for line in lines) and all(len(way) + 4 <= WIDTH for way in ways.values()):
        lines = [line for purpose, way in ways.items() for line in (f"  {purpose}:", f"    {way}")]
    return [Line(line, "", urgent) for line in lines]


def explained(subject: str, reason: str) -> str:
    """`subject: reason`, on two lines if one would be too long."""
    indent = " " * (len(subject) - len(subject.lstrip()) + 2)
    return f"{subject}: {reason}" if len(subject) + len(reason) + 2 <= WIDTH else f"{subject}:\n{indent}{reason}"


def differences(report: Report) -> list[Block]:
    """What differs from the fleet and needs nobody."""
    blocks = notices(report.standing(Standing.AGREED)) + waiting(report)
    for note in drifted(report):
        is_outdated = note.cause is Cause.OUTDATED_COPY
        blocks.append(Line(explained(f"drift: {named(note)}", note.reason), "", is_outdated))
        if is_outdated:
            blocks += steps({"to bring it up to date": taking(note.address, "remote")})
    if own := {(note.unit and note.address) or note.label for note in undecided(report)}:
        blocks.append(Line(f"kept on this machine: {counted(len(own), 'own value')} (see status)", "quiet"))
    return blocks


def undecided(report: Report) -> list[Note]:
    """The values that differ from the fleet's, although neither a person nor a rule has said that they should."""
    return [note for note in report.standing(Standing.OWN) if not note.cause.is_own_by_design]


def notices(notes: Iterable[Note]) -> list[Block]:
    """A line for each. Many with one path and reason share a line, as when a new home's jobs all arrive disabled."""
    alike: dict[tuple[str, str], list[Note]] = {}
    for note in notes:
        alike.setdefault((note.path, note.reason), []).append(note)
    blocks: list[Block] = []
    for (path, reason), group in alike.items():
        if group[0].cause in (Cause.SEEMS_OWN, Cause.SEEMS_ANOTHERS):
            blocks += _seeming_own(group)
            continue
        if len(group) <= 3:
            subjects = [named(note) for note in group]
        else:
            subjects = [f"{path} ({listed([note.label for note in group], 1)})"]
        blocks += [Line(explained(f"note: {subject}", reason), "", True) for subject in subjects]
        blocks += steps(_next_steps(group[0]))
    return blocks


def _seeming_own(notes: list[Note]) -> list[Block]:
    blocks: list[Block] = []
    for note in notes[:_MOST_SEEMING_OWN]:
        blocks.append(Line(explained(f'note: "{note.label}"', note.reason), "", True))
        if note.cause is Cause.SEEMS_OWN:
            blocks += steps({"if so": owning(note.address)})
        else:
            blocks += steps({"if so, on that machine": owning_there(note.address)})
    if rest := notes[_MOST_SEEMING_OWN:]:
        blocks.append(Line(f"note: {rest[0].path}: the same goes for {counted(len(rest), 'more', 'more')}", "", True))
    return blocks


def installing(place: str, identifier: str) -> str:
    """The command that installs a hub skill, in the profile of `place`."""
    profile = f"-p {shlex.quote(place.split('/')[1])} " if place.startswith("profiles/") else ""
    return f"hermes {profile}skills install {shlex.quote(identifier)}"


def _next_steps(notice: Note) -> dict[str, str]:
    if notice.cause is Cause.HUB_SKILL:
        return {"to install it": installing(notice.path, notice.unit)}
    if notice.cause is Cause.UNSAVED_SKILLS:
        return {"to see how to save them": command("doctor")}
    if notice.cause is Cause.REMOVED_HERE:
        return {"to take it back": command("undo")}
    if notice.cause is Cause.REMOVED_FROM_REPO:
        return {"to take it back": command("restore", "--at", notice.commit[:10], "--only", notice.path)}
    return {}


def waiting(report: Report) -> list[Block]:
    by_path: dict[str, list[Note]] = {}
    for note in report.standing(Standing.WAITING):
        by_path.setdefault(note.path, []).append(note)
    blocks: list[Block] = []
    for path, notes in by_path.items():
        blocks += [f"waiting: {path}: {counted(len(notes), 'entry', 'entries')}", *why_waiting(notes)]
    return blocks


def why_waiting(notes: list[Note]) -> list[Block]:
    """Each reason for which the entries of one file wait, and the command that lets them all in."""
    reasons = Counter(note.reason for note in notes)
    blocks: list[Block] = [
        f"  {count:,}: {reason}" if len(reasons) > 1 else f"  {reason}" for reason, count in reasons.items()
    ]
    if words := next((note.hermes_words for note in notes if note.hermes_words), ()):
        blocks += steps({"to raise the limit": hermes_command(*words)}, urgent=False)
    return blocks


def drifted(report: Report) -> list[Note]:
    """Without the old wordings of entries that wait. Those stand as drift too, but are reported as waiting."""
    return [note for note in report.standing(Standing.DRIFT) if note.cause is not Cause.OLD_WORDING]


def named(note: Note) -> str:
    return f"{note.address} ({note.label})" if note.unit and note.label != note.unit else note.address


def remedies(note: Note) -> dict[str, str]:
    """The ways to settle a conflict or a held unit: each purpose with its command."""
    return workable(note, _all_remedies(note))


def workable(note: Note, ways: dict[str, str]) -> dict[str, str]:
    """Without those that would send this home's version, if it only receives."""
    sending = (taking(note.address, "local"), taking(note.label, "local"))
    return {purpose: way for purpose, way in ways.items() if way not in sending or not only_receives()}


def only_receives() -> bool:
    from replicator.settings.file import load_settings  # An idle run comes to this module.

    root = running_home.get()
    return bool(root) and load_settings(Home(Path(root))).receive_only


def _all_remedies(note: Note) -> dict[str, str]:
    if note.standing is Standing.CONFLICT:
        ways = {f"take {side}": taking(note.address, side) for side in ("local", "remote")}
        return ways if note.unit else ways | {"keep each": owning(note.address)}
    if note.fingerprints:
        return {"remove it, or if it is no secret": command("allow", *note.fingerprints)}
    if note.cause is Cause.REMOTE_UNUSABLE:
        return {"correct it in the repo, or": taking(note.address, "local")}
    if note.cause.is_damage:
        meant = {"if it is meant": taking(note.address, "local")} if note.cause is Cause.DAMAGED else {}
        return {"to take the good copy back": command("resolve", note.address, "--keep"), **meant}
    if note.cause is Cause.DAMAGED_STOCK:
        reset = hermes_command("skills", "reset", note.label.rpartition("/")[2], "--restore")
        return {"install it again; for a bundled skill": reset, "if it is meant": taking(note.label, "local")}
    if note.cause is Cause.REMOTE_DAMAGED:
        return {
            "to send the good copy": taking(note.address, "local"),
            "if it is meant": taking(note.address, "remote"),
        }
    if note.cause is Cause.REFUSED:
        return {"correct it, allow it on the host or list it in .replicatorignore, then": command("sync")}
    if note.cause is Cause.IN_USE:
        return {"close that program, then": command("sync")}
    if note.cause is Cause.FENCED:
        return {"once that is cured": command("sync")}
    if note.cause is Cause.BAD_STANDBYS:
        return {"correct or remove it in the repo, then": command("sync")}
    if note.cause is Cause.BEHIND_HELD:
        return {}
    return {"correct it or list it in .replicatorignore, then": command("sync")}


def taking(address: str, source: str) -> str:
    return command("resolve", address, "--take", source)


def owning(address: str) -> str:
    return command("resolve", address, "--own")


def owning_there(address: str) -> str:
    """For another machine, where this run's --home means nothing."""
    return f"{PROGRAM} resolve {shlex.quote(address)} --own"


def _top(path: str) -> str:
    """The file or folder at the top of the home, or of a profile, that holds the path."""
    parts = path.split("/")
    return "/".join(parts[: 3 if parts[0] == "profiles" else 1])
