"""The files that say who may reach the agent: webhooks with their secrets, and the paired users.

They never sync. They leave a home only sealed, and whole.
"""

import os
import re
from contextlib import suppress

from replicator.catalog import profile_of
from replicator.strategies.text.regex import regex

WEBHOOKS = "webhook_subscriptions.json"
PAIRING_FOLDERS = ("platforms/pairing", "pairing")
_APPROVED = r"[\w.-]+-approved\.json"
_ACCESS = regex(rf"{re.escape(WEBHOOKS)}|({'|'.join(PAIRING_FOLDERS)})/{_APPROVED}")


def is_access_file(path: str) -> bool:
    """For a path from the top of the root home."""
    return bool(_ACCESS.fullmatch(path.removeprefix(profile_of(path))))


def access_files(root: str, profile: str) -> list[str]:
    """Those that one profile has. Raises `OSError`."""
    paths = [profile + WEBHOOKS]
    for folder in PAIRING_FOLDERS:
        with suppress(FileNotFoundError, NotADirectoryError):
            paths += [f"{profile}{folder}/{name}" for name in sorted(os.listdir(f"{root}/{profile}{folder}"))]
    return [path for path in paths if is_access_file(path) and os.path.lexists(f"{root}/{path}")]


def access_inputs(root: str, profile: str) -> list[str]:
    """The absolute paths at which any change to them shows. Raises `OSError`."""
    paths = {profile + WEBHOOKS, *(profile + folder for folder in PAIRING_FOLDERS), *access_files(root, profile)}
    return [f"{root}/{path}" for path in sorted(paths)]
