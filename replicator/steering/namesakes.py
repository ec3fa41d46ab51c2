"""Two skills of one name are one conflict, although each of their files is a unit. A choice settles all of them."""

from collections.abc import Callable, Mapping

from replicator.engine.observe import Look
from replicator.steering.conflicts import Conflict
from replicator.strategies.model import WHOLE, Key


def with_namesakes(
    look: Look, keys: list[Key], conflicts: Mapping[Key, Conflict], concerns: Callable[[Conflict], bool]
) -> list[Key]:
    """The keys, and the rest of each such conflict that one of them is in, as far as the choice `concerns` it."""
    leaders = {conflicts[key].goes_with or key[0] for key in keys if key in conflicts and key[1] == WHOLE}
    names = {name for path in leaders for name in _names(look, conflicts[path, WHOLE])}
    if not names:
        return keys
    others = [conflict for conflict in conflicts.values() if concerns(conflict)]
    unlinked = {conflict.path: _names(look, conflict) for conflict in others if not conflict.goes_with}
    # A skill has two names, and each may be another's.
    while linked := [path for path, its_names in unlinked.items() if names & its_names]:
        leaders.update(linked)
        names = names.union(*map(unlinked.pop, linked))
    rest = (conflict.key for conflict in others if (conflict.goes_with or conflict.path) in leaders)
    return list(dict.fromkeys((*keys, *rest)))


def _names(look: Look, conflict: Conflict) -> set[tuple[str, str]]:
    """With its profile, each name that the file has on one side of the conflict and not on all."""
    versions, place = look.versions, look.versions.place(conflict.path)
    if place is None or not place.artifact.is_tree:
        return set()
    entries = [versions.shared(conflict.key), *(versions.of(name, conflict.key) for name in conflict.others)]
    if conflict.here:
        entries.append(versions.local(conflict.key))
    claims = place.artifact.tree.claims
    sides = [claims(conflict.path, entry, (), look.plan.contents) if entry else set() for entry in entries]
    return {(place.profile, name) for name in set.union(*sides) - set.intersection(*sides)}
