"""Settings for Hindsight memory banks."""

import re
from dataclasses import dataclass
from typing import Self

from replicator.settings.fields import Duration, setting


class TimeOfDay(str):
    """`HH:MM`."""

    def __new__(cls, value: object) -> Self:
        # YAML reads an unquoted 12:30 as a number in base 60.
        text = f"{value // 60}:{value % 60:02}" if isinstance(value, int) and value >= 60 else str(value)
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
            raise ValueError('a time of day, such as "02:00"')
        return super().__new__(cls, text.zfill(5))

    @property
    def seconds(self) -> int:
        """Since midnight."""
        return int(self[:2]) * 3600 + int(self[3:]) * 60


@dataclass(frozen=True)
class Banks:
    enabled: bool = setting(True, "With false, no Hindsight server is ever contacted.")
    url: str = setting("", "The server, if not the one that Hermes uses. Its key is HINDSIGHT_API_KEY.")
    every: Duration = setting(Duration(86400), "How often tick takes a snapshot. 0 is every run.")
    include: tuple[str, ...] = setting(("*",), "Banks to save, as names or patterns.")
    exclude: tuple[str, ...] = setting(("default",), "Banks to skip, unless include or the command names them exactly.")
    consolidate_at: TimeOfDay = setting(TimeOfDay("02:00"), "When a scheduled daily summary is due, in UTC.")
    timeout: Duration = setting(Duration(60), "How long to wait for the answer to one call.")
    operation_timeout: Duration = setting(Duration(1800), "How long one export, import or LLM call may take.")
    wait: Duration = setting(Duration(120), "How long post-deploy waits for the server to start.")
