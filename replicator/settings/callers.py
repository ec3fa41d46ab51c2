"""Settings for the periodic job, deploys and sealed secrets."""

from dataclasses import dataclass
from typing import Literal

from replicator.settings.fields import Duration, setting

_HOUR = 3600


@dataclass(frozen=True)
class Tick:
    mode: Literal["sync", "merge", "push-only"] = setting("sync", "sync, merge (only adds) or push-only (a backup).")
    grace: Duration = setting(Duration(_HOUR), "How long a failure that may pass by itself goes unreported.")
    remind: Duration = setting(Duration(24 * _HOUR), "How often a lasting failure is reported. 0 is every run.")


@dataclass(frozen=True)
class Deploy:
    pause: Duration = setting(Duration(2 * _HOUR), "How long tick waits for post-deploy after pre-deploy.")
    wait: Duration = setting(Duration(300), "How long pre-deploy and post-deploy wait for another run to end.")


@dataclass(frozen=True)
class Sealed:
    recipients: tuple[str, ...] = setting((), "Public keys, age or SSH. With none, no secret enters the repo.")
    identity: str = setting("", "The file with the private key that post-deploy opens them with.")
