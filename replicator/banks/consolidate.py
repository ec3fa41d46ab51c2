"""Stores one summary a day in each bank, as a document whose id holds the date.

A bank that has that document is skipped, so instances that share a server do not repeat each other's summary.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from replicator.banks.client import Client, ServerError, route
from replicator.banks.content import Row
from replicator.banks.report import BankOutcome, BanksReport, Result
from replicator.banks.selection import for_each_bank, select
from replicator.system import dry_run

TAG = "daily-summary"
PLAIN_TAG = "plain-summary"
_PLAIN_LINES = 50
_LINE_LENGTH = 300


def summarize(client: Client, now: float, named: str | None) -> BanksReport:
    """Only banks that the server lists are touched: asking any other bank to reflect would create it."""
    moment = datetime.fromtimestamp(now, UTC)
    banks = select(client.banks(), client.settings, named, f"Hindsight at {client.server}")
    outcomes, failures = for_each_bank(banks, "Summarizing", lambda bank: _summarize(client, bank, moment))
    return BanksReport.of([*outcomes.values(), *failures], server=str(client.server))


def _summarize(client: Client, bank: str, now: datetime) -> BankOutcome:
    day = now.date().isoformat()
    document = f"{TAG}-{day}"
    if _has_document(client, bank, document):
        return BankOutcome(bank, Result.UNCHANGED, notes=(f"it has its summary of {day}",))
    if not client.call("GET", route(bank, "/memories/list", limit=1)).get("items"):
        return BankOutcome(bank, Result.UNCHANGED, notes=("it has no memories to summarize",))
    if dry_run.is_on():
        # The rest asks the server's model and stores its answer.
        return BankOutcome(bank, Result.SUMMARIZED)
    answer = _reflection(client, bank, now)
    text = f"Daily summary of {day}:\n\n{answer}" if answer else _plain_summary(client, bank, now)
    if not text:
        return BankOutcome(bank, Result.UNCHANGED, notes=("the reflection was empty, and the day brought no memories",))
    tags = [TAG, day, bank]
    notes: tuple[str, ...] = ()
    if not answer:
        tags.append(PLAIN_TAG)
        notes = ("the reflection was empty twice, so the summary is a plain list of the day's memories",)
    item = {
        "content": text,
        "document_id": document,
        "tags": list(dict.fromkeys(tags)),
        "timestamp": now.isoformat(),
        "context": "daily summary",
    }
    client.call("POST", route(bank, "/memories"), {"items": [item], "async": False}, slow=True)
    return BankOutcome(bank, Result.SUMMARIZED, notes=notes)


def _has_document(client: Client, bank: str, document: str) -> bool:
    try:
        client.call("GET", route(bank, f"/documents/{document}"))
    except ServerError as error:
        if error.status != 404:
            raise
        return False
    return True


def _reflection(client: Client, bank: str, now: datetime) -> str:
    """The server's own account of the day. An empty answer is tried once more, with a simpler question."""
    full = (
        f"Summarize what happened in the 24 hours up to {now:%Y-%m-%d %H:%M} UTC: decisions made, facts learned, "
        "preferences stated, work finished and work left open. Be specific, and leave out earlier daily summaries."
    )
    for query, budget in ((full, "mid"), (f"What happened in the day up to {now:%Y-%m-%d}?", "low")):
        answer = client.call("POST", route(bank, "/reflect"), {"query": query, "budget": budget}, slow=True).get("text")
        if isinstance(answer, str) and answer.strip():
            return answer.strip()
    return ""


def _plain_summary(client: Client, bank: str, now: datetime) -> str:
    """A list of the day's memories, for when the reflection gives nothing."""
    texts = list(dict.fromkeys(" ".join(str(row.get("text", "")).split()) for row in _of_the_day(client, bank, now)))
    if not texts:
        return ""
    lines = [f"- {text[:_LINE_LENGTH]}" for text in reversed(texts[:_PLAIN_LINES])]
    if len(texts) > _PLAIN_LINES:
        lines.append(f"({len(texts) - _PLAIN_LINES:,} earlier memories of the day are not listed.)")
    return "\n".join(
        [f"Plain summary of {now:%Y-%m-%d}, listed from the day's memories without reflection:", "", *lines]
    )


def _of_the_day(client: Client, bank: str, now: datetime) -> Iterator[Row]:
    """The facts of the last 24 hours, newest first as the server lists them."""
    for row in client.pages(route(bank, "/memories/list")):
        try:
            mentioned = datetime.fromisoformat(str(row.get("mentioned_at") or row.get("date")))
        except ValueError:
            continue
        age = now - mentioned.replace(tzinfo=mentioned.tzinfo or UTC)
        if age > timedelta(days=1):
            return
        # The server spaces a document's facts a little apart, so the newest may lie just ahead.
        in_the_future = age <= -timedelta(hours=1)
        derived = row.get("fact_type") == "observation" or TAG in (row.get("tags") or ())
        if not in_the_future and not derived:
            yield row
