"""Answers the memory node's calls.

Remembering needs no model. An entry gets its vector from the first search by meaning that meets it, and keeps it.
"""

from __future__ import annotations

import asyncio
import math
import re
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from stepwire.engine.calls import Call
from stepwire.engine.spec import PRIVATE
from stepwire.errors import Failure, StepwireError
from stepwire.services.memory.entries import packed, text_of, with_terms
from stepwire.services.search.words import is_latin, telling, words
from stepwire.services.service import Attempt, Service
from stepwire.services.store.memories import Searchable, space_in
from stepwire.values import Json, digest
from stepwire.values.requests import MemoryRequest

if TYPE_CHECKING:
    from stepwire.services.memory.index import Floats, Index

PRIVATE_SECONDS = 30 * 86_400
"""How long the memory of a run with no conversation lasts. The run may wait for a person, or fail and be resumed."""
PAGE = 2048
EMBEDDED_AT_ONCE = 64
_SIGNED_WORD = re.compile(r"\b\w+[+#]+")
"""Such as C++ or A+, which the index knows only by their letters."""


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
            await memories.put(space, [(entry, terms)], _lifetime(request, address))
            return entry.key
        if request["op"] == "forget":
            if query is not None:
                return await memories.forget(space, await self._keys_holding(space, query, attempt))
            return await memories.forget(space, None if key is None else [key])
        if key is not None:
            found = await memories.get(space, key)
            attempt.notes["found"] = found is not None
            return found.value if found else None
        if query is None:
            return [entry._asdict() for entry in await memories.newest(space, request["limit"])]
        return await self._search(space, request, attempt)

    async def _search(self, space: str, request: MemoryRequest, attempt: Attempt) -> Json:
        memories, query, limit = self.services.store.memories, request["query"], request["limit"]
        if not query.strip() or await memories.space(space) is None:
            return []
        embedder, vector = await self._meaning(query, attempt) if request["by"] == "both" else (None, None)
        index = await self._index(space, embedder, attempt)
        serials, scores = index.search(packed(telling(words(query))), vector, request["threshold"])
        results: list[Json] = []
        start, count = 0, limit
        while len(results) < limit and start < len(serials):
            some = dict(zip(serials[start:][:count].tolist(), scores[start:][:count].tolist(), strict=True))
            entries = await memories.numbered(space, list(some))
            results += [{**entries[n]._asdict(), "score": round(some[n], 3)} for n in some if n in entries]
            start, count = start + count, count * 2
        return results[:limit]

    async def _meaning(self, query: str, attempt: Attempt) -> tuple[str, Floats] | tuple[None, None]:
        """The embedding model and the query's vector; or neither, with a note of why words must do."""
        from stepwire.services.models.embeddings import embed, embedding_model
        from stepwire.settings import load_settings

        if not is_latin(query) and load_settings().embedding_model is None:
            # To that model all such texts mean much the same, which would bring up entries that have no bearing.
            attempt.notes["by_words_alone"] = "The default embedding model does not read this script."
            return None, None
        try:
            return embedding_model(), (await embed([query], attempt))[0]
        except (Failure, StepwireError) as error:
            raise Failure("model", f'{error} Or recall with "by": "words", which needs no model.') from None

    async def _keys_holding(self, space: str, query: str, attempt: Attempt) -> list[str]:
        if not (wanted := words(query)):
            raise Failure("arguments", "The query has no words, so nothing was forgotten.")
        index = await self._index(space, None, attempt)
        entries = await self.services.store.memories.numbered(space, index.holding(packed(wanted)))
        # Two words can share a number, which does for a ranking but not for a removal.
        texts = {entry.key: text_of(entry).casefold() for entry in entries.values()}
        signed = _SIGNED_WORD.findall(query.casefold())
        return [key for key, text in texts.items() if wanted <= words(text) and all(word in text for word in signed)]

    async def _index(self, space: str, embedder: str | None, attempt: Attempt) -> Index:
        from stepwire.services.memory.index import Index, index_of

        memories = self.services.store.memories
        async with self._loading.setdefault(space, asyncio.Lock()):
            if (now := await memories.space(space)) is None:
                return Index()
            index = index_of(now.birth, embedder)
            index.drop_if_stale(now)
            while (after := index.serial) < now.serial:
                rows = await memories.searchable(space, after, PAGE, embedder)
                last = rows[-1].serial if len(rows) == PAGE else max([now.serial, *(row.serial for row in rows)])
                if embedder and any(row.vector is None for row in rows):
                    attempt.progress("Reading new memories", after, now.serial)
                    rows = await self._with_vectors(space, rows, embedder, attempt)
                index.extend(after, last, rows)
            return index

    async def _with_vectors(
        self, space: str, rows: list[Searchable], embedder: str, attempt: Attempt
    ) -> list[Searchable]:
        from stepwire.services.memory.index import stored_vector
        from stepwire.services.models.embeddings import embed

        memories, made = self.services.store.memories, dict[int, bytes]()
        missing = [row.serial for row in rows if row.vector is None]
        for start in range(0, len(missing), EMBEDDED_AT_ONCE):
            if entries := await memories.numbered(space, missing[start : start + EMBEDDED_AT_ONCE]):
                vectors = await embed([text_of(entry) for entry in entries.values()], attempt)
                some = dict(zip(entries, map(stored_vector, vectors), strict=True))
                await memories.keep_vectors(space, embedder, some)
                made |= some
                attempt.alive()
        return [row._replace(vector=vector) for row in rows if (vector := row.vector or made.get(row.serial))]
