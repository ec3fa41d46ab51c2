"""The command line as a process of its own: `hermes-replicator`, and `python -m replicator`."""

import gc
from typing import NoReturn


def start() -> NoReturn:
    # A run is short, and builds large tables without cycles. Searching those for garbage would be a tenth of it.
    # Imports make garbage too, so this comes first.
    gc.set_threshold(200_000)
    from replicator.cli.main import program

    program()


if __name__ == "__main__":
    start()
