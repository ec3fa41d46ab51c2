"""A value that two copies of one machine do not share for long."""

import os
import time
from contextlib import suppress
from pathlib import Path

_DAY = 24 * 3600


def epoch() -> str:
    """Changes with each boot, each host name and each day. Copies of a running machine share the first two."""
    return f"{boot_id()} {host_name()} {today()}"


def today() -> int:
    """The number of the day, in UTC."""
    return int(time.time()) // _DAY


def boot_id() -> str:
    """Empty where the system has none."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(errors="replace").strip()
    return ""


def host_name() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")
