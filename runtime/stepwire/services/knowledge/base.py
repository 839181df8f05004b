"""Searches a folder, with what this process has already loaded of its index.

Each search looks at the status of every file that it covers. If those are as they were last time, it uses the same
*view*: the files' parts in order. The ranker may hold more parts than a view, from other patterns or from before an
edit, and only the view's rows are eligible. So a result depends on the files alone, not on the searches before it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stepwire.errors import Failure
from stepwire.home import data_folder
from stepwire.services.knowledge.index import FileRecord, FolderIndex, Outdated
from stepwire.services.knowledge.indexing import Indexing, Status, off_the_clock, statuses
from stepwire.services.knowledge.parts import Placed
from stepwire.services.models.embeddings import QUICK_ENGLISH, embed, embedder_for, warn
from stepwire.services.search.citations import Citation, Hit
from stepwire.services.search.passages import pieces
from stepwire.services.search.ranking import BLOCK_ROWS, Block, Floats, Ranker, Rows, best_first
from stepwire.services.search.terms import Query, languages_of, query_of
from stepwire.services.service import Attempt

LEAST_MEANING = 0.25
"""The similarity from which a passage is a match although it shares no word with the query."""
_TRIES = 4
_NAMED_IN_WARNING, _MOST_LISTED = 3, 100


class _View:
    def __init__(self, files: dict[str, Status], records: Mapping[str, FileRecord]) -> None:
        if not files.keys() <= records.keys():
            raise Outdated
        self.files = {name: status for name, status in files.items() if records[name].stamp}
        """Without those that must be tried again."""
        self.problems = {name: problem for name in files if (problem := records[name].problem)}
        held = [(name, part, codes) for name in files for part, codes in records[name].parts]
        self.parts = [(name, part) for name, part, _ in held]
        self.sizes = {part: len(codes) for _, part, codes in held}
        self.starts = np.cumsum([0, *(len(codes) for *_, codes in held)])
        """Where each part begins, when all the view's passages are numbered in order."""
        self.languages = languages_of(b"".join(codes for *_, codes in held))
        self.rows_in_index = sum(len(codes) for record in records.values() for _, codes in record.parts)
        self.rankings: dict[str | None, _Ranking] = {}
        """By embedding model."""


class _Ranking(NamedTuple):
    ranker: Ranker
    rows: Rows
    """The row of each of a view's passages."""


