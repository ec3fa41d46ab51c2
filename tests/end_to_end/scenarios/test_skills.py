"""Skills and files with the oddities that published homes have."""

import hashlib
import json
import os

import pytest

from support.fleet import Folder, git, job, skill_text
from support.homes import bundle
from support.skills import refused_by_hermes, skills_of

ODD_FILES = {
    "skills/one/SKILL.md": skill_text("one"),
    "skills/ml/train/tune/SKILL.md": skill_text("fine-tuning"),
    "skills/ml/DESCRIPTION.md": "A category\n",
    "skills/a/pdf/SKILL.md": skill_text("pdf", "First.\n"),
    "skills/b/pdf/SKILL.md": skill_text("pdf", "Second.\n"),
    "skills/kit/SKILL.md": skill_text("kit"),
    "skills/kit/x/SKILL.md": skill_text("x"),
    "skills/one/.gitignore": "*.md\n",
    "skills/one/.env.example": "API_KEY=\n",
    "skills/one/references/笔记.md": "笔记\n",
    "skills/one/references/oauth-tokens.md": "How tokens work\n",
    "skills/one/logo.png": b"\x89PNG\r\n\0\xff",
    "skills/one/__init__.py": "",
    "skills/one/unended.txt": "a\nb",
    "skills/one/a.xsd": b"\xef\xbb\xbf<a/>",
    "skills/one/crlf.txt": "a\r\nb\r\n",
    "skills/one/latin.json": b'"caf\xe9"',
    "skills/one/run.py": "#!/usr/bin/env python\nopen('/home/alice/.hermes/scripts/a.sh')\n",
    "skills/one/run.sh": "#!/bin/sh\n",
    "skills/one/templates/config.yaml": "{{ not yaml",
    "memories/2026-01-01.md": "A day\n§\nA day\n",
}
STAYS_HOME = """
    backups/20260101/MEMORY.md bin/x channel_directory.json gateway_state.json workspace/a.md docs/a.md
    .hermes_history processes.json gateway.pid .update_check .skills_prompt_snapshot.json lsp/a checkpoints/a
    kanban.db.init.lock kanban/logs/a kanban/boards/b/workspaces/t/a kanban/boards/b/kanban.db.dispatch.lock
    state.db sessions/a.json .env auth.json memories/MEMORY.md.lock cron/output/a/1.md cron/ticker_heartbeat
    skills/.locks/ledger.lock skills/.sync_state skills/.sync_device_id skills/.sync_manifest skills/_org/a/SKILL.md
    skills/.curator_ledger.jsonl skills/.termux_bundled_sync_stamp
    cron/executions.db skills/.curator_state skills/.usage.json skills/.curator_backups/a.tar.gz skills/.hub/audit.log
    skills/one/__pycache__/run.pyc skills/one/node_modules/a/index.js skills/one/.venv/a skills/one/.pytest_cache/a
    skills/one/env/pyvenv.cfg skills/one/env/bin/activate skills/one/.env skills/one/.DS_Store
    profiles/.archived/old/SOUL.md profiles/work/home/.gitconfig profiles/work/.env profiles/work/state.db
""".split()  # noqa: SIM905


@pytest.fixture
def pair(fleet):
    """At the end, real Hermes loads each of their skills by name. `ODD_FILES` has two called pdf from the start."""
    homes = fleet.join("a", "b")
    yield homes
    if any(map(skills_of, homes)):
        assert {name for names in refused_by_hermes(*homes).values() for name in names} <= {"pdf"}


@pytest.fixture
def outside(fleet):
    return Folder(fleet.folder / "agents")


def link(home, path, target):
    (home / path).parent.mkdir(parents=True, exist_ok=True)
    (home / path).symlink_to(target)


def held(report):
    return {note["path"]: note["reason"] for note in report["held"]}


def test_odd_files_arrive_byte_for_byte_and_nothing_else_leaves(fleet, pair):
    a, b = pair
    for path, content in (ODD_FILES | dict.fromkeys(STAYS_HOME, "must stay")).items():
        a.write(path, content)
    (a / "skills/one/run.sh").chmod(0o755)
    fleet.settle(a, b)
    a.remove("skills/_org")
    assert b.files() == {path: a.files()[path] for path in ODD_FILES} and b"must stay" not in fleet.everything()
    assert [os.access(b / f"skills/one/{name}", os.X_OK) for name in ("run.sh", "run.py")] == [True, False]
    a.write("skills/.usage.json", "used again")
    assert a.sync()["commit"] is None


