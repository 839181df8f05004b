"""What a provider's model can do: as the profile and the table have it, and as its complaints then show."""

from __future__ import annotations

import re
from typing import NamedTuple

from stepwire.services.models.dialect import Abilities
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.tool_schemas import has_open_object
from stepwire.values import Json, JsonSchema, as_text


class Concession(NamedTuple):
    """An ability to change when the provider complains of something that was sent."""

    ability: str
    value: Json
    sent: str
    """A pattern for the request as JSON."""
    complaint: str
    note: str = ""
    lasting: bool = True
    """False where the request may have been refused for its own sake, and the next may be taken."""


_NOT = r"(not|n't|un) ?(support|permit|allow|accept|known|recogni)"
_CONCESSIONS = (
    Concession("needs_reasoning", True, '"tool_calls"', r"reasoning_content.{0,60}(passed back|missing)"),
    Concession(
        "origin",
        "",
        r'"(reasoning\w*|thinking_blocks|extra_content|provider_specific_fields)":',
        rf"(reasoning(_content|_details)?|extra_content)\b.{{0,60}}{_NOT}|invalid.{{0,20}}signature|corrupted thought",
        "The earlier reasoning was left out: the provider refused it.",
        lasting=False,
    ),
    Concession("cache_marks", False, '"cache_control"', r"cache_control|cachePoint|prompt caching"),
    Concession("pdfs", False, '"file_data"', r"\b(file|pdf|document)s?\b|content.{0,30}type", lasting=False),
    Concession(
        "pictures",
        False,
        '"image_url"',
        rf"{_NOT}.{{0,30}}(image|vision|multi-?modal)(?! ?(format|type|size))|not a multi-?modal|support image input"
        rf"|(image_url|image input|vision).{{0,30}}(only supported|{_NOT}|expected)",
    ),
    Concession("tools", False, '"tools"', rf"{_NOT}.{{0,40}}(tool|function)|tool.{{0,60}}(support|requires)"),
    # Some gateways take earlier calls only in a request that offers tools. The calls are then sent as text.
    Concession("tools", False, r'^(?!.*"tools":).*"tool_calls"', r"tool", lasting=False),
    Concession("schema", False, '"response_format"', r"response[_ ]format|schema|grammar", lasting=False),
)


def abilities_of(endpoint: Endpoint, asked_schema: JsonSchema | None) -> Abilities:
    """A model that the table does not know is taken to be able, until it refuses."""
    profile, facts = endpoint.profile, endpoint.facts
    unknown = "mode" not in facts
    tools = bool(facts.get("supports_function_calling") or unknown or profile.api_base)
    schema = bool(facts.get("supports_response_schema"))
    # Claude enforces only objects whose keys are all listed, so a map could come back only as {}.
    unenforceable = endpoint.is_claude and has_open_object(asked_schema)
    pictures = bool(facts.get("supports_vision") or unknown) if profile.vision is None else profile.vision
    return Abilities(
        tools=tools if profile.native_tools is None else profile.native_tools,
        schema=(schema or unknown if profile.native_schema is None else profile.native_schema) and not unenforceable,
        reads_schema=schema and not profile.api_base,
        schema_with_tools=schema and facts.get("litellm_provider") in ("openai", "azure"),
        origin=endpoint.origin,
        needs_reasoning=endpoint.provider in ("deepseek", "moonshot"),
        cache_marks=endpoint.is_claude and _takes_cache_marks(endpoint),
        pictures=pictures,
        pdfs=pictures and bool(facts.get("supports_pdf_input")) and _takes_pdfs(endpoint),
        pictures_in_results=endpoint.is_claude and not endpoint.speaks_chat,
    )


def _takes_cache_marks(endpoint: Endpoint) -> bool:
    if endpoint.speaks_chat:
        return endpoint.provider in ("openrouter", "litellm_proxy")
    return bool(endpoint.facts.get("supports_prompt_caching"))


def _takes_pdfs(endpoint: Endpoint) -> bool:
    """A model that reads them may be behind an endpoint that has no way to take one."""
    own_model = endpoint.facts.get("litellm_provider") == "openai"
    return not endpoint.speaks_chat or own_model or endpoint.provider in ("openrouter", "litellm_proxy")


def concession_to(complaint: str, body: dict[str, Json], abilities: Abilities) -> Concession | None:
    sent = as_text(body)
    for one in _CONCESSIONS:
        applies = getattr(abilities, one.ability) != one.value and re.search(one.sent, sent)
        if applies and re.search(one.complaint, complaint, re.IGNORECASE):
            return one
    return None
