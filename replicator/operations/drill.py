"""The restore drill: a real restore of this instance, from the remote alone, into a scratch folder.

It happens inside a dry run, so every door drops what would change the remote or a file outside that folder. The name is
not claimed, and the fleet sees nothing of it.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from replicator.engine.observe import Look, look_now, observe, with_refusals
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live import defaults
from replicator.operations.join import Joining
from replicator.operations.restore import Restored, restore_in
from replicator.plan.model import Given
from replicator.plan.shortfall import Lost, shortfall
from replicator.system import disk, dry_run


class Drill(NamedTuple):
    home: Home
    """The rebuilt one, which lasts as long as the drill."""
    restored: Restored
    rebuilt: Given
    live: Look
    lost: list[Lost]


class _ScratchHome(Home):
    is_scratch = True

    def __init__(self, root: Path, original: Home) -> None:
        super().__init__(root)
        self._original = original

    def secret(self, name: str) -> str | None:
        """A rebuilt machine is given its login to the remote, so the drill has the original's."""
        return self._original.secret(name)

    def locate(self, path: str) -> str:
        """What the config keeps outside the home is the original's, and must be neither read nor written."""
        if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.root)):
            return path
        return str(self.state_dir / f"outside-{zlib.crc32(os.fsencode(path)):08x}")


@contextmanager
def drill(session: Session) -> Iterator[Drill]:
    """Rebuild the session's instance, and compare the result with its home."""
    settings = session.settings._replace(offered_key=session.store.key)  # A rebuilt machine is given that too.
    joining = Joining(settings.remote, settings.name, settings.branch, settings.subdir)
    with disk.scratch_folder() as folder:
        home = _ScratchHome(folder / "home", session.home)
        with dry_run.active():
            dry_run.allow(folder)
            disk.make_folders(home.state_dir)
            with suppress(FileNotFoundError):  # It is about the installed Hermes, and only saves asking that again.
                disk.replace_file(home.state_dir / defaults.FILE, (session.folder / defaults.FILE).read_bytes())
            with Session(home, settings=settings) as rebuilding:
                restored = restore_in(rebuilding, joining)
                rebuilt = observe(rebuilding, rebuilding.last_seen())
        # The home is looked at last, so that what the fleet sends meanwhile shows as still to arrive.
        live = with_refusals(look_now(session))
        yield Drill(home, restored, rebuilt, live, shortfall(live.given, live.plan, rebuilt, restored.report.notes))
