"""Settings for reaching the remote."""

from dataclasses import dataclass

from replicator.settings.fields import Duration, setting


@dataclass(frozen=True)
class Network:
    timeout: Duration = setting(Duration(30), "How long to wait for a remote that does not answer.")
