"""What a repo holds that it should not, and how to get rid of it. No result shows a secret's value."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from replicator.catalog import CONFIG, Catalog
from replicator.exclusions import is_excluded
from replicator.repo import purge
from replicator.repo.judge import (
    Exposed,
    Offence,
    is_in_tree,
    judge_content,
    judge_name,
    judge_stored,
    offending_folder,
    within_profile,
)
from replicator.repo.records import split_instance
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_of, is_file, mode_of
from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.model import Context
from replicator.strategies.text.secrets import mask
from replicator.system.hints import command
from replicator.system.words import listed, size_in_words

ROTATE = "Rotate every key and password in these files: whoever could read the repo has them."

_SHOWN = 12
_LINK_MODE = "120000"
_WHOLE_FILES = {Exposed.SESSIONS: "chat history", Exposed.CREDENTIALS: "credentials"}


class Exposure(NamedTuple):
    """A file that the judge refuses."""

    path: str
    size: int
    exposed: Exposed
    detail: str
    is_whole: bool
    """No edit of its content would help, so the file has to go."""
    fixable: bool
    """It can be put right at the tip without any home changing."""
    known: tuple[str, ...] = ()
    """The home's own credentials in it, each as `SHOP_KEY in .env`."""


class Obstacle(NamedTuple):
    """A link or a submodule where files should sync. It exposes nothing."""

    path: str
    what: str


class Advice(NamedTuple):
    """What to tell a person about a repo's exposures."""

    found: list[str]
    """What is exposed, with sizes, and that its keys must be rotated."""
    by_us: str
    """The command that cleans the tip."""
    by_hand: list[str]
    """What that command leaves to a person: other secrets, and the history."""

    def lines(self) -> list[str]:
        heading = "The repo holds what should never be in it. None of it is applied to a home:"
        return [heading, *self.found, self.by_us, *self.by_hand]


def audit(view: View, catalog: Catalog, stream: Callable[[str], Iterable[bytes]]) -> list[Exposure]:
    """Chat history, credential files and secrets anywhere in the view. `stream` gives a blob in pieces."""
    exposures, allowed = [], view.allowed
    for path, entry in sorted(view.files.items()):
        if not is_file(entry):
            continue
        blob = blob_of(entry)
        offences = judge_name(path, allowed) or judge_stored(path, stream(blob), allowed)
        if offences and (exposure := exposure_of(path, view.blobs.size(blob), offences, catalog)):
            exposures.append(exposure)
    return exposures


def obstacles(view: View, catalog: Catalog) -> list[Obstacle]:
    found = []
    for path, entry in sorted(view.files.items()):
        _, in_home = split_instance(path)
        if not is_file(entry) and (catalog.place_of_stored(in_home) or catalog.place(f"{in_home}/")):
            found.append(Obstacle(path, "a link" if mode_of(entry) == _LINK_MODE else "a submodule"))
    return found


def cleaned(view: View, exposures: Iterable[Exposure]) -> dict[str, bytes | None]:
    """The changes that take the exposures off the tip. A text loses its secrets and keeps the rest."""
    changes: dict[str, bytes | None] = {}
    for exposure in exposures:
        path = exposure.path
        changes[path] = None if exposure.is_whole else without_secrets(path, view.read(path) or b"", view.allowed)
    return changes


def without_secrets(path: str, data: bytes, allowed: frozenset[str]) -> bytes | None:
    """`None` if they cannot be cut out."""
    if any(offence.key for offence in judge_stored(path, [data], allowed)):
        config, context = ConfigStrategy(), Context(allowed=allowed)
        return config.render(config.parse(data, context), data, context)
    with suppress(UnicodeDecodeError):
        masked = mask(data.decode()).encode()
        if b"\0" not in masked and not judge_content([masked], allowed):
            return masked
    return None


def listing(exposures: Iterable[Exposure]) -> list[str]:
    exposed = _by_folder(exposures)
    found = [f"  {item.path} ({size_in_words(item.size)}): {item.detail}" for item in exposed[:_SHOWN]]
    if len(exposed) > _SHOWN:
        found.append(f"  and {len(exposed) - _SHOWN:,} more")
    return found


