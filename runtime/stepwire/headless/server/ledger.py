"""The part of the journal that belongs to a server. The user's other runs share the file, and stay out of sight."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from filelock import FileLock, Timeout

from stepwire.engine import events
from stepwire.engine.history import History
from stepwire.engine.spec import Result
from stepwire.errors import UsageError
from stepwire.headless.server.graphs import Graphs
from stepwire.headless.server.refusals import Refusal
from stepwire.home import private_file
from stepwire.journal.store import Journal, RunSummary
from stepwire.values import brief

SERVED, REQUEST, CANCELLED = "served", "request", "cancelled"
"""A run's labels: its graph's mark, the digest of a request that had an idempotency key, and a client's word."""

_RUN_ID = re.compile("[0-9a-f]{16}")
_PAGE = 500


class Ledger:
    def __init__(self, journal: Journal, graphs: Graphs) -> None:
        self.journal, self._graphs = journal, graphs

    def owns(self, summary: RunSummary) -> bool:
        return str(summary.labels.get(SERVED)) in self._graphs.by_mark

    def find(self, run: str) -> RunSummary | None:
        """By its whole id: the journal would also take a prefix, or `last`."""
        with suppress(UsageError):
            if _RUN_ID.fullmatch(run) and self.owns(summary := self.journal.summary(run)):
                return summary
        return None

    def summary(self, run: str) -> RunSummary:
        if (summary := self.find(run)) is None:
            raise Refusal(404, f"This server has no run {brief(run)}.")
        return summary

    def runs(self, limit: int, status: str | None = None, before: str | None = None) -> list[RunSummary]:
        return self.journal.runs(limit, label=(SERVED, list(self._graphs.by_mark)), status=status, before=before)

    def unfinished(self) -> list[str]:
        """The runs that a crash or a shutdown cut short, or that another process is carrying. Oldest first."""
        found: list[str] = []
        for status in ("running", "stopped"):
            before = None
            while page := self.runs(_PAGE, status, before):
                found += (summary.run for summary in page if not summary.labels.get(CANCELLED))
                before = page[-1].run
        return list(dict.fromkeys(reversed(found)))

    def result(self, run: str) -> Result:
        """Of a run that this process is not carrying."""
        summary = self.summary(run)
        recorded = self.journal.open(run).events
        if summary.status != "running" and recorded and isinstance(last := recorded[-1], events.RunEnded):
            return Result.of(run, last)
        return Result(run, summary.status, {}, None, [], History(recorded).usage)

    @asynccontextmanager
    async def reserving(self, run: str) -> AsyncIterator[None]:
        """Keeps two requests with one idempotency key from both beginning the run, in this process or another."""
        lock = FileLock(private_file(self.journal.path.with_suffix(".keys") / run[:2]), blocking=False, mode=0o600)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                await asyncio.sleep(0.01)
        try:
            yield
        finally:
            lock.release()
