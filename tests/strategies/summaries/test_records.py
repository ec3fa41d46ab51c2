import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicator.strategies.model import Context, Standing, Unreadable
from replicator.strategies.sides import Sides
from replicator.strategies.summaries.strategy import RecordsStrategy, canonical

STRATEGY, CONTEXT = RecordsStrategy(), Context()


def units(**records):
    return {name: canonical({"session_id": name, **fields}) for name, fields in records.items()}


def merged(base, local, remote):
    verdicts = STRATEGY.merge(Sides(base, local, remote), CONTEXT)
    assert all(each.standing is Standing.AGREED and each.home == each.shared for each in verdicts)
    return {each.unit: each.home for each in verdicts if each.home}


def test_additions_are_kept_deletions_stick_and_an_edit_beats_a_deletion():
    base = units(gone={}, edited={})
    assert merged(base, units(a={}, gone={}, edited={"x": 1}), units(b={})) == units(a={}, b={}, edited={"x": 1})


def test_two_versions_merge_by_field_and_item():
    base = units(s={"decisions": ["a", "b"], "model": "m"})
    local = units(s={"decisions": ["b", "mine"], "model": "m", "note": "n"})
    remote = units(s={"decisions": ["a", "b", "theirs"], "model": "m2"})
    assert merged(base, local, remote) == units(s={"decisions": ["b", "theirs", "mine"], "model": "m2", "note": "n"})


@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=3), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_any_record_survives_a_round_trip_however_it_was_saved(texts, encoding):
    read = STRATEGY.parse(f"{json.dumps({'session_id': 's', 'learnings': texts})}\r\n\r\n".encode(encoding), CONTEXT)
    rendered = STRATEGY.render(read, None, CONTEXT)
    assert STRATEGY.project(rendered, CONTEXT).units == read
    assert len(rendered.decode().splitlines()) == 1


@pytest.mark.parametrize("line", ["{", "[]", '{"session_id": 1}', '{"session_id": "s", "format": 2}'])
def test_a_bad_line_is_named(line):
    with pytest.raises(Unreadable, match=r"^line 2 "):
        STRATEGY.parse(f'{{"session_id": "a"}}\n{line}\n'.encode(), CONTEXT)
