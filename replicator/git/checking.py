"""Reads all of a cache to find damage."""

from replicator.git import graph
from replicator.git.cache import Cache
from replicator.git.model import MissingObject
from replicator.system.errors import ReplicatorError


def check_cache(cache: Cache) -> list[str]:
    problems = []
    objects = cache.objects
    objects.close()
    try:
        for pack in objects.packs:
            try:
                pack.verify()
            except MissingObject as error:
                problems.append(error.problem)
        if not problems:
            check_history(cache)
    except ReplicatorError as error:
        problems.append(error.problem if isinstance(error, MissingObject) else error.message)
    return problems


def check_history(cache: Cache) -> None:
    """Raise `MissingObject` unless every object of the commits at hand is here."""
    objects, shallow, tip = cache.objects, cache.shallow(), cache.recall("tip")
    if not isinstance(tip, str):
        return
    reached = graph.walk(objects, tip)
    lost = reached.absent - {parent for id in shallow for parent in graph.links(objects, id).parents}
    for id in [*lost, *graph.objects_of(objects, reached.parents)]:
        objects.locate(id)
