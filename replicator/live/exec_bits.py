"""On a disk that keeps no exec bit, a file has the one that the fleet gave it.

On exFAT, CIFS, WSL's drives and Android, either every file looks executable or none does, and `chmod` changes nothing.
The disk is tried only when a file's bit would be news to the fleet.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from replicator.live.model import Scan
from replicator.strategies.blobs import PLAIN, blob_of, differing, is_file, mode_of
from replicator.system import disk, dry_run
from replicator.system.epoch import epoch
from replicator.system.hashes import Hashes

_PROBE = f"{disk.TEMP_PREFIX}mode"


class ExecBits:
    def __init__(self, scan: Scan, known: Sequence[Mapping[str, str]], state_dir: Path, hashes: Hashes) -> None:
        """`known` has the files that the fleet knows: the base first, and then the repo's."""
        self._scan, self._known, self._state_dir, self._hashes = scan, known, state_dir, hashes
        self._by_folder: dict[str, bool] = {}
        self._by_device: dict[int, bool] = {}

    def correct(self) -> None:
        """Give each scanned file on such a disk the fleet's bit."""
        files = self._scan.files
        for path in differing(files, self._known[0]) & files.keys():
            entry = files[path]
            self._correct(files, path, self._mode_in_fleet(path, entry) or self._mode_before_move(path, entry))
        for stock in self._scan.stock.values():
            for path, entry in stock.items():
                if mode := self._mode_in_fleet(path, entry):
                    self._correct(stock, path, mode)

    def _correct(self, files: dict[str, str], path: str, mode: str) -> None:
        if mode != mode_of(files[path]) and not self._is_kept_in(path.rpartition("/")[0]):
            files[path] = f"{mode} {blob_of(files[path])}"

    def _mode_in_fleet(self, path: str, entry: str) -> str | None:
        versions = [tree[path] for tree in self._known if path in tree and is_file(tree[path])]
        same_content = [version for version in versions if blob_of(version) == blob_of(entry)]
        return mode_of((same_content or versions)[0]) if versions else None

    def _mode_before_move(self, path: str, entry: str) -> str:
        """A file that was moved is known by its content, or by its name if it was edited too."""
        return self._gone.get(blob_of(entry)) or self._gone.get(os.path.basename(path), PLAIN)

    @cached_property
    def _gone(self) -> dict[str, str]:
        """The modes of the base's files that the home no longer has, by blob id and by name."""
        base = self._known[0]
        paths = sorted(base.keys() - self._scan.files.keys())
        return {key: mode_of(base[path]) for path in paths for key in (blob_of(base[path]), os.path.basename(path))}

    def _is_kept_in(self, folder: str) -> bool:
        if self._scan.windows:
            return False
        if folder not in self._by_folder:
            self._by_folder[folder] = True  # A disk that cannot be tried is believed.
            with suppress(OSError):
                device = os.stat(location := self._scan.at(folder)).st_dev
                if device not in self._by_device:
                    self._by_device[device] = self._try_disk(location, device)
                self._by_folder[folder] = self._by_device[device]
        return self._by_folder[folder]

    def _try_disk(self, folder: str, device: int) -> bool:
        if device == self._state_dir.stat().st_dev:
            dry_run.allow(self._state_dir / _PROBE)
            return _keeps_exec_bit(str(self._state_dir))
        # The tree is a mount of its own. A try changes its folder, so a "no" is kept, or no run would be idle.
        name, mount = f"\0no exec bit on {device}", (epoch(), os.stat(folder).st_mode)
        if self._hashes.get(name, mount):
            return False
        is_kept = dry_run.drops(folder) or _keeps_exec_bit(folder)
        if not is_kept:
            self._hashes.put(name, mount, True)
        return is_kept


def _keeps_exec_bit(folder: str) -> bool:
    probe = os.path.join(folder, _PROBE)
    disk.remove(probe)
    try:
        disk.write_new(probe, b"", 0o600, flush=False)
        before = os.stat(probe).st_mode
        disk.set_mode(probe, 0o700)
        return bool(os.stat(probe).st_mode & ~before & 0o100)
    finally:
        disk.remove(probe)
