"""Times whole commands side by side, and prints the tables of docs/speed.md.

Needs git, rsync, unison and OpenSSH's sshd. Contenders take turns within each round, and a figure is a median.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.append(str(PROJECT / "tests"))

from contenders import CloneAndRsync, Contender, Cost, PlainGit, Replicator, Unison, shell  # noqa: E402
from encrypted import encrypted_over_plain  # noqa: E402
from fast_paths import fast_paths  # noqa: E402
from growth import history_and_fleet, many_syncs  # noqa: E402
from homes import EDITED  # noqa: E402
from phases import join_phases  # noqa: E402

from support.servers import ssh_server  # noqa: E402

CONTENDERS = {"replicator": Replicator, "git": PlainGit, "rsync": CloneAndRsync, "unison": Unison}
CASES = ("Nothing changed", "One edit, sent and received", "First backup", "A new machine joins")
HOMES = {"usual": 1, "tenfold": 10}
STUDIES = {"scale": history_and_fleet, "join": join_phases, "upkeep": many_syncs, "paths": fast_paths}
STUDIES["encrypted"] = encrypted_over_plain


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
    for tool in tools:
        shell(f"sleep 1; sync; ({tool.sync('a')}); ({tool.sync('b')})")
    for round in range(args.rounds):
        for tool in tools:
            if isinstance(tool, CloneAndRsync) and round >= args.slow_rounds:
                continue
            shell(f"echo edit {round} >> {tool.folder}/a/{EDITED}")
            sent, received = shell(tool.sync("a")), shell(tool.sync("b"))
            costs[CASES[1], tool.title].append(Cost(sent.seconds + received.seconds, max(sent[1], received[1])))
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
    print(f"\n{title}\n\n| Case | {' | '.join(titles)} | Ours over git | Our peak memory |")
    print("|---" * (len(titles) + 3) + "|")
    for case in CASES:
        times = {name: statistics.median(cost.seconds for cost in costs[case, name]) for name in titles}
        peak = max(cost.peak_mb for cost in costs[case, Replicator.title])
        cells = " | ".join(f"{seconds * 1000:,.0f} ms" for seconds in times.values())
        ratio = times[Replicator.title] / times[PlainGit.title]
        print(f"| {case} | {cells} | {ratio:.2f} | {peak:.0f} MB |", flush=True)


def install(folder: Path) -> Path:
    """The last commit, installed as people have it: an editable install starts more slowly."""
    uv = f"{sys.executable} -m uv -q"
    shell(f"{uv} venv -p {sys.executable} {folder}/env")
    shell(f"{uv} pip install --compile-bytecode -p {folder}/env 'hermes-replicator @ git+file://{PROJECT}'")
    return folder / "env" / "bin"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", nargs="*", choices=HOMES, default=list(HOMES))
    parser.add_argument("--remotes", nargs="*", choices=("local", "ssh"), default=["local", "ssh"])
    parser.add_argument("--others", nargs="*", choices=("rsync", "unison"), default=["rsync", "unison"])
    parser.add_argument("--rounds", type=int, default=25, help="for the idle and one-edit cases")
    parser.add_argument("--slow-rounds", type=int, default=3, help="for first backup and join")
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES))
    args = parser.parse_args()
    args.contenders = ["replicator", "git", *args.others]
    with tempfile.TemporaryDirectory(prefix="replicator-speed-") as scratch:
        folder = Path(scratch)
        (folder / "ssh").mkdir()
        os.environ.update(PATH=f"{install(folder)}:{os.environ['PATH']}", HOME=scratch, GIT_CONFIG_NOSYSTEM="1")
        shell("git config --global user.name Benchmark; git config --global user.email benchmark@example.com")

        def seed(home: str) -> Path:
            # In a process of its own: a child's peak memory starts at its parent's.
            code = f"import homes, pathlib; homes.generate(pathlib.Path('{folder / home}'), {HOMES[home]})"
            shell(f'[ -d {folder / home} ] || (cd {PROJECT}/benchmarks; {sys.executable} -c "{code}")')
            return folder / home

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
            print(STUDIES[study](seed, folder / study, args.rounds), flush=True)


if __name__ == "__main__":
    main()
