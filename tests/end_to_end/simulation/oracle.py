"""Judges a history by its words alone. It imports nothing of the product, and merges nothing.

A mark is a word at a path. A subject is what a deletion and an edit can collide on: a skill, a job, a key or a file.
"""

import json
import re
from collections import Counter

from end_to_end.simulation.edits import ARCHIVE, FREE_FORM, WORD
from support.fleet import JOBS, MEMORY


def words(files):
    return set(_copies(files))


def _copies(files):
    return Counter(WORD.findall("\n".join(files.values())))


def marks(files):
    return {(path, word) for path, text in files.items() for word in WORD.findall(text)}


def is_own(path):
    return path.startswith(("hooks/", ARCHIVE))


def shared_in(tip):
    return {path: text for path, text in tip.items() if not path.startswith("instances/")}


def saved_for(name, tip):
    return words({path: text for path, text in tip.items() if path.startswith(f"instances/{name}/")})


def jobs(files):
    return json.loads(files[JOBS])["jobs"] if JOBS in files else []


def subjects(files):
    """The subject of each word."""
    found = {}
    for path, word in marks(files):
        skill = re.match(r"skills/(?:filed/|\.archive/)?(\w+)/", path)
        found[word] = f"skill {skill[1]}" if skill else word if path == MEMORY else path
    found |= {word: key for key, word in re.findall(r"(key_\w): (\w+)", files.get("config.yaml", ""))}
    return found | {job["prompt"]: f"job {job['id']}" for job in jobs(files)}


class Oracle:
    def __init__(self, first):
        self.subject = subjects(first)
        self.owed = set(self.subject)
        """Words that nobody knowingly replaced."""
        self.saved = set(self.subject)
        """Words that have been in the repo."""
        self.seen, self.received = {}, {}
        self.heirs = set()
        """Homes to which a job was moved, which brings it back there even if their copy was deleted."""
        self.unsure = {}
        """By home: files that a killed run wrote. If one goes before the next run, nothing shows that it arrived."""
        self.undoing = set()
        """Homes whose undo is under way or was killed. Finishing it puts back again what it had put back."""
        self.deleted = {}
        """By mark: who deleted it."""
        self.changes = []
        """Each word that came into, or left (with who removed it), a subject that was there before and after."""
        self.removals = []
        """Each whole file, key or job that was removed: its subject, and all that its remover had seen."""

    def saw(self, who, files):
        self.seen.setdefault(who, set()).update(words(files))

    def edited(self, who, before, after, tip):
        self.saw(who, before)
        old, new = subjects(before), subjects(after)
        self.subject |= new
        self.owed = (self.owed | (new.keys() - old.keys())) - (_copies(before) - _copies(after)).keys()
        changes = [(new[word], word) for word in new.keys() - old.keys() if new[word] in old.values()]
        changes += [(old[word], (who, word)) for word in old.keys() - new.keys() if old[word] in new.values()]
        self.changes += changes
        # An instance has one saved side of a subject. Writing the subject anew, before a restore has put that side
        # back, replaces it.
        written = {new[word] for word in new.keys() - old.keys()}
        self.owed -= {word for word in saved_for(who, tip) - old.keys() if self.subject[word] in written}
        known = self.seen[who] | self._removals_known_to(who, old)
        for mark in marks(after) - marks(before):
            self.deleted.pop(mark, None)
            if mark[1] in old:  # A move, which meets a deletion as an edit does.
                self.removals.append((old[mark[1]], None))
        for path, word in marks(before) - marks(after):
            self.deleted.setdefault((path, word), set()).add(who)
            if path not in after and path in self.unsure.get(who, ()):
                self.removals.append((old[word], None))
            elif path not in after or path == FREE_FORM or old[word] not in new.values():
                self.removals.append((old[word], known))
        self.saw(who, after)
        if who in self.undoing:
            self.deleted = {mark: by for mark, by in self.deleted.items() if who not in by}

    def chose(self, taken, displaced):
        self.owed -= displaced - taken
        self.deleted = {mark: who for mark, who in self.deleted.items() if mark[1] not in taken}

    def gave_up(self, who, unsaved, tip):
        """A wipe or a restore: what the repo had not been told is gone, deletions included."""
        self.owed -= unsaved - self.saved
        there = words(tip)
        self.deleted = {mark: by for mark, by in self.deleted.items() if not (who in by and mark[1] in there)}

    def allowed_deletes(self, who, files, tip):
        """This also gives up the own files that are saved for the home, and that it lacks."""
        saved = {path.removeprefix(f"instances/{who}/"): text for path, text in tip.items()}
        self.owed -= words({path: text for path, text in saved.items() if is_own(path) and path not in files})

    def arrived(self, who, news):
        self.received.setdefault(who, set()).update(news)

    def undid(self, who, tip):
        """Undoing a restore or a choice gives up the own values that it brought, or was about to bring."""
        self.undoing.add(who)
        held = self.seen.get(who, set()) - self.received.get(who, set())
        self.owed -= (saved_for(who, tip) - held) | (self.received.get(who, set()) - words(shared_in(tip)))
        self.deleted = {mark: by for mark, by in self.deleted.items() if who not in by}

    def check(self, homes, tip):
        """What must hold at every moment."""
        self.saved |= (anywhere := words(tip))
        for name, files in homes.items():
            anywhere |= words(files)
            back = [mark for mark in marks(files) if name in self.deleted.get(mark, ()) and self._is_final(mark)]
            back = [mark for mark in back if mark[0] != JOBS or name not in self.heirs]
            assert not back, f"a deletion returned to {name}: {back}"
            assert not any("<<<<<<<" in text for text in files.values()), f"conflict markers in {name}"
        assert self.owed <= anywhere, f"an edit was lost: {sorted(self.owed - anywhere)}"
        firing = Counter(job["id"] for files in homes.values() for job in jobs(files) if job["enabled"])
        assert max(firing.values(), default=0) <= 1, f"a job is enabled twice: {firing}"

    def check_at_rest(self, homes, tip, reported):
        """A home differs from the repo only at the paths that its last run `reported`, and deletions have spread."""
        shared = marks(shared_in(tip))
        for name, files in homes.items():
            apart = {mark for mark in marks(files) ^ shared if not is_own(mark[0]) and mark[0] not in reported[name]}
            assert not apart, f"{name} differs from the repo and does not say so: {sorted(apart)}"
        for mark in shared & self.deleted.keys():
            by = self.deleted[mark]
            by = by - self.heirs if mark[0] == JOBS else by
            excused = not self._is_final(mark) or all(mark[0] in reported.get(name, ()) for name in by)
            assert excused, f"a deletion by {sorted(by)} did not hold: {mark}"

    def _removals_known_to(self, who, present):
        """Its own, and those of others that reached it: the word left its home, and not by its own edit."""
        removed = {change for _, change in self.changes if isinstance(change, tuple)}
        left = self.seen[who] - present.keys() - {word for by, word in removed if by == who}
        return {(by, word) for by, word in removed if by == who or word in left}

    def _is_final(self, mark):
        """An edit beats a removal that was made without seeing it, and brings the whole subject back."""
        subject = self.subject[mark[1]]
        changes = {change for what, change in self.changes if what == subject}
        return not any(what == subject and (seen is None or changes - seen) for what, seen in self.removals)
