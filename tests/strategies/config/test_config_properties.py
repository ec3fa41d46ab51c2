import os

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from replicator.strategies.config.values import to_text
from replicator.strategies.model import Standing
from support.config import CONFIG, CONTEXT, Machine, as_file, fleet, settle, units_of
from support.tokens import fake_password

KEY = fake_password()
quick = settings(max_examples=int(os.environ.get("EXAMPLES", 50)))

texts = st.text("ab \n\t:#-'\"[{,.*&!|é\x85", max_size=6) | st.sampled_from(["off", "12:30", "010", "~", "<<", "="])
scalars = st.none() | st.booleans() | st.integers(2, 9) | st.floats() | texts | st.dates() | st.binary(max_size=3)
keys = st.sampled_from(["a", "b", "c", "a.b", "", "7", 7, None, 1.5, "!set", "model"]) | texts
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=8
)
documents = st.dictionaries(keys, anything, max_size=4)


def some(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def one_of(*values):
    return st.sampled_from(values)


small = one_of(1, 2, None, {}, {"x": 1}, {"y": {"z": 1}}, {"y": 2})
route = {
    "base_url": one_of("", "https://a.example", "https://b.example", "http://localhost:1"),
    "api_key": one_of("", "${KEY}", KEY),
    "headers": one_of({}, {"X": KEY}, {"Accept": "a"}),
    "n": small,
}
links = st.fixed_dictionaries({"provider": one_of("p", "q"), "model": one_of("m", "n")}, optional=route)
entries = st.fixed_dictionaries({"name": one_of("p", "q")}, optional=route)
configs = some(
    _config_version=one_of(23, 33),
    a=small,
    browser=small | some(cdp_url=one_of("ws://x"), x=small),
    toolsets=st.lists(one_of("a", "b", "c"), unique=True),
    model=one_of("m") | links,
    delegation=small | links,
    fallback_providers=st.lists(links, max_size=2),
    custom_providers=st.lists(entries, max_size=2),
)


@st.composite
def files(draw):
    """A document in any of PyYAML's layouts, with aliases, comments and either line end."""
    data = draw(documents)
    if data and draw(st.booleans()):
        data["copy"] = next(iter(data.values()))
    layout = {"default_flow_style": one_of(False, None, True), "indent": one_of(2, 4), "width": one_of(10, 80)}
    layout["default_style"] = one_of(None, None, None, "|", '"')
    text = yaml.safe_dump(data, sort_keys=False, **draw(st.fixed_dictionaries(layout)))
    return f"# first\n{text}# last\n".replace("\n", draw(one_of("\n", "\r\n"))).encode()


def loaded(data):
    return to_text(yaml.safe_load(data))


@quick
@given(files())
def test_embed_after_project_keeps_every_value(live):
    units = units_of(live)
    assert CONFIG.embed(units, live, CONTEXT) == live
    assert loaded(CONFIG.embed(units, None, CONTEXT)) == loaded(live)
    assert CONFIG.parse(CONFIG.render(units, None, CONTEXT), CONTEXT) == units
    assert all(len(text.splitlines()) == 1 for unit in units.items() for text in unit)


@quick
@given(files(), documents, st.randoms(use_true_random=False))
def test_any_file_can_be_edited_into_any_other(live, other, random):
    def mutated(value):
        if random.random() < 0.15:
            return random.choice([*other.values(), other])
        if isinstance(value, list):
            return [mutated(item) for item in value + value[:1] if random.random() < 0.8]
        return mutated_mapping(value) if isinstance(value, dict) else value

    def mutated_mapping(value):
        more = other if random.random() < 0.3 else {}
        return {**more, **{key: mutated(item) for key, item in value.items() if random.random() < 0.8}}

    target = mutated_mapping(yaml.safe_load(live))
    result = CONFIG.embed(units_of(target), live, CONTEXT)
    assert loaded(result) == to_text(target)
    assert b"# first" in result and b"# last" in result


@quick
@given(configs, configs, st.randoms(use_true_random=False))
def test_any_mix_of_units_embeds_and_renders_and_no_secret_moves(ours, theirs, random):
    live = as_file(ours)
    mix = {unit: text for side in (ours, theirs) for unit, text in units_of(side).items() if random.random() < 0.7}
    result = CONFIG.embed(mix, live, CONTEXT)
    assert CONFIG.project(result, CONTEXT).secrets == CONFIG.project(live, CONTEXT).secrets
    stored = CONFIG.render(mix, live, CONTEXT)
    assert KEY.encode() not in stored
    assert CONFIG.parse(stored, CONTEXT).items() <= mix.items()


@quick
@given(configs, st.lists(st.tuples(st.integers(0, 2), configs, st.booleans()), max_size=4))
def test_no_edit_is_lost_and_three_homes_come_to_rest(start, steps):
    remote, *machines = fleet(start, 3)
    for index, edit, crash in steps:
        machine = machines[index]
        machine.update(**edit)
        sides = machine.sides()
        for verdict in CONFIG.merge(sides, CONTEXT):
            base, local, theirs = sides.of(verdict.unit)
            if verdict.standing is Standing.AGREED:
                assert verdict.home == verdict.shared
            for value, kept in (local, verdict.home), (theirs, verdict.shared):
                if value not in (base, kept, None, "{}", "[]", "null", '""'):
                    assert kept[0] in "[{" or verdict.unit == "_config_version"
        machine.sync(crash)
        assert machine.sides().secrets == sides.secrets
        assert crash or not machine.sync(), "a second merge changed something"
        assert KEY.encode() not in (remote.stored or b"") + machine.saved
    settle(*machines)
    for machine in machines:
        local = machine.sides().local
        assert all(local.get(unit) == remote.units.get(unit) for unit in {*local, *remote.units} - {*machine.own})


@quick
@given(configs, configs, configs)
def test_a_restore_rebuilds_a_machine_and_fits_any_home(shared, ours, other):
    remote, _ = fleet(shared, 1)
    machine = Machine(remote, ours)
    settle(machine)
    rebuilt = Machine(remote)
    rebuilt.restore(machine)
    assert rebuilt.sides().local == machine.sides().local

    used = Machine(remote, other)
    secrets = used.sides().secrets
    used.restore(machine)
    assert used.sides().secrets == secrets
