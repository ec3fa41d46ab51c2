"""Facts merge by content, and never need a person."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replicator.strategies.facts.strategy import FactsStrategy
from replicator.strategies.facts.text import Details, Fact, FactStore, write_facts
from replicator.strategies.model import Choice, Context, Mode, Standing, Unreadable
from replicator.strategies.sides import Sides

FACTS = FactsStrategy()
HERE = Context()
BARE = Fact("Likes tea")


def fact(content="Likes tea", category="general", tags="", trust=0.5):
    return Fact(content, Details.of(category, tags, trust))


def units(*facts):
    return {fact.unit: fact.value for fact in facts if fact}


def merged(base, local, remote, mode=Mode.SYNC):
    verdicts = FACTS.merge(Sides(base, local, remote), Context(mode=mode))
    assert all(verdict.standing is Standing.AGREED for verdict in verdicts)
    return {v.unit: v.home for v in verdicts if v.home}, {v.unit: v.shared for v in verdicts if v.shared}


@pytest.mark.parametrize(
    ("base", "local", "remote", "expected"),
    [
        (None, fact(), None, fact()),
        (fact(), None, fact(), None),
        (fact(), None, fact(tags="drink"), fact(tags="drink")),
        (fact(tags="a,b"), fact(tags="b,c"), fact(tags="a, b,d"), fact(tags="b,c,d")),
        (fact(), fact(category="user_pref"), fact(trust=0.4), fact(category="user_pref", trust=0.4)),
        (fact(trust=0.6), fact(trust=0.65), fact(trust=0.5), fact(trust=0.55)),
        (fact(trust=0.9), fact(trust=1.0), fact(trust=0.95), fact(trust=1.0)),
        (None, fact(tags="a", trust=0.6), fact(tags="b", trust=0.7), fact(tags="a,b", trust=0.7)),
        (None, fact(category="tool"), fact(), fact(category="tool")),
    ],
)
def test_a_merge_gives_the_same_fact_whichever_side_did_what(base, local, remote, expected):
    for ours, theirs in ((local, remote), (remote, local)):
        assert merged(units(base), units(ours), units(theirs)) == (units(expected), units(expected))


def test_of_two_new_categories_the_one_pushed_first_stays():
    theirs = units(fact(category="tool"))
    assert merged(units(fact()), units(fact(category="project")), theirs) == (theirs, theirs)


def test_two_rewordings_both_stay_and_the_old_wording_goes():
    ours, theirs = fact("Likes green tea"), fact("Likes black tea")
    assert merged(units(fact()), units(ours), units(theirs)) == (units(ours, theirs), units(ours, theirs))


def test_pull_only_runs_do_not_count_feedback_twice():
    base, local, remote = units(fact()), units(fact(trust=0.55)), units(fact(tags="new", trust=0.6))
    for _ in range(3):
        local, _ = merged(base, local, remote, Mode.PULL)
    assert local == units(fact(tags="new", trust=0.55))
    assert merged(base, local, remote)[1] == units(fact(tags="new", trust=0.65))


def test_a_plain_table_neither_strips_details_nor_churns():
    rich = units(fact(tags="drink", trust=0.9))
    arrived, _ = merged({}, {}, rich)
    live = FACTS.embed(arrived, write_facts([], FactStore.PLAIN), HERE)
    assert FACTS.project(live, HERE).units == units(BARE)
    for base in ({}, arrived, units(BARE)):
        assert merged(base, units(BARE), rich) == (units(BARE), rich)
    verdict = FACTS.take(BARE.unit, Choice(BARE.value, share=True), Sides({}, units(BARE), rich), HERE)
    assert (verdict.home, verdict.shared, verdict.standing) == (BARE.value, rich[BARE.unit], Standing.AGREED)


def test_a_plain_table_adds_and_deletes_like_any_other():
    assert merged({}, units(BARE), {}) == (units(BARE), units(fact()))
    for base in (units(BARE), units(fact(tags="drink"))):
        assert merged(base, {}, units(fact(tags="drink"))) == merged(base, units(BARE), {}) == ({}, {})


def test_a_database_that_never_held_a_fact_is_a_factory_default():
    assert FACTS.project(write_facts([], FactStore.UNUSED), HERE) is None
    assert FACTS.project(write_facts([], FactStore.HERMES), HERE).units == {}


def test_the_repos_file_is_sorted_text_with_a_line_for_each_fact():
    assert FACTS.render(units(fact("Zoë\nbakes", tags="b, a", trust=0.1 + 0.2), fact()), None, HERE).decode() == (
        '{"format": 1}\n'
        '{"content": "Likes tea", "category": "general", "tags": [], "trust": 0.5}\n'
        '{"content": "Zoë\\nbakes", "category": "general", "tags": ["a", "b"], "trust": 0.3}\n'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_line_written_by_hand_needs_only_content(encoding):
    stored = '\r\n{"content": " Likes tea "}\r\n{"content": "Bakes", "tags": "b,a"}'.encode(encoding)
    remote = FACTS.parse(stored, HERE)
    home, shared = merged({}, {}, remote)
    assert (home, shared) == (units(fact(), fact("Bakes", tags="a,b")), remote)
    assert merged(home, home, remote) == (home, remote)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("<<<<<<< HEAD", "is not valid JSON"),
        ('{"content": " "}', "is not a fact"),
        ('{"content": "\\ud83d"}', "is not a fact"),
        ('{"content": "x", "tags": [1]}', "has a category or a tag that is not text"),
        ('{"content": "x", "trust": "high"}', "has a trust that is not a number"),
        ('{"format": 2}', "names a format from a newer"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(Unreadable, match=f"line 2 {cause}"):
        FACTS.parse(f"\n{line}\n".encode(), HERE)


def test_people_and_the_secret_scan_see_plain_text():
    value = fact('Runs\nKEY="abc"', tags="ops").value
    assert FACTS.readable(value) == 'Runs\nKEY="abc"\ncategory: general\ntags: ops\ntrust: 0.5\n'
    assert FACTS.label("", value) == 'Runs KEY="abc"'


contents = st.text(min_size=1).map(str.strip).filter(bool)


@settings(max_examples=50)
@given(st.lists(st.builds(fact, contents, st.text(), st.text(), st.floats(0, 1)), max_size=3))
def test_every_value_survives_embedding_and_storing(facts):
    values = units(*facts)
    assert FACTS.project(FACTS.embed(values, None, HERE), HERE).units == values
    assert FACTS.parse(FACTS.render(values, None, HERE), HERE) == values


versions = st.sampled_from(
    [None] * 6
    + [fact("x", kind, tags, trust) for kind in "pq" for tags in ("", "a", "b", "a,b") for trust in (0.2, 0.5, 0.6)]
)


@settings(max_examples=300)
@given(versions, versions, versions)
def test_no_edit_is_lost_and_a_second_merge_changes_nothing(base, local, remote):
    home, shared = merged(units(base), units(local), units(remote))
    assert home == shared
    # After the apply, and after a crash between the push and the apply.
    assert merged(home, home, shared) == merged(units(local), units(local), shared) == (home, shared)
    edits = [side.details for side in (local, remote) if side and side != base]
    assert bool(home) == bool(edits or (local and remote))
    for edit in edits:
        result, start = Fact.read(*home.values()).details, base.details if base else Details()
        assert edit.tags - start.tags <= result.tags
        assert not (start.tags - edit.tags) & result.tags
        assert edit.category == start.category or result.category != start.category
        if all(other.trust in (start.trust, edit.trust) for other in edits) and edit.trust != start.trust:
            assert result.trust == edit.trust
