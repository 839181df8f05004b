"""Answers the memory node's calls.

Remembering needs no model. An entry gets its vector from the first search by meaning that meets it, and keeps it.
"""

from __future__ import annotations

import asyncio
import math
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from stepwire.engine.calls import Call
from stepwire.engine.spec import PRIVATE
from stepwire.errors import Failure, StepwireError
from stepwire.files import files_of
from stepwire.services.memory.entries import pieces_of, text_of, with_terms
from stepwire.services.search.passages import pieces
from stepwire.services.search.terms import candidate_clues, is_current, packed, query_of
from stepwire.services.search.words import holds_every_word
from stepwire.services.service import Attempt, Service
from stepwire.services.store.memories import Searchable, space_in
from stepwire.values import Json, digest
from stepwire.values.requests import MemoryRequest

if TYPE_CHECKING:
    from stepwire.services.memory.index import Index
    from stepwire.services.models.embeddings import Embedder

PRIVATE_SECONDS = 30 * 86_400
"""How long the memory of a run with no conversation lasts. The run may wait for a person, or fail and be resumed."""
PAGE = 2048
EMBEDDED_AT_ONCE = 64


def space_of(request: MemoryRequest, address: str | None = None) -> str:
    """Shared memory has no address. Nor has a run of release 0.2.0 that named no conversation of its own."""
    if address and request["scope"] == "conversation":
        return space_in(address, request.get("collection"))
    return digest([request["scope"], request.get("conversation"), request.get("collection")])


def _lifetime(request: MemoryRequest, address: str | None) -> float | None:
    ttl = request.get("ttl")
    owner = address or request.get("conversation") or ""
    is_private = request["scope"] == "conversation" and owner.startswith(PRIVATE)
    return min(ttl or math.inf, PRIVATE_SECONDS) if is_private else ttl


