"""Entries that are true of one machine: pointed out at a join, and marked with `resolve --own`."""

import pytest

from replicator.steering import own
from replicator.strategies.memory.one_machine import is_about_one_machine
from support.fleet import MEMORY
from support.hints import hint, hints, paste

MAC, DEBIAN, TEA = "This machine is a MacBook", "This machine is Debian", "Drinks green tea"


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.memory = [MAC, TEA]
    assert not a.sync()["notices"]
    return a


def test_a_join_points_out_likely_entries_once_and_the_command_settles_them(fleet, a):
    b = fleet.join("b")
    b.memory = [DEBIAN]
    joined = b.run("sync")
    assert len([line for line in hints(joined) if "--own" in line]) == 2 and TEA not in joined.out
    assert "--own" not in b.run("sync").out + b.run("sync").out + a.run("sync").out
    paste(hint(joined, "--own"))
    a.run("resolve", f"{MEMORY}#this machine is a mac", "--own")
    fleet.settle(a, b)
    assert (a.memory, b.memory) == ([f"[local] {MAC}", TEA], [f"[local] {DEBIAN}", TEA])
    assert (fleet.show(MEMORY), fleet.show(f"instances/a/{MEMORY}")) == (TEA, f"[local] {MAC}")


def test_it_works_before_the_first_sync_and_twice(fleet, a):
    b = fleet.join("b")
    b.memory = [MAC]
    b.run("resolve", f"{MEMORY}#{MAC}", "--own")
    b.run("resolve", f"{MEMORY}#[local]", "--own")
    fleet.settle(a, b)
    assert (a.memory, b.memory) == ([TEA], [f"[local] {MAC}", TEA])


def test_a_dry_run_changes_nothing(fleet, a):
    before = a.files(), fleet.tip
    said = a.run("resolve", f"{MEMORY}#This", "--own", "--dry-run", "--json").json
    assert [each["label"] for each in said["resolved"]] == [MAC] and (a.files(), fleet.tip) == before


def test_a_run_that_stops_before_it_sends_is_finished_by_the_next_sync(fleet, a, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(own, "_send", killed)
    a.run("resolve", f"{MEMORY}#This", "--own", expect=None)
    a.sync()
    assert (a.memory, fleet.show(MEMORY)) == ([f"[local] {MAC}", TEA], TEA)


def test_undo_takes_the_mark_back(a):
    a.run("resolve", f"{MEMORY}#This", "--own")
    a.run("undo")
    assert sorted(a.memory) == [TEA, MAC]


def test_refusals_change_nothing(fleet, a):
    b = fleet.join("b")
    a.write("config.yaml", "memory:\n  memory_char_limit: 48\n")
    before = a.files(), fleet.tip
    for home, address, said in (
        (a, f"{MEMORY}#This", "config set memory.memory_char_limit 65"),
        (a, f"{MEMORY}#Nothing", "no memory entry"),
        (a, MEMORY, "no memory entry"),
        (b, f"{MEMORY}#This", "on the machine that it is about"),
    ):
        assert said in home.run("resolve", address, "--own", expect=1).err
    a.run("resolve", "--all", "--own", expect=2)
    assert (a.files(), fleet.tip) == before


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("Docker is not installed on this server", True),
        ("Host: Ubuntu 24.04, 8 GB", True),
        ("Hermes runs on a Raspberry Pi 5", True),
        ("本机没有显卡", True),
        ("The user's blog runs on Ubuntu", False),
        ("This project uses pytest", False),
        ("用户喜欢喝绿茶", False),
    ],
)
def test_which_entries_seem_to_be_about_one_machine(entry, expected):
    assert is_about_one_machine(entry) is expected
