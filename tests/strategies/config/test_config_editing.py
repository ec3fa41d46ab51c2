import codecs

import pytest
import yaml

from replicator.strategies.config import editor
from replicator.strategies.config.strategy import setting_of
from replicator.strategies.model import Unreadable
from support.config import CONFIG, CONTEXT, as_file, units_of
from support.memories import memory_limits

EDITS = {
    "spacing and comments": ("# é😀\na:   1  # one\n\nb: off\n", "# é😀\na:   2  # one\n\nb: off\n"),
    "new keys": ("a:\n    b: 1\n# end\n", "a:\n    b: 1\n    c: 2\nd:\n    e: 3\n# end\n"),
    "last key of a mapping": ("a:\n  # why\n  b: 1\nc: 2\n", "  # why\nc: 2\n"),
    "flush list": ("a:\n- x # 1\n- y\n- z\n", "a:\n- w\n- x # 1\n- z\n"),
    "indented list": ("a:\n  - x\n", "a:\n  - x\n  - w\nb:\n  - z\n"),
    "flow list": ("a: [x,  y, z] # c\n", "a: [x,  y] # c\n"),
    "flow over lines": ("a: [\n  x, # 1\n  y # 2\n]\n", "a: [\n  x, # 1\n  y, z # 2\n]\n"),
    "flow mapping": ("a: {b: 1, c: 010}\n", "a: {c: 010, d: 'x, y'}\n"),
    "JSON": ('{"a": 1,\n "b": "x"}\n', '{"a": 2,\n "b": "x"}\n'),
    "wrapped string": ("a: one\n  two\nb: 'x\n  y'\n", "a: three\nb: 'x\n  y'\n"),
    "block scalar": ("a: |\n  x\n  # y\n\nb: 1\n", "a: z\n\nb: 1\n"),
    "text of several lines": ("a: x # c\n", "a: |- # c\n  x\n  y\n"),
    "null parent": ("a: # c\nb: 1\n", "a: # c\n  x: 1\nb: 1\n"),
    "empty mapping": ("a: {} # c\n", "a: # c\n  x: 1\n"),
    "model as a mapping": ("model: m\n", "model:\n  default: m\n"),
    "model as a string": ("model:\n  default: m\nb: 1\n", "model: m\nb: 1\n"),
    "duplicate keys": ("a: 1\nb: 1\na: 2\nb: 2\n", "a: 1\na: 3\n"),
    "anchor": ("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 2\nb:\n  k: 1\n"),
    "untouched anchor": ("a: &x [1]\nb: *x\nc: 1\n", "a: &x [1]\nb: *x\nc: 2\n"),
    "removed anchor": ("a: &x 1\nb: *x # c\n", "b: 1 # c\n"),
    "merge key": ("a: &x {k: 1, j: 1}\nb:\n  <<: *x\n", "a: &x {k: 1, j: 1}\nb:\n  <<: *x\n  k: 2\n"),
    "removed inherited key": ("a: &x {k: 1, j: 1}\nb:\n  <<: *x\n", "a: &x {k: 1, j: 1}\nb:\n  j: 1\n"),
    "first key of an entry": ("a:\n- x: 1\n  y: 2 # c\n", "a:\n- y: 2 # c\n"),
    "document marks": ("---\na: 1\n...\n", "---\na: 1\nb: 2\n...\n"),
    "comments alone": ("# nothing yet\n", "# nothing yet\na: 1\n"),
    "everything removed": ("# c\na: 1\n", "# c\n{}\n"),
    "odd keys": ("m:\n  gpt-4.1: 1\n  7: 1\n  '7': 1\n", "m:\n  gpt-4.1: 2\n  7: 3\n  '7': 4\n"),
    "tagged keys": ("=: 1\n! a: 1\n!!str 7: 1\n", "=: 2\n! a: 2\n!!str 7: 2\n"),
    "flow root": ("{a: 1}\n# c\n", "b: 1\n# c\n"),
    "explicit key": ("a:\n  ? b\n  : 1\nc: 010\n", "a:\n  ? b\n  : 2\nc: 010\n"),
    "rewritten block": ("a:\n  # c\n  ? b\nd: 010\n", "a:\n  b: 2\n  # c\nd: 010\n"),
    "misread strings": ("a: 1\n", "a: 'off'\nb: '12:30'\nc: '010'\nd: '1e3'\ne: '*x'\n"),
}
SAVED_AS = {
    "plain": str.encode,
    "CRLF with a BOM": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_only_the_changed_lines_change(before, after, save):
    assert CONFIG.embed(units_of(after), save(before), CONTEXT) == save(after)


def test_a_missing_final_newline_stays_missing():
    assert CONFIG.embed(units_of("a: 1\nb: 2"), b"a: 1", CONTEXT) == b"a: 1\nb: 2"


def test_utf16_is_read_and_becomes_utf8_when_it_changes():
    live = "a: é # c\n".encode("utf-16")
    assert CONFIG.embed(units_of(live), live, CONTEXT) == live
    assert CONFIG.embed(units_of("a: ü"), live, CONTEXT) == "a: ü # c\n".encode()


def test_an_edit_that_reads_back_wrong_is_refused(monkeypatch):
    monkeypatch.setattr(editor.Style, "lines", lambda self, value: ["k: off"])
    with pytest.raises(Unreadable, match="cannot be changed safely"):
        CONFIG.embed({"a": '"off"'}, b"a: 1\n", CONTEXT)


@pytest.mark.parametrize(
    "text", ["a: [", "- a", "words", "a: 1\n---\nb: 2", "<<<<<<< x\na: 1\n=======\n", "a: \udcff", "a: 0x" + "f" * 4000]
)
def test_a_broken_file_is_unreadable_and_never_replaced(text):
    data = text.encode(errors="surrogateescape")
    for read in CONFIG.project, CONFIG.parse, lambda *args: CONFIG.embed({"a": "1"}, *args):
        with pytest.raises(Unreadable):
            read(data, CONTEXT)


@pytest.mark.parametrize("live", [b"", codecs.BOM_UTF8, b"# only this\n"])
def test_a_file_that_says_nothing_counts_as_absent(live):
    assert CONFIG.project(live, CONTEXT) is None


def test_the_repo_keeps_its_own_comments_and_gets_none_from_a_home():
    stored = CONFIG.render(units_of("a: 2 # private\n"), b"# by hand\na: 1\n", CONTEXT)
    assert stored == b"# by hand\na: 2\n"


def test_each_place_has_its_own_name():
    live = "a: {b: 1}\na.b: 2\nn: {7: 3, '7': 4, 1.5: 5, true: 6}\ncustom_providers: [{name: My box}, {name: work}]"
    names = 'a.b|"a.b"|n.7|n."7"|n.(1.5)|n.true|custom_providers["My box"]|custom_providers[work]'
    assert list(units_of(live)) == names.split("|")


@pytest.mark.parametrize(("outer", "expected"), [("{}", {"b": 1}), ("null", {"b": 1}), ("2", 2)])
def test_a_new_value_replaces_a_mapping_but_a_blank_does_not(outer, expected):
    assert yaml.safe_load(CONFIG.embed({"a.b": "1", "a": outer}, b"a: {b: 1}", CONTEXT)) == {"a": expected}


def test_values_read_as_a_person_would_write_them():
    units = units_of({"a": "mono", "b": "8", "c": 8, "d": "", "e": ["x"]})
    assert [CONFIG.readable(value) for value in units.values()] == ["mono", '"8"', "8", '""', '["x"]']
    assert CONFIG.fields("e", units["e"]) == {"e": ["x"]}


def test_lookups_reach_above_and_inside_units():
    units = units_of(as_file("model: {default: m}\nmemory: {memory_char_limit: 5000, user_char_limit: lots}"))
    assert memory_limits(units) == {"MEMORY.md": 5000, "USER.md": 1375}
    assert memory_limits({}) == {"MEMORY.md": 2200, "USER.md": 1375}
    assert setting_of(units, "model", "default") == "m"
    assert setting_of(units, "memory")["user_char_limit"] == "lots"
    assert setting_of(units, "model", "default", "x") is setting_of(units, "nothing") is None
