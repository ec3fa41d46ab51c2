"""Settings for the digest and session summaries."""

from dataclasses import dataclass

from replicator.settings.fields import Duration, setting

_HOUR = 3600


@dataclass(frozen=True)
class View:
    """How much recent chat one output shows."""

    window: Duration = setting(Duration(6 * _HOUR), "Older turns are left out.")
    messages: int = setting(14, "The most messages per platform. A turn with its reply is two.")
    message_chars: int = setting(220, "A longer message is cut.")
    chars: int = setting(9000, "The most characters in all.")


@dataclass(frozen=True)
class Digest:
    file: View = setting(View(), "shared-context/DIGEST.md in the home.")
    block: View = setting(View(Duration(3 * _HOUR), 6, 130, 3500), "The block in AGENTS.md.")
    agents_file: str = setting("", "The file that gets the block, if not the AGENTS.md that the gateway loads.")
    users: dict[str, str] = setting({}, 'Your user id where several people chat, such as {telegram: "12345"}.')
    groups: tuple[str, ...] = setting((), 'Group chats that count, such as "telegram:-100123" or "slack:*".')
    skip: tuple[str, ...] = setting((), "Platforms that never count.")
    share: bool = setting(False, "Exchange the block's turns with other instances. Chat text then enters the repo.")
    open_sessions: bool = setting(False, "Let the Hermes plugin tell open sessions what is new in the digest.")


@dataclass(frozen=True)
class Summaries:
    sync: bool = setting(False, "Keep summaries in the home's summaries/ folder and sync them through the repo.")
    endpoint: str = setting("", "An OpenAI-compatible address, such as http://localhost:11434/v1. Empty: no model.")
    model: str = setting("", "The model to ask at that endpoint.")
    key_variable: str = setting("", "The variable, in .env or the environment, that holds the endpoint's key.")
    timeout: Duration = setting(Duration(120), "How long to wait for the model.")
    transcript_chars: int = setting(24_000, "The most characters of a session that the model is sent.")
