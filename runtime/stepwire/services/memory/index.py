"""A space's entries as arrays in this process, so that a search is a few passes over memory on either database."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwire.services.store.memories import Searchable, Space

Floats = NDArray[np.float32]

WORD_SHARE = 0.4
"""Of a score, where meaning has the rest."""
_SIEVE_BITS = 16


def stored_vector(vector: Floats) -> bytes:
    """A byte for each dimension: a quarter of the size, and similarities within 0.01."""
    return bytes(np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8))


class _Block(NamedTuple):
    serials: NDArray[np.int64]
    expires: NDArray[np.float64]
    sizes: NDArray[np.int64]
    """How many of `terms` belong to each entry in turn."""
    terms: NDArray[np.uint32]
    vectors: NDArray[np.int8]
    norms: Floats

    @classmethod
    def of(cls, rows: Sequence[Searchable]) -> _Block:
        vectors = np.frombuffer(b"".join(row.vector or b"" for row in rows), np.int8).reshape(len(rows), -1)
        return cls(
            np.array([row.serial for row in rows]),
            np.array([row.expires or inf for row in rows]),
            np.array([len(row.terms) // 4 for row in rows]),
            np.frombuffer(b"".join(row.terms for row in rows), "<u4"),
            vectors,
            np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)).clip(1),
        )


class Index:
    """Holds every entry up to `serial`. Some may have gone since: the store has the last word."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: list[_Block] = []
        self._removed = 0
        self.serial = 0

    def drop_if_stale(self, space: Space) -> None:
        """Start afresh once a tenth of the entries have gone, or the store was restored from an older copy."""
        with self._lock:
            size = sum(len(block.serials) for block in self._blocks)
            expired = sum(np.count_nonzero(block.expires < time.time()) for block in self._blocks)
            if not size or space.serial < self.serial or space.removed - self._removed + expired > size / 10:
                self._blocks, self._removed, self.serial = [], space.removed, 0

    def extend(self, after: int, last: int, rows: Sequence[Searchable]) -> None:
        """Add the rows of this range of serials, unless another thread has been quicker."""
        with self._lock:
            if after != self.serial:
                return
            blocks = [*self._blocks, _Block.of(rows)] if rows else self._blocks
            # Merging neighbours of like size keeps the blocks few, and copies each entry only a few times.
            while len(blocks) > 1 and len(blocks[-2].serials) <= min(2 * len(blocks[-1].serials), 2048):
                blocks = [*blocks[:-2], _Block._make(map(np.concatenate, zip(*blocks[-2:], strict=True)))]
            self._blocks, self.serial = blocks, last

    def search(self, terms: bytes, vector: Floats | None, threshold: float) -> tuple[NDArray[np.int64], Floats]:
        """Serials and their scores, the best first and the newer of equals."""
        blocks = self._blocks
        if not blocks:
            return np.empty(0, np.int64), np.empty(0, np.float32)
        scores = _word_scores(blocks, np.frombuffer(terms, "<u4"))
        if vector is not None:
            meaning = np.concatenate([_similarities(block, vector) for block in blocks])
            scores = WORD_SHARE * scores + (1 - WORD_SHARE) * meaning.clip(0, 1)
        alive = np.concatenate([block.expires for block in blocks]) > time.time()
        found = np.flatnonzero(alive & (scores > 0) & (scores >= threshold))[::-1]
        found = found[np.argsort(-scores[found], kind="stable")]
        return np.concatenate([block.serials for block in blocks])[found], scores[found]

    def holding(self, terms: bytes) -> list[int]:
        """The serials of the entries with every one of the terms."""
        query = np.frombuffer(terms, "<u4")
        return [
            serial
            for block in self._blocks
            for serial in block.serials[
                np.bincount(_matches(block, query)[0], minlength=len(block.serials)) == len(query)
            ].tolist()
        ]


@lru_cache(maxsize=64)
def index_of(birth: str, embedder: str | None) -> Index:
    """Runs come and go, and the process keeps the indexes of the spaces that it searched last."""
    return Index()


def _similarities(block: _Block, vector: Floats) -> Floats:
    # Not a matrix product, whose threads cost more than they save, and far more on a busy machine.
    similarities: Floats = np.vecdot(block.vectors.astype(np.float32), vector) / block.norms
    return similarities


def _matches(block: _Block, query: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each occurrence of a term of the sorted query: the entry that holds it, and which term it is."""
    sieve = np.zeros(1 << _SIEVE_BITS, bool)
    sieve[query >> (32 - _SIEVE_BITS)] = True
    places = np.flatnonzero(sieve.take(block.terms >> (32 - _SIEVE_BITS)))
    which = query.searchsorted(block.terms[places]).clip(max=len(query) - 1)
    real = query[which] == block.terms[places]
    return block.sizes.cumsum().searchsorted(places[real], "right"), which[real]


def _word_scores(blocks: list[_Block], query: NDArray[np.uint32]) -> Floats:
    """The share of the query that each entry holds, where rare words weigh more, and a little less if it is long."""
    matches = [_matches(block, query) for block in blocks]
    sizes = np.concatenate([block.sizes for block in blocks])
    holders = np.bincount(np.concatenate([which for _, which in matches]), minlength=len(query))
    # A word that no entry holds tells none apart. It weighs little, so that a wordy question still finds its answer.
    weights = np.where(holders, np.log1p((len(sizes) + 0.5) / (holders + 0.5)), 0.25)
    held = [
        np.bincount(entries, weights[which], len(block.sizes))
        for block, (entries, which) in zip(blocks, matches, strict=True)
    ]
    brevity = 0.8 + 0.2 * len(query) / sizes.clip(max(len(query), 1))
    scores: Floats = (np.concatenate(held) / (weights.sum() or 1) * brevity).astype(np.float32)
    return scores
