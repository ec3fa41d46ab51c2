import time

from support.fleet import MEMORY, job
from support.hints import hint, paste
from support.tokens import fake_password, fake_private_key, fake_token

SKILL = "skills/notes/SKILL.md"


def test_text_by_line_memory_by_entry_config_and_jobs_by_key(pair):
    a, b = pair
    b.memory = ["Likes tea", "Has a cat"]
    b.sync()
    a.edit(SKILL, "Last.", "Last of all.")
    a.edit("config.yaml", "dark\n", "light\n  tags: [x]\n")
    a.jobs = [a.jobs["4f2a"] | {"schedule": a.jobs["4f2a"]["schedule"] | {"minutes": 5}}]
    assert a.run("diff").out == (
        "in: memories/MEMORY.md\n"
        "+ Has a cat\n"
        "\n"
        "out: config.yaml\n"
        '- display.skin: "dark"\n'
        '+ display.skin: "light"\n'
        '+ display.tags: ["x"]\n'
        "\n"
        "out: cron/jobs.json\n"
        "@@ job 4f2a (Digest) @@\n"
        "- schedule.minutes: 60\n"
        "+ schedule.minutes: 5\n"
        "\n"
        "out: skills/notes/SKILL.md\n"
        "--- remote/skills/notes/SKILL.md\n"
        "+++ remote/skills/notes/SKILL.md\n"
        "@@ -7,4 +7,4 @@\n"
        " \n"
        " Middle.\n"
        " \n"
        "-Last.\n"
        "+Last of all.\n"
        "\n"
        "would move in: 1 memory; out: 1 skill, 2 settings, 1 job\n"
    )
    assert "skills" not in a.run("diff", "config.yaml#display").out


def test_diff_is_the_plan_that_sync_carries_out(pair):
    a, b = pair
    a.edit(SKILL, "First.", "First of all.")
    a.write("skills/notes/logo.png", b"\x89PNG\0\xff")
    a.memory = []
    a.sync()
    b.edit(SKILL, "Last.", "Last of all.")
    shown, done = b.run("diff", "--json").json, b.sync()
    diffs = {(way, item["path"]): item.pop("diff") for way in ("in", "out") for item in shown[way]}
    assert all(sorted(map(str, shown[way])) == sorted(map(str, done[way])) for way in ("in", "out"))
    assert "+First of all." in diffs["in", SKILL] and "+Last of all." in diffs["out", SKILL]
    assert "binary" in diffs["in", "skills/notes/logo.png"] and diffs["in", MEMORY] == "- Likes tea\n"


def test_no_secret_appears_in_a_diff_or_the_log(fleet, pair):
    a, _ = pair
    key = fake_private_key()
    fleet.commit_by_hand(lambda repo: repo.write("scripts/key.txt", key))
    fleet.commit_by_hand(lambda repo: repo.write("config.yaml", f"smtp:\n  password: {fake_password(1)}\n  port: 1\n"))
    a.write("config.yaml", f"model:\n  default: m\n  api_key: {fake_password()}\n")
    a.write("scripts/run.sh", f"curl -H 'x: {fake_token()}'\n")
    commands = (("diff",), ("diff", "--json"), ("log", "-p"), ("status", "--all"), ("allow",))
    out = "".join(a.run(*words, expect=None).out for words in commands)
    assert "scripts/key.txt" in out and "smtp.port" in out
    assert not [
        secret for secret in (fake_token(), fake_password(), fake_password(1), key.split("\n")[2]) if secret in out
    ]


def test_log_says_which_instance_changed_which_unit_and_when(fleet, pair):
    a, b = pair
    b.memory = ["Has a cat"]
    b.edit(SKILL, "Last.", "Last of all.")
    b.sync()
    fleet.commit_by_hand(lambda repo: repo.edit("config.yaml", "dark", "light"))
    commits = a.run("log", "--json").json["commits"]
    told = [(one["instance"], [(c["action"], c["kind"], c["label"]) for c in one["changes"]]) for one in commits]
    assert told[:2] == [
        (None, [("update", "setting", "display.skin")]),
        ("b", [("remove", "memory", "Likes tea"), ("add", "memory", "Has a cat"), ("update", "skill", "skills/notes")]),
    ]
    assert ("add", "job", "Digest") in told[2][1] and abs(commits[0]["when"] - time.time()) < 600
    assert "(by hand)" in a.run("log", "-n", "1").out
    for address, who in [
        ("skills/notes", ["b", "a"]),
        ("config.yaml#display", [None, "a"]),
        (f"{MEMORY}#has a", ["b"]),
    ]:
        assert [one["instance"] for one in a.run("log", address, "--json").json["commits"]] == who
    assert a.run("log", "skills/none").out == "No changes to skills/none in the repo.\n"


def test_log_reaches_back_before_this_home_joined(fleet, pair):
    c = fleet.join("c")
    assert "Offline" in c.run("log", "--offline").out
    assert "+ skills/notes" in c.run("log").out


def test_restore_brings_one_thing_back_and_leaves_the_rest(fleet, pair):
    a, b = pair
    old, then = a.read(SKILL), fleet.tip
    a.remove("skills/notes")
    a.memory = ["Has a cat"]
    a.edit("config.yaml", "dark\n", "light\n  compact: true\n")
    a.jobs = [job("other")]
    fleet.settle(a, b)
    b.run("restore", "--at", then, "--only", "skills/notes")
    assert b.read(SKILL) == old and b.memory == ["Has a cat"] and b.config["display"]["skin"] == "light"
    b.run("restore", "--at", then, "--only", "config.yaml#display.skin")
    (entry,) = b.run("log", f"{MEMORY}#likes", "--json").json["commits"][0]["changes"]
    b.run("restore", "--at", then, "--only", f"{MEMORY}#{entry['unit']}")
    a.run("restore", "--at", then, "--only", "cron/jobs.json#4f2a")
    fleet.settle(a, b)
    for machine in pair:
        assert machine.read(SKILL) == old and sorted(machine.memory) == ["Has a cat", "Likes tea"]
        assert machine.config["display"] == {"skin": "dark", "compact": True}
    assert [machine.jobs["4f2a"]["enabled"] for machine in pair] == [True, False]


def test_the_hint_of_a_log_brings_back_only_what_was_asked_about(fleet, pair):
    a, b = pair
    old = a.read(SKILL)
    a.remove("skills/notes")
    a.memory = ["Has a cat"]
    a.jobs = [job("other")]
    fleet.settle(a, b)

    def take_back(machine, address):
        paste(hint(machine.run("log", address), "rollback --commit").replace(" --dry-run", ""))

    take_back(b, "skills/notes")
    assert b.read(SKILL) == old and b.memory == ["Has a cat"] and "4f2a" not in b.jobs
    take_back(b, f"{MEMORY}#likes")
    take_back(a, "cron/jobs.json#Digest")
    fleet.settle(a, b)
    for machine in pair:
        assert machine.read(SKILL) == old and sorted(machine.memory) == ["Has a cat", "Likes tea"]
        assert machine.jobs.keys() == {"4f2a", "other"}
    assert not b.jobs["4f2a"]["enabled"]


def test_restore_takes_a_date_and_refuses_what_history_lacks(pair):
    a, _ = pair
    old = a.read(SKILL)
    a.edit(SKILL, "First.", "Spoiled.")
    a.run("restore", "--at", "2999-01-01", "--only", "skills/notes")
    assert a.read(SKILL) == old
    for at, only, code in [("2001-01-01", "skills", 1), ("HEAD", "skills/none", 1), ("soon", "skills", 2)]:
        a.run("restore", "--at", at, "--only", only, expect=code)