def test_a_name_that_is_not_utf8_syncs(fleet, pair):
    a, b = pair
    name = os.fsdecode(b"scripts/caf\xe9.sh")
    try:
        a.write(name, "echo\n")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    a.run("sync", "--dry-run")
    fleet.settle(a, b)
    assert b.read(name) == "echo\n"


def test_a_nested_repo_syncs_without_its_git_folder(fleet, pair):
    a, b = pair
    a.skill("cloned")
    git(a / "skills/cloned", "init", "-q")
    a.skill("worktree", files={".git": "gitdir: /elsewhere\n"})
    fleet.settle(a, b)
    assert sorted(b.files()) == ["skills/cloned/SKILL.md", "skills/worktree/SKILL.md"]


def test_the_ignore_file_drops_more_travels_and_deletes_nothing(fleet, pair):
    a, b = pair
    a.skill("one", files={"early.csv": "1"})
    fleet.settle(a, b)
    a.write(".replicatorignore", "\ufeff*.csv\r\n!keep.csv\r\n# scratch\r\n/scripts/tmp/\r\n".encode("utf-16-le"))
    for path in ("skills/one/late.csv", "skills/one/keep.csv", "scripts/tmp/a", "scripts/b"):
        a.write(path, "2")
    fleet.settle(a, b)
    assert sorted(path.rpartition("/")[2] for path in b.files()) == [
        ".replicatorignore",
        "SKILL.md",
        "b",
        "early.csv",
        "keep.csv",
    ]


@pytest.mark.parametrize("windows", [False, True])
def test_a_bundled_skill_stays_out_until_edited_and_then_replaces_the_untouched_copy(fleet, pair, windows):
    a, b = pair
    bundle(a, "docs/pdf", {"refs/a.md": "one\n", "refs-b.md": "two\n", "Z.md": "z\n"}, windows)
    bundle(b, "docs/pdf", {"refs/a.md": "an older release\n", "gone.md": "old\n"})
    a.write("skills/docs/pdf/__pycache__/a.pyc", "bytecode")
    fleet.settle(a, b)
    assert not [path for path in fleet.paths() if path.startswith("skills/")]
    a.write("skills/docs/pdf/refs/a.md", "better\n")
    fleet.settle(a, b)
    assert b.read("skills/docs/pdf/refs/a.md") == "better\n" and not b.has("skills/docs/pdf/gone.md")


def install_from_hub(home):
    home.skill("web/maps")
    digest = hashlib.sha256(b"SKILL.md\0" + skill_text("maps").encode()).hexdigest()[:16]
    record = {"identifier": "official/web/maps", "install_path": "web/maps", "content_hash": f"sha256:{digest}"}
    home.write("skills/.hub/lock.json", json.dumps({"version": 1, "installed": {"maps": record}}))


def test_a_hub_skill_is_offered_to_the_other_homes(pair):
    a, b = pair
    command = "hermes skills install official/web/maps"
    install_from_hub(a)
    a.sync()
    assert [command in b.run("sync").out for _ in range(3)] == [True, False, False]
    assert command in b.run("status").out and command not in a.run("status").out
    assert b.run("status", "--json").json["hub_skills"]["skills/maps"]["instances"] == ["a"]
    install_from_hub(b)
    assert command not in b.run("status").out


def test_a_hub_skill_stays_out_and_a_restore_names_it(fleet, pair):
    a, _ = pair
    install_from_hub(a)
    a.sync()
    assert "skills/web/maps/SKILL.md" not in fleet.paths()
    assert "hermes skills install official/web/maps" in fleet.home("c").run("restore", fleet.url, "--name", "a").out


