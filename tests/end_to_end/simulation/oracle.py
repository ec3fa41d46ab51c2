"""Judges a history by its words alone. It imports nothing of the product, and merges nothing.

A mark is a word at a path. A subject is what a deletion and an edit can collide on: a skill, a job, a key or a file.
"""

import json
import re
from collections import Counter
from functools import lru_cache

from end_to_end.simulation.databases import FACTS
from end_to_end.simulation.edits import ARCHIVE, FREE_FORM, WORD
from support.fleet import JOBS, MEMORY


@lru_cache(maxsize=4096)
def _words_in(text):
    return WORD.findall(text)


def words(files):
    return {word for text in files.values() for word in _words_in(text)}


def _copies(files):
    """The second name of a folder is no copy: its words stay wanted under the first."""
    return Counter(word for path, text in files.items() if "/alias" not in path for word in _words_in(text))


def marks(files):
    return {(path, word) for path, text in files.items() for word in _words_in(text)}


def is_own(path):
    return path.startswith("hooks/") or ARCHIVE in path


def is_damaged(path, text):
    return "\0" in text or (path == JOBS and not text)


def covers(reported, path):
    """Whether the path is one of those reported, or lies in one."""
    return any(f"{path}/".startswith(f"{folder}/") for folder in reported)


def shared_in(tip):
    return {path: text for path, text in tip.items() if not path.startswith("instances/")}


def saved_for(name, tip):
    return words({path: text for path, text in tip.items() if path.startswith(f"instances/{name}/")})


def jobs(files):
    return json.loads(files[JOBS])["jobs"] if files.get(JOBS, "").strip("\0") else []


def subjects(files):
    """The subject of each word."""
    found = {}
    for path, word in sorted(marks(files)):
        if skill := re.match(r"(.*)skills/(?:filed/|mine/|team/|\.archive/)?(\w+)(?:-2)?/", path):
            found[word] = f"skill {skill[1]}{skill[2]}"
        else:
            found[word] = word if path.endswith((MEMORY, FACTS)) else path
    found |= {word: key for key, word in re.findall(r"(key_\w): (\w+)", files.get("config.yaml", ""))}
    return found | {job["prompt"]: f"job {job['id']}" for job in jobs(files)}


def _names(files):
    """What each skill is called. To change that is the one edit of a skill that writes no word."""
    called = ((path, re.search(r"(?m)^name: .*", text)) for path, text in files.items() if path.endswith("/SKILL.md"))
    return {path: line[0] for path, line in called if line}


def _touched(before, after, subject):
    touched = {subject[word] for _, word in marks(before) ^ marks(after)}
    # Free-form memory can have a word twice, and then an edit may change no mark.
    return touched | {FREE_FORM} if before.get(FREE_FORM) != after.get(FREE_FORM) else touched


