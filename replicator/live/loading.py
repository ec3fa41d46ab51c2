"""Has the installed Hermes load a scratch home. Only its readers run: no job, hook, plugin or model."""

import json
from pathlib import Path
from typing import NamedTuple

from replicator.live.defaults import ask_hermes

_SECONDS = 120
_LOAD = """
import json, os, pathlib

home = pathlib.Path(os.environ["HERMES_HOME"])

def has_text(name):
    lines = (home / name).read_bytes().splitlines() if (home / name).is_file() else []
    return any(line.strip() not in (b"", b"{}") and not line.startswith(b"#") for line in lines)

def settings():
    from hermes_cli.config import load_config, read_raw_config
    load_config()
    if has_text("config.yaml") and not read_raw_config():
        raise ValueError("it falls back on its defaults")
    return len(read_raw_config())

def memories():
    from tools.memory_tool import MemoryStore
    store = MemoryStore()
    store.load_from_disk()
    for name, entries in (("MEMORY.md", store.memory_entries), ("USER.md", store.user_entries)):
        if has_text("memories/" + name) and not entries:
            raise ValueError("it finds no entry in " + name)
    return len(store.memory_entries) + len(store.user_entries)

def skills():
    from tools.skills_tool import _find_all_skills
    return len(_find_all_skills())

def jobs():
    from cron.jobs import list_jobs
    return len(list_jobs(include_disabled=True))

counts, failed, unknown = {}, {}, []
for path, load in {"config.yaml": settings, "memories": memories, "skills": skills, "cron/jobs.json": jobs}.items():
    try:
        counts[load.__name__] = load()
    except ImportError:
        unknown.append(path)
    except Exception as error:
        failed[path] = f"{type(error).__name__}: {error}"
print()
print(json.dumps([counts, failed, unknown]))
"""


class Loaded(NamedTuple):
    counts: dict[str, int]
    """How many `memories`, `skills`, `jobs` and top-level `settings` Hermes found."""
    failed: dict[str, str]
    """By path in the profile: why Hermes could not load it."""
    unknown: list[str]
    """The paths that this Hermes reads in a way that we do not know."""


def load_in_hermes(python: Path, profile: Path, user: Path) -> Loaded:
    """Hermes writes in both folders. Raises `ReplicatorError`, or `ValueError` if it gives no answer."""
    answer = ask_hermes(python, _LOAD, _SECONDS, profile, user)
    return Loaded(*json.loads(answer))
