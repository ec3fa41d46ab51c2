"""Writes what syncs of a home as a zip that `hermes import` takes: no secrets, no run state, every job disabled."""

import os
import stat
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from replicator.engine.observe import OUTGOING, look_at
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.documents import vector_size
from replicator.live.model import Document
from replicator.plan.model import Given
from replicator.strategies.blobs import EXECUTABLE, blob_of, mode_of
from replicator.strategies.model import Context, Sides, Units, Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.secrets import find_secrets
from replicator.system import disk
from replicator.system.errors import ReplicatorError

_NO_CONFIG = b"# `hermes import` knows a backup by this file.\n"


@dataclass
class Exported:
    files: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """What is not in the zip although it syncs, with the reason."""
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By config file: the keys to supply after the import."""
    jobs: int = 0
    hub_skills: list[str] = field(default_factory=list)
    """What `hermes skills install` takes to bring each one back."""


def export(home: Home, target: Path, *, root: str = "", dry_run: bool = False) -> Exported:
    """`root` is the path of the home that will import it, if that differs. `target` is replaced whole or not at all."""
    with Session(home, preview=True, alone=True) as session:
        view = session.view(None)
        with suppress(ReplicatorError):
            view = session.last_seen()  # For what a person has allowed.
        given = look_at(session, view, OUTGOING).given
        exported = Exported(left_out={path: why.reason for path, why in given.scan.held.items()})
        context = given.context._replace(instance="", root=root or given.context.root)
    members = _members(given, context, exported)
    exported.files = [path for path, _, _ in members] if dry_run else _write(target, members)
    exported.hub_skills = sorted({name for skills in given.scan.hub_skills.values() for name in skills.values()})
    return exported


def _members(given: Given, context: Context, exported: Exported) -> Iterator[tuple[str, int, bytes]]:
    written = set()
    for path in sorted({*given.scan.documents, *given.scan.files}):
        try:
            entry = given.scan.files.get(path)
            data = _file(given, path) if entry else _document(given, given.scan.documents[path], context, exported)
        except Unreadable as error:
            exported.left_out[path] = str(error)
            continue
        if data is not None:
            written.add(path)
            yield path, 0o600 if entry is None else 0o755 if mode_of(entry) == EXECUTABLE else 0o644, data
    if "config.yaml" not in written:
        yield "config.yaml", 0o600, _NO_CONFIG


def _file(given: Given, path: str) -> bytes:
    if any("\ud800" <= character <= "\udfff" for character in path):
        raise Unreadable("its name is not UTF-8, which a zip needs")
    data = given.read_blob(blob_of(given.scan.files[path]))
    _refuse_secret(data, given.context)
    return data


def _document(given: Given, document: Document, context: Context, exported: Exported) -> bytes | None:
    if document.broken:
        raise Unreadable(document.broken)
    path, kind = document.place.path, document.place.artifact.strategy
    strategy, units = strategy_named(kind), {}
    for unit, value in document.units.items():
        try:
            _refuse_secret(strategy.readable(value), context)
            units[unit] = value
        except Unreadable as error:
            exported.left_out[f"{path}#{unit}" if unit else path] = str(error)
    if document.secrets:
        exported.secrets[path] = sorted(document.secrets)
    if kind == "cron":
        # As they would arrive in a home with no name: copies, which fire only once a person resumes them.
        units = {
            verdict.unit: verdict.home for verdict in strategy.merge(Sides({}, {}, units), context) if verdict.home
        }
        exported.jobs += len(units)
    if not units:
        return None
    data = strategy.embed(units, None, context)
    config = given.scan.documents.get(f"{document.place.profile}config.yaml")
    return _database(data, config.units if config else {}) if kind == "facts" else data


def _refuse_secret(data: bytes | str, context: Context) -> None:
    if findings := find_secrets(data, context.allowed):
        raise Unreadable(f"it holds a secret: line {findings[0].line} ({findings[0].kind})")


def _database(facts: bytes, config: Units) -> bytes:
    from replicator.live.facts import import_facts

    with disk.scratch_folder() as scratch:
        database = Path(scratch, "memory_store.db")
        import_facts(database, None, facts, vector_size(config))
        return database.read_bytes()


def _write(target: Path, members: Iterator[tuple[str, int, bytes]]) -> list[str]:
    temp = target.with_name(disk.TEMP_PREFIX + target.name)
    disk.remove(temp)
    try:
        disk.write_new(temp, b"", flush=False)
        with zipfile.ZipFile(temp, "w") as archive:
            for path, mode, data in members:
                member = zipfile.ZipInfo(path, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
                member.external_attr = (stat.S_IFREG | mode) << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED)
            names = archive.namelist()
        disk.flush_path(temp)
        disk.rename(temp, target)
    finally:
        disk.remove(temp)
    disk.flush_path(os.path.dirname(os.path.abspath(target)))
    return names
