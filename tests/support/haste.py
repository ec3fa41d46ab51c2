"""Decides whether new files take the way that is meant for hundreds of them."""

from contextlib import contextmanager

from replicator import parallel
from replicator.plan import screening as tree_screening
from support.interrupting import replaced


@contextmanager
def haste(files=1, workers=1):
    """From that many `files` on. With one worker, every write is this process's and can be interrupted."""
    with replaced(tree_screening, "WORTH_HASTE", files), replaced(parallel, "_cores", lambda: workers):
        yield


def no_haste():
    return haste(files=10**9)
