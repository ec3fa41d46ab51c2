import re

import pytest

from replicator.strategies.memory.entries import name_of, usage
from replicator.strategies.model import Choice, Context, Mode, Standing, Unreadable
from replicator.strategies.sides import Sides
from support.memories import MEMORY, Machine, fleet, units
from support.tokens import fake_token

VIM, TEA, CAT = "Uses vim", "Drinks green tea", "Has a cat called Miso"
LONG_VIM = "Uses vim with a dark theme and relative line numbers"
NOTES = "# Notes\n- editor: vim\n\n# Work\n- team: storage"


def sync(*machines):
    for machine in machines:
        machine.run()


@pytest.mark.parametrize(
    "data",
    [
        "a\n§\nb § c\nd".encode(),
        "a\r\n§\r\nb § c\r\nd\r\n".encode("utf-8-sig"),
        "a\r\n§\r\nb § c\r\nd\r\n".encode("utf-16"),
        "§\na\n\n§ \n\nb § c\nd\n§\n§\na\n§".encode(),
        "a\n§\n\ufeffb § c\nd".encode(),
    ],
)
def test_a_file_as_people_save_it_is_rewritten_in_canonical_form(data):
    found = MEMORY.project(data, Context()).units
    assert MEMORY.embed(found, data, Context()) == "a\n§\nb § c\nd".encode()
    assert usage(found) == 11


@pytest.mark.parametrize("data", [b"caf\xe9", b"<" * 7 + b" a\n=======\n" + b">" * 7 + b" b"])
@pytest.mark.parametrize("indent", [b"", b" "])
def test_invalid_text_and_conflict_markers_are_unreadable(indent, data):
    with pytest.raises(Unreadable, match="line 1"):
        MEMORY.parse(indent + data, Context())


def test_a_label_is_one_short_line_without_a_secret():
    token = fake_token()
    assert MEMORY.label("", "a\n\x1bb") == "a b"
    label = MEMORY.label("", f"The deploy key of the office is {token} " + "and so on " * 9)
    assert len(label) <= 48
    assert token[:8] not in label


def test_additions_are_kept_once_and_removals_stick():
    remote, a, b = fleet([VIM, TEA], 2200, 2200)
    a.entries = [VIM, CAT, "From a"]
    b.entries += ["From b", CAT]
    sync(a, b, a)
    assert a.entries == remote.entries == [VIM, CAT, "From a", "From b"]
    assert b.entries == [VIM, "From b", CAT, "From a"]


def test_spacing_and_unicode_form_neither_conflict_nor_travel():
    remote, a, b = fleet([], 2200, 2200)
    a.entries, b.entries = ["Likes café"], ["Likes  cafe\u0301"]
    sync(a, b, a, b)
    assert (a.entries, b.entries, remote.entries) == (["Likes café"], ["Likes  cafe\u0301"], ["Likes café"])
    assert not b.before
    assert len({name_of(text) for text in ("a\nb", "A\nb", "a\n  b", "a b")}) == 4


@pytest.mark.parametrize("new", ["Uses neovim", "编辑器已换"])
def test_a_rewording_keeps_its_place(new):
    remote, a, b = fleet([TEA, VIM, CAT], 2200, 2200)
    a.reword(VIM, new)
    sync(a, b)
    assert b.entries == remote.entries == [TEA, new, CAT]


@pytest.mark.parametrize(
    ("others", "old", "one", "other"),
    [([], VIM, "Uses neovim", "Uses emacs"), ([TEA], "a\nb\nc", "A\nb\nc", "a\nb\nC")],
)
def test_two_rewordings_both_stay(others, old, one, other):
    _, a, b = fleet([*others, old], 2200, 2200)
    a.reword(old, one)
    b.reword(old, other)
    sync(a, b, a)
    assert set(a.entries) == set(b.entries) == {*others, one, other}


def test_what_does_not_fit_waits_and_the_named_limit_lets_it_in():
    remote, a, b = fleet([VIM], 2200, 34)
    a.entries += [CAT, TEA]
    a.run()
    reasons = [verdict.reason for verdict in b.run() if verdict.standing is Standing.WAITING]
    assert (b.entries, b.having(Standing.WAITING), remote.entries) == ([VIM, TEA], [CAT], [VIM, CAT, TEA])
    enough = int(re.search(r"a limit of (\d+)", reasons[0])[1])
    b.limit = enough - 1
    b.run()
    assert CAT not in b.entries
    b.limit = enough
    b.run()
    assert b.entries == [VIM, TEA, CAT]


