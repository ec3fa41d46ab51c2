import shlex
import sys
import tempfile

import pytest

from support.fleet import skill_text
from support.hints import hint, paste
from support.tokens import fake_token

SKILL = "skills/notes/SKILL.md"
BOTH = skill_text("notes", "First, say both.\n")


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Makes $EDITOR a program that saves `text`, runs `also`, and keeps what it was shown."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shown = tmp_path / "shown"

    def use(text=None, also=""):
        save = "" if text is None else f"copy.write_text({text!r})"
        program = (
            f"import sys, pathlib; copy = pathlib.Path(sys.argv[1]); open({str(shown)!r}, 'w').write(copy.read_text())"
        )
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-Sc", f"{program}\n{save}\n{also}"]))
        return shown

    return use


@pytest.mark.parametrize(("where", "side"), [(1, "local"), (0, "b")])
def test_the_edited_copy_reaches_every_machine(fleet, clash, editor, tmp_path, where, side):
    shown = editor(BOTH)
    clash[where].run("resolve", "skills/notes", "--edit")
    sides = f"<<<<<<< {side}\nFirst, says b.\n=======\nFirst, says a.\n>>>>>>> remote\n"
    assert shown.read_text() == skill_text("notes", f"{sides}\nMiddle.\n\nLast.\n")
    fleet.settle(*clash)
    assert [machine.read(SKILL) for machine in clash] == [BOTH, BOTH]
    assert not list(tmp_path.glob("hermes-replicator-*"))


def test_a_bad_edit_never_enters_the_home_or_the_repo(fleet, clash, editor):
    _, b = clash
    before = b.files(), fleet.tip
    for text, also, message in [
        (None, "", "conflict markers"),
        ("", "", "it is empty"),
        (BOTH + fake_token(), "", "holds a secret"),
        ("---\nname: never closed\n", "", "is not used"),
        (BOTH, "sys.exit(1)", "ended with status 1"),
    ]:
        editor(text, also)
        assert message in b.run("resolve", SKILL, "--edit", expect=1).err
    assert (b.files(), fleet.tip) == before


def test_what_hermes_wrote_during_the_edit_is_kept_and_so_is_the_edit(clash, editor):
    _, b = clash
    editor(BOTH, f"open({str(b / SKILL)!r}, 'a').write('Learned meanwhile.')")
    ran = b.run("resolve", SKILL, "--edit", expect=1)
    assert "changed while" in ran.err and "Learned meanwhile." in b.read(SKILL)
    paste(hint(ran, "--file"))
    assert b.read(SKILL) == BOTH


def test_a_setting_and_a_job_are_edited_as_values(fleet, pair, editor):
    a, b = pair
    a.edit("config.yaml", "dark", "light")
    b.edit("config.yaml", "dark", "mono")
    b.jobs = [b.jobs["4f2a"] | {"prompt": "Mine"}]
    fleet.settle(a, b)
    editor("slate\n")
    b.run("resolve", "config.yaml#display.skin", "--edit")
    editor('{"name": "Digest", "prompt": "Ours", "schedule": {"kind": "interval", "minutes": 5}}')
    b.run("resolve", "cron/jobs.json#Digest", "--edit")
    a.sync()
    assert a.config["display"] == b.config["display"] == {"skin": "slate"}
    assert (b.jobs["4f2a"]["prompt"], b.jobs["4f2a"]["enabled"]) == ("Ours", False)
    assert "Ours" in fleet.show("cron/jobs.json")


def test_without_a_terminal_or_an_editor_nothing_prompts(clash):
    assert "--file" in clash[1].run("resolve", SKILL, "--edit", expect=2).err
