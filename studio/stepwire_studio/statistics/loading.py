"""Reads the journal in a thread, because a week of runs can take seconds."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple

from stepwire.journal.store import default_journal
from stepwire.statistics.facts import FactReader, real_runs
from stepwire.statistics.figures import Report, report


class Loaded(NamedTuple):
    graphs: list[str]
    """All that have run in the period."""
    report: Report


class Loader:
    def __init__(self) -> None:
        self._reader = FactReader()
        self._thread = ThreadPoolExecutor(1, "statistics")
        self._given_up = threading.Event()

    async def load(self, graph: str | None, seconds: float) -> Loaded:
        """A load that is still going on is given up."""
        self._given_up.set()
        self._given_up = threading.Event()
        return await asyncio.wrap_future(self._thread.submit(self._load, graph, seconds, self._given_up))

    def close(self) -> None:
        self._given_up.set()
        self._thread.shutdown(cancel_futures=True)

    def _load(self, graph: str | None, seconds: float, given_up: threading.Event) -> Loaded:
        with closing(default_journal()) as journal:
            summaries = real_runs(journal, max(0.0, time.time() - seconds))
            wanted = (summary for summary in summaries if graph in (None, summary.name))
            facts = list(takewhile(lambda _: not given_up.is_set(), self._reader.read(journal, wanted)))
        return Loaded(sorted({summary.name for summary in summaries}, key=str.casefold), report(facts))
