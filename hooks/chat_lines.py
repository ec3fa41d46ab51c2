"""Words the --json results for a phone: a few short lines, with the message to send next."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from replicator.context.cleaning import shortened
from replicator.system.errors import ReplicatorError
from replicator.system.words import ago, counted, listed

Data = dict[str, Any]
_Item = TypeVar("_Item")

HELP = [
    "/replicate: sync now",
    "/replicate status",
    "/replicate log [WHEN]: what was learned, such as since yesterday",
    "/replicate conflicts [CODE]",
    "/replicate resolve CODE local|remote",
    "/replicate undo: take back the last run on this machine",
    "/replicate undo CODE: take back a change in the log, on every machine",
]
NO_SUCH_CONFLICT = "That is not open, or has changed since you saw it. See /replicate conflicts"
NO_SUCH_CHANGE = "Nothing was changed. That is no code in the log, or it has changed since. See /replicate log"

_SIGNS = {"add": "+", "update": "~", "remove": "-"}
_FEW = 5
_CHANGES_A_PAGE = 8
_CONFLICTS_A_PAGE = 3
_LINE = 160
_ONE_CONFLICT = 3000
_ON_THE_MACHINE = "Run `hermes replicator status` on the machine."


def failure(verb: str, error: ReplicatorError, *, is_owner: bool) -> list[str]:
    if verb == "sync":
        return [f"Not synced: {error.message}", *filter(None, [error.hint])]
    if not is_owner:
        return [f"That failed. {_ON_THE_MACHINE}"]
    return [f"That failed: {error.message}", *filter(None, [error.hint])]


def synced(report: Data, *, is_owner: bool) -> list[str]:
    open_items = _open_items(report)
    lines = [*report["messages"], report["account"] or ("Nothing moved." if open_items else "Up to date.")]
    if open_items:
        lines.append(f"Needs you: {open_items}. {'See /replicate status' if is_owner else _ON_THE_MACHINE}")
    return lines + _hermes_needs(report, "to use all that arrived")


def status_in_counts(found: Data) -> list[str]:
    if not found["joined"]:
        return ["This machine has not joined a repo."]
    last = f"Last sync: {ago(found['last_success']) if found['last_success'] else 'never'}."
    lines = [f"{last} Syncs are failing." if found["failing_since"] else last, *_offline(found)]
    lines.append(f"A sync would move {found['account']}" if found["account"] else "Nothing to move.")
    if open_items := _open_items(found):
        lines.append(f"Needs you: {open_items}.")
    return lines


def status(found: Data) -> list[str]:
    lines = status_in_counts(found)
    if not found["joined"]:
        return lines
    lines[0] = f"{found['instance']}. {lines[0]}"
    if found["failing_since"]:
        lines.insert(1, _cut(found["last_error"] or ""))
    if found["conflicts"]:
        lines.append(
            f"In conflict: {listed([_name(each) for each in found['conflicts']], 3)}. See /replicate conflicts"
        )
    lines += _held(found)
    if found["waiting"]:
        lines.append(f"{counted(len(found['waiting']), 'memory waits', 'memories wait')} for room.")
    return lines + _few([_machine(one) for one in found["instances"] if not (one["here"] or one["retired"])])


def undone_here(codes: Mapping[str, str]) -> list[str]:
    if not codes:
        return []
    return [
        "Undone on this machine alone:",
        *_few([f"{code} {_cut(name)}" for name, code in codes.items()]),
        "Undo it everywhere: /replicate resolve CODE local",
        "Bring it back: /replicate resolve CODE remote",
    ]


def log_in_counts(review: Data, since: str) -> list[str]:
    counts = review["account"]
    return [*_offline(review), f"Changed since {since}: {counts}" if counts else f"Nothing has changed since {since}."]


def log(review: Data, changes: Mapping[str, Data], since: str, page: int) -> list[str]:
    lines = log_in_counts(review, since)
    shown, more = _page(list(changes.items()), page, _CHANGES_A_PAGE, f"/replicate log {since}")
    for code, change in shown:
        lines.append(f"{code} {_SIGNS[change['action']]} {_what_changed(change)} ({', '.join(change['machines'])})")
    return [*lines, *more, "Take one back, on every machine: /replicate undo CODE"] if shown else lines


def conflicts_in_counts(found: Data) -> list[str]:
    count = len(found["conflicts"])
    return [*_offline(found), f"{counted(count, 'open conflict')}." if count else "No open conflicts."]


def conflicts(found: Data, with_codes: Sequence[tuple[str, Data]], page: int) -> list[str]:
    lines = conflicts_in_counts(found)
    shown, more = _page(with_codes, page, _CONFLICTS_A_PAGE, "/replicate conflicts")
    for code, conflict in shown:
        lines += ["", *_conflict(code, conflict, _LINE)]
    return lines + more


def one_conflict(found: Data, code: str, conflict: Data) -> list[str]:
    return _offline(found) + _conflict(code, conflict, _ONE_CONFLICT // (len(conflict["sides"]) + 1))


def resolved(result: Data, side: str) -> list[str]:
    lines = list(result["messages"])
    if done := result["resolved"]:
        names = list(dict.fromkeys(map(_name, done)))
        how = "Kept as this machine's own" if side == "own" else f"Resolved with {side}"
        lines.append(f"{how}: {listed(names, 3)}")
        if result["out"] or any(each["told"] for each in done):
            lines.append("The other machines follow at their next sync.")
    lines += _few([f"Not resolved: {_name(each)}: {each['refused']}" for each in result["refused"]])
    if result["still_open"]:
        lines.append("Another machine's side is still open. See /replicate conflicts")
    return (lines or ["There is nothing to resolve."]) + _held(result) + _hermes_needs(result)


def undone_run(report: Data) -> list[str]:
    heading = f"Took back the {report['command']} of {ago(report['when'])}, on this machine:"
    lines = [heading, *(_changes(report["in"]) or ["Nothing changed: what it did was edited since."])]
    return lines + _reasons("Note", report["notices"]) + _held(report) + _hermes_needs(report)


def rolled_back(report: Data) -> list[str]:
    lines = ["Nothing was taken back."]
    if report["out"]:
        lines = ["Taken back:", *_changes(report["out"]), "The other machines follow at their next sync."]
    if report["unsent"]:
        lines.append("This machine has edits to it that were never sent, and they stay.")
    lines += _reasons("Conflict", report["conflicts"]) + _reasons("Note", report["notices"])
    return lines + _held(report) + _hermes_needs(report)


def _conflict(code: str, conflict: Data, width: int) -> list[str]:
    """Each side's patch starts from the remote's version, so the lines that they remove are the remote's."""
    patches = {name: patch.split("\n") for name, patch in conflict["sides"].items()}
    texts = {name: _signed(rows, "+") for name, rows in patches.items()}
    texts["remote"] = _signed(list(dict.fromkeys(row for rows in patches.values() for row in rows)), "-")
    remarks = _signed([row for rows in patches.values() for row in rows], "\\")
    lines = [f"{code} {_name(conflict)}: {_cut(conflict['reason'])}"]
    if any(texts.values()):
        lines += [f"{name}: {shortened(text, width) or '(does not have this)'}" for name, text in texts.items()]
    if remarks:
        lines.append(_cut(remarks))
    if width == _LINE and any(len(text) > width for text in texts.values()):
        lines.append(f"Read more: /replicate conflicts {code}")
    return [*lines, f"Send: /replicate resolve {code} {'|'.join(texts)}"]


