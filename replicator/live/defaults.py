"""Asks the installed Hermes for its default config and its job fields, once for each installation and version of it."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from replicator.home import Home
from replicator.live.installation import hermes_python
from replicator.live.model import Factory
from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.model import Context, Unreadable
from replicator.system import disk, memo
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import Stamp, stamp_at

FILE = "defaults"
_SECONDS = 20
_RETRY_SECONDS = 3600
_PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "SYSTEMROOT")
"""No other variable reaches Hermes, so that neither a key nor a setting of the real home does."""

_ASK = """
import contextlib, importlib.util, json, pathlib, sys
import hermes_cli

defaults, authored, lists = {}, [], []
with contextlib.suppress(Exception):  # A later Hermes may have moved it, and still says its version.
    from hermes_cli import config
    defaults = config.DEFAULT_CONFIG
with contextlib.suppress(Exception):
    folders = importlib.util.find_spec("cron").submodule_search_locations
    lists = [pathlib.Path(folder, "job_definition.py") for folder in folders]
    if any(path.is_file() for path in lists):  # Importing the package is slow.
        from cron.job_definition import JOB_DEFINITION_FIELDS
        authored = [str(name) for name in JOB_DEFINITION_FIELDS]
sample = pathlib.Path(next(iter(hermes_cli.__path__))).parent / "cli-config.yaml.example"
modules = [module for name, module in sys.modules.items() if name.startswith("hermes_cli.config")]
print()
print(json.dumps({
    "defaults": defaults,
    "sample": sample.read_text(encoding="utf-8") if sample.is_file() else "",
    "authored": authored,
    "version": getattr(hermes_cli, "__version__", ""),
    "sources": [sample, *lists, *(module.__file__ for module in (hermes_cli, *modules) if module.__file__)],
}, default=str))
"""


def factory_config(home: Home) -> Factory:
    python = hermes_python(home)
    if python is None:
        return Factory()
    with suppress(OSError, TypeError, ValueError):
        asked, when, stamps, answer = memo.load(home.state_dir / FILE)
        factory = Factory(*answer)
        is_same_hermes = asked == str(python) and stamps == _stamps(list(stamps))
        if is_same_hermes and (factory.defaults or 0 <= time.time() - when < _RETRY_SECONDS):
            return factory
    try:
        factory, stamps = _ask(python)
    except (ReplicatorError, Unreadable, OSError, ValueError, LookupError, TypeError):
        factory, stamps = Factory(), {}  # The failure is remembered too, so that a broken Hermes slows few runs.
    memo.save(home.state_dir / FILE, (str(python), time.time(), stamps, tuple(factory)))
    return factory


def ask_hermes(python: Path, script: str, seconds: float, home: Path, user: Path) -> bytes:
    """The last line that a script prints in Hermes' interpreter. Both folders are scratch ones. Raises `ValueError`."""
    from replicator.system.programs import run_program  # Most runs find the answer remembered.

    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    env |= {"HERMES_HOME": str(home), "HOME": str(user), "USERPROFILE": str(user)}
    done = run_program([str(python), "-B", "-c", script], seconds, env=env, folder=user, only_reads=True)
    if done.code or not done.out:
        raise ValueError(done.err.rpartition("\n")[2] or f"it ended with code {done.code}")
    return done.out.splitlines()[-1]


def _ask(python: Path) -> tuple[Factory, dict[str, Stamp | None]]:
    """Also the stamps of the files that the answer came from, which an upgrade changes."""
    import yaml

    with disk.scratch_folder() as folder:
        answer = json.loads(ask_hermes(python, _ASK, _SECONDS, folder, folder))
    files = (yaml.safe_dump(answer["defaults"]), answer["sample"])
    defaults, sample = (dict(ConfigStrategy().parse(text.encode(), Context())) for text in files)
    factory = Factory(defaults, sample, frozenset(answer["authored"]), str(answer["version"]))
    return factory, _stamps(answer["sources"])


def _stamps(paths: list[str]) -> dict[str, Stamp | None]:
    return {path: stamp_at(path) for path in paths}
