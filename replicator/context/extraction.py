"""What a transcript shows by itself: the request, tool calls, failures, and memory and skill writes.

Nothing is inferred. A write counts as a learning only if the transcript does not show it failing.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from replicator.context.redaction import Redactor
from replicator.context.statedb import Message, json_object
from replicator.context.summary import ITEM_CHARS
from replicator.context.turns import Turn

_MAX_ITEMS = 40
_GOAL_CHARS = 600
_SUBJECTS = ("command", "path", "file_path", "query", "pattern", "url", "name", "goal")
_SKILL_WRITES = ("create", "edit", "patch", "write_file")


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: str = ""

    @property
    def failure(self) -> str:
        """The tool's own words for what went wrong; nothing if it did not say so."""
        result = json_object(self.result)
        code = result.get("exit_code")
        if result.get("error"):
            return str(result["error"])
        if isinstance(code, int) and code:
            last_line = str(result.get("output") or "").strip().rpartition("\n")[2]
            # The whole output is not quoted, so the last line of a key would not be recognised as one.
            return f"exit code {code}" + (f": {last_line}" if " " in last_line else "")
        if result.get("success") is False:
            return str(result.get("message") or "failed")
        return self.result if not result and re.match(r"\s*(?:Error|Traceback)\b", self.result) else ""

    @property
    def description(self) -> str:
        subject = next((self.arguments[name] for name in _SUBJECTS if self.arguments.get(name)), "")
        detail = " ".join(str(part) for part in (self.arguments.get("action"), subject) if part)
        return f"{self.tool}: {detail}" if detail else self.tool


def calls_in(messages: Sequence[Message], inherited: Sequence[Message] = ()) -> list[Call]:
    """Each tool call with its result, without the copies that compaction makes."""
    copied = {message.tool_calls for message in inherited}
    calls: list[Call] = []
    waiting: list[tuple[str | None, int]] = []
    for message in messages:
        if message.role == "assistant":
            waiting = []
            for call_id, call in _requested(None if message.tool_calls in copied else message.tool_calls):
                waiting.append((call_id, len(calls)))
                calls.append(call)
            if message.archived:
                copied.add(message.tool_calls)
        elif message.role == "tool" and waiting:
            entry = next((entry for entry in waiting if entry[0] == message.tool_call_id), waiting[0])
            waiting.remove(entry)
            calls[entry[1]] = calls[entry[1]]._replace(result=message.text)
    return calls


def extract(turns: Sequence[Turn], calls: Sequence[Call], redactor: Redactor) -> dict[str, list[str]]:
    writes = [write for call in calls if not call.failure for write in _writes(call)]
    found = {
        "actions_taken": [call.description for call in calls],
        "errors": [f"{call.tool}: {call.failure}" for call in calls if call.failure],
        "learnings": list(dict.fromkeys(learning for learning, _ in writes if learning)),
        "promotion_targets": list(dict.fromkeys(target for _, target in writes)),
    }
    goal = [redactor.line(turn.user, _GOAL_CHARS) for turn in turns[:1]]
    return {"goal": goal} | {key: _listed(items, redactor) for key, items in found.items()}


def _requested(tool_calls: str | None) -> Iterator[tuple[str | None, Call]]:
    try:
        items = json.loads(tool_calls or "[]")
    except (ValueError, RecursionError):
        return
    for item in map(json_object, items if isinstance(items, list) else [items]):
        function = json_object(item.get("function")) or item
        if function.get("name"):
            yield item.get("id"), Call(str(function["name"]), json_object(function.get("arguments")))


def _writes(call: Call) -> Iterator[tuple[str, str]]:
    """What was learned, and where it was put."""
    arguments = call.arguments
    if call.tool == "memory":
        batch = arguments.get("operations")
        for operation in map(json_object, batch if isinstance(batch, list) and batch else [arguments]):
            if operation.get("action") in ("add", "replace") and operation.get("content"):
                name = "USER.md" if arguments.get("target") == "user" else "MEMORY.md"
                yield str(operation["content"]), f"memories/{name}"
    elif call.tool == "fact_store" and arguments.get("action") in ("add", "update") and arguments.get("content"):
        yield str(arguments["content"]), "memory_store.db"
    elif call.tool == "skill_manage" and arguments.get("action") in _SKILL_WRITES and arguments.get("name"):
        verb = "Created" if arguments["action"] == "create" else "Updated"
        yield f"{verb} the skill {arguments['name']}", f"skill {arguments['name']}"


def _listed(items: Sequence[str], redactor: Redactor) -> list[str]:
    counts = list(Counter(items).items())
    lines = [
        redactor.line(item, ITEM_CHARS) + (f" ({count} times)" if count > 1 else "")
        for item, count in counts[:_MAX_ITEMS]
    ]
    return lines + ([f"… and {len(counts) - _MAX_ITEMS} more"] if len(counts) > _MAX_ITEMS else [])
