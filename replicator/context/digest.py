"""One digest run: recent chat goes to DIGEST.md and to the block in AGENTS.md. No model is used.

A file is rewritten only when its turns change, and trouble with one output does not hold up the other.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from replicator.context.agents_block import Written, has_block, write_block
from replicator.context.agents_location import find_agents_file, usual_files
from replicator.context.audience import Admission, Audience
from replicator.context.cleaning import Cleaner
from replicator.context.hermes_config import agent_zone
from replicator.context.rendering import Header, block_header, file_header, fitted, in_window, is_same, label, render
from replicator.context.sharing import exchange, plain_name
from replicator.context.state_files import FORMAT, LAST_DIGEST, locked, strings_in
from replicator.context.statedb import open_state
from replicator.context.turns import Turn, recent_turns
from replicator.engine.health import Work, record_done
from replicator.home import Home
from replicator.live.injection_scan import InjectionScanner
from replicator.live.installation import hermes_python
from replicator.settings.context import Digest
from replicator.strategies.model import Unreadable
from replicator.system import disk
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
    """Whether Hermes' own scanner judged them."""
    problem: str
    """Why the block was not written."""
    warnings: Sequence[str]
    news: Sequence[str] = ()
    """Those of the problem and the warnings that the last run did not report."""
    delay: str = ""
    """Why other machines' turns are as last seen, if the cause may pass by itself."""
    recovered: bool = False
    """The last run could not write the block, and this one could."""


def run_digest(home: Home, settings: Digest, now: float, agents_file: str = "") -> DigestReport:
    last_run = home.state_dir / LAST_DIGEST
    with locked(home, "digest", _LOCK_SECONDS):
        before = FORMAT.load(last_run)
        said_before = strings_in(before.get("reported"))
        report = _write(home, settings, now, agents_file)
        stale = _stale_blocks(home, report.block.path, strings_in(before.get("blocks")))
        report = report._replace(warnings=[*report.warnings, *map(_about_stale, stale)])
        blocks = [str(path) for path in (report.block.path, *stale) if path]
        said = [text for text in (report.problem, *report.warnings) if text]
        offered = report.block.turns if settings.open_sessions else []
        disk.replace_if_different(
            last_run,
            FORMAT.encode({"reported": said, "turns": offered, "failed": bool(report.problem), "blocks": blocks}),
        )
        if not report.problem:
            record_done(home, Work.DIGEST)
    recovered = before.get("failed") is True and not report.problem
    return report._replace(news=[text for text in said if text not in said_before], recovered=recovered)


def _stale_blocks(home: Home, written: Path | None, earlier: Sequence[str]) -> list[Path]:
    """The other files that have a block. They are only named, since another home's digest may be writing them."""
    if written is None:
        return [Path(name) for name in earlier if has_block(Path(name))]
    candidates = {os.path.realpath(path): path for path in (*map(Path, earlier), *usual_files(home))}
    return sorted(path for path in candidates.values() if has_block(path) and not _is_one_file(path, written))


def _is_one_file(path: Path, other: Path) -> bool:
    return other.exists() and path.samefile(other)


def _about_stale(path: Path) -> str:
    return (
        f"{path} has a block that this digest does not refresh, so a session that loads it gets old chat; "
        "delete the block with its two CROSS-PLATFORM markers, or name that file in the setting digest.agents_file"
    )


def _write(home: Home, settings: Digest, now: float, agents_file: str) -> DigestReport:
    scanner = InjectionScanner(hermes_python(home))
    excerpt = settings.block
    zone, about_zone = agent_zone(home)
    header = block_header(now, zone)
    chat, warnings = _local_turns(home, settings, now)
    local = _cleaned(home, chat, settings)
    safe_local, rejected = _scanned(in_window(local, excerpt, now), scanner)

    mine = fitted(header, safe_local, excerpt.messages, excerpt.chars) if settings.share else None
    shared = exchange(home, mine, now)
    others = _cleaned(home, (turn for turn in shared.turns if turn.platform not in settings.skip), settings)
    safe_others, rejected_others = _scanned(in_window(others, excerpt, now), scanner)

    path, written, problem = _write_block(home, settings, agents_file, header, [*safe_local, *safe_others], scanner)
    return DigestReport(
        file=_write_file(home, settings, file_header(now, zone), [*local, *others], now),
        block=Output(path, written.changed, written.turns),
        left_out=rejected + rejected_others + written.left_out,
        exact_scan=scanner.exact,
        problem=problem,
        warnings=[*written.warnings, *warnings, *shared.warnings, *filter(None, [about_zone])],
        delay=shared.delay,
    )


def _local_turns(home: Home, settings: Digest, now: float) -> tuple[list[Turn], list[str]]:
    """The recent turns of the chats that count, and warnings about those that do not."""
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
            platform = plain_name(session.source)
            if audience.chat(session).group:
                platform += "-group"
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
    """The turns that pass, and how many do not. Each is scanned as it will be written, after any cut."""
    blocked = scanner.blocked([render(Header(), [turn]) for turn in turns])
    return [turn for turn, hit in zip(turns, blocked, strict=True) if not hit], sum(blocked)


def _write_file(home: Home, settings: Digest, header: Header, turns: Sequence[Turn], now: float) -> Output:
    excerpt, path = settings.file, home.root / DIGEST_FILE
    chosen = fitted(header, in_window(turns, excerpt, now), excerpt.messages, excerpt.chars - len("\n"))
    text = f"{render(header, chosen)}\n"
    changed = not (path.exists() and is_same(path.read_bytes().decode("utf-8", "replace"), text))
    if changed:
        disk.replace_file(path, text.encode())
    return Output(path, changed, chosen)


def _write_block(
    home: Home, settings: Digest, agents_file: str, header: Header, turns: Sequence[Turn], scanner: InjectionScanner
) -> tuple[Path | None, Written, str]:
    """The file, what was written to it, and the problem if nothing could be."""
    try:
        target = find_agents_file(home, agents_file or _from_home(home, settings.agents_file))
    except ReplicatorError as error:
        return None, Written(), error.message
    if target.refusal:
        return target.path, Written(), target.refusal
    try:
        written = write_block(home, target, header, turns, settings.block, scanner)
    except Unreadable as error:
        return target.path, Written(), f"{target.path}: {error}"
    except OSError as error:
        return target.path, Written(), f"{target.path}: {error.strerror or error}"
    return target.path, written._replace(warnings=[*target.warnings, *written.warnings]), ""


def _from_home(home: Home, path: str) -> str:
    """A relative path in the settings starts at the home, wherever the command runs."""
    return path if not path or path.startswith("~") else str(home.root / path)
