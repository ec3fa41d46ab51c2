"""Files that give away chat history or a login by their content, whatever they are called."""

import io
import sqlite3
import zipfile
from contextlib import closing


def session_database(table="sessions"):
    """With another `table`, a database that only resembles Hermes'."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"CREATE TABLE {table} (id, system_prompt); CREATE TABLE messages (id)")
        return database.serialize()


def zip_of(*names, size=100):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), b"." * size)
    return data.getvalue()


def escaped(text):
    """The inside of a JSON string that spells every character as an escape."""
    return "".join(f"\\u{ord(character):04x}" for character in text)
