import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicator.strategies.text import matching
from replicator.strategies.text.lines import Overlap, merge_lines
from replicator.strategies.text.matching import edits
from support.tools import program

repetitive = st.lists(st.sampled_from("abc"), max_size=14)


def merged(base, local, remote, **options):
    try:
        return merge_lines(base, local, remote, **options)
    except Overlap:
        return None


def by_git(folder, base, local, remote):
    for name, lines in {"base": base, "local": local, "remote": remote}.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    command = [program("git"), "merge-file", "-p", "local", "base", "remote"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert 0 <= done.returncode < 128, done.stderr
    return None if done.returncode else done.stdout.splitlines()


def edited(dice, lines, times):
    lines = list(lines)
    for _ in range(times):
        at = dice.randrange(len(lines) + 1)
        lines[at : at + dice.randrange(3)] = [f"new {at} {dice.randrange(2)} {n}" for n in range(dice.randrange(3))]
    return lines


def applied(old, new):
    result = list(old)
    for edit in reversed(edits(old, new)):
        result[edit.start : edit.end] = new[edit.new_start : edit.new_end]
    return result


def test_git_gives_the_same_verdict_and_text(tmp_path):
    dice = random.Random(1)
    clean = 0
    for _ in range(200):
        base = [f"line {n}" for n in range(dice.randrange(25))]
        local, remote = edited(dice, base, 2), edited(dice, base, 2)
        expected = by_git(tmp_path, base, local, remote)
        assert merged(base, local, remote) == expected, (base, local, remote)
        clean += expected is not None
    assert 50 < clean < 150


def test_with_repeated_lines_git_nearly_always_agrees_and_never_merges_otherwise(tmp_path):
    dice = random.Random(2)
    agreed = 0
    for _ in range(200):
        base = [dice.choice(["", "}", f"line {n}", f"line {n}"]) for n in range(30)]
        local, remote = edited(dice, base, 2), edited(dice, base, 2)
        ours, theirs = merged(base, local, remote), by_git(tmp_path, base, local, remote)
        assert ours == theirs or None in (ours, theirs), (base, local, remote)
        agreed += ours == theirs
    assert agreed >= 194


def test_a_large_file_with_many_edits_and_a_moved_part_merges_as_in_git(tmp_path):
    base = [f"line {n}" if n % 3 else "" for n in range(50_000)]
    local = [f"{line} here" if n % 60 == 1 else line for n, line in enumerate(base[:45_000])] + base[45_000:]
    remote = [f"{line} there" if n % 60 == 31 else line for n, line in enumerate(base[:45_000])]
    remote += base[46_001:] + base[45_000:46_001]
    result = merged(base, local, remote)
    assert result is not None
    assert result == by_git(tmp_path, base, local, remote)


def test_a_very_repetitive_file_merges():
    base = ["x", "y"] * 25_000
    local, remote = [*base[:101], "y", *base[101:]], [*base[:40_000], "there", *base[40_000:]]
    assert merged(base, local, remote) == [*local[:40_001], "there", *local[40_001:]]


def test_the_effort_is_bounded_and_the_edits_stay_right(monkeypatch):
    class Counted(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Counted.comparisons += 1
            return str.__eq__(self, other)

    monkeypatch.setattr(matching, "_STEPS", 100_000)
    dice = random.Random(3)
    old, new = (dice.choices([Counted("x"), Counted("y")], k=50_000) for _ in range(2))
    result = applied(old, new)
    assert Counted.comparisons < 300_000
    assert result == new


@given(repetitive, repetitive, st.sampled_from([1, 200]))
def test_edits_turn_the_old_lines_into_the_new(old, new, reach):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_EDITS_PER_SEARCH", reach)
        assert applied(old, new) == new


@given(repetitive, repetitive, repetitive, st.booleans())
def test_it_does_not_matter_which_side_is_local(base, one, other, markdown):
    assert merged(base, one, other, markdown=markdown) == merged(base, other, one, markdown=markdown)
    assert merged(base, base, one) == merged(base, one, one) == one


@given(st.randoms(use_true_random=True), st.booleans())
def test_no_edit_is_lost(dice, markdown):
    base = [f"line {n}" for n in range(12)]
    local, remote = edited(dice, base, 2), edited(dice, base, 2)
    if (result := merged(base, local, remote, markdown=markdown)) is not None:
        removed = set(base) - (set(local) & set(remote))
        assert set(result) == {*local, *remote} - removed


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        ("- b", "- a", "- a|- b"),
        ("- a|- b", "- a", "- a|- b"),
        ("- a|- c", "- b|- c", "- a|- c|- b"),
        ("|One.", "|Two.", "|One.||Two."),
        ("|## Tips|- a", "|## Tips|- b", "|## Tips|- a|- b"),
        ("## A|- test", "## B|- test", "## A|- test|## B|- test"),
        ("## A|- a|## C|- c", "## B|- b|## C|- c", "## A|- a|## C|- c|## B|- b"),
        ("```|cd x|a|```", "```|cd x|b|```", "```|cd x|a|```|```|cd x|b|```"),
    ],
)
def test_markdown_keeps_both_additions_at_one_spot(one, other, both):
    sides = ["top"], ["top", *one.split("|")], ["top", *other.split("|")]
    assert merged(*sides, markdown=True) == ["top", *both.split("|")]
    assert merged(*sides) is None


def test_two_code_blocks_added_before_a_third_stay_whole():
    base, one, other = (["```", "cd x", name, "```"] for name in ("old", "a", "b"))
    assert merged(base, one + base, other + base, markdown=True) == one + other + base
