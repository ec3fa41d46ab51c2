"""`allow`: release a value that was wrongly taken for a secret."""

from argparse import ArgumentParser, Namespace

from replicator.cli import report_lines
from replicator.cli.formatting import offline_lines
from replicator.cli.reply import Block, Line, Reply, Table
from replicator.engine.observe import look_even_offline
from replicator.engine.session import PERSON_WAIT, Session
from replicator.home import Home
from replicator.operations.join import as_if_joined
from replicator.steering.addresses import titled
from replicator.steering.allow import Allowed, Suspect, allow, revoke, suspects
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator allow
  hermes-replicator allow 3f9c1a7be204
  hermes-replicator allow --revoke 3f9c1a7be204
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("fingerprints", nargs="*", metavar="FINGERPRINT", help="with none, list them")
    parser.add_argument("--revoke", action="store_true", help="treat these values as secrets again")


def run(args: Namespace) -> Reply:
    if not args.fingerprints:
        if args.revoke:
            raise UsageError("--revoke needs a fingerprint", hint=f"they are listed by {command('allow')}")
        return _listing(args.home)
    with Session(args.home, PERSON_WAIT, dry_run=args.dry_run) as session:
        done = (revoke if args.revoke else allow)(session, args.fingerprints)
    data = done.report.data() | {
        "revoked" if args.revoke else "allowed": done.fingerprints,
        "released": [suspect._asdict() for suspect in done.released],
    }
    blocks = _revoked(done) if args.revoke else _allowed(done)
    return Reply(data, blocks, NEEDS_PERSON if done.report.needs_person else DONE)


def _allowed(done: Allowed) -> list[Block]:
    report = done.report
    verb = "would allow" if report.dry_run else "allowed"
    blocks: list[Block] = []
    for fingerprint in done.fingerprints:
        places = ", ".join(_title(suspect) for suspect in done.released if suspect.fingerprint == fingerprint)
        blocks.append(Line(f"{verb} {fingerprint}: {places or 'it holds nothing on this machine'}", "good"))
    if report.account:
        blocks.append(report.account)
    return blocks + report_lines.problems(report)


def _revoked(done: Allowed) -> list[Block]:
    verb = "would revoke" if done.report.dry_run else "revoked"
    caution = "What was sent meanwhile stays in the repo. If it is a real secret, replace it."
    return [Line(f"{verb} {', '.join(done.fingerprints)}", "good"), Line(caution, "warning")]


def _listing(home: Home) -> Reply:
    with as_if_joined(home) as session:
        look = look_even_offline(session)
        found, allowed = suspects(look), sorted(look.given.view.allowed)
    held = [suspect for suspect in found if suspect.held]
    blocks = [*offline_lines(look.offline), _table(found, allowed)]
    if held:
        purpose = "if it is no secret" if len(held) == 1 else "if the first is no secret"
        blocks += report_lines.steps({purpose: command("allow", held[0].fingerprint)}, urgent=False)
    data = {
        "held": [suspect._asdict() for suspect in held],
        "kept": [suspect._asdict() for suspect in found if not suspect.held],
        "allowed": allowed,
    }
    return Reply(data, blocks)


def _table(found: list[Suspect], allowed: list[str]) -> Block:
    rows = [(suspect.fingerprint, "held" if suspect.held else "kept here", _title(suspect)) for suspect in found]
    rows += [(fingerprint, "allowed", "") for fingerprint in allowed]
    return Table(("fingerprint", "state", "where"), rows) if rows else "Nothing is held or allowed."


def _title(suspect: Suspect) -> str:
    return titled((suspect.path, suspect.unit), suspect.label)
