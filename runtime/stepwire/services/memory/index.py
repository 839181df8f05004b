"""A space's entries in a ranker in this process, so that a search is the same, and quick, on either database."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwire.services.search.languages import Language
from stepwire.services.search.ranking import Block, Floats, Ranker
from stepwire.services.search.terms import Clue, language_code, languages_of
from stepwire.services.store.memories import Searchable, Space


class _Entries(NamedTuple):
    """The ranker's rows, with the serial and the expiry of each."""

    ranker: Ranker
    serials: NDArray[np.int64]
    expires: NDArray[np.float64]
    languages: Counter[Language]


_EMPTY = _Entries(Ranker(), np.empty(0, np.int64), np.empty(0), Counter())


class Index:
    """Holds every entry up to `serial`. Some may have gone since: the store has the last word."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries = _EMPTY
        self._removed = 0
        self.serial = 0

    @property
    def languages(self) -> Counter[Language]:
        return self._entries.languages

    def drop_if_stale(self, space: Space) -> None:
        """Start afresh once a tenth of the entries have gone, or the store was restored from an older copy."""
        with self._lock:
            size, expired = len(self._entries.serials), np.count_nonzero(self._entries.expires < time.time())
            if not size or space.serial < self.serial or space.removed - self._removed + expired > size / 10:
                self._entries, self._removed, self.serial = _EMPTY, space.removed, 0

    def extend(self, after: int, last: int, rows: Sequence[Searchable], dimensions: int) -> None:
        """Add the rows of this range of serials, unless another thread has been quicker."""
        with self._lock:
            if after != self.serial:
                return
            if rows:
                ranker, serials, expires, languages = self._entries
                terms, vectors = [row.terms for row in rows], [row.vector for row in rows if row.vector]
                self._entries = _Entries(
                    ranker.plus(Block.of(terms, vectors, dimensions)),
                    np.append(serials, [row.serial for row in rows]),
                    np.append(expires, [row.expires or inf for row in rows]),
                    languages + languages_of(bytes(map(language_code, terms))),
                )
            self.serial = last

    def search(self, clues: list[Clue], vectors: Floats | None, threshold: float) -> tuple[NDArray[np.int64], Floats]:
        """Serials and their scores, the best first and the newer of equals."""
        ranker, serials, expires, _ = self._entries
        scores = ranker.scores(clues, vectors, expires > time.time()).combined()
        found = np.flatnonzero((scores > 0) & (scores >= threshold))[::-1]
        found = found[np.argsort(-scores[found], kind="stable")]
        return serials[found], scores[found]

    def holding(self, clues: list[Clue]) -> list[int]:
        """The serials of the entries with every one of the clues."""
        ranker, serials, *_ = self._entries
        return list(map(int, serials[ranker.shares_held(clues) == 1]))


@lru_cache(maxsize=128)
def index_of(birth: str, model: str | None) -> Index:
    """Runs come and go, and the process keeps the indexes of the spaces that it searched last."""
    return Index()
