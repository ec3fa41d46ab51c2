"""What a home's files say about its gateway: whether Hermes' cron jobs fire, and where their output can go."""

import os
import re
import time
from contextlib import suppress

from replicator.home import Home
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.system.dotenv import read_dotenv
from replicator.system.locks import is_locked

_LOCKED_BYTE = 1024 * 1024
"""Where in its lock file the gateway takes the lock on Windows."""
_FRESH_SECONDS = 200
_HOME_CHANNEL = r"([A-Z_]+)_HOME_(?:CHANNEL|ROOM|ADDRESS)"


def fires_jobs(home: Home) -> bool:
    """A gateway holds its lock for as long as it runs. The desktop app has none, but leaves the time each minute."""
    with suppress(OSError, ValueError):
        if abs(time.time() - float((home.root / "cron" / "ticker_heartbeat").read_bytes())) < _FRESH_SECONDS:
            return True
    return is_locked(home.root / "gateway.lock", _LOCKED_BYTE)


def platforms_with_home_channel(home: Home) -> set[str]:
    """/sethome writes a variable to .env. Hermes also takes one from the environment, or the top of its config."""
    names = [name for name, value in {**os.environ, **read_dotenv(home.root / ".env")}.items() if value]
    found = [match[1] for name in names if (match := re.fullmatch(_HOME_CHANNEL, name))]
    with suppress(OSError, Unreadable):
        config = decode((home.root / "config.yaml").read_bytes())
        found += re.findall(rf"""^{_HOME_CHANNEL}: *["']?[^\s"']""", config, re.MULTILINE)
    return {"qqbot" if platform == "QQ" else platform.lower() for platform in found}
