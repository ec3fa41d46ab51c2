import os

import pytest

from replicator.live.installation import hermes_program, hermes_python


def test_nothing_is_found_without_hermes():
    assert (hermes_program(), hermes_python()) == (None, None)


def test_on_the_path(hermes, monkeypatch):
    monkeypatch.setenv("PATH", f"{hermes.bin}{os.pathsep}{os.environ['PATH']}")
    assert (hermes_program(), hermes_python().parent) == (hermes.bin / "hermes", hermes.bin)


@pytest.mark.parametrize("kind", ["link", "wrapper", "checkout"])
def test_off_the_path(hermes, user, kind):
    program = user / (".hermes/hermes-agent/venv/bin" if kind == "checkout" else ".local/bin") / "hermes"
    program.parent.mkdir(parents=True)
    if kind == "wrapper":
        program.write_text(f'#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{hermes.bin}/hermes" "$@"\n')
        program.chmod(0o755)
    else:
        program.symlink_to(hermes.bin / "hermes")
    assert (hermes_program(), hermes_python().parent.resolve()) == (program, hermes.bin.resolve())
