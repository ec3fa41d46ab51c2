"""Settings for reaching the remote."""

from typing import Annotated, NamedTuple

from replicator.settings.fields import Duration


class Network(NamedTuple):
    timeout: Annotated[Duration, "How long to wait for a remote that does not answer."] = Duration(30)
    transfer_timeout: Annotated[Duration, "How long one fetch or push may take in all."] = Duration(1800)
    token_variable: Annotated[str, "The variable, in .env or the environment, that holds the token for HTTPS."] = (
        "HERMES_REPLICATOR_TOKEN"
    )
    username: Annotated[str, "The user name that goes with the token, for a server that checks it."] = ""
    ca_file: Annotated[str, "A PEM file with a private certificate authority to trust for HTTPS."] = ""
    author: Annotated[str, "The commits' author, as Name <me@example.com>, for a host that checks it."] = ""
    signing_key: Annotated[str, "The file of an SSH key that signs the commits, for a host that demands it."] = ""

    @property
    def patience(self) -> int:
        """`timeout` in seconds. It cannot be turned off, so 0 stands for the default."""
        return int(self.timeout or Network().timeout)

    @property
    def longest(self) -> int:
        """`transfer_timeout` in seconds, with the default for 0."""
        return int(self.transfer_timeout or Network().transfer_timeout)
