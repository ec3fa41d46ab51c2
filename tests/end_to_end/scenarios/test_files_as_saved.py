"""Hermes' own files as editors, shells and older releases save them."""

import json

import pytest

from support.fleet import JOBS, MEMORY, job, skill_text

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": lambda text: text.rstrip().encode(),
}
TEXTS = {
    "config.yaml": "model:\n  default: small\ndisplay:\n  skin: café\n",
    "SOUL.md": "Be brief.\n\nBe kind.\n",
    MEMORY: "Likes tea\n§\nTwo\nlines\n",
    JOBS: json.dumps({"jobs": [job("news", prompt="Café")]}, indent=2, ensure_ascii=False) + "\n",
}


@pytest.fixture
def pair(fleet):
    return fleet.join("a", "b")


@pytest.mark.parametrize("form", SAVED)
def test_saving_again_in_another_form_changes_nothing_and_conflicts_with_nothing(fleet, pair, form):
    a, b = pair
    for path, text in TEXTS.items():
        a.write(path, text)
    fleet.settle(a, b)
    for path, text in TEXTS.items():
        a.write(path, SAVED[form](text))
    a.write(".replicator/settings.yaml", SAVED[form](a.read(".replicator/settings.yaml")))
    before = a.files()
    sent = {change["path"] for change in a.sync()["out"]}
    assert sent <= ({"SOUL.md"} if form == "no final newline" else set()) and a.files() == before

    b.edit("config.yaml", "small", "large")
    b.edit("SOUL.md", "brief", "short")
    b.memory = [*b.memory, "New"]
    b.jobs = [*b.jobs.values(), job("mail")]
    fleet.settle(b, a)
    assert a.config == b.config == {"model": {"default": "large"}, "display": {"skin": "café"}}
    assert a.memory == ["Likes tea", "Two\nlines", "New"] and "Be short." in a.read("SOUL.md")
    assert a.jobs["news"]["enabled"] and a.jobs["news"]["prompt"] == "Café" and not a.jobs["mail"]["enabled"]


@pytest.mark.parametrize("joined", [True, False])
def test_line_ends_alone_conflict_with_nothing_in_a_skill(fleet, pair, joined):
    a, b = pair
    path, text = "skills/one/SKILL.md", skill_text("one", "First.\nSecond.\n")
    a.write(path, text)
    if joined:
        fleet.settle(a, b)
        a.edit(path, "Second", "Last")
    b.write(path, text.replace("\n", "\r\n"))
    fleet.settle(a, b)
    assert a.read(path) == b.read(path) and ("Last" in b.read(path)) == joined


@pytest.mark.parametrize("text", ["§\nOne\n§\nTwo", "One\n\n§\n\nTwo\n", "One\n§\nTwo\n§\n", "One\n§\n§\nTwo\n§\nOne"])
def test_stray_delimiters_and_blank_lines_make_no_entries(fleet, pair, text):
    a, b = pair
    a.write(MEMORY, text)
    b.memory = ["Two"]
    fleet.settle(a, b)
    assert sorted(b.memory) == ["One", "Two"] and a.read(MEMORY) == text


def test_free_form_memory_merges_by_line(fleet, pair):
    a, b = pair
    a.write(MEMORY, "# Notes\n- uses vim\n- likes tea\n- lives by the sea\n\n# Work\n- ships on Tuesdays\n")
    fleet.settle(a, b)
    a.edit(MEMORY, "vim", "neovim")
    b.edit(MEMORY, "Tuesdays", "Tuesdays\n- reviews on Mondays")
    fleet.settle(a, b)
    whole = (
        "# Notes\n- uses neovim\n- likes tea\n- lives by the sea\n\n# Work\n- ships on Tuesdays\n- reviews on Mondays"
    )
    assert a.memory == b.memory == [whole]


def test_free_form_memory_that_a_push_merged_is_not_doubled_by_the_next_sync(fleet, pair):
    a, b = pair
    a.write(MEMORY, "# Notes\n- uses vim\n- likes tea\n\n# Work\n- ships on Tuesdays\n")
    fleet.settle(a, b)
    a.edit(MEMORY, "vim", "neovim")
    b.edit(MEMORY, "Tuesdays", "Fridays")
    a.sync()
    b.sync("--push-only")
    fleet.settle(b, a)
    assert a.memory == b.memory == ["# Notes\n- uses neovim\n- likes tea\n\n# Work\n- ships on Fridays"]


