import pytest

from replicator.strategies.config.guards import BESIDE_SECRET, BY_DEFAULT, OTHER_SHAPE
from replicator.strategies.config.merge import BOTH_CHANGED, BY_HERMES
from replicator.strategies.model import Choice, Standing
from support.config import CONFIG, Machine, Remote, fleet, settle
from support.tokens import fake_password

KEY = fake_password()


def link(name, **more):
    return {"provider": name, "model": "m", **more}


def test_edits_to_different_keys_and_removals_reach_everyone():
    remote, a, b, c = fleet({"display": {"skin": "mono", "compact": False, "bell": True}}, 3)
    a.update(display={"skin": "ares", "compact": False})
    b.update(display={"skin": "mono", "compact": True, "bell": True}, agent={"max_turns": 5})
    settle(a, b, c)
    assert a.data == b.data == c.data == remote.data
    assert c.data == {"display": {"skin": "ares", "compact": True}, "agent": {"max_turns": 5}}


def test_local_wins_and_stays_own_until_both_agree():
    remote, a, b = fleet({"skin": "mono"})
    a.update(skin="ares")
    b.update(skin="slate")
    a.sync()
    b.sync()
    assert (b.own, b.saved) == ({"skin": BOTH_CHANGED.reason}, b"skin: slate\n")
    b.update(skin="mono")
    settle(a, b)
    assert [side.data["skin"] for side in (a, b, remote)] == ["ares", "mono", "ares"]
    b.update(skin="ares")
    b.sync()
    b.update(skin="gold")
    settle(a, b)
    assert (a.data, b.own) == ({"skin": "gold"}, {})


def test_a_first_join_is_a_union_in_which_local_wins():
    remote = Remote({"skin": "ares", "x": 1, "toolsets": ["web"]})
    b = Machine(remote, {"skin": "mono", "y": 2, "toolsets": ["file"]})
    settle(b)
    assert b.data == {"skin": "mono", "x": 1, "y": 2, "toolsets": ["web", "file"]}
    assert remote.data == {**b.data, "skin": "ares"}


@pytest.mark.parametrize(
    ("key", "base", "ours", "theirs", "merged"),
    [
        ("toolsets", ["a", "b"], ["b", "c"], ["a", "b", "d"], ["b", "d", "c"]),
        ("toolsets", None, ["a"], ["b"], ["b", "a"]),
        ("fallback_providers", [link("a")], [link("z"), link("a")], [link("a"), link("b")], [*map(link, "zab")]),
        ("fallback_providers", [*map(link, "ab")], [*map(link, "ba")], [*map(link, "abc")], [*map(link, "bac")]),
        ("fallback_providers", [*map(link, "ab")], [link("a", x=1), link("b")], [link("a")], [link("a", x=1)]),
        (
            "custom_providers",
            [{"name": "p"}, {"name": "gone"}],
            [{"name": "p", "x": 1}],
            [{"name": "p", "y": 2}, {"name": "gone"}, {"name": "q"}],
            [{"name": "p", "x": 1, "y": 2}, {"name": "q"}],
        ),
        ("personalities", {}, {"a": "x"}, {"b": "y"}, {"a": "x", "b": "y"}),
        ("personalities", None, {"a": "x"}, {}, {"a": "x"}),
        ("custom_providers", [], [{"name": "p"}], [], [{"name": "p"}]),
    ],
)
def test_lists_and_mappings_merge_by_their_kind(key, base, ours, theirs, merged):
    remote, a, b = fleet({key: base})
    a.write({key: theirs})
    b.write({key: ours})
    settle(a, b)
    assert a.data == b.data == remote.data == {key: merged}


@pytest.mark.parametrize(
    ("key", "base", "ours", "theirs"),
    [
        (
            "model",
            {"provider": "p", "default": "m"},
            {"provider": "q", "default": "m"},
            {"provider": "p", "default": "n"},
        ),
        ("model", "m", {"provider": "q", "default": "m"}, "n"),
        ("fields", ["a"], ["a", "b"], ["c", "a"]),
        ("fallback_providers", [*map(link, "abc")], [*map(link, "bac")], [*map(link, "acb")]),
        ("fallback_providers", [link("a")], [link("a", x=1)], []),
        ("toolsets", ["a"], "all", ["b"]),
        ("flag", 0, True, 1),
        ("vision", {"provider": "p", "model": "m"}, {"provider": "q", "model": "m"}, {"provider": "r", "model": "n"}),
    ],
)
def test_what_cannot_be_combined_stays_whole_on_each_side(key, base, ours, theirs):
    remote, a, b = fleet({key: base})
    a.write({key: theirs})
    b.write({key: ours})
    settle(a, b)
    assert (b.data, remote.data) == ({key: ours}, {key: theirs})
    assert b.own


