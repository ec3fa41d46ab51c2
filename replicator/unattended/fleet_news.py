"""What tick says of the fleet, once each: an instance has gone silent or is back, and a job here is fenced."""

from replicator.engine.heartbeats import Heard, Heartbeats
from replicator.engine.leases import Leases
from replicator.home import Home
from replicator.system.hints import command
from replicator.system.words import listed, utc_minute
from replicator.unattended.reminders import Reminders


def silence_news(home: Home, reminders: Reminders, now: float, *, heard: bool) -> list[str]:
    """After a sync that reached the remote. A home that cannot see it knows nothing of the others."""
    heartbeats, told = Heartbeats(home.state_dir), reminders.said("silent")
    # One that was reported stays silent until it is heard from, even if its jobs have gone elsewhere meanwhile.
    followed = {name: one for name in told if name in heartbeats.jobs and (one := heartbeats.of(name))}
    followed |= heartbeats.watched()
    silent = {name for name, one in followed.items() if one.is_silent(now)}
    back = (told & followed.keys()) - silent
    new = reminders.news("silent", silent, lambda name: name in back and not heard)
    lines = [f"{name} is back." for name in sorted(back)]
    for name in sorted(new):
        lines += _gone_silent(name, followed[name], heartbeats.jobs[name])
    return lines


def fence_news(home: Home, reminders: Reminders, *, synced: bool) -> list[str]:
    """A sync that got through has its own word on a fence."""
    fenced = {} if synced else {"#".join(key): name for key, name in Leases(home).fenced().items()}
    names = sorted(fenced[address] for address in reminders.news("fenced", fenced))
    if not names:
        return []
    return [f"Switched off here until a sync gets through, since a standby may take over: {listed(names)}."]


def _gone_silent(name: str, heard: Heard, jobs: list[str]) -> list[str]:
    lines = [f"{name} has gone silent: it was last heard from at {utc_minute(heard.at)}."]
    if jobs:
        lines += [f"  its jobs: {listed(jobs, 20)}", f"  to see where they fire now: {command('jobs')}"]
    return [*lines, f"  if it is gone for good: {command('jobs', 'retire', name)}"]
