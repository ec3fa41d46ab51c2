"""The plan on plain values: three dicts of path to text go in, and no folder or repo is involved."""

import copy
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from replicator.catalog import Catalog
from replicator.live.model import Document, Scan
from replicator.plan.model import Given
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import Advance, State
from replicator.repo.choices import choices_file, encoded_choices
from replicator.repo.records import MARKER, Marker, Record, decoded, encoded
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, blob_of, entry_of, mark_of
from replicator.strategies.model import WHOLE, Cause, Choice, Context, Mode, Standing, Why
from support.fleet import MEMORY
from support.tokens import fake_token

SCRIPT, OTHER, CONFIG = "scripts/run.sh", "scripts/other.sh", "config.yaml"
RECORD = "instances/me/instance.json"
OURS = {MARKER: encoded(Marker(repo="repo")).decode(), RECORD: encoded(Record(home="home")).decode()}
THREE = {f"scripts/{number}.sh": f"echo {number}\n" for number in range(3)}
CATALOG = Catalog(Settings())


def values(base, home, repo, request=None, **scanned):
    request, repo = request or Request(), OURS | repo
    context = Context(instance="me", root="/home", mode=request.mode, allow_deletes=request.allow_deletes)
    blobs = {blob_id(text.encode()): text.encode() for side in (base, home, repo) for text in side.values()}
    scan, state = Scan("/home", **scanned), State()
    for path, text in home.items():
        place = CATALOG.place(path)
        if place.artifact.is_tree:
            scan.files[path] = entry(text)
        else:
            projection = place.artifact.document.project(text.encode(), context)
            scan.documents[path] = Document(place, f"/home/{path}", text.encode(), projection)
    for path, text in base.items():
        artifact = CATALOG.place(path).artifact
        if artifact.is_tree:
            state.files[path] = entry(text)
        else:
            state.units[path] = dict(artifact.document.parse(text.encode(), context))
    stored = SimpleNamespace(read=blobs.__getitem__, size=lambda blob: len(blobs[blob]))
    view = View("tip", {path: entry(text) for path, text in repo.items()}, stored, 10**6, "me")
    return Given(request, CATALOG, scan, view, state, context, blobs.__getitem__, "me", "home")


def entry(text):
    return entry_of(text.encode())


def text_of(plan, entry):
    return None if entry is None else plan.contents.read(blob_of(entry)).decode()


def sent(plan):
    return {path: text_of(plan, entry) for path, entry in plan.commit.items() if path != RECORD}


def written(plan):
    return {
        write.path: text_of(plan, write.entry) if write.units is None else list(write.units.values())
        for write in plan.writes
    }


def causes(plan):
    return {note.address: note.cause for note in plan.notes if note.standing is Standing.HELD}


def script(text):
    return {} if text is None else {SCRIPT: text}


@pytest.mark.parametrize(
    ("base", "home", "repo", "goes_out", "comes_in"),
    [
        ("a", "a", "a", {}, {}),
        ("a", "b", "a", {SCRIPT: "b"}, {}),
        ("a", "a", "b", {}, {SCRIPT: "b"}),
        ("a", "b", "b", {}, {}),
        ("a", None, "a", {SCRIPT: None}, {}),
        ("a", "a", None, {}, {SCRIPT: None}),
        ("a", None, "b", {}, {SCRIPT: "b"}),
        ("a", "b", None, {SCRIPT: "b"}, {}),
        (None, "a", None, {SCRIPT: "a"}, {}),
        (None, None, "a", {}, {SCRIPT: "a"}),
    ],
)
def test_a_file_follows_the_side_that_changed_and_an_edit_beats_a_deletion(base, home, repo, goes_out, comes_in):
    plan = make_plan(values(script(base), script(home), script(repo)))
    assert (sent(plan), written(plan), plan.notes) == (goes_out, comes_in, [])


def test_a_merged_file_has_the_homes_side_as_its_base_until_it_is_written():
    ours, merged = "A\nb\nc\n", "A\nb\nC\n"
    plan = make_plan(values(script("a\nb\nc\n"), script(ours), script("a\nb\nC\n")))
    assert sent(plan) == written(plan) == {SCRIPT: merged}
    assert plan.pushed.files == {SCRIPT: entry(ours)} and plan.keep == [blob_of(entry(ours))]
    assert plan.writes[0].advance.files == {SCRIPT: entry(merged)}


