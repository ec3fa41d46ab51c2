"""Session summaries, one JSON object a line, merged by session id.

Two versions of one record merge field by field, and their lists item by item. A summary is never a conflict:
where both sides set a single value, the remote's stands, so every instance ends with the same record.
"""

import json
from typing import Any

from ..interface import Strategy
from ..model import Context, Units, Unreadable
from ..sides import Projection, Sides, Verdict, one_sided
from ..text.decoding import decode
from ..text.loading import Unparsable, load_json

FORMAT = 1
_ABSENT = object()


def canonical(record: dict[str, Any]) -> str:
    """The record as one line. A lone surrogate stays an escape, so the line can always be saved."""
    line = json.dumps(record, ensure_ascii=False, sort_keys=True).encode("utf-8", "backslashreplace").decode()
    return line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


class RecordsStrategy(Strategy):
    noun = ("session summary", "session summaries")

    def project(self, live: bytes, context: Context) -> Projection:
        return Projection(self.parse(live, context))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return "".join(f"{value}\n" for value in units.values()).encode()

    def parse(self, stored: bytes, context: Context) -> Units:
        units: dict[str, str] = {}
        for number, line in enumerate(decode(stored).split("\n"), 1):
            if line.strip():
                record = _read(line, number, context)
                unit = record["session_id"]
                units[unit] = _combined(None, canonical(record), units[unit]) if unit in units else canonical(record)
        return units

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return self.embed(units, stored, context)

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [one_sided(unit, *sides.of(unit)) or _both_changed(unit, *sides.of(unit)) for unit in sides.names()]

    def readable(self, value: str) -> str:
        lines = []
        for name, field in json.loads(value).items():
            items = field if isinstance(field, list) else [field]
            lines += [f"{name}: {item}" for item in items]
        return "\n".join(lines)


def _read(line: str, number: int, context: Context) -> dict[str, Any]:
    try:
        record = load_json(line, context)
    except Unparsable as error:
        raise Unreadable(f"line {number} {error.fault}") from None
    unit = record.get("session_id") if isinstance(record, dict) else None
    if not isinstance(unit, str) or not unit or not unit.isprintable():
        raise Unreadable(f"line {number} is not an object with a session_id")
    version = record.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise Unreadable(
            f"line {number} has format {version}, and this release reads format {FORMAT}; upgrade hermes-replicator"
        )
    return dict(record)


def _both_changed(unit: str, base: str | None, local: str | None, remote: str | None) -> Verdict:
    """An edit beats a deletion."""
    value = _combined(base, local, remote) if local and remote else local or remote
    return Verdict(unit, value, value)


def _combined(base: str | None, local: str, remote: str) -> str:
    sides = [json.loads(side or "{}") for side in (base, local, remote)]
    fields = {name: _field(*(side.get(name, _ABSENT) for side in sides)) for name in {**sides[1], **sides[2]}}
    return canonical({name: value for name, value in fields.items() if value is not _ABSENT})


def _field(base: Any, local: Any, remote: Any) -> Any:
    """One field of a record that both sides changed."""
    if local in (base, remote):
        return remote
    if remote in (base, _ABSENT, "", None):
        return local
    if not (isinstance(local, list) and isinstance(remote, list)):
        return remote
    # An item stays unless one side removed it, and the home's new items go last.
    before = base if isinstance(base, list) else []
    kept = [item for item in remote if item in local or item not in before]
    return kept + [item for item in local if item not in remote and item not in before]
