"""The wording of each way in which a remote can fail."""

from replicator.errors import RemoteError


def sha256_repo(remote: str) -> RemoteError:
    return RemoteError(
        f"{remote} is a SHA-256 repo, which is not supported",
        hint="use a repo in git's default format: git init --bare --object-format=sha1",
        kind="sha256",
    )
