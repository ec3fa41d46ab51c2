"""Deletions that look like a wipe, and text that holds a secret, stay in their home."""

import pytest

from support.fleet import JOBS, MEMORY, job
from support.tokens import fake_password, fake_private_key, fake_token

FULL = {
    "skills": lambda home, count: [home.skill(f"s{number}") for number in range(count)],
    "scripts": lambda home, count: [home.write(f"scripts/s{number}", f"echo {number}\n") for number in range(count)],
    MEMORY: lambda home, count: setattr(home, "memory", [f"Fact {number}" for number in range(count)]),
    JOBS: lambda home, count: setattr(home, "jobs", [job(f"j{number}") for number in range(count)]),
    "config.yaml": lambda home, count: home.write("config.yaml", str({f"k{number}": 1 for number in range(count)})),
}


def shrink(home, component, count):
    if (home / component).is_dir():
        home.remove(component)
        (home / component).mkdir()
    FULL[component](home, count)


@pytest.mark.parametrize("component", FULL)
def test_a_missing_file_or_folder_is_not_a_deletion(fleet, component):
    a, b = fleet.join("a", "b")
    FULL[component](a, 2)
    fleet.settle(a, b)
    before = b.files()
    a.remove(component)
    fleet.settle(a, b)
    assert b.files() == before and a.has(component)


@pytest.mark.parametrize(
    ("component", "had", "left", "held"),
    [
        *((component, 3, 0, True) for component in ("skills", "scripts", MEMORY, JOBS)),
        ("skills", 2, 0, False),
        ("skills", 12, 5, True),
        ("skills", 12, 6, False),
        ("skills", 29, 19, True),
        ("skills", 30, 20, False),
        ("config.yaml", 12, 2, True),
        (MEMORY, 12, 1, True),
        (MEMORY, 24, 12, False),
    ],
)
def test_a_large_loss_is_held_until_it_is_allowed(fleet, component, had, left, held):
    a, b = fleet.join("a", "b")
    FULL[component](a, had)
    a.sync()
    b.sync()
    shrink(a, component, left)
    if held:
        assert "sync --allow-deletes" in a.run("sync", expect=3).out
        assert not b.sync()["in"]
    a.sync(*["--allow-deletes"] * held)
    assert [change["action"] for change in b.sync()["in"]] == ["remove"] * (had - left)


def test_a_wiped_home_joins_afresh_and_deletes_nothing(fleet):
    a, b = fleet.join("a", "b")
    a.skill("lint")
    a.memory = ["Tea"]
    fleet.settle(a, b)
    b.remove("")
    again = fleet.home("b")
    again.run("init", fleet.url, "--name", "b2")
    fleet.settle(again, a)
    assert again.files() == a.files() and a.memory == ["Tea"]


PLANT = {
    "skills/leak/SKILL.md": lambda home, text: home.skill("leak", text),
    "scripts/leak.sh": lambda home, text: home.write("scripts/leak.sh", text),
    "hooks/leak/handler.py": lambda home, text: home.write("hooks/leak/handler.py", text),
    "SOUL.md": lambda home, text: home.write("SOUL.md", text),
    MEMORY: lambda home, text: setattr(home, "memory", ["Tea", text, f"[local] {text}"]),
    JOBS: lambda home, text: setattr(home, "jobs", [job("clean"), job("leak", prompt=text)]),
}


@pytest.mark.parametrize(("secret", "line"), [(fake_token(), 2), (fake_private_key(), 3)], ids=["token", "private key"])
def test_a_secret_holds_its_unit_alone_and_is_never_shown(fleet, secret, line):
    a, b = fleet.join("a", "b")
    for plant in PLANT.values():
        plant(a, f"Use this:\n{secret}\n")
    a.skill("clean")
    shown = [a.run("sync", *flags, expect=3) for flags in (["--dry-run"], [], ["--json"])]
    held = shown[-1].json["held"]
    assert {note["path"] for note in held} == set(PLANT)
    assert f"line {line} " in next(note["reason"] for note in held if note["path"] == "scripts/leak.sh")
    core = max(secret.splitlines(), key=len)[6:24]
    assert core not in "".join(ran.out + ran.err for ran in shown) and core.encode() not in fleet.everything()
    assert b.sync()["account"] == "in: 1 skill, 1 memory, 1 job"


def test_a_secret_stays_out_of_a_conflict_copy(fleet):
    a, b = fleet.join("a", "b")
    a.write("scripts/x.sh", "TOKEN=\n")
    fleet.settle(a, b)
    a.write("scripts/x.sh", "TOKEN=$1\n")
    b.write("scripts/x.sh", f"TOKEN={fake_token()}\n")
    a.sync()
    b.sync(expect=3)
    assert fake_token().encode() not in fleet.everything() and fake_token() in b.read("scripts/x.sh")


def test_placeholders_hold_nothing(fleet):
    a, b = fleet.join("a", "b")
    a.skill("docs", f"export KEY=sk-xxxx\nexport OTHER=YOUR_KEY\nghp_{'x' * 36}\nhttps://user:password@example.com\n")
    fleet.settle(a, b)
    assert b.files() == a.files()


def test_config_secrets_are_found_by_key_in_lists_and_by_value(fleet):
    a, b = fleet.join("a", "b")
    a.write(
        "config.yaml",
        f"""\
display: {{skin: dark, banner: {fake_token()}}}
delegation: {{api_key: "${{DELEGATE_KEY}}"}}
custom_providers:
- {{name: work, base_url: "https://work.example.com", api_key: {fake_password(1)}}}
mcp_servers:
  docs: {{command: docs, env: {{ACCESS: {fake_password(2)}}}}}
""",
    )
    fleet.settle(a, b)
    assert not any(text.encode() in fleet.everything() for text in (fake_token(), fake_password(1), fake_password(2)))
    assert b.config == {
        "display": {"skin": "dark"},
        "delegation": {"api_key": "${DELEGATE_KEY}"},
        "custom_providers": [{"name": "work", "base_url": "https://work.example.com"}],
    }
