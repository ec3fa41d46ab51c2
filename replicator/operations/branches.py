"""Which branch of a repo a home joins when nobody has named one."""

from replicator.engine.session import Session
from replicator.git.model import Branches
from replicator.repo.records import MARKER
from replicator.repo.view import View
from replicator.settings.schema import OLD_DEFAULT_BRANCH
from replicator.system.hints import Placeholder, command
from replicator.system.words import listed


def follow_default_branch(session: Session, view: View, messages: list[str]) -> View:
    """`view` is of the usual branch. A fleet that is there, or on master, stays there whatever the default is."""
    usual = session.settings.branch
    if _has_fleet(session, view):
        return view
    branches = session.store.branches()
    present = [name for name in dict.fromkeys([branches.default, usual, OLD_DEFAULT_BRANCH]) if name in branches.tips]
    if not present:
        chosen = _first_branch(branches, usual)
    elif OLD_DEFAULT_BRANCH in present[1:] and _has_fleet(session, view := _turn_to(session, OLD_DEFAULT_BRANCH, view)):
        chosen = OLD_DEFAULT_BRANCH
    else:
        chosen = present[0]
    if chosen != usual and usual in branches.tips:
        messages.append(f"The repo's branch {chosen} is used, and not {usual}.")
    elif chosen != usual:
        messages.append(f"The repo has no branch {usual}, so {chosen} is used.")
    return _turn_to(session, chosen, view)


def other_branches(session: Session) -> str:
    """For a person whose branch is not in the repo. Empty if it is after all, or the repo has no other."""
    names = sorted(session.store.branches().tips)
    return f"the repo has {listed(names)}" if names and session.settings.branch not in names else ""


def starting_a_branch(session: Session) -> list[str]:
    """A branch that nobody named, beside others, may well be a mistake."""
    if not (others := other_branches(session)):
        return []
    instead = command("init", "--branch", Placeholder("NAME"))
    return [f"This starts the branch {session.settings.branch}, and {others}. To join one of those: {instead}"]


def _first_branch(branches: Branches, usual: str) -> str:
    """An empty repo's default counts if someone chose it. Master is only what `git init` says by itself."""
    is_chosen = not branches.tips and branches.default not in ("", OLD_DEFAULT_BRANCH)
    return branches.default if is_chosen else usual


def _has_fleet(session: Session, view: View) -> bool:
    return any(path.rpartition("/")[2] == MARKER for path in view.files or session.store.host_files())


def _turn_to(session: Session, branch: str, view: View) -> View:
    if branch == session.settings.branch:
        return view
    session.reopen(session.settings._replace(branch=branch))
    return session.view(session.store.fetch(None))
