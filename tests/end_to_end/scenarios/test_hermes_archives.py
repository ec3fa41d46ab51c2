"""Homes and archives that real Hermes makes and reads, in each supported release."""

import os
import zipfile

import pytest

from support.fleet import Folder, job
from support.hermes import VERSIONS, Hermes
from support.homes import facts_of, furnish, make_facts
from support.tokens import fake_password, fake_token

LEARN = """
    import os
    from pathlib import Path
    from cron import jobs
    from hermes_cli.config import load_config, save_config
    from plugins.memory.holographic.store import MemoryStore as Facts
    from tools.memory_tool import MemoryStore
    from tools.skill_manager_tool import skill_manage
    from tools.skills_guard import content_hash
    from tools.skills_hub import HubLockFile
    from tools.skills_sync import sync_skills

    who = os.environ["WHO"]
    assert sync_skills(quiet=True)["copied"] == ["maps"]
    from_hub = Path(os.environ["HERMES_HOME"], "skills/web/search")
    for name, text in {"SKILL.md": "Search.", "refs/a.md": "a", "refs-b.md": "b"}.items():
        (from_hub / name).parent.mkdir(parents=True, exist_ok=True)
        (from_hub / name).write_text(text)
    HubLockFile().record_install("search", "official", "web/search", "", "", content_hash(from_hub), "web/search", [])
    memory = MemoryStore()
    memory.load_from_disk()
    assert memory.add("memory", f"Learned by {who}")["success"]
    Facts(Path(os.environ["HERMES_HOME"], "memory_store.db")).add_fact(f"Ada Lovelace likes the {who} engine")
    skill_manage("create", who, f"---\\nname: {who}\\ndescription: Made by {who}\\n---\\n\\nDo it.\\n", category="made")
    jobs.create_job(f"Report to {who}", "every 2h", name=who)
    config = load_config()
    config["agent"].setdefault("personalities", {})[who] = f"Speak as {who}"
    save_config(config)
"""
RECALL = """
    import json, os
    from pathlib import Path
    from cron import jobs
    from hermes_cli.config import load_config
    from hermes_cli.profiles import list_profiles
    from plugins.memory.holographic.retrieval import FactRetriever
    from plugins.memory.holographic.store import MemoryStore as Facts
    from tools.memory_tool import MemoryStore
    from tools.skills_tool import skills_list

    memory = MemoryStore()
    memory.load_from_disk()
    facts = Facts(Path(os.environ["HERMES_HOME"], "memory_store.db"))
    facts._conn.execute("INSERT INTO facts_fts (facts_fts, rank) VALUES ('integrity-check', 1)")
    finder = FactRetriever(facts)
    result = {
        "memory": sorted(memory.memory_entries),
        "search": sorted(fact["content"] for fact in finder.search("Lovelace")),
        "probe": sorted(fact["content"] for fact in finder.probe("Ada Lovelace")),
        "skills": sorted(skill["name"] for skill in json.loads(skills_list())["skills"]),
        "jobs": {job["name"]: job["enabled"] for job in jobs.list_jobs(include_disabled=True)},
        "config": load_config(),
        "profiles": [profile.name for profile in list_profiles()],
    }
"""
FACT = "Ada Lovelace takes tea at five"


@pytest.fixture
def old(fleet):
    old = fleet.home("old")
    furnish(old)
    make_facts(old, FACT, dim=1024)
    old.write("config.yaml", old.read("config.yaml") + f"tts:\n  api_key: {fake_password()}\n")
    old.write(".env", f"GITHUB_TOKEN={fake_token()}\n")
    Folder(old / "profiles/work").memory = ["Of work"]
    return old


def holds_no_secret(contents):
    return not any(secret.encode() in data for data in contents for secret in (fake_token(), fake_password()))