def test_room_that_the_agent_frees_stays_its_own():
    _, a, b = fleet(["a" * 50, "b" * 20, "c" * 20], 2200, 100)
    a.entries.append("w" * 10)
    sync(a, b)
    b.entries.remove("b" * 20)
    b.run()
    assert b.having(Standing.WAITING) == ["w" * 10]
    b.entries.remove("c" * 20)
    b.run()
    assert b.entries == ["a" * 50, "w" * 10]


def test_a_rewording_enters_before_an_addition():
    _, a, b = fleet([VIM], 2200, len(LONG_VIM))
    a.entries = [TEA, LONG_VIM]
    sync(a, b)
    assert b.entries == [LONG_VIM]


@pytest.mark.parametrize("new", [LONG_VIM, "编" * 50])
@pytest.mark.parametrize("first", [Mode.SYNC, Mode.PULL, Mode.ADD, Mode.RESTORE])
def test_an_old_wording_stays_in_the_home_alone_until_the_new_one_fits(new, first):
    remote, a, b = fleet([TEA, VIM, CAT], 2200, 60)
    a.reword(VIM, new)
    a.run()
    b.run(first)
    b.run()
    assert (b.entries, remote.entries) == ([TEA, VIM, CAT], [TEA, new, CAT])
    b.entries.remove(CAT)
    b.run()
    b = b.rebuilt()
    for mode in (Mode.PUSH, Mode.SYNC):
        b.run(mode)
        assert (set(b.entries), remote.entries) == ({TEA, VIM}, [TEA, new])
    b.limit = 200
    b.run()
    assert (set(b.entries), b.before) == ({TEA, new}, {})


def test_an_old_wording_goes_when_the_fleet_removes_the_new_one():
    _, a, b = fleet([TEA, VIM], 2200, 30)
    a.entries = [TEA, LONG_VIM, CAT]
    sync(a, b)
    a.entries.remove(LONG_VIM)
    sync(a, b)
    assert b.entries == [TEA]


def test_an_unrelated_addition_that_waits_does_not_delay_a_removal():
    _, a, b = fleet([TEA, VIM], 2200, 30)
    a.entries = [TEA, CAT]
    sync(a, b)
    assert b.entries == [TEA]


def test_a_home_over_its_limit_loses_nothing_and_still_takes_a_shorter_wording():
    _, a, b = fleet([LONG_VIM, TEA, CAT], 2200, 30)
    a.entries = [VIM, TEA, CAT, "New"]
    sync(a, b)
    assert b.entries == [VIM, TEA, CAT]


@pytest.mark.parametrize(("limit", "taken"), [(52, [VIM, TEA, CAT]), (34, [VIM, TEA]), (27, [VIM])])
def test_a_fresh_home_takes_all_if_all_fits_and_else_keeps_room(limit, taken):
    remote, _ = fleet([VIM, TEA, CAT], 2200)
    new = Machine(remote, limit)
    sync(new, new)
    assert (new.entries, remote.entries) == (taken, [VIM, TEA, CAT])


@pytest.mark.parametrize(("limit", "each", "free"), [(2200, 13, 440), (2200, 10, 440), (1375, 6, 275), (9000, 50, 500)])
def test_a_meeting_leaves_both_agents_room_to_learn(limit, each, free):
    _, a, b = fleet([], limit, limit)
    a.entries, b.entries = ([f"{name}{number} ".ljust(100, name) for number in range(each)] for name in "ab")
    sync(a, b, a, b)
    for machine in (a, b):
        assert free <= limit - len("\n§\n".join(machine.entries)) < free + 103


def test_a_condensed_memory_arrives_whole_in_a_home_that_is_nearly_full():
    _, a, b = fleet(["a" * 30, "b" * 30, "c" * 30], 100, 100)
    a.entries = ["a" * 30, "b" * 30, "x" * 12, "y" * 12]
    sync(a, b)
    assert b.entries == a.entries


def test_each_entry_that_waits_has_its_own_reason():
    _, a, b = fleet(["a" * 70], 2200, 100)
    a.entries += ["b" * 10, "c" * 30, "d" * 101]
    a.run()
    assert [verdict.reason.partition(";")[0] for verdict in b.run() if verdict.standing is Standing.WAITING] == [
        "the last 20 characters are kept for the agent to learn (70 of 100 characters used)",
        "no room for it (70 of 100 characters used)",
        "it alone is over the limit of 100 characters",
    ]


