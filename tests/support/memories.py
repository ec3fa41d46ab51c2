"""Memory files as plain values, with no disk and no git."""

from dataclasses import dataclass, field

from replicator.strategies.memory.entries import name_of
from replicator.strategies.memory.strategy import MemoryStrategy
from replicator.strategies.model import Context, Mode
from replicator.strategies.sides import Sides
from support.base_rule import after_run

MEMORY = MemoryStrategy()


def units(*entries):
    return {name_of(entry): entry for entry in entries}


def saved(entries):
    """What is read back after the entries are written to a file."""
    return dict(MEMORY.parse(MEMORY.embed(entries, None, Context()), Context()))


@dataclass
class Remote:
    units: dict = field(default_factory=dict)

    @property
    def entries(self):
        return list(self.units.values())


@dataclass
class Machine:
    remote: Remote
    limit: int = 2200
    entries: list = field(default_factory=list)
    base: dict = field(default_factory=dict)
    before: dict = field(default_factory=dict)
    own: dict = field(default_factory=dict)

    def reword(self, old, new):
        self.entries[self.entries.index(old)] = new

    def having(self, standing):
        known = self.base | self.remote.units | units(*self.entries)
        return [known.get(unit) for unit in self.before if self.before[unit] is standing]

    def run(self, mode=Mode.SYNC, *, fixed=(), crash=False):
        """One run. With `crash`, it stops between the push and the apply."""
        local, remote = units(*self.entries), self.remote.units
        sides = Sides(self.base, local, remote, self.before, self.own, frozenset(units(*fixed)))
        context = Context(mode=mode, char_limit=self.limit)
        verdicts = (MEMORY.restore if mode is Mode.RESTORE else MEMORY.merge)(sides, context)
        after = after_run(verdicts, sides, mode, crash=crash)
        self.base, self.before = after.base, after.standings
        if mode.sends:
            self.remote.units, self.own = saved(after.shared), after.saved
        if after.home != local:
            self.entries = list(saved(after.home).values())
        return verdicts

    def rebuilt(self):
        """A new machine restored under this one's name."""
        machine = Machine(self.remote, self.limit, before=dict(self.before), own=dict(self.own))
        machine.run(Mode.RESTORE)
        return machine


def fleet(entries, *limits):
    """A remote and one machine for each limit, all holding `entries`."""
    remote = Remote(units(*entries))
    return remote, *(Machine(remote, limit, list(entries), units(*entries)) for limit in limits)


def memory_limits(config):
    return {name: MemoryStrategy().limit(f"memories/{name}", config) for name in ("MEMORY.md", "USER.md")}
