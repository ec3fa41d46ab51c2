"""The text of the skill through which an agent reads the entries that wait."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..text.regex import regex
from .entries import OWN_PREFIX

NAME = "fleet-memory"
MANIFEST = "SKILL.md"
NOTES_NAME = f"{NAME}-notes"
ABOUT_OWN = (
    f"Your memory is shared with other machines. Start an entry with {OWN_PREFIX} if it is true only of this one, "
    "such as its hardware or paths: it then stays here."
)

_SIGNATURE = "generated_by: hermes-replicator"
_PAGE = 20_000
"""Characters. Hermes allows more in a skill, but puts a longer tool result aside if the model's context is small."""
_PAGE_NAME = regex(rf"{re.escape(MANIFEST)}|references/more-\d+\.md")
_EXPANDED = ("!`", "${HERMES_")
"""In a SKILL.md, Hermes may run the first as a command, and replaces the second. It leaves references as they are."""

# Hermes' prompt shows 57 characters of the description. A running Hermes never reads it again, so it holds no count.
_HEAD = f"""---
name: {{name}}
description: More of your memory, learned on your other machines.
{_SIGNATURE}
---

# The rest of your memory

You run on several machines. The entries below are yours too, but your memory here has no room for them.
Use them as you use your memory. Each follows a line that says where and when it was written; the newest come first.

- "This machine" in an entry means the one that wrote it.
- To keep one in your prompt, add its exact text with the memory tool: to `user` if from USER.md, else to `memory`.
- {ABOUT_OWN}
- A sync writes this skill anew, so save what you learn elsewhere. What you add here moves to the skill {NOTES_NAME}.
"""

NOTES_MANIFEST = f"""---
name: {NOTES_NAME}
description: Notes that you wrote into the skill {NAME}.
---

# Notes from {NAME}

That skill is generated, so what you added to it was moved here. Each addition is a linked file of this skill.
"""


class Entry(NamedTuple):
    """A shared entry that a home has no room for."""

    path: str
    """Of its memory file, in the home."""
    unit: str
    text: str
    machine: str = ""
    """The instance that wrote it. Empty for a commit by hand, or one from before the history that is read."""
    day: str = ""
    """In ISO 8601. Empty until history has been asked."""
    withheld: str = ""
    """Why the agent must not be shown it, if so."""

    @property
    def heading(self) -> str:
        parts = (self.path.rpartition("/")[2], self.machine and f"from {self.machine}", self.day)
        return f"§ {', '.join(filter(None, parts))}"


def pages_of(name: str, entries: Sequence[Entry]) -> dict[str, str]:
    """The skill's files, by their paths inside it."""
    newest_first = sorted(entries, key=lambda entry: entry.day)[::-1]
    first, references = _HEAD.format(name=name), [""]
    for entry in newest_first:
        is_plain = not any(sign in entry.text for sign in _EXPANDED)
        stands_first = is_plain and len(first) + len(entry.text) <= _PAGE
        for block in _blocks(entry):
            if stands_first:
                first += block
            elif len(references[-1]) + len(block) <= _PAGE:
                references[-1] += block
            else:
                references.append(block)
    pages = {f"references/more-{number}.md": text for number, text in enumerate(filter(None, references), 1)}
    if pages:
        first += f"\n§ More entries are in this skill's linked files, up to {list(pages)[-1]}. Read those too.\n"
    return pages | {MANIFEST: first}


def is_page(path: str) -> bool:
    return bool(_PAGE_NAME.fullmatch(path))


def is_signed(manifest: bytes) -> bool:
    """Whether a SKILL.md says of itself that it is generated."""
    front_matter = manifest[:4000].partition(b"\n---")[0]
    return _SIGNATURE.encode() in front_matter.splitlines()


def _blocks(entry: Entry) -> Iterator[str]:
    """An entry under its heading. Free-form memory can be longer than a page, and is then cut between lines."""
    heading, rest = entry.heading, entry.text
    while len(rest) > _PAGE:
        cut = rest.rfind("\n", _PAGE // 2, _PAGE) + 1 or _PAGE
        yield f"\n{heading}\n{rest[:cut]}\n"
        heading, rest = f"§ continued: {entry.heading[2:]}", rest[cut:]
    yield f"\n{heading}\n{rest}\n"
