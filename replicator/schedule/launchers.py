"""The scripts that every scheduler starts. They name this machine's installation, so they never replicate.

Hermes runs a script with its own Python, no arguments and an altered environment. So a launcher has the whole
command written into it, and uses only the standard library.
"""

import hashlib
import os
import sys
from pathlib import Path

from replicator.home import Home
from replicator.schedule.record import Schedule, Task, job_name
from replicator.system.errors import BUSY
from replicator.system.programs import this_program
from replicator.system.version import __version__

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
{ending}'''

_RUN_ONCE = """try:
    done = subprocess.run(program + WORDS, env=env, stdin=subprocess.DEVNULL, capture_output=True)
except OSError:
    sys.exit("hermes-replicator has moved or was removed; install it and run: hermes-replicator schedule install")
if done.returncode != {busy}:  # Another run is at work, which needs nobody.
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    sys.exit(done.returncode)
"""

# The version makes this launcher out of date after an upgrade, so that a repair starts the new program.
_STAY_RUNNING = """# Written for version {version}.
# The program takes this process over, so that the signal to stop reaches it.
try:
    os.execvpe(program[0], program + WORDS, env)
except OSError:
    sys.exit("hermes-replicator has moved or was removed; install it and run: hermes-replicator schedule install")
"""

_WITHOUT_WINDOW = """# Written for version {version}.
NO_WINDOW = 0
if os.name == "nt":
    import ctypes

    NO_WINDOW = subprocess.CREATE_NO_WINDOW
    # Task Scheduler ends this process alone. As members of its job, the program and its children end with it.
    kernel, limits = ctypes.windll.kernel32, (ctypes.c_uint32 * (144 // 4 if sys.maxsize > 2**32 else 112 // 4))()
    limits[4] = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    job = kernel.CreateJobObjectW(None, None)
    kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))  # JobObjectExtendedLimitInformation
    kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))  # This process
streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
child = subprocess.Popen(program + WORDS, env=env, creationflags=NO_WINDOW, **streams)
while child.stdout.read(4096):
    pass  # There is nowhere to show it, and the log of runs has it.
sys.exit(0 if child.wait() == {busy} else child.returncode)
"""


def launcher_path(home: Home, key: str) -> Path:
    return home.root / "scripts" / f"{job_name(key)}.py"


def launcher_text(home: Home, schedule: Schedule, task: Task) -> bytes:
    words = [*task.words, "--home", str(home.root)]
    # Launchers take turns by locking one file. Any file would do. One that stays running has no turn to wait for.
    queue = "" if task.stays_running else str(launcher_path(home, schedule.tasks[0].key))
    ending = _STAY_RUNNING if task.stays_running else _RUN_ONCE
    if schedule.scheduler == "schtasks":
        ending = _WITHOUT_WINDOW
    ending = ending.format(busy=BUSY, version=__version__)
    return _SCRIPT.format(program=ascii(this_program()), words=ascii(words), queue=ascii(queue), ending=ending).encode()


def launch_command(home: Home, task: Task) -> list[str]:
    """How a scheduler of the system's starts a task's launcher."""
    return [sys.executable, str(launcher_path(home, task.key))]


def tagged_name(home: Home, key: str) -> str:
    """A job's name in a scheduler that several homes of one user may share."""
    return f"{job_name(key)}-{hashlib.sha256(os.fsencode(home.root.resolve())).hexdigest()[:8]}"
