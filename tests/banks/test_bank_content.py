"""The stored form does not depend on the ids and the order that a server gave."""

import copy
import uuid

from hypothesis import given
from hypothesis import strategies as st

from replicator.banks.content import Key, UnitKind, rows_of, units
from replicator.banks.export_archive import unpack
from replicator.banks.import_archive import pack
from replicator.banks.plan import agree, plan_saving
from replicator.banks.screening import screen
from replicator.banks.snapshot_folders import SnapshotMarker
from support.hindsight_stub import unzipped, zipped
from support.offences import session_database
from support.tokens import fake_token


def exported(order=range(4), blob=b"\x89PNG"):
    """One bank, as a server that holds its facts in `order` would export it."""
    ids, place = [str(uuid.uuid4()) for _ in order], list(order).index
    facts = [
        {"text": f"Fact {n}.", "fact_type": "world", "source_id": ids[n], "entities": [f"E{m}" for m in order]}
        for n in range(4)
    ]
    facts[3]["causal_relations"] = [{"relation_type": "caused_by", "target_fact_index": place(1)}]
    sources = [{"document_id": "d", "fact_index": place(n)} for n in order if n < 2]
    evidence = f'{{"based_on": {{"world": [{{"id": "{ids[2]}"}}]}}}}'
    members = {
        "manifest.json": {"schema_version": 1, "archive_type": "bank"},
        "documents/000000.json": {"id": "d", "original_text": "Text.", "facts": [facts[n] for n in order]},
        "observations.json": [{"text": "Both.", "source_id": str(uuid.uuid4()), "sources": sources}],
        "mental_models.json": [{"id": "m", "bank_id": "b", "content": "[1]", "reflect_response": evidence}],
        "attachments.json": [{"document_id": "d", "attachment_hash": "h", "bank_id": "b", "entry": "blobs/0"}],
        "blobs/0": blob,
        "banks.json": [{"name": "b", "internal_id": str(uuid.uuid4()), "config": '{"llm_api_key": "k", "size": 1}'}],
        "webhooks.json": [{"secret": "signing"}],
        "data/async_operations.json": [{"task_payload": "deleted text"}],
    }
    return unpack(zipped(members), "b", 10**6).content


@given(st.permutations(range(4)))
def test_ids_and_order_change_nothing(order):
    assert exported(order) == exported()


def test_references_point_at_the_same_facts_after_packing():
    content = exported([2, 3, 0, 1])
    archive = pack(content, "b", whole=True)
    members = unzipped(archive)
    facts = members["documents/000000.json"]["facts"]
    (cause,) = next(fact for fact in facts if fact["text"] == "Fact 3.")["causal_relations"]
    assert facts[cause["target_fact_index"]]["text"] == "Fact 1."
    assert {facts[at["fact_index"]]["text"] for at in members["observations.json"][0]["sources"]} == {
        "Fact 0.",
        "Fact 1.",
    }
    (model,) = members["mental_models.json"]
    assert model["content"] == "[1]"
    assert [fact["text"] for fact in facts if fact["source_id"] in str(model)] == ["Fact 2."]
    assert unpack(archive, "b", 10**6).content == content


def test_logs_webhooks_and_keys_stay_out():
    content = exported()
    assert rows_of(content, UnitKind.SETTING) == [{"name": "config.size", "value": 1}]
    assert "signing" not in str(content) and "deleted text" not in str(content)


def test_an_attachment_is_scanned_as_its_own_bytes():
    (key,) = screen({}, exported(blob=fake_token().encode()), ())
    assert key.kind is UnitKind.ATTACHMENT


def test_an_attachment_that_is_the_session_database_is_held():
    ((reason,),) = screen({}, exported(blob=session_database()), frozenset()).values()
    assert "is a copy of Hermes' session database" in reason


def test_what_rests_on_a_held_document_waits_with_it():
    saved = plan_saving({}, exported(), {}, {Key(UnitKind.DOCUMENT, "d")}, allow_deletes=False).content
    assert rows_of(saved, UnitKind.OBSERVATION) == []
    assert unzipped(pack(saved, "b", whole=True))["attachments.json"] == []


def test_what_an_import_respells_is_no_change_until_the_document_changes():
    stored, key = exported(), Key(UnitKind.DOCUMENT, "d")
    live = copy.deepcopy(stored)
    live[key]["facts"][0]["entities"] = ["Merged"]
    base = agree(stored, live, stored, {})
    assert plan_saving(stored, live, base, (), allow_deletes=False).content == stored
    live[key]["tags"] = ["edited"]
    assert plan_saving(stored, live, base, (), allow_deletes=False).content == live


def test_an_observation_that_the_server_rewrote_does_not_linger():
    stored = exported()
    (observation,) = rows_of(stored, UnitKind.OBSERVATION)
    without = {key: row for key, row in stored.items() if key.kind is not UnitKind.OBSERVATION}
    live = without | units(UnitKind.OBSERVATION, [observation | {"source_id": "new", "text": "Both, reworded."}])
    assert plan_saving(stored, live, {}, (), allow_deletes=False).content == live
    assert plan_saving(stored, without, {}, (), allow_deletes=False).content == stored


def test_a_marker_keeps_its_released_bytes():
    marker = SnapshotMarker("caf_", "café", ("laptop",), "0123", "2026-01-02T03:04:05Z", cloud=False)
    assert marker.rendered().decode() == (
        '{\n  "bank": "café",\n  "cloud": false,\n  "format": 1,\n  "incarnation": "0123",\n'
        '  "instances": [\n    "laptop"\n  ],\n  "saved_at": "2026-01-02T03:04:05Z"\n}\n'
    )
