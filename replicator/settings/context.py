"""Settings for the digest and session summaries."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from replicator.settings.fields import Duration

_HOUR = 3600


class Excerpt(NamedTuple):
    """How much recent chat one output shows."""

    window: Annotated[Duration, "Older turns are left out."] = Duration(6 * _HOUR)
    messages: Annotated[int, "The most messages per platform. A turn with its reply is two."] = 14
    message_chars: Annotated[int, "A longer message is cut."] = 220
    chars: Annotated[int, "The most characters in all."] = 9000


class Digest(NamedTuple):
    file: Annotated[Excerpt, "shared-context/DIGEST.md in the home."] = Excerpt()
    block: Annotated[Excerpt, "The block in AGENTS.md."] = Excerpt(Duration(3 * _HOUR), 6, 130, 3500)
    agents_file: Annotated[str, "The file that gets the block, if not the AGENTS.md that the gateway loads."] = ""
    users: Annotated[Mapping[str, str], 'Your user id where several people chat, such as {telegram: "12345"}.'] = {}
    groups: Annotated[tuple[str, ...], 'Group chats that count, such as "telegram:-100123" or "slack:*".'] = ()
    skip: Annotated[tuple[str, ...], "Platforms that never count."] = ()
    share: Annotated[bool, "Exchange the block's turns with other instances. Chat text then enters the repo."] = False
    open_sessions: Annotated[bool, "Let the Hermes plugin tell open sessions what is new in the digest."] = False


class Summaries(NamedTuple):
    sync: Annotated[bool, "Keep summaries in the home's summaries/ folder and sync them through the repo."] = False
    endpoint: Annotated[str, "An OpenAI-compatible address, such as http://localhost:11434/v1. Empty: no model."] = ""
    model: Annotated[str, "The model to ask at that endpoint."] = ""
    key_variable: Annotated[str, "The variable, in .env or the environment, that holds the endpoint's key."] = ""
    timeout: Annotated[Duration, "How long to wait for the model."] = Duration(120)
    transcript_chars: Annotated[int, "The most characters of a session that the model is sent."] = 24_000
