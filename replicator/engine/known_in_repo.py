"""Looks for a home's known values at the repo's tip: those that the fleet has allowed, and those that are new here.

The repo may hold no hash of such a value, so the marker allows it by the fingerprint of its name. The value that was
meant is noted in the home. Another value under that name, later or on another machine, is a secret as before.
"""

from collections.abc import Callable, Collection, Iterable

from replicator.git.store import MissingObject, Store
from replicator.home import Home
from replicator.live.known_values import hash_of, load_marks, save_marks
from replicator.repo.judge import known_in
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.text.known_values import KnownValue, in_force
from replicator.strategies.text.secrets import is_allowed
from replicator.system.hints import command

_MARK = 4
"""Hex digits of a hash: enough to tell a new value, and too few to confirm a guess."""


def release(home: Home, values: Collection[KnownValue]) -> None:
    """Note that these are the values which their names' fingerprints allow."""
    if values:
        marks = load_marks(home)
        save_marks(home, marks._replace(released=sorted({*marks.released, *map(hash_of, values)})))
    for known in values:
        known.is_released = True


def follow_releases(home: Home, store: Store, view: View) -> None:
    """A value whose name was allowed elsewhere is the one that was meant if the repo has it."""
    if allowed := view.allowed:
        in_doubt = [known for known in in_force.get()() if known.fingerprint in allowed and not known.is_released]
        release(home, _at_tip(store, view, in_doubt))


def already_sent(home: Home, store: Store, latest: Callable[[], View]) -> list[str]:
    """A key may reach a skill before it reaches `.env`. Nothing can hold it then, so a person is told, once."""
    marks, values = load_marks(home), in_force.get()()
    now = {known: hash_of(known)[:_MARK] for known in values}
    if set(now.values()) == set(marks.checked):
        return []
    try:
        view = latest()
        new = (known for known, mark in now.items() if mark not in marks.checked)
        found = _at_tip(store, view, (known for known in new if not is_allowed(known, view.allowed)))
    except MissingObject:
        store.reset()  # The next run fetches the cache again, and looks then.
        return []
    save_marks(home, marks._replace(checked=sorted(set(now.values()))))
    return [
        f"The repo already has the value of {known.title}, in {path}. Rotate it, and see {command('doctor')}"
        for known, path in found.items()
    ]


def _at_tip(store: Store, view: View, values: Iterable[KnownValue]) -> dict[KnownValue, str]:
    """The first file that holds each value."""
    sought, found = list(values), {}
    for path, entry in view.files.items():
        if not sought:
            break
        if is_file(entry):
            for known in known_in(store.stream(blob_of(entry)), sought):
                found[known] = path
                sought.remove(known)
    return found
