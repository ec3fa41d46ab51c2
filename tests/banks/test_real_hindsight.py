"""Against two real servers: the one that a deploy replaces, and its empty successor. Each test has banks of its own."""

import time
from datetime import UTC, datetime

import pytest

from support.command import run
from support.hindsight import KEY, servers
from support.tokens import fake_token

NAMES = [
    "Ada",
    "Bruno",
    "Chiara",
    "Dmitri",
    "Esi",
    "Farid",
    "Greta",
    "Hiro",
    "Imani",
    "Jonas",
    "Keala",
    "Lucia",
    "Mateo",
]
THINGS = ["violin", "kayak", "telescope", "beehive", "tractor", "loom", "kiln", "glider"]
PLACES = ["Oslo", "Lima", "Cairo", "Hanoi", "Perth"]


@pytest.fixture(scope="module")
def pair():
    with servers(2) as started:
        yield started


@pytest.fixture
def old(pair):
    """Emptied after each test."""
    yield pair[0]
    for server in pair:
        for bank in server.banks():
            server.bank("DELETE", bank)


@pytest.fixture
def new(pair, old):
    return pair[1]


@pytest.fixture
def laptop(fleet, old):
    return fleet.join("laptop", old, KEY)


def memories(server, bank):
    """Every field of every memory, but those that no import keeps."""
    rows = [row | {"entities": sorted(row["entities"].split(", "))} for row in server.memories(bank)]
    rows = [{name: row[name] for name in row.keys() - {"id", "updated_at", "source_memory_ids"}} for row in rows]
    return sorted(rows, key=lambda row: (row["text"], row["fact_type"], row["mentioned_at"]))


def finish(server, bank, started):
    for _ in range(3000):
        status = server.bank("GET", bank, f"/operations/{started['operation_id']}")["status"]
        if status not in ("pending", "processing"):
            break
        time.sleep(0.1)
    assert status == "completed"


def furnish(server, bank):
    """A bank with one of everything."""
    server.retain(bank, {"notes/1": "Alice lives in Paris. Bob owns a red kayak.", "two": "Carol plays the cello."})
    server.bank("POST", bank, "/directives", {"name": "tone", "content": "Be brief."})
    server.bank("POST", bank, "/aliases", {"alias": "old-name", "primary": True})
    server.bank("PATCH", bank, "/config", {"updates": {"retain_mission": "Keep names."}})
    finish(server, bank, server.bank("POST", bank, "/consolidate"))
    model = {"name": "People", "source_query": "Who is Alice?"}
    finish(server, bank, server.bank("POST", bank, "/mental-models", model))
    (wrong,) = [row for row in server.memories(bank) if row["text"] == "Bob owns a red kayak."]
    server.bank("PATCH", bank, f"/memories/{wrong['id']}", {"state": "invalidated"})


def assert_furnished(server, bank):
    reached = server.bank("GET", "old-name", "/aliases")
    assert (reached["bank_id"], reached["aliases"]) == (bank, [{"alias": "old-name", "primary": True}])
    assert [row["content"] for row in server.bank("GET", bank, "/directives")["items"]] == ["Be brief."]
    assert server.bank("GET", bank, "/config")["overrides"] == {"retain_mission": "Keep names."}
    (model,) = server.bank("GET", bank, "/mental-models?detail=full")["items"]
    cited = {row["id"] for kind in ("world", "observation") for row in model["reflect_response"]["based_on"][kind]}
    assert cited and cited <= {row["id"] for row in server.memories(bank)}


def test_over_a_thousand_facts_survive_a_deploy_onto_an_empty_database(fleet, laptop, old, new):
    probes = {}
    for bank, verb in (("hermes", "keeps"), ("work", "sold")):
        facts = [f"{name} {verb} a {thing} in {place}." for name in NAMES for thing in THINGS for place in PLACES]
        old.retain(bank, {f"session-{n}": " ".join(facts[n : n + 7]) for n in range(0, 364, 7)})
        probes[bank] = facts[:364:91]
    before = {bank: memories(old, bank) for bank in probes}
    assert sum(map(len, before.values())) > 1000 and new.banks() == []

    run("pre-deploy", "--home", laptop.home)
    rebuilt = fleet.empty_home("laptop").use(new, KEY)
    run("post-deploy", fleet.remote, "--name", "laptop", "--home", rebuilt.home)

    assert {bank: memories(new, bank) for bank in new.banks()} == before
    for bank, facts in probes.items():
        assert [fact for fact in facts if fact not in new.recall(bank, fact)] == []
    tip = fleet.tip()
    assert rebuilt.results("restore") == rebuilt.results("snapshot") == dict.fromkeys(probes, "unchanged")
    assert fleet.tip() == tip


