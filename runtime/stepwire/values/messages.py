"""Chat messages, in the form of OpenAI's chat completions.

A history is kept in the state, where templates read it and users may write it, so a message is a plain JSON object.
Code makes and reads messages through this module.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypeGuard, get_args

from typing_extensions import TypedDict

from stepwire.values import Json, as_text
from stepwire.values.files import FileValue

Role = Literal["system", "developer", "user", "assistant", "tool"]
ROLES: tuple[Role, ...] = get_args(Role)


class TextPart(TypedDict):
    type: Literal["text"]
    text: str


class ImageUrl(TypedDict):
    url: str


class ImagePart(TypedDict):
    type: Literal["image_url"]
    image_url: ImageUrl


class AttachmentPart(TypedDict):
    type: Literal["attachment"]
    file: FileValue
    """It becomes bytes, in the form that the model takes, only when the message is sent."""


Part: TypeAlias = TextPart | ImagePart | AttachmentPart


class FunctionCall(TypedDict):
    name: str
    arguments: str
    """A JSON object, as text."""


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: FunctionCall


class ReasoningState(TypedDict):
    """What a reasoning model must be given back with its tool calls, such as signed thoughts. Only it can read them."""

    origin: str
    """Stands for the model and its endpoint. No other is sent this state."""
    message: dict[str, Json]
    """Fields for the assistant's message."""
    calls: dict[str, dict[str, Json]]
    """Fields for its tool calls, by their ids."""


class Message(TypedDict):
    role: Role
    content: NotRequired[str | list[Part] | None]
    tool_calls: NotRequired[list[ToolCall]]
    """In an assistant's message."""
    tool_call_id: NotRequired[str]
    """In a tool's message: the call that it answers."""
    reasoning_state: NotRequired[ReasoningState]
    """In an assistant's message that calls tools."""
    handoff: NotRequired[str]
    """In the result of a call that handed the conversation off: the port."""
    route: NotRequired[dict[str, str]]
    """In a sticky team's answer: the way by which the turn came to the agent that gave it."""


# The order of keys is part of a request's fingerprint. Keep it, or earlier runs' answers are no longer reused.
def message(role: Role, text: str, files: Sequence[FileValue] = ()) -> Message:
    return {"role": role, "content": _content(text, files)}


def calling_tools(text: str, calls: list[ToolCall], state: ReasoningState | None = None) -> Message:
    calling: Message = {"role": "assistant", "content": text, "tool_calls": calls}
    if state:
        calling["reasoning_state"] = state
    return calling


def tool_call(call_id: str, name: str, arguments: str) -> ToolCall:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_result(call_id: str, text: str, files: Sequence[FileValue] = ()) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": _content(text, files)}


def text_part(text: str) -> TextPart:
    return {"type": "text", "text": text}


def _content(text: str, files: Sequence[FileValue]) -> str | list[Part]:
    if not files:
        return text
    attached: list[Part] = [{"type": "attachment", "file": file} for file in files]
    return [*attached, text_part(text)] if text else attached  # Models answer better when the question comes last.


def role_of(value: Json) -> Role | None:
    """The role of any value that has one."""
    role = value.get("role") if isinstance(value, dict) else None
    return role if role in ROLES else None


def is_message(value: Json) -> TypeGuard[Message]:
    return role_of(value) is not None and ("content" in value or "tool_calls" in value)


def parts_of(message: Message) -> list[Part]:
    """Empty unless the content is a list of parts."""
    content = message.get("content")
    in_parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    return content if isinstance(content, list) and in_parts else []


def files_of(message: Message) -> list[FileValue]:
    return [part["file"] for part in parts_of(message) if part["type"] == "attachment"]


def text_of(message: Message) -> str:
    """What a message says. Parts that are not text are left out, and content of any other shape is given as JSON."""
    if parts := parts_of(message):
        return "\n".join(part["text"] for part in parts if part["type"] == "text")
    return as_text(message.get("content") or "")


def tool_calls_of(message: Message) -> list[ToolCall]:
    return message.get("tool_calls") or []


def answered_call(message: Message) -> str:
    """The id of the call that a tool's message answers. Empty for any other message."""
    return message.get("tool_call_id", "")


def transcript_line(item: Json) -> str:
    """An item of a history for a model to read: who spoke, what they said and what they called."""
    if not role_of(item):
        return as_text(item)
    calls = [f"[calls {as_text(call.get('function'))}]" for call in tool_calls_of(item)]
    files = [f"[attaches {file['name']}]" for file in files_of(item)]
    said = text_of(item) if files else as_text(item.get("content") or "")
    return " ".join([f"{item['role']}:", *files, said, *calls])
