"""The base rule on plain values: what each mode does with a verdict, and where the base stands after each step."""

from itertools import product

import pytest

from replicator.strategies.model import Mode, Standing
from replicator.strategies.settle import settle, settle_document
from replicator.strategies.sides import Sides, Verdict, one_sided

VALUES = [None, "a", "b", "c"]
APART = [standing for standing in Standing if standing is not Standing.AGREED]
MERGING = [mode for mode in Mode if mode is not Mode.RESTORE]


def settled(mode, base, local, remote, home, shared, standing=Standing.AGREED):
    sides = Sides(*({} if value is None else {"u": value} for value in (base, local, remote)))
    return settle(Verdict("u", home, shared, standing), sides, mode)


def bases(result):
    return result.base_pushed, result.base_applied


# The table in docs/architecture.md, "The base", on a unit that both sides edited.


def test_after_the_push_the_base_is_the_scanned_value():
    for mode in Mode.SYNC, Mode.PUSH:
        assert settled(mode, "old", "ours", "theirs", "merged", "merged").base_pushed == "ours"


def test_after_the_apply_the_base_is_the_merged_value():
    assert settled(Mode.SYNC, "old", "ours", "theirs", "merged", "merged").base_applied == "merged"


def test_after_an_apply_with_no_push_the_base_is_the_remotes_value():
    assert bases(settled(Mode.PULL, "old", "ours", "theirs", "merged", "merged")) == ("old", "theirs")


@pytest.mark.parametrize(("mode", "standing"), list(product(MERGING, APART)))
def test_while_the_sides_stay_apart_the_base_is_what_it_was(mode, standing):
    for base, *others in product(VALUES, repeat=5):
        assert bases(settled(mode, base, *others, standing)) == (base, base)


HISTORIES = {
    # Base, home, remote and the merged value; then both bases after a sync, a push, a pull and a run that only adds.
    "no change": ("aaaa", "aa", "aa", "aa", "aa"),
    "added here": ("-a-a", "aa", "aa", "--", "--"),
    "added there": ("--aa", "-a", "--", "-a", "-a"),
    "added on both sides": ("-aaa", "aa", "aa", "aa", "aa"),
    "edited here": ("abab", "bb", "bb", "aa", "aa"),
    "edited there": ("aabb", "ab", "aa", "ab", "aa"),
    "edited alike": ("abbb", "bb", "bb", "bb", "bb"),
    "edited on both sides": ("abcd", "bd", "bb", "ac", "aa"),
    "removed here": ("a-a-", "--", "--", "aa", "aa"),
    "removed there": ("aa--", "a-", "aa", "a-", "aa"),
    "removed on both sides": ("a---", "--", "--", "--", "--"),
    "removed here and edited there": ("a-bb", "ab", "aa", "ab", "ab"),
    "edited here and removed there": ("ab-b", "bb", "bb", "aa", "aa"),
}


def values_in(letters):
    return tuple(None if letter == "-" else letter for letter in letters)


@pytest.mark.parametrize("history", HISTORIES)
def test_the_base_after_each_history(history):
    start, *expected = map(values_in, HISTORIES[history])
    modes = Mode.SYNC, Mode.PUSH, Mode.PULL, Mode.ADD
    assert [bases(settled(mode, *start, start[-1])) for mode in modes] == expected


@pytest.mark.parametrize(("mode", "standing"), list(product(Mode, Standing)))
def test_a_side_is_written_only_if_it_differs_from_the_verdict_and_the_mode_allows_it(mode, standing):
    for local, remote, home, shared in product(VALUES, repeat=4):
        result = settled(mode, "a", local, remote, home, shared, standing)
        may_send = mode in (Mode.SYNC, Mode.PUSH)
        may_receive = mode in (Mode.SYNC, Mode.PULL, Mode.RESTORE) or (mode is Mode.ADD and local is None)
        assert result.sends == (may_send and shared != remote)
        assert result.receives == (may_receive and home != local)
        assert result.home == (home if may_receive else local)


@pytest.mark.parametrize("mode", MERGING)
def test_wherever_a_run_stops_the_next_merge_comes_to_the_same_value(mode):
    for base, local, remote in product(VALUES, repeat=3):
        if verdict := one_sided("u", base, local, remote):
            result = settled(mode, base, local, remote, verdict.home, verdict.shared)
            shared = verdict.shared if result.sends else remote
            assert one_sided("u", result.base_pushed, local, shared) == verdict
            assert one_sided("u", result.base_applied, result.home, shared) == verdict


