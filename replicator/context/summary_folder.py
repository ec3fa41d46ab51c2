"""The folder that holds summaries. Files in it are only created, and lines only added."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import TracebackType

from replicator.context.state_files import FORMAT, SUMMARIZED, locked, strings_in
from replicator.context.summary import Summary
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
        self._remembered: set[str] = set()
        if self.syncs and self._records.exists():
            self._remembered = set(strings_in(FORMAT.load(home.state_dir / SUMMARIZED).get("done")))
        _, recorded = self._read()
        self.done = self._remembered | recorded

    def __enter__(self) -> "SummaryFolder":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._flush()

    def add(self, session_id: str, summary: Summary | None, at_once: bool) -> None:
        """`None` marks a session that has nothing to summarize."""
        if summary and not (digest := self.path / "digests" / summary.file_name).exists():
            disk.replace_file(digest, summary.markdown().encode())
        self._pending[session_id] = summary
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
            self._remembered |= self._pending.keys()
            disk.replace_if_different(
                self._home.state_dir / SUMMARIZED, FORMAT.encode({"done": sorted(self._remembered)})
            )
        self._pending = {}

    def _lock(self) -> AbstractContextManager[None]:
        """The lock that sync takes too, as it also rewrites the home's records. Another folder needs none."""
        return locked(self._home, FOLDER, _LOCK_SECONDS) if self.syncs else nullcontext()

    def _read(self) -> tuple[str, set[str]]:
        """The text of the records, and the sessions that they cover."""
        try:
            data = self._records.read_bytes()
            return decode(data), set(RecordsStrategy().parse(data, Context()))
        except FileNotFoundError:
            return "", set()
        except Unreadable as error:
            raise ReplicatorError(
                f"{self._records}: {error}",
                hint="correct or delete that line and run again",
                state="The file was left as it is.",
                kind="records",
            ) from None
