"""Settings for Hindsight memory banks."""

import re
from typing import Annotated, NamedTuple, Self

from replicator.settings.fields import Duration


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


class Banks(NamedTuple):
    enabled: Annotated[bool, "With false, no Hindsight server is ever contacted."] = True
    url: Annotated[str, "The server, if not the one that Hermes uses. Its key is HINDSIGHT_API_KEY."] = ""
    every: Annotated[Duration, "How often tick takes a snapshot. 0 is every run."] = Duration(86400)
    include: Annotated[tuple[str, ...], "Banks to save, as names or patterns."] = ("*",)
    exclude: Annotated[tuple[str, ...], "Banks to skip, unless include or the command names them exactly."] = (
        "default",
    )
    consolidate_at: Annotated[TimeOfDay, "When a scheduled daily summary is due, in UTC."] = TimeOfDay("02:00")
    timeout: Annotated[Duration, "How long to wait for the answer to one call."] = Duration(60)
    operation_timeout: Annotated[Duration, "How long one export, import or LLM call may take."] = Duration(1800)
    wait: Annotated[Duration, "How long post-deploy waits for the server to start."] = Duration(120)
