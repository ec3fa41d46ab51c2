import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicator.strategies.model import Context, Standing, Unreadable
from replicator.strategies.prose.block import BEGIN, END, with_block
from replicator.strategies.prose.strategy import AgentsStrategy, SoulStrategy
from replicator.strategies.sides import Sides

SOUL, AGENTS, CONTEXT = SoulStrategy(), AgentsStrategy(), Context()
BLOCK = f"{BEGIN}\ndigest\n{END}"
either = st.sampled_from([SOUL, AGENTS])
texts = st.lists(st.sampled_from(["a", "b", "- é", "\n", "\n", " "]), max_size=10).map("".join).filter(str.strip)


def merge(base, local, remote, strategy=SOUL):
    (verdict,) = strategy.merge(Sides(*({"": text} if text else {} for text in (base, local, remote))), CONTEXT)
    return verdict


def test_the_souls_that_hermes_seeds_count_as_absent(any_hermes, tmp_path):
    code = """
        from hermes_cli import config, default_soul
        config.ensure_hermes_home()
        result = getattr(default_soul, "_LEGACY_TEMPLATE_SOULS", [])
    """
    templates = any_hermes.python(tmp_path, code)
    for text in [(tmp_path / "SOUL.md").read_text(), *templates]:
        for data in (text.encode(), f"{text}\n".replace("\n", "\r\n").encode("utf-8-sig")):
            assert SOUL.project(data, CONTEXT) is None
            assert SOUL.parse(data, CONTEXT) == {}
        assert SOUL.project(f"{text} Be brief.".encode(), CONTEXT).units == {"": f"{text} Be brief."}


@pytest.mark.parametrize("live", ["", " \n", BLOCK, f"\n{BLOCK}\n"])
def test_a_file_with_none_of_the_users_text_counts_as_absent(live):
    assert AGENTS.project(live.encode(), CONTEXT) is None


def test_a_committed_block_is_dropped():
    assert AGENTS.parse(f"a\n{BLOCK}\nb\n".encode(), CONTEXT) == {"": "a\nb\n"}


@pytest.mark.parametrize("data", [b"caf\xe9", BEGIN.encode(), b"<" * 7 + b" a\n=======\n" + b">" * 7 + b" b\n"])
def test_what_hermes_should_not_load_is_unreadable(data):
    with pytest.raises(Unreadable, match="line 1"):
        AGENTS.parse(data, CONTEXT)


@pytest.mark.parametrize(
    ("live", "text", "expected"),
    [
        ("a\n@\nb\n", "new\na\nb\nlast\n", "new\na\n@\nb\nlast\n"),
        ("a\nb\n@\nc\n", "A\nc\n", "A\n@\nc\n"),
        ("@\na\n", "new\na\n", "@\nnew\na\n"),
        ("a\n@\n", "a\nb\n", "a\nb\n@\n"),
        ("a\n@\nb", "a", "a\n@"),
        ("a\n@\nb\n", None, "@\n"),
        ("a\n", None, ""),
    ],
)
def test_the_block_keeps_its_place(live, text, expected):
    written = AGENTS.embed({"": text} if text else {}, live.replace("@", BLOCK).encode(), CONTEXT)
    assert written.decode() == expected.replace("@", BLOCK)


@pytest.mark.parametrize("strategy", [SOUL, AGENTS])
def test_a_file_from_powershell_keeps_its_line_ends_and_becomes_utf8(strategy):
    live = "é\r\n".encode("utf-16")
    assert strategy.project(live, CONTEXT).units == {"": "é\n"}
    assert strategy.embed({"": "é\nb\n"}, live, CONTEXT) == "é\r\nb\r\n".encode()


@pytest.mark.parametrize(
    ("base", "local", "remote", "result"),
    [
        ("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"),
        ("a\n", "a\n- y\n", "a\n- x\n", "a\n- x\n- y\n"),
        ("a", None, "b", "b"),
        ("a", "b", None, "b"),
        ("a", "a", None, None),
        (None, "a", "a\n", "a\n"),
    ],
)
def test_changes_that_merge(base, local, remote, result):
    assert merge(base, local, remote)[:4] == ("", result, result, Standing.AGREED)


@pytest.mark.parametrize("sides", [("a", "b", "c"), (None, "b", "c"), ("a\n\nb\n", "\nb\n", "a\n\n")])
def test_a_conflict_keeps_both_sides_and_says_why(sides):
    verdict = merge(*sides)
    assert verdict[1:4] == (*sides[1:], Standing.CONFLICT)
    assert verdict.reason


@given(either, texts, texts, texts, st.sampled_from(["\n", "\r\n"]))
def test_embed_after_project_keeps_every_value(strategy, before, after, new, newline):
    live = with_block(before, "digest") + f"\n{after}" if strategy is AGENTS else before
    live = live.replace("\n", newline).encode()
    assert strategy.embed(strategy.project(live, CONTEXT).units, live, CONTEXT) == live
    written = strategy.embed({"": new}, live, CONTEXT)
    assert strategy.project(written, CONTEXT).units == {"": new}
    assert written.count(b"digest") == live.count(b"digest")
    assert strategy.parse(strategy.render({"": new}, None, CONTEXT), CONTEXT) == {"": new}


@given(either, texts, st.integers(0, 5), st.integers(0, 5))
def test_no_edit_is_lost_and_a_second_merge_changes_nothing(strategy, base, here, there):
    lines = base.split("\n")
    local = "\n".join([*lines[:here], "ours", *lines[here + there % 2 :]])
    remote = "\n".join([*lines[:there], "theirs", *lines[there:]])
    first = merge(base, local, remote, strategy)
    assert "ours" in first.home
    assert "theirs" in first.shared
    agreed = first.standing is Standing.AGREED
    assert (first.home == first.shared) == agreed
    assert merge(first.home if agreed else base, first.home, first.shared, strategy) == first
