"""What a snapshot saves, and what can never spoil one."""

import json
import threading

import pytest

from replicator.strategies.text.secrets import fingerprint
from support.command import run
from support.hindsight_stub import unzipped, zipped
from support.tokens import fake_private_key, fake_token

SAVED = {"one": "Ada likes tea.", "two": "Bo lives in Oslo."}


def test_a_bank_is_saved_once_and_again_when_it_changes(fleet, stub, laptop):
    assert laptop.banks("snapshot").out == "bank hermes: saved, 2 facts in 2 documents (banks/hermes)\n"
    tip = fleet.tip()
    assert laptop.results("snapshot") == {"hermes": "unchanged"}
    assert fleet.tip() == tip
    stub.retain("hermes", {"one": "Ada likes coffee."})
    del stub.documents("hermes")["two"]
    assert laptop.banks("snapshot", "--quiet").out == ""
    assert fleet.texts("hermes") == {"one": "Ada likes coffee."}
    assert stub.calls.count("DELETE /v1/default/banks/hermes/operations/export/delete") == 3


def test_a_dry_run_writes_nothing(fleet, laptop):
    assert "would be saved" in laptop.banks("snapshot", "--dry-run").out
    assert fleet.paths() == []
    assert not (laptop.home / ".replicator/banks").exists()


def test_every_page_of_banks_is_read_and_default_is_saved_only_on_request(fleet, stub, laptop):
    for number in range(120):
        stub.documents(f"idle{number}")
    stub.retain("default", SAVED)
    stub.retain("last", SAVED)
    laptop.set(exclude=["default", "idle*"])
    assert laptop.results("snapshot") == {"hermes": "saved", "last": "saved"}
    assert laptop.results("snapshot", "default") == {"default": "saved"}
    laptop.set(include=["default", "l*"])
    assert laptop.results("snapshot") == {"default": "unchanged", "last": "unchanged"}
    assert "did you mean hermes?" in laptop.banks("snapshot", "hermez", expect=1).err


def test_any_id_makes_a_safe_path_and_comes_back_as_it_was(fleet, new_stub):
    first, second = new_stub(), new_stub()
    banks = ["Work", "work", ".git", "state.db", "CON", "a b?#%", "日本", "中国", "x" * 200, "-rf"]
    documents = {name: f"Text {n}." for n, name in enumerate(["../../SOUL.md", "a/b", "A/B", "nul", "é" * 300, "a\nb"])}
    for bank in banks:
        first.retain(bank, documents)
    laptop = fleet.join("laptop", first)
    laptop.banks("snapshot")
    paths = fleet.paths()
    assert len({path.casefold() for path in paths}) == len(banks) * (len(documents) + 1)
    assert all(path.isascii() and path.count(".") == 1 and len(path) < 180 for path in paths)
    laptop.use(second).banks("restore")
    assert {bank: second.texts(bank) for bank in second.banks} == dict.fromkeys(banks, documents)


def without_a_document(archive, **manifest):
    members = unzipped(archive)
    del members["documents/000000.json"]
    members["manifest.json"] |= manifest
    return zipped(members)


@pytest.mark.parametrize(
    ("call", "fault", "words"),
    [
        ("download", lambda archive: archive[:-40], "not a whole ZIP"),
        ("download", without_a_document, "holds 1 of its 2 document entries"),
        ("download", lambda data: without_a_document(data, document_count=1, fact_count=1), "1 of the bank's 2"),
        ("download", lambda _: zipped({"manifest.json": {"schema_version": 2}}), "upgrade hermes-replicator"),
        ("download", lambda _: zipped({"other.json": []}), "missing or malformed"),
        ("transfer/export", lambda _: 500, "answered 500"),
        ("operations/export$", lambda _: {"status": "failed", "error_message": "disk\nfull"}, "server: disk full"),
        ("operations/export$", lambda _: {"status": "pending", "error_message": "no disk"}, "server: no disk"),
        ("operations/export$", lambda _: {"status": "processing"}, "stuck: still processing after 0"),
    ],
)
def test_a_bad_export_keeps_the_last_snapshot_and_stops_no_other_bank(fleet, stub, laptop, call, fault, words):
    laptop.banks("snapshot")
    laptop.set(operation_timeout=0)
    stub.retain("hermes", {"two": "Changed."})
    stub.retain("work", SAVED)
    stub.faults[f"hermes/{call}"] = fault
    (failure,) = laptop.banks("snapshot", "--json", expect=1).json["failed"]
    assert failure.startswith("bank hermes: ") and words in failure
    assert fleet.texts("hermes") == fleet.texts("work") == SAVED


