"""The guard, as real git runs it."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from replicator.repo.judge import judge_content
from replicator.strategies.text.secrets import fingerprint
from replicator.system.errors import RemoteError
from support.clones import commit_files, try_git, write
from support.command import run
from support.stores import git, install_hook, open_store, save
from support.tokens import fake_password, fake_private_key, fake_token


def rejected(project, files):
    write(project, files)
    git(project, "add", "--force", "--", *files)
    found = run("guard", "--repo", project, "--json", expect=None).json["rejected"]
    return {offence["path"]: offence["what"] for offence in found}


def marker(*allowed):
    return json.dumps({"format": 1, "repo": "r", "allowed": allowed})


def test_a_commit_is_judged_by_what_is_staged(project):
    run("guard", "install", "--repo", project)
    write(project, {"replicator/__init__.py": "", "replicator/__main__.py": "", "app.py": f"# {fake_token()}\n"})
    refused = try_git(project, "commit", "-am", "Leak")
    assert refused.returncode == 1
    assert "app.py:1: " in refused.stderr and fingerprint(fake_token()) in refused.stderr
    assert fake_token() not in refused.stderr
    commit_files(project, {"notes.md": "clean\n"})
    assert git(project, "show", "--format=", "--name-only") == "notes.md"


def test_databases_and_credentials_are_rejected_under_any_name(project, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(
            "CREATE TABLE IF NOT EXISTS sessions (id, system_prompt); CREATE TABLE IF NOT EXISTS messages (id)"
        )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as backup:
        backup.writestr("SOUL.md", "soul")
        backup.writestr("state.db", "x" * 100)
    bad = {
        "state.db": "",
        "deep/er/State.DB-wal": "x",
        "profiles/work/auth.json": "{}",
        "odd\nname/.env": "A=1",
        "mcp-tokens/linear.json": "{}",
        "old.sqlite": (tmp_path / "db").read_bytes(),
        "backup.zip": archive.getvalue(),
        "id": fake_private_key(),
        "wide.txt": fake_token().encode("utf-16"),
    }
    assert rejected(project, bad | {".env.example": "A=\n", "state.md": "fine"}).keys() == bad.keys()


def test_only_hermes_config_is_checked_by_key(project):
    password = "tulip-harbour"  # A random value would give itself away in any file.
    config = f"model:\n  api_key: {password}\n"
    ours = ["infra/config.yaml", "infra/profiles/work/config.yaml", "infra/instances/vps/config.yaml"]
    files = dict.fromkeys([*ours, "config.yaml", "infra/skills/a/config.yaml"], config)
    found = rejected(project, files | {"infra/hermes-replicator.json": marker()})
    assert found == dict.fromkeys(ours, "a secret at model.api_key")
    assert rejected(project, {"infra/hermes-replicator.json": marker(fingerprint(password))}) == {}


def test_a_place_in_a_home_counts_only_in_a_home(project):
    def places(folder):
        return {f"{folder}{path}": "x" for path in ("platforms/linux.py", "sessions/store.py", "google_maps.json")}

    source = places("") | {"config.yaml": "model: small\n", "skills/a/SKILL.md": "x"}
    assert rejected(project, source | places("bot/") | {"bot/SOUL.md": "x"}) == {}
    assert rejected(project, {"bot/memories/MEMORY.md": "x"}).keys() == places("bot/").keys()
    git(project, "rm", "-rqf", "bot")
    templates = {"agent/skills/a/SOUL.md": "x", "agent/skills/a/config.yaml": "", **places("agent/skills/a/")}
    found = rejected(project, places("agent/") | templates | {"agent/hermes-replicator.json": marker()})
    assert found.keys() == places("agent/").keys()


def test_a_secret_in_a_name_counts_when_the_name_is_new(project):
    name = f"{fake_token()}.txt"
    write(project, {name: "one"})
    git(project, "add", name)
    ran = run("guard", "--repo", project, "--json", expect=1)
    expected = {"commit": None, "what": "GitHub token in its name", "line": 0, "fingerprint": fingerprint(fake_token())}
    assert ran.json["rejected"] == [{"path": "[secret].txt", **expected}]
    git(project, "commit", "-qm", "Old fault")
    assert rejected(project, {name: "two"}) == {}
    assert list(rejected(project, {name: fake_token(1)}).values()) == ["GitHub token"]


def test_a_config_that_cannot_be_read_is_not_waved_through(project):
    assert "line 2" in rejected(project, {"config.yaml": f"api_key: {fake_password()}\n]["})["config.yaml"]


@pytest.mark.parametrize("text", ["{", "[]", '{"allowed": 3}', '{"allowed": [{}]}'])
def test_a_damaged_marker_allows_nothing(project, text):
    assert list(rejected(project, {"hermes-replicator.json": text, "a": fake_token()})) == ["a"]


def test_a_newer_marker_is_refused(project):
    write(project, {"hermes-replicator.json": '{"format": 99}'})
    git(project, "add", ".")
    assert "upgrade" in run("guard", "--repo", project, expect=1).err


def test_old_faults_block_neither_other_edits_nor_their_own_removal(project):
    commit_files(project, {"a": f"{fake_token()}\n", "state.db": "1", "auth.json": "{}"})
    git(project, "rm", "-q", "auth.json")
    assert rejected(project, {"a": f"more\n{fake_token()}\n"}) == {}
    assert rejected(project, {"a": fake_token(1), "state.db": "2"}).keys() == {"a", "state.db"}


def test_a_secret_is_found_across_the_cut_between_pieces():
    data = b"line\n" * 30_000 + fake_token().encode() + b"\n"
    (offence,) = judge_content([data[:-20], data[-20:]], frozenset())
    assert (offence.line, offence.fingerprint) == (30_001, fingerprint(fake_token()))


def test_every_new_commit_of_a_push_is_checked(origin, project):
    run("guard", "install", "--repo", origin)
    start = git(origin, "rev-parse", "main")
    first = commit_files(project, {"state.db": "chat"})
    git(project, "rm", "-q", "state.db")
    git(project, "commit", "-q", "-m", f"Remove it, with {fake_token()}")
    git(project, "switch", "-q", "-c", "side", start)
    commit_files(project, {"side": "fine"})
    git(project, "merge", "-q", "--no-commit", "main")
    merge = commit_files(project, {"in the merge": fake_token(1)})
    write(project, {"loose": fake_token(2)})
    git(project, "tag", "file", git(project, "hash-object", "-w", "loose"))
    said = try_git(project, "push", "origin", "side", "file").stderr
    for expected in (f"state.db in {first[:10]}", "(message):", f"in the merge:1 in {merge[:10]}", "(tagged file)"):
        assert expected in said
    assert git(origin, "for-each-ref", "--format=%(objectname)") == start


def test_clean_pushes_allowed_findings_and_deletions_pass(origin, project):
    run("guard", "install", "--repo", origin)
    commit_files(project, {"agent/skills/a.md": fake_token()})
    tip = commit_files(project, {"agent/hermes-replicator.json": marker(fingerprint(fake_token()))})
    git(project, "push", "-q", "origin", "main", "main:extra")
    git(project, "push", "-q", "origin", ":extra")
    assert git(origin, "for-each-ref", "--format=%(objectname)") == tip


def test_our_own_pushes_to_a_local_remote_meet_the_guard(origin, tmp_path):
    run("guard", "install", "--repo", origin)
    with open_store(tmp_path / "home", origin) as store:
        tip = save(store, None, {"SOUL.md": b"soul"})
        with pytest.raises(RemoteError, match=r"auth\.json"):
            save(store, tip, {"auth.json": b"{}"})


def test_what_a_sync_sends_passes_the_guard(origin, user):
    run("guard", "install", "--repo", origin)
    config = f"model: {{default: a, api_key: {fake_password()}}}\nterminal: {{cwd: /srv}}\ndisplay: {{skin: mono}}\n"
    skill = {"skills/a/SKILL.md": "---\nname: a\n---\n", "skills/a/config.yaml": "key: C minor\n", "skills/a/.env": ""}
    write(user / ".hermes", {"config.yaml": config, "state.db": "chat", "SOUL.md": fake_token(), **skill})
    run("init", origin, "--name", "laptop", "--subdir", "infra", expect=None)
    run("sync", expect=3)
    stored = git(origin, "ls-tree", "-r", "--name-only", "main").split()
    assert {"infra/config.yaml", "infra/instances/laptop/config.yaml", "infra/skills/a/config.yaml"} <= set(stored)


def test_someone_elses_hook_is_kept(origin, project, tmp_path):
    install_hook(origin, "pre-receive", f"cat > '{tmp_path}/heard'; ! grep -q frozen '{tmp_path}/heard'")
    hook = origin / "hooks" / "pre-receive"
    theirs = hook.read_bytes()
    assert "--chain" in run("guard", "install", "--repo", origin, expect=1).err
    run("guard", "remove", "--repo", origin)
    run("guard", "install", "--chain", "--dry-run", "--repo", origin)
    assert hook.read_bytes() == theirs

    run("guard", "install", "--chain", "--repo", origin)
    assert not run("guard", "install", "--repo", origin, "--json").json["changed"]
    assert try_git(project, "push", "origin", "main:frozen").returncode == 1
    commit_files(project, {".env": "A=1"})
    assert ".env in " in try_git(project, "push").stderr
    assert "refs/heads/main" in (tmp_path / "heard").read_text()

    run("guard", "remove", "--repo", origin)
    assert hook.read_bytes() == theirs


def test_a_forges_folder_of_hooks_is_used(origin):
    (origin / "hooks" / "pre-receive.d").mkdir()
    install_hook(origin, "pre-receive", 'for hook in "$0".d/*; do "$hook" || exit; done')
    assert run("guard", "install", "--repo", origin, "--json").json["hook"].endswith("pre-receive.d/hermes-replicator")


def test_hooks_that_other_repos_share_are_left_alone(project, tmp_path):
    git(project, "config", "core.hooksPath", tmp_path / "shared")
    assert "may share" in run("guard", "install", "--repo", project, expect=1).err
    git(project, "config", "core.hooksPath", ".githooks")
    run("guard", "install", "--repo", project)
    assert (project / ".githooks" / "pre-commit").exists() and not (tmp_path / "shared").exists()


def test_a_folder_that_is_no_repo_is_named(tmp_path):
    assert "no repo" in run("guard", "--repo", tmp_path, expect=1).err
    assert "no folder" in run("guard", "install", "--repo", tmp_path / "typo", expect=1).err
