"""Texts as vectors: by default from a small ONNX model in this process, or from any LiteLLM provider."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from stepwire.engine.calls import Call, Usage
from stepwire.errors import UsageError
from stepwire.graph.program import Program
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.embedded import local_source
from stepwire.services.models.providers import LITELLM, Providers, failure_of, listed_cost
from stepwire.services.secrets import Secrets
from stepwire.services.service import Attempt, Service
from stepwire.settings import EMBEDDING_MODEL, LOCAL, Profile, load_settings
from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.services.models.encoder import Encoder, Vectors

_BATCH = 64
_REMEMBERED_TEXTS = 10_000


def embedding_model() -> str:
    """Vectors from different models cannot be compared, so whoever stores them stores this too."""
    settings = load_settings()
    return settings.profile(settings.embedding_model or EMBEDDING_MODEL).model


async def embed(texts: Sequence[str], attempt: Attempt | None = None) -> Vectors:
    """A row of unit length for each text. With an attempt, a first download shows progress and is not timed."""
    import numpy as np

    settings = load_settings()
    name = settings.embedding_model or EMBEDDING_MODEL
    profile, batches = settings.profile(name), []
    for start in range(0, len(texts), _BATCH):
        batch = list(texts[start : start + _BATCH])
        if profile.model.startswith(LOCAL):
            encoder = await _encoder(local_source(profile.model)).result(attempt)
            batches.append(await asyncio.to_thread(encoder.encode, batch))
        else:
            batches.append(np.array(await _from_provider(name, profile, batch, attempt), np.float32))
        if attempt:
            attempt.alive()
    vectors: Vectors = np.concatenate(batches) if batches else np.zeros((0, 0), np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


@cache
def _encoder(source: str) -> Preparation[Encoder]:
    def load(report: Report) -> Encoder:
        from stepwire.services.models.encoder import Encoder, fetched

        return Encoder(Path(source) if Path(source).is_absolute() else fetched(source, report))

    return Preparation(load)


async def _from_provider(name: str, profile: Profile, texts: list[str], attempt: Attempt | None) -> list[list[float]]:
    litellm = await LITELLM.result(attempt)
    options = await Providers(attempt.services.secrets if attempt else Secrets()).connection(name, profile)
    options["model"] = options["model"].replace("ollama_chat/", "ollama/")
    try:
        response = await litellm.aembedding(input=[text or " " for text in texts], **profile.parameters | options)
    except Exception as error:
        raise failure_of(error, name, profile, options.get("api_key")) from None
    if attempt and response.usage:
        attempt.spend(Usage(response.usage.prompt_tokens, 0, _cost(profile, response.usage.prompt_tokens)))
    return [item["embedding"] for item in sorted(response.data, key=lambda item: item["index"])]


def _cost(profile: Profile, tokens: int) -> float | None:
    if profile.input_price is not None:
        return tokens * profile.input_price / 1e6
    return listed_cost(profile, {"prompt_tokens": tokens, "completion_tokens": 0})


class EmbeddingService(Service):
    """Answers `{"query", "texts"}` with the similarity of each text to the query, from -1 to 1."""

    failure_kind = "model"

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        settings = load_settings()
        profile = settings.profile(settings.embedding_model or EMBEDDING_MODEL)
        limited = root.limits.cost is not None or program.limits.cost is not None
        if limited and not profile.model.startswith(LOCAL) and _cost(profile, 1) is None:
            raise UsageError(
                f"The graph has a cost limit, but the price of the embedding model {profile.model} is unknown. "
                "Give it a profile with input_price and output_price in the settings, or limit tokens instead."
            )

    def prepare(self, call: Call) -> None:
        call.idempotent, call.version = True, embedding_model()
        call.timeout = call.timeout or 120.0
        call.retries = 2 if call.retries is None else call.retries

    async def perform(self, call: Call, attempt: Attempt) -> Json:
        known, texts = _remembered(call.version), call.request["texts"]
        vectors = {text: known[text] for text in texts if text in known}
        missing = [text for text in texts if text not in vectors]
        query, *fresh = await embed([call.request["query"], *missing], attempt)
        vectors |= zip(missing, fresh, strict=True)
        if len(known) > _REMEMBERED_TEXTS:
            known.clear()
        known |= vectors
        return [round(float(query @ vectors[text]), 4) for text in texts]


@cache
def _remembered(model: str) -> dict[str, Vectors]:
    """A condition's cases are the same on every call."""
    return {}
