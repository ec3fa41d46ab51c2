"""How a conflict that was settled on one machine is settled on the machine that has it.

A decision says that one saved side gives way to the shared version. It is carried out only while the home still
has that conflict with that very side, so it can replace nothing that the person who decided has not seen.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from replicator.home import STATE_FOLDER
from replicator.plan.model import Given
from replicator.plan.request import Key
from replicator.plan.state import WHOLE
from replicator.repo.view import View, folder_of
from replicator.strategies.blobs import blob_id
from replicator.strategies.model import Choice, Mode, Standing, Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system.errors import newer_format

FORMAT = 1


def file_of(name: str) -> str:
    return f"{folder_of(name)}{STATE_FOLDER}/decisions.json"


def mark_of(side: str | None) -> str:
    """Names a side without holding it."""
    return blob_id(ascii(side).encode())


def decisions_for(view: View, name: str) -> dict[Key, str]:
    """The mark of each side that is to give way. A damaged file decides nothing, so its conflicts stay open."""
    if file_of(name) in view.files:
        with suppress(Unreadable, TypeError, KeyError):
            stored = load_json(decode(view.read(file_of(name)) or b""))
            if stored["format"] > FORMAT:
                raise newer_format(f"the remote's {file_of(name)}", stored["format"], FORMAT)
            return {(str(item["path"]), str(item["unit"])): str(item["side"]) for item in stored["decisions"]}
    return {}


def encoded_decisions(decisions: Mapping[Key, str]) -> bytes:
    items = [{"path": path, "unit": unit, "side": mark} for (path, unit), mark in sorted(decisions.items())]
    return json.dumps({"format": FORMAT, "decisions": items}, indent=2).encode() + b"\n"


def with_decisions(given: Given) -> Given:
    """`given`, with the decisions that still apply as choices."""
    choices = {}
    for key, mark in decisions_for(given.view, given.name).items() if _decides(given) else ():
        if given.state.before(key[0]).get(key[1]) is Standing.CONFLICT:
            with suppress(Unreadable):
                local, shared = _sides(given, *key)
                if mark_of(local) == mark:
                    choices[key] = Choice(shared, share=False)
    return given._replace(request=given.request._replace(choices=choices)) if choices else given


def spent_decisions(given: Given) -> dict[str, None]:
    """What a run's commit removes: the decisions, once a two-way run has looked at all that they can name."""
    path = file_of(given.name)
    if path not in given.view.files or given.mode is not Mode.SYNC or not _decides(given):
        return {}
    places = (given.catalog.place(path) for path, _ in decisions_for(given.view, given.name))
    return {path: None} if all(given.wanted(place) for place in places if place) else {}


def _decides(given: Given) -> bool:
    return bool(given.context.instance) and given.mode in (Mode.SYNC, Mode.PULL) and not given.request.only


def _sides(given: Given, path: str, unit: str) -> tuple[str | None, str | None]:
    document = given.scan.documents.get(path)
    if document is None:
        return given.scan.files.get(path) if unit == WHOLE else None, given.view.files.get(path)
    stored = given.view.read(document.place.stored)
    shared = strategy_named(document.place.artifact.strategy).parse(stored, given.context) if stored else {}
    return document.units.get(unit), shared.get(unit)
