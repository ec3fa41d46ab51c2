"""`/replicate` in a chat. Outside the owner's direct chat it only syncs and counts: a name can quote a memory.

Each step is one of our commands with --json, in a process of its own. What can be decided gets a short code, made
from the versions that were shown. So a message that comes late or twice cannot change something else.
"""

import hashlib
import json
import subprocess
from datetime import datetime
from typing import Any, NamedTuple

from replicator.cli.output import for_gateway, safe
from replicator.context.hermes_config import agent_zone
from replicator.engine.revisions import is_revision, period_of
from replicator.home import Home
from replicator.hooks import chat_lines as lines
from replicator.hooks.chat_lines import Data
from replicator.hooks.sender import Sender
from replicator.plan.notes import address_of
from replicator.settings.file import load_settings
from replicator.system.errors import ReplicatorError
from replicator.system.programs import this_program

_CODE_LENGTH = 4
_COMMIT_LENGTH = 6
_WEEK = "7d"


class _Refused(Exception):
    """The message cannot be followed. Its text is the reply, and quotes nothing from the home."""


class _Decision(NamedTuple):
    code: str
    addresses: list[str]


def answer(home: Home, text: str, sender: Sender | None) -> str:
    verb, *words = [word for word in text.split() if word != "--take"] or ["sync"]
    verb, is_owner = verb.lower(), False
    try:
        is_owner = sender is not None and sender.is_owner(load_settings(home).digest.users)
        reply = _Chat(home, sender, is_owner).follow(verb, words)
    except _Refused as refusal:
        reply = [str(refusal)]
    except ReplicatorError as error:
        reply = lines.failure(verb, error, is_owner=is_owner)
    return for_gateway(safe("\n".join(reply)), is_reply=True)


