"""A dry run starts only the programs that are said to change nothing."""

import pytest

from replicator.system import disk, dry_run
from replicator.system.programs import run_program


def test_a_dry_run_refuses_a_program_before_it_starts(tmp_path):
    with dry_run.active(), pytest.raises(dry_run.DryRunError):
        run_program(["touch", str(tmp_path / "made")], 10)
    assert not any(tmp_path.iterdir())


def test_a_dry_run_starts_a_program_that_only_reads():
    with dry_run.active():
        assert run_program(["cat"], 10, feed=b"said\n", only_reads=True).text == "said"


def test_a_dry_run_drops_the_writes_to_a_persons_own_folder(tmp_path):
    (tmp_path / "empty").mkdir()
    with dry_run.active():
        disk.make_plain_folders(tmp_path / "folder")
        disk.write_plain(tmp_path / "file", [b"text"])
        disk.replace_if_different(tmp_path / "other", b"text")
        disk.make_link(tmp_path / "link", "file")
        disk.remove_empty_folder(tmp_path / "empty")
    assert [path.name for path in tmp_path.iterdir()] == ["empty"]
