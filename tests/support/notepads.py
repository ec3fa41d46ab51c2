"""The job notepad of Hermes 0.20 and later, written the way that it writes it."""

import sqlite3
from contextlib import closing

NOTEPAD = "cron/notepad.db"
_TABLE = (
    "CREATE TABLE IF NOT EXISTS cron_notepad (job_id TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
    " updated_at TEXT NOT NULL, PRIMARY KEY (job_id, key))"
)


def sql(home, statement, *values, path=NOTEPAD):
    """Run one statement, and give its rows. Like Hermes, it makes the notepad if there is none."""
    (home / path).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / path, isolation_level=None)) as connection:
        if path.endswith(NOTEPAD):
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(_TABLE)
        return connection.execute(statement, values).fetchall()


def set_note(home, job, key, value, path=NOTEPAD):
    sql(home, "REPLACE INTO cron_notepad VALUES (?, ?, ?, '2026-03-01T08:00:00+00:00')", job, key, value, path=path)


def notes(home, path=NOTEPAD):
    """By job and key."""
    rows = sql(home, "SELECT job_id, key, value FROM cron_notepad", path=path) if home.has(path) else []
    return {(job, key): value for job, key, value in rows}
