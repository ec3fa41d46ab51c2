"""The ways to resolve: take a side, keep what a wipe would delete, or write a new version.

Each looks at the home, has `choices.Chooser` say what is chosen for each unit, and hands that to `carry_out`.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from replicator.engine.observe import look_now
from replicator.engine.session import PERSON_WAIT, Session
from replicator.home import Home
from replicator.operations.resume import resume
from replicator.plan.notes import address_of
from replicator.steering import drafts, kept, put_back
from replicator.steering.carry_out import Resolved, carry_out
from replicator.steering.choices import LOCAL, REMOTE, Choices, Chooser, UnitChoice
from replicator.strategies.model import Choice, Key, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command


def take(home: Home, addresses: list[str], source: str, *, dry_run: bool = False) -> Resolved:
    """Take the version of `local`, `remote` or an instance. With no address, in every open conflict."""
    with _choosing(home, dry_run) as chooser:
        look = chooser.look
        if source == LOCAL and (unusable := put_back.unusable_documents(look, addresses)):
            if len(addresses) > len(unusable):
                raise UsageError(f"resolve {unusable[0].path} by itself: the remote's version cannot be read")
            return Resolved(put_back.last_readable(look, unusable))
        resolved = carry_out(look, chooser.taking(addresses, source), chooser.conflicts)
        if source in (LOCAL, REMOTE, look.session.name):
            kept.release(chooser, resolved)
        return resolved


def keep(home: Home, addresses: list[str], *, dry_run: bool = False) -> Resolved:
    """Call off deletions that are held as a wipe. With no address, all of them."""
    with _choosing(home, dry_run) as chooser:
        choices, to_restore = put_back.keeping(chooser, addresses)
        resolved = carry_out(chooser.look, choices, {})
        if to_restore:
            restored = put_back.restore_paths(chooser.look, to_restore)
            resolved.report.changes += restored.changes
            resolved.report.notes += restored.notes
        return resolved


def edit(home: Home, addresses: list[str], *, dry_run: bool = False) -> Resolved:
    """Open a copy of each unit in the editor. The lock is not held meanwhile, so the periodic job carries on."""
    with _choosing(home, dry_run=True) as chooser:
        keys = chooser.select(addresses) if addresses else list(chooser.conflicts)
        seen = _as_seen(chooser, keys)
        drafted = {key: drafts.draft(chooser, key) for key in keys}
    copies = drafts.Copies(drafted)
    try:
        for file in copies.files.values():
            drafts.open_editor(file)
        with _choosing(home, dry_run) as chooser:
            resolved = carry_out(chooser.look, _written(chooser, copies.files, seen), chooser.conflicts)
    except ReplicatorError as error:
        _keep_if_edited(copies, error)
        raise
    if any(result.refused for result in resolved.results):
        resolved.report.messages.append(f"Your text is kept in {copies.folder}.")
    else:
        copies.remove()
    return resolved


def take_file(home: Home, address: str, file: Path, *, dry_run: bool = False) -> Resolved:
    """Settle one unit with the content of a file."""
    with _choosing(home, dry_run) as chooser:
        keys = chooser.select([address])
        if len(keys) > 1:
            raise UsageError(f"{address} has {len(keys)} units to resolve", hint=f"name one, as {address_of(keys[0])}")
        seen = _as_seen(chooser, keys)
        return carry_out(chooser.look, _written(chooser, {keys[0]: file}, seen), chooser.conflicts)


def _as_seen(chooser: Chooser, keys: list[Key]) -> dict[Key, UnitChoice]:
    """The versions that a person's own text is to replace. It settles the sides of all instances."""
    for key in keys:
        chooser.require_synced(key, ("out",))
    return {key: chooser.choose(key, None, overrule=True) for key in keys}


def _keep_if_edited(copies: drafts.Copies, error: ReplicatorError) -> None:
    """After a failure, keep what the person wrote, and have the error say how to use it."""
    if edited := copies.edited():
        again = (command("resolve", address_of(key), "--file", str(file)) for key, file in edited.items())
        error.hint = "your text is kept; once it is right:\n  " + "\n  ".join(again)
        return
    copies.remove()
    if error.kind == "bad-edit":
        error.hint = "run again, and save the result"


def _written(chooser: Chooser, files: Mapping[Key, Path], seen: Mapping[Key, UnitChoice]) -> Choices:
    choices = Choices()
    for key, file in files.items():
        data = file.read_bytes()
        choices.blobs.append(data)
        try:
            value = drafts.value_of(chooser.versions, key, data)
        except Unreadable as error:
            raise ReplicatorError(
                f"your version of {address_of(key)} is not used: {error}",
                hint=f"correct {file} and run again",
                state=UNCHANGED,
                kind="bad-edit",
            ) from None
        choices.units[key] = seen[key]._replace(here=Choice(value, share=chooser.is_shared(key)))
    return choices


@contextmanager
def _choosing(home: Home, dry_run: bool) -> Iterator[Chooser]:
    with Session(home, PERSON_WAIT, dry_run=dry_run) as session:
        resume(session)
        yield Chooser(look_now(session))
