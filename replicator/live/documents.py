"""Reads the artifacts that are merged unit by unit: single files, and databases through their exports."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from replicator.catalog import Place
from replicator.home import STATE_FOLDER
from replicator.live.model import Document, Scan
from replicator.strategies.model import Context, Units, Unreadable
from replicator.strategies.text.damage import refuse_damage
from replicator.strategies.text.paths import to_live
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.regular import read_regular

if TYPE_CHECKING:
    from replicator.strategies.own.tables import TablesStrategy

_STORE_SETTINGS = ("plugins", "hermes-memory-store")
_SECONDS_FOR_A_WRITE = 2


def read_document(place: Place, location: str, context: Context, size_limit: int) -> Document:
    """Raises `OSError` or `Unreadable` if the file cannot be read at all."""
    live = _read(place, location, size_limit)
    try:
        refuse_damage(live or b"")
        projection = None if live is None else place.artifact.document.project(live, context)
    except Unreadable as error:
        return Document(place, location, live, None, str(error), error.why.cause.is_damage)
    return Document(place, location, live, projection)


def lock_of(place: Place, scan: Scan) -> str:
    """Where the lock lies under which a document is written. Empty if it has none."""
    lock = place.artifact.lock
    if not lock:
        return ""
    return scan.at(lock if lock.startswith(f"{STATE_FOLDER}/") else place.profile + lock)


@contextmanager
def between_writes(place: Place, scan: Scan) -> Iterator[None]:
    """Around a read. On Windows, Hermes' write would fail while we have the file open, so there we take its lock."""
    with ExitStack() as stack:
        if scan.windows and os.path.exists(lock := lock_of(place, scan)):
            with suppress(LockTimeout, OSError):
                stack.enter_context(file_lock(lock, _SECONDS_FOR_A_WRITE))
        yield


def fact_database(profile_root: str, root: str, config: Units) -> str:
    """Where Hermes keeps this profile's facts."""
    path = _store_setting(config, "db_path")
    if not isinstance(path, str) or not path.strip():
        return os.path.join(profile_root, "memory_store.db")
    path = to_live(path, root).replace("${HERMES_HOME}", profile_root).replace("$HERMES_HOME", profile_root)
    return os.path.join(profile_root, os.path.expanduser(path))


def vector_size(config: Units) -> int:
    size = str(_store_setting(config, "hrr_dim"))
    return int(size) if size.isdecimal() and 0 < int(size) <= 65536 else 1024


def _store_setting(config: Units, name: str) -> object:
    if not any(unit.startswith("plugins") for unit in config):
        return None
    from replicator.strategies.config.strategy import setting_of

    return setting_of(config, *_STORE_SETTINGS, name)


def import_own_database(place: Place, location: str, before: bytes | None, after: bytes) -> bool:
    """False, with nothing written, if its export is not `before`. Raises `Unreadable`."""
    from replicator.live.tables import import_tables

    return import_tables(location, _tables_strategy(place), before, after)


def tables_left_out(document: Document, size_limit: int) -> list[str]:
    """Of an own database that the scan has read. Raises `OSError` or `Unreadable`."""
    from replicator.live.tables import unknown_tables

    return unknown_tables(document.location, _tables_strategy(document.place), size_limit)


def _tables_strategy(place: Place) -> "TablesStrategy":
    return cast("TablesStrategy", place.artifact.document)


def _read(place: Place, location: str, size_limit: int) -> bytes | None:
    """Only a home that has a database pays for loading SQLite."""
    if not (place.artifact.is_database or place.artifact.is_tables):
        return read_regular(location, size_limit)
    if not os.path.lexists(location):
        return None
    if place.artifact.is_tables:
        from replicator.live.tables import export_tables

        return export_tables(location, _tables_strategy(place), size_limit)
    from replicator.live.facts import export_facts

    return export_facts(Path(location))
