"""Settings for the periodic job, deploys and sealed secrets."""

from typing import Annotated, Literal, NamedTuple

from replicator.settings.fields import Duration

_HOUR = 3600


class Tick(NamedTuple):
    mode: Annotated[Literal["sync", "merge", "push-only"], "sync, merge (only adds) or push-only (a backup)."] = "sync"
    grace: Annotated[Duration, "How long a failure that may pass by itself goes unreported."] = Duration(_HOUR)
    remind: Annotated[Duration, "How often a lasting failure is reported. 0 is every run."] = Duration(24 * _HOUR)
    ping: Annotated[str, "A URL to request after each good tick, or $NAME for one in .env. It is a secret."] = ""
    silent_after: Annotated[Duration, "How long this machine may go unheard before the others say so."] = Duration(
        6 * _HOUR
    )
    watched: Annotated[
        Literal["with-jobs", "always", "never"], "When they say so: with-jobs (while it owns one), always or never."
    ] = "with-jobs"


class Deploy(NamedTuple):
    pause: Annotated[Duration, "How long tick waits for post-deploy after pre-deploy."] = Duration(2 * _HOUR)
    wait: Annotated[Duration, "How long pre-deploy and post-deploy wait for another run to end."] = Duration(300)


class Sealed(NamedTuple):
    recipients: Annotated[tuple[str, ...], "Public keys, age or SSH. With none, no secret enters the repo."] = ()
    identity: Annotated[str, "The file with the private key that post-deploy opens them with."] = ""