def test_a_value_against_a_mapping_keeps_both_shapes():
    remote = Remote({"voice": {"speed": 2}})
    b = Machine(remote, {"voice": "alloy"})
    settle(b)
    assert (b.data, remote.data) == ({"voice": "alloy"}, {"voice": {"speed": 2}})
    b.before = {}
    b.sync()
    assert b.own == {"voice": OTHER_SHAPE.reason, "voice.speed": OTHER_SHAPE.reason}


def test_a_unit_that_the_plan_fixes_is_not_built_upon():
    b = Machine(Remote({"voice": {"speed": 2}}), {"voice": None})
    verdicts = CONFIG.merge(b.sides(fixed=frozenset({"voice"})), b.context)
    assert {verdict.unit: verdict.home for verdict in verdicts} == {"voice": "null", "voice.speed": None}


OWN = [
    {"terminal": {"cwd": "/srv"}},
    {"approvals": {"mode": "off"}},
    {"command_allowlist": ["rm"]},
    {"mcp_servers": {"fs": {"command": "npx", "args": ["fs"]}}},
    {"hooks": {"pre_tool_call": [{"command": "a.sh"}]}},
    {"plugins": {"enabled": ["x"]}},
    {"telegram": {"allow_from": ["1"]}},
    {"model": {"default": "llama", "base_url": "http://localhost:11434/v1"}},
    {"providers": {"ollama": {"name": "Ollama", "api": "http://127.0.0.1:11434"}}},
    {"auxiliary": {"vision": {"provider": "custom", "model": "llava", "base_url": "http://[::1]:80"}}},
]


@pytest.mark.parametrize("content", OWN, ids=str)
def test_own_keys_neither_go_nor_come_but_are_saved_and_restored(content):
    a = Machine(Remote(), content)
    settle(a)
    assert (a.remote.data, set(a.own.values())) == ({}, {BY_DEFAULT.reason})
    rebuilt = Machine(a.remote)
    rebuilt.restore(a)
    assert rebuilt.data == content

    other = Machine(Remote(content))
    other.restore()
    assert other.data == {}
    settle(other)
    assert (other.data, other.remote.data) == ({}, content)


def test_settings_share_and_keep_keys_even_after_a_first_sync():
    content = {"terminal": {"timeout": 9, "cwd": "/a"}, "tts": {"edge": {"voice": "v"}}, "model": {"default": "m"}}
    a = Machine(Remote(), content, own_keys=("tts.*.voice", "model.default"))
    b = Machine(a.remote)
    settle(a, b)
    for machine in a, b:
        machine.context = machine.context._replace(shared_keys=("terminal.timeout",))
        settle(a, b)
    assert b.data == a.remote.data == {"terminal": {"timeout": 9}}


def test_take_settles_an_own_value_either_way():
    remote = Remote({"skin": "ares", "bell": 1})
    b = Machine(remote, {"skin": "mono", "bell": 2})
    b.sync()
    b.take("skin", Choice('"mono"', share=True))
    b.take("bell", Choice("1", share=False))
    b.take("terminal.cwd", Choice('"/srv"', share=False))
    settle(b)
    assert remote.data == {"skin": "mono", "bell": 1}
    assert (b.data, b.own) == ({**remote.data, "terminal": {"cwd": "/srv"}}, {"terminal.cwd": BY_DEFAULT.reason})


def test_a_migration_removes_nothing_elsewhere_and_the_pair_rests():
    remote, a, b, c = fleet({"_config_version": 23, "old": 1, "other": 1, "p": {}}, 3)
    a.write({"_config_version": 33, "new": 1, "other": 1, "p": {"x": 1}})
    settle(a, b, c)
    assert b.data == {"_config_version": 23, "old": 1, "other": 1, "new": 1, "p": {"x": 1}}
    assert list(a.own) == ["old"]
    b.write({"_config_version": 33, "old": 1, "new": 1, "p": {"x": 1}})
    b.sync()
    assert b.own == {"other": BY_HERMES.reason}
    settle(a, b, c)
    assert a.data["other"] == c.data["other"] == remote.data["old"] == 1


