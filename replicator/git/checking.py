"""Reads all of a cache to find damage."""

import hashlib
from collections import deque

from replicator.git import graph
from replicator.git.cache import Cache
from replicator.git.model import MissingObject
from replicator.git.packs.pack import Pack
from replicator.system.errors import ReplicatorError


def check_cache(cache: Cache) -> list[str]:
    problems = []
    objects = cache.objects
    objects.close()
    try:
        for pack in objects.packs:
            try:
                _check_sums(pack)
                for id in pack.ids():
                    deque(objects.open(id)[2], 0)
            except MissingObject as error:
                problems.append(error.problem)
        if not problems:
            check_history(cache)
    except ReplicatorError as error:
        problems.append(error.problem if isinstance(error, MissingObject) else error.message)
    return problems


def _check_sums(pack: Pack) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in pack.data.span(0, pack.data.size - 20):
        digest.update(chunk)
    with open(pack.stem + ".idx", "rb") as file:
        index = file.read()
    if index[-40:] != digest.digest() + hashlib.sha1(index[:-20], usedforsecurity=False).digest():
        raise pack.data.damaged()


def check_history(cache: Cache) -> None:
    """Raise `MissingObject` unless every object of the commits at hand is here."""
    objects, shallow, tip = cache.objects, cache.shallow(), cache.recall("tip")
    if not isinstance(tip, str):
        return
    reached = graph.walk(objects, tip)
    lost = reached.absent - {parent for id in shallow for parent in graph.links(objects, id).parents}
    for id in [*lost, *graph.objects_of(objects, reached.parents)]:
        objects.locate(id)
