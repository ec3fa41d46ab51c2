"""The plugin's part of a lease: Hermes fires no job whose lease has run out, even if it wakes before our tick does.

Hermes has no hook ahead of its scheduler. So the check is put in front of the function by which the scheduler asks for
due jobs. Where a release has no such function, the check at start-up remains.
"""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from replicator.engine.leases import END, FILE, Leases
from replicator.home import Home

_log = logging.getLogger(__name__)


def guard_scheduler(home: Home) -> None:
    _fence(home)
    # A gateway outlives the setting of a standby. Any other command need not pay for importing the scheduler.
    is_scheduling = "gateway.run" in sys.modules or "cron.scheduler" in sys.modules
    if not (is_scheduling or (home.state_dir / FILE).exists()):
        return
    try:
        scheduler = import_module("cron.scheduler")
        vars(scheduler)["get_due_jobs"] = _after_fence(home, scheduler.get_due_jobs)
    except (ImportError, AttributeError) as error:
        _log.warning("leases are checked only at start-up and by tick: %s", error)


def _after_fence(home: Home, get_due_jobs: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_due_jobs)
    def checked(*arguments: Any, **options: Any) -> Any:
        _fence(home)
        return get_due_jobs(*arguments, **options)

    return checked


def _fence(home: Home) -> None:
    """This comes just before a job would fire, so unlike a tick it can wait for the very end of the lease."""
    try:
        Leases(home).fence(END)
    except Exception as error:  # Whatever went wrong, Hermes' other jobs must still run.
        _log.warning("a job whose lease has run out may still be enabled: %s", error)
