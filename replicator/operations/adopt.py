"""Takes over a home-made backup repo with one commit on top of its history. No file is removed."""

from collections.abc import Mapping
from os import urandom
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.engine.session import LostRace, Session, until_landed
from replicator.repo.audit import advice, audit, obstacles, without_secrets
from replicator.repo.records import MARKER, Marker, encoded
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.sources.backup import Backup
from replicator.sources.layout import find_layout, strays_at_top
from replicator.sources.namesakes import second_copies
from replicator.strategies.blobs import blob_of, enclosing
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command
from replicator.system.words import listed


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
    backup = Backup(view.files, session.store, session.settings.limits, view.allowed)
    backup.regroup(strays_at_top(view), catalog)
    backup.convert_facts()
    backup.convert_skill_flags()
    backup.make_portable(str(session.home.root))

    stock = backup.stock_skills(session.home.root)
    links = [obstacle.path for obstacle in obstacles(view, catalog)]
    copies = second_copies(backup.view(), catalog, session.home.root, set(stock))
    unwanted = {*stock, *copies, *links, *backup.environments(), *backup.seeded_descriptions(session.home.root)}
    for_no_home = {path for path in backup.files if enclosing(path, unwanted) and catalog.place(path)} | set(links)
    changed = _screen_new_files(backup, view, catalog, for_no_home)
    left_out = {path: entry for path, entry in backup.files.items() if path in for_no_home}
    backup.put(MARKER, encoded(Marker(repo=repo_id, left_out=left_out)))

    messages = _account(backup, catalog, session.settings.subdir, stock, links)
    if copies:
        pairs = listed([f"{copy} (of {first})" for copy, first in sorted(copies.items())])
        messages.append(f"Second copies of skills, which stay in the repo and reach no home: {pairs}.")
    if exposures := audit(view, catalog, session.store.stream):
        messages += advice(exposures, session.settings).lines()
    return Adoption(backup.view(view.tip), {path: backup.files[path] for path in (*changed, MARKER)}, messages)


def _account(backup: Backup, catalog: Catalog, subdir: str, stock: list[str], links: list[str]) -> list[str]:
    """What was found, and what of it will not arrive."""
    places = {place for path in backup.files if (place := catalog.place_of_stored(path))}
    messages = []
    if places:
        where = f"in {subdir}/" if subdir.strip(".") else "at the top"
        messages.append(f"Found a backup of a home {where} of the repo. Its history and other files stay.")
        messages.append("If a script still commits this backup, turn it off.")
    messages += backup.messages
    messages += [f"Not taken in: {path}: {why}" for path, why in backup.problems.items()]
    if stock:
        messages.append(f"Untouched bundled or hub skills, which no home receives: {len(stock):,}.")
    if links:
        messages.append(f"The backup lacks the content of these links or nested repos: {listed(links)}.")
    if own := backup.own_artifacts(catalog):
        names = listed(own, len(own))
        messages.append(f"These belong to one machine and reach no home; copy by hand those that you want: {names}.")
    if code := sorted(place.path for place in places if place.artifact.is_code):
        take = command("resolve", code[0], "--take", "remote")
        messages.append(f"Hermes runs {' and '.join(code)} unasked, so they arrive only when taken: {take}")
    return messages


def _screen_new_files(backup: Backup, view: View, catalog: Catalog, for_no_home: set[str]) -> list[str]:
    """Of the files that the conversion made or copied, keep those that are worth committing, and return their paths.

    We commit no secret, not even one that the repo has elsewhere.
    """
    new = {}
    for path, entry in list(backup.files.items()):
        if view.files.get(path) == entry:
            continue
        if path in for_no_home or not catalog.place_of_stored(path):
            del backup.files[path]
        else:
            new[path] = entry

    for exposure in audit(backup.view(only=new), catalog, backup.stream):
        path = exposure.path
        is_config = exposure.fixable and not exposure.is_whole
        if is_config and (data := without_secrets(path, backup.read(blob_of(new[path])), view.allowed)) is not None:
            backup.put(path, data)
            continue
        del new[path]
        if path in view.files:
            backup.files[path] = view.files[path]  # It was only being made portable, so the repo's version stays.
        else:
            del backup.files[path]
            backup.problems[path] = exposure.detail
    return list(new)
