"""Takes over a home-made backup repo with one commit on top of its history. No file is removed."""

from collections.abc import Mapping
from os import urandom
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.engine.session import LostRace, Session, until_landed
from replicator.repo.audit import Kind, advice, audit, without_secrets
from replicator.repo.records import MARKER, Marker, encoded
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.sources.backup import Backup
from replicator.sources.layout import find_layout, strays_at_top
from replicator.strategies.blobs import enclosing
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command


class Adoption(NamedTuple):
    view: View
    """The repo as it will be."""
    changes: Mapping[str, str]
    messages: list[str]


def folder_to_join(view: View) -> str:
    """Where the agent is, or may go, in a repo without our marker at its top."""
    if layout := find_layout(view):
        return layout.folder
    catalog = Catalog(Settings())
    if foreign := sorted({place.path for path in view.files if (place := catalog.place(path))}):
        raise ReplicatorError(
            f"the repo holds no Hermes home, but its {', '.join(foreign)} would be merged into this one",
            hint="give the agent a folder with --subdir hermes, or use the top all the same with --subdir .",
            state=UNCHANGED,
            kind="not-a-home",
        )
    return ""


def adopt(session: Session, view: View, messages: list[str]) -> View:
    """Make `view`, which has no marker, the shared tree. Returns the repo as it then is."""

    def attempt() -> Adoption:
        nonlocal view
        adoption = _adoption(session, view, urandom(16).hex())
        subject = f"{session.name}: adopt the repo"
        try:
            commit = session.send(view, adoption.changes, adoption.view.blobs.read, subject, step=None)
        except LostRace:
            view = session.view(session.store.fetch(view.tip))
            if MARKER not in view.files:
                raise
            return adoption._replace(view=view)  # Another machine adopted it at the same moment.
        if commit is None:
            session.imagined = adoption.view  # The rest of a dry run goes on as if it had landed.
            return adoption
        return adoption._replace(view=session.view(commit))

    adoption = until_landed(attempt)
    messages += adoption.messages
    return adoption.view


def _adoption(session: Session, view: View, repo_id: str) -> Adoption:
    """What it takes for `view`, which has no marker, to be the shared tree. Nothing is written."""
    catalog = Catalog(Settings(include=session.settings.include))
    offences = audit(view, catalog)
    backup = Backup(view.files, session.store, session.settings.limits)
    backup.regroup(strays_at_top(view), catalog)
    backup.convert_facts()
    backup.make_portable(str(session.home.root))
    stock = backup.stock_skills(session.home.root)
    links = [offence.path for offence in offences if offence.kind is Kind.LINK]
    unwanted = {*stock, *links, *backup.environments()}
    left_out = {path: entry for path, entry in backup.files.items() if enclosing(path, unwanted)}
    left_out = {path: entry for path, entry in left_out.items() if path in links or catalog.place(path)}
    changes = _new_files(backup, view, catalog, left_out)
    left_out = {path: entry for path, entry in left_out.items() if path in backup.files}
    backup.put(MARKER, encoded(Marker(repo=repo_id, left_out=left_out)))

    places = {place for path in backup.files if (place := catalog.place_of_stored(path))}
    where = f"in {session.settings.subdir}/" if session.settings.subdir.strip(".") else "at the top"
    found = f"Found a backup of a home {where} of the repo. Its history and other files stay."
    messages = [found, "If a script still commits this backup, turn it off."] if places else []
    messages += [*backup.messages, *(f"Not taken in: {path}: {why}" for path, why in backup.problems.items())]
    if stock:
        messages.append(f"Untouched bundled or hub skills, which no home receives: {len(stock):,}.")
    if links:
        listed = ", ".join(links[:5]) + (f" and {len(links) - 5:,} more" if len(links) > 5 else "")
        messages.append(f"The backup lacks the content of these links or nested repos: {listed}.")
    if code := sorted(place.path for place in places if place.artifact.is_code):
        take = command("resolve", code[0], "--take", "remote")
        messages.append(f"Hermes runs {' and '.join(code)} unasked, so they arrive only when taken: {take}")
    messages += advice(offences, session.settings.subdir)
    return Adoption(backup.view(view.tip), {path: backup.files[path] for path in (*changes, MARKER)}, messages)


def _new_files(backup: Backup, view: View, catalog: Catalog, left_out: Mapping[str, str]) -> list[str]:
    """What the conversion made or copied. We commit no secret, not even one that the repo has elsewhere."""
    new = {path: entry for path, entry in backup.files.items() if view.files.get(path) != entry}
    for path in [path for path in new if path in left_out or not catalog.place_of_stored(path)]:
        del new[path], backup.files[path]
    for offence in audit(backup.view(only=new), catalog):
        data = without_secrets(backup.view(), offence.path) if offence.kind is Kind.SECRET else None
        if data is not None and offence.path.endswith("config.yaml"):
            backup.put(offence.path, data)
            continue
        del new[offence.path], backup.files[offence.path]
        if offence.path in view.files:
            backup.files[offence.path] = view.files[offence.path]
        else:
            backup.problems[offence.path] = offence.detail
    return list(new)
