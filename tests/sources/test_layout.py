"""Which folder of a backup is the home."""

from types import SimpleNamespace

import pytest

from replicator.repo.view import View
from replicator.sources.layout import find_layout


def layout_of(paths):
    blobs = SimpleNamespace(size=len, read=lambda path: b"replicas: 3\n" if "k8s" in path else b"model: small\n")
    return find_layout(View(None, {path: f"100644 {path}" for path in paths.split()}, blobs, 1000))


@pytest.mark.parametrize(
    ("paths", "folder"),
    [
        ("README.md src/a.py k8s/config.yaml .claude/skills/a/SKILL.md docs/USER.md", None),
        ("README.md tool/skills/a/SKILL.md", None),
        ("skills/a/SKILL.md skills/a/templates/SOUL.md", ""),
        ("profiles/work/SOUL.md profiles/play/SOUL.md", ""),
        ("SOUL.md config.yaml copy/SOUL.md copy/config.yaml copy/memories/MEMORY.md", ""),
        ("hermes/config.yaml notes/USER.md k8s/config.yaml", "hermes"),
        ("hermes/SOUL.md hermes/backups/1/SOUL.md hermes/backups/1/config.yaml", "hermes"),
        ("now/SOUL.md 2026-01-01/SOUL.md 2026-01-01/config.yaml hermes.bak/SOUL.md", "now"),
        ("skills/deploy/SKILL.md agent/SOUL.md agent/config.yaml", "agent"),
        ("SOUL.md config.yaml agent/hermes-replicator.json", "agent"),
        ("default/skills/a/SKILL.md", "default"),
    ],
)
def test_the_home_is_found_and_nothing_else_is_taken_for_part_of_it(paths, folder):
    assert layout_of(paths) == (None if folder is None else (folder, {}))


@pytest.mark.parametrize(
    ("paths", "folder", "strays"),
    [
        ("SOUL.md MEMORY.md", "", {"memories/MEMORY.md": ["MEMORY.md"]}),
        ("hermes/SOUL.md hermes/USER.md", "hermes", {"memories/USER.md": ["USER.md"]}),
        ("identity/MEMORY.md", "", {"memories/MEMORY.md": ["identity/MEMORY.md"]}),
        (
            "x/me/SOUL.md x/state/cron/jobs.json",
            "x",
            {"SOUL.md": ["me/SOUL.md"], "cron/jobs.json": ["state/cron/jobs.json"]},
        ),
    ],
)
def test_regrouped_parts_are_strays(paths, folder, strays):
    assert layout_of(paths) == (folder, strays)
