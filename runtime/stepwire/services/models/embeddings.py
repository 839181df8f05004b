"""Texts as vectors: by default from a small ONNX model in this process, or from any LiteLLM provider."""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stepwire.errors import Failure
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.embedded import local_source
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.litellm_route import embeddings_from
from stepwire.services.rate_limits import within_rate_limit
from stepwire.services.search.languages import Language
from stepwire.services.service import Attempt
from stepwire.services.turns import MODEL_CONNECTIONS
from stepwire.settings import EMBEDDING_MODEL, LOCAL, Profile, load_settings

if TYPE_CHECKING:
    from stepwire.services.models.encoder import Encoder, Vectors

_BATCH = 64
_RETRY_DOWNLOAD_SECONDS = 300
_MOST_FOR_ONE_QUERY = 2_000
"""A foreign query has English texts embedded a second time, unless there are more than this."""


class Embedder(NamedTuple):
    name: str
    profile: Profile

    @property
    def model(self) -> str:
        """Vectors from different models cannot be compared, so whoever stores them stores this too."""
        return self.profile.model

    @classmethod
    def of(cls, model: str) -> Embedder:
        return cls(model, Profile(model=model))


ENGLISH = Embedder.of(EMBEDDING_MODEL)
QUICK_ENGLISH = Embedder.of(f"{EMBEDDING_MODEL}:8-bit")
"""The same model, for whole folders."""
MULTILINGUAL = Embedder.of(f"{LOCAL}sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
"""It reads some fifty languages, but is slower than the English model, and weaker in English."""

_unavailable: dict[str, tuple[float, str]] = {}
"""By model: when it last failed to load, and why."""


def configured_embedder() -> Embedder | None:
    """The model that the settings name. Without one, the texts' language decides."""
    settings = load_settings()
    name = settings.embedding_model
    return Embedder(name, settings.profile(name)) if name else None


async def embedder_for(
    query: Language, texts: Counter[Language], english: Embedder, attempt: Attempt
) -> Embedder | None:
    """The model for searching texts of these languages. With None, words must do, and the attempt's notes say why."""
    if configured := configured_embedder():
        return configured
    foreign = sum(count for language, count in texts.items() if language.is_foreign)
    chosen = english
    if 3 * foreign > texts[Language.ENGLISH] + texts[Language.UNKNOWN] / 10:
        chosen = MULTILINGUAL
    elif query.is_foreign:
        if texts.total() > _MOST_FOR_ONE_QUERY:
            warn(attempt, "Searched by words alone, as the texts are in English and the query is not.")
            return None
        chosen = MULTILINGUAL
    if why := await obstacle_to(chosen, attempt):
        warn(attempt, f"Searched by words alone. {why}")
        return None
    return chosen


def warn(attempt: Attempt, text: str) -> None:
    """Add to the note that front ends show to the user."""
    if text not in (earlier := attempt.notes.get("warning", "")):
        attempt.notes["warning"] = f"{earlier} {text}".lstrip()


async def obstacle_to(embedder: Embedder, attempt: Attempt) -> str | None:
    """Why a built-in model cannot be had, as on a machine with no network. Not every call waits to find that out."""
    failed_at, why = _unavailable.get(embedder.model, (-math.inf, None))
    if time.monotonic() - failed_at < _RETRY_DOWNLOAD_SECONDS:
        return why
    try:
        await encoder_of(embedder, attempt)
    except Failure as failure:
        _unavailable[embedder.model] = time.monotonic(), failure.message
        return failure.message
    return None


async def embed(texts: Sequence[str], embedder: Embedder, attempt: Attempt | None = None) -> Vectors:
    """A row of unit length for each text. With an attempt, a first download shows progress and is not timed."""
    import numpy as np

    batches = []
    for start in range(0, len(texts), _BATCH):
        batch = list(texts[start : start + _BATCH])
        if embedder.model.startswith(LOCAL):
            encoder = await encoder_of(embedder, attempt)
            with attempt.untimed() if attempt else nullcontext():  # It may queue for a thread, and it always ends.
                batches.append(await asyncio.to_thread(encoder.encode, batch))
        else:
            batches.append(np.array(await _from_provider(batch, embedder, attempt), np.float32))
        if attempt:
            attempt.alive()
    vectors: Vectors = np.concatenate(batches) if batches else np.zeros((0, 0), np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


async def _from_provider(texts: list[str], embedder: Embedder, attempt: Attempt | None) -> list[list[float]]:
    """Only a batch that meets a rate limit is sent again, not those before it."""
    name, profile = embedder
    if attempt is None:
        return await embeddings_from(name, profile, texts, None)

    async def send() -> list[list[float]]:
        async with MODEL_CONNECTIONS.turn(attempt):
            return await embeddings_from(name, profile, texts, attempt)

    return await within_rate_limit(f"{Endpoint.of(name, profile).origin} {profile.key_variable or name}", attempt, send)


_NO_RUNTIME = (
    "The embedded embedding models need onnxruntime, which has no build for this Python on this machine. "
    "Use Python 3.13, choose a provider's embedding model in the settings, or search by words."
)


async def encoder_of(embedder: Embedder, attempt: Attempt | None) -> Encoder:
    return await _encoder(local_source(embedder.model)).result(attempt)


@cache
def _encoder(source: str) -> Preparation[Encoder]:
    def load(report: Report) -> Encoder:
        from stepwire.services.models.encoder import Encoder, converted, fetched, fetched_quantized

        if not find_spec("onnxruntime"):  # Before anything is downloaded.
            raise Failure("model", _NO_RUNTIME)
        if LOCAL + source == MULTILINGUAL.model:
            return Encoder(converted(source, report), centred=True)
        if LOCAL + source == QUICK_ENGLISH.model:
            return Encoder(fetched_quantized(ENGLISH.model.removeprefix(LOCAL), report))
        return Encoder(Path(source) if Path(source).is_absolute() else fetched(source, report))

    return Preparation(load)
