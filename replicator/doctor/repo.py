"""Checks of the cache, the remote and what it holds."""

from collections.abc import Iterator

from replicator.doctor.finding import Finding, Grade, failed
from replicator.doctor.history import exposed_earlier
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.known_values import read_known_values
from replicator.live.scan import load_catalog
from replicator.operations.addresses import inside_home
from replicator.repo.audit import ROTATE, Exposure, advice, audit, cleaned, how_to_purge, listing, obstacles, to_rotate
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
    if problem := inside_home(session.home, session.settings.remote):
        yield Finding("remote", Grade.WARNING, problem, f"join one elsewhere: {command('init', 'REMOTE')}")
    if session.holds(view.record(session.name)):
        yield Finding("remote", Grade.OK, f"{session.settings.remote}, branch {session.settings.branch}")
    else:
        message = f"this home no longer holds the name {session.name}, so it sends nothing"
        fix = f"to keep it as a machine of its own: {command('init', '--name', 'NEW')}"
        if session.displacement(view) == "retired":
            fix = f"to come back under that name: {command('init', '--rejoin')}"
        yield Finding("remote", Grade.PROBLEM, message, fix)


def check_contents(session: Session, view: View) -> Iterator[Finding]:
    catalog = load_catalog(session.home, session.settings)
    findings = []
    exposures, earlier = audit(view, catalog, session.store.stream), exposed_earlier(session.store, view, catalog)
    if exposures:
        findings.append(_exposed(session, exposures, earlier))
    elif earlier:
        findings.append(_in_history(session, earlier))
    for path in read_known_values(session.home).unread:
        message = f"{path} cannot be read, so a copy of a key in it is not recognised"
        findings.append(Finding("contents", Grade.WARNING, message, "let this user read it"))
    findings += [failed("contents", error) for error in view.damaged_records()]
    for path, what in obstacles(view, catalog):
        fix = "in a clone of the remote, put the files in its place or remove it"
        findings.append(Finding("contents", Grade.WARNING, f"{path} is {what}, which does not sync", fix))
    yield from findings or [Finding("contents", Grade.OK, "no excluded file or secret, at the tip or in history")]


def _in_history(session: Session, earlier: list[Exposure]) -> Finding:
    """It is a problem for as long as the home still uses one of the keys."""
    in_use = to_rotate(earlier)
    details = [*listing(earlier), ROTATE, *in_use, *how_to_purge(earlier, session.settings)]
    grade = Grade.PROBLEM if in_use else Grade.WARNING
    fix = f"rotate the keys, and purge as above; for what is no secret: {command('allow', 'FINGERPRINT')}"
    return Finding("contents", grade, "its history holds excluded files or secrets", fix, details)


def _exposed(session: Session, exposures: list[Exposure], earlier: list[Exposure]) -> Finding:
    home, advised = session.home, advice(exposures, session.settings, earlier)
    message, details = "it holds excluded files or secrets", [*advised.found, *advised.by_hand]
    if any(exposure.fixable for exposure in exposures):
        return Finding("contents", Grade.PROBLEM, message, command("doctor", "--fix"), details, lambda: _clean(home))
    by_hand = f"edit each secret out, in a home or a clone; if it is none: {command('allow', 'FINGERPRINT')}"
    return Finding("contents", Grade.PROBLEM, message, by_hand, details)


def check_size(session: Session, view: View) -> Iterator[Finding]:
    total = session.store.remote_size()
    sizes = sorted((view.blobs.size(blob_of(entry)), path) for path, entry in view.files.items() if is_file(entry))
    if total < _LARGE_REPO and not any(size >= _LARGE_FILE for size, _ in sizes):
        yield Finding("size", Grade.OK, size_in_words(total))
        return
    largest = [f"{path} ({size_in_words(size)})" for size, path in reversed(sizes[-5:])]
    message = f"the repo takes {size_in_words(total)}; a git host may refuse it or its largest files"
    fix = "list what need not sync in .replicatorignore; git filter-repo purges it from history"
    yield Finding("size", Grade.WARNING, message, fix, largest)


def _rebuild(home: Home) -> None:
    with Session(home) as session:
        session.store.reset()
        session.fetch()


def _clean(home: Home) -> None:
    """Take what is fixable off the tip, in a new commit. The history still has it."""
    with Session(home) as session:
        catalog = load_catalog(home, session.settings)

        def edit(view: View) -> dict[str, bytes | None]:
            exposures = audit(view, catalog, session.store.stream)
            return cleaned(view, [exposure for exposure in exposures if exposure.fixable])

        session.publish(edit, f"{session.name}: drop excluded files and secrets")
