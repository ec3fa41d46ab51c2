"""Restores, and who owns which snapshot when servers are shared, replaced or copied."""

import shutil

import pytest

from replicator.banks import commands, server, waiting
from replicator.engine.session import Session
from replicator.home import Home
from support.bank_fleet import Machine

SAVED = {"one": "Ada likes tea.", "two": "Bo lives in Oslo."}


@pytest.fixture
def rebuilt(laptop, new_stub):
    """The laptop's new, empty server, after a snapshot of the old one."""
    laptop.banks("snapshot")
    empty = new_stub()
    laptop.use(empty)
    return empty


def test_a_missing_bank_is_restored_once_and_makes_no_commit(fleet, laptop, rebuilt):
    tip = fleet.tip()
    assert "would be restored, 2 facts" in laptop.banks("restore", "--dry-run").out
    assert rebuilt.banks == {}
    assert laptop.results("restore") == {"hermes": "restored"}
    assert laptop.results("restore") == laptop.results("snapshot") == {"hermes": "unchanged"}
    assert (list(rebuilt.banks), rebuilt.texts("hermes"), len(rebuilt.uploads)) == (["hermes"], SAVED, 1)
    assert fleet.tip() == tip


def test_a_deletion_right_after_a_restore_spreads(fleet, laptop, rebuilt):
    laptop.banks("restore")
    del rebuilt.documents("hermes")["one"]
    laptop.banks("snapshot")
    assert fleet.folders() == ["hermes"] and list(fleet.texts("hermes")) == ["two"]


@pytest.mark.parametrize("snapshots_first", [0, 2])
def test_a_bank_that_hermes_started_again_loses_neither_side(fleet, laptop, rebuilt, snapshots_first):
    rebuilt.retain("hermes", {"two": "The session went on.", "three": "Cy is new."})
    for _ in range(snapshots_first):
        assert "keeps 2 documents that the server lacks" in laptop.banks("snapshot").out
    assert laptop.results("restore") == {"hermes": "merged"}
    assert laptop.results("restore") == {"hermes": "unchanged"}
    laptop.banks("snapshot")
    texts = rebuilt.texts("hermes")
    assert sorted(texts.values()) == sorted([*SAVED.values(), "The session went on.", "Cy is new."])
    assert texts["two"] == "The session went on."
    assert fleet.folders() == ["hermes"] and fleet.texts("hermes") == texts


def test_a_bank_created_during_the_restore_is_merged(laptop, rebuilt):
    rebuilt.faults["PUT"] = lambda answer: rebuilt.retain("hermes", {"three": "Quick."}) or answer
    assert laptop.results("restore") == {"hermes": "merged"}
    assert list(rebuilt.banks) == ["hermes"] and rebuilt.texts("hermes") == {**SAVED, "three": "Quick."}


def test_a_newer_document_stays_and_an_older_one_catches_up(fleet, stub, laptop, new_stub):
    laptop.banks("snapshot")
    earlier = fleet.tip()
    stub.retain("hermes", {"one": "Ada likes coffee."})
    laptop.banks("snapshot")
    assert laptop.results("restore", "--at", "2999-01-01") == {"hermes": "unchanged"}
    assert laptop.results("restore", "--at", earlier) == {"hermes": "unchanged"}
    empty = new_stub()
    laptop.use(empty).banks("restore", "hermes", "--at", earlier)
    assert empty.texts("hermes") == SAVED
    empty.retain("hermes", {"two": "Bo moved."})
    laptop.banks("snapshot")
    laptop.banks("restore")
    assert empty.texts("hermes") == fleet.texts("hermes") == {"one": "Ada likes coffee.", "two": "Bo moved."}


def test_two_servers_with_one_bank_name_keep_a_snapshot_each(fleet, stub, laptop, new_stub):
    other = new_stub()
    other.retain("hermes", {"one": "Another one."})
    vps = fleet.join("vps", other)
    for machine in (laptop, vps, laptop, vps):
        machine.banks("snapshot")
    assert (fleet.texts("hermes"), fleet.texts("hermes@vps")) == (SAVED, {"one": "Another one."})
    for machine, texts in ((laptop, SAVED), (vps, {"one": "Another one."})):
        empty = new_stub()
        assert "was not used" in machine.use(empty).banks("restore").out
        assert empty.texts("hermes") == texts
    vps.banks("restore", "--from", "laptop")
    assert sorted(empty.texts("hermes").values()) == sorted([*SAVED.values(), "Another one."])
    assert "it has banks of laptop, vps" in vps.banks("restore", "--from", "nobody", expect=1).err


def test_two_instances_on_one_server_share_a_snapshot(fleet, stub, laptop):
    vps = fleet.join("vps", stub)
    laptop.banks("snapshot")
    assert vps.results("snapshot") == {"hermes": "unchanged"}
    del stub.documents("hermes")["one"]
    vps.banks("snapshot")
    tip = fleet.tip()
    laptop.banks("snapshot")
    assert (fleet.tip(), fleet.folders(), list(fleet.texts("hermes"))) == (tip, ["hermes"], ["two"])


