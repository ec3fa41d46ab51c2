"""Whether a job will find what it needs on the machine that it is going to."""

from replicator.catalog import profile_of
from replicator.engine.observe import Look, saved_catalog
from replicator.live.needs import lacking_here
from replicator.strategies.cron.strategy import needs
from replicator.strategies.model import Key
from replicator.strategies.text.paths import HOME_TOKEN
from replicator.system.errors import UNCHANGED, ReplicatorError


def require_followed(look: Look, keys: list[Key], machine: str) -> None:
    """A machine that leaves a jobs file out would own the job, and never fire it."""
    catalog = look.given.catalog if machine == look.session.name else saved_catalog(look.given.view, machine)
    for path, id in keys:
        if catalog and not catalog.place(path):
            raise ReplicatorError(
                f"{machine} does not sync {path}, so it could never fire the job {id}",
                hint=f"name another machine; or on {machine}, change the setting only, exclude or profiles, and sync",
                state=UNCHANGED,
                kind="jobs",
            )


def warnings_for(look: Look, key: Key, label: str, machine: str) -> list[str]:
    """Another machine is judged by the repo. It checks for itself when the job, or the standby, reaches it."""
    value = look.versions.shared(key) or look.versions.local(key) or ""
    if machine == look.session.name:
        return [
            f"{label} needs the {each}, which this machine lacks."
            for each in lacking_here(look.session.home, key[0], value)
        ]
    lines = [f"{label} needs the {each}, which {machine} lacks." for each in _not_in_repo(look, key, value, machine)]
    wanted = needs(value)
    for kind, path in (("workdir", wanted.workdir), ("interpreter", wanted.interpreter)):
        if path and not _arrives(look, path, machine):
            lines.append(f"{label} needs the {kind} {path}, which no sync brings: see that {machine} has it.")
    return lines


def _not_in_repo(look: Look, key: Key, value: str, machine: str) -> list[str]:
    wanted, profile, records = needs(value), profile_of(key[0]), look.versions.records
    from_hub = {name: set(record.hub_skills.get(f"{profile}skills", ())) for name, record in records.items()}
    from_hub[look.session.name] = set(look.given.scan.hub_skills.get(profile, ()))
    files, lacking_too = _files_of(look, machine), lacking_here(look.session.home, key[0], value)
    lacking = []
    for name in wanted.skills:
        # A bundled skill comes with Hermes, and is in no record. So only one that is known to be missing is named.
        is_in_doubt = any(name in skills for skills in from_hub.values()) or f"skill {name}" in lacking_too
        is_shared = any(path.startswith(f"{profile}skills/") and f"/{name}/" in path for path in files)
        if is_in_doubt and not is_shared and name not in from_hub.get(machine, ()):
            lacking.append(f"skill {name}")
    for script in wanted.scripts:
        name = script.removeprefix(f"{HOME_TOKEN}/{profile}scripts/").removeprefix("./")
        if f"{profile}scripts/{name}" not in files:
            lacking.append(f"script {name}")
    return lacking


def _arrives(look: Look, path: str, machine: str) -> bool:
    """Whether it is the home, or a file or folder in it that a sync brings."""
    inside = path.removeprefix(HOME_TOKEN).strip("/")
    if not path.startswith(HOME_TOKEN):
        return False
    return not inside or any(f"{file}/".startswith(f"{inside}/") for file in _files_of(look, machine))


def _files_of(look: Look, machine: str) -> set[str]:
    """What the machine has, or will have once this home and it have synced."""
    view = look.given.view
    return {*view.files, *view.saved(machine), *(change.path for change in look.report.going("out") if change.new)}