def test_a_wrong_key_a_stopped_server_and_a_silent_one_each_have_their_words(fleet, stub, laptop):
    stub.key = "right"
    assert "needs a key" in laptop.banks("snapshot", expect=1).out
    refused = laptop.use(stub, "wrong-key").banks("snapshot", expect=1).out
    assert "refused the key" in refused and "wrong-key" not in refused
    laptop.use(stub, "right").set(timeout="1s")
    stub.faults["banks$"] = lambda _: b"<html>"
    assert "does not answer as Hindsight's API does" in laptop.banks("snapshot", expect=1).out
    released = threading.Event()
    stub.faults["banks$"] = lambda answer: released.wait() and answer
    assert "did not answer within 1s" in laptop.banks("snapshot", expect=1).out
    released.set()
    stub.stop()
    assert f"Hindsight at {stub.url} is not running" in laptop.banks("snapshot", "--quiet", expect=1).out
    assert fleet.paths() == []


def test_the_key_does_not_follow_a_download_to_another_server(fleet, stub, new_stub):
    storage = new_stub()
    storage.banks, stub.key = stub.banks, "ours"
    result = {"download_url": f"{storage.url}/v1/default/banks/hermes/download"}
    stub.faults["operations/export$"] = lambda answer: {**answer, "result_metadata": result}
    fleet.join("laptop", stub, "ours").banks("snapshot")
    assert storage.calls and fleet.texts("hermes") == SAVED


@pytest.mark.parametrize(
    ("text", "secret", "line"),
    [
        (f"First.\n{fake_token()}", fake_token(), 2),
        (json.dumps([{"content": f"Use this:\n{fake_token()}"}]), fake_token(), None),
        (json.dumps([{"content": fake_private_key()}]), fake_private_key().splitlines()[1], None),
    ],
    ids=["plain", "conversation", "private key"],
)
def test_a_secret_holds_its_document_alone(fleet, stub, laptop, text, secret, line):
    laptop.banks("snapshot")
    stub.retain("hermes", {"one": text, "three": "New."})
    ran = laptop.banks("snapshot", "--quiet", expect=3)
    assert ran.out.startswith(f"held: bank hermes: document one, line {line or ''}")
    assert line is None or fingerprint(secret) in ran.out
    assert secret not in ran.out + fleet.history()
    assert fleet.texts("hermes") == {**SAVED, "three": "New."}


def test_a_value_from_the_env_file_holds_its_document(fleet, stub, laptop):
    with open(laptop.home / ".env", "a") as file:
        file.write("\nMAIL_PASSWORD=walnut-pier-4\n")
    stub.retain("hermes", {"one": "I typed walnut-pier-4"})
    ran = laptop.banks("snapshot", expect=3)
    assert "MAIL_PASSWORD in .env" in ran.out and "walnut" not in ran.out + fleet.history()


def test_a_secret_in_an_id_reaches_no_path(fleet, stub, laptop):
    stub.retain(fake_token(1), SAVED)
    stub.retain("hermes", {fake_token(2): "Plain."})
    ran = laptop.banks("snapshot", expect=3)
    assert ran.out.count("held:") == 2
    assert not any(fake_token(seed)[4:] in ran.out + fleet.history() for seed in (1, 2))


