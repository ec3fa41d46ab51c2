"""After every apply, keeps what waits within the agent's reach: in the list that the plugin reads, and in a skill.

Both are derived from the base and the repo, so they have no base, journal or undo data of their own: whatever
happens to them, the next run makes them again. A file that is right already is not touched.
"""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from replicator.catalog import profile_of
from replicator.engine.apply import FATAL
from replicator.engine.session import Session
from replicator.engine.waiting_units import waiting_after
from replicator.exclusions import is_excluded
from replicator.live import generated_skill
from replicator.live.waiting import Waiting, load_waiting, save_waiting
from replicator.plan.model import Given, Plan
from replicator.plan.notes import Note, held_whole
from replicator.strategies.blobs import enclosing
from replicator.strategies.memory.skill import MANIFEST, NAME, NOTES_NAME, Entry, is_signed, pages_of
from replicator.strategies.model import Mode, Unreadable, Why
from replicator.strategies.skills.names import declared_name
from replicator.system.words import counted


@dataclass
class Reach:
    messages: list[str] = field(default_factory=list)
    again: bool = False
    """Another pass has work: the agent's notes to send, or a person's skill to put where ours stood."""
    held: list[Note] = field(default_factory=list)
    """No stamp need show that an obstacle has gone, so a run with any of these is never repeated as idle."""


def keep_within_reach(session: Session, given: Given, plan: Plan) -> Reach:
    reach = Reach()
    if session.dry_run or given.mode is Mode.ADD:
        return reach  # A run that only adds looks at a backup, and not at the repo.
    last = load_waiting(session.folder)
    waiting = waiting_after(session, given, plan, last) if given.mode.receives else last
    reach.messages += _newly_withheld(waiting, last)
    folders, seen = {}, set()
    for profile in sorted({*given.scan.profiles, *last.folders, *(profile_of(each.path) for each in waiting.entries)}):
        skills = _Skills(given, plan, profile, last.folders.get(profile, ""), reach)
        entries = waiting.shown_in(profile) if session.settings.memory_skill else []
        # Profiles that share one folder of skills through a link would write over each other, so the first has it.
        if (real := os.path.realpath(f"{given.scan.root}/{skills.top}")) not in seen:
            seen.add(real)
            folders[profile] = skills.refresh(entries)
    waiting = waiting._replace(folders={profile: folder for profile, folder in folders.items() if folder})
    if waiting != last:
        save_waiting(session.folder, waiting)
    return reach


def _newly_withheld(waiting: Waiting, last: Waiting) -> Iterator[str]:
    told = {(entry.path, entry.unit) for entry in last.entries if entry.withheld}
    new = (entry for entry in waiting.entries if entry.withheld and (entry.path, entry.unit) not in told)
    for (path, why), number in Counter((entry.path, entry.withheld) for entry in new).items():
        yield f"{path}: the agent is not shown {counted(number, 'entry that waits', 'entries that wait')}: {why}."


