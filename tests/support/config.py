"""Homes that sync one config.yaml as plain values, with the base advanced as the design says."""

import textwrap

import yaml

from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.model import Context, Sides, Standing, carried_out

CONFIG = ConfigStrategy()
CONTEXT = Context(instance="a", root="/home/alice/.hermes")


def as_file(content):
    """Bytes from data, or from indented text."""
    if isinstance(content, dict):
        return yaml.safe_dump(content, sort_keys=False).encode()
    return content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()


def units_of(content):
    return CONFIG.project(as_file(content), CONTEXT).units


class Remote:
    def __init__(self, content=None):
        self.stored = content and as_file(content)

    @property
    def data(self):
        return yaml.safe_load(self.stored or "{}")

    @property
    def units(self):
        return CONFIG.parse(self.stored or b"", CONTEXT)


class Machine:
    def __init__(self, remote, content=None, **context):
        self.remote, self.context = remote, CONTEXT._replace(**context)
        self.live = as_file(content or {})
        self.base, self.before, self.saved, self.own = {}, {}, b"", {}

    @property
    def data(self):
        return yaml.safe_load(self.live)

    def write(self, content):
        self.live = as_file(content)

    def update(self, **keys):
        self.write({**self.data, **keys})

    def sides(self, **more):
        local = CONFIG.project(self.live, self.context)
        sides = Sides(self.base, local.units, self.remote.units, self.before, secrets=frozenset(local.secrets))
        return sides._replace(**more)

    def sync(self, crash=False):
        """Returns whether either side changed. `crash` stops between the push and the apply."""
        return self.carry_out(CONFIG.merge(self.sides(), self.context), crash)

    def take(self, unit, choice):
        self.carry_out([CONFIG.take(unit, choice, self.sides(), self.context)])

    def restore(self, record=None):
        saved, before = (CONFIG.parse(record.saved, self.context), record.before) if record else ({}, {})
        self.carry_out(CONFIG.restore(self.sides(base={}, saved=saved, before=before), self.context))

    def carry_out(self, verdicts, crash=False):
        sides, was = self.sides(), (self.live, self.remote.stored)
        agreed = [verdict for verdict in verdicts if verdict.standing is Standing.AGREED]
        shared = carried_out(sides.remote, [(verdict, verdict.shared) for verdict in verdicts])
        home = carried_out(sides.local, [(verdict, verdict.home) for verdict in verdicts])
        if shared != sides.remote:
            self.remote.stored = CONFIG.render(shared, self.remote.stored, self.context)
            assert self.remote.units == shared
        sent = [verdict for verdict in agreed if verdict.shared != sides.remote.get(verdict.unit)]
        self.base = carried_out(self.base, [(verdict, sides.local.get(verdict.unit)) for verdict in sent])
        if not crash:
            self.live = CONFIG.embed(home, self.live, self.context)
            assert self.sides().local == home
            self.base = carried_out(self.base, [(verdict, verdict.home) for verdict in agreed])
        reasons = [(verdict, verdict.reason if verdict.standing is Standing.OWN else None) for verdict in verdicts]
        self.own = carried_out(self.own, reasons)
        self.before = dict.fromkeys(self.own, Standing.OWN)
        self.saved = CONFIG.render({unit: home[unit] for unit in self.own if unit in home}, None, self.context)
        return was != (self.live, self.remote.stored)


def fleet(content, size=2):
    """Machines that started from one file and have synced."""
    remote = Remote()
    machines = [Machine(remote, content) for _ in range(size)]
    settle(*machines)
    return remote, *machines


def settle(*machines):
    for machine in machines * 2:
        machine.sync()
    assert not [machine for machine in machines if machine.sync()], "the fleet did not come to rest"
