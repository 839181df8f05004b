"""Where endpoints that speak chat completions differ from OpenAI, and where a prompt cache must be asked for."""

from __future__ import annotations

import re
from collections.abc import Callable

from stepwire.services.models.endpoints import Endpoint
from stepwire.values import Json, digest
from stepwire.values.messages import message, text_part

_LONGEST_CALL_ID = 40
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""What Gemini takes in place of a signature, on a call that another model made."""


def in_own_words(endpoint: Endpoint, body: dict[str, Json]) -> dict[str, Json]:
    """The body for an endpoint that speaks chat completions."""
    body = body | {"model": endpoint.model}
    if endpoint.provider == "mistral":
        return _for_mistral(body)
    if endpoint.facts.get("litellm_provider") in ("openai", "azure") or endpoint.provider == "azure":
        body["messages"] = _with_call_ids(body["messages"], lambda call_id: len(call_id) <= _LONGEST_CALL_ID)
    if endpoint.provider == "openrouter":
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort} | body.get("reasoning", {})
    elif endpoint.provider == "deepseek" and body.get("reasoning_effort") == "none":
        del body["reasoning_effort"]
        body["thinking"] = {"type": "disabled"}
    elif re.search(r"gemini-(?![12]\b)", endpoint.model) and endpoint.provider == "openai":
        body["messages"] = [_signed(one) for one in body["messages"]]
    return body


def with_claudes_call_ids(messages: list[Json]) -> list[Json]:
    """Claude refuses an id such as Kimi's `functions.search:0`."""
    return _with_call_ids(messages, lambda call_id: bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id)))


def _for_mistral(body: dict[str, Json]) -> dict[str, Json]:
    body.pop("stream_options", None)  # It reports usage unasked, and refuses any field that it does not know.
    if "seed" in body:
        body["random_seed"] = body.pop("seed")
    messages: list[Json] = []
    for one in _with_call_ids(body["messages"], lambda call_id: bool(re.fullmatch(r"[A-Za-z0-9]{9}", call_id))):
        if one["role"] == "user" and messages and messages[-1]["role"] == "tool":
            messages.append(message("assistant", "I have the results."))  # It refuses a user's turn after a tool's.
        messages.append({field: value for field, value in one.items() if field != "name" or one["role"] == "tool"})
    return body | {"messages": messages}


def _with_call_ids(messages: list[Json], fits: Callable[[str], bool]) -> list[Json]:
    """The ids in a history may be another provider's."""

    def fitting(holder: Json, field: str) -> Json:
        return holder if fits(holder[field]) else holder | {field: digest(holder[field])[:9]}

    def renamed(one: Json) -> Json:
        if "tool_calls" in one:
            return one | {"tool_calls": [fitting(call, "id") for call in one["tool_calls"]]}
        return fitting(one, "tool_call_id") if "tool_call_id" in one else one

    return [renamed(one) for one in messages]


def _signed(one: Json) -> Json:
    calls = one.get("tool_calls")
    return one | {"tool_calls": [_UNSIGNED | calls[0], *calls[1:]]} if calls else one


def with_cache_marks(messages: list[Json], *, goes_on: bool, on_parts: bool) -> list[Json]:
    """Claude caches a prompt only up to a mark, and charges a quarter more for what it puts in the cache.

    So the instructions, which every run sends, are always marked, but the last message only if the talk `goes_on`.
    """
    parts = (part for one in messages if isinstance(one["content"], list) for part in one["content"])
    if any("cache_control" in part for part in parts):
        return messages  # The user has placed their own, and only four are allowed.
    marked = list(messages)
    if messages[0]["role"] == "system":
        marked[0] = _marked(messages[0], on_parts)
    if goes_on:
        marked[-1] = _marked(messages[-1], on_parts)
    return marked


def _marked(one: Json, on_parts: bool) -> Json:
    content = one["content"]
    if not content:
        return one
    if not on_parts and (isinstance(content, str) or one["role"] == "tool"):
        return one | _CACHE_MARK
    *others, last = [text_part(content)] if isinstance(content, str) else content
    return one | {"content": [*others, last | _CACHE_MARK]}
