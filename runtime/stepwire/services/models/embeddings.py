"""Texts as vectors: by default from a small ONNX model in this process, or from any LiteLLM provider."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from stepwire.engine.calls import Call
from stepwire.graph.program import Program
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.embedded import local_source
from stepwire.services.models.litellm_route import embeddings_from
from stepwire.services.models.prices import require_price
from stepwire.services.models.service import RETRIES, SILENCE_SECONDS
from stepwire.services.search.words import is_latin, telling, words
from stepwire.services.service import Attempt, Service
from stepwire.services.turns import MODEL_CONNECTIONS
from stepwire.settings import EMBEDDING_MODEL, LOCAL, Profile, load_settings
from stepwire.values import Json
from stepwire.values.requests import EmbeddingRequest

if TYPE_CHECKING:
    from stepwire.services.models.encoder import Encoder, Vectors

_BATCH = 64
_REMEMBERED_TEXTS = 10_000


def embedding_model() -> str:
    """Vectors from different models cannot be compared, so whoever stores them stores this too."""
    return _chosen()[1].model


def _chosen() -> tuple[str, Profile]:
    settings = load_settings()
    name = settings.embedding_model or EMBEDDING_MODEL
    return name, settings.profile(name)


async def embed(texts: Sequence[str], attempt: Attempt | None = None) -> Vectors:
    """A row of unit length for each text. With an attempt, a first download shows progress and is not timed."""
    import numpy as np

    (name, profile), batches = _chosen(), []
    for start in range(0, len(texts), _BATCH):
        batch = list(texts[start : start + _BATCH])
        if profile.model.startswith(LOCAL):
            encoder = await _encoder(local_source(profile.model)).result(attempt)
            with attempt.untimed() if attempt else nullcontext():  # It may queue for a thread, and it always ends.
                batches.append(await asyncio.to_thread(encoder.encode, batch))
        else:
            async with MODEL_CONNECTIONS.turn(attempt) if attempt else nullcontext():
                batches.append(np.array(await embeddings_from(name, profile, batch, attempt), np.float32))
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


class EmbeddingService(Service[EmbeddingRequest]):
    failure_kind = "model"

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        require_price(*_chosen(), program, root)

    def prepare(self, call: Call[EmbeddingRequest]) -> None:
        call.idempotent, call.version = True, embedding_model()
        call.timeout = call.timeout or SILENCE_SECONDS
        call.retries = RETRIES if call.retries is None else call.retries

    async def perform(self, call: Call[EmbeddingRequest], attempt: Attempt) -> list[float]:
        texts = call.request["texts"]
        # To the default model, all texts in a script that it does not read mean much the same.
        unread = [text for text in texts if not is_latin(text)] if load_settings().embedding_model is None else []
        said = words(call.request["query"]) if unread else set()
        scores = {text: len(own & said) / len(own) for text in unread if (own := telling(words(text)))}
        if scores:
            attempt.notes["by_words_alone"] = list(scores)
        if others := [text for text in texts if text not in scores]:
            scores |= await self._by_meaning(call, others, attempt)
        return [round(scores[text], 4) for text in texts]

    async def _by_meaning(self, call: Call[EmbeddingRequest], texts: list[str], attempt: Attempt) -> dict[str, float]:
        known = _remembered(call.version)
        vectors = {text: known[text] for text in texts if text in known}
        missing = [text for text in texts if text not in vectors]
        query, *fresh = await embed([call.request["query"], *missing], attempt)
        vectors |= zip(missing, fresh, strict=True)
        if len(known) > _REMEMBERED_TEXTS:
            known.clear()
        known |= vectors
        return {text: float(query @ vectors[text]) for text in texts}


@cache
def _remembered(model: str) -> dict[str, Vectors]:
    """A condition's cases are the same on every call."""
    return {}
