"""The patterns that a simulated home may put in `exclude`, and what each list means, spelled out by hand."""

import re
from typing import NamedTuple


class Exclusion(NamedTuple):
    patterns: tuple[str, ...]
    left_out: str
    """Matches the start of each path that the patterns leave out. They apply inside a profile too."""

    def leaves_out(self, path):
        return bool(re.match(self.left_out, path))


NOTHING = Exclusion((), "(?!)")
EXCLUSIONS = (
    NOTHING,
    NOTHING,
    Exclusion(("scripts/",), "(.*/)?scripts/"),
    Exclusion(("skills/one/", "*.txt", "!a.txt"), r"(.*/)?skills/one/|.*(?<!/a)\.txt$"),
    Exclusion(("*", "!skills/one/**"), "(?!skills/one/)"),
    Exclusion(("*", "!*/", "!skills/two/**", "!scripts/a.txt"), r"(?!skills/two/|scripts/a\.txt$)"),
    Exclusion(("/*", "!/skills", "/skills/*", "!/skills/one"), "(?!skills/one/)"),
    Exclusion(("*", "!scripts/**", "!memories/**"), "(?!scripts/|memories/)"),
)


def in_settings(text):
    """The one that a settings file has."""
    return next((each for each in EXCLUSIONS if each.patterns and line_of(each) in text), NOTHING)


def line_of(exclusion):
    listed = ", ".join(f'"{pattern}"' for pattern in exclusion.patterns)
    return f"exclude: [{listed}]\n" if listed else ""
