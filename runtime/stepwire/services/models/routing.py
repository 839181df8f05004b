"""Answers the calls of a condition that sorts by meaning."""

from __future__ import annotations

import asyncio
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from stepwire.engine.calls import Call
from stepwire.graph.program import Program
from stepwire.services.models.embeddings import (
    ENGLISH,
    MULTILINGUAL,
    Embedder,
    configured_embedder,
    embed,
    encoder_of,
    obstacle_to,
    warn,
)
from stepwire.services.models.prices import require_price
from stepwire.services.models.service import RETRIES, SILENCE_SECONDS
from stepwire.services.search.languages import Language, is_latin, language_of
from stepwire.services.search.passages import pieces
from stepwire.services.search.words import tokens
from stepwire.services.service import Attempt, Service
from stepwire.values import Json
from stepwire.values.requests import EmbeddingRequest

if TYPE_CHECKING:
    from stepwire.services.models.encoder import Vectors

_REMEMBERED_TEXTS = 10_000
_LANGUAGE_SAMPLE = 4_000
"""So many characters at each end of a query tell its language."""
_CLEAR_MATCH = 0.5
_TOKENS_A_FOREIGN_WORD = 2.5


class EmbeddingService(Service[EmbeddingRequest]):
    """For routing by meaning: how near a query is to each of some texts."""

    failure_kind = "model"

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        require_price(*(configured_embedder() or ENGLISH), program, root)

    def prepare(self, call: Call[EmbeddingRequest]) -> None:
        call.idempotent, call.version = True, (configured_embedder() or ENGLISH).model
        call.timeout = call.timeout or SILENCE_SECONDS
        call.retries = RETRIES if call.retries is None else call.retries

    async def perform(self, call: Call[EmbeddingRequest], attempt: Attempt) -> list[float]:
        query, texts = call.request["query"], call.request["texts"]
        if configured := configured_embedder():
            scores = await _by_meaning(query, texts, configured, attempt)
        else:
            scores = await _by_language(query, texts, attempt)
        return [round(scores[text], 4) for text in texts]


async def _by_language(query: str, texts: list[str], attempt: Attempt) -> dict[str, float]:
    ends = {query[:_LANGUAGE_SAMPLE], query[-_LANGUAGE_SAMPLE:]}
    said = [_language_and_words(text) for text in (*ends, " ".join(texts))]
    if not any(language.is_foreign for language, _ in [*said, *map(_language_and_words, texts)]):
        scores = await _by_meaning(query, texts, ENGLISH, attempt)
        # A few words with no filler, as in "Passwort vergessen", are foreign if the English model makes little of them.
        encoder = await encoder_of(ENGLISH, attempt)
        splits = [encoder.tokens_a_word(words) for language, words in said if language is Language.UNKNOWN]
        if max(scores.values()) >= _CLEAR_MATCH or max(splits, default=0) < _TOKENS_A_FOREIGN_WORD:
            return scores
    return await _in_any_language(query, texts, attempt)


async def _in_any_language(query: str, texts: list[str], attempt: Attempt) -> dict[str, float]:
    by_words = await asyncio.to_thread(_keywords_held, query, texts)
    if why := await obstacle_to(MULTILINGUAL, attempt):
        warn(attempt, f"The text is not in English, and may have been sorted wrongly. {why}")
        # To the English model, all texts in a script that it does not read mean much the same.
        others = [text for text in texts if text not in by_words]
        return by_words | (await _by_meaning(query, others, ENGLISH, attempt) if others else {})
    scores = await _by_meaning(query, texts, MULTILINGUAL, attempt)
    return scores | {text: share for text, share in by_words.items() if share >= max(scores[text], 0.5)}


@lru_cache(maxsize=1024)
def _language_and_words(text: str) -> tuple[Language, list[str]]:
    found = tokens(text)
    return language_of(found), [token.text for token in found if token.text.isalpha()]


def _keywords_held(query: str, texts: list[str]) -> dict[str, float]:
    """A text in a script other than Latin may be a list of keywords. For each such, the share that the query holds."""
    from stepwire.services.search.ranking import Block, Ranker
    from stepwire.services.search.terms import packed, query_of

    ranker, shares = Ranker().plus(Block.of([packed(query)])), {}
    for text in texts:
        if (found := tokens(text)) and not any(is_latin(token.text) for token in found):
            clues = [clue for clue in query_of(text).clues if clue.weight == 1]
            shares[text] = float(ranker.shares_held(clues)[0])
    return shares


async def _by_meaning(query: str, texts: list[str], embedder: Embedder, attempt: Attempt) -> dict[str, float]:
    import numpy as np

    from stepwire.services.search.ranking import similarities

    known, asked = _remembered(embedder.model), pieces(query)
    vectors = {text: known[text] for text in texts if text in known}
    missing = [text for text in texts if text not in vectors]
    made = await embed([*asked, *missing], embedder, attempt)
    vectors |= zip(missing, made[len(asked) :], strict=True)
    if len(known) > _REMEMBERED_TEXTS:
        known.clear()
    known |= vectors
    nearness = similarities(np.stack(list(vectors.values())), made[: len(asked)])
    return dict(zip(vectors, nearness.tolist(), strict=True))


@cache
def _remembered(model: str) -> dict[str, Vectors]:
    """A condition's cases are the same on every call."""
    return {}
