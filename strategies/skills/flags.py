"""What Hermes notes about a skill in its usage file that is no statistic: a pin, and that the agent made it.

A unit is a skill's name. Counts, times and the curator's state stay in each home.
"""

import json
from typing import Any

from ..interface import Strategy
from ..model import Context, Units, Unreadable
from ..sides import Projection, Sides, Verdict, one_sided
from ..text.decoding import decode
from ..text.loading import load_json

FORMAT = 1
_UNSET: dict[str, Any] = {"pinned": False, "created_by": None}


class FlagsStrategy(Strategy):
    noun = ("skill flag", "skill flags")

    def project(self, live: bytes, context: Context) -> Projection | None:
        """Hermes reads a file that does not parse as an empty one. It counts as missing, so the flags come back."""
        records = _records(live, context)
        return None if records is None else Projection(_units(records))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        records = _records(live or b"", context) or {}
        had = _units(records)
        for name in {**had, **units}:
            if had.get(name) != units.get(name):
                # The curator counts a skill's idle days from its record's creation.
                old = records[name] if isinstance(records.get(name), dict) else {"created_at": context.now}
                records[name] = {**old, **_UNSET, **json.loads(units.get(name, "{}"))}
                records[name].pop("agent_created", None)
        return json.dumps(records, indent=2, sort_keys=True).encode()

    def parse(self, stored: bytes, context: Context) -> Units:
        data = load_json(decode(stored), context)
        if isinstance(data, dict) and isinstance(version := data.get("format"), int) and version > FORMAT:
            raise Unreadable(f"it has format {version}, and this release reads {FORMAT}; upgrade hermes-replicator")
        if not (isinstance(data, dict) and isinstance(data.get("skills"), dict)):
            raise Unreadable("it is not an object with the field skills")
        return _units(data["skills"])

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        skills = {name: json.loads(value) for name, value in units.items()}
        return json.dumps({"format": FORMAT, "skills": skills}, indent=2, sort_keys=True).encode() + b"\n"

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [one_sided(name, *sides.of(name)) or _by_flag(name, sides) for name in sides.names()]

    def protects(self, value: str) -> bool:
        return "pinned" in json.loads(value)

    def ends_by_itself(self, value: str) -> bool:
        """Hermes drops the record of a skill that it deletes, and it deletes none that is pinned."""
        return not self.protects(value)

    def fields(self, unit: str, value: str) -> dict[str, Any]:
        return dict(json.loads(value))


def _records(live: bytes, context: Context) -> dict[str, Any] | None:
    try:
        records = load_json(decode(live), context)
    except Unreadable:
        return None
    return records if isinstance(records, dict) else None


def _units(records: dict[str, Any]) -> dict[str, str]:
    values = {name: _value(record) for name, record in sorted(records.items()) if isinstance(record, dict)}
    return {name: value for name, value in values.items() if value and name and name.isprintable()}


def _value(record: dict[str, Any]) -> str | None:
    """`None` for a record with no flag set."""
    flags: dict[str, Any] = {}
    if record.get("pinned"):
        flags["pinned"] = True
    maker = "agent" if record.get("agent_created") is True else record.get("created_by")
    if maker and isinstance(maker, str):
        flags["created_by"] = maker
    return json.dumps(flags, sort_keys=True) if flags else None


def _by_flag(name: str, sides: Sides) -> Verdict:
    """Each flag merges by itself. If both sides set one differently, the remote's stands."""
    base, local, remote = (json.loads(value or "{}") for value in sides.of(name))
    if not (local and remote):
        merged = local or remote  # The skill was deleted on one side, and a new pin keeps it.
    else:
        merged = {flag: (local if remote.get(flag) == base.get(flag) else remote).get(flag) for flag in _UNSET}
    return Verdict(name, _value(merged), _value(merged))
