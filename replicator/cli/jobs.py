"""`jobs`: where each cron job fires; move one, run it everywhere, or retire an instance."""

from argparse import ArgumentParser, Namespace

from replicator.catalog import profile_of
from replicator.cli import report_lines
from replicator.cli.formatting import add_offline, offline_lines
from replicator.cli.reply import Block, Line, Reply, Table
from replicator.engine.observe import look_even_offline
from replicator.engine.session import PERSON_WAIT, Session
from replicator.operations.join import as_if_joined
from replicator.steering import jobs
from replicator.steering.jobs import JobsChanged, ListedJob
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator jobs
  hermes-replicator jobs move 'Morning digest' --to server
  hermes-replicator jobs everywhere 4f2a
  hermes-replicator jobs everywhere 4f2a --off
  hermes-replicator jobs retire old-laptop --to server
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=("list", "move", "everywhere", "retire"))
    parser.add_argument("names", nargs="*", metavar="NAME", help="jobs, by id or name; for retire, an instance")
    parser.add_argument("--to", default="", metavar="INSTANCE", help="who gets the jobs (default: this instance)")
    parser.add_argument("--off", action="store_true", help="with everywhere: run at the owner alone again")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    _check(args)
    if args.action == "list":
        return _listing(args)
    with Session(args.home, PERSON_WAIT, dry_run=args.dry_run) as session:
        if args.action == "move":
            changed = jobs.move(session, args.names, args.to or session.name)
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
    for option, actions in (("to", ("move", "retire")), ("off", ("everywhere",)), ("offline", ("list",))):
        if getattr(args, option) and action not in actions:
            raise UsageError(f"--{option} does not go with jobs {action}", hint=hint)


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
    if job.finished:
        words.append("finished")
    elif job.in_repo and not job.enabled:
        words.append("paused")
    return ", ".join(words + [f"also on {name}" for name in job.also_fires_on])


def _here(job: ListedJob, drifted: bool) -> Line:
    text = "fires" if job.fires_here else "off"
    if drifted:
        return Line(f"{text}, drifted", "warning")
    return Line(text, "good" if job.fires_here else "quiet")


def _reply(changed: JobsChanged, retired: str) -> Reply:
    report = changed.report
    blocks: list[Block] = [Line("A dry run: this is what would be.", "quiet")] if report.dry_run else []
    if retired:
        blocks.append(Line(f"{retired} is retired: it only receives, and what it saved stays in the repo.", "good"))
    blocks += [f"{_name(job)}: {_outlook(job, report.instance)}" for job in changed.jobs]
    for name, firing in changed.overlap.items():
        warning = f"If {name} still runs, it too fires {', '.join(firing)} until its next sync."
        blocks += [Line(warning, "warning", True), Line(f"  Sync {name} now, or stop Hermes there.", "", True)]
    notes = [note for note in report.notes if note.standing.needs_person]
    return Reply(changed.data(), blocks + report_lines.note_lines(notes), NEEDS_PERSON if notes else DONE)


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
