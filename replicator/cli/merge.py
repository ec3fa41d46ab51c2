"""`merge`: add what is missing, and change nothing else."""

from argparse import ArgumentParser, Namespace

from replicator.cli.account import reply_for
from replicator.cli.reply import Reply
from replicator.engine.plan import Request
from replicator.engine.run import sync
from replicator.strategies.model import Mode


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> Reply:
    return reply_for(sync(args.home, Request(Mode.ADD, args.dry_run)))
