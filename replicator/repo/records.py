"""Our own files in the repo: the marker at its top, and each instance's record in its folder."""

import re
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, get_args, get_origin

from replicator.git.model import MARKER as MARKER
from replicator.strategies.model import Standing, Unreadable
from replicator.strategies.text.regex import regex
from replicator.system.stored import Format

INSTANCES = "instances/"
RECORD = "instance.json"
FORMAT = Format(indented=True, sorted=True)

_NAME = regex(r"[a-z0-9][a-z0-9_-]{0,63}")
_RESERVED = ("local", "remote")


@dataclass(frozen=True)
class Marker:
    """What holds for the whole fleet. Its presence tells our repo from any other."""

    repo: str = ""
    allowed: list[str] = field(default_factory=list)
    """Fingerprints that a person declared not to be secrets."""
    shared: dict[str, list[str]] = field(default_factory=dict)
    """By config file: keys that a person shared although they are own by default.

    By file of a tree: the entry that a person sent although it looks damaged.
    """
    left_out: dict[str, str] = field(default_factory=dict)
    """Entries of an adopted backup that no home should receive, such as its untouched bundled skills."""
    stock: list[str] = field(default_factory=list)
    """The marks of skills that a home sent as Hermes ships them, after a reset."""


@dataclass(frozen=True)
class Record:
    """What the repo knows of an instance, beside the files in its folder."""

    home: str = ""
    """The id of the home that holds the name."""
    retired: bool = False
    differs: dict[str, dict[str, str]] = field(default_factory=dict)
    """By path and unit: the standing of all that is not as in the shared tree."""
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By config file: the keys whose values stay on the machine."""
    hub_skills: dict[str, dict[str, str]] = field(default_factory=dict)
    """By skills folder: the name and hub identifier of each skill installed from the hub."""
    unseeded: dict[str, dict[str, str]] = field(default_factory=dict)
    """By skills folder: the name and Hermes' hash of each bundled skill that a rebuilt home is not to get."""
    opted_out: dict[str, list[str]] = field(default_factory=dict)
    """By skills folder into which Hermes is to seed nothing more: the bundled skills that it has."""
    root: str = ""
    """The home's path, once a file that it sent has named it."""
    overfull: dict[str, list[str]] = field(default_factory=dict)
    """By file that is over its size limit: the shared units that it holds, which a restore lets in all the same."""
    held: dict[str, str] = field(default_factory=dict)
    """By path: why the repo lacks the home's version of it, or of a unit in it."""

    def standings(self, path: str) -> dict[str, Standing]:
        """A standing that only a later release knows is passed over."""
        known = {standing.value for standing in Standing}
        return {unit: Standing(value) for unit, value in self.differs.get(path, {}).items() if value in known}


Stored = TypeVar("Stored", Marker, Record)


def is_name(name: str) -> bool:
    """Whether an instance may be called this."""
    return bool(_NAME.fullmatch(name)) and name not in _RESERVED


def is_from_the_forge(path: str) -> bool:
    """Whether a new repo often starts with this file. It may lie in the clear beside an encrypted repo."""
    return bool(re.fullmatch(r"(readme|licen[cs]e)(\.\w+)?|\.git(ignore|attributes|keep)", path, re.IGNORECASE))


def folder_of(name: str) -> str:
    return f"{INSTANCES}{name}/"


def split_instance(path: str) -> tuple[str, str]:
    """The instance in whose folder a path of the repo lies, and the path within it. The shared tree has no name."""
    parts = path.split("/", 2)
    if len(parts) == 3 and parts[0] == "instances":
        return parts[1], parts[2]
    return "", path


def encoded(stored: Marker | Record) -> bytes:
    """Stable text without the empty fields, so that an unchanged record makes no commit."""
    return FORMAT.encode({name: value for name, value in vars(stored).items() if value})


def decoded(kind: type[Stored], data: bytes, what: str) -> Stored:
    """Fields that this release does not know are passed over. Raises `Unreadable`."""
    values = FORMAT.decode(data, what)
    known = [each for each in fields(kind) if each.name in values]
    for each in known:
        if not _fits(values[each.name], each.type):
            raise Unreadable(f"its field {each.name} has the wrong form")
    return kind(**{each.name: values[each.name] for each in known})


def _fits(value: Any, annotation: Any) -> bool:
    """Whether a JSON value has the type of an annotation such as `dict[str, list[str]]`."""
    if not isinstance(value, get_origin(annotation) or annotation):
        return False
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return all(_fits(item, get_args(annotation)[-1]) for item in items)
