"""What a person should know about the address with which a home joins."""

from replicator.engine.session import Session
from replicator.git.address import parse_address
from replicator.home import Home
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.system.errors import ReplicatorError
from replicator.system.hints import Placeholder, command


def inside_home(home: Home, remote: str) -> str:
    """The warning for a repo that goes with the home, as the default one does where HOME is the home. Else empty."""
    folder = parse_address(remote).path
    if folder is None or not folder.resolve().is_relative_to(home.root.resolve()):
        return ""
    return f"the repo {folder} lies inside the home, and would be lost with it"


def words_to_join(settings: Settings) -> list[str]:
    """What a command needs to make a home this instance again. A home that only receives has saved no settings."""
    words = [settings.remote, "--name", settings.name] if settings.name else [settings.remote]
    if settings.branch != Settings().branch:
        words += ["--branch", settings.branch]
    if settings.subdir:
        words += ["--subdir", settings.subdir]
    if settings.encryption:
        words += ["--key-file", Placeholder("FILE")]
    if settings.receive_only:
        words += [*(word for path in settings.only for word in ("--only", path)), "--receive-only"]
    return words


def keep_working_address(session: Session) -> list[str]:
    """Turn back to the home's own address if that leads to the same repo. Returns what to tell a person.

    A deploy job often has an address or a login that ends with the job, and syncing would end with it.
    """
    own, offered = load_settings(session.home), session.settings
    if not (own.remote and own.name) or parse_address(own.remote).text == offered.remote:
        return []
    is_same_instance = (own.name, own.branch, own.subdir) == (offered.name, offered.branch, offered.subdir)
    if is_same_instance and _has_all_of_it(session, own.remote):
        change = command("init", offered.remote)
        return [f"Kept this home's address for the same repo, {own.remote}. To change it: {change}"]
    session.reopen(offered)
    return [f"This home's remote changes from {own.remote} to {offered.remote}."]


def _has_all_of_it(session: Session, other: str) -> bool:
    """Whether the repo at `other` has the tip of the session's remote. A mirror that fell behind is another repo."""
    try:
        wanted = session.store.fetch(None)
        session.reopen(session.settings._replace(remote=other))
        tip = session.store.fetch(None)
        return bool(wanted and tip and (tip == wanted or session.store.commits(tip, wanted) is not None))
    except ReplicatorError:
        return False
