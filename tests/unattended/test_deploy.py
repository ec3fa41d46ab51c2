"""What pre-deploy's exit code promises, and what post-deploy makes of each kind of home."""

import shutil

import pytest

from replicator.home import Home, run_lock
from replicator.unattended.pause import paused
from support.fleet import Fleet, git, job
from support.hindsight_stub import Stub
from support.hints import hint, paste
from support.servers import bare_repo
from support.tokens import fake_password, fake_token


@pytest.fixture
def server(fleet):
    server = fleet.join("server")
    server.write("SOUL.md", "Be brief.\n")
    server.write("config.yaml", "display:\n  skin: mono\n")
    server.skill("deploying")
    server.memory = ["Ada likes tea."]
    server.jobs = [job("nightly")]
    return server


def rebuild(fleet, machine, *flags, expect=0):
    shutil.rmtree(machine.root)
    return machine.run("post-deploy", fleet.url, "--name", machine.name, *flags, expect=expect)


def hook(fleet, name, script):
    (fleet.bare / "hooks").mkdir(exist_ok=True)
    (fleet.bare / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    (fleet.bare / "hooks" / name).chmod(0o755)


def test_every_tier_is_captured_whatever_its_cadence_and_whatever_tick_runs(fleet, server):
    server.set("snapshot_every: 1d\ntick: {mode: merge}")
    server.sync()
    server.memory += ["Bo lives in Oslo."]
    fleet.commit_by_hand(lambda clone: clone.skill("from-elsewhere"))
    before = server.files()
    reply = server.run("pre-deploy", "--json").json
    assert reply["safe"] and reply["tip"] == fleet.tip and server.files() == before
    rebuild(fleet, server)
    assert server.memory == ["Ada likes tea.", "Bo lives in Oslo."]
    assert "snapshot_every: 1d" in server.read(".replicator/settings.yaml")


def test_an_open_conflict_is_saved_and_comes_back_open(fleet, server):
    other = fleet.join("other")
    other.write("scripts/run.sh", "theirs\n")
    other.sync()
    server.write("scripts/run.sh", "ours\n")
    assert "conflict: scripts/run.sh" in server.run("pre-deploy").out
    rebuild(fleet, server)
    assert server.read("scripts/run.sh") == "ours\n" and fleet.show("scripts/run.sh") == "theirs\n"
    assert [note["path"] for note in server.sync(expect=3)["conflicts"]] == ["scripts/run.sh"]


@pytest.mark.parametrize("mode", ["sync", "push-only"])
def test_waiting_entries_still_wait_after_a_rebuild(fleet, server, mode):
    server.set(f"tick: {{mode: {mode}}}")
    server.write("config.yaml", "memory:\n  memory_char_limit: 30\n")
    server.sync()
    fleet.commit_by_hand(lambda clone: setattr(clone, "memory", ["Too long to fit beside it.", *clone.memory]))
    server.run("pre-deploy")
    assert len(rebuild(fleet, server, "--json").json["waiting"]) == 1
    assert server.memory == ["Ada likes tea."]


def test_secrets_are_named_on_both_sides_and_never_shown(fleet, server):
    server.write("config.yaml", f"model:\n  default: small\n  api_key: {fake_password()}\n")
    server.write(".env", f"SOME_KEY={fake_token()}\nBLANK=\n")
    said = server.run("pre-deploy").out
    assert "in config.yaml: model.api_key" in said and "in .env: SOME_KEY\n" in said
    said += rebuild(fleet, server).out
    assert "secrets to supply in config.yaml: model.api_key" in said and "No .env was sealed" in said
    for secret in (fake_password(), fake_token()):
        assert secret not in said and secret.encode() not in fleet.everything()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda home: home.write("scripts/key.sh", fake_token()), "held: scripts/key.sh"),
        (lambda home: home.write("config.yaml", "a: ["), "held: config.yaml"),
        (lambda home: home.write("memories/MEMORY.md", ""), "looks like a wipe"),
        (lambda home: home.set(f"# {fake_token()}"), "held: .replicator/settings.yaml"),
    ],
)
def test_whatever_a_restore_would_not_bring_back_exits_3(fleet, server, spoil, said):
    server.memory = ["One.", "Two.", "Three."]
    server.sync()
    spoil(server)
    server.skill("late")
    assert said in server.run("pre-deploy", expect=3).out
    assert "skills/late/SKILL.md" in fleet.paths() and paused(Home(server.root))


