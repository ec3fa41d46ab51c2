"""The ways to resolve: take a side, keep what a wipe would delete, or write a new version."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from replicator.engine.observe import look_now
from replicator.engine.session import PERSON_WAIT, Session
from replicator.home import Home
from replicator.operations.full_sync import sync_in
from replicator.operations.resume import resume
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.steering import drafts, put_back
from replicator.steering.carry_out import Resolved, carry_out
from replicator.steering.choices import LOCAL, Chooser, Pick, Picks
from replicator.strategies.model import Choice, Key, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command


def take(home: Home, addresses: list[str], source: str, *, dry_run: bool = False) -> Resolved:
    """Take the version of `local`, `remote` or an instance. With no address, in every open conflict."""
    with _choosing(home, dry_run) as chooser:
        look = chooser.look
        unusable = put_back.unusable_documents(look, addresses) if source == LOCAL else []
        if not unusable:
            return carry_out(look, chooser.taking(addresses, source), chooser.conflicts)
        if len(addresses) > len(unusable):
            raise UsageError(f"resolve {unusable[0].path} by itself: the remote's version cannot be read")
        for place in unusable:
            put_back.put_back(look, place)
        report = sync_in(look.session, Request(only=frozenset(addresses)))
        verb = "Would put" if dry_run else "Put"
        report.messages += [
            f"{verb} back the repo's last readable {place.stored}, to merge with." for place in unusable
        ]
        return Resolved(report)


def keep(home: Home, addresses: list[str], *, dry_run: bool = False) -> Resolved:
    """Call off deletions that are held as a wipe. With no address, all of them."""
    with _choosing(home, dry_run) as chooser:
        picks, profiles = put_back.keeping(chooser, addresses)
        resolved = carry_out(chooser.look, picks, {})
        if profiles:
            restored = put_back.restore_profiles(chooser.look, profiles)
            resolved.report.changes += restored.changes
            resolved.report.notes += restored.notes
        return resolved


def edit(home: Home, addresses: list[str], *, dry_run: bool = False) -> Resolved:
    """Open a copy of each unit in the editor. The lock is not held meanwhile, so the periodic job carries on."""
    with _choosing(home, dry_run=True) as chooser:
        keys = chooser.select(addresses) if addresses else list(chooser.conflicts)
        for key in keys:
            chooser.require_synced(key, ("out",))
        texts = {key: drafts.draft(chooser, key) for key in keys}
        seen = {key: chooser.pick(key, None, overrule=True) for key in keys}
    folder = Path(mkdtemp(prefix="hermes-replicator-"))
    copies = {key: folder / str(number) / name for number, (key, (name, _)) in enumerate(texts.items(), 1)}
    for key, copy in copies.items():
        copy.parent.mkdir()
        copy.write_bytes(texts[key][1].encode())
    try:
        for copy in copies.values():
            drafts.open_editor(copy)
        resolved = _write(home, copies, seen, dry_run)
    except ReplicatorError as error:
        written = {
            key: copy for key, copy in copies.items() if copy.exists() and copy.read_bytes() != texts[key][1].encode()
        }
        if written:
            again = (command("resolve", address_of(key), "--file", str(copy)) for key, copy in written.items())
            error.hint = "your text is kept; once it is right:\n  " + "\n  ".join(again)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            error.hint = "run again, and save the result" if error.kind == "bad-edit" else error.hint
        raise
    if any(outcome.refused for outcome in resolved.outcomes):
        resolved.report.messages.append(f"Your text is kept in {folder}.")
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return resolved


def take_file(home: Home, address: str, file: Path, *, dry_run: bool = False) -> Resolved:
    """Settle one unit with the content of a file."""
    with _choosing(home, dry_run) as chooser:
        keys = chooser.select([address])
        if len(keys) > 1:
            raise UsageError(f"{address} has {len(keys)} units to resolve", hint=f"name one, as {address_of(keys[0])}")
        chooser.require_synced(keys[0], ("out",))
        seen = {keys[0]: chooser.pick(keys[0], None, overrule=True)}
        return carry_out(chooser.look, _written(chooser, {keys[0]: file}, seen), chooser.conflicts)


def _write(home: Home, copies: Mapping[Key, Path], seen: Mapping[Key, Pick], dry_run: bool) -> Resolved:
    with _choosing(home, dry_run) as chooser:
        return carry_out(chooser.look, _written(chooser, copies, seen), chooser.conflicts)


def _written(chooser: Chooser, files: Mapping[Key, Path], seen: Mapping[Key, Pick]) -> Picks:
    picks = Picks()
    for key, file in files.items():
        picks.blobs.append(data := file.read_bytes())
        try:
            value = drafts.value_of(chooser.versions, key, data)
        except Unreadable as error:
            raise ReplicatorError(
                f"your version of {address_of(key)} is not used: {error}",
                hint=f"correct {file} and run again",
                state=UNCHANGED,
                kind="bad-edit",
            ) from None
        picks.units[key] = seen[key]._replace(choice=Choice(value, share=chooser.is_shared(key)))
    return picks


@contextmanager
def _choosing(home: Home, dry_run: bool) -> Iterator[Chooser]:
    with Session(home, PERSON_WAIT, preview=dry_run) as session:
        resume(session)
        yield Chooser(look_now(session))
