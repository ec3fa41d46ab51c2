"""Keeps each bank's base in the home. A base holds for one incarnation, and for no bank that takes its name later."""

from replicator.banks.content import Key, Kind, digest
from replicator.banks.plan import Agreed, Base
from replicator.banks.state import read_state, write_state
from replicator.home import Home


def read_base(home: Home, bank: str, incarnation: str) -> Base:
    state = read_state(home, f"base-{digest(bank)}")
    if state.get("incarnation") != incarnation:
        return {}
    try:
        return {Key(Kind(kind), name): Agreed(*agreed) for kind, name, *agreed in state["units"]}
    except (ValueError, LookupError, TypeError):
        return {}


def write_base(home: Home, bank: str, incarnation: str, base: Base) -> None:
    if base != read_base(home, bank, incarnation):
        units = [[*key, *agreed] for key, agreed in base.items()]
        write_state(home, f"base-{digest(bank)}", {"incarnation": incarnation, "units": units})
