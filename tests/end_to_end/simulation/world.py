"""A fleet on real folders, the things that can happen to it, and the oracle's check after each."""

import os
import shutil
from contextlib import contextmanager, nullcontext, suppress
from itertools import count

from end_to_end.simulation import edits
from end_to_end.simulation.oracle import Oracle, is_own, shared_in, subjects, words
from end_to_end.simulation.remote import Remote
from end_to_end.simulation.stage import NAMES, difference, read_home, write_home
from replicator.engine.observe import observe
from replicator.engine.session import Session
from replicator.engine.undo_log import past_runs
from replicator.git.store import Store
from replicator.home import Home
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining
from replicator.operations.restore import restore
from replicator.operations.sync import sync
from replicator.operations.undo import undo
from replicator.plan.request import Request
from replicator.strategies.cron import handover
from replicator.strategies.model import Choice, Mode
from replicator.strategies.registry import strategy_named
from replicator.system.errors import RemoteError
from support.fleet import JOBS, MEMORY
from support.interrupting import Killed, dying_at, replaced, watching


class World:
    def __init__(self, stage, size, kinds):
        stage.set(size, kinds)
        self.folder, self.names, self.kinds = stage.folder, NAMES[:size], kinds
        self.remote, self.oracle = Remote(self.folder / "remote.git"), Oracle(edits.first_files(kinds))
        self.homes = {name: read_home(self.folder / name) for name in self.names}
        self.remote.look()
        self.story, self._numbers, self._rebuilding = [], count(100), set()

    def edit(self, name, dice):
        before = read_home(self.folder / name)
        write_home(self.folder / name, self._edited(name, before, dice.choice(self.kinds), dice))
        self.homes[name] = read_home(self.folder / name)

    def commit_by_hand(self, dice):
        if (self.remote.path / "refs/heads/main.lock").exists():
            return  # Git refuses until the next push of ours clears what a killed one left.
        kind = dice.choice([kind for kind in self.kinds if kind not in (edits.cron, edits.hook)] or [edits.script])
        if changes := self._edited("hand", shared_in(self.remote.files), kind, dice):
            self.remote.commit(changes)
            self._check()

    def sync(self, name, mode=Mode.SYNC, trouble=None, allow_deletes=False):
        if name in self._rebuilding:
            self.restore(name)
        if allow_deletes:
            self.oracle.allowed_deletes(name, self.homes[name], self.remote.files)
        with self._running(name, mode + " --allow-deletes" * allow_deletes, trouble):
            return sync(Home(self.folder / name), Request(mode, allow_deletes=allow_deletes))

    def resolve(self, dice, trouble):
        """Take one side of something on which a home stands apart from the repo."""
        for name in dice.sample(self.names, len(self.names)):
            if name not in self._rebuilding and '"standings": {}' not in self._state(name):
                side = dice.choice(["local", "remote"])
                with self._running(name, f"resolve --take {side}", trouble), self._session(name) as session:
                    if choices := self._choices(session, side, dice):
                        only = tuple(f"{path}#{unit}" if unit else path for path, unit in choices)
                        sync_in(session, Request(choices=choices, only=frozenset(only)))
                return

    def move_job(self, name, dice):
        """Ask for a job to be handed to another home."""

        def moved(view):
            strategy, context = strategy_named("cron"), session.context(view)
            units = dict(strategy.parse(view.read(JOBS), context))
            for unit in dice.sample(sorted(units), min(1, len(units))):
                units[unit] = handover.moved(units[unit], name)
            return {JOBS: strategy.render(units, None, context)}

        if name not in self._rebuilding:
            self.oracle.heirs.add(name)
            with self._running(name, "jobs move", None), self._session(name) as session:
                session.publish(moved, "Move a job")

    def undo(self, name, trouble):
        if name not in self._rebuilding and past_runs(self.folder / name / ".replicator"):
            self.oracle.undid(name, self.remote.files)
            with self._running(name, "undo", trouble), self._session(name) as session:
                undo(session)

    def lose_folder(self, name, dice):
        """A component vanishes, which is no deletion."""
        path = self.folder / name / dice.choice(["skills", "scripts", "memories", "hooks", "cron"])
        self._wipe(name, path)
        self.sync(name)

    def wipe(self, name):
        self._wipe(name, self.folder / name)
        self._rebuilding.add(name)

    def restore(self, name, trouble=None):
        files, tip = self.homes[name], self.remote.files
        replaceable = {path: text for path, text in files.items() if path != MEMORY}
        known = {self.oracle.subject[word] for word in words(tip)}
        # One that is cut short is finished against a later tip, which may know more.
        unsaved = {word for word, subject in subjects(replaceable).items() if subject in known or trouble}
        self.oracle.gave_up(name, unsaved, tip)
        if '"undone"' in self._state(name):  # A restore may take what an undo put back for this home's own addition.
            self.oracle.chose(words(files), set())
        with self._running(name, "restore", trouble):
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
            quiet = quiet + 1 if before == (self.remote.tip, self._stamps(name)) else 0
            if quiet == len(self.names):
                break
        assert quiet == len(self.names), "the fleet does not come to rest"
        self.oracle.check_at_rest(self.homes, self.remote.files, reported)
        self.remote.check_objects()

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
        if not path.exists():
            yield
            return
        self.story.append(f"({path.relative_to(self.folder)} is unreadable)")
        path.rename(self.folder / "aside")
        path.symlink_to(self.folder / "nowhere")
        try:
            yield
        finally:
            (self.folder / "aside").replace(path)

    @contextmanager
    def _running(self, name, what, trouble):
        self.story.append(f"{name}: {what}")
        tip = self.remote.files
        try:
            with trouble() if trouble else nullcontext():
                yield
        except Killed:
            self.story.append("(dead)")
        except RemoteError as error:
            if error.kind != "simulated":
                raise
        before, self.homes[name] = self.homes[name], read_home(self.folder / name)
        self.remote.look()
        self.oracle.arrived(name, words(self.homes[name]) - words(before))
        if self.story[-1] == "(dead)":
            self.oracle.unsure.setdefault(name, set()).update(difference(before, self.homes[name]))
        else:
            self.oracle.unsure.pop(name, None)
        if name in self.oracle.undoing and '"command": "undo"' not in self._state(name):
            self.oracle.undoing.remove(name)
        self._tell("    in", before, self.homes[name])
        self._tell("    out", tip, self.remote.files)
        self._check()

    def _edited(self, who, before, kind, dice):
        after = dict(before)
        kind(after, dice, lambda: f"w{next(self._numbers)}w")
        changes = difference(before, after)
        if who == "hand" and any(is_own(path) or edits.SECRET in (text or "") for path, text in changes.items()):
            return {}
        self.oracle.edited(who, before, after, self.remote.files)
        self._tell(f"{who} edits", before, after)
        return changes

    def _choices(self, session, side, dice):
        given = observe(session, session.fetch(), Request(), fetched=True)
        keys = sorted((path, unit) for path, units in session.state.standings.items() for unit in units)
        if not keys:
            return {}
        path, unit = dice.choice(keys)
        place = given.catalog.place(path)
        if place.artifact.is_tree:
            values = given.scan.files.get(path), (given.saved if is_own(path) else given.view.files).get(path)
            texts = [given.read_blob(value[7:]).decode() if value else "" for value in values]
        else:
            shared = strategy_named(place.artifact.strategy).parse(given.view.read(path) or b"", given.context)
            values = given.scan.documents[path].units.get(unit), shared.get(unit)
            texts = [value or "" for value in values]
        taken, other = (set(edits.WORD.findall(text)) for text in texts[:: 1 if side == "local" else -1])
        self.oracle.chose(taken, other)
        self.story.append(f"({path}#{unit}: {sorted(taken)} over {sorted(other)})")
        return {(path, unit): Choice(values[side == "remote"], share=not is_own(path))}

    def _wipe(self, name, path):
        self.story.append(f"{name}: loses {path.name}")
        shutil.rmtree(path, ignore_errors=True)
        (self.folder / name).mkdir(exist_ok=True)
        before, self.homes[name] = self.homes[name], read_home(self.folder / name)
        self.oracle.gave_up(name, words(before) - words(self.homes[name]), self.remote.files)

    def _check(self):
        self.remote.look()
        self.oracle.check(self.homes, self.remote.files)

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
