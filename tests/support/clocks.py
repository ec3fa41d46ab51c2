"""Machines whose time is in the test's hands. Each has a wall clock, an uptime and a boot of its own."""

import time
from contextlib import ExitStack, contextmanager

from replicator.system import clock
from support.fleet import Machine
from support.interrupting import replaced

MINUTE, HOUR, DAY = 60, 3600, 86400


class Clock:
    """One machine's. `world.now` is the true time, which no machine can read."""

    def __init__(self, world):
        self.world, self.skew, self.rate = world, 0, 1
        self.booted, self.boots = world.now - HOUR, 0

    def wall(self):
        return self.world.start + self.world.now * self.rate + self.skew

    def steady(self):
        return (self.world.now - self.booted) * self.rate

    def reboot(self):
        self.booted, self.boots = self.world.now, self.boots + 1

    @contextmanager
    def in_use(self):
        with ExitStack() as stack:
            stack.enter_context(replaced(time, "time", self.wall))
            stack.enter_context(replaced(clock, "_steady", self.steady))
            stack.enter_context(replaced(clock, "boot_id", lambda: str(self.boots)))
            yield


class Time:
    def __init__(self):
        # From the start of a day, so that no short story meets the full run that each new day brings.
        self.start, self.now = time.time() // DAY * DAY, 0

    def passes(self, seconds):
        self.now += seconds

    def join(self, fleet, *names):
        machines = [ClockedMachine(fleet.folder / name, name, Clock(self)) for name in names]
        for machine in machines:
            machine.run("init", fleet.url, "--name", machine.name)
        return machines

    def ticks(self, count, *machines, every=15 * MINUTE):
        """Returns what they said."""
        said = ""
        for _ in range(count):
            self.passes(every)
            said += "".join(machine.tick() for machine in machines)
        return said


class ClockedMachine(Machine):
    def __init__(self, root, name, clock):
        super().__init__(root, name)
        self.clock = clock

    def run(self, *words, expect=0):
        with self.clock.in_use():
            return super().run(*words, expect=expect)

    def tick(self):
        ran = self.run("tick", expect=None)
        return ran.out + ran.err

    def fires(self, id):
        return bool(self.jobs.get(id, {}).get("enabled"))

    def change_job(self, id, **fields):
        self.jobs = (self.jobs | {id: self.jobs[id] | fields}).values()


@contextmanager
def away(fleet):
    """The remote cannot be reached."""
    hidden = fleet.bare.rename(fleet.folder / "away.git")
    try:
        yield
    finally:
        hidden.rename(fleet.bare)


def refuse_other_refs(fleet):
    hook = fleet.bare / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\n! grep -v ' refs/heads/'\n")
    hook.chmod(0o755)
    return hook
