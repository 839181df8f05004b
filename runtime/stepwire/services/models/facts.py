"""What is known of a model: LiteLLM's table, read as a file, since importing LiteLLM takes seconds."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

from pydantic_core import from_json

from stepwire.values import Json

Facts: TypeAlias = Mapping[str, Json]
"""An entry of the table, such as `supports_vision` and `input_cost_per_token`. Empty for an unknown model."""

_TABLE = "model_prices_and_context_window_backup.json"
_PROVIDER_LIST = "provider_endpoints_support_backup.json"
_UNLISTED = ("vertex_ai_beta", "sagemaker_nova", "nano-gpt", "aiohttp_openai", "databricks_agent", "a2a_agent")
"""Providers that are in neither file."""
_API_PREFIX = re.compile(r"^(converse|invoke|responses|o_series|gpt5_series|eu|us|global)/")


@cache
def _packaged(name: str) -> bytes:
    """An empty object where LiteLLM is not installed, as in an export that uses only the embedded model."""
    package = find_spec("litellm")
    path = Path(package.origin).with_name(name) if package and package.origin else None
    return path.read_bytes() if path and path.is_file() else b"{}"


@lru_cache(maxsize=1024)
def _packaged_entry(key: str) -> Facts:
    """Parses just that entry. The whole table has thousands, and would add a tenth to a command's time."""
    table = _packaged(_TABLE)
    if not (found := re.search(re.escape(json.dumps(key).encode()) + rb":\s*(?=\{)", table)):
        return {}
    entry: Facts = json.JSONDecoder().raw_decode(table[found.end() :].decode())[0]
    return entry


def facts_of(provider: str, model: str) -> Facts:
    """`model` is without the provider's prefix."""
    # A program may have told LiteLLM of more models, with `register_model`.
    registered = getattr(sys.modules.get("litellm"), "__dict__", {}).get("model_cost", {})
    return _entry(_packaged_entry, provider, model) or _entry(registered.get, provider, model) or _family_facts(model)


def _entry(look_up: Callable[[str], Facts | None], provider: str, model: str) -> Facts:
    for spelling in _spellings(model):
        if entry := look_up(f"{provider}/{spelling}"):
            return entry
        if (entry := look_up(spelling)) and entry.get("litellm_provider", provider).startswith(provider):
            return entry
    return {}


def _spellings(model: str) -> Iterator[str]:
    yield model
    yield (plain := _API_PREFIX.sub("", model))
    if plain.startswith("ft:"):  # A fine-tuned model is ft:base:owner:label:id.
        yield ":".join(plain.split(":")[:2])
    yield re.sub(r"^[a-z-]{2,6}\.(?=\w+\.)", "", plain)  # Bedrock's names may begin with a region.


@lru_cache(maxsize=256)
def _family_facts(model: str) -> Facts:
    """The table has rules for models that are newer than it, such as any Claude. They give no prices."""
    rules = _packaged_entry("fallback_generalizations").get("rules", ())
    fitting = [rule["model_info"] for rule in rules if re.search(rule["pattern"], model, re.IGNORECASE)]
    return {name: fact for facts in fitting for name, fact in facts.items()}


def provider_of_bare_name(model: str) -> str:
    """Of a name without a prefix, such as gpt-4o. Empty if the table does not tell."""
    facts = _packaged_entry(model) or _family_facts(model)
    return str(facts.get("litellm_provider", "")).partition("-")[0]


def is_provider(prefix: str) -> bool:
    """Whether it is one of LiteLLM's providers, and not the start of a model's own name, as `Qwen` is."""
    added = getattr(sys.modules.get("litellm"), "__dict__", {}).get("custom_provider_map", ())
    return prefix in _providers() or any(prefix == one["provider"] for one in added)


@cache
def _providers() -> frozenset[str]:
    priced = (facts.get("litellm_provider") for facts in from_json(_packaged(_TABLE)).values())
    return frozenset([*from_json(_packaged(_PROVIDER_LIST)).get("providers", ()), *filter(None, priced), *_UNLISTED])
