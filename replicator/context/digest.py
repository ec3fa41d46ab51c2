"""One digest run: recent chat goes to DIGEST.md and to the block in AGENTS.md. No model is used.

A file is rewritten only when its turns change, and trouble with one output does not hold up the other.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from replicator.context import state_files
from replicator.context.agents_block import Written, write_block
from replicator.context.agents_location import find_agents_file
from replicator.context.audience import Admission, Audience
from replicator.context.cleaning import Cleaner
from replicator.context.injection_scan import InjectionScanner
from replicator.context.rendering import BLOCK_HEADER, FILE_HEADER, fitted, in_view, label, render
from replicator.context.sharing import exchange, plain_name
from replicator.context.statedb import open_state
from replicator.context.turns import Turn, recent_turns
from replicator.home import Home
from replicator.live.installation import hermes_python
from replicator.settings.context import Digest
from replicator.strategies.model import Unreadable
from replicator.system.errors import ReplicatorError

DIGEST_FILE = "shared-context/DIGEST.md"
_LOCK_SECONDS = 10
_SPARE_TURNS = 30
"""Turns kept for each platform beyond its limit, to stand in for those that the scanner rejects."""


class Output(NamedTuple):
    path: Path | None
    changed: bool
    turns: Sequence[Turn]


class DigestReport(NamedTuple):
    file: Output
    block: Output
    left_out: int
    """Turns kept from the block because of the scanner."""
    exact_scan: bool
    problem: str
    """Why the block was not written."""
    warnings: Sequence[str]
    news: Sequence[str] = ()
    """Those of the problem and the warnings that the last run did not report."""
    delay: str = ""


def run_digest(home: Home, settings: Digest, now: float, agents_file: str = "", dry: bool = False) -> DigestReport:
    with nullcontext() if dry else state_files.locked(home, "digest", _LOCK_SECONDS):
        reported = state_files.texts(state_files.load(home, "digest").get("reported"))
        outcome = _write(home, settings, now, agents_file, dry)
        reports = [report for report in (outcome.problem, *outcome.warnings) if report]
        if not dry:
            offered = outcome.block.turns if settings.open_sessions else []
            state_files.save(home, "digest", {"reported": reports, "turns": offered})
    return outcome._replace(news=[report for report in reports if report not in reported])


def _write(home: Home, settings: Digest, now: float, agents_file: str, dry: bool) -> DigestReport:
    scanner = InjectionScanner(hermes_python(home))
    view = settings.block
    chat, warnings = _local_turns(home, settings, now)
    local = _cleaned(home, chat, settings)
    safe_local, rejected = _scanned(in_view(local, view, now), scanner)

    mine = fitted(BLOCK_HEADER, safe_local, view.messages, view.chars) if settings.share else None
    shared = exchange(home, mine, now, dry)
    others = _cleaned(home, (turn for turn in shared.turns if turn.platform not in settings.skip), settings)
    safe_others, rejected_others = _scanned(in_view(others, view, now), scanner)

    path, written, problem = _write_block(home, settings, agents_file, [*safe_local, *safe_others], scanner, dry)
    return DigestReport(
        file=_write_file(home, settings, [*local, *others], now, dry),
        block=Output(path, written.changed, written.turns),
        left_out=rejected + rejected_others + written.left_out,
        exact_scan=scanner.exact,
        problem=problem,
        warnings=[*written.warnings, *warnings, *shared.warnings],
        delay=shared.delay,
    )


def _local_turns(home: Home, settings: Digest, now: float) -> tuple[list[Turn], list[str]]:
    since = now - max(settings.file.window, settings.block.window)
    turns: list[Turn] = []
    refused: set[tuple[str, Admission]] = set()
    with open_state(home) as db:
        if db is None:
            return [], []
        audience = Audience(home, db, settings)
        for session in db.active_since(since):
            admission = audience.admission(session)
            if admission is not Admission.COUNTS:
                refused.add((session.source, admission))
                continue
            platform = plain_name(session.source) + ("-group" if audience.chat(session).group else "")
            found = recent_turns(db, session, since)
            turns += (turn._replace(platform=platform, session=session.id) for turn in found if turn.at >= since)
    return turns, list(_audience_warnings(refused))


def _audience_warnings(refused: Iterable[tuple[str, Admission]]) -> Iterator[str]:
    for platform, admission in sorted(refused):
        if admission is Admission.CROWDED:
            yield (
                f"{platform} is left out, as several people have direct chats there; name yourself in the setting "
                "digest.users (digest --check shows the ids)"
            )
        if admission in (Admission.CROWDED, Admission.STRANGER, Admission.GROUP):
            who = "group chats" if admission is Admission.GROUP else "other people's chats"
            yield f"{who} on {platform} load AGENTS.md too, so the agent can repeat the block there"


def _cleaned(home: Home, turns: Iterable[Turn], settings: Digest) -> list[Turn]:
    """The newest turns of each platform, fit to pass on."""
    cleaner = Cleaner(home)
    most = max(settings.file.messages, settings.block.messages) + _SPARE_TURNS
    chars = max(settings.file.message_chars, settings.block.message_chars)
    counts: Counter[str] = Counter()
    cleaned = []
    for turn in sorted(turns, reverse=True):
        if counts[label(turn)] < most and (user := cleaner.line(turn.user, chars)):
            counts[label(turn)] += 1
            cleaned.append(turn._replace(user=user, reply=cleaner.line(turn.reply, chars)))
    return cleaned


def _scanned(turns: Sequence[Turn], scanner: InjectionScanner) -> tuple[list[Turn], int]:
    """The turns that pass, and how many do not. Each is scanned as it will stand: a cut can make a match."""
    blocked = scanner.blocked([render("", [turn]) for turn in turns])
    return [turn for turn, hit in zip(turns, blocked, strict=True) if not hit], sum(blocked)


def _write_file(home: Home, settings: Digest, turns: Sequence[Turn], now: float, dry: bool) -> Output:
    view, path = settings.file, home.root / DIGEST_FILE
    chosen = fitted(FILE_HEADER, in_view(turns, view, now), view.messages, view.chars - len("\n"))
    return Output(path, state_files.write_if_changed(path, f"{render(FILE_HEADER, chosen)}\n".encode(), dry), chosen)


def _write_block(
    home: Home, settings: Digest, agents_file: str, turns: Sequence[Turn], scanner: InjectionScanner, dry: bool
) -> tuple[Path | None, Written, str]:
    """The file, what was written to it, and the problem if nothing could be."""
    try:
        target = find_agents_file(home, agents_file or _from_home(home, settings.agents_file))
    except ReplicatorError as error:
        return None, Written(), error.message
    if target.refusal:
        return target.path, Written(), target.refusal
    try:
        written = write_block(home, target, turns, settings.block, scanner, dry)
    except Unreadable as error:
        return target.path, Written(), f"{target.path}: {error}"
    except OSError as error:
        return target.path, Written(), f"{target.path}: {error.strerror or error}"
    return target.path, written._replace(warnings=[*target.warnings, *written.warnings]), ""


def _from_home(home: Home, path: str) -> str:
    """A setting's path must not depend on where the command happens to run."""
    return path if not path or path.startswith("~") else str(home.root / path)
