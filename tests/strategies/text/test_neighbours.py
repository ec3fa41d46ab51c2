"""Edits to neighbouring list items and table rows merge, and nothing else that touches does."""

import random

import pytest

from replicator.strategies.text.lines import Overlap, merge_lines

TABLE = "| Key | Use |/|---|---|/"


def merged(base, one, other):
    """Lines are parted by slashes. The result may not depend on which side is local."""
    results = set()
    for sides in ((one, other), (other, one)):
        try:
            results.add("/".join(merge_lines(*(text.split("/") for text in (base, *sides)), markdown=True)))
        except Overlap:
            results.add(None)
    (result,) = results
    return result


@pytest.mark.parametrize(
    ("above", "base", "one", "other", "both"),
    [
        ("# T/", "- a/- b", "- A/- b", "- a/- B", "- A/- B"),
        ("# T/", "- a/- b", "- A/- b", "- a/- new/- b", "- A/- new/- b"),
        ("# T/", "- a/- b", "- a/- B", "- a/- new/- b", "- a/- new/- B"),
        ("# T/", "- a/- b/- c", "- b/- c", "- a/- B/- c", "- B/- c"),
        ("# T/", "- a/- b/- c", "- b/- c", "- a/- c", "- c"),
        ("# T/", "- a/- b/- c", "- A/- b/- C", "- a/- B/- c", "- A/- B/- C"),
        ("# T/", "- a", "- A/- x", "- a/- y", "- A/- x/- y"),
        ("# T/", "- a z/- b z", "- A z/- B z", "- a z/- new/- b z", "- A z/- new/- B z"),
        ("# T/", "- a z/- b z", "- A z/- B z", "- A z/- b z", "- A z/- B z"),
        ("# T/", "1. a/2. b", "1. A/2. b", "1. a/2. B", "1. A/2. B"),
        ("# T/", "- a/  more/- b", "- a/  MORE/- b", "- a/  more/- B", "- a/  MORE/- B"),
        ("# T/", "- a/  - b", "- A/  - b", "- a/  - B", "- A/  - B"),
        ("- top/", "    * a/    * b", "    * A/    * b", "    * a/    * B", "    * A/    * B"),
        ("# T/", "- a", "- A", "- a//## New/Text.", "- A//## New/Text."),
        ("---/name: x/---/", "- a/- b", "- A/- b", "- a/- B", "- A/- B"),
        (TABLE, "| a | 1 |/| b | 2 |", "| a | 3 |/| b | 2 |", "| a | 1 |/| b | 4 |", "| a | 3 |/| b | 4 |"),
        (TABLE, "| a | 1 |", "| a | 3 |", "| a | 1 |/| b | 2 |", "| a | 3 |/| b | 2 |"),
    ],
)
def test_neighbours_merge(above, base, one, other, both):
    assert merged(above + base, above + one, above + other) == above + both


@pytest.mark.parametrize(
    ("base", "one", "other"),
    [
        pytest.param("- a/- b", "- A/- b", "- Z/- b", id="one item"),
        pytest.param("- a/- b", "- b", "- A/- b", id="removed and reworded"),
        pytest.param("One/two.", "ONE/two.", "One/TWO.", id="a paragraph"),
        pytest.param("- a/  more", "- A/  more", "- a/  MORE", id="the lines of one item"),
        pytest.param("- a", "- A", "- a/  more", id="an item that goes on"),
        pytest.param("- a", "- A", "- a//  More of it.", id="a second paragraph of an item"),
        pytest.param("```/- a/- b/```", "```/- A/- b/```", "```/- a/- B/```", id="fenced code"),
        pytest.param("T//    - a/    - b", "T//    - A/    - b", "T//    - a/    - B", id="indented code"),
        pytest.param("---/k:/- a/- b/---", "---/k:/- A/- b/---", "---/k:/- a/- B/---", id="front matter"),
        pytest.param("- a", "- A/- x", "- a/  - under a", id="another parent"),
        pytest.param("- z/- a", "- z", "- z/- a/  - under a", id="no parent"),
        pytest.param("1. a", "1. A/2. x", "1. a/2. y", id="one number twice"),
        pytest.param("- a", "- A/- x", "- a/- x/- y", id="one item twice"),
        pytest.param("# Do/- a", "# Never/- A", "# Do/- a/- b", id="another heading"),
        pytest.param(f"{TABLE}| a | 1 |", f"{TABLE}| a | 1 | x |", f"{TABLE}| a | 1 |/| b | 2 |", id="a new column"),
        pytest.param(
            f"{TABLE}| a | 1 |",
            "| Use | Key |/|---|---|/| 1 | a |",
            f"{TABLE}| a | 1 |/| b | 2 |",
            id="swapped columns",
        ),
    ],
)
def test_all_else_that_touches_is_a_conflict(base, one, other):
    assert merged(base, one, other) is None


def test_only_markdown_has_items():
    with pytest.raises(Overlap):
        merge_lines(["- a", "- b"], ["- A", "- b"], ["- a", "- B"])


@pytest.mark.parametrize("form", ["- {}", "| {} | x |"])
def test_edits_to_different_items_give_what_one_author_would_have_written(form):
    dice, clean = random.Random(5), 0
    for _ in range(400):
        fates = [(dice.choice(["keep", "keep", "reword", "remove", "add"]), dice.randrange(2)) for _ in range(6)]

        def written(*sides, fates=fates):
            lines = ["| A | B |", "|---|---|"] if form[0] == "|" else ["# List"]
            for number, (fate, side) in enumerate(fates):
                item = f"item{number} of{number}"
                texts = {"reword": [f"{item} anew"], "remove": [], "add": [item, f"after{number}"]}
                lines += map(form.format, texts.get(fate, [item]) if side in sides else [item])
            return "/".join(lines)

        result = merged(written(), written(0), written(1))
        assert result in (None, written(0, 1))
        clean += result is not None
    assert clean == 400
