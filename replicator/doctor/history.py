"""Looks through all that the remote has been sent: each version of each file, the messages, and the notes."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import CONFIG, Catalog
from replicator.engine.session import PERSON_WAIT, Session
from replicator.git.store import Store
from replicator.home import STATE_FOLDER, Home
from replicator.live.scan import load_catalog
from replicator.repo import purge
from replicator.repo.audit import Exposure, exposure_of, files_to_purge
from replicator.repo.judge import judge_content, judge_name, judge_stored, known_in, within_profile
from replicator.repo.records import MARKER, RECORD
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.text.decoding import encoding_of
from replicator.strategies.text.known_values import KnownValue
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError

_SHORTEST_TEXT = 6


class Sent(NamedTuple):
    place: str
    """A file's path, or words for what is no file."""
    read: Callable[[], Iterable[bytes]]
    size: int
    is_file: bool = True
    at_tip: bool = False


class Sighting(NamedTuple):
    """Where a text is."""

    line: int
    at_tip: list[str]
    earlier: list[str]
    here: list[str]
    """Our own files in the home."""


class Prepared(NamedTuple):
    sightings: list[Sighting]
    rules: Path | None
    """The file that was written, if the remote has any of the texts."""
    steps: list[str]


def everything_sent(store: Store, view: View) -> Iterator[Sent]:
    """Newest first. A version that several commits have comes once."""
    commits = store.commits(view.tip, None) if view.tip else None
    seen = set()
    for commit in commits or ():
        for path, (_, entry) in store.changes(next(iter(commit.parents), None), commit.id).items():
            if entry and is_file(entry) and (path, entry) not in seen:
                seen.add((path, entry))
                blob = blob_of(entry)
                yield Sent(path, partial(store.stream, blob), store.size(blob), at_tip=view.files.get(path) == entry)
    yield _text("the commit messages", "\n".join(each.message for each in commits or ()).encode("utf-8", "replace"))
    for kind in store.note_kinds():
        yield from (_text(f"the {kind} of {name}", note) for name, note in store.notes(kind).items())


def exposed_earlier(store: Store, view: View, catalog: Catalog) -> list[Exposure]:
    """What the judge refuses among all that is not a file at the tip."""
    exposures, allowed = [], view.allowed
    for sent in everything_sent(store, view):
        if sent.at_tip:
            continue
        # Parsing every version of every document would take minutes. Only a config needs it to show its secrets.
        is_config = sent.is_file and within_profile(sent.place).startswith(CONFIG)
        offences = judge_name(sent.place, allowed) if sent.is_file else []
        if not offences:
            pieces = sent.read()
            offences = judge_stored(sent.place, pieces, allowed) if is_config else judge_content(pieces, allowed)
        if exposure := exposure_of(sent.place, sent.size, offences, catalog, is_past=True):
            exposures.append(exposure)
    return exposures


def prepare_purge(home: Home, file: Path) -> Prepared:
    """Find the texts that `file` lists, and write beside it the rules that take them out. The repo is only read."""
    texts = _texts_in(file)
    with Session(home, PERSON_WAIT, dry_run=True) as session:
        view, settings = session.healing(session.fetch), session.settings
        _refuse_our_own_words(view, texts, file)
        sightings = _search(session, view, texts)
        files = files_to_purge(exposed_earlier(session.store, view, load_catalog(home, settings)))
    if not any(each.at_tip or each.earlier for each in sightings):
        return Prepared(sightings, None, [])
    rules = file.absolute().with_name(purge.RULES_FILE)
    disk.replace_file(rules, purge.rules_for(texts.values()))
    return Prepared(sightings, rules, purge.rewriting(settings, files, texts=True))


def _text(place: str, data: bytes) -> Sent:
    return Sent(place, lambda: [data], len(data), is_file=False)


def _texts_in(file: Path) -> dict[int, KnownValue]:
    """By line. No message repeats one."""
    data = file.read_bytes()
    try:
        lines = data.decode(encoding_of(data)).replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8", hint="save it as UTF-8, and run again") from None
    texts = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    if not texts:
        raise UsageError(f"{file} is empty", hint="put each text on a line of its own")
    for number, text in texts.items():
        if len(text) < _SHORTEST_TEXT:
            problem = f"line {number} of {file} is so short that it would be replaced in unrelated text"
            raise UsageError(problem, hint="add the words around it")
    return {number: KnownValue(text, f"line {number}", str(file)) for number, text in texts.items()}


def _refuse_our_own_words(view: View, texts: dict[int, KnownValue], file: Path) -> None:
    """With one of those replaced, no home could read the repo."""
    ours = [view.read(MARKER) or b"", f"{MARKER} {RECORD} Instance: ".encode()]
    ours += [f"instances/{name}/".encode() for name in view.instances()]
    for text in known_in(ours, list(texts.values())):
        raise UsageError(f"{text.name} of {file} is a word that the repo needs", hint="add the words around it")


def _search(session: Session, view: View, texts: dict[int, KnownValue]) -> list[Sighting]:
    sought = list(texts.values())
    found = {text: Sighting(number, [], [], []) for number, text in texts.items()}
    for sent in everything_sent(session.store, view):
        in_content = known_in(sent.read(), sought)
        if in_content and sent.at_tip and any(b"\0" in piece for piece in sent.read()):
            raise ReplicatorError(
                f"{in_content[0].name} is in {sent.place}, which is not plain text: a replacement would break it",
                hint="take it out of that file in the home, sync, and run again",
                state=UNCHANGED,
                kind="held",
            )
        for text in {*in_content, *known_in([sent.place.encode("utf-8", "surrogateescape")], sought)}:
            places = found[text].at_tip if sent.at_tip else found[text].earlier
            if sent.place not in places:
                places.append(sent.place)
    for path in sorted(session.folder.rglob("*")):
        name = path.relative_to(session.folder).as_posix()
        # The cache is a copy of the remote.
        if path.is_file() and not name.startswith("cache/") and not name.endswith("lock"):
            for text in known_in([path.read_bytes()], sought):
                found[text].here.append(f"{STATE_FOLDER}/{name}")
    return list(found.values())