def test_whatever_a_snapshot_pushes_passes_the_guard(fleet, stub, laptop):
    run("guard", "install", "--repo", fleet.remote)
    stub.retain("mcp-tokens", SAVED)
    # These ids are no tokens, but the names of their files would be.
    stub.retain("hermes", {fake_token(1).replace("_", " "): "Plain."})
    stub.retain(fake_token(2).replace("_", " "), SAVED)
    ran = laptop.banks("snapshot", expect=3)
    assert ran.out.count("held:") == 2 and fleet.texts("hermes") == fleet.texts("mcp-tokens") == SAVED


def test_an_allowed_finding_is_saved(fleet, stub, laptop):
    stub.retain("hermes", {"one": fake_token()})
    laptop.banks("snapshot", expect=3)
    marker = fleet.read("hermes-replicator.json") | {"allowed": [fingerprint(fake_token())]}
    fleet.commit_by_hand({"hermes-replicator.json": marker})
    laptop.banks("snapshot")
    assert fleet.texts("hermes")["one"] == fake_token()


def test_a_wipe_is_held_until_it_is_allowed_however_much_is_learned_meanwhile(fleet, stub, laptop):
    stub.retain("hermes", {"three": "Third."})
    laptop.banks("snapshot")
    stub.documents("hermes").clear()
    for number in range(3):
        assert "3 documents vanished" in laptop.banks("snapshot", expect=3).out
        stub.retain("hermes", {f"new{number}": "New."})
    assert len(fleet.texts("hermes")) == 5
    laptop.banks("snapshot", "--allow-deletes")
    assert sorted(fleet.texts("hermes")) == ["new0", "new1", "new2"]


def test_an_empty_server_erases_nothing_unless_told_to(fleet, laptop, new_stub):
    laptop.banks("snapshot")
    tip = fleet.tip()
    assert laptop.use(new_stub()).results("snapshot") == {"hermes": "absent"}
    assert fleet.tip() == tip
    assert laptop.results("snapshot", "--allow-deletes") == {"hermes": "removed"}
    assert fleet.paths() == []


def test_a_damaged_file_is_healed_and_a_newer_format_is_left_alone(fleet, stub, laptop):
    stub.retain("work", SAVED)
    laptop.banks("snapshot")
    fleet.commit_by_hand({fleet.paths()[0]: b"{", "banks/work/snapshot.json": {"format": 2}, "banks/README": b"Hi"})
    ran = laptop.banks("snapshot", expect=1)
    assert "failed: bank work: banks/work/snapshot.json has format 2" in ran.out
    assert fleet.texts("hermes") == SAVED
    assert fleet.folders() == ["README", "hermes", "work"]


@pytest.mark.parametrize("version", ["0.8.6", "0.9.0", "0.9.1", "0.10.0", "0.10.1"])
def test_each_release_is_saved_and_restored_by_its_own_routes(fleet, new_stub, version):
    old, new = new_stub(version), new_stub(version)
    old.retain("hermes", SAVED)
    laptop = fleet.join("laptop", old)
    assert ("exports no settings" in laptop.banks("snapshot").out) == (version != "0.10.1")
    assert laptop.use(new).results("restore") == {"hermes": "restored"}
    assert list(new.banks) == ["hermes"] and new.texts("hermes") == SAVED
    assert laptop.results("restore") == laptop.results("snapshot") == {"hermes": "unchanged"}


def test_a_server_without_export_gives_a_listing_until_it_is_upgraded(fleet, new_stub):
    old = new_stub("0.6.1")
    old.retain("hermes", {"long": "\n".join(f"Fact {number}." for number in range(250))})
    laptop = fleet.join("laptop", old)
    assert "CANNOT BE IMPORTED" in laptop.banks("snapshot").out
    assert len(fleet.read("banks/hermes/listed_memories.json")) == 250
    assert laptop.results("snapshot") == laptop.results("restore") == {"hermes": "unchanged"}
    assert "cannot be imported" in laptop.use(new_stub()).banks("restore", expect=1).out
    old.version = "1.2.0"
    laptop.use(old).banks("snapshot")
    assert list(fleet.texts("hermes")) == ["long"] and "banks/hermes/listed_memories.json" not in fleet.paths()
