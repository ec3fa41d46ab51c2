"""Plans the artifacts that are merged unit by unit: config, memory, facts, jobs, SOUL.md and AGENTS.md."""

from collections.abc import Mapping

from replicator.catalog import Place
from replicator.live.documents import Document
from replicator.plan.model import MISSING, Change, Given, Plan, Write, held_for, standings_after
from replicator.plan.notes import WIPE, Note
from replicator.plan.state import WHOLE, Advance
from replicator.repo.view import folder_of
from replicator.strategies.blobs import PLAIN, enclosing
from replicator.strategies.config.resets import is_reset
from replicator.strategies.guards import wiped
from replicator.strategies.model import Context, Mode, Sides, Standing, Units, Unreadable, Verdict, carried_out
from replicator.strategies.registry import strategy_named
from replicator.strategies.settle import Settled, settle
from replicator.strategies.text.secrets import find_secrets


def plan_documents(given: Given, plan: Plan, profile: str) -> None:
    config: Units = {}
    for place in given.catalog.places(profile):
        if place.artifact.is_tree or enclosing(place.path, given.scan.held):
            continue
        document = given.scan.documents.get(place.path) or Document(
            place, f"{given.scan.root}/{place.path}", None, None
        )
        units = document.units
        known = document.live is not None or place.stored in given.view.files or place.stored in given.saved
        if given.wanted(place) and (known or place.path in given.state.units or given.request.choices):
            try:
                units = _Document(given, plan, document, _context(given, place, config)).plan()
            except Unreadable as error:
                plan.notes.append(Note(place.path, WHOLE, place.path, Standing.HELD, str(error)))
        if place.artifact.strategy == "config":
            config = units


def _context(given: Given, place: Place, config: Units) -> Context:
    if place.artifact.strategy == "config":
        shared = given.view.marker.shared.get(place.path, ())
        return given.context._replace(shared_keys=(*given.context.shared_keys, *shared))
    if place.artifact.strategy == "memory":
        from replicator.strategies.config.strategy import memory_limits

        return given.context._replace(char_limit=memory_limits(config)[place.path.rpartition("/")[2]])
    return given.context


