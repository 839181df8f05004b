"""The ranker: scores texts by the words that they share with a query (BM25), and by nearness of meaning.

Each text is a *row*, and rows are numbered in the order in which they were added. A row has its terms, and either no
vector or one for each piece of its text. A `Ranker` never changes, so any number of threads may use it. Nor is a row
ever removed: a caller says which rows are *eligible*, and builds a new ranker once too few are.

Rows are kept in blocks. A block's *postings* are a sorted array of 64-bit numbers, each a term (32 bits), a row of the
block (24) and how often the row has the term (8). So the rows with a term are found by two binary searches.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stepwire.services.search.terms import HEAD, Clue

Floats: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]

WORD_SHARE = 0.4
"""Of a score, where meaning has the rest."""
BLOCK_ROWS = 4096
_K1, _B = 1.2, 0.75
"""BM25's usual constants."""
_ABSENT_WEIGHT, _MOST_ABSENT = 0.25, 8
_VECTORS_AT_ONCE = 512
"""As floats, so many stay in the processor's cache."""
_THREADS = min(os.cpu_count() or 1, 4)


def stored_vectors(vectors: Floats) -> bytes:
    """A byte for each dimension: a quarter of the size, and similarities within 0.01."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True).clip(1e-12)
    return bytes(np.round(vectors * (127 / largest)).astype(np.int8))


def similarities(vectors: Floats, query: Floats) -> Floats:
    """For each vector, its product with the nearest of the query's."""
    # Not a matrix product, whose threads cost more than they save, and far more on a busy machine.
    nearest: Floats = reduce(np.maximum, [np.vecdot(vectors, piece) for piece in query])
    return nearest