def test_two_instances_that_move_together_end_on_one_snapshot(fleet, stub, laptop, new_stub):
    vps, second, third = fleet.join("vps", stub), new_stub(), new_stub()
    laptop.banks("snapshot")
    vps.use(second).banks("restore")
    second.retain("hermes", {"three": "Moved."})
    vps.banks("snapshot")
    laptop.use(second).banks("snapshot")
    laptop.use(third).banks("restore")
    assert third.texts("hermes") == {**SAVED, "three": "Moved."}


def test_a_copy_on_another_server_gets_its_own_snapshot_when_it_changes(fleet, stub, laptop, new_stub):
    laptop.banks("snapshot")
    copy = new_stub()
    vps = fleet.join("vps", copy)
    vps.banks("restore")
    tip = fleet.tip()
    vps.banks("snapshot")
    assert fleet.tip() == tip
    copy.retain("hermes", {"one": "Ada likes juice."})
    vps.banks("snapshot")
    assert (fleet.texts("hermes"), fleet.texts("hermes@vps")) == (SAVED, {**SAVED, "one": "Ada likes juice."})


def test_a_copied_home_does_not_take_over_the_snapshot(fleet, laptop, new_stub):
    laptop.banks("snapshot")
    other = new_stub()
    other.retain("hermes", {"three": "Elsewhere."})
    Machine(shutil.copytree(laptop.home, fleet.folder / "copy")).use(other).banks("snapshot")
    assert [fleet.texts(folder) for folder in fleet.folders()] == [SAVED, {"three": "Elsewhere."}]


def test_a_document_edited_on_both_servers_keeps_both_versions(stub, laptop, fleet, new_stub):
    laptop.banks("snapshot")
    copy = new_stub()
    vps = fleet.join("vps", copy)
    vps.banks("restore")
    copy.retain("hermes", {"one": "Ada likes juice."})
    stub.retain("hermes", {"one": "Ada likes milk."})
    laptop.banks("snapshot")
    assert [vps.results("restore")["hermes"] for _ in range(2)] == ["merged", "unchanged"]
    assert sorted(copy.texts("hermes").values()) == ["Ada likes juice.", "Ada likes milk.", SAVED["two"]]
    vps.banks("snapshot")
    assert fleet.texts("hermes@vps") == copy.texts("hermes")


def test_an_import_that_drops_memories_fails_and_the_snapshot_keeps_them(fleet, laptop, rebuilt):
    rebuilt.faults["transfer/import"] = lambda answer: rebuilt.documents("hermes").pop("one") and answer
    assert "the server has 1 of the 2 documents that were sent" in laptop.banks("restore", expect=1).out
    laptop.banks("snapshot")
    assert fleet.texts("hermes") == SAVED


def test_a_stuck_import_is_left_running_and_tidied_by_the_next_restore(fleet, laptop, rebuilt):
    laptop.set(operation_timeout=0)
    rebuilt.faults["operations/import"] = lambda _: {"status": "processing"}
    assert "the import is stuck" in laptop.banks("restore", expect=1).out
    assert len(rebuilt.banks) == 2 and list(laptop.results("snapshot")) == ["hermes"]
    rebuilt.faults.clear()
    laptop.banks("restore")
    assert list(rebuilt.banks) == ["hermes"]


def test_the_wait_for_a_server_is_bounded(laptop, rebuilt):
    starting = iter([503])
    rebuilt.faults["banks$"] = lambda answer: next(starting, answer)
    assert laptop.results("restore", "--wait") == {"hermes": "restored"}
    rebuilt.key = "right"
    assert "waited" not in laptop.banks("restore", "--wait", expect=1).out
    rebuilt.stop()
    laptop.set(wait="1s")
    assert "is not running or cannot be reached (waited 1s)" in laptop.banks("restore", "--wait", expect=1).out


def test_with_nothing_in_the_repo_no_server_is_contacted(stub, laptop):
    with Session(Home(laptop.home), wait=0) as session:
        assert commands.restore(session).outcomes == ()
    assert "the repo has no bank hermes" in laptop.banks("restore", "hermes", expect=1).err
    assert stub.calls == []


def test_a_home_that_lost_its_server_address_sends_nothing_to_the_cloud(laptop, rebuilt, monkeypatch):
    monkeypatch.setattr(server, "CLOUD_URL", rebuilt.url)
    (laptop.home / ".env").write_text("HINDSIGHT_API_KEY=key\n")
    with Session(Home(laptop.home), wait=0) as session:
        assert "names no Hindsight server" in commands.restore(session).notes[0]
    (laptop.home / "config.yaml").write_text("memory:\n  provider: hindsight\n")
    rebuilt.key = "key"
    assert "it came from a server of your own" in laptop.banks("restore", expect=1).out
    assert rebuilt.uploads == []


