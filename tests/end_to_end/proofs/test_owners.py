"""What root writes into a user's home becomes the user's, so that the user's next run can go on from it."""

import os
import re

import pytest

from replicator.system import disk
from support.crashing import COMMANDS, Trial
from support.interrupting import replaced, watching

# Anyone may remove a temporary file from a folder of theirs. SQLite gives its journal away by itself.
PASSING = re.compile(rf"{disk.TEMP_PREFIX}|/tmp_replicator_|\.db-journal$")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_file_is_given_away_before_anything_else_is_created(tmp_path, command):
    """The calls are watched instead of the owners, so that the test needs no root."""
    trial, given, kept = Trial(tmp_path, command), {}, set()
    trial.reset()

    def note(path, _=None):
        # An open file keeps its number from being used again.
        descriptor = os.open(path, os.O_PATH)
        given.setdefault(os.fstat(descriptor).st_ino, []).append(descriptor)

    def check(*_):
        lasting = (path for path in trial.home.root.rglob("*") if not PASSING.search(str(path)))
        kept.update(path for path in lasting if path.lstat().st_ino not in given)

    for path in trial.home.root.rglob("*"):
        note(path)
    before = len(given)
    try:
        with replaced(disk, "give_to_owner", note), watching(check, ["open", "mkdir", "replace"]):
            trial.command()
        check()
    finally:
        for descriptor in (each for descriptors in given.values() for each in descriptors):
            os.close(descriptor)
    assert len(given) > before + 10 and not kept
