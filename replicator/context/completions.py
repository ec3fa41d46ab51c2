"""The text of a chat completion, in the forms in which OpenAI-compatible servers send it."""

from typing import Any

from replicator.context.statedb import json_object
from replicator.context.web import JsonAnswer


class NoCompletion(Exception):
    """The server failed or refused. Gateways say so under status 200 too, once they have begun to answer."""

    def __init__(self, cause: str, code: object = None) -> None:
        super().__init__(cause)
        self.code = str(code)
        """The status that the failure stands for, if the server names one."""


def completion_text(answer: JsonAnswer) -> str:
    """Empty if the model finished and said nothing. Raises `NoCompletion`."""
    if answer.status != 200:
        raise NoCompletion(answer.error, answer.status)
    events = _events(answer.text)
    choices = [choice for body in events or [answer.body] if (choice := _choice(body))]
    if not choices:
        raise NoCompletion("its answer is not a chat completion")
    if events and "[DONE]" not in answer.text and not any(choice.get("finish_reason") for choice in choices):
        raise NoCompletion("its answer broke off")
    messages = (json_object(choice.get("message") or choice.get("delta")) for choice in choices)
    return "".join(_text(message.get("content")) for message in messages)


def _events(text: str) -> list[dict[str, Any]]:
    """Some servers stream although they were not asked to."""
    return [json_object(line.removeprefix("data:")) for line in text.split("\n") if line.startswith("data:")]


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices")
    choice = json_object(choices[0]) if isinstance(choices, list) and choices else {}
    for part in (body, choice):
        if error := part.get("error"):
            raise NoCompletion(JsonAnswer(200, part).error, json_object(error).get("code"))
    if choice.get("finish_reason") == "error":
        raise NoCompletion("it stopped with an error")
    return choice


def _text(content: object) -> str:
    """Content is a text or a list of parts, among which the model's reasoning is left out."""
    match content:
        case str():
            return content
        case list():
            return "".join(map(_text, content))
        case {"text": str(text), **rest} if rest.get("type", "text") in ("text", "output_text"):
            return text
    return ""