class Oracle:
    def __init__(self, first):
        self.subject = subjects(first)
        self.owed = set(self.subject)
        """Words that nobody knowingly replaced."""
        self.saved = set(self.subject)
        """Words that have been in the repo."""
        self.prompts = {job["prompt"] for job in jobs(first)}
        """Those that the repo's shared jobs have had."""
        self.seen, self.received = {}, {}
        self.heirs = set()
        """Homes to which a job was moved, which brings it back there even if their copy was deleted."""
        self.unsure = {}
        """By home: what a killed run wrote. If a file or fact goes before the next run, nothing shows that it came."""
        self.undoing = set()
        """Homes whose undo is under way or was killed. Finishing it puts back again what it had put back."""
        self.deleted = {}
        """By mark: who deleted it."""
        self.changes = []
        """Each word that came into, or left (with who removed it), a subject that was there before and after."""
        self.removals = []
        """Each whole file, key or job that was removed: all that its remover had seen, and the words it has had."""
        self.removed = set()
        """Marks that somebody knowingly removed, at any time."""
        self.shelved = set()
        """Words that somebody archived. A skill that is then written anew replaces them, wherever it has moved."""
        self.dead = set()
        """Removed words that have left the repo and every home, so that no merge has a reason to bring them back."""

    def saw(self, who, files):
        self.seen.setdefault(who, set()).update(words(files), _names(files).values())

    def edited(self, who, before, after, tip):
        self.saw(who, before)
        old, new = subjects(before), subjects(after)
        self.subject |= new
        self._note_words(who, old, new, tip)
        was, now = _names(before), _names(after)
        renamed = {path for path in was.keys() & now.keys() if was[path] != now[path]}
        self.changes += {(new[word], now[path]) for path, word in marks(after) if path in renamed}
        self.owed -= (_copies(before) - _copies(after)).keys()
        self.dead -= {word for word in new if new[word] in _touched(before, after, old | new)}
        self._note_marks(who, before, after, old, new, tip)
        self.saw(who, after)
        if who in self.undoing:
            self.deleted = {mark: by for mark, by in self.deleted.items() if who not in by}

    def meant(self, who, before, after, tip):
        """An accident is an edit after all. Its old words are not owed again: their removal may still be on its way."""
        owed = set(self.owed)
        self.edited(who, before, after, tip)
        self.owed &= owed

    def on_their_way(self, old_words):
        """A person is about to send these again. That adds them anew, whoever has deleted a copy of its own."""
        self.deleted = {mark: by for mark, by in self.deleted.items() if mark[1] not in old_words}

    def _note_words(self, who, old, new, tip):
        added = new.keys() - old.keys()
        self.owed |= added
        # To a home that saw neither step, a skill that was deleted and written anew has been edited.
        rewritten = {self.subject[word] for path, word in self.removed if path.endswith("/SKILL.md")}
        self.changes += [(new[word], word) for word in added if new[word] in {*old.values(), *rewritten}]
        self.changes += [(old[word], (who, word)) for word in old.keys() - new.keys() if old[word] in new.values()]
        # An instance has one saved side of a subject. Writing the subject anew, before a restore has put that side
        # back, replaces it.
        written = {new[word] for word in added}
        self.owed -= {word for word in saved_for(who, tip) - old.keys() if self.subject[word] in written}

    def _note_marks(self, who, before, after, old, new, tip):
        known = self.seen[who] | self._removals_known_to(who, old, tip)
        self.removed |= marks(before) - marks(after)
        for path, word in marks(after) - marks(before):
            self.deleted.pop((path, word), None)
            if ARCHIVE in path:
                self.shelved.add(word)
            if word in old:  # A move, which meets a deletion as an edit does.
                self._note_removal(old[word], None)
        for path, word in marks(before) - marks(after):
            self.deleted.setdefault((path, word), set()).add(who)
            if (path not in after or path.endswith(FACTS)) and path in self.unsure.get(who, ()):
                self._note_removal(old[word], None)
            elif path not in after or path == FREE_FORM or old[word] not in new.values():
                self._note_removal(old[word], known)

    def chose(self, taken, displaced):
        self.owed -= displaced - taken
        self.dead -= taken
        self.deleted = {mark: who for mark, who in self.deleted.items() if mark[1] not in taken}

    def unsaved(self, files, tip):
        """A choice drops these saved files. What the home has moved out of them is still owed, but no longer safe."""
        self.saved -= words(files) - words(shared_in(tip))

    def gave_up(self, who, unsaved, tip):
        """A wipe or a restore: what the repo had not been told is gone, deletions included."""
        self.owed -= unsaved - self.saved
        there = words(tip)
        self.deleted = {mark: by for mark, by in self.deleted.items() if not (who in by and mark[1] in there)}

    def lost_left_out(self, files, exclusion, tip):
        """A wipe takes the only copy of what a home had moved to a path that it leaves out."""
        self.owed -= {word for path, word in marks(files) if exclusion.leaves_out(path)} - words(tip)

    def looks_again(self, who, exclusion, tip):
        """What a home lost while it was left out was never looked at. That is no deletion, and comes back."""
        there = words(tip)
        for (path, word), by in list(self.deleted.items()):
            if who in by and word in there and exclusion.leaves_out(path):
                by.remove(who)
                if not by:
                    del self.deleted[path, word]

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

    def check_run(self, name, before, after, exclusion, *, takes_back, by_person):
        """What one run may do to its home and to the repo. `before` and `after` each have the home and the tip."""
        (old_home, old_tip), (home, tip) = before, after
        # An edit that follows a skill to its new place has left the old one, though its mover never saw it.
        before, after = marks(shared_in(old_tip)), marks(shared_in(tip))
        followed = {word for path, word in after - before if "skills/" in path}
        self.removed |= {(path, word) for path, word in before - after if word in followed}
        self._check_kept("the repo", shared_in(old_tip), shared_in(tip))
        if not (takes_back or by_person):
            # A skill that the fleet has moved leaves a home which does not sync its new place.
            elsewhere = {path: text for path, text in shared_in(tip).items() if exclusion.leaves_out(path)}
            self._check_kept(name, old_home, elsewhere | home)
        returned = self.dead & (words(shared_in(tip)) - words(shared_in(old_tip)))
        assert not returned, f"a deletion returned to the repo: {sorted(returned)}"
        if takes_back:
            return
        returned = self.dead & (words(home) - words(old_home) - saved_for(name, old_tip))
        assert not returned, f"a deletion returned to {name}: {sorted(returned)}"
        back = [mark for mark in marks(home) - marks(old_home) if name in self.deleted.get(mark, ())]
        back = [mark for mark in back if self._is_final(mark) and (mark[0] != JOBS or name not in self.heirs)]
        assert not back, f"a deletion returned to {name}: {sorted(back)}"

    def check_skills(self, where, before, after, source):
        """No file of a skill arrives without the SKILL.md that it has at its `source`."""
        for path in after.keys() - before.keys():
            if folder := re.match(r".*skills/(?:filed/|mine/|team/)?[\w-]+/", path):
                manifest = f"{folder[0]}SKILL.md"
                assert manifest in after or manifest not in source, f"half a skill arrived in {where}: {path}"

    def check_left_out(self, where, before, after, exclusion):
        touched = sorted(mark for mark in marks(before) ^ marks(after) if exclusion.leaves_out(mark[0]))
        assert not touched, f"what is left out changed in {where}: {touched}"

    def check(self, homes, tip, struck, brought):
        """What must hold at every moment. By home: the paths that an accident `struck`, and the words it `brought`."""
        self.saved |= (anywhere := words(tip))
        self.prompts |= {job["prompt"] for job in jobs(tip)}
        alive = set(anywhere)
        for name, files in {**homes, "the repo": tip}.items():
            anywhere |= words(files)
            assert not any("<<<<<<<" in text for text in files.values()), f"conflict markers in {name}"
            alive |= words(files) - brought.get(name, set())
            damaged = {path for path, text in files.items() if is_damaged(path, text)} - struck.get(name, set())
            assert not damaged, f"damage spread to {name}: {sorted(damaged)}"
        assert self.owed <= anywhere, f"an edit was lost: {sorted(self.owed - anywhere)}"
        self.dead |= {word for _, word in self.removed} - alive
        firing = Counter(job["id"] for files in homes.values() for job in jobs(files) if job["enabled"])
        assert max(firing.values(), default=0) <= 1, f"a job is enabled twice: {firing}"

    def check_mended(self, name, files):
        """`files` are those that an accident had changed."""
        old = self.dead & words(files)
        assert not old, f"a deletion returned to {name}, and outlasts its mending: {sorted(old)}"

    def _check_kept(self, where, before, after):
        left = (words(before) - words(after)) & self.owed
        lost = sorted(mark for mark in marks(before) - self.removed if mark[1] in left and not self._is_shelved(mark))
        assert not lost, f"what nobody removed left {where}: {lost}"

    def unreported(self, files, tip, reported):
        """The marks in which a home differs from the repo without saying so.

        A copy of a job keeps its definition. One that does not fire, and is as the repo once had it, needs nobody.
        """
        latest = {job["id"]: job["prompt"] for job in jobs(tip)}
        copies = (job for job in jobs(files) if "copy_of" in json.dumps(job) and not job["enabled"])
        behind = [job for job in copies if job["id"] in latest and job["prompt"] in self.prompts]
        excused = {(JOBS, word) for job in behind for word in (job["prompt"], latest[job["id"]])}
        apart = (marks(files) ^ marks(shared_in(tip))) - excused
        return {mark for mark in apart if not is_own(mark[0]) and not covers(reported, mark[0])}

    def check_at_rest(self, homes, tip, reported):
        """A home differs from the repo only at the paths that its last run `reported`, and deletions have spread."""
        shared = marks(shared_in(tip))
        for name, files in homes.items():
            apart = self.unreported(files, tip, reported[name])
            assert not apart, f"{name} differs from the repo and does not say so: {sorted(apart)}"
        for mark in shared & self.deleted.keys():
            by = self.deleted[mark]
            by = by - self.heirs if mark[0] == JOBS else by
            excused = not self._is_final(mark) or all(covers(reported.get(name, ()), mark[0]) for name in by)
            assert excused, f"a deletion by {sorted(by)} did not hold: {mark}"

    def _is_shelved(self, mark):
        return mark[1] in self.shelved and ARCHIVE not in mark[0]

    def _note_removal(self, subject, seen):
        self.removals.append((seen, {word for word, its in self.subject.items() if its == subject}))

    def _removals_known_to(self, who, present, tip):
        """Its own, and those of others that reached it: the word left its home, and not by its own edit."""
        removed = {change for _, change in self.changes if isinstance(change, tuple)}
        left = self.seen[who] - present.keys() - {word for by, word in removed if by == who}
        # Where two removed one word, the edit of one who still keeps that subject apart has reached nobody.
        twice = {word for word, count in Counter(word for _, word in removed).items() if count > 1}
        apart = {(by, self.subject[word]) for by in {by for by, _ in removed} for word in saved_for(by, tip)}
        unsent = {(by, word) for by, word in removed if word in twice and (by, self.subject[word]) in apart}
        return {(by, word) for by, word in removed if by == who or (word in left and (by, word) not in unsent)}

    def _is_final(self, mark):
        """An edit beats a removal that was made without seeing it, and brings the whole subject back."""
        subject = self.subject[mark[1]]
        changes = {change for what, change in self.changes if what == subject}
        return not any(mark[1] in had and (seen is None or changes - seen) for seen, had in self.removals)
