"""What encryption costs on the usual home, in processor time of whole commands. Run alone, it uses the working tree."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from contenders import Bench, shell
from homes import EDITED, generate

TARGET = 1.3
"""For one edit."""


def encrypted_over_plain(bench: Bench, program: str = "hermes-replicator") -> str:
    """The two take turns. A figure is a mean, so that the packs which are merged now and then count too."""
    seed, folder, rounds = bench.seed, bench.folder, bench.rounds
    flags = {"plain": "", "encrypted": f"--encrypt --key-file {folder}/key"}
    spent: Counter[tuple[str, str]] = Counter()

    def run(case: str, way: str, name: str, words: str = "sync") -> None:
        spent[case, way] += shell(f"XDG_DATA_HOME={folder} {program} {words} --home {folder / way / name}").cpu

    for way in flags:
        shell(f"mkdir -p {folder / way}/b; cp -r {seed('usual')} {folder / way}/a")
        for case, name in (("First backup", "a"), ("A new machine joins", "b")):
            run(case, way, name, f"init {folder / way}/remote --name {name} {flags[way]}")
            run(case, way, name)
    for round in range(rounds):
        for way in flags:
            shell(f"echo edit {round} >> {folder / way}/a/{EDITED}")
            run("One edit, sent", way, "a")
            run("One edit, received", way, "b")
    for way in flags:
        shell(f"cmp {folder / way}/a/{EDITED} {folder / way}/b/{EDITED}; sleep 1")
        run("", way, "b")
    for _ in range(rounds):
        for way in flags:
            run("Nothing changed", way, "b")

    lines = [f"\n| Case | Plain | Encrypted over plain (target for an edit: {TARGET}) |", "|---|---|---|"]
    for case in dict.fromkeys(case for case, _ in spent if case):
        each = spent[case, "plain"] / (rounds if case.startswith(("One", "Nothing")) else 1)
        lines.append(f"| {case} | {each * 1000:,.0f} ms | {spent[case, 'encrypted'] / spent[case, 'plain']:.2f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="replicator-speed-") as scratch:
        generate(Path(scratch, "usual"), 1)
        alone = Bench(Path(scratch).joinpath, Path(scratch, "runs"), rounds=25, share=1)
        print(encrypted_over_plain(alone, f"{sys.executable} -m replicator"))