def test_a_memory_over_its_limit_is_never_cut_and_a_raised_limit_travels_with_it(fleet, pair):
    a, b = pair
    a.memory = entries = [f"Entry {number}" + f" word{number}" * 100 for number in range(5)]
    fleet.settle(a, b)
    assert a.memory == entries and len(b.read(MEMORY)) <= 2200 and b.sync()["waiting"]
    a.write("config.yaml", "memory:\n  memory_char_limit: 5000\n")
    fleet.settle(a, b)
    assert b.memory == entries


def test_odd_yaml_means_what_it_means_to_hermes_and_untouched_lines_stay(fleet, pair):
    a, b = pair
    text = (
        "# Mine\nmodel: small\ndisplay:\n  skin: shadowed\ncompression: &both\n  threshold: 0.5\ncurator: *both\n"
        "display:\n  skin: slate\n  tool_progress: off\n  streaming: 'off'\n  note: \"caf\\u00e9 is\n    wrapped\"\n"
        "aliases:\n  model-4.1: fast\nflush:\n- x\nindented:\n  - y\nvoice:\n  record_key: ctrl+b\n"
    )
    a.write("config.yaml", text)
    fleet.settle(a, b)
    assert b.config == a.config and a.read("config.yaml") == text
    b.write("config.yaml", json.dumps(b.config | {"model": {"default": "large"}, "curator": {"threshold": 0.9}}))
    b.edit("config.yaml", "slate", "12:30")
    fleet.settle(b, a)
    assert a.config == b.config and a.config["compression"] == {"threshold": 0.5}
    assert all(line in a.read("config.yaml") for line in ("# Mine\n", "tool_progress: off\n", "indented:\n  - y\n"))


def test_a_bare_list_of_jobs_and_one_without_an_id(fleet, pair):
    a, b = pair
    nameless = {key: value for key, value in job("old").items() if key != "id"}
    rare = job("Not-Hex", wrap_response=False, origin={"chat_id": "42"}, repeat={"times": 3, "completed": 1})
    a.write(JOBS, json.dumps([nameless, rare]))
    fleet.settle(a, b)
    assert sorted(job["name"] for job in b.jobs.values()) == ["Not-Hex", "old"]
    assert b.jobs["Not-Hex"]["wrap_response"] is False and b.jobs["Not-Hex"]["origin"] == {"chat_id": "42"}
    ran = rare | {"last_run_at": "2026-01-02T00:00:00+00:00", "repeat": {"times": 3, "completed": 2}}
    a.write(JOBS, json.dumps([nameless, ran]))
    assert a.sync()["commit"] is None


def test_empty_files_are_filled_on_a_first_sync(fleet, pair):
    a, b = pair
    for path, text in TEXTS.items():
        a.write(path, text)
        b.write(path, "")
    b.write("memory_store.db", "")
    fleet.settle(b, a)
    assert (b.config, b.memory, b.read("SOUL.md"), list(b.jobs)) == (a.config, a.memory, TEXTS["SOUL.md"], ["news"])


def test_the_homes_path_arrives_as_the_other_homes_and_causes_no_conflict(fleet, pair):
    a, b = pair
    for home in pair:
        home.write("config.yaml", f"agent:\n  system_prompt: Notes are in {home.root}/notes\n")
    a.jobs = [job("news", workdir=str(a.root), prompt=f"Run {a.root}/scripts/a.py, not {a.root}-old/a.py")]
    fleet.settle(a, b)
    assert b.jobs["news"]["workdir"] == str(b.root)
    assert b.jobs["news"]["prompt"] == f"Run {b.root}/scripts/a.py, not {a.root}-old/a.py"
    assert not any(home.sync()[kind] for home in pair for kind in ("own", "drift", "conflicts"))
    a.edit("config.yaml", "/notes", "/plans")
    fleet.settle(a, b)
    assert b.config["agent"]["system_prompt"] == f"Notes are in {b.root}/plans"