def test_a_conflict_saves_the_homes_side_keeps_the_base_and_blocks_nothing_else():
    plan = make_plan(values(script("a"), {SCRIPT: "b", OTHER: "new"}, script("c")))
    assert sent(plan) == {f"instances/me/{SCRIPT}": "b", OTHER: "new"} and plan.writes == []
    assert SCRIPT not in plan.pushed.files
    assert decoded(Record, text_of(plan, plan.commit[RECORD]).encode(), "").differs == {SCRIPT: {WHOLE: "conflict"}}


@pytest.mark.parametrize(("seen", "follows"), [("b", True), ("an older side", False)])
def test_a_choice_made_elsewhere_holds_only_for_the_side_that_the_person_saw(seen, follows):
    left = {choices_file("me"): encoded_choices({(SCRIPT, WHOLE): mark_of(entry(seen))}).decode()}
    given = values(script("a"), script("b"), script("c") | left)
    given.state.standings[SCRIPT] = {WHOLE: "conflict"}
    plan = make_plan(given)
    assert written(plan) == ({SCRIPT: "c"} if follows else {}) and sent(plan)[choices_file("me")] is None


def test_a_choice_brings_its_own_content():
    request = Request(choices={(SCRIPT, WHOLE): Choice(entry("d"), share=True)}, contents=(b"d",))
    plan = make_plan(values(script("a"), script("b"), script("c"), request))
    assert sent(plan) == written(plan) == {SCRIPT: "d"}


@pytest.mark.parametrize(
    ("mode", "goes_out", "comes_in"),
    [
        (Mode.PUSH, {OTHER: "ours"}, {}),
        (Mode.PULL, {}, {SCRIPT: "b", "scripts/new.sh": "new"}),
        (Mode.ADD, {}, {"scripts/new.sh": "new"}),
        (Mode.RESTORE, {}, {SCRIPT: "b", "scripts/new.sh": "new"}),
    ],
)
def test_each_mode_moves_only_its_part(mode, goes_out, comes_in):
    home, repo = {SCRIPT: "a", OTHER: "ours"}, {SCRIPT: "b", "scripts/new.sh": "new"}
    plan = make_plan(values(script("a"), home, repo, Request(mode)))
    assert (sent(plan), written(plan)) == (goes_out, comes_in)


def test_an_own_file_goes_to_the_instances_folder_and_another_instances_never_arrives():
    plan = make_plan(values({}, {"hooks/a/run.py": "x"}, {"instances/you/hooks/b/run.py": "y"}))
    assert (sent(plan), written(plan)) == ({"instances/me/hooks/a/run.py": "x"}, {})


def test_what_could_not_be_read_and_a_missing_folder_are_no_deletions():
    unread = make_plan(values(script("a"), {}, script("a"), held={"scripts": Why("it cannot be read")}))
    assert (sent(unread), written(unread), list(causes(unread))) == ({}, {}, ["scripts"])
    lost = make_plan(values(script("a"), {}, script("a"), missing={"scripts"}))
    assert (sent(lost), written(lost)) == ({}, {SCRIPT: "a"})


def test_the_guard_holds_a_wipe_until_it_is_allowed():
    plan = make_plan(values(THREE, {}, THREE))
    assert sent(plan) == {} and causes(plan) == dict.fromkeys(THREE, Cause.WIPE)
    assert sent(make_plan(values(THREE, {}, THREE, Request(allow_deletes=True)))) == dict.fromkeys(THREE)


@pytest.mark.parametrize(
    ("had", "removed", "held"),
    [(2, 2, False), (12, 7, True), (12, 6, False), (4, 3, False), (29, 10, True), (30, 10, False)],
)
def test_the_guard_weighs_a_loss_by_its_number_and_its_share(had, removed, held):
    files = {f"scripts/{number}.sh": str(number) for number in range(had)}
    assert bool(causes(make_plan(values(files, dict(list(files.items())[removed:]), files)))) == held


def test_the_guard_takes_a_move_for_no_loss():
    moved = {path.replace("scripts/", "scripts/old/"): text for path, text in THREE.items()}
    assert sent(make_plan(values(THREE, moved, THREE))) == moved | dict.fromkeys(THREE)


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_guard_trusts_another_instance_and_not_a_commit_by_hand(by_hand):
    given = values(THREE, THREE, {})
    given.state.by_hand = by_hand
    assert written(make_plan(given)) == ({} if by_hand else dict.fromkeys(THREE))


