"""`merge SOURCE` from folders, repos and archives, good and bad."""

import io
import random
import stat
import tarfile
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.fleet import JOBS, Folder, git, job, skill_text
from support.homes import bundle, facts_of, furnish, make_facts
from support.notepads import set_note
from support.tokens import fake_password, fake_token

GOOD = {"SOUL.md": "Be brief.\n", "skills/good/SKILL.md": skill_text("good")}


@pytest.fixture
def old(fleet):
    old = fleet.home("old")
    furnish(old)
    make_facts(old, "Tea is at five")
    for name in (".env", "auth.json", "state.db"):
        old.write(name, "private")
    return old


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def tarred(path, members, mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            member, data = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def as_repo(old, branch="main"):
    git(old.root, "init", "-q", "-b", branch)
    git(old.root, "add", "-A")
    git(old.root, "commit", "-qm", "Backup")
    git(old.root, "clone", "-q", "--bare", ".", old.root.parent / "old.git")
    return old.root.parent / "old.git"


FORMS = {
    "folder": lambda old: old.root,
    "repo": as_repo,
    "repo on master": lambda old: f"file://{as_repo(old, 'master')}",
    "zip": lambda old: zipped(old.root.parent / "2026-01-01T10:00.zip", old.files()),
    "PowerShell zip": lambda old: zipped(
        old.root.parent / "a.zip", {f".hermes/{name}".replace("/", "\\"): data for name, data in old.files().items()}
    ),
    "tar": lambda old: tarred(old.root.parent / "a.tar.xz", {f"./test/{n}": d for n, d in old.files().items()}, "w:xz"),
}


@pytest.mark.parametrize("form", FORMS)
def test_only_what_is_missing_arrives_without_init_and_can_be_undone(fleet, old, form):
    source, home = FORMS[form](old), fleet.home("new")
    home.write("SOUL.md", "Be kind.\n")
    home.write("config.yaml", "model:\n  default: large  # mine\n_config_version: 20\n")
    home.memory = ["Likes coffee", "Likes tea"]
    before, source_before = home.files(), old.files()
    preview = home.run("merge", source, "--dry-run", "--json").json
    assert home.files() == before and not home.has(".replicator")

    merged = home.run("merge", source, "--json").json
    assert merged["account"] == preview["account"] == "in: 1 skill, 1 memory, 1 fact, 1 setting, 1 job"
    assert home.read("SOUL.md") == "Be kind.\n" and "default: large  # mine" in home.read("config.yaml")
    assert home.memory == ["Likes coffee", "Likes tea", "Lives by the sea"] and facts_of(home) == ["Tea is at five"]
    assert not home.jobs["news"]["enabled"] and merged["excluded"] == [".env", "auth.json", "state.db"]
    assert not any(map(home.has, [*merged["excluded"], ".replicator/settings.yaml"])) and old.files() == source_before
    assert home.run("merge", source, "--json").json["in"] == []

    home.run("undo")
    assert {path: home.files()[path] for path in before} == before
    assert not (home.has("skills/dev") or home.jobs or facts_of(home))


def test_in_a_fleet_nothing_is_sent_and_the_next_sync_shares_it_as_an_edit(fleet, old):
    a, b = fleet.join("a", "b")
    a.memory = ["Likes coffee"]
    fleet.settle(a, b)
    tip = fleet.tip
    a.run("merge", old.root)
    assert fleet.tip == tip
    fleet.settle(a, b)
    assert b.memory == ["Likes coffee", "Likes tea", "Lives by the sea"] and b.has("skills/dev/lint/run.py")
    assert not a.jobs["news"]["enabled"] and not b.jobs


def test_a_skill_that_is_here_stays_whole_and_the_sources_stock_skills_stay_out(fleet, old):
    home = fleet.home("new")
    home.skill("dev/lint", "Mine.\n")
    bundle(home, "pdf")
    old.skill("pdf", "Edited.\n", {"extra.md": "More\n"})
    bundle(old, "maps", {"ref.md": "x\n"})
    merged = home.run("merge", old.root, "--json").json
    assert [path for path in home.files() if path.endswith((".md", ".py")) and path.startswith("skills/")] == [
        "skills/dev/lint/SKILL.md",
        "skills/pdf/SKILL.md",
    ]
    assert merged["kept"] == ["skills/dev/lint", "skills/pdf"]


def test_a_merge_from_the_remote_makes_no_hybrid_either(fleet):
    a, b = fleet.join("a", "b")
    a.skill("pdf", "Edited.\n", {"extra.md": "More\n"})
    a.skill("new")
    a.sync()
    bundle(b, "pdf")
    b.run("merge")
    assert b.has("skills/new/SKILL.md") and not b.has("skills/pdf/extra.md")


def test_a_source_grants_nothing_no_hook_command_secret_or_running_job(fleet, old):
    token, password = fake_token(), fake_password()
    old.write("config.yaml", f"model: small\nmcp_servers:\n  x:\n    command: run\ntts:\n  api_key: {password}\n")
    old.write("hermes-replicator.json", '{"format": 1, "shared": {"config.yaml": ["mcp_servers.x.command"]}}')
    old.write("hooks/boot/handler.py", "print()\n")
    old.write("scripts/call.sh", token)
    old.write(".replicatorignore", "*\n")
    old.memory = ["Likes tea", "[local] The printer is upstairs"]
    old.jobs = [job("news", prompt=f"Read {old.root}/a.md", replicator={"owner": "a", "everywhere": True})]
    home = fleet.join("a")
    ran = home.run("merge", old.root, expect=3)
    assert "not merged: scripts/call.sh: the source's version holds a secret" in ran.out and token not in ran.out
    assert "hooks/ unasked" in ran.out and not (home.has("hooks") or home.has("scripts"))
    assert home.memory == ["Likes tea"] and not home.has(".replicatorignore")
    assert "command" not in home.read("config.yaml") and password not in home.read("config.yaml")
    assert not home.jobs["news"]["enabled"] and home.jobs["news"]["prompt"] == f"Read {home.root}/a.md"


def test_the_homes_token_is_not_shown_to_another_server(fleet):
    home, asked = fleet.join("a"), []
    home.write(".env", f"HERMES_REPLICATOR_TOKEN={fake_token()}\n")

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"])
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/agent.git"
        home.run("merge", url, expect=1)
        foreign = asked.copy()
        home.run("init", url, expect=1)
        server.shutdown()
    assert foreign == [None] and any(asked)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_bad_members_are_refused_and_the_rest_merges(fleet, pack):
    bad = ["../escaped", "skills/good/../../../escaped", f"{fleet.folder}/escaped", "C:/escaped", "scripts/.GIT/config"]
    silent = ["skills/good/.env", "scripts/State.DB", ".replicator/settings.yaml", "skills/good/._SKILL.md"]
    members = GOOD | dict.fromkeys([*bad, *silent, "skills/good/.git/config"], "x")
    members |= {JOBS: "{broken", "memory_store.db": "no database", f"scripts/{'n' * 300}": "x"}
    home = fleet.home("new")
    refused = home.run("merge", pack(fleet.folder / "bad", members), "--json", expect=3).json["refused"]
    assert sorted(refused) == sorted([*bad, "skills/good/.git", JOBS, "memory_store.db", f"scripts/{'n' * 300}"])
    assert sorted(home.files()) == sorted(GOOD) and not list(fleet.folder.rglob("escaped"))
    assert not home.has(".replicator/settings.yaml")


def test_links_are_never_followed(fleet, old):
    Folder(fleet.folder).write("outside.txt", "private")
    (old / "skills/dev/lint/leak.md").symlink_to(fleet.folder / "outside.txt")
    with tarfile.open(fleet.folder / "a.tar", "w") as archive:
        archive.add(old.root, "default")
    with zipfile.ZipFile(zipped(fleet.folder / "a.zip", old.files() | GOOD), "a") as archive:
        archive.getinfo("skills/dev/lint/leak.md").external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr("end", "")
    for number, source in enumerate([old.root, as_repo(old), fleet.folder / "a.tar", fleet.folder / "a.zip"]):
        home = fleet.home(f"home{number}")
        assert "not merged: skills/dev/lint/leak.md: it is a link" in home.run("merge", source, expect=3).out
        assert home.has("skills/dev/lint/run.py") and not (home / "skills/dev/lint/leak.md").is_symlink()
        assert not home.has("skills/dev/lint/leak.md")


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_limits_refuse_an_archive_whole_and_a_large_file_alone(fleet, pack):
    home = fleet.home("new")
    source = pack(fleet.folder / "big", GOOD | {"scripts/big": bytes(3 * 10**6)})
    for limit in ("archive_size: 2MB", "file_count: 2"):
        home.write(".replicator/settings.yaml", f"limits:\n  {limit}\n")
        assert f"limits.{limit.partition(':')[0]}" in home.run("merge", source, expect=1).err
        assert not home.files()
    home.write(".replicator/settings.yaml", "limits:\n  file_size: 1MB\n")
    assert "limits.file_size" in home.run("merge", source, expect=3).out and sorted(home.files()) == sorted(GOOD)


def test_large_tar_headers_count_and_a_deep_folder_is_refused_alone(fleet, old):
    home = fleet.home("new")
    home.write(".replicator/settings.yaml", "limits:\n  archive_size: 2MB\n")
    with tarfile.open(fleet.folder / "headers.tgz", "w:gz") as archive:
        for number in range(5):
            member = tarfile.TarInfo(f"scripts/{number}")
            member.pax_headers = {"comment": "x" * 10**6}
            archive.addfile(member)
    assert "limits.archive_size" in home.run("merge", fleet.folder / "headers.tgz", expect=1).err
    old.write("scripts/" + "a/" * 120 + "x", "")
    assert "folders deep" in home.run("merge", old.root, expect=3).out and home.memory == old.memory


def test_what_is_no_source_gets_a_clear_error(fleet, old):
    home, folder = fleet.home("new"), Folder(fleet.folder)
    folder.write("notes.txt", "Dear diary\n")
    folder.write("project/README.md", "Hello\n")
    for pack in (zipped, tarred):
        folder.write(f"cut-{pack.__name__}", pack(folder / "whole", old.files()).read_bytes()[:-200])
    header = tarfile.TarInfo("pax")
    header.type, header.size = tarfile.XHDTYPE, 4 * 10**9
    folder.write("header.tar", header.tobuf(tarfile.USTAR_FORMAT) + bytes(2048))
    kinds = dict.fromkeys(["notes.txt", "cut-zipped", "cut-tarred", "header.tar"], "bad-archive")
    for name, kind in (kinds | {"missing": "source", "project": "source"}).items():
        assert home.run("merge", folder / name, "--json", expect=1).json["error"]["kind"] == kind
    assert "merge SOURCE" in home.run("merge", expect=2).err and not home.files()


@pytest.mark.parametrize("pack", [zipped, tarred, partial(tarred, mode="w")])
def test_an_archive_with_random_damage_never_gives_a_traceback(fleet, pack):
    source, home, chance = fleet.folder / "archive", fleet.home("new"), random.Random(0)
    whole, codes = pack(source, GOOD).read_bytes(), set()
    for _ in range(25):
        data = bytearray(whole)
        data[chance.randrange(min(len(data), 1500))] = chance.randrange(256)
        source.write_bytes(data)
        codes.add(home.run("merge", source, "--dry-run", expect=None).code)
    assert codes <= {0, 1, 3} and codes != {0}


def test_a_damaged_member_blocks_no_other(fleet):
    source = zipped(fleet.folder / "a.zip", GOOD | {"scripts/a.sh": "echo intact"}, compression=zipfile.ZIP_STORED)
    source.write_bytes(source.read_bytes().replace(b"intact", b"broken"))
    home = fleet.home("new")
    assert "scripts/a.sh: it is damaged in the archive" in home.run("merge", source, expect=3).out
    assert sorted(home.files()) == sorted(GOOD)


def test_the_settings_that_were_left_out_are_named(fleet):
    old, new = fleet.home("old"), fleet.home("new")
    own = f"terminal:\n  cwd: {old.root}/work\n  docker_image: ''\n"
    old.write("config.yaml", own + f"display:\n  skin: mono\n  compact: true\nweb:\n  api_key: {fake_token()}\n")
    new.write("config.yaml", "display:\n  skin: slate\n")
    left_out = {"own": ["terminal.cwd"], "secret": ["web.api_key"], "differing": ["display.skin"]}
    assert new.run("merge", old.root, "--dry-run", "--json").json["settings_left_out"] == {"config.yaml": left_out}
    said = new.run("merge", old.root).out
    assert "one machine: terminal.cwd\n" in said and "secrets: web.api_key\n" in said and fake_token() not in said


def test_what_belongs_to_one_machine_is_named(fleet):
    old, new = fleet.join("old"), fleet.home("new")
    own = ["cron/notepad.db", "honcho.json", "plans/", "profiles/work/channel_aliases.json"]
    for path in ("SOUL.md", "honcho.json", "plans/trip.md", "profiles/work/channel_aliases.json"):
        old.write(path, "{}")
    set_note(old, "news", "cursor", "1")
    old.sync()
    assert new.run("merge", fleet.url, "--dry-run", "--json").json["own_left_out"] == ["instances/old/"]
    assert f"copy by hand those that you want: {', '.join(own)}\n" in new.run("merge", old.root).out
    assert list(new.files()) == ["SOUL.md"]