def test_an_archived_skill_stays_archived_here_and_alive_elsewhere(fleet, pair):
    a, b = pair
    a.skill("dev/lint")
    fleet.settle(a, b)
    (a / "skills/.archive").mkdir()
    (a / "skills/dev/lint").rename(a / "skills/.archive/lint")
    fleet.settle(a, b)
    b.skill("dev/lint", "Edited.\n")
    fleet.settle(b, a)
    assert list(a.files()) == ["skills/.archive/lint/SKILL.md"] and list(b.files()) == ["skills/dev/lint/SKILL.md"]
    (a / "skills/.archive/lint").rename(a / "skills/dev/lint")
    fleet.settle(a, b)
    assert "Edited." in a.read("skills/dev/lint/SKILL.md")


@pytest.mark.parametrize("folder", ["lint-20260304-050607", "2026/old-linter"])
@pytest.mark.parametrize("edited", [False, True])
def test_an_archive_is_known_by_the_skill_in_it(fleet, pair, folder, edited):
    a, b = pair
    a.write("skills/dev/lint/SKILL.md", skill_text("check-style"))
    a.skill("dropped")
    fleet.settle(a, b)
    a.remove("skills/dev")
    a.remove("skills/dropped")
    text = skill_text("check-style", "Shelved.\n") if edited else skill_text("check-style")
    a.write(f"skills/.archive/{folder}/SKILL.md", text)
    fleet.settle(a, b)
    assert list(b.files()) == ["skills/dev/lint/SKILL.md"] and not a.has("skills/dev")


def test_the_run_that_takes_away_what_a_job_needs_names_the_job(fleet, pair):
    a, b = pair
    a.write("skills/food/cook/SKILL.md", skill_text("chef"))
    a.skill("moved")
    a.write("scripts/shop.sh", "echo\n")
    a.jobs = [
        job("1", name="Supper", skills=["chef"]),
        job("2", name="Shopping", script="shop.sh"),
        job("3", name="Filed", skills=["moved"]),
        job("4", name="Paused", skills=["cook"], enabled=False),
    ]
    fleet.settle(a, b)
    b.remove("skills/food/cook")
    b.remove("scripts/shop.sh")
    (b / "skills/moved").rename(b / "skills/food/moved")
    assert not b.sync()["notices"]
    said = a.run("tick", expect=None).out
    assert "Supper" in said and "skills/chef" in said and "Shopping" in said and "undo" in said
    assert "Filed" not in said and "Paused" not in said
    assert not a.run("tick").out


def test_a_job_is_named_when_its_skill_is_renamed_or_its_bundle_loses_something(fleet, pair):
    a, b = pair
    a.write("skills/cook/SKILL.md", skill_text("chef"))
    a.skill("lint")
    a.skill("plan")
    a.write("skill-bundles/a.yaml", "name: Morning Kit\nskills: [plan]\n")
    a.write("skill-bundles/review.yml", "skills: [plan, lint]\n")
    a.write("skill-bundles/whole.yaml", "skills: [plan]\n")
    a.write("skill-bundles/broken.yaml", "- not a bundle\n")
    a.jobs = [job(name, skills=[name]) for name in ("chef", "cook", "morning-kit", "review", "whole", "plan")]
    fleet.settle(a, b)
    b.edit("skills/cook/SKILL.md", "name: chef", "name: baker")
    b.edit("skills/plan/SKILL.md", "Do the thing", "Do it")
    b.remove("skill-bundles/a.yaml")
    b.remove("skills/lint")
    b.sync()
    assert {note["label"]: note["reason"].removeprefix("it needs ").split(",")[0] for note in a.sync()["notices"]} == {
        "chef": "skills/chef",
        "morning-kit": "skills/morning-kit",
        "review": "skills/lint (in review)",
    }


def test_an_undo_that_takes_away_what_a_job_needs_suggests_no_second_undo(fleet, pair):
    a, b = pair
    b.skill("cook")
    fleet.settle(b, a)
    a.jobs = [job("1", name="Supper", skills=["cook"])]
    said = a.run("undo").out
    assert "Supper" in said and "to take it back" not in said


def test_the_job_is_named_also_between_snapshots(fleet, pair):
    a, b = pair
    a.skill("cook")
    a.jobs = [job("1", name="Supper", skills=["cook"])]
    a.set("snapshot_every: 1d")
    fleet.settle(a, b)
    b.remove("skills/cook")
    b.sync()
    report = a.sync()
    assert report["snapshots_skipped"] and [note["label"] for note in report["notices"]] == ["Supper"]


