"""The folder that holds summaries. Files in it are only created, and lines only added."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import TracebackType

from replicator.context.state_files import FORMAT, SUMMARIZED, locked, strings_in
from replicator.context.statedb import json_object
from replicator.context.summary import PART, Summary
from replicator.home import Home
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.summaries.strategy import RecordsStrategy, canonical
from replicator.strategies.text.decoding import decode
from replicator.system import disk
from replicator.system.errors import ReplicatorError

FOLDER = "summaries"
_BATCH = 200
_LOCK_SECONDS = 30


class SummaryFolder:
    """Use it in a `with` block, which stores the records that are still pending."""

    def __init__(self, home: Home, out: Path | None) -> None:
        self._home = home
        self.path = out or home.root / FOLDER
        self.syncs = self.path.resolve() == (home.root / FOLDER).resolve()
        self._records = self.path / "data" / "sessions.jsonl"
        self._pending: dict[str, Summary | None] = {}
        # The home also remembers what it wrote, so that a record which a person deleted does not return.
        self._remembered: dict[str, float] = {}
        if self.syncs and self._records.exists():
            stored = FORMAT.load(home.state_dir / SUMMARIZED)
            untils = json_object(stored.get("until"))
            self._remembered = {name: _until(untils.get(name)) for name in strings_in(stored.get("done"))}
        _, recorded = self._read()
        self.covered: dict[str, float] = {}
        """By session: the time of the last message that has been summarized. Infinite once it has ended."""
        for name, until in (*self._remembered.items(), *recorded.items()):
            session = name.partition(PART)[0]
            self.covered[session] = max(until, self.covered.get(session, until))

    def __enter__(self) -> "SummaryFolder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._flush()

    def add(self, session_id: str, summary: Summary | None, until: float | None, at_once: bool) -> None:
        """`None` marks a session that has nothing to summarize."""
        if summary and not (digest := self.path / "digests" / summary.file_name).exists():
            disk.replace_file(digest, summary.markdown().encode())
        self._pending[session_id] = summary
        self._remembered[session_id] = _until(until)
        if at_once or len(self._pending) >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        if not self._pending:
            return
        with self._lock():
            text, known = self._read()
            records = [summary.record() for name, summary in self._pending.items() if summary and name not in known]
            if records:
                earlier = text.rstrip("\n")
                lines = [earlier] if earlier else []
                lines += map(canonical, records)
                disk.replace_file(self._records, "".join(f"{line}\n" for line in lines).encode())
        if self.syncs:
            untils = {name: until for name, until in self._remembered.items() if until < math.inf}
            disk.replace_if_different(
                self._home.state_dir / SUMMARIZED, FORMAT.encode({"done": sorted(self._remembered), "until": untils})
            )
        self._pending = {}

    def _lock(self) -> AbstractContextManager[None]:
        """The lock that sync takes too, as it also rewrites the home's records. Another folder needs none."""
        return locked(self._home, FOLDER, _LOCK_SECONDS) if self.syncs else nullcontext()

    def _read(self) -> tuple[str, dict[str, float]]:
        """The text of the records, and how far each reaches."""
        try:
            data = self._records.read_bytes()
            records = RecordsStrategy().parse(data, Context())
            return decode(data), {name: _until(json_object(record).get("until")) for name, record in records.items()}
        except FileNotFoundError:
            return "", {}
        except Unreadable as error:
            raise ReplicatorError(
                f"{self._records}: {error}",
                hint="correct or delete that line and run again",
                state="The file was left as it is.",
                kind="records",
            ) from None


def _until(stored: object) -> float:
    return float(stored) if isinstance(stored, int | float) and 0 <= stored < 1e11 else math.inf
