"""Chat messages, in the form of OpenAI's chat completions.

A history is kept in the state, where templates read it and users may write it, so a message is a plain JSON object.
Code makes and reads messages through this module.
"""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypeGuard, get_args

from typing_extensions import TypedDict

from stepwire.values import Json, as_text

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


Part: TypeAlias = TextPart | ImagePart


class FunctionCall(TypedDict):
    name: str
    arguments: str
    """A JSON object, as text."""


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: FunctionCall


class Message(TypedDict):
    role: Role
    content: NotRequired[str | list[Part] | None]
    tool_calls: NotRequired[list[ToolCall]]
    """In an assistant's message."""
    tool_call_id: NotRequired[str]
    """In a tool's message: the call that it answers."""


# The order of keys is part of a request's fingerprint. Keep it, or earlier runs' answers are no longer reused.
def message(role: Role, text: str) -> Message:
    return {"role": role, "content": text}


def calling_tools(text: str, calls: list[ToolCall]) -> Message:
    return {"role": "assistant", "content": text, "tool_calls": calls}


def tool_call(call_id: str, name: str, arguments: str) -> ToolCall:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_result(call_id: str, text: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def role_of(value: Json) -> Role | None:
    """The role of any value that has one."""
    role = value.get("role") if isinstance(value, dict) else None
    return role if role in ROLES else None


def is_message(value: Json) -> TypeGuard[Message]:
    return role_of(value) is not None and ("content" in value or "tool_calls" in value)


def text_of(message: Message) -> str:
    """What a message says. Parts that are not text are left out, and content of any other shape is given as JSON."""
    content = message.get("content") or ""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return as_text(content)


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
    return " ".join([f"{item['role']}:", as_text(item.get("content") or ""), *calls])
