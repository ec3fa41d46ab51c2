"""Times `digest` on a 2 GB state.db against a 20 MB one with the same recent traffic, and prints the ratio.

Real Hermes (see tests/tools/hermes.sh) creates the schema. Exits 1 if the ratio is over the target.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

TARGET = 2.0
PLATFORMS = ("telegram", "weixin", "cli", "discord")
PROMPT = "An instruction in the system prompt. " * 400
OLD_SESSION = [("user", "question " * 20), ("tool", "output " * 1000), ("assistant", "answer " * 150)] * 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hermes", default="0.19.0", help="the release whose schema is used")
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        now = time.time()
        homes = [build(Path(scratch, str(size)), size, args.hermes, now) for size in (20 * 10**6, 2 * 10**9)]
        # Interleaved, so that a busy machine slows both alike.
        rounds = [[timed(home) for home in homes] for _ in range(args.runs)]
        small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
        blocks = {(home / "AGENTS.md").read_text() for home in homes}
        assert len(blocks) == 1 and "recent 19" in blocks.pop(), "the two homes must give the same digest"
    print(f"20 MB: {small * 1000:.0f} ms   2 GB: {large * 1000:.0f} ms   ratio: {large / small:.2f} (target {TARGET})")
    return int(large / small > TARGET)


def build(home: Path, size: int, version: str, now: float) -> Path:
    home.mkdir()
    python = Path(__file__).resolve().parents[1] / ".tools" / f"hermes-{version}" / "bin" / "python"
    code = "from hermes_state import SessionDB; SessionDB().close()"
    subprocess.run([python, "-c", code], env=environment(home), cwd=home, check=True)
    with closing(sqlite3.connect(home / "state.db", isolation_level=None)) as db:
        # Without the search index, all of the size is sessions and messages: the harder case.
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
        count = 0
        while db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0] < size:
            add_session(db, f"old-{count:06}", PLATFORMS[count % 4], OLD_SESSION, now - 10**8 + count * 1000)
            count += 1
        recent = [(role, f"recent {turn} " + "word " * 60) for turn in range(20) for role in ("user", "assistant")]
        for platform in PLATFORMS:
            add_session(db, platform, platform, recent, now - 600)
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode = WAL")
    print(f"{(home / 'state.db').stat().st_size / 10**6:,.0f} MB: {count:,} old sessions")
    return home


def add_session(db: sqlite3.Connection, name: str, platform: str, messages: list[tuple[str, str]], at: float) -> None:
    db.execute(
        "INSERT INTO sessions (id, source, user_id, system_prompt, started_at) VALUES (?, ?, 'me', ?, ?)",
        (name, platform, PROMPT, at),
    )
    db.executemany(
        "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)",
        [(name, role, text, at + number) for number, (role, text) in enumerate(messages)],
    )


def timed(home: Path) -> float:
    """A whole run that writes both files. With no Hermes to find, no scanner process pads the two times."""
    for output in ("AGENTS.md", "shared-context/DIGEST.md"):
        (home / output).unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "replicator", "digest", "--quiet"], env=environment(home), check=True)
    return time.perf_counter() - start


def environment(home: Path) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(home), "HERMES_HOME": str(home)}


if __name__ == "__main__":
    sys.exit(main())
