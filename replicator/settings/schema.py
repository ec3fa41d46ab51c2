"""Every setting, with its default."""

from dataclasses import dataclass

from replicator.settings.banks import Banks
from replicator.settings.callers import Deploy, Sealed, Tick
from replicator.settings.context import Digest, Summaries
from replicator.settings.fields import Duration, Size, setting
from replicator.settings.network import Network

FORMAT = 1


@dataclass(frozen=True)
class ConfigKeys:
    own: tuple[str, ...] = setting((), "More keys that stay on this machine, such as display.skin or tts.*.")
    shared: tuple[str, ...] = setting((), "Keys that sync although they are own by default.")


@dataclass(frozen=True)
class Limits:
    file_size: Size = setting(Size(100 * 10**6), "A larger file is held.")
    file_count: int = setting(200_000, "A run stops when the home, the remote or an archive has more files.")
    depth: int = setting(100, "A YAML or JSON file nested deeper is held.")
    values: int = setting(200_000, "A YAML file with more values, once aliases are expanded, is held.")
    archive_size: Size = setting(Size(2 * 10**9), "An archive that unpacks to more is refused.")


@dataclass(frozen=True)
class Undo:
    runs: int = setting(50, "How many runs that changed this home can be undone.")
    size: Size = setting(Size(200 * 10**6), "The oldest undo data goes past this size. The newest run always stays.")


@dataclass(frozen=True)
class Settings:
    format: int = setting(FORMAT, "The version of this file's format.")
    remote: str = setting("", "The shared repo: a path, or an SSH or HTTP(S) address. Change it with init.")
    name: str = setting("", "This instance's name in the fleet. Change it with init.")
    branch: str = setting("main", "The branch of the remote.")
    subdir: str = setting("", "The folder of the remote that holds the agent, if not its root.")
    snapshot_every: Duration = setting(
        Duration(0), "How often memories, facts and jobs are captured and merged. 0 is every run."
    )
    sync_on_session_end: bool = setting(False, "With the Hermes plugin: sync in the background when a chat ends.")
    profiles: tuple[str, ...] = setting(("*",), "Profiles that sync, as names or patterns.")
    include: dict[str, str] = setting(
        {}, "More paths to sync, or another strategy for one, such as {notes: files, scripts: own}."
    )
    exclude: tuple[str, ...] = setting((), "Paths to leave alone, in gitignore syntax.")
    follow_links: tuple[str, ...] = setting((), "Folders that are links out of the home and may sync by content.")
    config: ConfigKeys = setting(ConfigKeys(), "Which keys of config.yaml are own.")
    network: Network = setting(Network(), "Reaching the remote.")
    tick: Tick = setting(Tick(), "The periodic job.")
    deploy: Deploy = setting(Deploy(), "pre-deploy and post-deploy.")
    sealed: Sealed = setting(Sealed(), "Encrypted copies of this instance's secrets. Needs the extra [age].")
    undo: Undo = setting(Undo(), "How much undo data is kept.")
    limits: Limits = setting(Limits(), "Bounds on what is read.")
    digest: Digest = setting(Digest(), "The rolling digest of recent chat.")
    summaries: Summaries = setting(Summaries(), "Summaries of finished sessions.")
    banks: Banks = setting(Banks(), "Hindsight memory banks.")
