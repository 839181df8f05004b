"""Saying a request in the way that one model understands, and reading its reply back into the common shape.

A graph's requests and history are the same for every model. What a model lacks is made up for here:

- Without tool calling, it *decides*: it is told of the tools in the prompt, and writes a call or its answer as JSON.
- Where a schema must describe an object, any other is *wrapped* in one, under `value`.
- Reasoning state goes back only to the model that it came from (see `reasoning`).
- Tools go by *wire names*, which have only the characters that providers allow.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple, cast

from stepwire.services.models.reasoning import restored
from stepwire.services.models.tool_schemas import acceptable_parameters
from stepwire.services.readings import readings
from stepwire.values import Json, JsonSchema, as_text, digest
from stepwire.values.handoffs import with_handoffs_closed
from stepwire.values.messages import (
    Message,
    ReasoningState,
    answered_call,
    message,
    text_part,
    tool_call,
    tool_calls_of,
)
from stepwire.values.requests import ModelReply, ModelRequest, ToolOffer

_MESSAGE_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_DEFINITIONS = ("$defs", "definitions")
_STRICT_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "description", "title"}
_SMALL_SYSTEM = "You are a helpful assistant."
"""Under the system message of its own template, SmolLM2 refuses plain questions."""
_WORKED_EXAMPLE = [
    message("user", "How tall is the Red Tower?"),
    message("assistant", '{"tool": "example.lookup", "arguments": {"name": "Red Tower"}}'),
    message("user", 'Result of example.lookup: {"height_m": 81}'),
    message("assistant", '{"answer": "The Red Tower is 81 metres tall."}'),
]
"""Unless it has seen a result lead to an answer, a small model calls tools for ever."""


class Abilities(NamedTuple):
    tools: bool
    schema: bool
    reads_schema: bool = False
    """The provider shows the schema to the model, so the prompt need not."""
    schema_with_tools: bool = False
    any_root: bool = False
    """A schema need not describe an object."""
    small: bool = False
    """It needs the help of `_SMALL_SYSTEM` and `_WORKED_EXAMPLE`."""
    origin: str = ""
    """Whose reasoning state it takes back."""
    needs_reasoning: bool = False
    """With tools, it refuses an earlier turn that has no `reasoning_content`, though that may be blank."""
    cache_marks: bool = False
    """It caches a prompt only where asked to."""
    pictures: bool = True
    pdfs: bool = False
    pictures_in_results: bool = False
    """A tool's message may hold a picture."""