def _what_changed(change: Data) -> str:
    rows = change["text"].split("\n")
    new, old = _signed(rows, "+"), _signed(rows, "-")
    is_named_by_text = bool(change["unit"]) and (new or old).startswith(change["label"].removesuffix("…").strip())
    parts = [] if is_named_by_text else [_cut(change["label"])]
    if new and old:
        parts.append(f'"{_cut(new)}", was "{shortened(old, _LINE // 2)}"')
    elif new or old:
        parts.append(f'"{_cut(new or old)}"')
    return ": ".join(parts)


def _signed(rows: Sequence[str], sign: str) -> str:
    return " / ".join(filter(None, (row[1:].strip() for row in rows if row.startswith(sign))))


def _open_items(report: Data) -> str:
    items = []
    if report["conflicts"]:
        items.append(counted(len(report["conflicts"]), "conflict"))
    if report["held"]:
        items.append(counted(len(report["held"]), "held unit"))
    if report["displaced"]:
        items.append("this home only receives")
    return ", ".join(items)


def _machine(one: Data) -> str:
    if one["silent"]:
        return f"{one['name']}: silent, last heard {ago(one['last_heard'])}"
    if one["since"] is None:
        return f"{one['name']}: {'up to date' if one['accuracy'] == 'exact' else 'not known'}"
    bound = "" if one["accuracy"] == "exact" else f"{one['accuracy']} "
    return f"{one['name']}: {bound}{counted(one['behind'], 'change')} behind"


def _held(report: Data) -> list[str]:
    return [*_reasons("Held", report["held"]), _ON_THE_MACHINE] if report["held"] else []


def _reasons(title: str, notes: Sequence[Data]) -> list[str]:
    return _few([f"{title}: {_name(note)}: {_cut(note['reason'])}" for note in notes], 3)


def _changes(changes: Sequence[Data]) -> list[str]:
    return _few(list(dict.fromkeys(f"{_SIGNS[change['action']]} {_cut(change['label'])}" for change in changes)))


def _hermes_needs(report: Data, purpose: str = "so that the agent sees it") -> list[str]:
    if not report["hermes_needs"]:
        return []
    step = "Restart Hermes" if report["hermes_needs"] == "restart" else "Start a new session"
    return [f"{step} {purpose}."]


def _offline(result: Data) -> list[str]:
    return ["The repo cannot be reached, so this is as of the last sync."] if result["offline"] else []


def _name(item: Data) -> str:
    return _cut(f"{item['path']} ({item['label']})" if item["unit"] else item["path"])


def _page(items: Sequence[_Item], page: int, size: int, message: str) -> tuple[Sequence[_Item], list[str]]:
    rest = len(items) - page * size
    return items[(page - 1) * size : page * size], [f"{rest:,} more: {message} page {page + 1}"] if rest > 0 else []


def _few(lines: list[str], most: int = _FEW) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more"]


def _cut(text: str) -> str:
    return shortened(" ".join(text.split()), _LINE)
