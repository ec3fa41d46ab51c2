import pytest
from hypothesis import given
from hypothesis import strategies as st

from replicator.strategies.model import Context
from replicator.strategies.text.validity import has_conflict_markers, merge_problem, problem

CONFLICT = f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} main\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
SKILLS = {
    "plain": (b"---\nname: plain\ndescription: Does it\n---\nSteps\n", True),
    "loose": (b"---\nname: loose\ndescription: Use when: asked\n---\nSteps\n", True),
    "windows": (b"\xef\xbb\xbf---\r\nname: windows\r\ndescription: x\r\n---\r\nSteps\r\n", True),
    "bare": (b"# No front matter\nSteps\n", True),
    "latin": (b"---\nname: latin\ndescription: caf\xe9\n---\nSteps\n", False),
    "wide": ("---\nname: wide\ndescription: x\n---\nSteps\n".encode("utf-16"), False),
}


def test_a_skill_has_a_problem_just_when_hermes_cannot_list_it(hermes, tmp_path):
    for name, (data, _) in SKILLS.items():
        (tmp_path / "skills" / name).mkdir(parents=True)
        (tmp_path / "skills" / name / "SKILL.md").write_bytes(data)
    code = "from tools.skills_tool import skills_list; import json; result = json.loads(skills_list())['skills']"
    listed = {skill["name"] for skill in hermes.python(tmp_path, code)}
    accepted = {name for name, (data, _) in SKILLS.items() if not problem(f"skills/{name}/SKILL.md", data, Context())}
    assert listed == accepted == {name for name, (_, good) in SKILLS.items() if good}


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("a.yaml", b"a: !Ref b\n---\nc: !!python/name:x\n"),
        ("a.yml", b""),
        ("a.json", '{"a": 1}'.encode("utf-16")),
        ("a.py", b"# coding: latin-1\nx = 'caf\xe9 \\d'\n"),
        ("a.png", b"\0\n" + CONFLICT.encode()),
        ("git.md", f"Resolve this:\n\n```\n{CONFLICT}```\n".encode()),
        ("a.md", b"Heading\n=======\n>>>>>>> quoted\n<<<<<<< arrows\n"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_these_parse(path, data):
    assert problem(path, data, Context()) is None


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("x/SKILL.md", "---\nname: private\nSteps\n", "no closing ---"),
        ("x/SKILL.md", "---\n[private\n---\n", "not valid YAML"),
        ("x/SKILL.md", f"---\n{ALIASES}---\n", "limits.values"),
        ("a.YAML", "a: 1\nb: private: x\n", "line 2 is not valid YAML"),
        ("a.yaml", "a: *private\n", "line 1 is not valid YAML"),
        ("a.yaml", "- " * 100_000, "limits.depth"),
        ("a.json", '{\n"private"}', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "limits.depth"),
        ("a.py", "x = 1\ndef private(:\n", "line 2 is not valid Python"),
        ("a.py", "# coding: private\n", "not valid Python"),
        ("a.py", "x = 1\0", "not valid Python"),
        ("a.py", "-" * 100_000 + "1", "Python"),
        ("a.py", "1" + "+1" * 100_000, "Python"),
        ("run.sh", f"private\n{CONFLICT}", "line 2 starts a git conflict"),
        ("a.md", f"```\nnever closed\n{CONFLICT}", "line 3 starts a git conflict"),
    ],
    ids=lambda value: value[:24],
)
def test_a_problem_names_the_cause_and_quotes_nothing(path, text, expected):
    found = problem(path, text.encode(), Context())
    assert expected in found
    assert "private" not in found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_conflict_markers_are_found_however_the_file_is_saved(encoding, newline):
    assert has_conflict_markers(CONFLICT.replace("\n", newline).encode(encoding))


@given(
    st.sampled_from(["SKILL.md", "a.yaml", "a.json", "a.py"]),
    st.lists(st.sampled_from([*b'--- : &a *a !t %TAG ? [ ] { } " \\UFFFFFFFF \xff\xfe \0'.split(), b"\n", b" "])),
)
def test_any_bytes_get_an_answer(path, pieces):
    for check in (problem, merge_problem):
        assert isinstance(check(path, b"".join(pieces), Context()), str | None)
