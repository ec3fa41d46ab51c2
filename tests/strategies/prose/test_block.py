import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicator.strategies.model import Unreadable
from replicator.strategies.prose.block import BEGIN, END, find_block, with_block, without_block

OLD_BEGIN = "<!-- CROSS-PLATFORM:BEGIN 跨平台摘要，请勿编辑 -->"
PIECES = ["a", "# b", " ", "\n", "\r\n", "\r", "\ufeff", "`", "-->", "<!--"]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
bodies = st.lists(st.sampled_from([*PIECES, BEGIN, END]), max_size=5).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", f"{BEGIN}\nx\ny\n{END}\n"),
        ("rules\n", f"rules\n{BEGIN}\nx\ny\n{END}\n"),
        ("rules", f"rules\n{BEGIN}\nx\ny\n{END}"),
        ("rules\r\n", f"rules\r\n{BEGIN}\r\nx\r\ny\r\n{END}\r\n"),
        (f"a\n{OLD_BEGIN}\nold\n{END}\nb", f"a\n{OLD_BEGIN}\nx\ny\n{END}\nb"),
    ],
)
def test_the_block_is_appended_or_replaced_in_place(text, expected):
    assert with_block(text, "x\ny\n") == expected


@given(texts, st.sampled_from(["", f"{OLD_BEGIN}\nold\n{END}", f"\n{OLD_BEGIN}{END}\n"]), texts, bodies)
def test_writing_a_digest_is_never_an_edit(before, block, after, body):
    text = before.rstrip("`") + block + after
    written = with_block(text, body)
    assert find_block(written) is not None
    assert without_block(written) == without_block(text) == with_block(written, None)
    assert with_block(written, body).split() == written.split()


def test_a_marker_quoted_in_the_instructions_is_no_block():
    assert find_block(f"Leave everything from `{BEGIN}` to `{END}` alone.\n") is None


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["a", BEGIN, "b"], "line 2: .* no END"),
        (["a", "b", END], "line 3: .* no BEGIN"),
        ([END, BEGIN], "line 1: .* no BEGIN"),
        ([BEGIN, BEGIN, END], "line 2: .* second"),
        ([BEGIN, END, "a", BEGIN, END], "line 4: .* second"),
        ([BEGIN, END, END], "line 3: .* second"),
        ([BEGIN[:-3], END], "line 1: .* not closed"),
        ([BEGIN, END[:-3]], "line 2: .* not closed"),
    ],
)
def test_damaged_markers_are_reported_by_line(lines, message):
    with pytest.raises(Unreadable, match=message):
        with_block("\r\n".join(lines), "digest")
