"""A home with chat in it. The database is one that real Hermes created; rows are added directly, which is quick."""

import json
import shutil
import sqlite3
import time
from contextlib import closing

import yaml

_TEMPLATES = {}


class Chats:
    def __init__(self, hermes, home, scratch):
        """`scratch` is pytest's tmp_path_factory."""
        if hermes.version not in _TEMPLATES:
            folder = scratch.mktemp("state")
            hermes.python(folder, "from hermes_state import SessionDB; SessionDB().close()")
            _TEMPLATES[hermes.version] = folder / "state.db"
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(_TEMPLATES[hermes.version], home / "state.db")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.home / "state.db", timeout=30)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(statement, values).fetchall()

    def session(self, name, source=None, **columns):
        self._insert("sessions", {"id": name, "source": source or name, "started_at": time.time() - 86400} | columns)

    def row(self, session, role, content, ago=60, **columns):
        values = {"session_id": session, "role": role, "content": content, "timestamp": time.time() - ago}
        self._insert("messages", values | columns)

    def turn(self, session, user, reply="ok", ago=60):
        """A session that does not exist yet is created, on the platform of the same name."""
        if not self.sql("SELECT 1 FROM sessions WHERE id = ?", session):
            self.session(session)
        self.row(session, "user", user, ago)
        self.row(session, "assistant", reply, ago)

    def call(self, session, tool, arguments, result):
        call_id = f"call-{self.sql('SELECT COUNT(*) FROM messages')[0][0]}"
        calls = [{"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}]
        self.row(session, "assistant", None, tool_calls=json.dumps(calls))
        self.row(session, "tool", json.dumps(result), tool_call_id=call_id, tool_name=tool)

    def settings(self, **sections):
        path = self.home / ".replicator" / "settings.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump((yaml.safe_load(path.read_text()) if path.exists() else {}) | sections))

    def _insert(self, table, values):
        self.sql(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})", *values.values())
