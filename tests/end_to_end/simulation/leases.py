"""The simulation of leases: three machines tick through outages, partitions, sleep and wrong clocks.

    PYTHONPATH=tests python -m end_to_end.simulation.leases --histories 300

The oracle reads only each home's jobs.json, after every write to one. A job may be enabled on two running machines only
in the stated window: one of them had it enabled when it slept, stopped or was put back, and has not ticked since.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext

from end_to_end.simulation.stage import lay_out, snapshot, staged
from replicator.git.store import Store
from replicator.git.transports.local import LocalRemote
from replicator.home import Home
from replicator.hooks import fence as plugin
from replicator.operations import sync
from replicator.system import disk
from replicator.system.errors import RemoteError
from replicator.unattended.pause import Pause, set_pause
from replicator.unattended.tick import tick
from support.clocks import DAY, HOUR, MINUTE, Time
from support.encrypted import IS_ON, EncryptedFleet
from support.fleet import JOBS, Fleet, job
from support.interrupting import Killed, dying_at, replaced

LEASE = HOUR
LONGEST_TICK = 19 * MINUTE
"""With the fastest clock, three of these are still within a lease."""
PAIRS = {"news": ("a", "b"), "mail": ("b", "c")}
TICKS = 50


class TwiceEnabled(AssertionError):
    pass


class LeaseWorld:
    def __init__(self, folder, seed, events, troubles, odds):
        self.random, self.events, self.troubles, self.odds = random.Random(seed), events, troubles, odds
        self.fleet, self.time = (EncryptedFleet if IS_ON else Fleet)(folder), Time()
        self.story, self.tally, self.running = [], Counter(), []
        self.refused_until = 0
        self.machines = self.time.join(self.fleet, *"abc")
        for machine in self.machines:
            machine.clock.skew = self.random.choice([0, 90, HOUR, 400 * DAY]) * self.random.choice([-1, 1])
            machine.clock.rate = self.random.uniform(0.97, 1.03)
            machine.jobs = [job(id) for id, (owner, _) in PAIRS.items() if owner == machine.name]
            machine.has_plugin, machine.counts_sleep = (self.random.random() < 0.5 for _ in range(2))
            machine.next_tick = self.random.uniform(0, LONGEST_TICK)
            machine.down_until = machine.cut_until = 0
            machine.trouble = machine.saved = None
            machine.window = set()
            """The jobs that it had enabled when its ticks stopped, until they start again."""
            machine.unaware = set()
            """Those that a snapshot from before their lease brought back. That window lasts until a sync."""
        self.fleet.settle(*self.machines)
        for id, (owner, standby) in PAIRS.items():
            # Half the time the owner has yet to learn of it.
            asking = self.named(self.random.choice([owner, standby]))
            asking.run("jobs", "standby", id, "--on", standby, "--after", "1h", expect=None)
        assert self._standbys().keys() == PAIRS.keys()

    @property
    def now(self):
        return self.time.now

    def named(self, name):
        return next(machine for machine in self.machines if machine.name == name)

    def say(self, kind, *words):
        self.tally[kind] += 1
        self.story.append(" ".join(map(str, [f"{self.now / MINUTE:7.1f}m", kind, *words])))

    # The oracle.

    def enabled(self, machine):
        return {id for id, record in machine.jobs.items() if record["enabled"]}

    def firing(self, id):
        return [machine for machine in self.machines if machine.down_until <= self.now and machine.fires(id)]

    def check(self):
        for machine in self.machines:
            machine.window &= self.enabled(machine)
            machine.unaware &= self.enabled(machine)
        for id in PAIRS:
            firing = self.firing(id)
            if len(firing) < 2:
                continue
            self.tally["moments in the window"] += 1
            if len([machine for machine in firing if id not in machine.window | machine.unaware]) > 1:
                raise TwiceEnabled(f"{id} is enabled on {' and '.join(machine.name for machine in firing)}")
            self._check_plugin(id, [machine for machine in firing if id not in machine.unaware])

    def _check_plugin(self, id, firing):
        """With the plugin, Hermes asks before it fires, and there is no window."""
        for machine in firing:
            if machine.has_plugin and id in machine.window:
                with machine.clock.in_use():
                    plugin._fence(Home(machine.root))
                self.tally["checks by the plugin"] += 1
        sure = [machine for machine in firing if machine.fires(id) and (machine.has_plugin or id not in machine.window)]
        if len(sure) > 1:
            raise TwiceEnabled(f"{id} is enabled twice in spite of the plugin")

    # Time.

    def run(self):
        with self._wired():
            for _ in range(TICKS):
                if self.random.random() < self.odds:
                    self.random.choice(self.events)(self, self.random.choice(self.machines))
                    self.check()
                self.next_tick(self.random.choice(self.troubles) if self.random.random() < self.odds else None)
            self._heal_and_check_progress()
        return self.tally

    def next_tick(self, trouble=None):
        machine = min(self._free(), key=self._due)
        self.time.now = max(self.now, self._due(machine))
        self.check()
        self.tick(machine, trouble)

    def until(self, end):
        while self._free() and min(map(self._due, self._free())) < end:
            self.next_tick()
        self.time.now = max(self.now, end)

    def _free(self):
        return [machine for machine in self.machines if machine not in self.running]

    def _due(self, machine):
        return max(machine.next_tick, machine.down_until)

    def tick(self, machine, trouble=None):
        machine.next_tick = self.now + self.random.uniform(LONGEST_TICK / 2, LONGEST_TICK)
        stopped_before = self.tally["stops", machine.name]
        machine.trouble = trouble and [
            trouble,
            self.random.choice(["fetched", "before", "after"]),
            self.random.choice([1, 1, 2]),
        ]
        crashing = dying_at(self.random.randrange(60)) if trouble is LeaseWorld.crash else nullcontext()
        try:
            with self._as(machine), crashing:
                report = tick(Home(machine.root), time.time()).report
        except Killed:
            report = None
            self.crash(machine)
        machine.trouble = None
        if self.tally["stops", machine.name] == stopped_before:
            machine.window.clear()
        if report:
            machine.unaware.clear()
        self.say("ticks", machine.name, "synced" if report else "failed", *sorted(self.enabled(machine)))
        self.tally["take-overs"] += sum("taken over" in note.reason for note in report.notes) if report else 0
        self.tally["ticks behind a fence"] += "fenced_at" in machine.read(JOBS)
        self.check()

    @contextmanager
    def _as(self, machine):
        self.running.append(machine)
        try:
            with machine.clock.in_use():
                yield
        finally:
            self.running.pop()

    def _stop(self, machine, seconds):
        self.tally["stops", machine.name] += 1
        machine.window = self.enabled(machine)
        machine.down_until = max(machine.down_until, self.now + seconds)
        # Its gateway is back a little before its tick.
        machine.next_tick = machine.down_until + self.random.uniform(0, 10 * MINUTE)

    def _a_while(self):
        return self.random.uniform(0.2, 3) * LEASE

    # Events.

    def sleep(self, machine):
        seconds = self._a_while()
        if machine.down_until <= self.now:
            self.say("sleeps", machine.name, f"{seconds / MINUTE:.0f}m")
            self._stop(machine, seconds)
            machine.clock.booted += 0 if machine.counts_sleep else seconds

    def outage(self, machine):
        self.say("outages", machine.name)
        self._stop(machine, self._a_while())
        machine.clock.reboot()

    def partition(self, machine):
        machine.cut_until = self.now + self._a_while()
        self.say("partitions", machine.name, f"until {machine.cut_until / MINUTE:.0f}m")

    def remote_away(self, _):
        until = self.now + self._a_while()
        self.say("outages of the remote", f"until {until / MINUTE:.0f}m")
        for machine in self.machines:
            machine.cut_until = until

    def refusal(self, _):
        self.say("refusals of refs")
        self.refused_until = self.now + self._a_while()

    def clock_jump(self, machine):
        # Where the steady clock stands still in sleep, only the wall clock knows of it, and must not be set back.
        jump = (
            self.random.choice([0.4, 0.7, 1.5, 30]) * LEASE * self.random.choice([1, -1 if machine.counts_sleep else 1])
        )
        self.say("clock jumps", machine.name, f"{jump / MINUTE:+.0f}m")
        machine.clock.skew += jump

    def deploy(self, machine):
        self.say("pauses", machine.name)
        set_pause(Home(machine.root), Pause(machine.clock.wall(), machine.clock.wall() + self._a_while()))

    def put_back(self, machine):
        if machine.saved is None:
            machine.saved = snapshot(machine.root)
            return
        self.say("snapshots put back", machine.name)
        lay_out(machine.root, machine.saved)
        machine.saved = None
        self._stop(machine, MINUTE)
        machine.clock.reboot()
        leases = ".replicator/leases.json"
        held = json.loads(machine.read(leases))["held"] if machine.has(leases) else []
        machine.unaware = self.enabled(machine) - {row[1] for row in held}

    def move(self, machine):
        self._command(machine, "move", self.random.choice(list(PAIRS)), "--to", self.random.choice("abc"))

    def new_standby(self, machine):
        terms = ["--on", self.random.choice("abc"), "--after", self.random.choice(["1h", "2h"])]
        self._command(
            machine, "standby", self.random.choice(list(PAIRS)), *self.random.choice([terms, terms, ["--off"]])
        )

    def _command(self, machine, *words):
        if machine.down_until <= self.now:
            with self._as(machine):
                self.say("commands", machine.name, *words, "exit", machine.run("jobs", *words, expect=None).code)

    # Troubles, which strike a tick just after a fetch, or just before or after a push.

    def crash(self, machine):
        self.say("crashes", machine.name)
        self.tally["stops", machine.name] += 1
        machine.window = self.enabled(machine)

    def race(self, machine):
        """The others tick at this very moment."""
        self.say("races", machine.name)
        for other in self._free():
            if other.down_until <= self.now:
                self.tick(other)

    def stall(self, machine):
        """It sleeps in the middle of its tick."""
        self.say("stalls", machine.name)
        self._stop(machine, self.random.uniform(0.8, 2) * LEASE)
        self.until(machine.down_until)

    def lost_answer(self, machine):
        self.say("cut connections", machine.name)
        self.partition(machine)
        raise RemoteError("the connection was cut", kind="unreachable", transient=True)

    # The wires between the product and this world.

    @contextmanager
    def _wired(self):
        config, fetch, push = LocalRemote._config, LocalRemote.fetch, LocalRemote.push
        peek, beat, rename = sync.peek_tip, Store.put_heartbeat, disk.rename

        def is_cut():
            return self.running[-1].cut_until > self.now

        def reached(remote):
            if is_cut():
                raise RemoteError("no route", kind="unreachable", transient=True)
            return config(remote)

        def pushed(*arguments):
            self._strike("before")
            landed = push(*arguments)
            self._strike("after")
            return landed

        def fetched(*arguments):
            refs = fetch(*arguments)
            self._strike("fetched")
            return refs

        def beaten(*arguments):
            if self.refused_until > self.now:
                raise RemoteError("only branches", kind="refused")
            return beat(*arguments)

        def renamed(source, target):
            rename(source, target)
            if self.running and str(target).endswith(JOBS) and str(target).startswith(f"{self.running[-1].root}/"):
                self._check_write(self.running[-1])

        with ExitStack() as stack:
            stack.enter_context(replaced(LocalRemote, "_config", reached))
            stack.enter_context(replaced(LocalRemote, "fetch", fetched))
            stack.enter_context(replaced(LocalRemote, "push", pushed))
            stack.enter_context(replaced(sync, "peek_tip", lambda *words: None if is_cut() else peek(*words)))
            stack.enter_context(replaced(Store, "put_heartbeat", beaten))
            stack.enter_context(replaced(disk, "rename", renamed))
            yield

    def _check_write(self, machine):
        """The plugin is left out: it would wait for the lock that the writer holds."""
        with replaced(self, "_check_plugin", lambda *_: None):
            self.check()

    def _strike(self, when):
        machine = self.running[-1]
        if not machine.trouble or machine.trouble[1] != when or machine.trouble[0] is LeaseWorld.crash:
            return
        machine.trouble[2] -= 1
        if not machine.trouble[2]:
            trouble, machine.trouble = machine.trouble[0], None
            trouble(self, machine)

    # At the end, a job must also fire somewhere.

    def _heal_and_check_progress(self):
        self.refused_until = 0
        for machine in self.machines:
            machine.cut_until = 0
            set_pause(Home(machine.root), None)
        self.until(max(self.now, *map(self._due, self.machines)))
        self._expect(self._is_at_rest, 2 * LEASE, "the fleet does not come to rest with each job on its owner")
        if not (standby := self._standbys().get("news")):
            return
        owner, cover = self.named(standby["owner"]), self.named(standby["standby"])
        self.say("last outages", owner.name)
        self._stop(owner, 1.1 * standby["after"] + 3 * LONGEST_TICK)
        self._expect(
            lambda: self.firing("news") == [cover], owner.down_until - self.now, "the standby does not take over"
        )
        self.until(self._due(owner))
        self._expect(self._is_at_rest, 2 * LEASE, "the owner does not get its job back")
        assert self.firing("news") == [owner]

    def _expect(self, condition, within, complaint):
        deadline = self.now + within
        while not condition():
            assert self.now < deadline, complaint
            self.next_tick()

    def _is_at_rest(self):
        if any(len(self.firing(id)) != 1 for id in PAIRS):
            return False
        standbys = self._standbys()
        for record in json.loads(self.fleet.show(JOBS))["jobs"]:
            (firing,), standby = self.firing(record["id"]), standbys.get(record["id"])
            if record["replicator"] != {"owner": firing.name}:
                return False
            if standby and not (standby["term"] and standby["owner"] == firing.name):
                return False
        return True

    def _standbys(self):
        has_any = "standbys.json" in self.fleet.paths()
        return json.loads(self.fleet.show("standbys.json"))["jobs"][JOBS] if has_any else {}


_W = LeaseWorld
EVENTS = (
    *(_W.sleep, _W.outage, _W.partition, _W.partition, _W.remote_away, _W.refusal),
    *(_W.clock_jump, _W.clock_jump, _W.deploy, _W.put_back, _W.move, _W.new_standby),
)
TROUBLES = (_W.crash, _W.race, _W.stall, _W.lost_answer)


def run_history(stage, seed, events=EVENTS, troubles=TROUBLES, odds=0.3):
    """`odds` are those of an event, and of a trouble, at each tick.

    Returns how often each kind of thing happened. A failure has the history as its note.
    """
    disk.remove_tree(stage.folder)
    (stage.folder / "user").mkdir(parents=True)
    world = LeaseWorld(stage.folder, seed, events, troubles, odds)
    try:
        return Counter({kind: count for kind, count in world.run().items() if isinstance(kind, str)})
    except AssertionError as failure:
        failure.add_note("\n".join([f"seed {seed}", *world.story]))
        raise


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--histories", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="of the first history; each history takes the next")
    args, tally, failed = parser.parse_args(), Counter(), []
    with staged() as stage:
        for seed in range(args.seed, args.seed + args.histories):
            try:
                tally += run_history(stage, seed)
            except AssertionError as failure:
                print(*getattr(failure, "__notes__", ()), failure, sep="\n", file=sys.stderr, flush=True)
                failed.append(seed)
    for kind, count in sorted(tally.items()):
        print(f"{count:9,} {kind}")
    print(f"{args.histories - len(failed):,} of {args.histories:,} histories passed.", *failed)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
