"""A session's summary and its two stored forms: a Markdown digest and a JSON record."""

import hashlib
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any

from replicator.strategies.summaries.strategy import FORMAT

SECTIONS = {
    "goal": "Goal",
    "context": "Context",
    "key_findings": "Key Findings",
    "actions_taken": "Actions Taken",
    "decisions": "Decisions",
    "learnings": "Durable Learnings",
    "errors": "Errors",
    "promotion_targets": "Promotion Targets",
}
RECORD_LISTS = (
    "decisions",
    "learnings",
    "actions_taken",
    "promotion_targets",
    "gaps_identified",
    "strengths_identified",
)
ITEM_CHARS = 300
PART = "+"
"""A session that goes on after its summary gets another, whose id is the session's, this, and when it went on."""


@dataclass(frozen=True)
class Summary:
    """Every text in it has been redacted, and is one line."""

    session_id: str
    started_at: float
    platform: str
    model: str
    model_provider: str
    project: str
    lists: dict[str, list[str]] = field(default_factory=dict)
    """By the keys of SECTIONS and RECORD_LISTS. What is not known is absent or empty."""
    domain: str = ""
    summary_model: str = ""
    model_written: tuple[str, ...] = ()
    """The lists, and `domain`, that `summary_model` wrote."""
    until: float | None = None
    """For a session that was still open: the time of the last message that this covers."""

    @property
    def date(self) -> str:
        return time.strftime("%Y-%m-%d", time.gmtime(self.started_at))

    @property
    def file_name(self) -> str:
        """The same for one session on every machine, and different for two, even if a client chose equal ids."""
        mark = hashlib.sha256(f"{self.session_id} {self.started_at!r}".encode()).hexdigest()[:12]
        return f"{self.date}-{re.sub(r'[^a-z0-9_]+', '-', self.platform.lower())[:30]}-{mark}.md"

    def markdown(self) -> str:
        front: dict[str, Any] = {
            "session_date": self.date,
            "model": self.model,
            "model_provider": self.model_provider,
            "platform": self.platform,
            "project": self.project,
            "domain": self.domain,
            "type": "session-digest",
            "status": "draft",
            "session_id": self.session_id,
            **self._provenance(),
        }
        lines = ["---", *(f"{name}: {_yaml(value)}" for name, value in front.items()), "---"]
        for key, title in SECTIONS.items():
            lines += ["", f"## {title}"]
            if items := self.lists.get(key):
                if key in self.model_written:
                    lines += ["", "*Model-written.*"]
                lines += ["", *(f"- {_inert(item)}" for item in items)]
        return "\n".join(lines) + "\n"

    def record(self) -> dict[str, Any]:
        return {
            "session_id": self.session_id,
            "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.started_at)),
            "model": self.model,
            **{key: self.lists.get(key, []) for key in RECORD_LISTS},
            **({} if self.until is None else {"until": self.until}),
            **self._provenance(),
        }

    def _provenance(self) -> dict[str, Any]:
        if not self.model_written:
            return {"format": FORMAT}
        return {"format": FORMAT, "summary_model": self.summary_model, "model_written": list(self.model_written)}


def _yaml(value: object) -> str:
    """A value for the front matter: a bare word if YAML reads that as text, else JSON, which YAML reads too."""
    word = isinstance(value, str) and re.fullmatch(
        r"(?i)(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*", value
    )
    return str(value) if word else re.sub("[\ufffe\uffff]", "", json.dumps(value, ensure_ascii=False))


def _inert(item: str) -> str:
    """Escape what a Markdown viewer would act on: a heading, a fence, HTML, or an image that it would fetch."""
    return re.sub(r"^(?=[#>]|```|~~~)|(?=<[A-Za-z/!?])|(?<=!)(?=\[)", "\\\\", item)
