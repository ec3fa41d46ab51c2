"""The user's real folder, which is not always HOME, and the environment for programs that act in their name."""

import os
import re
from pathlib import Path

# Git sets these for its hooks. A git that inherited them would work on that repo, and not on the one that we name.
_OF_ONE_REPO = r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PROTOCOL|QUARANTINE_PATH|\w*OBJECT_DIR\w*)"


def user_folder() -> Path:
    """The user's real folder. In a container, Hermes points HOME elsewhere for the scripts that it runs."""
    return Path(os.environ.get("HERMES_REAL_HOME") or Path.home())


def expand(path: str) -> str:
    """The path with the user's real folder in place of a leading `~/`."""
    return f"{user_folder()}{path[1:]}" if path.startswith("~/") else path


def program_environment() -> dict[str, str]:
    """For ssh and git: the user's real folder, messages that we can read, and no way to prompt."""
    inherited = {name: value for name, value in os.environ.items() if not re.fullmatch(_OF_ONE_REPO, name)}
    return inherited | {
        "HOME": str(user_folder()),
        "LANGUAGE": "en",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
        "SSH_ASKPASS_REQUIRE": "never",
        "GCM_INTERACTIVE": "never",
    }
