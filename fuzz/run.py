"""Fuzz one parser with atheris. Options go to libFuzzer; a file in their place replays that input.

.tools/atheris/bin/python fuzz/run.py memory -max_total_time=30
"""

import itertools
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

with atheris.instrument_imports(include=["replicator"]):
    from targets import TARGETS

    import replicator.strategies.config.editor  # noqa: F401 (it is imported lazily, too late for coverage)


def main(name="", *options):
    if name not in TARGETS:
        sys.exit(f"usage: run.py {'|'.join(TARGETS)} [OPTION ...]")
    target = TARGETS[name]
    with tempfile.TemporaryDirectory(prefix="fuzz-") as scratch:
        corpus, words = Path(scratch, "corpus"), Path(scratch, "words")
        corpus.mkdir()
        for number, files in enumerate(itertools.product(target.seeds, repeat=3)):
            (corpus / str(number)).write_bytes(b"\xff".join(file.encode() for file in files))
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.words)
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
        bounds = ["-max_len=1000", "-timeout=10", "-rss_limit_mb=1000", "-max_total_time=30"]
        atheris.Setup([sys.argv[0], f"-dict={words}", *bounds, *options, *inputs], target.check)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
