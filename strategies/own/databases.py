"""Hermes' databases that hold a user's work: which of their tables are saved, and what in them is run state."""

from ..model import Context, Standing
from ..sides import Sides, Verdict
from ..text.regex import regex
from .tables import SCHEMA, Row, Table, TablesStrategy, rows_of, value_of


class NotepadStrategy(TablesStrategy):
    """What jobs keep between runs. A unit is one job's whole notepad, and has the job's id as its name.

    So `Versions.of(instance, (path, id))` reads a job's notepad from an instance's saved copy, and a `Choice` of that
    value for the same key writes it into this home, whether or not the home has the database yet.
    """

    noun = ("job notepad", "job notepads")
    tables = (
        Table(
            "cron_notepad",
            "job_id",
            order="job_id, key",
            made_by="CREATE TABLE cron_notepad (job_id TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
            " updated_at TEXT NOT NULL, PRIMARY KEY (job_id, key))",
        ),
    )


class ProjectsStrategy(TablesStrategy):
    noun = ("project", "projects")
    title = "name"
    run_tables = ("discovered_repos",)
    tables = (Table("projects", "id"), Table("project_folders", "project_id"), Table("project_meta", "key"))
    bookkeeping = frozenset({SCHEMA, "active_id"})


_OF_A_WORKER = regex(r"claim_.*|worker_.*|.*heartbeat.*|(current_)?run_id|(last_failure_)?error")
_DISPATCHED = ("triage", "todo", "ready", "review")
_PARKED = "scheduled"
"""Hermes leaves such a task alone until it is unblocked."""
_RUNS_ELSEWHERE = "the machine that holds this name has these tasks too, so here they are only scheduled"


class KanbanStrategy(TablesStrategy):
    """A board. Claiming a task, working on it and failing at it change nothing that is saved."""

    noun = ("task", "tasks")
    title = "title"
    run_tables = ("kanban_notify_subs",)
    tables = (
        Table("tasks", "id"),
        Table("task_links", "child_id"),
        Table("task_comments", "task_id"),
        Table("task_attachments", "task_id", serial="id"),
        # Without its last such event, Hermes would take a task that a person blocked for ready, and run it.
        Table("task_events", "task_id", where="kind IN ('blocked', 'unblocked')"),
        # The run that finished a task has its outcome, which the tasks that follow it are given.
        Table("task_runs", "task_id", where="outcome = 'completed'"),
    )

    def without_run_state(self, table: str, row: Row) -> Row:
        row = {column: cell for column, cell in row.items() if not _OF_A_WORKER.fullmatch(column)}
        if table == "tasks":
            return _at_rest(row)
        if table != "task_attachments":
            row.pop("id", None)  # Only their order counts.
        return row

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [_on_one_machine(verdict, sides, context) for verdict in super().merge(sides, context)]


def _on_one_machine(verdict: Verdict, sides: Sides, context: Context) -> Verdict:
    """A copy of a home, or one that was replaced, has the same tasks as the machine that holds the name."""
    base, local, saved = sides.of(verdict.unit)
    rows = rows_of(local or "{}")
    if not rows.get("tasks") or (base or saved) is None:
        return verdict
    task = rows["tasks"][0]
    is_parked = task.get("status") == _PARKED and sides.before.get(verdict.unit) is Standing.WAITING
    if context.instance:
        # With the name back, the task is as the other machine left it. Under a new name it stays parked.
        return Verdict(verdict.unit, saved, saved) if is_parked and saved else verdict
    if not (is_parked or task.get("status") in _DISPATCHED):
        return verdict
    task["status"] = _PARKED
    return Verdict(verdict.unit, value_of(rows), saved, Standing.WAITING, _RUNS_ELSEWHERE)


def _at_rest(task: Row) -> Row:
    if task.get("status") == "running":
        task["status"] = "ready"  # Its worker does not come back with it.
    if task.get("status") not in ("done", "archived"):
        task.pop("started_at", None)
    if task.get("status") != "blocked":
        task.pop("consecutive_failures", None)  # It is what keeps a task blocked that Hermes has given up on.
    if task.get("workspace_kind") == "scratch":
        task.pop("workspace_path", None)  # Hermes picks this one. Any other was chosen by a person.
    return task
