"""Checks of the cache, the remote and what it holds."""

from collections.abc import Iterator

from replicator.catalog import profile_of
from replicator.doctor.finding import Finding, Grade, failed
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.scan import load_catalog
from replicator.repo.audit import Kind, Offence, advice, audit, cleaned
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, is_file
from replicator.system.hints import command
from replicator.system.words import size_in_words

_LARGE_REPO, _LARGE_FILE = 10**9, 50 * 10**6
"""Where the common git hosts begin to warn."""


def check_cache(session: Session) -> Iterator[Finding]:
    home = session.home
    if damage := session.store.check():
        fix = command("doctor", "--fix")
        yield Finding("cache", Grade.PROBLEM, "the cache is damaged", fix, damage, lambda: _rebuild(home))
    else:
        yield Finding("cache", Grade.OK, "every object is sound")


def check_remote(session: Session, view: View) -> Iterator[Finding]:
    if session.holds(view.record(session.name)):
        yield Finding("remote", Grade.OK, f"{session.settings.remote}, branch {session.settings.branch}")
    else:
        message = f"this home no longer holds the name {session.name}, so it sends nothing"
        yield Finding(
            "remote", Grade.PROBLEM, message, f"to keep it as a machine of its own: {command('init', '--name', 'NEW')}"
        )


def check_contents(session: Session, view: View) -> Iterator[Finding]:
    home, offences = session.home, audit(view, load_catalog(session.home, session.settings))
    if lines := advice(offences, session.settings.subdir):
        by_us = command("doctor", "--fix")
        message, details = "it holds excluded files or secrets", [line for line in lines[1:] if by_us not in line]
        by_hand = f"edit each secret out, in a home or a clone; if it is none: {command('allow', 'FINGERPRINT')}"
        fix, repair = (by_us, lambda: _clean(home)) if any(map(_in_no_home, offences)) else (by_hand, None)
        yield Finding("contents", Grade.PROBLEM, message, fix, details, repair)
    damaged = [failed("contents", error) for error in view.damaged_records()]
    yield from damaged
    for link in (offence for offence in offences if offence.kind is Kind.LINK):
        fix = "in a clone of the remote, put the files in its place or remove it"
        yield Finding("contents", Grade.WARNING, f"{link.path} is {link.detail}, which does not sync", fix)
    if not (offences or damaged):
        yield Finding("contents", Grade.OK, "no excluded file or secret at the tip")


def check_size(session: Session, view: View) -> Iterator[Finding]:
    total = session.store.remote_size()
    sizes = sorted((view.blobs.size(blob_of(entry)), path) for path, entry in view.files.items() if is_file(entry))
    if total < _LARGE_REPO and not any(size >= _LARGE_FILE for size, _ in sizes):
        yield Finding("size", Grade.OK, size_in_words(total))
        return
    largest = [f"{path} ({size_in_words(size)})" for size, path in sizes[:-6:-1]]
    message = f"the repo takes {size_in_words(total)}; a git host may refuse it or its largest files"
    fix = "list what need not sync in .replicatorignore; git filter-repo purges it from history"
    yield Finding("size", Grade.WARNING, message, fix, largest)


def _in_no_home(offence: Offence) -> bool:
    """Whether it can leave the tip without any home changing.

    A script with its secret masked would reach, as an edit, the home that runs it. A config's secrets never do.
    """
    if offence.kind is Kind.SECRET:
        return offence.path.removeprefix(profile_of(offence.path)).startswith("config.yaml")
    return offence.kind is not Kind.LINK


def _rebuild(home: Home) -> None:
    with Session(home) as session:
        session.store.reset()
        session.fetch()


def _clean(home: Home) -> None:
    """One more commit, so history keeps whatever leaves the tip."""
    with Session(home) as session:
        catalog = load_catalog(home, session.settings)

        def edit(view: View) -> dict[str, bytes | None]:
            return cleaned(view, filter(_in_no_home, audit(view, catalog)))

        session.publish(edit, f"{session.name}: drop excluded files and secrets")