class _Skills:
    """The skills of one profile, among which the generated one stands."""

    def __init__(self, given: Given, plan: Plan, profile: str, last_folder: str, reach: Reach) -> None:
        self._given, self._plan, self._profile, self._reach = given, plan, profile, reach
        self._root, self._last_folder = Path(given.scan.root), last_folder
        self.top = f"{profile}skills"

    def refresh(self, entries: list[Entry]) -> str:
        """Returns the folder of the generated skill. Empty if there is none."""
        try:
            return self._refresh(entries)
        except OSError as error:
            if error.errno in FATAL:
                raise
            why = Why(f"the skill for the entries that wait cannot be written ({error.strerror})")
            self._reach.held.append(held_whole(self._last_folder or f"{self.top}/{NAME}", why))
            return self._last_folder

    def _refresh(self, entries: list[Entry]) -> str:
        copies = self._copies()
        if not (self._given.mode.receives or any(generated_skill.has_additions(self._root / copy) for copy in copies)):
            # A push leaves the home alone, unless it would leave behind what the agent wrote, as before a deploy.
            self._watch(*copies)
            return self._last_folder
        folder = self._folder(copies) if entries else ""
        # The others were archived, moved, or copied with a profile; or they are no longer needed.
        for copy in (copy for copy in copies if copy != folder):
            if self._is_committed(copy):
                self._rewrite(copy, [])  # If it were removed, the repo's would arrive again.
            else:
                self._rewrite(copy, None)
                self._reach.again |= self._is_in_repo(copy)
        if folder:
            self._rewrite(folder, entries)
        if folder and folder not in copies:
            self._reach.messages.append(
                f"The agent can read the entries that wait in the skill {folder}. Restart a running Hermes to list it."
            )
        return folder

    def _rewrite(self, folder: str, entries: list[Entry] | None) -> None:
        pages = {} if entries is None else pages_of(folder.rpartition("/")[2], entries)
        notes = f"{self.top}/{NOTES_NAME}"
        done = generated_skill.rewrite(self._root / folder, pages, self._root / notes)
        if done.kept:
            self._reach.messages.append(f"What was written into {folder} is now in the skill {notes}.")
        self._reach.again |= done.kept or done.interrupted
        self._watch(folder)

    def _watch(self, *folders: str) -> None:
        """The scan does not look inside them, and the idle path must."""
        for folder in folders:
            self._given.scan.consulted |= set(map(str, generated_skill.everything_in(self._root / folder)))

    def _copies(self) -> list[str]:
        """The generated skills that are there now. The scan ignores each, but may not have looked."""
        scan = self._given.scan
        candidates = {*(scan.ignored & scan.stamps.keys()), self._last_folder}
        folders = sorted(path for path in candidates if path.startswith(f"{self.top}/") and not is_excluded(path))
        for folder in folders:
            scan.consulted |= {str(self._root / folder / name) for name in (generated_skill.MARKER, MANIFEST)}
        return [folder for folder in folders if generated_skill.is_generated(self._root / folder)]

    def _folder(self, copies: list[str]) -> str:
        """Where the skill is to stand. It keeps its name for as long as no skill of the user's has that."""
        given, usual = self._given, f"{self.top}/{NAME}"
        place = given.catalog.place(f"{usual}/{MANIFEST}")
        is_deleted_profile = self._profile in given.scan.hollow and not self._receives_anything()
        if place is None or is_deleted_profile:
            return ""
        if not given.wants(place) or enclosing(usual, given.scan.held):
            # Without a scan of the skills, nothing shows which names are free.
            return self._last_folder if self._last_folder in copies else ""
        if self._is_lost():
            return ""
        taken = self._names()
        names = (NAME if number == 1 else f"{NAME}-{number}" for number in count(1))
        if self._last_folder in copies and self._is_free(self._last_folder, copies, taken):
            return self._last_folder
        return next(folder for name in names if self._is_free(folder := f"{self.top}/{name}", copies, taken))

    def _receives_anything(self) -> bool:
        return any(write.path.startswith(self._profile) for write in self._plan.writes)

    def _is_lost(self) -> bool:
        """A missing folder comes back with a sync. If we made it anew, its absent files would pass for deletions."""
        if (self._root / self.top).is_dir():
            return False
        had_files = any(path.startswith(f"{self.top}/") for path in self._given.state.files)
        return had_files or not (self._root / self._profile).is_dir()

    def _is_free(self, folder: str, copies: list[str], taken: set[str]) -> bool:
        if folder.rpartition("/")[2] in taken or (self._is_in_repo(folder) and not self._is_committed(folder)):
            return False
        return folder in copies or generated_skill.is_vacant(self._root / folder)

    def _names(self) -> set[str]:
        """Of the user's skills. Hermes opens neither of two that share a name, whether declared or of the folder."""
        scan = self._given.scan
        arrived = (write.path for write in self._plan.writes if write.entry)
        stock = (path for files in scan.stock.values() for path in files)
        names = set()
        for path in (*scan.files, *stock, *arrived):
            is_manifest = path.endswith(f"/{MANIFEST}") and path.startswith(f"{self.top}/")
            head = generated_skill.head_of(self._root / path) if is_manifest and "/.archive/" not in path else b""
            if head and not is_signed(head):
                names |= {path.split("/")[-2], declared_name(head)}
        return names

    def _is_in_repo(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self._given.view.files)

    def _is_committed(self, folder: str) -> bool:
        """Whether a person has put a generated skill into the repo by hand."""
        with suppress(Unreadable):
            return is_signed(self._given.view.read(f"{folder}/{MANIFEST}") or b"")
        return False
