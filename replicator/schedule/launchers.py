"""The scripts that every scheduler starts. They name this machine's installation, so they never replicate.

Hermes runs a script with its own Python, no arguments and an altered environment. So a launcher has the whole
command written into it, and uses only the standard library.
"""

import hashlib
import os
import sys
from pathlib import Path

from replicator.home import Home
from replicator.schedule.record import Task, job_name
from replicator.system.errors import BUSY
from replicator.system.programs import this_program

_SCRIPT = '''"""Written by `hermes-replicator schedule install`, which replaces any edit."""

import os
import sys

# Other scripts arrive in this folder, and none may stand in for one of Python's modules.
sys.path = [path for path in sys.path if os.path.realpath(path) != os.path.dirname(os.path.realpath(__file__))]

import subprocess
import time

PROGRAM = {program}
WORDS = {words}
QUEUE = {queue}

# Jobs that fall due together take turns, or the same one could lose the home's lock every time.
if os.name == "posix" and os.path.exists(QUEUE):
    import fcntl

    queue = open(QUEUE)
    for _ in range(450):
        try:
            fcntl.flock(queue, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            time.sleep(0.1)
        except OSError:
            break

# The scheduler's Python may not be ours, and its PATH seldom has the user's ssh or credential helper.
env = {{name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}}
tools = os.path.join(env.get("HERMES_REAL_HOME") or os.path.expanduser("~"), ".local", "bin")
env["PATH"] = os.pathsep.join([env.get("PATH") or os.defpath, tools, "/usr/local/bin", "/opt/homebrew/bin"])
program = PROGRAM if os.path.exists(PROGRAM[0]) else ["hermes-replicator"]
try:
    done = subprocess.run(program + WORDS, env=env, stdin=subprocess.DEVNULL, capture_output=True)
except OSError:
    sys.exit("hermes-replicator has moved or was removed; install it and run: hermes-replicator schedule install")
if done.returncode != {busy}:  # Another run is at work, which needs nobody.
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    sys.exit(done.returncode)
'''


def launcher_path(home: Home, key: str) -> Path:
    return home.root / "scripts" / f"{job_name(key)}.py"


def launcher_text(home: Home, task: Task) -> bytes:
    words = [*task.words, "--home", str(home.root)]
    # Launchers take turns by locking one file. Any file would do, and every schedule has the launcher of tick.
    queue = str(launcher_path(home, "tick"))
    return _SCRIPT.format(program=ascii(this_program()), words=ascii(words), queue=ascii(queue), busy=BUSY).encode()


def launch_command(home: Home, task: Task) -> list[str]:
    """How systemd or cron starts a task's launcher."""
    return [sys.executable, str(launcher_path(home, task.key))]


def home_tag(home: Home) -> str:
    """Tells apart the homes that share one user's scheduler."""
    return hashlib.sha256(os.fsencode(home.root.resolve())).hexdigest()[:8]
