"""Where a home is, and where we keep our own files in it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from replicator.system import disk, dry_run
from replicator.system.errors import BusyError, ReplicatorError, UsageError
from replicator.system.hints import program_name
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.stored import Format
from replicator.system.user import user_folder

STATE_FOLDER = ".replicator"
SETTINGS_FILE = f"{STATE_FOLDER}/settings.yaml"
IDENTITY_FILE = f"{STATE_FOLDER}/identity.json"
LINEAGE = 16
"""How many characters of a home's id stay when it takes a new one by itself."""


class Home:
    """A Hermes folder. Nothing is read or created by naming one."""

    is_scratch = False
    """It is the restore drill's, and is written even in a dry run."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(os.path.abspath(root))
        self.state_dir = self.root / STATE_FOLDER
        self.settings_file = self.root / SETTINGS_FILE

    def __repr__(self) -> str:
        return f"Home({str(self.root)!r})"

    def require(self) -> "Home":
        """This home, if its folder exists."""
        if not self.root.is_dir():
            raise ReplicatorError(
                f"there is no Hermes home at {self.root}",
                hint=f"name one with --home DIR, or try the tool on sample homes: {program_name()} demo",
                kind="no-home",
            )
        return self

    def aliases(self) -> tuple[str, ...]:
        """Other spellings of its path: the real one if it is reached through a link, and the usual one if that is."""
        real = os.path.realpath(self.root)
        spellings = {real}
        with suppress(RuntimeError):  # A container's user may have no folder.
            if os.path.realpath(usual := _default_home()) == real:
                spellings.add(str(usual))
        return tuple(sorted(spellings - {str(self.root)}))

    def syncs_apart(self) -> bool:
        """Whether this profile has joined a repo by itself. A clone has only a copy of its root's state."""
        if not os.path.exists(self.settings_file):  # False too in a folder that cannot be read, which the scan holds.
            return False
        root = self.root.parent.parent
        ours, roots = (Format().load_if_readable(folder / IDENTITY_FILE) for folder in (self.root, root))
        try:
            inode, _, made_at = ours["anchor"]
            is_copy = inode != self.state_dir.stat().st_ino and made_at != os.path.realpath(self.root)
            is_roots = made_at == os.path.realpath(root) or ours["id"][:LINEAGE] == roots["id"][:LINEAGE]
        except (KeyError, TypeError, ValueError, OSError):
            return True  # In doubt, nothing of it goes to the root's repo.
        return not (is_copy and is_roots)

    def locate(self, path: str) -> str:
        """Where this home has a file whose absolute path its config gives."""
        return path

    def key_file(self, id: str) -> Path:
        """Its copy of an encrypted repo's key. With a file for each, one write of the settings turns it to another."""
        return self.state_dir / f"key-{id}"

    def secret(self, name: str) -> str | None:
        """A variable as Hermes sees it: the home's .env first, then the environment."""
        from replicator.system.dotenv import read_variable

        return read_variable(self.root / ".env", name) or os.environ.get(name) or None


@contextmanager
def run_lock(home: Home, wait: float = 0) -> Iterator[None]:
    """One run at a time per home."""
    path = home.require().state_dir / "lock"
    disk.make_folders(home.state_dir)
    if home.state_dir.is_dir():
        dry_run.allow(path)  # A dry run writes the cache, so it takes the lock like any other.
    try:
        with file_lock(path, wait):
            yield
    except LockTimeout as timeout:
        if timeout.args[0] != os.fspath(path):
            raise
        raise BusyError(str(home.root)) from None


def find_home(named: Path | str | None = None) -> Home:
    """The named home, else the one that Hermes would use.

    A root home syncs its profiles, so a profile stands for its root unless it joined a repo by itself.
    """
    if named == "":
        raise UsageError("the home's name is empty", hint="give --home a folder, or leave the option out")
    if named is not None:
        return Home(os.path.expanduser(named))
    home = Home(os.environ.get("HERMES_HOME", "").strip() or _default_home())
    if home.root.parent.name == "profiles":
        return home if home.syncs_apart() else Home(home.root.parent.parent)
    try:
        active = (home.root / "active_profile").read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError):
        return home
    profile = Home(home.root / "profiles" / active)
    return profile if active.replace("-", "_").replace("_", "").isalnum() and profile.syncs_apart() else home


def default_remote() -> Path:
    """The bare repo used when no remote is given. It lies outside the home, so it outlives a wipe."""
    if os.environ.get("XDG_DATA_HOME"):
        data = Path(os.environ["XDG_DATA_HOME"])
    elif sys.platform == "win32":
        data = _local_app_data()
    elif sys.platform == "darwin":
        data = user_folder() / "Library" / "Application Support"
    else:
        data = user_folder() / ".local" / "share"
    return data / "hermes-replicator" / "backup.git"


def _default_home() -> Path:
    return _local_app_data() / "hermes" if sys.platform == "win32" else user_folder() / ".hermes"


def _local_app_data() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or user_folder() / "AppData" / "Local")
