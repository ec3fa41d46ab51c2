"""Saving a setting changes its own line and no other."""

import pytest

from replicator.home import Home
from replicator.settings.file import load_settings, save_settings
from replicator.system import dry_run


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# name: x\n'name' : old\nbranch: b\n", '# name: x\nname: "new"\nbranch: b\n'),
        ('# Help.\n# name: ""\nbranch: b\n', '# Help.\nname: "new"\nbranch: b\n'),
        ("branch: b", 'branch: b\nname: "new"\n'),
    ],
)
def test_a_setting_replaces_its_line_or_its_default_or_comes_last(tmp_path, before, after):
    home = Home(tmp_path)
    assert save_settings(home, {"name": "new"}, before) == load_settings(home)
    assert home.settings_file.read_text() == after


def test_a_dry_run_gives_the_new_settings_and_writes_nothing(tmp_path):
    with dry_run.active():
        assert save_settings(Home(tmp_path), {"name": "new"}).name == "new"
    assert not any(tmp_path.iterdir())
