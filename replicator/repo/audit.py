"""What a repo holds that it should not, and how to get rid of it. No result shows a secret's value."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from replicator.catalog import Catalog, profile_of
from replicator.exclusions import is_credential, is_forbidden
from replicator.repo.view import View
from replicator.sources.layout import is_hermes_config
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.config.strategy import ConfigStrategy, stored_secrets
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.text.secrets import find_secrets, mask
from replicator.system.hints import command
from replicator.system.words import size_in_words

_LARGEST_UNKNOWN = 16 * 2**20
"""A larger file that does not sync is not searched for secrets."""
_SHOWN = 12
_INSTANCE = re.compile(r"instances/[^/]+/")


class Kind(StrEnum):
    SESSIONS = "sessions"
    CREDENTIALS = "credentials"
    SECRET = "secret"
    LINK = "link"


class Offence(NamedTuple):
    path: str
    size: int
    kind: Kind
    detail: str


def audit(view: View, catalog: Catalog) -> list[Offence]:
    """Chat history, credential files and secrets anywhere in the view, and links where files should sync."""
    found = (_offence(view, catalog, path, entry) for path, entry in sorted(view.files.items()))
    return [offence for offence in found if offence]


def cleaned(view: View, offences: Iterable[Offence]) -> dict[str, bytes | None]:
    """The changes that take the offences off the tip. A text loses its secrets and keeps the rest."""
    return {
        offence.path: without_secrets(view, offence.path) if offence.kind is Kind.SECRET else None
        for offence in offences
        if offence.path in view.files
    }


def without_secrets(view: View, path: str) -> bytes | None:
    """`None` if they cannot be cut out."""
    data, context = view.read(path) or b"", Context(allowed=view.allowed)
    if _secret_keys(path, data, context):
        config = ConfigStrategy()
        return config.render(config.parse(data, context), data, context)
    with suppress(UnicodeDecodeError):
        masked = mask(data.decode()).encode()
        if b"\0" not in masked and not find_secrets(masked, view.allowed):
            return masked
    return None


def advice(offences: Sequence[Offence], subdir: str = "") -> list[str]:
    """For a person: what is exposed, with sizes, and the commands that purge it. Links expose nothing."""
    exposed = _by_folder([offence for offence in offences if offence.kind is not Kind.LINK])
    if not exposed:
        return []
    lines = ["The repo holds what should never be in it. None of it is applied to a home:"]
    lines += [f"  {item.path} ({size_in_words(item.size)}): {item.detail}" for item in exposed[:_SHOWN]]
    lines += [f"  and {len(exposed) - _SHOWN:,} more"] * (len(exposed) > _SHOWN)
    whole = [f"{subdir}/{item.path}".removeprefix("./").lstrip("/") for item in exposed if item.kind is not Kind.SECRET]
    options = ["--invert-paths", *(f"--path={shlex.quote(path)}" for path in whole)] if whole else []
    note = ""
    if len(whole) < len(exposed):
        options.append("--replace-text ../secrets.txt")
        note = ", with each secret on a line of ../secrets.txt"
    return [
        *lines,
        "Rotate every key and password in these files: whoever could read the repo has them.",
        f"To drop the excluded files, and the secrets in config.yaml, from the tip: {command('doctor', '--fix')}",
        *["Edit the other secrets out of their files."] * any(map(_is_in_text, exposed)),
        f"To purge them from history, in a fresh git clone --mirror{note}:",
        f"  git filter-repo {' '.join(options)}",
        "  then git push --force --mirror REMOTE, and on each machine: hermes-replicator init --rejoin",
    ]


def _is_in_text(offence: Offence) -> bool:
    return offence.kind is Kind.SECRET and not _is_config(offence.path)


def _is_config(path: str) -> bool:
    return path.rpartition("/")[2].startswith("config.yaml")


def _offence(view: View, catalog: Catalog, path: str, entry: str) -> Offence | None:
    in_home = _INSTANCE.sub("", path, count=1) if _INSTANCE.match(path) else path
    syncs = catalog.place_of_stored(in_home) is not None
    if not is_file(entry):
        in_the_way = syncs or catalog.place(f"{in_home}/")
        return Offence(path, 0, Kind.LINK, "a link" if entry[:3] == "120" else "a submodule") if in_the_way else None
    size, inner = view.blobs.size(blob_of(entry)), path[len(profile_of(path)) :]
    if inner.startswith("sessions/") or (is_forbidden(path) and "state.db" in path.lower()):
        return Offence(path, size, Kind.SESSIONS, "chat history")
    if is_forbidden(path) or is_credential(inner):
        return Offence(path, size, Kind.CREDENTIALS, "credentials")
    with suppress(Unreadable):
        if (syncs or size <= _LARGEST_UNKNOWN) and (detail := _secrets_in(path, view.read(path) or b"", view)):
            return Offence(path, size, Kind.SECRET, detail)
    return None


def _secrets_in(path: str, data: bytes, view: View) -> str:
    if keys := _secret_keys(path, data, Context(allowed=view.allowed)):
        return f"a secret at {', '.join(keys[:3])}" + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")
    findings = find_secrets(data, view.allowed)[:3]
    return ", ".join(f"{found.kind} on line {found.line} ({found.fingerprint})" for found in findings)


def _secret_keys(path: str, data: bytes, context: Context) -> list[str]:
    """Old copies of the config count too, but not another program's file of that name."""
    if not _is_config(path):
        return []
    if path[len(profile_of(path)) :] == "config.yaml" or is_hermes_config(data):
        with suppress(Unreadable):
            return stored_secrets(data, context)
    return []


def _by_folder(offences: list[Offence]) -> list[Offence]:
    """One offence for each of Hermes' folders that offends as a whole, the gravest first."""
    joined: dict[str, Offence] = {}
    for offence in offences:
        profile = profile_of(offence.path)
        top, slash, _ = offence.path[len(profile) :].partition("/")
        whole = slash and (top == "sessions" or is_credential(top))
        path = f"{profile}{top}/" if whole else offence.path
        joined[path] = offence._replace(path=path, size=offence.size + (joined[path].size if path in joined else 0))
    return sorted(joined.values(), key=lambda offence: list(Kind).index(offence.kind))
