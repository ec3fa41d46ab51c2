"""The manual covers the product as it is."""

import re

from replicator.cli.commands import COMMANDS
from replicator.settings.fields import fields_of
from replicator.settings.schema import Settings
from support.command import run
from support.tools import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]


def names(section, prefix=""):
    for name, field in fields_of(section).items():
        if field.is_section:
            yield from names(field.kind, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_the_reference_lists_every_command_and_exactly_the_settings():
    commands, settings = (PROJECT / "docs/commands.md").read_text().split("## Settings")
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
    assert re.findall(r"^\| `([\w.]+)`", settings, re.MULTILINE) == list(names(Settings))


def links(page):
    """Each as the file and the heading that it leads to."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, heading) for file, heading in targets]


def headings(page):
    found = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in found)}


def test_every_link_leads_somewhere_and_the_readme_links_every_page():
    broken = [
        (page.name, file.name, heading)
        for page in PAGES
        for file, heading in links(page)
        if not (file.exists() and heading in headings(file))
    ]
    assert broken == []
    assert {file for file, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_the_readme_shows_what_the_demo_prints():
    (shown,) = re.findall(r"```\n\$ hermes-replicator demo\n(.*?)\.\.\.\n```", PAGES[0].read_text(), re.DOTALL)
    assert run("demo").out.startswith(shown)


def test_the_architecture_names_every_package_and_only_files_that_exist():
    text = (PROJECT / "docs/architecture.md").read_text()
    parts = [path for path in (PROJECT / "replicator").iterdir() if path.name.endswith(".py") or any(path.glob("*.py"))]
    parts = [path for path in parts if not path.name.startswith("_")]
    assert [path.name for path in parts if f"`{path.name}{'/' * path.is_dir()}`" not in text] == []
    named = set(re.findall(r"`([\w/]+/\w+\.py)`", text))
    assert (
        named
        and [name for name in named if not ((PROJECT / name).exists() or (PROJECT / "replicator" / name).exists())]
        == []
    )
