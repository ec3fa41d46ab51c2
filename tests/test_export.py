"""An export leaves out, and names, all of this home's that a sync holds."""

import shutil
import zipfile

import pytest

from replicator.strategies.text.secrets import fingerprint
from support.faults import with_mode
from support.fleet import job
from support.tokens import fake_token

SKILL = "skills/lint/SKILL.md"


@pytest.fixture
def a(fleet):
    home = fleet.join("a")
    home.skill("lint")
    home.write("config.yaml", "model: small\ndisplay: {skin: slate}\n")
    home.memory = ["One", "Two", "Three"]
    home.sync()
    return home


def exported(home, expect):
    """What was left out, and the zip's files."""
    target = home.root.parent / "agent.zip"
    said = home.run("export", target, "--force", "--json", expect=expect).json
    with zipfile.ZipFile(target) as archive:
        assert archive.namelist() == said["files"]
        return said["left_out"], {name: archive.read(name) for name in archive.namelist()}


def test_an_emptied_manifest(a):
    a.write(SKILL, "")
    left_out, files = exported(a, 3)
    assert left_out == {SKILL: "this deletion looks like a wipe: 0 bytes of it are left"} and SKILL not in files


def test_a_reset_config(a):
    a.write("config.yaml", "display: {skin: default}\n")
    left_out, files = exported(a, 3)
    assert left_out.keys() == {"config.yaml"} and b"skin" not in files["config.yaml"]


def test_a_wipe_here_is_named_and_a_new_entry_still_goes(a):
    a.memory = ["Four"]
    left_out, files = exported(a, 3)
    assert len(left_out) == 3 and files["memories/MEMORY.md"] == b"Four"


def test_a_file_that_a_restore_has_yet_to_put_back(fleet, a):
    # A restore owes only what the instance had saved for itself, such as its side of a conflict.
    fleet.commit_by_hand(lambda clone: clone.edit(SKILL, "the thing", "it by hand"))
    a.edit(SKILL, "the thing", "it as a does")
    a.sync(expect=3)
    a.write(SKILL, "Not the saved version\n")
    with with_mode(a / "skills/lint", 0o500):
        a.run("restore", fleet.url, "--name", "a", expect=3)
    left_out, files = exported(a, 3)
    assert left_out[SKILL].startswith("a restore has yet to put it back") and SKILL not in files


def test_what_is_held_on_the_remotes_side_takes_nothing_from_the_zip(fleet, a):
    def spoil(clone):
        clone.write(SKILL, fake_token())
        clone.write("config.yaml", "][")
        clone.memory = ["Another"]

    fleet.commit_by_hand(spoil)
    a.sync(expect=3)
    left_out, files = exported(a, 0)
    assert not left_out and files[SKILL] == a.files()[SKILL] and b"slate" in files["config.yaml"]
    assert b"Three" in files["memories/MEMORY.md"]


def test_a_secret_that_synced_while_it_was_allowed(a):
    a.write("scripts/call.sh", fake_token())
    a.run("allow", fingerprint(fake_token()))
    assert "scripts/call.sh" in exported(a, 0)[1]
    a.run("allow", "--revoke", fingerprint(fake_token()))
    assert exported(a, 3)[0] == {"scripts/call.sh": "it holds a secret: line 1 (GitHub token)"}


def test_without_the_remote_and_with_a_damaged_cache(fleet, a):
    shutil.rmtree(fleet.bare)
    whole = exported(a, 0)[1]
    for pack in (a / ".replicator/cache").rglob("*.pack"):
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes()[:12].ljust(pack.stat().st_size, b"\0"))
    assert exported(a, 0)[1] == whole
    a.write(SKILL, "")
    assert list(exported(a, 3)[0]) == [SKILL]


def test_a_home_that_has_not_joined_and_a_dry_run(fleet):
    home = fleet.home("new")
    home.write(f"scripts/{fake_token()}", "echo\n")
    home.jobs = [job("news")]
    before = sorted(fleet.folder.rglob("*"))
    ran = home.run("export", fleet.folder / "agent.zip", "--dry-run", expect=3)
    assert "its name holds a secret" in ran.out and "1 job will arrive" in ran.out and fake_token() not in ran.out
    assert sorted(fleet.folder.rglob("*")) == before
    assert exported(home, 3)[1].keys() == {"config.yaml", "cron/jobs.json"}
