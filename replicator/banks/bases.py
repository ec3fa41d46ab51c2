"""Keeps each bank's base in the home: what the server and the snapshot last agreed on. Losing it loses no memory.

A base belongs to one incarnation of a bank. A bank that is created again under the same name starts without one.
"""

from pathlib import Path

from replicator.banks.content import Key, UnitKind, digest
from replicator.banks.plan import Agreed, Base
from replicator.home import Home
from replicator.system.stored import Format

_FORMAT = Format()


def read_base(home: Home, bank: str, incarnation: str) -> Base:
    stored = _FORMAT.load(_path(home, bank))
    if stored.get("incarnation") != incarnation:
        return {}
    try:
        return {Key(UnitKind(kind), name): Agreed(*agreed) for kind, name, *agreed in stored["units"]}
    except (ValueError, LookupError, TypeError):
        return {}


def write_base(home: Home, bank: str, incarnation: str, base: Base) -> None:
    if base != read_base(home, bank, incarnation):
        units = [[*key, *agreed] for key, agreed in base.items()]
        _FORMAT.save(_path(home, bank), {"incarnation": incarnation, "units": units})


def _path(home: Home, bank: str) -> Path:
    return home.state_dir / "banks" / f"base-{digest(bank)}.json"
