"""What must hold for any bytes given to a parser of ours. `Unreadable` is the one way in which it may refuse them.

An input is split at the byte 0xFF, which UTF-8 never uses, into the files that a target needs.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from replicator.strategies.model import Context, Unreadable
from replicator.strategies.prose.block import BEGIN, END, find_block, with_block, without_block
from replicator.strategies.registry import strategy_named
from replicator.strategies.sides import Sides, carried_out
from replicator.strategies.text.merge import Clash, merge_text
from replicator.strategies.text.validity import problem

CONTEXT = Context(instance="a", root="/srv/agent", now="2026-01-01T00:00:00+00:00", char_limit=120, max_nodes=2000)


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[str]
    """Files that are combined in threes to start from."""
    words: list[str]
    """Pieces of syntax for the fuzzer to insert."""


def three(data):
    return [*data.split(b"\xff", 2), b"", b""][:3]


def merging(name):
    """Merge three files as a sync does. What is written must read back as exactly what was decided."""
    strategy = strategy_named(name)

    def units_of(live):
        projection = strategy.project(live, CONTEXT)
        return dict(projection.units) if projection else {}

    def check(data):
        base, live, stored = three(data)
        try:
            sides = Sides(strategy.parse(base, CONTEXT), units_of(live), strategy.parse(stored, CONTEXT))
            verdicts = strategy.merge(sides, CONTEXT)
            home = carried_out(sides.local, [(verdict, verdict.home) for verdict in verdicts])
            shared = carried_out(sides.remote, [(verdict, verdict.shared) for verdict in verdicts])
            written, sent = strategy.embed(home, live, CONTEXT), strategy.render(shared, stored, CONTEXT)
        except Unreadable:
            return
        assert units_of(written) == home
        assert strategy.parse(sent, CONTEXT) == shared

    return check


def config_editing(data):
    """A file is edited to hold any other file's keys, and an edit that changes nothing keeps every byte."""
    strategy, (live, other, _) = strategy_named("config"), three(data)
    try:
        old, wanted = strategy.project(live, CONTEXT), strategy.project(other, CONTEXT)
        if old is None or wanted is None or old.secrets or wanted.secrets:
            return
        written = strategy.embed(wanted.units, live, CONTEXT)
    except Unreadable:
        return
    assert strategy.parse(written, CONTEXT) == wanted.units
    assert strategy.embed(old.units, live, CONTEXT) == live


def digest_block(data):
    """Whatever a digest says, writing it leaves one block and the user's text as it was."""
    text, *bodies = (part.decode(errors="replace") for part in three(data))
    try:
        own = without_block(text)
        find_block(own)
    except Unreadable:
        return
    for body in bodies:
        text = with_block(text, body)
        assert find_block(text) and without_block(text) == own
        assert with_block(text, body) == text


def line_merge(data):
    """A merge of two files that parse either parses too or is a conflict."""
    base, local, remote = three(data)
    for name in ("SKILL.md", "a.yaml", "a.json", "a.py"):
        if not (problem(name, local, CONTEXT) or problem(name, remote, CONTEXT)):
            with suppress(Clash):
                assert not problem(name, merge_text(name, base, local, remote, CONTEXT), CONTEXT)


_TEXT = ["\r\n", "\ufeff", "\u2028", "\x85", "<<<<<<< a\n", "=======\n", ">>>>>>> b\n", "```\n"]
_YAML = ["&a ", "*a", "<<: ", "? ", "- ", ": ", " # c", "|\n", ">-\n", "---\n", "!!set ", "{}", "[]", "null", ".nan"]
_JSON = ["null", "true", "[]", "{}", "1e999", "NaN", '"\\ud800"', '""', "-1", "0.5"]
_CONFIGS = [
    "# Mine\nmodel:\n  default: small  # cheap\ntoolsets: [web, file]\n",
    "a: &a {b: 1}\nc:\n  <<: *a\n  d: |\n    text\n",
    "custom_providers:\n- name: x\n  base_url: http://localhost\n_config_version: 3\n",
]
_BLOCKS = [f"Rules\n{BEGIN}\nchat\n{END}\nMore\n", "Rules\nOthers\n", ""]
_JOBS = [
    '{"jobs": [{"id": "j", "name": "n", "enabled": true, "schedule": {"kind": "once"}, "repeat": {"times": 2}}]}',
    '[{"id": "j", "prompt": "/srv/agent/x", "replicator": {"owner": "b", "moving_to": "a"}}]',
    '[{"id": "j", "enabled": false, "replicator": {"copy_of": "b", "arrived_as": "0", "everywhere": true}}]',
]
_FACTS = ['{"format": 1}\n{"content": "Tea", "category": "x", "tags": ["a"], "trust": 0.5}\n', '{"content": "Tea"}\n']

TARGETS = {
    "memory": Target(merging("memory"), ["Tea\n§\nUses vim", "Uses vim daily\n§\n[local] x", "# A\n- b\n- c\n"], ["§"]),
    "config-editing": Target(config_editing, _CONFIGS, _YAML),
    "digest-block": Target(digest_block, _BLOCKS, [BEGIN, END, "<!--", "-->", "`", "CROSS-PLATFORM:"]),
    "agents": Target(merging("agents"), _BLOCKS, [BEGIN, END, "`"]),
    "jobs": Target(merging("cron"), _JOBS, _JSON),
    "facts": Target(merging("facts"), _FACTS, _JSON),
    "line-merge": Target(line_merge, ["---\na: 1\n---\nb\n", "a: 1\nb: 2\nc: 3\n", "[\n1,\n2,\n3\n]\n"], _YAML),
}
TARGETS = {name: target._replace(words=target.words + _TEXT) for name, target in TARGETS.items()}