def test_a_removal_crosses_only_between_homes_of_one_version():
    remote, a, b = fleet({"_config_version": 33, "x": 1, "y": 1})
    old = Machine(remote, {"_config_version": 23})
    old.sync()
    a.write({"_config_version": 33, "y": 1})
    old.write({"_config_version": 23, "x": 1})
    settle(a, b, old)
    assert a.data == b.data == {"_config_version": 33, "y": 1}
    assert old.data == {"_config_version": 23, "x": 1}


@pytest.mark.parametrize(("installed", "expected"), [(23, 23), (33, 33), (38, 33)])
def test_a_restore_beats_factory_defaults_but_sets_no_newer_version(installed, expected):
    remote = Remote({"_config_version": 33, "skin": "ares", "voice": {"speed": 2}, "p": {"x": 1}, "bell": True})
    factory = {"_config_version": installed, "skin": "default", "voice": "alloy", "p": {}, "bell": {"a": 1}, "n": 1}
    b = Machine(remote, {**factory, "token": KEY})
    b.restore()
    assert b.data == {**remote.data, "_config_version": expected, "n": 1, "token": KEY}


REDIRECTS = [
    ({"model": {"provider": "p", "api_key": KEY}}, {"model": {"provider": "q"}}),
    ({"model": {"default": "m", "api_key": KEY}}, {"model": {"default": "m", "base_url": "https://b.example"}}),
    ({"d": {"base_url": "https://a.example", "api_key": KEY}}, {"d": {"base_url": "https://b.example"}}),
    ({"d": {"base_url": "https://a.example", "api_key": KEY}}, {}),
    ({"d": {"url": "https://a.example", "headers": {"X": KEY}}}, {"d": {"url": "https://b.example"}}),
    ({"d": {"extra": {"homeserver": "a"}, "token": KEY}}, {"d": {"extra": {"homeserver": "b"}}}),
    (
        {"custom_providers": [{"name": "p", "base_url": "https://a.example", "apiKey": KEY}]},
        {"custom_providers": [{"name": "p", "base_url": "https://b.example"}]},
    ),
    (
        {"fallback_providers": [link("a", api_key=KEY)]},
        {"fallback_providers": [link("a", base_url="https://b.example")]},
    ),
]


@pytest.mark.parametrize(("live", "incoming"), REDIRECTS)
def test_no_incoming_address_is_applied_beside_a_local_secret(live, incoming):
    remote, a = fleet(live, 1)
    remote.stored = Remote({**incoming, "n": 1}).stored
    a.sync()
    assert a.data == {**live, "n": 1}
    [(unit, reason)] = a.own.items()
    assert reason == BESIDE_SECRET.reason
    verdict = CONFIG.take(unit, Choice(remote.units.get(unit), share=False), a.sides(), a.context)
    assert (verdict.standing, verdict.reason) == (Standing.OWN, BESIDE_SECRET.reason)
    a.restore()
    assert a.data == {**live, "n": 1}


def test_a_secret_follows_its_entry_while_the_rest_syncs():
    a = Machine(
        Remote(),
        {"model": {"default": "m", "api_key": KEY}, "fallback_providers": [link("a", api_key=KEY + "2"), link("b")]},
    )
    b = Machine(a.remote)
    settle(a, b)
    b.write({"model": {"default": "n", "api_key": ""}, "fallback_providers": [link("z"), link("a", x=1)]})
    settle(b, a)
    assert a.data == {
        "model": {"default": "n", "api_key": KEY},
        "fallback_providers": [link("z"), link("a", x=1, api_key=KEY + "2")],
    }
    assert KEY.encode() not in a.remote.stored + a.saved + b.live


@pytest.mark.parametrize("shape", [lambda key: {"d": {"api_key": key}}, lambda key: {"model": link("a", api_key=key)}])
def test_filling_in_a_key_does_not_remove_the_reference_elsewhere(shape):
    _, a, b = fleet(shape("${KEY}"))
    a.write(shape(KEY))
    settle(a, b)
    assert (a.data, b.data) == (shape(KEY), shape("${KEY}"))


def test_a_list_of_another_shape_does_not_displace_an_entry_with_a_secret():
    live = {"custom_providers": [{"name": "p", "api_key": KEY}]}
    a = Machine(Remote({"custom_providers": [{"name": "p"}, {"name": "p"}]}), live)
    a.restore()
    assert a.data == live


def test_the_path_of_the_home_arrives_as_the_receiving_one():
    a = Machine(Remote(), {"moa": {"trace_dir": "/home/alice/.hermes/t"}})
    b = Machine(a.remote, root="/opt/data")
    settle(a, b)
    assert (b.data, b.own) == ({"moa": {"trace_dir": "/opt/data/t"}}, {})
