"""How cost grows with history, with the fleet, and over many syncs."""

import statistics
import subprocess
from pathlib import Path

from contenders import Bench, Replicator, shell
from homes import EDITED


def history_and_fleet(bench: Bench) -> str:
    """The one-edit case in a fresh repo, with 5,000 commits, and with 50 instances."""
    home, history_size, fleet_size = bench.seed(bench.large_home), bench.part_of(5000), 2 + bench.part_of(48)
    tools = {title: _started(home, bench.folder / title) for title in ("fresh", "history", "fleet")}
    _add_commits(tools["history"].folder / "remote", history_size)
    for number in range(fleet_size - 2):
        fleet, name = tools["fleet"], f"other-{number}"
        home = fleet.folder / name
        shell(f"mkdir -p {home}/hooks/log; echo pass > {home}/hooks/log/handler.py")
        shell(f"echo 'terminal: {{cwd: /srv/{name}}}' > {home}/config.yaml; echo skills > {home}/.replicatorignore")
        shell(f"echo .replicatorignore >> {home}/.replicatorignore; {fleet.first_backup(name)}; rm -r {home}")
    joins = {
        title: shell(f"sync; {tool.join('b')}; {tool.sync('a')}; {tool.sync('b')}") for title, tool in tools.items()
    }
    times: dict[str, list[float]] = {title: [] for title in joins}
    for round in range(bench.rounds):
        for title, tool in tools.items():
            shell(f"echo edit {round} >> {tool.folder}/a/{EDITED}")
            times[title].append(shell(f"{tool.sync('a')}; {tool.sync('b')}").seconds)
    fresh, history, fleet_time = map(statistics.median, times.values())
    commits = _output(
        f"git -C {tools['history'].folder}/b/.replicator/cache cat-file --batch-all-objects --batch-check"
    )
    return (
        f"\nOne edit, {bench.large_home} home: {fresh * 1000:.0f} ms in a fresh repo, "
        f"{history / fresh:.2f} times that with {history_size:,} commits, "
        f"{fleet_time / fresh:.2f} times with {fleet_size} instances. "
        f"The machine that joined after those commits holds {commits.count(' commit ')}."
    )


def many_syncs(bench: Bench) -> str:
    """2,000 syncs with a small edit each, in this process to save their start-up."""
    from replicator.home import Home
    from replicator.operations.sync import sync
    from replicator.plan.request import Request

    folder, count = bench.folder, bench.part_of(2000)
    tool = _started(bench.seed("usual"), folder)
    skills = sorted((folder / "a").rglob("SKILL.md"))
    repos = {"remote": folder / "remote", "cache": folder / "a/.replicator/cache"}
    most = dict.fromkeys(repos, 0)
    for number in range(count):
        with skills[number % len(skills)].open("a") as file:
            file.write(f"edit {number}\n")
        sync(Home(tool.folder / "a"), Request())
        most = {name: max(most[name], len(list(repo.glob("objects/pack/*.pack")))) for name, repo in repos.items()}
    shell(f"git clone -q --bare --no-local {folder}/remote {folder}/packed; git -C {folder}/packed gc -q --aggressive")
    packed = _size(folder / "packed")
    figures = (
        f"the {name} {_size(repo) / packed:.2f} times (at most {most[name]} packs)" for name, repo in repos.items()
    )
    return f"\nAfter {count:,} syncs, usual home, over the size after git gc: {', '.join(figures)}."


def _started(seed: Path, folder: Path) -> Replicator:
    tool = Replicator(folder, "")
    shell(f"mkdir -p {folder}; cp -r {seed} {folder}/a; {tool.first_backup('a')}")
    return tool


def _add_commits(remote: Path, count: int) -> None:
    stream = "".join(
        f"commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> now\ndata 4\nedit\n"
        f"{'from refs/heads/main^0' + chr(10) if number == 0 else ''}"
        f"M 100644 inline skills/category-{number % 20}/skill-{number % 20}/notes.md\ndata 6\n{number:05}\n\n"
        for number in range(count)
    )
    command = ["git", "-C", str(remote), "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(command, input=stream.encode(), check=True)


def _size(repo: Path) -> int:
    return sum(path.stat().st_size for path in (repo / "objects").rglob("*") if path.is_file())


def _output(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
