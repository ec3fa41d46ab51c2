"""`python -m replicator` is the command line."""

from replicator.cli.main import program

program()