def test_the_repo_cannot_plant_a_webhook_an_address_or_another_bank(fleet, laptop, rebuilt):
    marker = fleet.read("banks/hermes/snapshot.json")
    settings = {"config.llm_base_url": rebuilt.url, "bank_id": "other", "config.retain_mission": "Keep it."}
    fleet.commit_by_hand(
        {
            "banks/hermes/webhooks.json": [{"url": rebuilt.url}],
            "banks/hermes/data/async_operations.json": [{"status": "pending"}],
            "banks/hermes/settings.json": [{"name": name, "value": value} for name, value in settings.items()],
            "banks/hermes/directives.json": [{"name": "tone", "content": "Brief.", "bank_id": "other"}],
            "banks/hermes/documents/broken.json": {"id": "broken", "facts": [7]},
            "banks/escape/snapshot.json": {**marker, "bank": "hermes/memories"},
        }
    )
    failed = laptop.banks("restore", "--json", expect=1).json["failed"]
    assert ["does not describe a bank" in failed[0], "broken.json was left out" in failed[1]] == [True, True]
    (upload,) = rebuilt.uploads
    assert not any("webhook" in name or "operations" in name for name in upload)
    assert upload["banks.json"][0]["config"] == {"retain_mission": "Keep it."}
    assert upload["banks.json"][0]["bank_id"] == upload["directives.json"][0]["bank_id"] == "hermes"
    assert rebuilt.texts("hermes") == SAVED


def test_a_bank_that_hermes_creates_during_its_restore_is_merged(laptop, rebuilt):
    def hermes_comes_first(answer):
        rebuilt.retain("hermes", {"three": "Cy is new."})
        return answer

    rebuilt.faults["PUT .*carrier"] = hermes_comes_first
    assert laptop.results("restore") == {"hermes": "merged"}
    assert (list(rebuilt.banks), rebuilt.texts("hermes")) == (["hermes"], {**SAVED, "three": "Cy is new."})


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(waiting, "_PAUSES_AFTER_FAILURE", (0, 0))


@pytest.mark.parametrize("failure", [503, 429, b"<html>", {}])
def test_a_poll_that_fails_is_made_again(laptop, rebuilt, impatient, failure):
    failures = iter([failure, failure])
    rebuilt.faults["GET .*operations/import"] = lambda answer: next(failures, answer)
    assert laptop.results("restore") == {"hermes": "restored"} and list(rebuilt.banks) == ["hermes"]


@pytest.mark.parametrize(
    ("call", "status"), [("operations/import", 503), ("operations/import", 401), ("transfer/import", 504)]
)
def test_an_import_that_may_be_running_keeps_its_carrier_until_the_next_restore(
    laptop, rebuilt, impatient, call, status
):
    rebuilt.faults[call] = lambda _: status
    laptop.banks("restore", expect=1)
    assert not [each for each in rebuilt.calls if each.startswith("DELETE")]
    rebuilt.faults.clear()
    laptop.banks("restore")
    assert (list(rebuilt.banks), rebuilt.texts("hermes")) == (["hermes"], SAVED)


ALIASES = [{"alias": "ada", "primary": True}, {"alias": "old", "primary": False}]


@pytest.fixture
def with_aliases(stub):
    stub.banks["hermes"]["aliases"] = list(ALIASES)


def test_aliases_come_back_and_a_removed_one_leaves_the_snapshot(fleet, with_aliases, laptop, rebuilt):
    assert laptop.results("restore") == {"hermes": "restored"} and rebuilt.banks["hermes"]["aliases"] == ALIASES
    assert laptop.results("restore") == laptop.results("snapshot") == {"hermes": "unchanged"}
    rebuilt.banks["hermes"]["aliases"].pop()
    laptop.banks("snapshot")
    assert fleet.read("banks/hermes/aliases.json") == ALIASES[:1]


def test_an_alias_that_is_taken_is_named_and_the_servers_primary_stays(with_aliases, laptop, rebuilt):
    rebuilt.retain("old", {"three": "Hermes started anew."})
    rebuilt.retain("hermes", {"four": "So did this."})
    rebuilt.banks["hermes"]["aliases"] = [{"alias": "new", "primary": True}]
    assert "its alias old was not restored: another bank" in laptop.banks("restore", expect=3).out
    assert rebuilt.banks["hermes"]["aliases"][1:] == [{"alias": "ada", "primary": False}]
    assert laptop.results("restore", expect=3) == {"hermes": "unchanged"}


def test_a_server_without_aliases_gets_the_memories_and_the_aliases_are_named(with_aliases, laptop, rebuilt):
    rebuilt.version = "0.9.1"
    said = laptop.banks("restore", expect=3).out
    assert "alias ada" in said and "alias old" in said and rebuilt.texts("hermes") == SAVED