class _Chat:
    def __init__(self, home: Home, sender: Sender | None, is_owner: bool) -> None:
        self._home, self._sender, self._is_owner = home, sender, is_owner

    def follow(self, verb: str, words: list[str]) -> list[str]:
        match verb, words:
            case "sync", []:
                return lines.synced(self._run("sync"), is_owner=self._is_owner)
            case "status", []:
                return self._status()
            case "log", _:
                return self._log(*_paged(words))
            case "conflicts", _:
                return self._conflicts(*_paged(words))
            case "resolve" | "undo", _ if not self._is_owner:
                return ["Nothing was changed.", self._why_not()]
            case "resolve", [*wanted, side] if wanted:
                return self._resolve(" ".join(wanted), side.lower().removeprefix("--"))
            case "undo", []:
                return self._undo_last_run()
            case "undo", [code]:
                return self._undo_change(code.lower())
        return lines.HELP

    def _status(self) -> list[str]:
        status = self._run("status")
        if not self._is_owner:
            return [*lines.status_in_counts(status), self._why_not()]
        return [*lines.status(status), *self._undone(status)]

    def _log(self, since: str, page: int) -> list[str]:
        review = self._run("log", "--net", f"--since={self._in_agents_zone(since or _WEEK)}")
        if not self._is_owner:
            return [*lines.log_in_counts(review, since or _WEEK), self._why_not()]
        changes = {_change_code(review, change): change for change in review["changes"]}
        return lines.log(review, changes, since or _WEEK, page)

    def _conflicts(self, wanted: str, page: int) -> list[str]:
        found = self._run("conflicts")
        if not self._is_owner:
            return [*lines.conflicts_in_counts(found), self._why_not()]
        conflicts = [(_conflict_code(conflict), conflict) for conflict in found["conflicts"]]
        if not wanted:
            return lines.conflicts(found, conflicts, page)
        for code, conflict in conflicts:
            if wanted.lower() == code or wanted == _address(conflict):
                return lines.one_conflict(found, code, conflict)
        raise _Refused(lines.NO_SUCH_CONFLICT)

    def _resolve(self, wanted: str, side: str) -> list[str]:
        how = "--own" if side == "own" else f"--take={side}"
        # argparse would take a leading dash for an option, even after `--`.
        paths = (f"./{path}" if path.startswith("-") else path for path in self._addresses_for(wanted))
        return lines.resolved(self._run("resolve", how, *paths), side)

    def _addresses_for(self, wanted: str) -> list[str]:
        """A code, or a path as on the command line."""
        if len(wanted) != _CODE_LENGTH or wanted.lower().strip("0123456789abcdef"):
            return [wanted]
        conflicts = self._run("conflicts")["conflicts"]
        meant = [[_address(conflict)] for conflict in conflicts if _conflict_code(conflict) == wanted.lower()]
        if not meant:
            undone = _undone_by_name(self._run("status", "--offline")).values()
            meant = [decision.addresses for decision in undone if decision.code == wanted.lower()]
        if len(meant) > 1:
            raise _Refused("Two conflicts have that code. Send the path in its place.")
        if not meant:
            raise _Refused(f"Nothing was changed. {lines.NO_SUCH_CONFLICT}")
        return meant[0]

    def _undo_last_run(self) -> list[str]:
        reply = lines.undone_run(self._run("undo")["undone"][0])
        try:
            return reply + self._undone(self._run("status", "--offline"))
        except ReplicatorError:
            return [*reply, "To decide for the other machines: /replicate status"]

    def _undo_change(self, code: str) -> list[str]:
        """The code of a change starts with the commit to go back to."""
        if len(code) != _COMMIT_LENGTH + _CODE_LENGTH or not is_revision(code):
            raise _Refused(lines.NO_SUCH_CHANGE)
        review = self._run("log", "--net", f"--since={code[:_COMMIT_LENGTH]}")
        meant = [change for change in review["changes"] if _change_code(review, change) == code]
        if len(meant) != 1:
            raise _Refused(lines.NO_SUCH_CHANGE)
        return lines.rolled_back(self._run("rollback", f"--to={review['since']}", f"--only={_address(meant[0])}"))

    def _undone(self, status: Data) -> list[str]:
        return lines.undone_here({name: decision.code for name, decision in _undone_by_name(status).items()})

    def _in_agents_zone(self, when: str) -> str:
        """`yesterday` is the person's, wherever the server stands."""
        if is_revision(when):
            return when
        try:
            return datetime.fromtimestamp(period_of(when, agent_zone(self._home).zone).start).astimezone().isoformat()
        except ReplicatorError as error:
            raise _Refused(f"That is not a time; {error.hint}.") from None

    def _why_not(self) -> str:
        sender = self._sender
        if sender is None or not (sender.is_direct and sender.person):
            return "Names and changes are for the owner's direct chat, or `hermes replicator` on the machine."
        setting = json.dumps({"users": {sender.platform: sender.person}})
        return (
            f"Names and changes are for the owner. If that is you, set in .replicator/settings.yaml: digest: {setting}"
        )

    def _run(self, name: str, *words: str) -> Data:
        command = [*this_program(), name, "--json", "--home", str(self._home.root), *words]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
            result: Data = json.loads(done.stdout)
        except (OSError, ValueError):
            raise _Refused(f"The {name} gave no result. Run `hermes replicator doctor` on the machine.") from None
        if error := result.get("error"):
            raise ReplicatorError(error["message"], hint=error["hint"], kind=error["kind"])
        return result


def _paged(words: list[str]) -> tuple[str, int]:
    """The words before a final `page N`, and that number."""
    match words:
        case [*rest, "page", number] if number.isdecimal() and len(number) < 6:
            return " ".join(rest), max(int(number), 1)
    return " ".join(words), 1


def _undone_by_name(status: Data) -> dict[str, _Decision]:
    """A skill is decided whole, and so is a document: a reworded entry is two of its units."""
    addresses: dict[str, list[str]] = {}
    for note in status["undone"]:
        addresses.setdefault(note["path"] if note["unit"] else note["label"], []).append(_address(note))
    return {name: _Decision(_code(each), each) for name, each in addresses.items()}


def _conflict_code(conflict: Data) -> str:
    return _code(_address(conflict), conflict["sides"])


def _change_code(review: Data, change: Data) -> str:
    return str(review["since"][:_COMMIT_LENGTH]) + _code(review["since"], _address(change), change["version"])


def _code(*shown: Any) -> str:
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:_CODE_LENGTH]


def _address(item: Data) -> str:
    return address_of((item["path"], item["unit"]))