def test_another_homes_path_in_what_arrives_is_pointed_out_once(fleet, pair):
    a, b = pair
    a.skill("greet", f"Run {a.root}/scripts/hello.sh\n")
    a.skill("portable", "See ~/.hermes/a, $HOME/.hermes/b, ${HOME}/.hermes/c and https://example.org/x/.hermes\n")
    a.write("scripts/hello.sh", "cd /Users/ann/.hermes\n")
    assert not a.sync()["notices"]
    notices = {note["path"]: note["reason"] for note in b.sync()["notices"]}
    assert list(notices) == ["scripts/hello.sh", "skills/greet"] and a.files() == b.files()
    assert "/Users/ann/.hermes," in notices["scripts/hello.sh"] and f"{a.root}," in notices["skills/greet"]
    a.edit("skills/greet/SKILL.md", "Run", "Start")
    a.sync()
    assert not b.sync()["notices"]


@pytest.mark.parametrize("profile", ["", "profiles/work/"])
def test_skills_in_the_create_dir_travel_and_come_back(fleet, pair, profile):
    a, b = pair
    a.write(f"{profile}config.yaml", "skills:\n  create_dir: made/here\n")
    a.write(f"{profile}made/here/cook/SKILL.md", skill_text("cook"))
    a.write("profiles/other/SOUL.md", "Be brief.\n")
    a.write("profiles/other/made/here/diary.txt", "must stay")
    a.sync()
    assert "1 skill," in b.sync()["account"] and b.has(f"{profile}made/here/cook/SKILL.md")
    assert b"must stay" not in fleet.everything()
    (a / f"{profile}skills").mkdir()
    (a / f"{profile}made/here/cook").rename(a / f"{profile}skills/cook")
    a.write(f"{profile}made/here/plan/SKILL.md", skill_text("plan"))
    fleet.settle(a, b)
    rebuilt = fleet.home("c")
    rebuilt.run("restore", fleet.url, "--name", "b")
    assert rebuilt.files() == b.files() and b.has(f"{profile}skills/cook") and not b.has(f"{profile}made/here/cook")
    a.write(f"{profile}skills/lint/SKILL.md", skill_text("lint"))
    rebuilt.write(f"{profile}made/here/lint/SKILL.md", skill_text("lint", "Another.\n"))
    a.sync()
    assert len(rebuilt.sync(expect=3)["conflicts"]) == 2


def test_a_create_dir_outside_the_home_is_named_until_a_link_saves_it(fleet, pair, outside):
    a, _ = pair
    outside.skill("cook")
    a.skill("one")
    a.write("config.yaml", f"skills:\n  create_dir: {outside.root}/skills\n")
    assert ["not saved" in a.run("sync").out for _ in range(3)] == [True, False, False]
    assert f"ln -s {outside.root}/skills {a.root}/skills/created" in a.run("doctor", expect=None).out
    for words in (["verify"], ["pre-deploy", "--allow-local"]):
        assert f"skills outside the home: {outside.root}/skills/ (" in a.run(*words).out
    link(a, "skills/created", outside / "skills")
    a.set("follow_links: [skills/created]")
    a.sync()
    assert "skills/created/cook/SKILL.md" in fleet.paths() and "not saved" not in a.run("doctor", expect=None).out
    assert a.run("verify", "--json").json["not_saved"] == []


def test_a_create_dir_opens_nothing_that_is_private(fleet, pair):
    a, _ = pair
    a.write("sessions/chat.json", "must stay")
    for folder in ("sessions", ".", "profiles", ".replicator"):
        a.write("config.yaml", f"skills:\n  create_dir: {folder}\n")
        a.sync()
    assert b"must stay" not in fleet.everything()


def test_an_edit_follows_a_skill_that_moved(fleet, pair):
    a, b = pair
    a.skill("lint", files={"run.py": "x = 1\n"})
    fleet.settle(a, b)
    (a / "skills/dev").mkdir()
    (a / "skills/lint").rename(a / "skills/dev/lint")
    b.write("skills/lint/run.py", "x = 2\n")
    fleet.settle(a, b)
    assert a.files() == b.files() and a.read("skills/dev/lint/run.py") == "x = 2\n" and not b.has("skills/lint")


