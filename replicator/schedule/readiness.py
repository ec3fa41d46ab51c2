"""Whether a schedule that is in place will really fire and be heard on this machine, and what would do better."""

from dataclasses import replace
from typing import NamedTuple

from replicator.home import Home
from replicator.schedule.record import SERVICE_MANAGERS, Schedule, usual_service_manager
from replicator.schedule.schedulers import SCHEDULER
from replicator.settings.file import load_settings
from replicator.system.errors import ReplicatorError
from replicator.system.hints import command


class Obstacle(NamedTuple):
    message: str
    hint: str


def scheduler_that_fires(home: Home, wanted: Schedule) -> str | None:
    """The best scheduler that would take these options and fire them now, whichever one `wanted` names.

    Hermes comes first, since only it reaches a phone. `None` if nothing would fire, as in most containers.
    """
    for name in ("hermes", usual_service_manager(), "cron"):
        if wanted.watch and name not in SERVICE_MANAGERS:
            continue
        scheduler = SCHEDULER[name](home)
        try:
            if not scheduler.why_idle():
                scheduler.check(replace(wanted, scheduler=name))
                return name
        except (ReplicatorError, OSError):
            continue
    return None


def way_to_schedule(home: Home) -> str:
    """What gives a home without a schedule a periodic sync that fires."""
    if scheduler := scheduler_that_fires(home, Schedule()):
        return _installing(Schedule(), scheduler)
    return f"no scheduler runs on this machine, so keep this running: {command('watch')}"


def why_it_cannot_fire(home: Home, schedule: Schedule) -> Obstacle | None:
    reason = SCHEDULER[schedule.scheduler](home).why_idle()
    if not reason:
        return None
    if better := scheduler_that_fires(home, schedule):
        other_way = f"let {better} do it: {_installing(schedule, better)}"
    else:
        other_way = f"keep this running: {command('watch')}"
    start = "start one with hermes gateway install" if schedule.scheduler == "hermes" else "start it"
    return Obstacle(f"nothing will fire, since {reason}", f"{start}, or {other_way}")


def why_nobody_hears(home: Home, schedule: Schedule) -> Obstacle | None:
    reason = SCHEDULER[schedule.scheduler](home).why_unheard(schedule)
    if not reason or _has_monitor(home):
        return None
    hermes = SCHEDULER["hermes"](home)
    if schedule.scheduler == "hermes":
        way = "send /sethome in a chat, or give --deliver PLATFORM:CHAT"
    elif not (schedule.watch or hermes.why_idle() or hermes.why_unheard(Schedule())):
        way = f"let Hermes send them: {_installing(schedule, 'hermes')}"
    else:
        way = "name a monitor in the setting tick.ping"
    return Obstacle(
        f"alerts will reach nobody, since {reason}", f"{way}\nto read them here: {command('log', '--runs')}"
    )


def _has_monitor(home: Home) -> bool:
    try:
        return bool(load_settings(home).tick.ping)
    except ReplicatorError:
        return False  # The first tick reports the settings.


def _installing(schedule: Schedule, scheduler: str) -> str:
    review = schedule.review and scheduler == "hermes"
    moved = replace(schedule, scheduler=scheduler, deliver=Schedule.deliver, review=review)
    return command("schedule", "install", *moved.options)