class Dialect:
    def __init__(self, request: ModelRequest, abilities: Abilities) -> None:
        tools, schema = request.get("tools") or [], request.get("schema")
        self._request = request
        self._names = {wire_name(tool["name"]): tool["name"] for tool in tools}
        self.deciding = bool(tools) and not abilities.tools
        """The model chooses a tool or an answer by writing JSON."""
        self._wrapped = False
        self.body: dict[str, Json] = {}
        instructions = None
        if self.deciding:
            instructions, schema = _tool_instructions(tools, schema), _decision_schema(tools, schema)
        elif tools:
            self.body["tools"] = [{"type": "function", "function": _offered(tool)} for tool in tools]
        if schema is not None:
            enforced = abilities.schema and (abilities.schema_with_tools or "tools" not in self.body)
            if enforced:
                self._wrapped = not abilities.any_root and schema.get("type") != "object"
                sent = _object_of(value=schema) if self._wrapped else schema
                described = {"name": "reply", "schema": sent, "strict": _is_strict(sent)}
                self.body["response_format"] = {"type": "json_schema", "json_schema": described}
            if not instructions and not (enforced and abilities.reads_schema):
                instructions = f"Give your answer as JSON alone, fitting this JSON Schema:\n{as_text(schema)}"
        stored = with_handoffs_closed(request["messages"], hide="tools" not in self.body)
        messages = [_cleaned(one) for one in stored]
        if abilities.small and messages[0]["role"] != "system":
            instructions = instructions or _SMALL_SYSTEM
        if abilities.tools:
            states = (one.get("reasoning_state") for one in stored)
            messages = [self._with_calls(one, state, abilities) for one, state in zip(messages, states, strict=True)]
        else:
            messages = self._as_plain_chat(messages)
        self.body["messages"] = _with_one_system_message(messages, instructions)
        if abilities.small and self.deciding:
            self.body["messages"][1:1] = _WORKED_EXAMPLE

    def read(self, reply: ModelReply) -> ModelReply:
        if self._wrapped or self.deciding:
            reply = {**reply, **self._decoded(reply["text"])}
        taken = {call["id"] for one in self._request["messages"] for call in tool_calls_of(one)}
        for number, call in enumerate(reply.get("tool_calls", ())):
            call["name"] = self._names.get(call["name"], call["name"])
            if not call["id"] or call["id"] in taken:
                call["id"] = digest([len(taken), number, call])[:9]  # The one length that every provider accepts.
            taken.add(call["id"])
        return reply

    def _with_calls(self, original: Message, state: Json, abilities: Abilities) -> Message:
        if original["role"] != "assistant":
            return original
        sent: dict[str, Json] = dict(original)
        if calls := tool_calls_of(original):
            functions = [(call["id"], call["function"]) for call in calls]
            sent["tool_calls"] = [tool_call(id_, wire_name(one["name"]), one["arguments"]) for id_, one in functions]
            if isinstance(state, dict) and abilities.origin and state.get("origin") == abilities.origin:
                sent = restored(sent, cast(ReasoningState, state))
        if abilities.needs_reasoning and "tools" in self.body and "reasoning_details" not in sent:
            sent.setdefault("reasoning_content", " ")
        return cast(Message, sent)

    def _decoded(self, text: str) -> ModelReply:
        """A model that ignores the form has simply answered."""
        found = next((value for value in readings(text) if isinstance(value, dict)), {})
        if self._wrapped and list(found) == ["value"]:
            found = found["value"]
            if not self.deciding:
                return {"text": self._answer_text(found)}
        if self.deciding and isinstance(found, dict):
            # Where the form is not enforced, models fall back on the one that they were trained on.
            given = [found[key] for key in ("arguments", "args", "parameters") if key in found]
            name = found.get("tool") or None
            if name is None and given and found.get("name") in list(self._names.values()):
                name = found["name"]
            if isinstance(name, str):
                return {
                    "text": "",
                    "tool_calls": [{"id": "", "name": name, "arguments": as_text(given[0] if given else {})}],
                }
            if "answer" in found and (len(found) == 1 or self._request.get("schema") is None):
                return {"text": self._answer_text(found["answer"])}
        return {"text": text}

    def _answer_text(self, value: Json) -> str:
        """Under a schema, the text "7" must not turn into a number."""
        return as_text([value])[1:-1] if self._request.get("schema") is not None else as_text(value)

    def _as_plain_chat(self, messages: list[Message]) -> list[Message]:
        """For a model without tool calling: calls become its own JSON, and their results become the user's words."""
        plain: list[Message] = []
        names: dict[str, str] = {}
        for one in messages:
            role, content = one["role"], one["content"]
            if calls := tool_calls_of(one):
                names |= {call["id"]: call["function"]["name"] for call in calls}
                content = "\n".join(
                    f'{{"tool": "{call["function"]["name"]}", "arguments": {call["function"]["arguments"]}}}'
                    for call in calls
                )
            elif role == "tool":
                role, heading = "user", f"Result of {names.get(answered_call(one), 'the tool')}:"
                content = [text_part(heading), *content] if isinstance(content, list) else f"{heading} {content}"
            elif role == "assistant" and self.deciding:
                content = as_text({"answer": content})
            # Many chat templates insist that the roles alternate.
            if plain and plain[-1]["role"] == role and type(content) is type(plain[-1]["content"]) is str:
                content = f"{plain.pop()['content']}\n\n{content}"
            plain.append({"role": role, "content": content})
        return plain


