import pytest

from replicator.strategies.model import Context
from replicator.strategies.text.merge import Clash, merge_text

BASE = "café\ntwo\nthree\nfour\n"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no final newline": lambda text: text.rstrip().encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "cp1252": lambda text: text.encode("cp1252"),
}
as_saved = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


def merge(base, local, remote, path="notes.txt"):
    sides = (side.encode() if isinstance(side, str) else side for side in (base, local, remote))
    return merge_text(path, *sides, Context())


@as_saved
def test_the_way_a_file_is_saved_conflicts_with_nothing(save):
    edit = BASE.replace("café", "thé").replace("four", "4")
    assert merge(BASE, save(BASE), edit) in (save(edit), edit.encode())
    assert merge(BASE, edit, save(BASE)) in (save(edit), edit.encode())


@as_saved
def test_with_no_base_the_same_text_comes_to_rest_on_the_remotes_bytes(save):
    assert merge(None, BASE, save(BASE)) == save(BASE)
    assert merge(None, save(BASE), BASE) == BASE.encode()


@as_saved
def test_a_merged_file_is_saved_as_it_was(save):
    local, remote = BASE.replace("two", "2"), BASE + "five\n"
    assert merge(save(BASE), save(local), save(remote)) == save(local + "five\n")


def test_a_side_that_edits_and_converts_gets_both():
    assert merge("a\nb\nc\n", "A\r\nb\r\nc\r\n", "a\nb\nC") == b"A\r\nb\r\nC"


def test_markdown_appends_are_not_glued_to_a_last_line_without_a_newline():
    assert merge("# Notes", "# Notes\n- b", "# Notes\n- a", "skills/x/NOTES.MD") == b"# Notes\n- a\n- b"


@pytest.mark.parametrize(
    ("path", "base", "local", "remote", "reason"),
    [
        ("a.md", "x\na\n", "x\nb\n", "x\nc\n", "near line 2"),
        ("a.sh", "a\n", "a\nb\n", "a\nc\n", "near line 2"),
        ("a.md", None, "a\n", "a\nb\n", "no earlier version"),
        ("a.png", b"\0a\n\nb", b"\0A\n\nb", b"\0a\n\nB", "not text"),
        ("a.txt", b"\xff\xfea", b"\xff\xfeb", b"\xff\xfec", "not text"),
        ("a.py", "if x:\n a\n # c\n b\n", "if x:\n # c\n b\n", "if x:\n a\n # c\n", "not valid Python"),
        ("a.json", "[\n\n\n]", "[\n1\n\n\n]", "[\n\n\n2\n]", "not valid JSON"),
        ("a.yaml", "a: &x 1\nb: 2\n", "a: 1\nb: 2\n", "a: &x 1\nb: 2\nc: *x\n", "not valid YAML"),
        ("a.yaml", "a: 1\n", "b: 1\na: 1\n", "a: 1\nb: 2\n", "line 3 repeats a key"),
        ("SKILL.md", "---\na: 1\n---\n", "---\na: 1\nv: 1\n---\n", "---\na: 1\nv: 2\n---\n", "line 4 repeats a key"),
        ("SKILL.md", "---\na:\n---\n", "---\na:\n  - x\n---\n", "---\na:\n  k: v\n---\n", "not valid YAML"),
    ],
)
def test_what_cannot_be_merged_is_a_clash(path, base, local, remote, reason):
    with pytest.raises(Clash, match=reason):
        merge(base, local, remote, path)


def test_a_file_that_never_parsed_still_merges():
    assert merge("{{a}}\n\nb\n", "{{A}}\n\nb\n", "{{a}}\n\nB\n", "template.json") == b"{{A}}\n\nB\n"


def test_a_binary_that_one_side_changed_is_no_clash():
    assert merge(b"\0a", b"\0b", b"\0a") == merge(b"\0a", b"\0a", b"\0b") == merge(None, b"\0b", b"\0b") == b"\0b"