@pytest.mark.parametrize("then", [[VIM, CAT], [VIM], [VIM, "The cat is Tofu"]])
def test_a_waiting_entry_that_the_agent_copies_is_the_same_entry(then):
    remote, a, b = fleet([VIM], 2200, 34)
    a.entries.append(CAT)
    sync(a, b)
    assert b.having(Standing.WAITING) == [CAT]
    b.entries.append(CAT)
    a.entries = list(then)
    sync(a, b, a)
    assert a.entries == b.entries == remote.entries == then


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize(
    ("old", "short", "full"),
    [
        ("Uses vim.", "Uses neovim.", "Uses neovim. Plugins come from lazy."),
        ("Uses vim", "Uses neovim", "Uses neovim, with few plugins"),
        ("部署在周五。", "部署在周五。先备份。", "部署在周五。先备份。再通知小王。"),
    ],
)
def test_of_two_rewordings_one_that_says_all_of_the_other_stays_alone(old, short, full, order, crash):
    remote, a, b = fleet([TEA, old, CAT], 2200, 2200)
    for machine, new in zip((a, b), (short, full)[::order], strict=True):
        machine.reword(old, new)
    a.run()
    b.run(crash=crash)
    sync(b, a)
    assert a.entries == b.entries == remote.entries == [TEA, full, CAT]


@pytest.mark.parametrize(
    ("old", "one", "other"),
    [
        ("Deploys on Friday", "Deploys on Monday", "Never Deploys on Monday"),
        ("Port is 80", "Port is 81", "Port is 8100"),
        ("Runs 3.10", "Runs 3", "Runs 3.12"),
        ("Has a dog. Has a boat.", "Has a dog.", "Has a dog. Has a boat. Has a car."),
        ("Host one. Port 80.", "Host one. Port 81.", "Host two. Port 81. Fast."),
    ],
)
def test_a_wording_that_says_anything_else_stays_too(old, one, other):
    _, a, b = fleet([TEA, old, CAT], 2200, 2200)
    a.reword(old, one)
    b.reword(old, other)
    sync(a, b, a)
    assert set(a.entries) == set(b.entries) == {TEA, CAT, one, other}


def test_a_covered_wording_stays_in_its_home_while_the_fuller_one_waits():
    remote, a, b = fleet([TEA, VIM], 2200, 40)
    a.reword(VIM, "Uses neovim. Plugins come from lazy.")
    b.reword(VIM, "Uses neovim")
    sync(a, b, b)
    assert (b.entries, remote.entries) == ([TEA, "Uses neovim"], a.entries)


def test_a_push_does_not_start_the_wait():
    _, a, b = fleet([VIM, CAT], 2200, 32)
    a.entries.append(TEA)
    a.run()
    b.run(Mode.PUSH)
    assert not b.before
    a.entries.remove(CAT)
    sync(a, b)
    assert b.entries == [VIM, TEA]


def test_adding_only_counts_on_no_removal():
    _, a, b = fleet([VIM, CAT], 2200, 32)
    a.entries = [VIM, TEA]
    a.run()
    b.run(Mode.ADD)
    assert b.entries == [VIM, CAT]


def test_a_held_addition_takes_room_and_holds_the_removals():
    remote, a, b = fleet([VIM, TEA], 2200, 72)
    a.entries.append(CAT)
    a.run()
    b.reword(VIM, LONG_VIM)
    b.run(fixed=[LONG_VIM])
    assert (b.entries, remote.entries) == ([LONG_VIM, TEA], [VIM, TEA, CAT])
    b.run()
    assert remote.entries == [LONG_VIM, TEA, CAT]


def test_an_undone_entry_holds_no_removal():
    remote, a = fleet([TEA, CAT], 2200)
    a.entries, a.before = [VIM, TEA], {name_of(VIM): Standing.UNDONE}
    a.run(fixed=[VIM])
    assert (a.entries, remote.entries) == ([VIM, TEA], [TEA])


def test_local_entries_neither_leave_nor_come_in():
    remote, a = fleet([VIM], 2200)
    remote.units |= units("[local] Committed by hand")
    a.entries.append("[local] Has a GPU")
    sync(a, a)
    assert a.entries == a.rebuilt().entries == [VIM, "[local] Has a GPU"]
    assert remote.entries == [VIM, "[local] Committed by hand"]


def test_a_restored_machine_is_itself_again():
    _, a, b = fleet([], 2200, 46)
    a.entries, b.entries = [CAT], ["[local] Has a GPU", TEA]
    sync(a, b)
    again = b.rebuilt()
    assert (set(again.entries), again.having(Standing.WAITING)) == (set(b.entries), [CAT])


def test_an_entry_that_a_restore_has_no_room_for_is_not_read_as_removed():
    remote, a = fleet([VIM, TEA], 32)
    a.entries = [VIM, CAT]
    a.run(Mode.RESTORE)
    sync(a, a)
    assert (a.entries, remote.entries) == ([VIM, CAT], [VIM, TEA, CAT])