def test_what_hermes_learns_during_the_push_is_saved_too(fleet, server):
    hook(fleet, "post-receive", f"echo 'Be kind.' > '{server / 'SOUL.md'}'")
    server.run("pre-deploy")
    assert fleet.show("SOUL.md") == "Be kind.\n"
    hook(fleet, "post-receive", f"echo more >> '{server / 'SOUL.md'}'")
    server.skill("late")
    assert "keeps changing" in server.run("pre-deploy", expect=3).out


@pytest.mark.parametrize(
    ("name", "script", "said"),
    [
        ("pre-receive", "echo frozen; exit 1", "frozen"),
        ("post-receive", "git update-ref refs/heads/main refs/heads/main~", "now does not have it"),
    ],
)
def test_a_push_that_does_not_land_exits_1_and_leaves_no_pause(fleet, server, name, script, said):
    hook(fleet, name, script)
    assert said in server.run("pre-deploy", expect=1).err
    assert not paused(Home(server.root))


def test_a_replaced_home_cannot_promise_anything(fleet, server):
    server.sync()
    new = fleet.home("new")
    new.run("post-deploy", fleet.url, "--name", "server")
    assert "does not hold the name server" in server.run("pre-deploy", expect=1).out
    assert (new.jobs["nightly"]["enabled"], server.jobs["nightly"]["enabled"]) == (True, False)


def test_a_remote_that_goes_with_the_machine_exits_1(fleet):
    alone, nested = fleet.home("alone"), fleet.home("nested")
    assert "the default one on this machine" in alone.run("pre-deploy", expect=1).out
    alone.run("pre-deploy", "--allow-local")
    nested.run("init", nested / "backup.git")
    assert "inside the home" in nested.run("pre-deploy", expect=1).out


def test_another_run_is_waited_for_only_so_long(server):
    server.set("deploy: {wait: 0}")
    with run_lock(Home(server.root)):
        server.run("pre-deploy", expect=75)
        server.run("post-deploy", expect=75)
    assert not paused(Home(server.root))


def test_dry_runs_change_nothing(fleet, server):
    tip = fleet.tip
    assert not server.run("pre-deploy", "--dry-run", "--json").json["safe"]
    assert fleet.tip == tip and not paused(Home(server.root))
    server.run("pre-deploy")
    tip, new = fleet.tip, fleet.home("new")
    assert "SOUL.md" in new.run("post-deploy", fleet.url, "--name", "server", "--dry-run").out
    assert fleet.tip == tip and not any(new.root.iterdir())


@pytest.mark.parametrize("wiped", ["nothing", "our folder", "the user's folder"])
def test_the_pause_holds_until_post_deploy(fleet, server, user, wiped):
    server.run("pre-deploy")
    server.write("SOUL.md", "From the image.\n")
    if wiped != "nothing":
        shutil.rmtree(server / ".replicator" if wiped == "our folder" else user)
    assert server.run("tick", "--json").json["skipped"] == "paused"
    server.write("AGENTS.md", "From the image.\n")
    server.run("autocommit")
    assert "AGENTS.md" not in fleet.paths()
    server.run("post-deploy", fleet.url, "--name", "server")
    server.skill("after")
    server.run("tick")
    assert fleet.show("SOUL.md") == "Be brief.\n" and "skills/after/SKILL.md" in fleet.paths()


def test_a_deploy_can_be_called_off(server):
    server.run("pre-deploy")
    assert server.run("pre-deploy", "--cancel", "--json").json["cancelled"]
    assert not paused(Home(server.root))


def test_a_home_that_survived_is_not_touched(fleet, server):
    server.run("pre-deploy")
    before, tip = server.files(), fleet.tip
    server.run("post-deploy")
    server.run("tick")
    assert (server.files(), fleet.tip) == (before, tip)


def test_the_repo_wins_over_what_the_deploy_wrote_and_that_can_be_undone(fleet, server):
    server.run("pre-deploy")
    server.write("SOUL.md", "From the image.\n")
    server.write("config.yaml", f"display:\n  skin: default\nmodel:\n  api_key: {fake_password()}\n")
    server.remove("skills/deploying")
    server.skill("only-here")
    server.memory = ["Learned meanwhile."]
    said = server.run("post-deploy").out
    assert "replaced: SOUL.md, config.yaml" in said and "undo" in said
    assert server.read("SOUL.md") == "Be brief.\n" and server.has("skills/deploying") and server.has("skills/only-here")
    assert server.config == {"display": {"skin": "mono"}, "model": {"api_key": fake_password()}}
    assert sorted(server.memory) == ["Ada likes tea.", "Learned meanwhile."]
    server.run("undo")
    assert server.read("SOUL.md") == "From the image.\n"