class MemoryService(Service):
    @cached_property
    def _loading(self) -> WeakValueDictionary[str, asyncio.Lock]:
        """By space, so that searches which begin together read and embed its new entries once."""
        return WeakValueDictionary()

    def prepare(self, call: Call) -> None:
        call.idempotent = call.request["op"] == "recall"
        call.cache = None  # A subgraph lends its cache to the calls inside, and a recall must see what was just kept.

    async def perform(self, call: Call, attempt: Attempt) -> Json:
        request: MemoryRequest = call.request
        memories, address = self.services.store.memories, call.memory_address
        space, key, query = space_of(request, address), request.get("key"), request.get("query")
        if address and request.get("conversation") is not None:
            await self.services.store.conversations.inherit_memory(address, request.get("collection"))
        if request["op"] == "remember":
            entry, terms = with_terms(key, request["value"])
            await memories.put(space, [(entry, terms)], _lifetime(request, address), files_of(call))
            return entry.key
        if request["op"] == "forget":
            if query is not None:
                return await memories.forget(space, await self._keys_holding(space, query, attempt))
            return await memories.forget(space, None if key is None else [key])
        recalled = await self._recall(space, request, attempt)
        await self.services.store.files.lend_memories(space, recalled, files_of(call))
        return recalled

    async def _recall(self, space: str, request: MemoryRequest, attempt: Attempt) -> Json:
        memories = self.services.store.memories
        if (key := request.get("key")) is not None:
            found = await memories.get(space, key)
            attempt.notes["found"] = found is not None
            return found.value if found else None
        if request.get("query") is None:
            return [entry._asdict() for entry in await memories.newest(space, request["limit"])]
        return await self._search(space, request, attempt)

    async def _search(self, space: str, request: MemoryRequest, attempt: Attempt) -> Json:
        memories, text, limit = self.services.store.memories, request["query"], request["limit"]
        if not text.strip():
            return []
        query, index, vectors = query_of(text), await self._index(space, None, attempt), None
        if request["by"] == "both" and index.languages:
            from stepwire.services.models.embeddings import ENGLISH, embed, embedder_for

            if embedder := await embedder_for(query.language, index.languages, ENGLISH, attempt):
                try:
                    vectors = await embed(pieces(text), embedder, attempt)
                except (Failure, StepwireError) as error:
                    raise Failure("model", f'{error} Or recall with "by": "words", which needs no model.') from None
                index = await self._index(space, embedder, attempt, vectors.shape[1])
        serials, scores = index.search(query.clues, vectors, request["threshold"])
        results: list[Json] = []
        start, count = 0, limit
        while len(results) < limit and start < len(serials):
            some = dict(zip(serials[start:][:count].tolist(), scores[start:][:count].tolist(), strict=True))
            entries = await memories.numbered(space, list(some))
            results += [{**entries[n]._asdict(), "score": round(some[n], 3)} for n in some if n in entries]
            start, count = start + count, count * 2
        return results[:limit]

    async def _keys_holding(self, space: str, query: str, attempt: Attempt) -> list[str]:
        if not (clues := candidate_clues(query)):
            raise Failure("arguments", "The query has no words, so nothing was forgotten.")
        index = await self._index(space, None, attempt)
        entries = await self.services.store.memories.numbered(space, index.holding(clues))
        return [entry.key for entry in entries.values() if holds_every_word(text_of(entry), query)]

    async def _index(self, space: str, embedder: Embedder | None, attempt: Attempt, dimensions: int = 1) -> Index:
        from stepwire.services.memory.index import Index, index_of

        memories = self.services.store.memories
        async with self._loading.setdefault(space, asyncio.Lock()):
            if (now := await memories.space(space)) is None:
                return Index()
            model = embedder.model if embedder else None
            index = index_of(now.birth, model)
            index.drop_if_stale(now)
            while (after := index.serial) < now.serial:
                rows = await memories.searchable(space, after, PAGE, model)
                last = rows[-1].serial if len(rows) == PAGE else max([now.serial, *(row.serial for row in rows)])
                if not all(is_current(row.terms) for row in rows):
                    attempt.progress("Indexing older memories", after, now.serial)
                    rows = await self._with_current_terms(space, rows, attempt)
                if embedder and any(row.vector is None for row in rows):
                    attempt.progress("Reading new memories", after, now.serial)
                    rows = await self._with_vectors(space, rows, embedder, attempt)
                index.extend(after, last, rows, dimensions)
            return index

    async def _with_current_terms(self, space: str, rows: list[Searchable], attempt: Attempt) -> list[Searchable]:
        """For entries of an earlier release. Their vectors stay, unless they left out the end of a long text."""
        memories = self.services.store.memories
        entries = await memories.numbered(space, [row.serial for row in rows if not is_current(row.terms)])
        made = await asyncio.to_thread(lambda: {serial: packed(text_of(entry)) for serial, entry in entries.items()})
        long = {serial for serial, entry in entries.items() if len(pieces_of(entry)) > 1}
        await memories.keep_terms(space, made, drop_vectors=long)
        attempt.alive()
        return [
            row._replace(terms=terms, vector=None if row.serial in long else row.vector)
            for row in rows
            if is_current(terms := made.get(row.serial, row.terms))
        ]

    async def _with_vectors(
        self, space: str, rows: list[Searchable], embedder: Embedder, attempt: Attempt
    ) -> list[Searchable]:
        from stepwire.services.models.embeddings import embed
        from stepwire.services.search.ranking import stored_vectors

        memories, made = self.services.store.memories, dict[int, bytes]()
        missing = [row.serial for row in rows if row.vector is None]
        for start in range(0, len(missing), EMBEDDED_AT_ONCE):
            if entries := await memories.numbered(space, missing[start : start + EMBEDDED_AT_ONCE]):
                texts = {serial: pieces_of(entry) for serial, entry in entries.items()}
                vectors = iter(await embed(list(chain(*texts.values())), embedder, attempt))
                some = {at: b"".join(stored_vectors(next(vectors)) for _ in own) for at, own in texts.items()}
                await memories.keep_vectors(space, embedder.model, some)
                made |= some
                attempt.alive()
        return [row._replace(vector=vector) for row in rows if (vector := row.vector or made.get(row.serial))]
