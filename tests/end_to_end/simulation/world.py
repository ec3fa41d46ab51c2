"""A fleet on real folders, the things that can happen to it, and the oracle's check after each."""

import os
import re
import shutil
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from itertools import count

from end_to_end.simulation import edits, exclusions
from end_to_end.simulation.databases import FACTS, as_text
from end_to_end.simulation.oracle import Oracle, covers, is_damaged, is_own, marks, shared_in, subjects, words
from end_to_end.simulation.remote import EncryptedRemote, Remote
from end_to_end.simulation.skill_lives import Names, stock_subjects
from end_to_end.simulation.stage import GENERATED, NAMES, STATE, difference, read_home, write_home
from replicator.engine.observe import observe
from replicator.engine.session import Session
from replicator.engine.undo_log import past_runs
from replicator.git.store import Store
from replicator.home import Home
from replicator.live.scan import load_catalog
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join, settings_for
from replicator.operations.restore import restore
from replicator.operations.sync import sync
from replicator.operations.undo import undo
from replicator.plan.request import Request
from replicator.settings.file import load_settings
from replicator.strategies.cron import handover
from replicator.strategies.model import Choice, Mode
from replicator.strategies.registry import strategy_named
from replicator.system.errors import RemoteError
from support.fleet import JOBS, MEMORY
from support.interrupting import Killed, dying_at, replaced, watching


def _as_copied(files):
    return {path: text for path, text in files.items() if not is_own(path)}


def _with(files, before, after):
    """`files` with the words that an edit added and removed, whatever a run had done to them before it."""
    edited = dict(files)
    for path in difference(before, after):
        old, new = (words({path: side.get(path, "")}) for side in (before, after))
        edited[path] = " ".join(sorted((words({path: files.get(path, "")}) | (new - old)) - (old - new)))
        if path not in after:
            del edited[path]
    return edited


def _without_words(files, unwanted):
    def unless_unwanted(found):
        return "" if found[0] in unwanted else found[0]

    return {path: edits.WORD.sub(unless_unwanted, text) for path, text in files.items()}


def _does_away_with(struck, before, after):
    """Whether an edit deletes or archives a struck file, or writes over all the damage in one."""
    arrived = {after[path] for path in after.keys() - before.keys() if not is_own(path)}
    for path in struck & before.keys():
        if path not in after and before[path] not in arrived:
            return True
        if path in after and is_damaged(path, before[path]) and not is_damaged(path, after[path]):
            return True
    return False