def test_a_held_edit_survives_post_deploy_in_a_home_that_survived(server):
    server.write("scripts/run.sh", "echo hi\n")
    server.sync()
    server.write("scripts/run.sh", f"KEY={fake_token()}\n")
    server.write("SOUL.md", f"Use {fake_token()}\n")
    server.run("pre-deploy", expect=3)
    before = server.files()
    server.run("post-deploy")
    assert server.files() == before


def test_a_restore_that_does_not_hold_exits_1_and_keeps_the_pause(fleet, server, monkeypatch):
    from replicator.unattended import post_deploy as rebuilding

    def overwritten_again(*arguments):
        restored = restore_in(*arguments)
        server.write("SOUL.md", "From the image.\n")
        return restored

    restore_in = rebuilding.restore_in
    monkeypatch.setattr(rebuilding, "restore_in", overwritten_again)
    server.run("pre-deploy")
    assert "not restored: SOUL.md" in server.run("post-deploy", expect=1).out
    assert paused(Home(server.root))


def test_the_first_deploy_fills_an_empty_remote(tmp_path):
    fleet = Fleet(tmp_path, bare=bare_repo(tmp_path))
    server = fleet.home("server")
    server.skill("one")
    assert "was empty" in server.run("post-deploy", fleet.url, "--name", "server").out
    assert "skills/one/SKILL.md" in fleet.paths()


def test_a_missing_remote_or_a_mistyped_branch_is_not_a_first_deploy(fleet, server):
    server.run("pre-deploy")
    new = fleet.home("new")
    new.run("post-deploy", fleet.url, "--name", "server", "--subdir", "nowhere", expect=1)
    new.run("post-deploy", fleet.folder / "unmounted.git", "--name", "server", expect=1)
    new.run("post-deploy", fleet.url, "--name", "server", "--branch", "mian", expect=1)
    assert not (fleet.folder / "unmounted.git").exists() and git(fleet.bare, "branch").split() == ["*", "main"]


def test_hub_skills_are_named_for_reinstalling(fleet, server):
    server.write("skills/.hub/lock.json", '{"installed": {"pdf": {"identifier": "official/pdf"}}}')
    server.run("pre-deploy")
    assert "hermes skills install official/pdf" in rebuild(fleet, server).out


@pytest.mark.parametrize("verb", ["post-deploy", "restore"])
def test_a_mistyped_name_is_pointed_out_and_can_be_corrected(fleet, server, verb):
    server.run("pre-deploy")
    new = fleet.home("new")
    ran = new.run(verb, fleet.url, "--name", "sever")
    assert "sever is a new instance" in ran.out and "also knows server" in ran.out
    assert "new instance" not in paste(hint(ran, "--name").replace("NAME", "server")).out
    paste(hint(ran, "retire"))
    instances = new.run("status", "--json").json["instances"]
    assert [one["name"] for one in instances if not one["retired"]] == ["server"] and new.jobs["nightly"]["enabled"]


@pytest.mark.parametrize("verb", ["post-deploy", "restore"])
def test_a_new_instance_is_told_that_it_will_send_and_how_not_to(fleet, server, verb):
    server.sync()
    work = fleet.home("work")
    work.memory = ["The client is Acme"]
    ran = work.run(verb, fleet.url, "--name", "work")
    assert "From its next sync it sends" in ran.out
    paste(hint(ran, "--receive-only"))
    work.sync()
    assert b"Acme" not in fleet.everything()
    assert "next sync it sends" not in fleet.home("w2").run(verb, fleet.url, "--name", "w2", "--receive-only").out


def test_a_sub_folder_is_all_that_is_touched(tmp_path):
    fleet = Fleet(tmp_path, bare=bare_repo(tmp_path))
    fleet.commit_by_hand(lambda clone: (clone.write("SOUL.md", "The project's.\n"), clone.skill("outside")))
    outside, server = fleet.tip, fleet.home("server")
    server.write("SOUL.md", "Be brief.\n")
    server.run("post-deploy", fleet.url, "--name", "server", "--subdir", "infrastructure/hermes")
    assert "--subdir infrastructure/hermes" in server.run("pre-deploy").out

    fleet.commit_by_hand(lambda clone: clone.write("infrastructure/hermes/SOUL.md", "Be kind.\n"))
    rebuild(fleet, server, "--subdir", "infrastructure/hermes")
    assert server.files() == {"SOUL.md": b"Be kind.\n"}
    fleet.commit_by_hand(lambda clone: clone.write("infrastructure/hermes/scripts/new.sh", "true\n"))
    server.run("tick")
    assert server.read("scripts/new.sh") == "true\n"
    changed = git(fleet.bare, "diff", "--name-only", outside, "main").split()
    assert all(path.startswith("infrastructure/hermes/") for path in changed)


