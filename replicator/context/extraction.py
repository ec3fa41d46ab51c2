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
            # A line without a space may be the end of a key, which masking would not recognise without the rest.
            return f"exit code {code}: {last_line}" if " " in last_line else f"exit code {code}"
        if result.get("success") is False:
            return str(result.get("message") or "failed")
        is_plain_text_error = not result and re.match(r"\s*(?:Error|Traceback)\b", self.result)
        return self.result if is_plain_text_error else ""

    @property
    def description(self) -> str:
        subject = next((self.arguments[name] for name in _SUBJECTS if self.arguments.get(name)), "")
        detail = " ".join(str(part) for part in (self.arguments.get("action"), subject) if part)
        return f"{self.tool}: {detail}" if detail else self.tool


class _Learning(NamedTuple):
    text: str
    place: str
    """Where the agent stored it."""


def calls_in(messages: Sequence[Message], inherited: Sequence[Message] = ()) -> list[Call]:
    """Each tool call with its result, without the copies that compaction makes."""
    originals = {message.tool_calls for message in inherited}
    calls: list[Call] = []
    # The last assistant message's calls that have no result yet: each one's id, by its position in `calls`.
    waiting: dict[int, str | None] = {}
    for message in messages:
        if message.role == "assistant":
            waiting = {}
            if message.tool_calls not in originals:
                for call_id, call in _requested(message.tool_calls):
                    waiting[len(calls)] = call_id
                    calls.append(call)
            if message.archived:
                originals.add(message.tool_calls)
        elif message.role == "tool" and waiting:
            position = _answered(waiting, message.tool_call_id)
            del waiting[position]
            calls[position] = calls[position]._replace(result=message.text)
    return calls


def _answered(waiting: dict[int, str | None], call_id: str | None) -> int:
    """The position of the call that a result answers: the one with its id, else the first that waits."""
    return next((position for position in waiting if waiting[position] == call_id), min(waiting))


def extract(turns: Sequence[Turn], calls: Sequence[Call], redactor: Redactor) -> dict[str, list[str]]:
    errors: list[str] = []
    learnings: list[_Learning] = []
    for call in calls:
        if call.failure:
            errors.append(f"{call.tool}: {call.failure}")
        else:
            learnings += _learnings(call)
    found = {
        "actions_taken": [call.description for call in calls],
        "errors": errors,
        "learnings": list(dict.fromkeys(learning.text for learning in learnings)),
        "promotion_targets": list(dict.fromkeys(learning.place for learning in learnings)),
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


def _learnings(call: Call) -> Iterator[_Learning]:
    """What a call wrote to a memory file, the fact store or a skill."""
    arguments = call.arguments
    action, content, name = arguments.get("action"), arguments.get("content"), arguments.get("name")
    if call.tool == "memory":
        yield from _memory_entries(arguments)
    elif call.tool == "fact_store" and action in ("add", "update") and content:
        yield _Learning(str(content), "memory_store.db")
    elif call.tool == "skill_manage" and action in _SKILL_WRITES and name:
        verb = "Created" if action == "create" else "Updated"
        yield _Learning(f"{verb} the skill {name}", f"skill {name}")


def _memory_entries(arguments: dict[str, Any]) -> Iterator[_Learning]:
    """The memory tool takes a batch of operations, or a single one in its own arguments."""
    name = "USER.md" if arguments.get("target") == "user" else "MEMORY.md"
    operations = arguments.get("operations")
    if not isinstance(operations, list) or not operations:
        operations = [arguments]
    for operation in map(json_object, operations):
        if operation.get("action") in ("add", "replace") and operation.get("content"):
            yield _Learning(str(operation["content"]), f"memories/{name}")


def _listed(items: Sequence[str], redactor: Redactor) -> list[str]:
    """The first items, redacted, each once with how often it occurs."""
    counts = list(Counter(items).items())
    lines = []
    for item, count in counts[:_MAX_ITEMS]:
        line = redactor.line(item, ITEM_CHARS)
        lines.append(f"{line} ({count} times)" if count > 1 else line)
    if len(counts) > _MAX_ITEMS:
        lines.append(f"… and {len(counts) - _MAX_ITEMS} more")
    return lines