# A restore.


def test_a_restore_makes_the_repos_value_the_base_once_the_home_has_it():
    assert bases(settled(Mode.RESTORE, "old", "ours", "theirs", "theirs", "theirs")) == ("old", "theirs")


def test_a_unit_that_a_restore_is_about_to_put_back_does_not_count_as_deleted():
    assert bases(settled(Mode.RESTORE, "a", None, "a", "a", "a")) == (None, "a")


@pytest.mark.parametrize("standing", [standing for standing in APART if standing.saved])
def test_a_restore_of_an_instances_own_side(standing):
    lacks_it_on_purpose = settled(Mode.RESTORE, None, None, "theirs", None, "theirs", standing)
    assert bases(lacks_it_on_purpose) == ("theirs", "theirs")
    gets_its_saved_value = settled(Mode.RESTORE, "old", "ours", "theirs", "saved", "theirs", standing)
    assert bases(gets_its_saved_value) == (None, None)
    has_it_already = settled(Mode.RESTORE, "old", "saved", "theirs", "saved", "theirs", standing)
    assert bases(has_it_already) == ("old", "old")


@pytest.mark.parametrize("standing", [standing for standing in APART if not standing.saved])
@pytest.mark.parametrize("local", [None, "ours"])
def test_a_restore_keeps_the_base_of_a_unit_that_is_held_or_waits(standing, local):
    assert bases(settled(Mode.RESTORE, "old", local, "theirs", local, "theirs", standing)) == ("old", "old")


# A whole document.

BASE = {"out": "1", "in": "1", "gone": "1", "clash": "1", "unselected": "1"}
LOCAL = BASE | {"out": "2", "clash": "ours", "unselected": "ours"}
REMOTE = {"out": "1", "in": "2", "clash": "theirs", "unselected": "theirs", "new": "1"}
VERDICTS = [
    Verdict("out", "2", "2"),
    Verdict("in", "2", "2"),
    Verdict("gone", None, None),
    Verdict("new", "1", "1"),
    Verdict("clash", "ours", "theirs", Standing.CONFLICT),
]
SENT = {"out": "2"}
RECEIVED = {"in": "2", "gone": None, "new": "1"}


def changed(units, changes):
    return {unit: value for unit, value in (units | changes).items() if value is not None}


@pytest.mark.parametrize(
    ("mode", "sent", "received"),
    [
        (Mode.SYNC, SENT, RECEIVED),
        (Mode.PUSH, SENT, {}),
        (Mode.PULL, {}, RECEIVED),
        (Mode.ADD, {}, {"new": "1"}),
        (Mode.RESTORE, {}, RECEIVED),
    ],
)
def test_a_document_changes_by_what_its_mode_carries_out(mode, sent, received):
    document = settle_document(VERDICTS, Sides(BASE, LOCAL, REMOTE), mode)
    assert (document.sends, document.receives) == (bool(sent), bool(received))
    assert (document.shared, document.home) == (changed(REMOTE, sent), changed(LOCAL, received))
    assert (document.base_pushed, document.base_applied) == (changed(BASE, sent), changed(BASE, sent | received))


def test_a_new_unit_takes_the_place_of_the_one_that_it_replaces():
    home = {"first": "1", "old": "2", "last": "3"}
    verdicts = [Verdict("old", None, None), Verdict("added", "5", "5"), Verdict("new", "4", "4", replaces="old")]
    document = settle_document(verdicts, Sides(home, home, {"added": "5", "new": "4"}), Mode.SYNC)
    assert list(document.home) == ["first", "new", "last", "added"]


@pytest.mark.parametrize(
    ("mode", "pushed", "applied"),
    [
        (Mode.SYNC, {"ours": "2"}, {"merged": "4"}),
        (Mode.PUSH, {"ours": "2"}, {"ours": "2"}),
    ],
)
def test_a_unit_that_was_sent_inside_its_successor_enters_the_base_with_the_push(mode, pushed, applied):
    verdicts = [Verdict(unit, None, None) for unit in ("old", "ours", "theirs")]
    verdicts.append(Verdict("merged", "4", "4", replaces="ours"))
    document = settle_document(verdicts, Sides({"old": "1"}, {"ours": "2"}, {"theirs": "3"}), mode)
    assert (document.base_pushed, document.base_applied) == (pushed, applied)