class Block(NamedTuple):
    postings: NDArray[np.uint64]
    lengths: Floats
    vectors: NDArray[np.int8]
    norms: Floats
    pieces: Rows
    """How many of the vectors belong to each row in turn."""

    @classmethod
    def of(cls, terms: Sequence[bytes], vectors: Sequence[bytes] = (), dimensions: int = 1) -> Block:
        """From each row's `terms.packed` and `stored_vectors`."""
        postings = np.frombuffer(bytearray().join([one[HEAD:] for one in terms]), "<u8")
        sizes = np.array([len(one) // 8 for one in terms])
        totals = np.concatenate([[0], postings.astype(np.uint8).cumsum(dtype=np.int64)])
        lengths = np.diff(totals[sizes.cumsum()], prepend=0).astype(np.float32)
        postings |= np.repeat(np.arange(len(terms), dtype=np.uint64) << 8, sizes)
        postings.sort()
        matrix = np.frombuffer(b"".join(vectors), np.int8).reshape(-1, dimensions)
        norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32)).clip(1)
        return cls(postings, lengths, matrix, norms, np.array([len(one) // dimensions for one in vectors], np.intp))

    @classmethod
    def of_single_vectors(cls, terms: Sequence[bytes], vectors: bytes) -> Block:
        """For rows that have one vector each, or all have none."""
        if not vectors:
            return cls.of(terms)
        return cls.of(terms, [vectors], len(vectors) // len(terms))._replace(pieces=np.ones(len(terms), np.intp))

    def followed_by(self, other: Block) -> Block:
        moved = other._replace(postings=other.postings + (len(self.lengths) << 8))
        joined = Block._make(np.append(self[field], moved[field], axis=0) for field in range(len(self)))
        joined.postings.sort(kind="stable")  # Which merges two sorted runs in one pass.
        return joined

    def meaning(self, query: Floats) -> Floats:
        starts = range(0, len(self.vectors), _VECTORS_AT_ONCE)
        products = [similarities(self.vectors[at : at + _VECTORS_AT_ONCE].astype(np.float32), query) for at in starts]
        each = np.concatenate(products) / self.norms
        return each if len(each) == len(self.pieces) else np.maximum.reduceat(each, self.pieces.cumsum() - self.pieces)


class Scores(NamedTuple):
    """For each row, from 0 to 1. A row that is not eligible has 0."""

    words: Floats
    meaning: Floats | None

    def combined(self) -> Floats:
        return self.words if self.meaning is None else WORD_SHARE * self.words + (1 - WORD_SHARE) * self.meaning


@dataclass(frozen=True)
class Ranker:
    blocks: tuple[Block, ...] = ()

    def __len__(self) -> int:
        return len(self._lengths)

    def plus(self, block: Block) -> Ranker:
        blocks = [*self.blocks, block]
        # Merging neighbours of like size keeps the blocks few, and copies each row only a few times.
        while len(blocks) > 1 and len(blocks[-2].lengths) <= min(2 * len(blocks[-1].lengths), BLOCK_ROWS // 2):
            blocks[-2:] = [blocks[-2].followed_by(blocks[-1])]
        return Ranker(tuple(blocks))

    def scores(self, clues: Sequence[Clue], query: Floats | None, eligible: Mask) -> Scores:
        """`query` has a vector for each piece of the query's text."""
        if not eligible.any():
            return Scores(np.zeros(len(self), np.float32), None)
        if query is None:
            return Scores(self._word_scores(clues, eligible), None)
        with ThreadPoolExecutor(_THREADS) as threads:  # It starts none until it is given work.
            mapped = threads.map if len(self) > 2 * BLOCK_ROWS else map
            meanings = mapped(lambda block: block.meaning(query), self.blocks)
            return Scores(self._word_scores(clues, eligible), np.concatenate(list(meanings)).clip(0, 1) * eligible)

    def shares_held(self, clues: Sequence[Clue]) -> Floats:
        """For each row, how many of the clues it holds, as a share. Unlike a score, it depends on no other row."""
        held = np.zeros(len(self), np.int32)
        for counts in self._counts(clues):
            held += counts > 0
        return (held / max(len(clues), 1)).astype(np.float32)

    @cached_property
    def _lengths(self) -> Floats:
        return np.concatenate([np.empty(0, np.float32), *(block.lengths for block in self.blocks)])

    def _word_scores(self, clues: Sequence[Clue], eligible: Mask) -> Floats:
        """BM25, as a share of what a row of the usual length would get for holding each clue once."""
        size, lengths = np.count_nonzero(eligible), self._lengths
        damping = _K1 * (1 - _B + _B * lengths / max(lengths[eligible].mean(), 1))
        scores, matches = np.zeros(len(self), np.float32), np.zeros(len(self), np.bool_)
        whole, absent = 0.0, 0
        for clue, counts in zip(clues, self._counts(clues), strict=True):
            rows = np.flatnonzero((counts > 0) & eligible)
            if not len(rows):
                absent += clue.weight == 1
                continue
            weight = clue.weight * float(np.log1p((size - len(rows) + 0.5) / (len(rows) + 0.5)))
            scores[rows] += weight * (_K1 + 1) * counts[rows] / (counts[rows] + damping[rows])
            matches[rows] |= clue.suffices
            whole += weight
        # A word that no row holds tells none apart. It weighs little, so that a wordy question still finds its answer.
        whole += min(absent, _MOST_ABSENT) * _ABSENT_WEIGHT * float(np.log1p((size - 0.5) / 1.5))
        scores *= matches
        return scores / max(whole, float(scores.max()), 1e-12)

    def _counts(self, clues: Sequence[Clue]) -> Iterator[NDArray[np.uint8]]:
        """For each clue, how often each row has it."""
        terms = np.fromiter(chain.from_iterable(clue.terms for clue in clues), np.uint64) << 32
        owners = [number for number, clue in enumerate(clues) for _ in clue.terms]
        found: list[list[tuple[int, NDArray[np.uint64]]]] = [[] for _ in clues]
        first_row = 0
        for block in self.blocks:
            starts, ends = block.postings.searchsorted(terms), block.postings.searchsorted(terms | 0xFFFFFFFF)
            for term in np.flatnonzero(starts < ends).tolist():
                found[owners[term]].append((first_row, block.postings[starts[term] : ends[term]]))
            first_row += len(block.lengths)
        for runs in found:
            counts = np.zeros(len(self), np.uint8)
            if runs:
                postings = np.concatenate([run for _, run in runs])
                firsts = np.repeat([first for first, _ in runs], [len(run) for _, run in runs])
                np.maximum.at(counts, (postings.astype(np.uint32) >> 8) + firsts, postings.astype(np.uint8))
            yield counts


def best_first(scores: Floats, chosen: Mask, limit: int) -> Rows:
    """Of the chosen rows. Equals stay in their order."""
    rows = np.flatnonzero(chosen)
    if len(rows) > limit:
        rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
    return rows[np.argsort(-scores[rows], kind="stable")][:limit]
