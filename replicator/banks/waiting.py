"""Waits for a server's background operations, such as an export, with a time limit and a spinner."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from replicator.banks.client import Client, ServerError, route
from replicator.system import progress

_PAUSES_AFTER_FAILURE = (0.25, 0.5, 1, 2, 4)


@contextmanager
def showing(doing: str) -> Iterator[None]:
    """A spinner with the time spent, for work whose length the server does not tell."""
    if not progress.enabled:
        yield
        return
    # Only a run in a terminal loads these.
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from replicator.strategies.text.secrets import mask

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as spinner:
        spinner.add_task("".join(filter(str.isprintable, mask(doing))), total=None)
        yield


def operation_route(bank: str, started: dict[str, Any]) -> str:
    operation_id = str(started.get("operation_id") or started.get("id"))
    return route(bank, f"/operations/{quote(operation_id, safe='')}")


def finish(client: Client, path: str, what: str) -> dict[str, Any]:
    """Wait for the operation at `path`, and return its result. `what` names it in an error."""
    deadline = time.monotonic() + client.settings.operation_timeout
    pause = 0.05
    while True:
        operation = _poll(client, path, what, deadline)
        status, problem = operation.get("status"), operation.get("error_message")
        if status == "completed":
            return dict(operation.get("result_metadata") or {})
        # An operation that failed once is pending again, with its error, until the server retries it.
        awaits_retry = status == "pending" and bool(problem)
        if awaits_retry or status not in ("pending", "processing"):
            _cancel(client, path)
            said = client.quoted(problem or status)
            raise ServerError(f"the {what} failed on the server: {said}", kind="operation", said=said)
        if time.monotonic() >= deadline:
            if status == "pending":
                _cancel(client, path)
            raise ServerError(
                f"the {what} is stuck: still {status} after {client.settings.operation_timeout}",
                hint="check that the server's worker runs, or raise banks.operation_timeout",
                kind="stuck",
            )
        time.sleep(pause)
        pause = min(pause * 1.3, 2)


def _poll(client: Client, path: str, what: str, deadline: float) -> dict[str, Any]:
    """A poll that fails says nothing about the operation, which goes on. So it is made again."""
    pauses = iter(_PAUSES_AFTER_FAILURE)
    while True:
        try:
            operation = client.call("GET", path)
            if not operation.get("status"):
                raise ServerError(f"Hindsight at {client.server} names no status", kind="not-hindsight")
            return operation
        except ServerError as error:
            pause = next(pauses, None)
            if error.is_refusal or pause is None or time.monotonic() >= deadline:
                hint = error.hint or "run again"
                message = f"{error.message}; the {what} may still be running"
                raise ServerError(message, kind=error.kind, hint=hint, status=error.status) from None
        time.sleep(pause)


def _cancel(client: Client, path: str) -> None:
    """Work that we report as failed must not be retried by the server behind our back."""
    with suppress(ServerError):
        client.call("DELETE", path)