def test_a_whole_bank_comes_back_and_exports_as_it_did(fleet, laptop, old, new):
    bank = "Büro 1"
    furnish(old, bank)
    old.retain(bank, {"gone": "A deleted confession."})
    old.bank("DELETE", bank, "/documents/gone")
    laptop.banks("snapshot")
    assert "confession" not in fleet.history()
    assert not [row for row in old.bank("GET", bank, "/operations")["operations"] if "export" in row["task_type"]]
    assert laptop.use(new, KEY).results("restore") == {bank: "restored"}
    assert new.banks() == [bank] and memories(new, bank) == memories(old, bank)
    assert_furnished(new, bank)
    assert new.bank("GET", bank, "/memories/list?state=invalidated")["total"] == 1
    # A home that took no part in the restore has no base to explain a difference away.
    assert fleet.join("other", new, KEY).results("snapshot") == {bank: "unchanged"}


def test_a_bank_that_hermes_started_again_is_merged(fleet, laptop, old, new):
    furnish(old, "hermes")
    laptop.banks("snapshot")
    new.retain("hermes", {"two": "Dan took over this session."})
    laptop.use(new, KEY).banks("snapshot")
    assert laptop.results("restore") == {"hermes": "merged"}
    merged = memories(new, "hermes")
    texts = {row["text"] for row in merged}
    assert "Dan took over this session." in texts and texts > {row["text"] for row in old.memories("hermes")}
    assert new.bank("GET", "hermes", "/documents/two")["original_text"] == "Dan took over this session."
    assert_furnished(new, "hermes")
    tip = fleet.tip()
    assert laptop.results("restore") == {"hermes": "unchanged"}
    assert memories(new, "hermes") == merged
    laptop.banks("snapshot")
    assert fleet.folders() == ["hermes"] and len(fleet.texts("hermes")) == 3
    assert fleet.git("diff", tip, "main") == ""


def test_an_earlier_version_catches_up_and_another_server_keeps_apart(fleet, laptop, old, new):
    old.retain("hermes", {"one": "Alice lives in Paris."})
    laptop.banks("snapshot")
    earlier = fleet.tip()
    old.retain("hermes", {"one": "Alice moved to Rome."})
    laptop.banks("snapshot")
    vps = fleet.join("vps", new, KEY)
    vps.banks("restore", "--at", earlier)
    assert new.bank("GET", "hermes", "/documents/one")["original_text"] == "Alice lives in Paris."
    vps.banks("restore")
    assert memories(new, "hermes") == memories(old, "hermes")
    new.retain("hermes", {"one": "Alice left for Lima."})
    assert vps.results("restore") == {"hermes": "unchanged"}
    vps.banks("snapshot")
    assert (fleet.texts("hermes"), fleet.texts("hermes@vps")) == (
        {"one": "Alice moved to Rome."},
        {"one": "Alice left for Lima."},
    )


def test_consolidation_retains_one_summary_and_a_secret_is_held(fleet, laptop, old):
    old.retain("hermes", {"one": "Alice lives in Paris.", "leak": f"The token is {fake_token()} for now."})
    assert laptop.results("consolidate", expect=3) == {"hermes": "summarized"}
    (name,) = set(old.documents("hermes")) - {"one", "leak"}
    day = name.removeprefix("daily-summary-")
    assert sorted(old.bank("GET", "hermes", f"/documents/{name}")["tags"]) == [day, "daily-summary", "hermes"]
    assert sorted(fleet.texts("hermes")) == [name, "one"] and "mock response" in fleet.texts("hermes")[name]
    assert fake_token() not in fleet.history()
    assert laptop.results("consolidate", expect=3) == {"hermes": "unchanged"} or day != str(datetime.now(UTC).date())


def test_a_wrong_key_is_named(laptop, old):
    assert "refused the key" in laptop.use(old, "wrong").banks("snapshot", expect=1).out
