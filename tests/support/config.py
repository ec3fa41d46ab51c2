"""Homes that sync one config.yaml as plain values, with no disk and no git."""

import textwrap

import yaml

from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.model import Context, Mode, Standing
from replicator.strategies.sides import Sides
from support.base_rule import after_run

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
        self.base, self.before, self.saved = {}, {}, b""
        self.reasons, self.unchosen = {}, {}

    @property
    def own(self):
        """The keys that this machine keeps for itself, each with the reason."""
        return {unit: self.reasons[unit] for unit, standing in self.before.items() if standing is Standing.OWN}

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
        self.unchosen = CONFIG.unchosen(self.sides(unchosen=self.unchosen), self.context)
        sides = self.sides(unchosen=self.unchosen)
        return self.carry_out(CONFIG.merge(sides, self.context), sides, crash=crash)

    def take(self, unit, choice):
        sides = self.sides()
        self.carry_out([CONFIG.take(unit, choice, sides, self.context)], sides, only=unit)

    def restore(self, record=None):
        saved, before = (CONFIG.parse(record.saved, self.context), record.before) if record else ({}, {})
        sides = self.sides(base={}, saved=saved, before=before)
        self.carry_out(CONFIG.restore(sides, self.context._replace(mode=Mode.RESTORE)), sides, Mode.RESTORE)

    def carry_out(self, verdicts, sides, mode=Mode.SYNC, **how):
        was = self.live, self.remote.stored
        after = after_run(verdicts, sides, mode, **how)
        if after.shared != sides.remote:
            self.remote.stored = CONFIG.render(after.shared, self.remote.stored, self.context)
            assert self.remote.units == after.shared
        self.live = CONFIG.embed(after.home, self.live, self.context)
        assert self.sides().local == after.home
        self.base, self.before = after.base, after.standings
        self.reasons |= {verdict.unit: verdict.reason for verdict in verdicts}
        if mode.sends:
            self.saved = CONFIG.render(after.saved, None, self.context)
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
