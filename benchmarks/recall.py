"""Measures what the plugin adds to a turn, and how long that takes, on a model-labelled set in English and Chinese.

All entries of the set wait in one home, and each message opens a session of its own. Change the weights in
`replicator/context/relevance.py` only by what `--set tuning` shows. The docs give the figures of the other set.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import yaml

from replicator.context.recall import recalled
from replicator.home import Home
from replicator.live.waiting import Waiting, save_waiting
from replicator.settings.file import save_settings
from replicator.strategies.memory.entries import name_of
from replicator.strategies.memory.skill import Entry

SETS = Path(__file__).with_name("recall_sets")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=("reported", "tuning"), default="reported")
    args = parser.parse_args()
    languages = yaml.safe_load((SETS / f"{args.set}.yaml").read_text(encoding="utf-8"))
    texts = [text for labelled in languages.values() for text in labelled["entries"]]
    with tempfile.TemporaryDirectory() as scratch:
        home = home_with(Path(scratch, "labelled"), texts)
        print(f"{args.set} set, model-labelled; {len(texts)} entries wait")
        for language, labelled in languages.items():
            print(f"{language}: {quality(home, labelled['entries'], labelled['unrelated'], args.set == 'tuning')}")
        messages = [each for labelled in languages.values() for about in labelled["entries"].values() for each in about]
        for count in (len(texts), 2000):
            many = [f"{texts[number % len(texts)]} ({number})" for number in range(count)]
            print(f"{count} entries: {delay(home_with(Path(scratch, str(count)), many), messages)}")


def home_with(folder: Path, texts: list[str]) -> Home:
    folder.mkdir()
    home = Home(folder)
    save_settings(home, {"name": "here"})
    entries = tuple(Entry("memories/MEMORY.md", name_of(text), text, "there", "2026-01-01") for text in texts)
    save_waiting(home.state_dir, Waiting(entries))
    return home


def quality(home: Home, entries: dict[str, list[str]], unrelated: list[str], show_mistakes: bool) -> str:
    wanted = {message: text for text, messages in entries.items() for message in messages}
    added = {message: recalled(home, "", message, "cli", message) or "" for message in (*wanted, *unrelated)}
    missed = [message for message, text in wanted.items() if text not in added[message]]
    disturbed = [message for message in unrelated if added[message]]
    if show_mistakes:
        print(f"  missed: {missed}\n  disturbed: {disturbed}")
    found, in_all = len(wanted) - len(missed), sum(text.count("\n§ ") for text in added.values())
    return (
        f"the entry was added to {found} of {len(wanted)} messages that it bears on; "
        f"{found} of {in_all} added entries were the labelled one; "
        f"something was added to {len(disturbed)} of {len(unrelated)} unrelated messages"
    )


def delay(home: Home, messages: list[str]) -> str:
    """Processor time, which a busy machine does not inflate."""
    times = []
    for message in messages:
        start = time.process_time()
        recalled(home, "", message, "cli", message)
        times.append(1000 * (time.process_time() - start))
    first, *later = times
    return f"{first:.0f} ms for the first turn, then {statistics.median(later):.1f} ms (at most {max(later):.1f})"


if __name__ == "__main__":
    main()
