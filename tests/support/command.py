"""Runs our command line in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from replicator.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*words, expect=0):
    """Run `hermes-replicator WORDS` and check its exit code, unless `expect` is None."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(word) for word in words])
    assert expect in (None, code), f"exit {code}, not {expect}:\n{out.getvalue()}{err.getvalue()}"
    return Ran(code, out.getvalue(), err.getvalue())
