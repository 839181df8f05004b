"""Asking a provider or a local server which models it offers."""

from __future__ import annotations

import re

import aiohttp
from typing_extensions import TypedDict

from stepwire.errors import Failure
from stepwire.services.models.chat_client import address_of, connection_failure
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.failures import key_failure, provider_failure, unreachable
from stepwire.services.models.network import proxy_for, session, trust_for
from stepwire.services.models.prices import counts, priced
from stepwire.values import Json

_SECONDS = 20
_NOT_FOR_CHAT = re.compile(r"embed|whisper|tts|dall-e|moderation|rerank|transcribe|realtime|image|audio|sora")


class ListedModel(TypedDict):
    name: str
    input_price: float | None
    output_price: float | None
    """US dollars for a million tokens."""
    context_tokens: int | None
    sees: bool


async def list_models(provider: Endpoint, key: str | None) -> list[ListedModel]:
    """Those for chat, by name. `provider` is an endpoint with no model."""
    if not provider.address:
        raise Failure("model", f"Give the endpoint of {provider.name}.")
    if not key and provider.provider != "ollama":
        raise key_failure(provider, "needs a key")
    listed = await _fetch(provider, key or "")
    entries = listed.get("data") or listed.get("models") or [] if isinstance(listed, dict) else listed
    models = [model for entry in entries if isinstance(entry, dict) and (model := _model(provider, entry))]
    return sorted({model["name"]: model for model in models}.values(), key=lambda model: model["name"])


async def _fetch(provider: Endpoint, key: str) -> Json:
    (url, headers), connections = _request(provider, key), await session()
    try:
        async with connections.get(
            url,
            headers=headers,
            proxy=proxy_for(url),
            ssl=trust_for(url),
            timeout=aiohttp.ClientTimeout(_SECONDS),
            allow_redirects=False,
        ) as response:
            if response.status >= 300:
                body = await response.text(errors="replace")
                raise provider_failure(provider, key, response.status, body, response.headers)
            listed = await response.json(content_type=None)
    except TimeoutError:
        raise unreachable(provider.name) from None
    except (aiohttp.ClientError, OSError) as error:
        raise connection_failure(provider.name, error) from None
    except ValueError:
        listed = None
    if not isinstance(listed, dict | list):
        raise Failure("model", f"{provider.name} gave no list of models. Check the endpoint, which often ends in /v1.")
    return listed


def _request(provider: Endpoint, key: str) -> tuple[str, dict[str, str]]:
    base = provider.address
    match provider.provider:
        case "anthropic":
            headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
            return f"{base.removesuffix('/v1')}/v1/models?limit=1000", headers
        case "gemini":
            return f"{base}/models?pageSize=1000", {"x-goog-api-key": key}
        case "ollama":
            return f"{base}/api/tags", {"Authorization": f"Bearer {key}"} if key else {}
        case "azure":  # Later versions list the models that could be deployed, and not the deployments.
            root = base.partition("/openai/")[0].removesuffix("/openai")
            return f"{root}/openai/deployments?api-version=2023-03-15-preview", {"api-key": key}
    address = address_of(provider, key)
    return address.url.replace("/chat/completions", "/models"), dict(address.headers)


def _model(provider: Endpoint, entry: dict[str, Json]) -> ListedModel | None:
    own_name = str(entry.get("id") or entry.get("name") or "").removeprefix("models/")
    name = f"{provider.provider}/{own_name}"
    endpoint = Endpoint.of(name, provider.profile.model_copy(update={"model": name}))
    facts, methods = endpoint.facts, entry.get("supportedGenerationMethods", ["generateContent"])
    chats = facts["mode"] in ("chat", "responses") if "mode" in facts else not _NOT_FOR_CHAT.search(own_name.lower())
    if not (own_name and chats and "generateContent" in methods):
        return None
    context = entry.get("context_length") or entry.get("inputTokenLimit") or entry.get("max_model_len")
    return {
        "name": name,
        "input_price": _per_million(priced(endpoint, counts(1, 0)).cost),
        "output_price": _per_million(priced(endpoint, counts(0, 1)).cost),
        "context_tokens": context or facts.get("max_input_tokens"),
        "sees": bool(facts.get("supports_vision")),
    }


def _per_million(price: float | None) -> float | None:
    return None if price is None else round(price * 1e6, 6)