@pytest.mark.parametrize(
    ("entry", "share", "expected"),
    [
        (TEA, True, (TEA, TEA, Standing.AGREED)),
        (TEA, False, (TEA, None, Standing.OWN)),
        ("[local] x", True, ("[local] x", None, Standing.OWN)),
        (CAT, True, (None, CAT, Standing.WAITING)),
    ],
)
def test_a_chosen_entry_respects_the_limit_and_the_choice_sticks(entry, share, expected):
    unit, context = name_of(entry), Context(char_limit=27)
    verdict = MEMORY.take(unit, Choice(entry, share), Sides({}, units(VIM), {}), context)
    assert verdict[1:4] == expected
    home, shared = (units(VIM, *filter(None, [value])) for value in verdict[1:3])
    assert verdict[:4] in [
        later[:4] for later in MEMORY.merge(Sides({}, home, shared, {unit: verdict.standing}), context)
    ]


def both_edited(limit=2200):
    remote, a, b = fleet([NOTES], 2200, limit)
    a.entries, b.entries = [NOTES + "\n- desk: 4"], [NOTES.replace("vim", "helix")]
    a.run()
    return remote, a, b, b.entries[0] + "\n- desk: 4"


@pytest.mark.parametrize(
    "first", [{}, {"crash": True}, {"mode": Mode.PUSH}, {"mode": Mode.PULL}, {"mode": Mode.ADD}], ids=str
)
def test_free_form_text_merges_by_line_however_the_first_run_goes(first):
    remote, a, b, merged = both_edited()
    b.run(**first)
    assert len(b.entries) == 1
    sync(b, a)
    assert a.entries == b.entries == remote.entries == [merged]


def test_pulls_keep_an_unsent_edit_and_revive_no_line():
    remote, a, b, merged = both_edited()
    b.run(Mode.PULL)
    assert (b.entries, remote.entries) == ([merged], a.entries)
    a.entries = [NOTES]
    a.run()
    b.run(Mode.PULL)
    sync(b, a)
    assert a.entries == b.entries == [NOTES.replace("vim", "helix")]


def test_free_form_text_merges_beside_entries_that_hermes_added():
    _, a, b, merged = both_edited()
    b.entries.append(TEA)
    sync(b, a)
    assert a.entries == b.entries == [merged, TEA]


@pytest.mark.parametrize("first", [Mode.SYNC, Mode.PULL])
def test_merged_text_over_the_limit_waits_and_later_edits_still_merge(first):
    remote, a, b, merged = both_edited(limit=len(NOTES) + 5)
    mine = list(b.entries)
    b.run(first)
    sync(b, b)
    assert (b.entries, remote.entries) == (mine, [merged])
    b.entries = [mine[0].replace("Notes", "Tools")]
    sync(b, a)
    assert a.entries == [merged.replace("Notes", "Tools")]


def test_a_held_edit_of_free_form_text_is_merged_once_it_is_released():
    remote, a, b, merged = both_edited()
    mine = list(b.entries)
    for held in (mine, [merged]):
        b.run(fixed=held)
        assert (b.entries, remote.entries) == (mine, a.entries)
    b.run()
    assert b.entries == remote.entries == [merged]


def test_hermes_adds_replaces_and_removes_in_a_merged_file(any_hermes, tmp_path):
    _, a, b = fleet([VIM, "Two lines\nwith § and 日本語 🍵"], 9000, 2200)
    a.entries += [TEA, "x" * 2201]
    b.entries = list(MEMORY.parse(f"§\r\n{CAT}\r\n\r\n§\r\n".encode("utf-8-sig"), Context()).values()) + b.entries
    sync(a, b)
    (tmp_path / "memories").mkdir()
    file = tmp_path / "memories" / "MEMORY.md"
    file.write_bytes(MEMORY.embed(units(*b.entries), None, Context()))
    code = """
        from tools.memory_tool import MemoryStore
        store = MemoryStore()
        store.load_from_disk()
        result = [list(store.memory_entries), store._char_count("memory")]
        done = store.remove("memory", "Miso"), store.replace("memory", "vim", "Uses ed"), store.add("memory", "New")
        result.append([reply["success"] for reply in done])
    """
    assert any_hermes.python(tmp_path, code) == [b.entries, usage(units(*b.entries)), [True] * 3]
    assert list(MEMORY.parse(file.read_bytes(), Context()).values()) == ["Uses ed", b.entries[2], TEA, "New"]
    assert not list(file.parent.glob("*.bak*"))
