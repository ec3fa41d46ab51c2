"""Whether the machines agree, in one value. Looking changes nothing but the cache."""

import time
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from replicator.engine.apply import databases_in_use
from replicator.engine.health import Health, load_health
from replicator.engine.observe import Look, Offline, look_even_offline, with_refusals
from replicator.engine.report import Report
from replicator.home import Home
from replicator.operations.join import as_if_joined
from replicator.plan.lacking import HubSkill, hub_skills_elsewhere
from replicator.plan.notes import held_whole
from replicator.steering.conflicts import Conflict, open_conflicts
from replicator.steering.instances import Instance, instances


@dataclass(frozen=True)
class Status:
    remote: str
    joined: bool
    """If not, the rest describes a first sync with the default remote."""
    stale: Offline | None
    """Set if the remote was not read. The repo is then as this home last synced it."""
    report: Report
    """What a sync would move, what differs here, and memory use once it has."""
    conflicts: list[Conflict]
    """Of the whole fleet."""
    instances: list[Instance]
    offered: dict[str, list[str]]
    """By hook or plugin that this home lacks: the instances that have it, or `remote` if one shared it."""
    health: Health
    snapshot_every: float
    """Seconds between the syncs that move memories, facts and jobs. 0 is every sync."""
    hub_skills: dict[str, HubSkill] = field(default_factory=dict)
    """Those that other instances have and this home lacks."""
    overdue: list[str] = field(default_factory=list)
    """The instances that have gone unheard for longer than the `max_age` that was asked for."""
    unjudged: list[str] = field(default_factory=list)
    """Those of which `max_age` can say nothing, since they leave no heartbeat."""
    encrypted: bool = False
    receive_only: bool = False
    only: tuple[str, ...] = ()

    @property
    def offline(self) -> str:
        """Why the remote was not read, if it was not."""
        return self.stale.reason if self.stale else ""

    @property
    def needs_person(self) -> bool:
        return self.report.needs_person or bool(self.conflicts or self.overdue) or self.health.failing_since is not None

    def data(self) -> dict[str, Any]:
        """The `--json` form. It names units and never holds their values."""
        planned = {key: value for key, value in self.report.data().items() if key not in _OF_A_RUN}
        return planned | {
            "remote": self.remote,
            "joined": self.joined,
            "encrypted": self.encrypted,
            "receive_only": self.receive_only,
            "only": list(self.only),
            "offline": bool(self.offline),
            "offline_reason": self.offline or None,
            "needs_person": self.needs_person,
            "conflicts": [conflict.data() for conflict in self.conflicts],
            "instances": [instance._asdict() for instance in self.instances],
            "overdue": self.overdue,
            "unjudged": self.unjudged,
            "offered": self.offered,
            "hub_skills": {place: skill._asdict() for place, skill in self.hub_skills.items()},
            **self.health._asdict(),
        }


_OF_A_RUN = ("mode", "dry_run", "commit", "messages", "snapshots_skipped")
"""The fields of a report that say nothing in a status, since no run took place."""


def status(home: Home, *, offline: bool = False, max_age: float = 0) -> Status:
    """Look at a home and its fleet. If the remote cannot be reached, or with `offline`, the cache stands in."""
    with as_if_joined(home) as session:
        look = with_refusals(look_even_offline(session, offline=offline))
        fleet = instances(look)
        return Status(
            session.settings.remote,
            home.settings_file.exists(),
            look.offline,
            _with_open_databases(look),
            open_conflicts(look),
            fleet,
            _offered(look),
            load_health(home),
            session.settings.snapshot_every,
            hub_skills_elsewhere(look.given),
            overdue=_overdue(fleet, max_age) if max_age else [],
            unjudged=[one.name for one in fleet if max_age and not one.retired and one.last_heard is None],
            encrypted=bool(session.settings.encryption),
            receive_only=session.settings.receive_only,
            only=session.settings.only,
        )


def _with_open_databases(look: Look) -> Report:
    """A plan cannot know that a program has a database open. A run would find that out, and hold the change."""
    report, in_use = copy(look.report), databases_in_use(look.given, look.plan)
    report.changes = [change for change in report.changes if change.direction == "out" or change.path not in in_use]
    report.notes = [*report.notes, *(held_whole(path, why) for path, why in in_use.items())]
    return report


def _overdue(fleet: list[Instance], max_age: float) -> list[str]:
    limit = time.time() - max_age
    return [one.name for one in fleet if not one.retired and one.last_heard is not None and one.last_heard < limit]


def _offered(look: Look) -> dict[str, list[str]]:
    versions, view = look.versions, look.given.view
    active = [name for name in versions.others if not versions.records[name].retired]
    here = set(map(versions.package, look.given.scan.files))
    offered: dict[str, list[str]] = {}
    for name, files in {"remote": view.files, **{name: view.saved(name) for name in active}}.items():
        for package in sorted(set(map(versions.package, files)) - here - {""}):
            place = versions.place(f"{package}/")
            if place and place.artifact.offered:
                offered.setdefault(package, []).append(name)
    return offered