def test_banks_go_round_and_their_failure_stops_nothing_else(fleet, server):
    old, new = Stub(), Stub()
    try:
        old.retain("hermes", {"one": "Ada likes tea."})
        server.set("banks: {wait: 0}")
        server.write(".env", f"HINDSIGHT_API_URL={old.url}\n")
        server.run("tick")
        old.retain("hermes", {"two": "Bo lives in Oslo."})
        server.run("pre-deploy")
        server.write(".env", f"HINDSIGHT_API_URL={new.url}\n")
        server.run("post-deploy")
        assert new.texts("hermes") == old.texts("hermes")
    finally:
        old.stop()
        new.stop()
    server.skill("late")
    assert "Do not deploy" in server.run("pre-deploy", expect=1).out
    server.remove("skills/late")
    server.run("post-deploy", expect=1)
    assert server.has("skills/late")


def test_sessions_left_without_a_summary_exit_3(server, monkeypatch):
    from replicator.context import summarize

    def full_disk(home, settings, *, last_chance):
        assert last_chance
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(summarize, "summarize_due", full_disk)
    server.set("summaries: {sync: true}")
    assert "have no summary: No space left" in server.run("pre-deploy", expect=3).out


def test_a_surviving_home_keeps_its_working_address_for_the_same_repo(fleet, server):
    (for_the_job := fleet.folder / "for-the-job.git").symlink_to(fleet.bare)
    server.run("pre-deploy")
    assert "Kept this home's address" in server.run("post-deploy", for_the_job, "--name", "server").out
    for_the_job.unlink()
    server.sync()


@pytest.mark.parametrize("old_one", ["is gone", "fell behind"])
def test_an_address_that_no_longer_leads_there_is_replaced_and_that_is_said(fleet, server, old_one):
    server.run("pre-deploy")
    moved = Fleet(fleet.folder, bare=shutil.copytree(fleet.bare, fleet.folder / "moved.git"))
    moved.commit_by_hand(lambda clone: clone.skill("since"))
    if old_one == "is gone":
        shutil.rmtree(fleet.bare)
    assert f"remote changes from {fleet.url} to {moved.url}" in server.run("post-deploy", moved.url).out
    assert server.has("skills/since") and moved.url in server.read(".replicator/settings.yaml")


@pytest.mark.parametrize("variables", ["", "HINDSIGHT_API_KEY=key\n", "HINDSIGHT_API_KEY=key\nHINDSIGHT_MODE=cloud\n"])
def test_banks_with_no_server_to_go_to_exit_3_and_their_key_stays_from_the_cloud(fleet, server, monkeypatch, variables):
    own, cloud = Stub(), Stub()
    monkeypatch.setattr("replicator.banks.server.CLOUD_URL", cloud.url)
    try:
        own.retain("hermes", {"one": "Ada likes tea."})
        server.write("config.yaml", "memory:\n  provider: hindsight\n")
        server.write(".env", f"HINDSIGHT_API_URL={own.url}\n")
        server.run("pre-deploy")
        shutil.rmtree(server.root)
        server.write(".env", variables)
        assert "bank hermes: not restored" in server.run("post-deploy", fleet.url, "--name", "server", expect=3).out
        for action in ("restore", "snapshot", "consolidate"):
            server.run("banks", action, expect=1 if variables else None)
        assert cloud.calls == []
    finally:
        own.stop()
        cloud.stop()


def test_a_key_goes_to_the_cloud_once_the_mode_or_a_snapshot_says_so(server, monkeypatch):
    cloud = Stub()
    for module in ("server", "snapshot"):
        monkeypatch.setattr(f"replicator.banks.{module}.CLOUD_URL", cloud.url)
    try:
        cloud.key = "key"
        cloud.retain("hermes", {"one": "Ada likes tea."})
        server.write("config.yaml", "memory:\n  provider: hindsight\n")
        server.write(".env", "HINDSIGHT_API_KEY=key\n")
        assert "names no server for it" in server.run("banks", "snapshot", expect=1).out and cloud.calls == []
        server.write(".env", "HINDSIGHT_API_KEY=key\nHINDSIGHT_MODE=cloud\n")
        assert "hermes: saved" in server.run("banks", "snapshot").out
        server.write(".env", "HINDSIGHT_API_KEY=key\n")
        assert "hermes: unchanged" in server.run("banks", "snapshot").out
    finally:
        cloud.stop()
