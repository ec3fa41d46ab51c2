"""`verify`: the restore drill. The work is in `replicator/unattended/verify.py`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import explained, installing, steps
from replicator.engine.session import PERSON_WAIT
from replicator.live.account import in_words
from replicator.plan.shortfall import Lost
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import command
from replicator.system.words import counted
from replicator.unattended.verify import Verified, verify

EXAMPLES = """
  hermes-replicator verify
  hermes-replicator verify --identity key.txt
"""
_SHOWN = 30
_NOUNS = {"skills": "skill", "memories": "memory", "jobs": "job"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--identity", metavar="FILE", help="also check that this private key opens the sealed secrets")


def run(args: Namespace) -> Reply:
    verified = verify(args.home, time.time(), identity=args.identity, wait=PERSON_WAIT)
    rebuilt = f"Rebuilt {verified.instance} from commit {(verified.tip or '')[:12]}"
    blocks: list[Block] = [
        explained(rebuilt, verified.account or "it is empty"),
        _loaded(verified),
        *(f"secrets not saved, in {path}: {', '.join(keys)}" for path, keys in verified.secrets.items()),
        *(f"not saved, {text}" for text in in_words(verified.not_saved)),
        *(f"hub skill to reinstall: {installing(*skill)}" for skill in verified.hub_skills.items()),
        *(Line(f"warning: {text}", "warning", True) for text in verified.warnings),
        *lost_lines(verified.lost),
        *_verdict(verified),
    ]
    return Reply(verified.data(), blocks, DONE if verified.ok else NEEDS_PERSON)


def lost_lines(lost: Sequence[Lost]) -> list[Block]:
    lines = [explained(f"would not come back: {each.name}", each.reason) for each in lost[:_SHOWN]]
    if len(lost) > _SHOWN:
        lines.append(f"would not come back: {len(lost) - _SHOWN:,} more (see --json)")
    return [Line(line, "warning", True) for line in lines]


def _loaded(verified: Verified) -> Block:
    if verified.loaded is None:
        return Line("No Hermes has loaded it.", "quiet")
    found = [counted(count, _NOUNS[many], many) for many, count in verified.loaded.items() if many in _NOUNS]
    return f"The installed Hermes finds {', '.join(found)} in it."


def _verdict(verified: Verified) -> list[Block]:
    if verified.ok:
        return [Line("All that this machine syncs comes back.", "good")]
    ways = {}
    if any(each.is_unsent for each in verified.lost):
        ways["to send what is new"] = command("sync")
    if any(each.is_held for each in verified.lost):
        ways["to settle what is held"] = command("status")
    return [Line("A rebuild now would lose what is listed above.", "warning", True), *steps(ways)]