@pytest.mark.parametrize(
    ("home", "repo", "cause"),
    [
        (script(fake_token()), {}, Cause.SECRET),
        ({MEMORY: fake_token()}, {}, Cause.SECRET),
        ({}, script(fake_token()), Cause.REMOTE_SECRET),
        ({}, {CONFIG: "a: ["}, Cause.REMOTE_UNUSABLE),
        ({"scripts/mcp-tokens/a.json": "{}"}, {}, Cause.EXCLUDED),
    ],
    ids=lambda each: each if isinstance(each, Cause) else "",
)
def test_each_hold_has_a_cause_and_moves_nothing(home, repo, cause):
    plan = make_plan(values({}, home, repo))
    assert (list(causes(plan).values()), sent(plan), written(plan)) == ([cause], {}, {})


def test_the_platform_is_a_value_of_the_scan():
    base, repo = script("a"), {SCRIPT: "a", "scripts/what?": "b"}
    assert written(make_plan(values(base, base, repo))) == {"scripts/what?": "b"}
    assert causes(make_plan(values(base, base, repo, windows=True))) == {"scripts/what?": Cause.REMOTE_UNUSABLE}


def test_a_limit_that_arrives_with_the_config_counts_at_once_and_is_written_first():
    small, large, long_entry = (
        "memory: {memory_char_limit: 10}",
        "memory: {memory_char_limit: 100}",
        "word " * 9 + "end",
    )
    waits = make_plan(values({CONFIG: small}, {CONFIG: small}, {CONFIG: small, MEMORY: long_entry}))
    assert [note.standing for note in waits.notes] == [Standing.WAITING] and waits.memory == {MEMORY: (0, 10)}
    fits = make_plan(values({CONFIG: small}, {CONFIG: small}, {CONFIG: large, MEMORY: long_entry}))
    assert written(fits)[MEMORY] == [long_entry]
    assert [(write.path, write.after) for write in fits.writes] == [(CONFIG, ""), (MEMORY, CONFIG)]


def test_the_snapshotted_tier_waits_until_it_is_due():
    given = values({}, script("a"), {MEMORY: "Likes tea"})
    assert written(make_plan(replace(given, snapshots_due=False))) == {} and MEMORY in written(make_plan(given))


TEXTS = st.sampled_from(["a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "other\n"])
FILES = st.dictionaries(
    st.sampled_from([SCRIPT, OTHER, "skills/a/SKILL.md", "skills/a/b.md", "SOUL.md", MEMORY]), TEXTS
)


@for_all(FILES, FILES, FILES, st.sampled_from(Mode))
def test_planning_changes_none_of_its_inputs_and_gives_the_same_plan_again(base, home, repo, mode):
    given = values(base, home, repo, Request(mode))
    before = copy.deepcopy((given.scan, given.state, given.view.files))
    first, second = make_plan(given), make_plan(given)
    assert (given.scan, given.state, given.view.files) == before
    assert replace(first, contents=None) == replace(second, contents=None)


@for_all(FILES, FILES, FILES)
def test_a_plan_that_was_carried_out_leaves_nothing_to_do(base, home, repo):
    given = values(base, home, repo, Request(allow_deletes=True))
    plan = make_plan(given)
    given.state.advance(Advance.joined([plan.pushed, *(write.advance for write in plan.writes)]))
    home, repo = dict(home), repo | {path: text_of(plan, entry) for path, entry in plan.commit.items()}
    for write in plan.writes:
        if write.units is None:
            home[write.path] = text_of(plan, write.entry)
        else:
            home[write.path] = write.place.artifact.document.embed(write.units, None, given.context).decode()
    present = [{path: text for path, text in side.items() if text is not None} for side in (home, repo)]
    after = values(base, *present)
    again = make_plan(replace(after, state=given.state))
    assert plan.again or (again.changes, sent(again)) == ([], {})


def test_planning_calls_nothing_of_the_system():
    """A profiler sees every call into C, where anything that reaches a file, a socket or the clock ends."""
    home = {SCRIPT: "A\nb\nc\n", MEMORY: "Likes tea", CONFIG: "display: {skin: dark}", "cron/jobs.json": '{"jobs": []}'}
    given, modules = values(script("a\nb\nc\n"), home, script("a\nb\nC\n")), set()
    make_plan(given)  # Strategies are imported when they are first used.
    sys.setprofile(lambda _, event, called: modules.add(called.__module__) if event == "c_call" else None)
    try:
        make_plan(given)
    finally:
        sys.setprofile(None)
    assert "builtins" in modules and not modules & {"posix", "nt", "io", "_io", "time", "_socket", "_sqlite3"}
