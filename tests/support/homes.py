"""An invented home with a bit of everything, and the records that Hermes keeps of its stock skills."""

import hashlib
import json
import sqlite3
from contextlib import closing

from replicator.live.facts import import_facts
from support.fleet import job

FACTS = "memory_store.db"


def furnish(home):
    home.write("SOUL.md", "Be brief.\n")
    home.write("config.yaml", "model:\n  default: small\ndisplay:\n  skin: slate\n_config_version: 20\n")
    home.memory = ["Likes tea", "Lives by the sea"]
    home.skill("dev/lint", files={"run.py": "x = 1\n"})
    home.jobs = [job("news", last_run_at="2026-01-01T00:00:00+00:00", next_run_at="2026-01-01T01:00:00+00:00")]


def make_facts(home, *contents, path=FACTS, dim=8):
    lines = [{"format": 1}, *({"content": content} for content in contents)]
    assert import_facts(home / path, None, "".join(json.dumps(line) + "\n" for line in lines).encode(), dim)


def facts_of(home, path=FACTS, table="facts"):
    with closing(sqlite3.connect(home / path)) as connection:
        return sorted(content for (content,) in connection.execute(f"SELECT content FROM {table}"))


def bundle(home, folder, files=(), windows=False):
    """Install a skill as Hermes seeds a bundled one."""
    home.skill(folder, files=files)
    top, digest = home / f"skills/{folder}", hashlib.md5()
    for path in sorted(
        (path for path in top.rglob("*") if path.is_file()), key=lambda p: str(p).lower().split("/") if windows else p
    ):
        name, data = path.relative_to(top).as_posix(), path.read_bytes()
        digest.update(
            name.replace("/", "\\").encode() + data.replace(b"\n", b"\r\n") if windows else name.encode() + data
        )
    manifest = "skills/.bundled_manifest"
    home.write(manifest, (home.read(manifest) if home.has(manifest) else "") + f"{top.name}:{digest.hexdigest()}\n")
