"""Plans the artifacts that are merged unit by unit, such as config, memory and jobs.

For each: gather the sides, ask its strategy for verdicts, screen them, guard against a wipe, apply the base rule.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress

from replicator.catalog import Place
from replicator.plan.deletion_guard import WipedWhole, guard_document, wipe
from replicator.plan.limits import raising_limit
from replicator.plan.model import Given, Plan, Write
from replicator.plan.notes import Note, held_whole
from replicator.plan.screening import UnitScreen, unusable
from replicator.plan.standings import KEPT, MISSING, OWED, UNDONE, changes_of, concerns_run, standings_after
from replicator.plan.state import Advance, stored_standings
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Mode, Standing, Units, Unreadable, Why
from replicator.strategies.remembering import merged
from replicator.strategies.settle import Settled, SettledDocument, settle_document
from replicator.strategies.sides import Sides, Verdict, carried_out
from replicator.strategies.text.damage import refuse_damage

_Standings = Mapping[str, Standing | None]
_MANY_UNCHOSEN = 20


def plan_documents(given: Given, plan: Plan, profile: str, gone_back: Mapping[Key, Why]) -> None:
    planned: dict[str, Units] = {}
    """What each document will hold after the run. A limit that arrives with the config counts at once."""
    for place in given.catalog.places(profile, (*given.scan.documents, *given.state.units, *given.saved)):
        if place.artifact.is_tree or enclosing(place.path, given.scan.held):
            continue
        if place.artifact.is_own and given.mode is Mode.ADD:
            continue  # The view is a foreign backup, which has no copy of it.
        planned[place.path] = given.scan.units(place.path)
        if reason := given.spared.kept.get(place.path):
            plan.notes.append(Note(place.path, WHOLE, place.path, Standing.OWN, reason))
        elif given.wants(place) and _exists_anywhere(given, place):
            try:
                planner = _DocumentPlanner(given, plan, place, planned.get(place.config, {}))
                units = planner.run(gone_back)
                if place.path not in given.request.unwritable:
                    planned[place.path] = units
            except WipedWhole as error:
                plan.notes.append(held_whole(place.path, error.why))
                # The other standings stay, since they say which saved values are this home's.
                if (standings := given.state.standings.get(place.path, {})).get(WHOLE) != Standing.HELD:
                    plan.pushed.standings[place.path] = {**standings, WHOLE: Standing.HELD.value}
            except Unreadable as error:
                plan.notes.append(held_whole(place.path, error.why))


def _exists_anywhere(given: Given, place: Place) -> bool:
    in_home = given.scan.document(place).live is not None
    in_repo = place.in_repo(given.folder) in given.view.files or place.stored in given.saved
    return in_home or in_repo or place.path in given.state.units or bool(given.request.choices)


class _DocumentPlanner:
    """Plans one document. Whatever can raise `Unreadable` comes before anything enters the plan."""

    def __init__(self, given: Given, plan: Plan, place: Place, config: Units) -> None:
        self.given, self.plan, self.place, self.path = given, plan, place, place.path
        self.strategy = place.artifact.document
        self.is_own, self.remote_path = place.artifact.is_own, place.in_repo(given.folder)
        self.document = given.scan.document(place)
        self.limit = self.strategy.limit(self.path, config)
        self.context = given.context_for(self.path)._replace(char_limit=self.limit or 0)
        self.profile_gone = place.profile not in given.scan.profiles
        self.deleting_profile = self.profile_gone and given.request.allow_deletes
        self.held: dict[str, Note] = {}
        """The units that screening has stopped."""

    def run(self, gone_back: Mapping[Key, Why]) -> Units:
        """Returns the units that the home will hold."""
        if self.document.broken and self.given.mode is not Mode.RESTORE and not self._is_yet_to_be_filled():
            self._hold_broken()
            return {}
        self.sides = self._with_unchosen(self._sides())
        verdicts = self._screened_verdicts(gone_back)
        if not self._was_moved():
            for verdict in guard_document(self.given, self.place, self._with_own_values(), verdicts.values()):
                verdicts[verdict.unit] = verdict
        if any(verdict.cause.is_accident for verdict in verdicts.values()):
            waiting = (unit for unit in self._owed() if not self.given.choice(self.path, unit))
            verdicts |= {unit: self.sides.stay(unit, Standing.HELD, *OWED) for unit in waiting}
        elif not self.given.mode.receives and self._owed():
            raise Unreadable(*MISSING)  # A push would drop them from the repo.
        selected = [verdict for verdict in verdicts.values() if self.given.request.selects(self.path, verdict.unit)]
        settled = settle_document(selected, self.sides, self.given.mode)
        self._enter(settled)
        return settled.home

    def _is_blank(self) -> bool:
        return self.document.damaged and not (self.document.live or b"").strip()

    def _is_yet_to_be_filled(self) -> bool:
        """A blank file that never held anything we know of has lost nothing, so the repo's units may enter it."""
        state = self.given.state
        is_unknown = self.path not in state.units and self.path not in state.standings and not self._saved()
        return self._is_blank() and self.given.mode.receives and is_unknown and self._is_in_repo()

    def _hold_broken(self) -> None:
        document, in_repo = self.document, self._is_in_repo()
        if self._is_blank() and not in_repo:
            return  # Nothing is lost, and nothing waits to arrive.
        raise Unreadable(document.broken, Cause.DAMAGED_DOCUMENT if document.damaged and in_repo else Cause.OTHER)

    def _is_in_repo(self) -> bool:
        """Whether a restore has anything to put in the file."""
        with suppress(Unreadable):
            return bool(self._parsed(self.given.view.read(self.remote_path)) or self._saved())
        return False

    # The sides.

    def _sides(self) -> Sides:
        given = self.given
        try:
            self.stored = given.view.read(self.remote_path)
            remote = self._parsed(self.stored)
        except Unreadable as error:
            raise unusable(given, error) from None
        saved = self._saved() if given.mode is Mode.RESTORE else self._saved_and_lost()
        self.restoring = given.mode is Mode.RESTORE or bool(saved)
        secrets = frozenset(self.document.secrets)
        had = frozenset(given.record.overfull.get(self.path, ()) if given.record and self.restoring else ())
        return Sides(self._base(remote), self.document.units, remote, self._before(), saved, secrets=secrets, had=had)

    def _with_unchosen(self, sides: Sides) -> Sides:
        sides = sides._replace(unchosen=self.given.circumstances.unchosen.get(self.path, {}))
        if self.restoring or self.given.mode is Mode.ADD:
            return sides
        return sides._replace(unchosen=self.strategy.unchosen(sides, self.context))

    def _before(self) -> dict[str, Standing]:
        """The instance's record has no holds, and a restore must know what of the file is not to be trusted."""
        before, here = self.given.before(self.path), self.given.state.before(self.path)
        if here.get(WHOLE) is not Standing.HELD or self.strategy.one_unit:
            return before
        held = {unit: standing for unit, standing in here.items() if standing is Standing.HELD}
        return held | before | {WHOLE: Standing.HELD}

    def _base(self, remote: Units) -> Units:
        """With no base the merge is a union, so the units of a file that one side has lost come back from the other."""
        if self.is_own:
            return self._own_base(remote)
        if self.document.projection is None and not self.deleting_profile:
            return {}  # The home's file is missing or a factory default.
        file_gone = self.stored is None or self.strategy.one_unit
        base = self.given.state.units.get(self.path, {})
        was_meant = all((self.path, unit) in self.given.meant_removals for unit in base)
        if self.given.state.by_hand and not remote and file_gone and not was_meant:
            return {}  # A commit by hand removed the repo's file, or blanked its text.
        if self.strategy.one_unit and self.stored and not remote:
            return {}  # A deletion removes the file. This is a factory default that an earlier release did not know.
        # The home lacks such a unit by an undo. Were it in the base, a text edited since would pass for its rewording.
        undone = {unit for unit, standing in self.given.before(self.path).items() if standing is Standing.UNDONE}
        gone = undone - self.document.units.keys() - remote.keys()
        return {unit: value for unit, value in base.items() if unit not in gone} if gone else base

    def _own_base(self, saved: Units) -> Units:
        """An own file that is gone may have been lost or given up, and only a person knows which."""
        given = self.given
        base = given.state.units.get(self.path, {})
        # Hermes makes a lost database anew as soon as it looks, which must not end the hold.
        is_still_lost = WHOLE in given.state.before(self.path) and bool(base.keys() - self.document.units.keys())
        if given.request.allow_deletes or not (self.document.projection is None or is_still_lost):
            return base
        if given.mode is Mode.RESTORE or any(path == self.path for path, _ in given.request.choices):
            return {}
        if base and saved and not self._was_moved():
            raise WipedWhole(wipe("the whole file is gone").reason, Cause.RESET)
        return base

    def _was_moved(self) -> bool:
        """Whether an own file is gone, and all of it is in a new one of its kind, as when Hermes archives a board."""
        if not self.is_own or self.document.live is not None:
            return False
        kind, known = self.place.artifact.strategy, self.given.state.units
        new = (document for path, document in self.given.scan.documents.items() if path not in known)
        things = known.get(self.path, {}).keys() - self.strategy.bookkeeping
        return any(document.place.artifact.strategy == kind and things <= document.units.keys() for document in new)

    def _saved_and_lost(self) -> Units:
        """This home's saved values, if they went with a missing file. They come back as in a restore."""
        file_lost = self.document.projection is None and not self.profile_gone
        own = {unit for unit, standing in self.given.before(self.path).items() if standing.saved}
        if not (file_lost and own) or self.given.request.undoing:
            return {}
        saved = {unit: value for unit, value in self._saved().items() if unit in own}
        if saved and not self.given.mode.receives:
            # A push cannot put them back, and would drop them from the repo.
            raise Unreadable(*MISSING)
        return saved

    def _with_own_values(self) -> Sides:
        """The sides as the guard needs them: own values have no base, so only the saved ones show their loss."""
        if self.document.projection is None:
            return self.sides._replace(saved={})
        if Standing.OWN in self.sides.before.values():
            with suppress(Unreadable):
                return self.sides._replace(saved=self._saved())
        return self.sides

    def _saved(self) -> Units:
        if self.given.record is None:
            return {}
        return self._parsed(self.given.view.read(self.given.folder + self.place.stored))

    def _parsed(self, stored: bytes | None) -> Units:
        if stored is None:
            return {}
        refuse_damage(stored)
        return self.strategy.parse(stored, self.context)

    # The verdicts.

    def _screened_verdicts(self, gone_back: Mapping[Key, Why]) -> dict[str, Verdict]:
        """Merge again for as long as a verdict would move a secret or an old value, leaving that unit alone."""
        undone = {unit for unit in self.given.state.before(self.path) if self._stays_undone(unit)}
        screen = UnitScreen(self.given, self.place, self.sides)
        while True:
            self.sides = self.sides._replace(fixed=frozenset({*self.held, *undone, *self._kept()}))
            verdicts = self._verdicts(undone)
            free = (verdict for verdict in verdicts.values() if verdict.unit not in self.held)
            notes = (self._step_back(verdict, gone_back) or screen.why_held(verdict) for verdict in free)
            newly_held = {note.unit: note for note in notes if note}
            if not newly_held:
                return verdicts
            self.held |= newly_held

    def _step_back(self, verdict: Verdict, gone_back: Mapping[Key, Why]) -> Note | None:
        """An old value that would not reach the repo anyway is left to the merge, which may have to disable a job."""
        unit, why = verdict.unit, gone_back.get((self.path, verdict.unit))
        base, local, remote = self.sides.of(unit)
        # Where units are named by their text, an old text can reach the repo merged, under a new name.
        may_spread = verdict.shared != remote or (self.strategy.named_by_content and bool(local or remote))
        if why is None or not (may_spread or self._would_be_own(verdict)):
            return None
        label = self.place.label(unit, local or remote or base)
        return Note(self.path, unit, label, Standing.HELD, why.reason, cause=why.cause)

    def _would_be_own(self, verdict: Verdict) -> bool:
        """Whether the home would keep its value apart from the fleet's, to be saved by this run or the next."""
        _, local, remote = self.sides.of(verdict.unit)
        if verdict.home is None or local is None or remote is None:
            return verdict.standing.saved and verdict.home == local
        same = self.strategy.same_content
        return same(verdict.home, local) and not same(local, remote)

    def _stays_undone(self, unit: str) -> bool:
        _, local, remote = self.sides.of(unit)
        if local == remote or self.given.choice(self.path, unit):
            return False
        if self.restoring:
            # The repo wins. But what only this home has is kept, and must not pass for its own addition.
            return remote is None and self.given.is_undone_unsaved(self.path, unit)
        if self.sides.before[unit] is not Standing.UNDONE:
            return False
        return not (remote and self.strategy.overrules_undo(remote))

    def _kept(self) -> list[str]:
        """The units that a person made own. Those of a lost file come back as saved."""
        if self.restoring or not self.strategy.may_be_kept:
            return []
        units = {**self.sides.local, **self.sides.remote}.keys() - self.strategy.bookkeeping
        return sorted(unit for unit in units if self.given.keeps((self.path, unit)))

    def _verdicts(self, undone: Collection[str]) -> dict[str, Verdict]:
        if self.path in self.given.spared.links:
            return {unit: Verdict(unit, None, self.sides.remote.get(unit)) for unit in self.sides.names()}
        decide = self.strategy.restore if self.restoring else self.strategy.merge
        verdicts = {verdict.unit: verdict for verdict in merged(self.path, decide, self.sides, self.context)}
        for unit in undone:
            verdicts[unit] = self._undone(unit, verdicts.get(unit))
        verdicts |= {unit: self.sides.stay(unit, Standing.OWN, *KEPT) for unit in self._kept()}
        verdicts |= self._owed() | self._chosen()
        for unit, note in self.held.items():
            verdicts[unit] = self._held(note)
        return verdicts

    def _held(self, note: Note) -> Verdict:
        verdict = self.sides.stay(note.unit, Standing.HELD, note.reason, note.cause)
        if verdict.home and note.cause is Cause.STEP_BACK:
            return verdict._replace(home=self.strategy.while_stepped_back(verdict.home, verdict.shared, self.context))
        return verdict

    def _owed(self) -> dict[str, Verdict]:
        """Saved values that went with an accident, or that a restore left out with their file."""
        given, sides = self.given, self.sides
        apart = [] if self.restoring else [unit for unit, standing in sides.before.items() if standing.saved]
        owed = {unit for unit in apart if given.is_owed((self.path, unit), sides.local.get(unit))}
        if given.circumstances.widened and not given.state.units.get(self.path):
            owed |= {*apart} - sides.local.keys()
        saved = {unit: value for unit, value in self._saved().items() if unit in owed} if owed else {}
        return {unit: self._put_back(unit, value) for unit, value in saved.items()}

    def _put_back(self, unit: str, saved: str) -> Verdict:
        verdict = self.strategy.take(unit, Choice(saved, share=False), self.sides, self.context)
        if verdict.standing is Standing.WAITING:
            return self.sides.stay(unit, Standing.HELD, "it went with an accident, and comes back once there is room")
        return verdict._replace(standing=self.sides.before[unit])

    def _undone(self, unit: str, by_merge: Verdict | None) -> Verdict:
        verdict = self.sides.stay(unit, Standing.UNDONE, *UNDONE)
        if verdict.home and by_merge:
            return verdict._replace(home=self.strategy.while_undone(verdict.home, by_merge.home))
        return verdict

    def _chosen(self) -> dict[str, Verdict]:
        """Removals first, and each on top of the last: what a choice may add depends on the room that is left."""
        choices = {unit: choice for (path, unit), choice in self.given.request.choices.items() if path == self.path}
        sides, verdicts = self.sides, {}
        for unit in sorted(choices, key=lambda unit: choices[unit].value is not None):
            verdict = verdicts[unit] = self._taken(unit, choices[unit], sides)
            sides = sides._replace(local=carried_out(sides.local, [(verdict, verdict.home)]))
        return verdicts

    def _taken(self, unit: str, choice: Choice, sides: Sides) -> Verdict:
        verdict = self.strategy.take(unit, choice, sides, self.context)
        steps_away_from_the_fleet = verdict.home not in (verdict.shared, sides.local.get(unit))
        # A home that was put back to an earlier state catches up with an undo that it has forgotten.
        lacks_as_saved = self.restoring and choice.value is None and unit not in sides.saved
        repeats_undo = lacks_as_saved and sides.before.get(unit) is Standing.UNDONE
        if (self.given.request.undoing or repeats_undo) and steps_away_from_the_fleet:
            return verdict._replace(standing=Standing.UNDONE, reason=UNDONE.reason, cause=UNDONE.cause)
        return verdict

    # Into the plan.

    def _enter(self, settled: SettledDocument) -> None:
        given, plan = self.given, self.plan
        after_push, after_apply = self._standings(settled.units)
        if settled.receives:
            self._require_writable(settled.home)
        elif self.document.broken:
            raise Unreadable(self.document.broken)  # A restore has nothing to put in its place.
        if given.mode.sends:
            plan.commit_files(given.view, self._shared_file(settled) | self._saved_file(settled, after_apply))

        self._enter_first_step(settled, after_push)
        if settled.receives:
            step = Advance({}, {self.path: settled.base_applied}, {self.path: stored_standings(after_apply)})
            # What fits was judged by the limit in the config as it will be, so that must arrive first.
            limit_stays = self.limit == self.strategy.limit(self.path, given.scan.units(self.place.config))
            after = "" if limit_stays else self.place.config
            plan.writes.append(Write(self.place, self.path, step, units=settled.home, after=after))
        if self.limit is not None:
            self._enter_usage(settled, self.limit)
        for unit in settled.units:
            self._report(unit)
        self._enter_unchosen(settled)

    def _standings(self, settled: list[Settled]) -> tuple[_Standings, _Standings]:
        """After the push, and after the apply. A unit that the request leaves out keeps the one that it has."""
        before, request = self.given.until_written(self.path), self.given.request
        # A restore starts from the instance's record, which has no holds.
        held = {unit: was for unit, was in self.given.state.before(self.path).items() if was is Standing.HELD and unit}
        after_push: dict[str, Standing | None] = {
            unit: standing for unit, standing in (held | before).items() if not request.selects(self.path, unit)
        }
        if self.given.mode is Mode.ADD:
            after_push |= {unit: standing for unit, standing in before.items() if unit == WHOLE or standing.saved}
        after_apply = dict(after_push)
        for each in settled:
            unit = each.verdict.unit
            after_push[unit], after_apply[unit] = standings_after(each, before.get(unit), self.given.mode)
        return after_push, after_apply

    def _require_writable(self, units: Units) -> None:
        if self.place.artifact.managed and self.given.scan.managed:
            raise Unreadable("this Hermes is managed, so its config cannot be written; list it in the setting exclude")
        self.strategy.embed(units, None if self.document.broken else self.document.live, self.context)

    def _shared_file(self, settled: SettledDocument) -> dict[str, bytes | None]:
        if not settled.sends:
            return {}
        if not settled.shared and (self.profile_gone or self.strategy.one_unit or self.is_own):
            return {self.remote_path: None}
        return {self.remote_path: self.strategy.render(settled.shared, self.stored, self.context)}

    def _saved_file(self, settled: SettledDocument, standings: _Standings) -> dict[str, bytes | None]:
        """This home's side of every unit in which it differs from the fleet, in the instance's folder."""
        if self.is_own:
            return {}  # What lies there is its remote side.
        apart = [unit for unit in {**settled.home, **standings} if (standing := standings.get(unit)) and standing.saved]
        screened = {each.verdict.unit for each in settled.units if each.verdict.standing.saved}
        # Any other is held or was not selected. Its present value may hold a secret, so what was saved before stays.
        earlier = {} if screened.issuperset(apart) else self._saved()
        saved = {}
        for unit in apart:
            source = settled.home if unit in screened else earlier
            if unit in source:
                saved[unit] = source[unit]
        content = self.strategy.render(saved, None, self.context) if saved else None
        return {self.given.folder + self.place.stored: content}

    def _enter_first_step(self, settled: SettledDocument, standings: _Standings) -> None:
        state, pushed = self.given.state, self.plan.pushed
        base = settled.base_pushed
        if self.deleting_profile and self.given.mode.sends:
            base = {}  # Else what stays in the remote would have the profile held as deleted on every run.
        if base != state.units.get(self.path, {}):
            pushed.units[self.path] = base
        if stored_standings(standings) != state.standings.get(self.path, {}):
            pushed.standings[self.path] = stored_standings(standings)

    def _enter_unchosen(self, settled: SettledDocument) -> None:
        """Many at once are told of, by the run that finds them."""
        self.plan.unchosen[self.path] = self.sides.unchosen
        staying = [each.verdict.unit for each in settled.units if each.verdict.cause is Cause.UNCHOSEN]
        if (new := sum(unit not in self.sides.before for unit in staying)) >= _MANY_UNCHOSEN:
            reason = f"{new:,} {self.strategy.noun[1]} look like Hermes' defaults, and stay here (see status --all)"
            self.plan.notes.append(Note(self.path, WHOLE, self.path, Standing.AGREED, reason))

    def _enter_usage(self, settled: SettledDocument, limit: int) -> None:
        used = self.strategy.usage(settled.home)
        self.plan.memory[self.path] = (used, limit)
        # A removal that is held has not reached the repo, so in a restore that unit asks for room too.
        held = {unit.verdict.unit for unit in settled.units if unit.verdict.standing is Standing.HELD}
        to_restore = {unit: value for unit, value in settled.shared.items() if unit in held} | settled.home
        is_overfull = 0 < limit < self.strategy.usage(to_restore)
        self.plan.overfull[self.path] = sorted(settled.home.keys() & settled.shared.keys()) if is_overfull else []
        if self.given.mode is Mode.PUSH:
            not_taken = {
                each.verdict.unit: each.remote
                for each in settled.units
                if each.remote and each.verdict.shared and not each.home
            }
            if 0 < limit < self.strategy.usage({**settled.home, **not_taken}):
                self.plan.unfitting[self.path] = list(not_taken)

    def _report(self, settled: Settled) -> None:
        plan, verdict = self.plan, settled.verdict
        plan.again |= verdict.again
        moves = settled.sends or settled.receives
        # The reason of an agreed unit is a notice, given only by the run that moves it.
        noteworthy = verdict.standing is not Standing.AGREED or bool(verdict.reason and moves)
        if not (moves or noteworthy):
            return
        goes_with_the_rest = not noteworthy or verdict.cause.is_accident
        if self.is_own and verdict.unit in self.strategy.bookkeeping and goes_with_the_rest:
            return  # It would count as one more of the things in the file.
        versions = (verdict.home, settled.local, verdict.shared, settled.remote)
        label = self.place.label(verdict.unit, next(filter(None, versions), None))
        plan.changes += changes_of(settled, self.place, self.path, verdict.unit, label)
        if noteworthy and concerns_run(settled, self.given.mode):
            note = Note(self.path, verdict.unit, label, verdict.standing, verdict.reason, cause=verdict.cause)
            if verdict.limit_needed:
                note = note._replace(hermes_words=raising_limit(self.place, self.context.root, verdict.limit_needed))
            plan.notes.append(self.held.get(verdict.unit, note))
