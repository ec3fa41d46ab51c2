"""Settings for reaching the remote."""

from dataclasses import dataclass

from replicator.settings.fields import Duration, setting


@dataclass(frozen=True)
class Network:
    timeout: Duration = setting(Duration(30), "How long to wait for a remote that does not answer.")
    transfer_timeout: Duration = setting(Duration(1800), "How long one fetch or push may take in all.")
    token_variable: str = setting(
        "HERMES_REPLICATOR_TOKEN", "The variable, in .env or the environment, that holds the token for HTTPS."
    )
    username: str = setting("", "The user name that goes with the token, for a server that checks it.")
    ca_file: str = setting("", "A PEM file with a private certificate authority to trust for HTTPS.")

    @property
    def patience(self) -> int:
        """`timeout` in seconds. There is always one, so 0 stands for the default."""
        return int(self.timeout or Network.timeout)

    @property
    def longest(self) -> int:
        return int(self.transfer_timeout or Network.transfer_timeout)