def test_two_releases_sync_with_each_other(fleet):
    seeds = Folder(fleet.folder / "seeds")
    seeds.skill("geo/maps", files={"refs/a.md": "a\n", "refs-b.md": "b\n"})
    homes = dict(zip(fleet.join("new", "old"), map(Hermes, VERSIONS), strict=True))
    for home, hermes in homes.items():
        hermes.python(home.root, LEARN, WHO=home.name, HERMES_BUNDLED_SKILLS=str(seeds / "skills"))
    new, old = homes
    versions = [home.config.get("_config_version") for home in homes]
    fleet.settle(new, old)
    assert not [path for path in fleet.paths() if path.startswith(("skills/geo", "skills/web"))]
    assert "SOUL.md" not in fleet.paths()
    assert versions == [home.config.get("_config_version") for home in homes]
    for home, hermes in homes.items():
        seen = hermes.python(home.root, RECALL)
        assert seen["memory"] == ["Learned by new", "Learned by old"] and seen["skills"] == [
            "maps",
            "new",
            "old",
            "search",
        ]
        assert seen["search"] == seen["probe"] == [f"Ada Lovelace likes the {who} engine" for who in ("new", "old")]
        assert seen["jobs"] == {"new": home is new, "old": home is old}
        assert {"new", "old"} <= seen["config"]["agent"]["personalities"].keys()
    assert [home.sync()["commit"] for home in homes] == [None, None]


def test_a_profile_that_arrives_is_one_that_hermes_uses(fleet, any_hermes):
    a, b = fleet.join("a", "b")
    furnish(Folder(a / "profiles/work"))
    fleet.settle(a, b)
    assert "news" in any_hermes.cli(b.root, "-p", "work", "cron", "list", "--all")
    seen = any_hermes.python(b / "profiles/work", RECALL)
    assert seen["profiles"] == ["default", "work"] and seen["skills"] == ["lint"] and len(seen["memory"]) == 2
    assert seen["config"]["display"]["skin"] == "slate" and b.sync()["commit"] is None


def test_hermes_backup_and_profile_export_merge(fleet, old, any_hermes):
    any_hermes.cli(old.root, "backup", "-o", fleet.folder / "backup.zip")
    home = fleet.home("from-zip")
    assert ".env" in home.run("merge", fleet.folder / "backup.zip", "--json").json["excluded"]
    assert facts_of(home) == [FACT] and Folder(home / "profiles/work").memory == ["Of work"]

    any_hermes.cli(old.root, "profile", "export", "default", "-o", fleet.folder / "default.tar.gz")
    other = fleet.home("from-tar")
    assert "Found the home in default/" in other.run("merge", fleet.folder / "default.tar.gz").out
    for merged in (home, other):
        assert merged.memory == old.memory and merged.has("skills/dev/lint/run.py")
        assert not merged.jobs["news"]["enabled"] and holds_no_secret(merged.files().values())


def test_the_factory_soul_in_a_backup_conflicts_with_nothing(fleet, backup, any_hermes):
    seed = "from hermes_cli.config import ensure_hermes_home; ensure_hermes_home()"
    backup(lambda repo: any_hermes.python(repo.root, seed))
    assert "SOUL.md" in fleet.paths()
    a = fleet.join("a")
    a.write("SOUL.md", "Be brief.\n")
    a.sync()
    assert fleet.show("SOUL.md") == a.read("SOUL.md") == "Be brief.\n"


def test_hermes_imports_an_export(fleet, old, any_hermes):
    home, archive = fleet.home("new"), fleet.folder / "agent.zip"
    old.jobs = [job("news", workdir=str(old.root))]
    before = old.files()
    assert "secrets to supply in config.yaml: tts.api_key" in old.run("export", archive, "--for-home", home.root).out
    assert old.files() == before and not old.has(".replicator") and os.stat(archive).st_mode & 0o077 == 0
    any_hermes.cli(home.root, "import", archive, "--force")
    seen = any_hermes.python(home.root, RECALL)
    assert seen["memory"] == old.memory and seen["search"] == seen["probe"] == [FACT] and "lint" in seen["skills"]
    assert seen["jobs"] == {"news": False} and home.jobs["news"]["workdir"] == str(home.root)
    assert seen["config"]["display"]["skin"] == "slate" and holds_no_secret(home.files().values())


def test_an_export_leaves_out_what_holds_a_secret_and_replaces_no_file_unasked(fleet, hermes):
    home, archive = fleet.join("a"), fleet.folder / "agent.zip"
    home.memory = ["Likes tea", f"The token is {fake_token()}"]
    home.write("scripts/call.sh", fake_token())
    home.run("export", archive, "--dry-run", expect=3)
    assert not archive.exists()
    assert len(home.run("export", archive, "--json", expect=3).json["left_out"]) == 2
    with zipfile.ZipFile(archive) as opened:
        assert holds_no_secret(map(opened.read, opened.namelist()))
    assert "--force" in home.run("export", archive, expect=1).err
    new = fleet.home("new")
    hermes.cli(new.root, "import", archive, "--force")
    assert new.memory == ["Likes tea"]