class World:
    def __init__(self, stage, size, kinds):
        stage.set(size, kinds)
        self.folder, self.names, self.kinds = stage.folder, NAMES[:size], kinds
        remote = EncryptedRemote if stage.encrypted else Remote
        self.remote, self.oracle = remote(self.folder / "remote.git"), Oracle(edits.first_files(kinds))
        self.homes = {name: read_home(self.folder / name) for name in self.names}
        self.remote.look()
        self.story, self._numbers, self._rebuilding = [], count(100), set()
        self.tally, self.skill_names = Counter(), Names()
        self.struck = {}
        """By home: the paths that an accident changed, until a person has mended it."""
        self.brought = {}
        """By home: the old words that came with an accident, unless a person is going to let it through."""
        self.meant = {}
        """The same for the homes whose person will. Until then the accident is an edit that is not sent."""
        self._unheard = {}
        """By home, until its next sync: old words of its own accident that a person has since sent from elsewhere."""
        self.pasts = [_as_copied(self.homes["a"])]
        """The shared files of homes at moments when they equalled the repo: what an old copy has."""
        self.mendings = set()
        """The runs that mended an accident. To undo one would be to ask for the accident."""
        self.snapshots, self.writers = {}, {}
        self.put_back = {}
        """By home, until its next run: the words that a snapshot brought back. That run may take them away again."""
        self._reports = {}
        """By home: the report of its last run, if that was a whole sync and nothing has changed since."""
        self._running_from = {}
        """By home, while it runs: its files as they would be without the run."""
        self._versions = {path: [words({path: text})] for path, text in self.remote.files.items()}

    def close(self):
        for name in self.names:
            self.close_writer(name)
        self.remote.close()

    def close_writer(self, name):
        if name in self.writers:
            self.story.append(f"{name}: the writer ends")
            self.writers.pop(name).close()

    def word(self):
        return f"w{next(self._numbers)}w"

    def edit(self, name, dice):
        before = read_home(self.folder / name) if name in self._running_from else self.homes[name]
        kind, struck = dice.choice(self.kinds), self.struck.get(name, set())
        if kind is edits.cron and is_damaged(JOBS, before.get(JOBS, "{}")):
            return  # Hermes refuses to work on jobs that it cannot read.
        kind(after := dict(before), dice, self.word)
        if _does_away_with(struck, before, after):
            return  # Nothing would say whether the fleet's version, which the agent has not seen, is to go too.
        if struck & (before.keys() - after.keys()):
            struck.update(difference(before, after))  # The accident moves along.
        self.tally[f"edit: {kind.__name__}"] += 1
        self.tally["edits before a mending"] += name in self.struck
        still_dead = self.oracle.dead & self.brought.get(name, set())
        with self.editing(name, before):
            write_home(self.folder / name, difference(before, after))
        self.oracle.dead |= still_dead  # The agent did not choose the old words beside which it wrote.

    def change(self, name, changes, owed=True):
        """A given edit. One that is not `owed` is made on a machine that may be scrapped with it."""
        with self.editing(name):
            write_home(self.folder / name, changes)
        if not owed:
            self.oracle.gave_up(name, words(changes), {})

    @contextmanager
    def editing(self, name, before=None):
        """Whatever happens to the home meanwhile is done knowingly."""
        before = before or read_home(self.folder / name)
        yield
        after = self.homes[name] = read_home(self.folder / name)
        if after != before:
            self._reports.pop(name, None)
        self.oracle.edited(name, before, after, self.remote.files)
        self.oracle.on_their_way(self._unheard.get(name, set()).union(*self.meant.values()))
        self._tell(f"{name} edits", before, after)
        if name in self._running_from:
            self._running_from[name] = _with(self._running_from[name], before, after)

    @contextmanager
    def accident(self, name, what):
        """Whatever happens to the home meanwhile, nobody meant. What it had not sent is gone, deletions included."""
        self.close_writer(name)
        self.story.append(f"{name}: {what}")
        yield
        before, self.homes[name] = self.homes[name], read_home(self.folder / name)
        self._reports.pop(name, None)
        self.oracle.gave_up(name, words(before) - words(self.homes[name]), self.remote.files)
        self._tell("    by accident", before, self.homes[name])

    def exclude(self, name, exclusion):
        file = self.folder / name / STATE / "settings.yaml"
        if name in self._rebuilding:
            self.restore(name)
        if exclusion.patterns or self._excludes(name):
            self.story.append(f"{name}: exclude {list(exclusion.patterns)}")
            self.oracle.looks_again(name, self._exclusion(name), self.remote.files)
            text = re.sub(r"(?m)^exclude:.*\n", "", file.read_text())
            file.write_text(text + exclusions.line_of(exclusion))
            self._reports.pop(name, None)

    def strike(self, name, paths, brought):
        self.struck[name], self.brought[name] = set(paths), brought

    def mended(self, name):
        del self.struck[name], self.brought[name]
        sent = self.meant.pop(name, set())
        for other, old_words in self.brought.items():
            self._unheard.setdefault(other, set()).update(sent & old_words)

    def settled(self, name):
        """Sync a home unless it just has. Returns whether it has then looked at all its files."""
        if self._excludes(name):
            return False
        if name not in self._reports:
            self.sync(name)
        return not self._excludes(name)

    def agreed(self, name):
        """The shared files of a settled home that are as in the repo, and of which it has nothing to report."""
        home, tip = self.homes[name], self.remote.files
        apart = {note.path for note in self._reports[name].notes if "api_key" not in note.unit}
        apart |= {path for path, _ in marks(home) ^ marks(tip)}
        apart.update(self._links(name))
        return [path for path in home if path in tip and not covers(apart, path)]

    def agrees_wholly(self, name):
        shared = {path for path in (*self.homes[name], *shared_in(self.remote.files)) if not is_own(path)}
        return shared - {"hermes-replicator.json"} <= set(self.agreed(name))

    def had_once(self, path, text):
        return self._versions.get(path, []).count(words({path: text})) == 1

    def last_run(self, name):
        """The one that an undo would take back."""
        return next((run.folder for run in past_runs(self.folder / name / STATE)), None)

    def has_links(self, name):
        return bool(self._links(name)) or name in self.writers

    def join(self, name):
        home, joining = Home(self.folder / name), Joining(str(self.remote.path), name)
        with Session(home, settings=settings_for(home, joining)) as session:
            join(session, joining)

    def commit_by_hand(self, name, dice):
        if (self.remote.path / "refs/heads/main.lock").exists():
            return False  # Git refuses until the next push of ours clears what a killed one left.
        not_text = (edits.cron, edits.hook, edits.fact, edits.database)
        before = shared_in(self.remote.files)
        dice.choice([kind for kind in self.kinds if kind not in not_text])(after := dict(before), dice, self.word)
        changes = difference(before, after)
        if not changes or any(is_own(path) or edits.SECRET in (text or "") for path, text in changes.items()):
            return False
        self.oracle.edited("hand", before, after, self.remote.files)
        self._tell("hand edits", before, after)
        self.remote.commit(changes)
        self._check()
        return True

    def sync(self, name, mode=Mode.SYNC, trouble=None, allow_deletes=False):
        if name in self._rebuilding:
            self.restore(name)
        if allow_deletes:
            self.oracle.allowed_deletes(name, self.homes[name], self.remote.files)
        report = None
        with self.running(name, mode + " --allow-deletes" * allow_deletes, trouble):
            report = sync(Home(self.folder / name), Request(mode, allow_deletes=allow_deletes))
            self.story += [
                f"    {note.standing} {note.address}: {note.reason}" for note in report.notes if note.unit != "api_key"
            ]
        if report and mode is Mode.SYNC and not trouble:
            self._reports[name] = report
            self._unheard.pop(name, None)
            if name not in self.struck and self.agrees_wholly(name):
                self.pasts.append(_as_copied(self.homes[name]))
        return report

    def resolve(self, name, dice, trouble):
        """Take one side of something on which a home stands apart from the repo."""
        if name in self._rebuilding or '"standings": {}' in self._state(name):
            return False
        side = dice.choice(["local", "remote"])
        with self.running(name, f"resolve --take {side}", trouble), self._session(name) as session:
            if choices := self._choices(session, side, dice):
                only = tuple(f"{path}#{unit}" if unit else path for path, unit in choices)
                sync_in(session, Request(choices=choices, only=frozenset(only)))
        return True

    def move_job(self, name, dice):
        """Ask for a job to be handed to another home."""

        def moved(view):
            strategy, context = strategy_named("cron"), session.context(view)
            units = dict(strategy.parse(view.read(JOBS), context))
            for unit in dice.sample(sorted(units), min(1, len(units))):
                units[unit] = handover.moved(units[unit], name)
            return {JOBS: strategy.render(units, None, context)}

        if name in self._rebuilding or edits.cron not in self.kinds:
            return False
        self.oracle.heirs.add(name)
        with self.running(name, "jobs move"), self._session(name) as session:
            session.publish(moved, "Move a job")
        return True

    def undo(self, name, trouble):
        last = self.last_run(name)
        if name in self._rebuilding or last is None or last in self.mendings:
            return False
        self.oracle.undid(name, self.remote.files)
        with self.running(name, "undo", trouble), self._session(name) as session:
            undo(session)
        return True

    def lose_folder(self, name, dice):
        """A component vanishes, which is no deletion."""
        path = self.folder / name / dice.choice(["skills", "scripts", "memories", "hooks", "cron"])
        if not path.exists() or self._excludes(name):
            return False
        self._wipe(name, path)
        return self.sync(name)

    def wipe(self, name):
        self.oracle.lost_left_out(self.homes[name], self._exclusion(name), self.remote.files)
        self._wipe(name, self.folder / name)
        self._rebuilding.add(name)
        self.snapshots.pop(name, None)

    def restore(self, name, trouble=None):
        files, tip = self.homes[name], self.remote.files
        replaceable = {path: text for path, text in files.items() if not path.endswith((MEMORY, FACTS))}
        known = {self.oracle.subject[word] for word in words(tip)} | stock_subjects(tip)
        # One that is cut short is finished against a later tip, which may know more.
        unsaved = {word for word, subject in subjects(replaceable).items() if subject in known or trouble}
        self.oracle.gave_up(name, unsaved, tip)
        with self.running(name, "restore", trouble):
            restore(Home(self.folder / name), Joining(str(self.remote.path), name))
        if (self.folder / name / ".replicator/settings.yaml").exists():
            self._rebuilding.discard(name)

    def come_to_rest(self):
        """Sync in turn until every home has had a run that changed nothing."""
        reported, quiet = {}, 0
        for name in self.names * 6:
            before = self.remote.tip, self._stamps(name)
            notes = self.sync(name).notes
            reported[name] = {note.path for note in notes}
            self._check_reach(name, notes)
            quiet = quiet + 1 if before == (self.remote.tip, self._stamps(name)) else 0
            if quiet == len(self.names):
                break
        assert quiet == len(self.names), "the fleet does not come to rest"
        self.oracle.check_at_rest(self.homes, self.remote.files, reported)
        self.skill_names.check_at_rest(self.homes, reported)
        self.remote.check_objects()

    def _check_reach(self, name, notes):
        """The generated skill has the memories that wait, and none that the repo has dropped."""
        if any(note.path == MEMORY and note.standing.needs_person and not note.unit for note in notes):
            return
        home = Home(self.folder / name)
        skill = read_home(home.root / "skills" / GENERATED)
        waiting = {note.unit: note.label for note in notes if note.path == MEMORY and note.hermes_words}
        shared = words({path: self.remote.files.get(path, "") for path in (MEMORY, edits.FREE_FORM)})
        assert words(skill) <= shared, f"{name}'s skill is out of date"
        if load_catalog(home, load_settings(home)).place(f"skills/{GENERATED}/SKILL.md"):
            assert words(waiting) <= words(skill), f"{name}'s agent cannot reach {sorted(words(waiting))}"

    def crash(self, name, dice):
        point = dice.randrange(dice.choice([25, 60, 110]))
        self.story.append(f"(killed at write {point})")
        return dying_at(point)

    def edit_meanwhile(self, name, dice):
        flushes, point = count(), dice.randrange(dice.choice([6, 20]))
        self.story.append(f"(edited at flush {point})")
        return watching(lambda *_: next(flushes) == point and self.edit(name, dice), ["fsync"])

    def race(self, name, dice):
        """Another home edits and syncs between this one's fetch and its push."""
        rivals, push = [dice.choice(self.names.replace(name, ""))], Store.push

        def overtaken(*arguments):
            if rivals:
                self.edit(rival := rivals.pop(), dice)
                self.sync(rival)
            return push(*arguments)

        self.story.append("(overtaken)")
        return replaced(Store, "push", overtaken)

    def lost_answer(self, name, dice):
        """The push lands, and the home is told that it failed."""
        push, transient = Store.push, dice.random() < 0.5

        def unanswered(*arguments):
            push(*arguments)
            raise RemoteError("no answer", kind="simulated", transient=transient)

        self.story.append(f"(answer lost, transient={transient})")
        return replaced(Store, "push", unanswered)

    @contextmanager
    def remote_away(self, name, dice):
        self.story.append("(remote away)")
        self.remote.path.rename(self.folder / "away")
        try:
            with suppress(RemoteError):
                yield
        finally:
            (self.folder / "away").rename(self.remote.path)

    @contextmanager
    def unreadable(self, name, dice):
        """For one run, a file is a link to nowhere."""
        path = self.folder / name / dice.choice(sorted(self.homes[name]) or ["nothing"])
        if not path.exists() or path.suffix == ".db":
            yield
            return
        self.story.append(f"({path.relative_to(self.folder)} is unreadable)")
        path = path.parent.resolve() / path.name  # The run may remove a link on the way to it.
        path.rename(self.folder / "aside")
        path.symlink_to(self.folder / "nowhere")
        try:
            yield
        finally:
            (self.folder / "aside").replace(path)

    @contextmanager
    def running(self, name, what, trouble=None):
        self.story.append(f"{name}: {what}")
        self.remote.look()
        self._reports.pop(name, None)
        self._running_from[name], takes_back, killed = self.homes[name], name in self.oracle.undoing, False
        state, exclusion = self._state(name), self._exclusion(name)
        self.tally["runs"] += 1
        try:
            with trouble() if trouble else nullcontext():
                yield
        except Killed:
            self.story.append("(dead)")
            self.tally["crashes"] += 1
            killed = True
        except RemoteError as error:
            if error.kind != "simulated":
                raise
        before, tip = self._running_from.pop(name), self.remote.files
        home = self.homes[name] = read_home(self.folder / name)
        self.remote.look()
        self.oracle.arrived(name, words(home) - words(before))
        if killed:
            self.oracle.unsure.setdefault(name, set()).update(difference(before, home))
        else:
            self.oracle.unsure.pop(name, None)
        if name in self.oracle.undoing and '"command": "undo"' not in self._state(name):
            self.oracle.undoing.remove(name)
        self._tell("    in", before, home)
        self._tell("    out", tip, self.remote.files)
        by_person = what.startswith(("restore", "resolve")) or '"command": "restore"' in state
        now = home, self.remote.files
        if name in self.put_back:
            before = _without_words(before, self.put_back.pop(name) - words(home))
        self.oracle.check_run(name, (before, tip), now, exclusion, takes_back=takes_back, by_person=by_person)
        self.skill_names.check_run(name, (before, tip), now, killed, "undo" if takes_back else what, bool(trouble))
        if not trouble:
            old, new = shared_in(tip), shared_in(self.remote.files)
            self.oracle.check_left_out(name, before, home, exclusion)
            self.oracle.check_left_out("the repo", old, new, exclusion)
            self.oracle.check_skills("the repo", old, new, home)
            if not (takes_back or what.startswith("restore") or '"command": "restore"' in state):
                self.oracle.check_skills(name, before, home, new)
        self._check()

    def _choices(self, session, side, dice):
        given = observe(session, session.fetch(), Request(), fetched=True)
        keys = sorted((path, unit) for path, units in session.state.standings.items() for unit in units)
        if not keys:
            return {}
        path, unit = dice.choice(keys)
        place = given.catalog.place(path)
        if place is None:
            return {}  # It is excluded.
        if place.artifact.is_tree:
            values = given.scan.files.get(path), (given.saved if is_own(path) else given.view.files).get(path)
            texts = [as_text(given.read_blob(value[7:])) if value else "" for value in values]
        else:
            shared = strategy_named(place.artifact.strategy).parse(given.view.read(place.stored) or b"", given.context)
            values = given.scan.documents[path].units.get(unit), shared.get(unit)
            texts = [value or "" for value in values]
        taken, other = (set(edits.WORD.findall(text)) for text in texts[:: 1 if side == "local" else -1])
        self.oracle.chose(taken, other)
        if place.artifact.is_tree and path not in given.scan.files:
            self.oracle.unsaved({path: self.remote.files.get(f"instances/{given.name}/{path}", "")}, self.remote.files)
        self.story.append(f"({path}#{unit}: {sorted(taken)} over {sorted(other)})")
        return {(path, unit): Choice(values[side == "remote"], share=not is_own(path))}

    def _wipe(self, name, path):
        with self.accident(name, f"loses {path.name}"):
            shutil.rmtree(path, ignore_errors=True)
            (self.folder / name).mkdir(exist_ok=True)

    def _check(self):
        self.remote.look()
        self.oracle.check(self.homes, self.remote.files, self.struck, self.brought)
        for path in self._versions.keys() | self.remote.files.keys():
            versions, now = self._versions.setdefault(path, []), words({path: self.remote.files.get(path, "")})
            if versions[-1:] != [now]:
                versions.append(now)

    def _excludes(self, name):
        return bool(self._exclusion(name).patterns)

    def _exclusion(self, name):
        file = self.folder / name / STATE / "settings.yaml"
        return exclusions.in_settings(file.read_text() if file.exists() else "")

    def _links(self, name):
        folders = {path.rpartition("/")[0] for path in self.homes[name]}
        return [folder for folder in folders if os.path.islink(f"{self.folder}/{name}/{folder}")]

    def _tell(self, what, before, after):
        for path, text in difference(before, after).items():
            shown = edits.WORD.findall(text or "") + ["secret"] * (edits.SECRET in (text or ""))
            self.story.append(f"{what} {path}: {'gone' if text is None else ' '.join(shown)}")

    def _session(self, name):
        return Session(Home(self.folder / name))

    def _state(self, name):
        path = self.folder / name / ".replicator/state.json"
        return path.read_text() if path.exists() else ""

    def _stamps(self, name):
        found = {path: os.stat(f"{self.folder}/{name}/{path}") for path in self.homes[name]}
        return self.homes[name], {path: (status.st_ino, status.st_ctime_ns) for path, status in found.items()}