def test_a_linked_skill_syncs_by_content_and_stays_a_link(fleet, pair, outside):
    a, b = pair
    outside.skill("pdf")
    link(a, "skills/pdf", "../../agents/skills/pdf")
    fleet.settle(a, b)
    b.skill("pdf", "Edited.\n", {"refs/new.md": "New\n"})
    fleet.settle(b, a)
    assert (a / "skills/pdf").is_symlink() and outside.files() == b.files()

    outside.root.rename(fleet.folder / "unmounted")
    assert held(a.sync(expect=3)) == {"skills/pdf": "it is a link to nothing"}
    (fleet.folder / "unmounted").rename(outside.root)
    b.remove("skills/pdf")
    fleet.settle(b, a)
    assert not (a / "skills/pdf").is_symlink() and outside.has("skills/pdf/refs/new.md")


def test_no_other_link_lets_anything_in_and_each_is_reported(fleet, pair, outside):
    a, b = pair
    a.skill("one")
    a.memory = ["Likes tea"]
    outside.skill("pdf")
    for folder, path in ((outside, "notes/a.txt"), (a, ".env"), (a, "sessions/a.json"), (a, "config.yaml")):
        folder.write(path, "x:\n  password: must stay\n")
    link(a, "skills/pdf", outside / "skills/pdf")
    links = {
        "skills/one/file.txt": (outside / "notes/a.txt", "follow_links"),
        "skills/one/folder": (outside / "notes", "follow_links"),
        "skills/pdf/beyond": (outside / "notes", "follow_links"),
        "scripts/keys": ("../.env", "excluded"),
        "scripts/chats": ("../sessions", "excluded"),
        "scripts/settings.txt": ("../config.yaml", "its own strategy"),
        "scripts/config.yaml": ("../config.yaml", "its own strategy"),
        "scripts/notes": ("../memories", "its own strategy"),
        "SOUL.md": (".env", "excluded"),
        "skills/one/up": ("..", "loops"),
        "skills/one/self": ("self", "loops"),
        "skills/dangling": ("/nowhere/at/all", "link to nothing"),
    }
    for path, (target, _) in links.items():
        link(a, path, target)
    os.link(a / ".env", a / "scripts/twin")
    reasons = held(a.sync(expect=3))
    assert {path: cause for path, (_, cause) in links.items() if cause not in reasons.pop(path, "")} == {}
    assert list(reasons) == ["scripts/twin"] and b"must stay" not in fleet.everything()
    b.sync()
    assert b.has("skills/one/SKILL.md") and b.has("skills/pdf/SKILL.md")


def test_a_linked_config_and_soul_stay_links_and_follow_links_admits_a_folder(fleet, pair, outside):
    a, b = pair
    for name, content in {"config.yaml": "model: small\n", "SOUL.md": "Be brief.\n", "scripts/a.sh": "echo\n"}.items():
        outside.write(name, content)
        link(a, name.partition("/")[0], outside / name.partition("/")[0])
    a.set("follow_links: [scripts]")
    fleet.settle(a, b)
    b.write("config.yaml", "model: large\n")
    b.write("SOUL.md", "Be kind.\n")
    b.write("scripts/b.sh", "echo\n")
    fleet.settle(b, a)
    assert outside.files() == b.files() and all((a / name).is_symlink() for name in ("config.yaml", "SOUL.md"))


def test_a_link_inside_the_home_gives_a_copy_elsewhere_and_the_fleet_comes_to_rest(fleet, pair):
    a, b = pair
    a.skill("one", files={"real.md": "one\n"})
    link(a, "skills/one/alias.md", "real.md")
    fleet.settle(a, b)
    b.write("skills/one/real.md", "two\n")
    b.sync()
    fleet.settle(a, b)
    assert a.files() == b.files() and b.read("skills/one/alias.md") == "two\n"
    assert (a / "skills/one/alias.md").is_symlink() and a.sync()["commit"] is None