class KnowledgeBase:
    """Runs on any thread may share one."""

    def __init__(self, root: Path) -> None:
        self.root, self._index = root, FolderIndex(root)
        self._view: _View | None = None
        self._loading = threading.Lock()
        self._loaded: dict[str | None, tuple[Ranker, dict[str, int]]] = {}
        """By embedding model: a ranker, and the first row of each part in it."""

    async def search(
        self, files: Callable[[], Iterable[tuple[str, str]]], text: str, limit: int, by_meaning: bool, attempt: Attempt
    ) -> list[Hit]:
        """`files` gives the name and path of each file to search, and may block."""
        for _ in range(_TRIES):
            with suppress(Outdated):
                now = await off_the_clock(attempt, lambda: statuses(files()))
                if (view := self._view) is None or view.files != now:
                    records = await Indexing(self.root, self._index, attempt).follow(now)
                    view = self._view = await off_the_clock(attempt, partial(_View, now, records))
                hits = await self._hits(view, text, limit, by_meaning, attempt) if view.parts and text.strip() else []
                _note_problems(view.problems, attempt)
                return hits
            self._view = None
        raise Failure("tool", "The folder's files kept changing while they were searched. Try again.", passing=True)

    async def _hits(self, view: _View, text: str, limit: int, by_meaning: bool, attempt: Attempt) -> list[Hit]:
        query, model, vectors = query_of(text), None, None
        if by_meaning and (embedder := await embedder_for(query.language, view.languages, QUICK_ENGLISH, attempt)):
            model, vectors = embedder.model, await embed(pieces(text), embedder, attempt)
            if model not in view.rankings:
                await Indexing(self.root, self._index, attempt).embed(view.sizes, embedder)
        if model not in view.rankings:
            view.rankings[model] = await off_the_clock(attempt, partial(self._load, view, model))
        return await off_the_clock(attempt, partial(self._best, view, view.rankings[model], query, vectors, limit))

    def _load(self, view: _View, model: str | None) -> _Ranking:
        with self._loading:
            ranker, first_rows = self._loaded.get(model) or (Ranker(), {})
            if len(ranker) > 1.25 * view.rows_in_index:  # Many rows are of files as they no longer are.
                ranker, first_rows = Ranker(), {}
            missing = [part for part in view.sizes if part not in first_rows]
            rows = np.cumsum([len(ranker), *(view.sizes[part] for part in missing)])
            first_rows = first_rows | dict(zip(missing, rows.tolist(), strict=False))
            for block in _blocks(self._index.searchable(missing, model)):
                ranker = ranker.plus(block)
            self._loaded[model] = ranker, first_rows
        offsets = np.array([first_rows[part] for _, part in view.parts]) - view.starts[:-1]
        return _Ranking(ranker, np.arange(view.starts[-1]) + np.repeat(offsets, np.diff(view.starts)))

    def _best(self, view: _View, ranking: _Ranking, query: Query, vectors: Floats | None, limit: int) -> list[Hit]:
        eligible = np.zeros(len(ranking.ranker), np.bool_)
        eligible[ranking.rows] = True
        scores = ranking.ranker.scores(query.clues, vectors, eligible)
        matches = scores.words > 0 if scores.meaning is None else (scores.words > 0) | (scores.meaning >= LEAST_MEANING)
        combined = scores.combined()[ranking.rows]
        best = best_first(combined, matches[ranking.rows], limit)
        numbers = view.starts.searchsorted(best, "right") - 1
        passages = self._index.passages({view.parts[number][1] for number in numbers})
        hits = []
        for passage, number in zip(best, numbers, strict=True):
            name, part = view.parts[number]
            hits.append(_hit(name, passages[part][passage - view.starts[number]], float(combined[passage])))
        return hits


def knowledge_base(root: Path) -> KnowledgeBase:
    """The process keeps those of the folders that it searched last."""
    return _kept(root, data_folder())


@lru_cache(maxsize=8)
def _kept(root: Path, home: Path) -> KnowledgeBase:
    return KnowledgeBase(root)


def _blocks(parts: Iterable[tuple[list[bytes], bytes]]) -> Iterator[Block]:
    terms: list[bytes] = []
    vectors: list[bytes] = []
    for own_terms, own_vectors in parts:
        terms += own_terms
        vectors.append(own_vectors)
        if len(terms) >= BLOCK_ROWS:
            yield Block.of_single_vectors(terms, b"".join(vectors))
            terms, vectors = [], []
    if terms:
        yield Block.of_single_vectors(terms, b"".join(vectors))


def _hit(name: str, placed: Placed, score: float) -> Hit:
    page, (line, text, _) = placed
    score, link = round(score, 3), Citation(name, page, line).link()
    if page:
        return {"path": name, "page": page, "text": text, "score": score, "citation": link}
    return {"path": name, "line": line, "text": text, "score": score, "citation": link}


def _note_problems(problems: Mapping[str, str], attempt: Attempt) -> None:
    if not problems:
        return
    names = list(problems)
    attempt.notes["unread"] = [{"path": name, "why": problems[name]} for name in names[:_MOST_LISTED]]
    if len(names) == 1:
        warn(attempt, f"Not everything was searched: {problems[names[0]]}")
        return
    more = f" and {len(names) - _NAMED_IN_WARNING:,} more" if names[_NAMED_IN_WARNING:] else ""
    listed = ", ".join(names[:_NAMED_IN_WARNING]) + more
    warn(attempt, f"{len(names):,} files could not be searched, or only in part: {listed}.")
