"""Every setting, with its default."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from replicator.settings.banks import Banks
from replicator.settings.context import Digest, Summaries
from replicator.settings.fields import Duration, Size
from replicator.settings.network import Network
from replicator.settings.unattended import Deploy, Sealed, Tick

FORMAT = 1
OLD_DEFAULT_BRANCH = "master"
"""The branch that is tried when a repo lacks the one in the settings."""


class ConfigKeys(NamedTuple):
    own: Annotated[tuple[str, ...], "More keys that stay on this machine, such as display.skin or tts.*."] = ()
    shared: Annotated[tuple[str, ...], "Keys that sync although they are own by default."] = ()


class Limits(NamedTuple):
    file_size: Annotated[Size, "A larger file is held."] = Size(100 * 10**6)
    file_count: Annotated[int, "A run stops when the home, the remote or an archive has more files."] = 200_000
    depth: Annotated[int, "A YAML or JSON file nested deeper is held."] = 100
    values: Annotated[int, "A YAML file with more values, once aliases are expanded, is held."] = 200_000
    archive_size: Annotated[Size, "An archive that unpacks to more is refused."] = Size(2 * 10**9)


class Undo(NamedTuple):
    runs: Annotated[int, "How many runs that changed this home can be undone."] = 50
    size: Annotated[Size, "The oldest undo data goes past this size. The newest run always stays."] = Size(200 * 10**6)


class Settings(NamedTuple):
    format: Annotated[int, "The version of this file's format."] = FORMAT
    remote: Annotated[str, "The shared repo: a path, or an SSH or HTTP(S) address. Change it with init."] = ""
    name: Annotated[str, "This instance's name in the fleet. Change it with init."] = ""
    branch: Annotated[str, "The branch of the remote."] = "main"
    subdir: Annotated[str, "The folder of the remote that holds the agent, if not its root."] = ""
    encryption: Annotated[str, "Which key the repo is encrypted with, if any. Change it with init."] = ""
    receive_only: Annotated[bool, "This machine sends nothing. Change it with init."] = False
    only: Annotated[tuple[str, ...], "Follow only these files and folders of the home. Change it with init."] = ()
    snapshot_every: Annotated[
        Duration, "How often memories, facts and jobs are captured and merged. 0 is every run."
    ] = Duration(0)
    sync_on_session_end: Annotated[bool, "With the Hermes plugin: sync in the background when a chat ends."] = False
    memory_skill: Annotated[bool, "Put memory entries that have no room here into the skill fleet-memory."] = True
    memory_recall: Annotated[int, "With the Hermes plugin: the most such entries added to one turn. 0 is off."] = 3
    profiles: Annotated[tuple[str, ...], "Profiles that sync, as names or patterns."] = ("*",)
    include: Annotated[
        Mapping[str, str], "More paths to sync, or another strategy for one, such as {notes: files, scripts: own}."
    ] = {}
    exclude: Annotated[tuple[str, ...], "Paths to leave alone, in gitignore syntax."] = ()
    own: Annotated[
        tuple[str, ...], "Files, folders and keys that this machine keeps its version of (resolve --own)."
    ] = ()
    follow_links: Annotated[tuple[str, ...], "Folders that are links out of the home and may sync by content."] = ()
    config: Annotated[ConfigKeys, "Which keys of config.yaml are own."] = ConfigKeys()
    network: Annotated[Network, "Reaching the remote."] = Network()
    tick: Annotated[Tick, "The periodic job."] = Tick()
    deploy: Annotated[Deploy, "pre-deploy and post-deploy."] = Deploy()
    sealed: Annotated[Sealed, "Encrypted copies of this instance's secrets. Needs the extra [age]."] = Sealed()
    undo: Annotated[Undo, "How much undo data is kept."] = Undo()
    limits: Annotated[Limits, "Bounds on what is read."] = Limits()
    digest: Annotated[Digest, "The rolling digest of recent chat."] = Digest()
    summaries: Annotated[Summaries, "Summaries of finished sessions."] = Summaries()
    banks: Annotated[Banks, "Hindsight memory banks."] = Banks()
    offered_key: Any = None
    """The `RepoKey` that `encryption` names, for a home that is joining and has no copy yet."""