def advice(exposures: Sequence[Exposure], settings: Settings, earlier: Sequence[Exposure] = ()) -> Advice:
    """`exposures` are at the tip. One purge must also take out those that only history has."""
    exposed, found, everything = _by_folder(exposures), listing(exposures), [*exposures, *earlier]
    if only_earlier := [each for each in earlier if each.path not in {item.path for item in exposures}]:
        found += ["Its history also holds:", *listing(only_earlier)]
    found += [ROTATE, *to_rotate(everything)]

    by_hand = []
    if any(not item.fixable and not item.is_whole for item in exposed):
        by_hand.append("Edit the other secrets out of their files.")
    if any(not item.fixable and item.is_whole for item in exposed):
        by_hand.append("Remove or rename the files that lie in a folder that syncs, in a home or a clone.")
    by_us = f"To drop the excluded files, and the secrets in config.yaml, from the tip: {command('doctor', '--fix')}"
    return Advice(found, by_us, by_hand + how_to_purge(everything, settings))


def to_rotate(exposures: Iterable[Exposure]) -> list[str]:
    """A line for each of the home's own credentials among them."""
    places: dict[str, dict[str, None]] = {}
    for exposure in exposures:
        for title in exposure.known:
            places.setdefault(title, {})[exposure.path] = None
    return [f"Rotate {title}: it was sent in {listed(list(paths), 3)}." for title, paths in places.items()]


def files_to_purge(exposures: Iterable[Exposure]) -> list[str]:
    """A file that only has a secret in its name is renamed with the texts."""
    return [each.path for each in _by_folder(each for each in exposures if each.exposed in _WHOLE_FILES)]


def how_to_purge(exposures: Sequence[Exposure], settings: Settings) -> list[str]:
    has_texts = any(each.exposed not in _WHOLE_FILES for each in exposures)
    return purge.recipe(settings, files_to_purge(exposures), texts=has_texts)


def exposure_of(
    path: str, size: int, offences: Sequence[Offence], catalog: Catalog, *, is_past: bool = False
) -> Exposure | None:
    """`None` if there is nothing to tell."""
    if is_past:
        # A config that once did not parse was mended since, and is no reason to rewrite history.
        offences = [offence for offence in offences if offence.exposed is not Exposed.UNKNOWN]
    if not offences:
        return None
    first = offences[0]
    is_whole = first.in_name or first.exposed in _WHOLE_FILES
    if _may_be_in_a_home(path, catalog):
        # Its removal, or its text with the secret masked, would reach that home as an edit.
        fixable = False
    elif is_whole:
        fixable = True
    else:
        # A config's secrets never enter a home from the repo. Those in any other text are for a person to edit out.
        # So is a value that only this home knows: to the others it is a setting, which they would lose.
        is_config = first.exposed is Exposed.SECRET and within_profile(path).startswith(CONFIG)
        fixable = is_config and any(offence.key or not offence.known for offence in offences)
    known = tuple(dict.fromkeys(offence.known for offence in offences if offence.known))
    return Exposure(path, size, first.exposed, _detail(offences), is_whole, fixable, known)


def _may_be_in_a_home(path: str, catalog: Catalog) -> bool:
    """Whether it syncs as a file of a tree: for this home, or for one that does not ignore it."""
    _, in_home = split_instance(path)
    if place := catalog.place_of_stored(in_home):
        return place.artifact.is_tree
    return is_in_tree(path) and not is_excluded(in_home)


def _detail(offences: Sequence[Offence]) -> str:
    first = offences[0]
    if first.exposed in _WHOLE_FILES:
        return _WHOLE_FILES[first.exposed]
    if keys := [offence.key for offence in offences if offence.key]:
        return f"a secret at {listed(keys, 3)}"
    secrets = [offence for offence in offences if offence.exposed is Exposed.SECRET]
    return ", ".join(map(_described, secrets[:3] or offences))


def _described(offence: Offence) -> str:
    where = ""
    if offence.in_name:
        where = " in its name"
    elif offence.line:
        where = f" on line {offence.line}"
    return f"{offence.what}{where} ({offence.fingerprint})"


def _by_folder(exposures: Iterable[Exposure]) -> list[Exposure]:
    """One exposure for each of Hermes' folders that offends as a whole, the gravest first."""
    joined: dict[str, Exposure] = {}
    for exposure in exposures:
        path = offending_folder(exposure.path) or exposure.path
        size_so_far = joined[path].size if path in joined else 0
        joined[path] = exposure._replace(path=path, size=size_so_far + exposure.size)
    return sorted(joined.values(), key=lambda exposure: list(Exposed).index(exposure.exposed))