def wire_name(name: str) -> str:
    """Providers allow 64 letters, digits, _ and -. Distinct names stay distinct."""
    plain = name.replace(".", "__")
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", plain) and plain.replace("__", ".") == name:
        return plain
    return f"t{digest(name)[:8]}_{re.sub(r'[^A-Za-z0-9_-]', '_', plain)[-54:]}"


def _offered(tool: ToolOffer) -> ToolOffer:
    parameters = acceptable_parameters(tool["parameters"])
    return {"name": wire_name(tool["name"]), "description": tool["description"], "parameters": parameters}


def _cleaned(stored: Mapping[str, Json]) -> Message:
    """A history may carry fields of the graph's own, empty ones that providers refuse, and values that are not text."""
    content = stored.get("content")
    in_parts = isinstance(content, list) and content and all(isinstance(one, dict) and "type" in one for one in content)
    fields = {field: stored[field] for field in _MESSAGE_FIELDS if stored.get(field)}
    return cast(Message, fields | {"content": content if in_parts else "" if content is None else as_text(content)})


def _with_one_system_message(messages: list[Message], instructions: str | None) -> list[Message]:
    count = next((number for number, one in enumerate(messages) if one["role"] != "system"), len(messages))
    if count < 2 and not instructions:
        return messages
    parts = [as_text(one["content"]) for one in messages[:count]]
    return [message("system", "\n\n".join(filter(None, [*parts, instructions]))), *messages[count:]]


def _tool_instructions(tools: list[ToolOffer], schema: JsonSchema | None) -> str:
    lines = ["You have these tools:"]
    for tool in tools:
        shown = {key: value for key, value in tool["parameters"].items() if key in ("required", *_DEFINITIONS)}
        arguments = as_text(tool["parameters"].get("properties", {}))
        lines.append(
            f"- {tool['name']}: {tool['description']}\n  Arguments: {arguments} {as_text(shown or '')}".rstrip()
        )
    answer = '"your answer"' if schema is None else "..."
    lines += [
        'To use a tool, reply with JSON alone: {"tool": "its name", "arguments": {...}}',
        f'Once you have what you need, reply with JSON alone: {{"answer": {answer}}}',
    ]
    if schema is not None:
        lines.append(f"The answer must fit this JSON Schema: {as_text(schema)}")
    return "\n".join(lines)


def _decision_schema(tools: list[ToolOffer], schema: JsonSchema | None) -> JsonSchema:
    choices = [{"tool": {"const": tool["name"]}, "arguments": tool["parameters"]} for tool in tools]
    choices.append({"answer": {"type": "string"} if schema is None else schema})
    return {"anyOf": [_object_of(f"#/anyOf/{number}", **fields) for number, fields in enumerate(choices)]}


def _object_of(place: str = "#", /, **fields: JsonSchema) -> JsonSchema:
    """An object with these fields, which will stand at `place` in the whole schema."""
    properties = {name: _moved(schema, f"{place}/properties/{name}") for name, schema in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}


def _moved(schema: Json, place: str) -> Json:
    """A schema's references to its own parts must follow it."""
    if isinstance(schema, list):
        return [_moved(part, place) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: place + part[1:] if key == "$ref" and str(part).startswith("#") else _moved(part, place)
        for key, part in schema.items()
    }


def _is_strict(schema: Json) -> bool:
    """Whether OpenAI's strict mode accepts it: common keywords only, and every object closed and fully required."""
    if not isinstance(schema, dict) or "type" not in schema or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    if "object" in schema["type"]:
        fields = schema.get("properties", {})
        closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(fields)
        return closed and all(map(_is_strict, fields.values()))
    return "array" not in schema["type"] or _is_strict(schema.get("items"))
