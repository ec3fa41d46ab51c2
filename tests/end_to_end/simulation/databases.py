"""SQLite files as text, one row a line, and a program that keeps one open as a skill's server does."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from support.homes import make_facts
from support.interrupting import folder_in_memory

FACTS = "memory_store.db"
HEADER = b"SQLite format 3\0"
_SERVE = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.stdin:
    connection.execute(statement).fetchall()
    print(flush=True)
connection.close()
"""


@lru_cache(maxsize=256)
def rows(data, log=b""):
    """The committed rows of a database and its write-ahead log. A copy is read, since opening one can change it."""
    with folder_in_memory() as folder:
        (folder / "copy").write_bytes(data)
        (folder / "copy-wal").write_bytes(log)
        with closing(sqlite3.connect(folder / "copy")) as connection:
            has_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'facts'").fetchall()
            return "".join(sorted(f"{row}\n" for row in _rows(connection))) if has_table else ""


def as_text(data):
    return rows(data) if data.startswith(HEADER) else data.decode()


def write_rows(path, text):
    if path.name == FACTS and not path.exists():
        make_facts(path.parent, *text.splitlines())
        return
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS facts (content TEXT)")
        old, new = _rows(connection), set(text.splitlines())
        connection.executemany("DELETE FROM facts WHERE content = ?", zip(sorted(old - new)))
        connection.executemany("INSERT INTO facts (content) VALUES (?)", zip(sorted(new - old)))


def _rows(connection):
    return {row for (row,) in connection.execute("SELECT content FROM facts")}


class Writer:
    """Another process, because locks on a file do not hold within one. Its rows stay in the log until it ends."""

    def __init__(self, path: Path):
        command = [sys.executable, "-IS", "-c", _SERVE, str(path)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._execute("PRAGMA journal_mode = WAL")

    def add(self, row):
        self._execute(f"INSERT INTO facts (content) VALUES ('{row}')")

    def close(self):
        self._process.communicate()

    def _execute(self, statement):
        print(statement, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline(), f"the open writer failed at: {statement}"