class _Document:
    """Plans one document. Nothing enters the plan until all of it is known to be possible."""

    def __init__(self, given: Given, plan: Plan, document: Document, context: Context) -> None:
        self.given, self.result, self.document, self.context = given, plan, document, context
        self.place, self.path = document.place, document.place.path
        self.kind = self.place.artifact.strategy
        self.strategy = strategy_named(self.kind)
        self.notes: dict[str, Note] = {}
        self.profile_gone = self.place.profile not in given.scan.profiles

    def plan(self) -> Units:
        """Returns the units that the home will hold."""
        if self.document.broken and self.given.mode is not Mode.RESTORE:
            raise Unreadable(self.document.broken)
        self.sides = self._sides()
        verdicts = self._screened_verdicts()
        verdicts |= self._guards(verdicts)
        chosen = [verdict for unit, verdict in verdicts.items() if self.given.request.selects(self.path, unit)]
        return self._enter([settle(verdict, self.sides, self.given.mode) for verdict in chosen])

    def _sides(self) -> Sides:
        given = self.given
        try:
            self.stored = given.view.read(self.place.stored)
            remote = self.strategy.parse(self.stored, self.context) if self.stored is not None else {}
        except Unreadable as error:
            raise Unreadable(f"the remote's version is not used: {error}") from None
        base = given.state.units.get(self.path, {})
        deleting_profile = self.profile_gone and given.request.allow_deletes
        if (self.document.projection is None and not deleting_profile) or (not remote and self._lost_by_hand()):
            base = {}  # A missing file or a factory default is no deletion, so the other side's units come back.
        saved = self._saved() if given.mode is Mode.RESTORE else self._lost_sides()
        self.restoring = given.mode is Mode.RESTORE or bool(saved)
        secrets = frozenset(self.document.secrets)
        return Sides(base, self.document.units, remote, given.before(self.path), saved, secrets=secrets)

    def _lost_sides(self) -> Units:
        """This home's saved values, if they went with a missing file. They come back as in a restore."""
        own = {unit for unit, standing in self.given.before(self.path).items() if standing.saved}
        if self.document.projection is not None or self.profile_gone or not own or self.given.request.undoing:
            return {}
        saved = {unit: value for unit, value in self._saved().items() if unit in own}
        if saved and not self.given.mode.receives:
            raise Unreadable(MISSING)
        return saved

    def _lost_by_hand(self) -> bool:
        return self.given.state.by_hand and (self.stored is None or self.kind in ("soul", "agents"))

    def _saved(self) -> Units:
        stored = self.given.view.read(folder_of(self.given.name) + self.place.stored) if self.given.record else None
        return {} if stored is None else self.strategy.parse(stored, self.context)

    def _screened_verdicts(self) -> dict[str, Verdict]:
        """Merge again for as long as a verdict would move a secret, each time with that unit left alone."""
        while True:
            undone = {unit for unit in self.sides.before if self._is_undone(unit)}
            self.sides = self.sides._replace(fixed=frozenset({*self.notes, *undone}))
            verdicts = self._verdicts(undone)
            secrets = {unit: note for unit, verdict in verdicts.items() if (note := self._secret_in(verdict))}
            if not secrets:
                return verdicts
            self.notes |= secrets

    def _is_undone(self, unit: str) -> bool:
        _, local, remote = self.sides.of(unit)
        free = self.restoring or self.given.choice(self.path, unit) or local == remote
        if self.kind == "cron" and remote:
            from replicator.strategies.cron.strategy import placement

            free = free or bool(placement(remote).moving_to)  # A later move overrules the undo, or it would never end.
        return self.sides.before[unit] is Standing.UNDONE and not free

    def _verdicts(self, undone: set[str]) -> dict[str, Verdict]:
        sides, context = self.sides, self.context
        decide = self.strategy.restore if self.restoring else self.strategy.merge
        verdicts = {verdict.unit: verdict for verdict in decide(sides, context)}
        for unit in undone:
            verdicts[unit] = self._kept_undone(unit, verdicts.get(unit))
        # Removals first, and each on top of the last: what a choice may add depends on the room that is left.
        choices = [(unit, choice) for (path, unit), choice in self.given.request.choices.items() if path == self.path]
        for unit, choice in sorted(choices, key=lambda item: item[1].value is not None):
            verdict = self.strategy.take(unit, choice, sides, context)
            if self.given.request.undoing and verdict.home != verdict.shared and verdict.home != sides.local.get(unit):
                verdict = verdict._replace(standing=Standing.UNDONE, reason="undone here")
            verdicts[unit] = verdict
            sides = sides._replace(local=carried_out(sides.local, [(verdict, verdict.home)]))
        return verdicts | {unit: self.sides.stay(unit, Standing.HELD, note.reason) for unit, note in self.notes.items()}

    def _kept_undone(self, unit: str, proposed: Verdict | None) -> Verdict:
        kept = self.sides.stay(unit, Standing.UNDONE, "undone here")
        if self.kind == "cron" and proposed:
            from replicator.strategies.cron.strategy import disarmed, disarms

            if kept.home and disarms(kept.home, proposed.home):  # No undo lets a job fire in two places.
                return kept._replace(home=disarmed(kept.home))
        return kept

    def _secret_in(self, verdict: Verdict) -> Note | None:
        base, local, remote = self.sides.of(verdict.unit)
        if verdict.unit in self.notes or self.given.request.undoing:
            return None
        # A secret that the remote has too must not become the base, or masking it there would mask it here.
        leaving = (
            verdict.shared if verdict.shared != remote or local == remote != base else None,
            verdict.home if verdict.standing.saved else None,
        )
        suspects = [(value, "") for value in leaving if self.given.mode not in (Mode.RESTORE, Mode.ADD)]
        if self._restores_over(verdict, local):
            suspects.append((local, ""))  # A secret kept this value out of the repo, so the home has the only one.
        suspects.append((verdict.home if verdict.home != local else None, "the remote's version"))
        for value, whose in suspects:
            if value and (findings := find_secrets(self.strategy.readable(value), self.context.allowed)):
                here = local and find_secrets(self.strategy.readable(local), self.context.allowed)
                if here and whose:
                    continue  # It is in the home already, and holding the unit could keep a job firing twice.
                return held_for(here or findings, self.path, verdict.unit, self._label(verdict.unit, value), whose)
        return None

    def _restores_over(self, verdict: Verdict, local: str | None) -> bool:
        """A job is not spared if that would keep it firing where the repo says that it does not."""
        if self.given.mode is not Mode.RESTORE or verdict.home == local or self.given.choice(self.path, verdict.unit):
            return False
        if self.kind == "cron" and local and verdict.home:
            from replicator.strategies.cron.strategy import placement

            return placement(verdict.home).enabled or not placement(local).enabled
        return True

    def _guards(self, verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
        given, sides = self.given, self.sides
        if given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD):
            return {}
        free = [v for v in verdicts.values() if v.standing is Standing.AGREED and not given.choice(self.path, v.unit)]
        held = self._wiped([v.unit for v in free if v.shared is None and v.unit in sides.remote], sides.local, True)
        if self.kind == "config":  # What a reset leaves is factory defaults, so every change of it is held.
            outgoing = {v.unit for v in free if v.shared != sides.remote.get(v.unit)}
            reset = held or is_reset(sides.base, sides.local)
            held |= {unit for unit in outgoing if reset or sides.before.get(unit) is Standing.HELD}
        incoming = [v.unit for v in free if v.home is None and v.unit in sides.local]
        held |= self._wiped(incoming, sides.remote, given.state.by_hand)
        return {unit: sides.stay(unit, Standing.HELD, WIPE) for unit in held}

    def _wiped(self, removed: list[str], side: Units, suspect: bool) -> set[str]:
        had = [unit for unit in self.sides.base if unit != "_config_version"] if suspect else []
        kept = sum(unit in side for unit in had)
        by_share = suspect and self.kind != "memory"
        return wiped(removed, had=len(had), kept=kept, before=self.sides.before, by_share=by_share)

    def _enter(self, settled: list[Settled]) -> Units:
        plan, sides = self.result, self.sides
        home = carried_out(sides.local, [(s.verdict, s.verdict.home) for s in settled if s.receives])
        first, last = dict(sides.before), dict(sides.before)
        for unit in sides.before.keys() - {s.verdict.unit for s in settled}:
            if self.given.request.selects(self.path, unit):
                del first[unit], last[unit]
        for s in settled:
            for table, standing in zip(
                (first, last), standings_after(s, sides.before.get(s.verdict.unit)), strict=True
            ):
                table.pop(s.verdict.unit, None)
                table |= {s.verdict.unit: standing} if standing else {}
        receives = any(s.receives for s in settled)
        if receives:
            self._check_writable(home)
        elif self.document.broken:
            raise Unreadable(self.document.broken)
        commit = self._commit(settled, home, last) if self.given.mode.sends else {}

        plan.commit |= commit
        pushed = carried_out(sides.base, [(s.verdict, s.base_pushed) for s in settled])
        if self.profile_gone and self.given.request.allow_deletes and self.given.mode.sends:
            pushed = {}  # Else what stays in the remote would have the profile held as deleted on every run.
        if pushed != self.given.state.units.get(self.path, {}):
            plan.pushed.units[self.path] = pushed
        if first != self.given.state.before(self.path):
            plan.pushed.standings[self.path] = _plain(first)
        if receives:
            applied = carried_out(sides.base, [(s.verdict, s.base_applied) for s in settled])
            step = Advance({}, {self.path: applied}, {self.path: _plain(last)})
            plan.writes.append(Write(self.place, self.path, step, units=home))
        if self.kind == "memory":
            from replicator.strategies.memory.strategy import usage

            plan.memory[self.path] = (usage(home), self.context.char_limit)
            offered = {s.verdict.unit: s.remote for s in settled if s.remote and s.verdict.shared and not s.home}
            if self.given.mode is Mode.PUSH and 0 < self.context.char_limit < usage({**home, **offered}):
                plan.unfitting[self.path] = list(offered)
        for s in settled:
            self._report(s)
        return home

    def _check_writable(self, units: Units) -> None:
        if self.kind == "config" and self.given.scan.managed:
            raise Unreadable("this Hermes is managed, so its config cannot be written; list it in the setting exclude")
        self.strategy.embed(units, None if self.document.broken else self.document.live, self.context)

    def _commit(self, settled: list[Settled], home: Units, standings: Mapping[str, Standing]) -> dict[str, str | None]:
        files: dict[str, bytes | None] = {}
        if any(s.sends for s in settled):
            shared = carried_out(self.sides.remote, [(s.verdict, s.verdict.shared) for s in settled if s.sends])
            keep_file = shared or not (self.profile_gone or self.kind in ("soul", "agents"))
            files[self.place.stored] = self.strategy.render(shared, self.stored, self.context) if keep_file else None
        own = [unit for unit in home if unit in standings and standings[unit].saved]
        screened = {s.verdict.unit for s in settled if s.verdict.standing.saved}
        earlier = self._saved() if set(own) - screened else {}
        saved = {
            unit: value for unit in own if (value := (home if unit in screened else earlier).get(unit)) is not None
        }
        content = self.strategy.render(saved, None, self.context) if saved else None
        files[folder_of(self.given.name) + self.place.stored] = content
        entries = {
            path: None if data is None else f"{PLAIN} {self.given.contents.add(data)}" for path, data in files.items()
        }
        return {path: entry for path, entry in entries.items() if self.given.view.files.get(path) != entry}

    def _report(self, settled: Settled) -> None:
        plan, verdict = self.result, settled.verdict
        plan.again |= verdict.again
        noted = verdict.standing is not Standing.AGREED or (verdict.reason and (settled.sends or settled.receives))
        if not (noted or settled.sends or settled.receives):
            return
        label = self._label(verdict.unit, verdict.home or settled.local or verdict.shared or settled.remote or "")
        if settled.sends:
            plan.changes.append(
                Change("out", self.place, self.path, verdict.unit, label, settled.remote, verdict.shared)
            )
        if settled.receives:
            plan.changes.append(Change("in", self.place, self.path, verdict.unit, label, settled.local, verdict.home))
        if noted and (self.given.mode is not Mode.ADD or settled.local is None):
            note = Note(self.path, verdict.unit, label, verdict.standing, verdict.reason)
            plan.notes.append(self.notes.get(verdict.unit, note))

    def _label(self, unit: str, value: str) -> str:
        return self.strategy.label(unit, value) if value and unit else unit or self.path


def _plain(standings: Mapping[str, Standing]) -> dict[str, str]:
    return {unit: standing.value for unit, standing in standings.items()}
