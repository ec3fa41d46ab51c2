"""`jobs`: where each cron job fires; move one, run it everywhere, or retire an instance."""

import time
from argparse import ArgumentParser, Namespace

from replicator.catalog import profile_of
from replicator.cli import report_lines
from replicator.cli.formatting import add_offline, ago, duration, offline_lines, span
from replicator.cli.reply import Block, Line, Reply, Table
from replicator.engine.observe import look_even_offline
from replicator.engine.session import PERSON_WAIT, Session
from replicator.operations.join import as_if_joined
from replicator.schedule.record import Schedule
from replicator.settings.fields import Duration
from replicator.steering import jobs
from replicator.steering.jobs import Awaited, JobsChanged, ListedJob
from replicator.steering.standby import end_standby, set_standby
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator jobs
  hermes-replicator jobs move 'Morning digest' --to server
  hermes-replicator jobs standby 4f2a --on laptop --after 2h
  hermes-replicator jobs everywhere 4f2a
  hermes-replicator jobs everywhere 4f2a --off
  hermes-replicator jobs retire old-laptop --to server
"""

_ACTIONS = ("list", "move", "standby", "everywhere", "retire")
_OPTIONS = {
    "to": ("move", "retire"),
    "on": ("standby",),
    "after": ("standby",),
    "off": ("everywhere", "standby"),
    "offline": ("list",),
}
_USUAL_LEASE = Duration.parse("2h")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=_ACTIONS)
    parser.add_argument("names", nargs="*", metavar="NAME", help="jobs, by id or name; for retire, an instance")
    parser.add_argument("--to", default="", metavar="INSTANCE", help="who gets the jobs (default: this instance)")
    parser.add_argument("--on", default="", metavar="INSTANCE", help="who stands by (default: this instance)")
    parser.add_argument(
        "--after", type=duration, metavar="TIME", help=f"how long a silence it waits out (default: {_USUAL_LEASE})"
    )
    parser.add_argument("--off", action="store_true", help="with everywhere or standby: end that")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    _check(args)
    if args.action == "list":
        return _listing(args)
    with Session(args.home, PERSON_WAIT, dry_run=args.dry_run) as session:
        if args.action == "move":
            changed = jobs.move(session, args.names, args.to or session.name)
        elif args.action == "standby" and args.off:
            changed = end_standby(session, args.names)
        elif args.action == "standby":
            after, usual_tick = args.after or _USUAL_LEASE, 60 * Schedule().minutes
            changed = set_standby(session, args.names, args.on or session.name, after, usual_tick)
        elif args.action == "everywhere":
            changed = jobs.everywhere(session, args.names, on=not args.off)
        else:
            changed = jobs.retire(session, args.names[0], args.to)
    return _reply(changed, args.names[0] if args.action == "retire" else "")


def _check(args: Namespace) -> None:
    action, hint = args.action, f"see {command('jobs', '--help')}"
    if action == "list":
        fits, wanted = not args.names, "no name"
    elif action == "retire":
        fits, wanted = len(args.names) == 1, "one instance's name"
    else:
        fits, wanted = bool(args.names), "a job's id or name"
    if not fits:
        raise UsageError(f"jobs {action} takes {wanted}", hint=hint)
    for option, actions in _OPTIONS.items():
        if getattr(args, option) and action not in actions:
            raise UsageError(f"--{option} does not go with jobs {action}", hint=hint)
    if args.off and (args.on or args.after):
        raise UsageError("--off goes with neither --on nor --after", hint=hint)


def _listing(args: Namespace) -> Reply:
    with as_if_joined(args.home) as session:
        look = look_even_offline(session, offline=args.offline)
        found = jobs.list_jobs(look)
    drifted = {(note.path, note.unit) for note in report_lines.drifted(look.report)}
    rows = [(job.id, _name(job), job.schedule, _placement(job), _here(job, job.key in drifted)) for job in found]
    table = Table(("id", "job", "schedule", "owner", "here"), rows) if rows else "There are no cron jobs."
    data = [job._asdict() | {"drift": job.key in drifted} for job in found]
    return Reply({"jobs": data, "offline": bool(look.offline)}, [*offline_lines(look.offline), table])


def _name(job: ListedJob) -> str:
    profile = profile_of(job.path)
    return f"{job.name} (profile {profile.split('/')[1]})" if profile else job.name


def _placement(job: ListedJob) -> str:
    words = [job.owner or ("nobody" if job.in_repo else "not shared")]
    if job.moving_to:
        words.append(f"moving to {job.moving_to}")
    if job.everywhere:
        words.append("runs everywhere")
    if job.taken_from:
        words.append(f"standing in for {job.taken_from}")
    elif job.standby:
        wait = f"after {Duration(job.standby_after)}" if job.standby_in_force else "(not yet in force)"
        words.append(f"standby {job.standby} {wait}")
    if job.finished:
        words.append("finished")
    elif job.in_repo and not job.enabled:
        words.append("paused")
    return ", ".join(words + [f"also on {name}" for name in job.also_fires_on])


def _here(job: ListedJob, drifted: bool) -> Line:
    text = "fires" if job.fires_here else "off"
    if job.fenced:
        return Line("off, no lease", "warning")
    if drifted:
        return Line(f"{text}, drifted", "warning")
    return Line(f"{text}, older version" if job.behind else text, "good" if job.fires_here else "quiet")


def _reply(changed: JobsChanged, retired: str) -> Reply:
    report = changed.report
    blocks: list[Block] = [Line("A dry run: this is what would be.", "quiet")] if report.dry_run else []
    if retired:
        blocks.append(Line(f"{retired} is retired: it only receives, and what it saved stays in the repo.", "good"))
    for job in changed.jobs:
        blocks += [f"{_name(job)}: {_outlook(job, report.instance)}", *_cover(job)]
    blocks += report.messages
    blocks += [Line(f"warning: {warning}", "warning", True) for warning in changed.warnings]
    for name, awaited in changed.waits_for.items():
        blocks += _waiting_for(name, awaited, changed.jobs)
    for name, firing in changed.overlap.items():
        warning = f"If {name} still runs, it too fires {', '.join(firing)} until its next sync."
        blocks += [Line(warning, "warning", True), Line(f"  Sync {name} now, or stop Hermes there.", "", True)]
    notes = [note for note in report.notes if note.standing.needs_person]
    is_stuck = bool(notes) or any(awaited.silent for awaited in changed.waits_for.values())
    return Reply(changed.data(), blocks + report_lines.note_lines(notes), NEEDS_PERSON if is_stuck else DONE)


def _cover(job: ListedJob) -> list[Block]:
    if not job.standby or job.taken_from or job.moving_to:
        return []
    if job.standby == job.owner:
        return [f"  The two machines swap roles at {job.owner}'s next sync."]
    lines: list[Block] = [f"  {job.standby} takes it over if {job.owner} is silent for {Duration(job.standby_after)}."]
    return lines if job.standby_in_force else [*lines, f"  That holds from {job.owner}'s next sync."]


def _waiting_for(name: str, awaited: Awaited, jobs: list[ListedJob]) -> list[Block]:
    if awaited.last_heard is None:
        said = f"It is unknown when {name} last synced. This waits until it does."
    elif awaited.silent:
        said = f"{name} has been silent for {span(time.time() - awaited.last_heard)}. This waits until it is back."
    else:
        return [f"{name} was last heard from {ago(awaited.last_heard)}."]
    heir = next(job.moving_to or job.standby for job in jobs if job.owner == name and (job.moving_to or job.standby))
    way_on = {"if it is gone for good": command("jobs", "retire", name, "--to", heir)}
    return [
        Line(said, "warning" if awaited.silent else "", awaited.silent),
        *report_lines.steps(way_on, urgent=awaited.silent),
    ]


def _outlook(job: ListedJob, here: str) -> str:
    if job.moving_to:
        return f"{job.owner} hands it to {job.moving_to} at its next sync, and fires it until then."
    if not job.enabled:
        return f"{job.owner or 'nobody'} owns it, and it is {'finished' if job.finished else 'paused'}."
    if job.everywhere:
        return f"{job.owner or 'nobody'} owns it, and every machine fires it from its next sync."
    if job.owner == here:
        return "this machine owns it and fires it."
    return f"{job.owner or 'nobody'} owns it; each machine follows at its next sync."
