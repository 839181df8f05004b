"""Which calls LiteLLM would pass on to an OpenAI-compatible server unchanged.

Those are made without it, since it takes seconds to import and several times the work for each token. Whatever is in
doubt is left to it. The tests hold both ways to the same request, abilities and price.
"""

from __future__ import annotations

import os
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pydantic_core import from_json, to_json

from stepwire.settings import Profile
from stepwire.values import Json

_OPENAI = "https://api.openai.com/v1"
_ITS_VARIABLES = re.compile(
    r"(USE_)?LITELLM_(?!MODE$|LOCAL_)|SSL_(?!CERT_(FILE|DIR))|OPENAI_(?!API_KEY|API_BASE|BASE_URL)"
)
_ITS_NAMES = re.compile(r"gpt-(?!oss)|claude|gemini|davinci|babbage|codex|latest|responses/|^(ft:|openai/|o\d)", re.I)
"""LiteLLM guesses at a model whose name is like these, even if its table lacks it."""
_OTHER_PRICES = re.compile("above|tier|audio|cache_creation|second|session|reasoning_token")
_UNAIDED = ("supports_response_schema", "supports_system_messages")
_ANY_MODEL = {"messages", "response_format"}
_SAMPLING = {"temperature", "top_p", "max_tokens", "stop", "seed", "frequency_penalty", "presence_penalty"}


def endpoint(profile: Profile) -> str:
    return profile.api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or _OPENAI


def plain_facts(profile: Profile) -> Json:
    """The table's entry, which is empty for a model that it lacks; or None where only LiteLLM can say."""
    name = profile.model.removeprefix("openai/")
    if (name == profile.model and ("/" in name or not profile.api_base)) or profile.api_version:
        return None
    if os.environ.get("LITELLM_LOCAL_MODEL_COST_MAP", "true").lower() != "true" or not (table := _table()):
        return None
    if any(map(_ITS_VARIABLES.match, os.environ)):
        return None
    if (facts := table.get(name)) is None:
        known = name.lower() in table or _ITS_NAMES.search(name)
        return None if known or endpoint(profile) == _OPENAI else {}
    is_plain = facts["mode"] == "chat" and all(map(facts.get, _UNAIDED)) and "search" not in name
    return facts if is_plain and not any(map(_OTHER_PRICES.search, facts)) else None


def passes_unchanged(profile: Profile, body: Json) -> bool:
    if (facts := plain_facts(profile)) is None:
        return False
    fields = _ANY_MODEL if facts.get("supports_reasoning") else {*_ANY_MODEL, *_SAMPLING, "tools"}
    schemas = [tool["function"]["parameters"] for tool in body.get("tools", ())]
    return (
        body.keys() <= fields
        and all(isinstance(message["content"], str) for message in body["messages"])
        and not any(schema.keys() & {"anyOf", "oneOf", "allOf"} or b'"pattern' in to_json(schema) for schema in schemas)
    )


def cost(facts: Json, usage: Json) -> float:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    price = facts["input_cost_per_token"]
    sent = (usage["prompt_tokens"] - cached) * price + cached * facts.get("cache_read_input_token_cost", price)
    return float(sent + usage["completion_tokens"] * facts["output_cost_per_token"])


@cache
def _table() -> dict[str, Json]:
    """OpenAI's part of the table that ships with LiteLLM. Empty, should a later version keep it elsewhere."""
    spec = find_spec("litellm")
    path = Path((spec and spec.origin) or "litellm").with_name("model_prices_and_context_window_backup.json")
    entries = from_json(path.read_bytes()) if path.exists() else {}
    return {
        name.removeprefix("openai/").lower(): facts
        for name, facts in entries.items()
        if facts.get("litellm_provider") in ("openai", "text-completion-openai")
    }
