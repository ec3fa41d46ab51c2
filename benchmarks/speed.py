"""Times whole commands side by side, and prints the tables of docs/speed.md.

Needs git, rsync, unison and OpenSSH's sshd. Contenders take turns within each round, and a figure is a median.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.append(str(PROJECT / "tests"))

from contenders import Bench, CloneAndRsync, Contender, Cost, PlainGit, Replicator, Unison, in_a_process, shell  # noqa: E402
from encrypted import encrypted_over_plain  # noqa: E402
from facts import many_facts  # noqa: E402
from fast_paths import fast_paths  # noqa: E402
from growth import history_and_fleet, many_syncs  # noqa: E402
from homes import EDITED, generate  # noqa: E402
from phases import join_phases  # noqa: E402
from watching import under_watch  # noqa: E402

from support.servers import ssh_server  # noqa: E402

CONTENDERS = {"replicator": Replicator, "git": PlainGit, "rsync": CloneAndRsync, "unison": Unison}
CASES = ("Nothing changed", "One edit, sent and received", "First backup", "A new machine joins")
CLONE = "git clone"
HOMES = {"usual": 1, "tenfold": 10}
STUDIES = {
    "watch": under_watch,
    "facts": many_facts,
    "encrypted": encrypted_over_plain,
    "scale": history_and_fleet,
    "upkeep": many_syncs,
    "paths": fast_paths,
    "join": join_phases,
}


def measure(seed: Path, folder: Path, prefix: str, args: argparse.Namespace) -> dict[tuple[str, str], list[Cost]]:
    costs: dict[tuple[str, str], list[Cost]] = defaultdict(list)
    tools: list[Contender] = []
    for round in range(args.slow_rounds):
        tools = [CONTENDERS[name](folder / f"{name}-{round}", prefix) for name in args.contenders]
        for tool in tools:
            shell(f"mkdir -p {tool.folder}; cp -r {seed} {tool.folder}/a; {tool.create()}; sync")
            costs[CASES[2], tool.title].append(shell(tool.first_backup("a")))
            shell("sync")
            costs[CASES[3], tool.title].append(shell(tool.join("b")))
            if type(tool) is PlainGit:
                shell("sync")
                costs[CLONE, tool.title].append(shell(tool.clone("clone")))
    for tool in tools:
        shell(f"sleep 1; sync; ({tool.sync('a')}); ({tool.sync('b')})")
    for round in range(args.rounds):
        for tool in tools:
            if isinstance(tool, CloneAndRsync) and round >= args.slow_rounds:
                continue
            shell(f"echo edit {round} >> {tool.folder}/a/{EDITED}")
            sent, received = shell(tool.sync("a")), shell(tool.sync("b"))
            costs[CASES[1], tool.title].append(sent.then(received))
            shell(tool.sync("b"))
            costs[CASES[0], tool.title].append(shell(tool.sync("b")))
    for tool in tools:
        # The clone-and-rsync script never updates a file.
        skipped = "-x SKILL.md" if isinstance(tool, CloneAndRsync) else "-x jobs.json -x config.yaml -x '*.lock'"
        shell(f"diff -r -x .git -x .replicator {skipped} {tool.folder}/a {tool.folder}/b >&2")
    shutil.rmtree(folder)
    return costs


def show(title: str, costs: dict[tuple[str, str], list[Cost]]) -> None:
    titles = list(dict.fromkeys(name for _, name in costs))
    print(f"\n{title}\n\n| Case | {' | '.join(titles)} | Ours over git | In CPU | Our peak memory |")
    print("|---" * (len(titles) + 4) + "|")
    seconds = {key: statistics.median(cost.seconds for cost in each) for key, each in costs.items()}
    cpu = {key: statistics.median(cost.cpu for cost in each) for key, each in costs.items()}
    for case in CASES:
        ours, git = (case, Replicator.title), (case, PlainGit.title)
        peak = max(cost.peak_mb for cost in costs[ours])
        cells = " | ".join(f"{seconds[case, name] * 1000:,.0f} ms" for name in titles)
        print(f"| {case} | {cells} | {seconds[ours] / seconds[git]:.2f} | {cpu[ours] / cpu[git]:.2f} | {peak:.0f} MB |")
    join, clone = seconds[CASES[3], Replicator.title], seconds[CLONE, PlainGit.title]
    print(f"\nGit joins by `git pull`. Our join over `git clone` ({clone * 1000:,.0f} ms): {join / clone:.2f}")


def install(folder: Path) -> Path:
    """The last commit, installed as people have it: an editable install starts more slowly."""
    uv = f"{sys.executable} -m uv -q"
    shell(f"{uv} venv -p {sys.executable} {folder}/env")
    shell(f"{uv} pip install --compile-bytecode -p {folder}/env 'hermes-replicator[age,facts] @ git+file://{PROJECT}'")
    return folder / "env" / "bin"


def generated(folder: Path, home: str) -> Path:
    if not (folder / home).exists():
        in_a_process(generate, folder / home, HOMES[home])
    return folder / home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", nargs="*", choices=HOMES, default=list(HOMES))
    parser.add_argument("--remotes", nargs="*", choices=("local", "ssh"), default=["local", "ssh"])
    parser.add_argument("--others", nargs="*", choices=("rsync", "unison"), default=["rsync", "unison"])
    parser.add_argument("--rounds", type=int, default=25, help="for the idle and one-edit cases")
    parser.add_argument("--slow-rounds", type=int, default=3, help="for first backup and join")
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--share", type=float, default=1, help="below 1, the studies only show that they run")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    args.contenders = ["replicator", "git", *args.others]
    with tempfile.TemporaryDirectory(prefix="replicator-speed-") as scratch:
        folder = Path(scratch)
        (folder / "ssh").mkdir()
        os.environ.update(PATH=f"{install(folder)}:{os.environ['PATH']}", HOME=scratch, GIT_CONFIG_NOSYSTEM="1")
        shell("git config --global user.name Benchmark; git config --global user.email benchmark@example.com")
        seed = partial(generated, folder)
        with ssh_server(folder / "ssh") as server:
            repo = server.new_repo()
            os.environ.update(repo.env)
            prefixes = {"local": "", "ssh": repo.url.removesuffix(str(repo.path))}
            for home in args.homes:
                for remote in args.remotes:
                    show(
                        f"The {home} home, {remote} remote",
                        measure(seed(home), folder / f"{home}-{remote}", prefixes[remote], args),
                    )
        for study in args.studies:
            start = time.monotonic()
            print(in_a_process(STUDIES[study], Bench(seed, folder / study, args.rounds, args.share)))
            shutil.rmtree(folder / study)
            print(f"({study} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
