"""The part of the journal that belongs to a server. The user's other runs share the file, and stay out of sight."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Final

from filelock import FileLock, Timeout

from stepwire.engine import events
from stepwire.engine.calls import Usage
from stepwire.engine.spec import Result
from stepwire.errors import UsageError
from stepwire.home import private_file
from stepwire.journal.questions import Among, ListedQuestion, count_questions, overdue_runs, waiting_questions
from stepwire.journal.store import Journal
from stepwire.journal.summaries import RunSummary
from stepwire.runs.hosting.graphs import Graphs
from stepwire.runs.hosting.refusals import NotFound
from stepwire.runs.hosting.retries import Attempt
from stepwire.values import brief
from stepwire.values.requests import Audience

# The labels of a served run, which `Labels` explains.
SERVED: Final = "served"
REQUEST: Final = "request"
FINGERPRINT: Final = "fingerprint"
FOLLOW_UPS: Final = "follow_ups"
CANCELLED: Final = "cancelled"

_RUN_ID = re.compile("[0-9a-f]{16}")
_PAGE = 500
CHUNKS_AT_ONCE = 4
"""A commit may hold thousands of events, and reading them holds the event loop."""


class Ledger:
    def __init__(self, journal: Journal, graphs: Graphs) -> None:
        self.journal, self._graphs = journal, graphs
        self._locks: dict[str, FileLock] = {}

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
            raise NotFound(f"This server has no run {brief(run)}.")
        return summary

    def runs(
        self, limit: int, status: events.RunStatus | None = None, before: str | None = None, search: str = ""
    ) -> list[RunSummary]:
        own = SERVED, list(self._graphs.by_mark)
        return self.journal.runs(limit, search, label=own, status=status, before=before)

    def sent_before(self, attempt: Attempt) -> list[str]:
        """The runs that an earlier attempt of this request may have begun, newest first."""
        alike = self.journal.runs(_PAGE, label=(FINGERPRINT, [attempt.fingerprint]))
        return [summary.run for summary in alike if self.owns(summary) and attempt.may_follow(summary)]

    def unfinished(self) -> list[str]:
        """The runs that a crash or a shutdown cut short, or that another process is carrying. Oldest first."""
        found: list[str] = []
        for status in ("running", "stopped"):
            before = None
            while page := self.runs(_PAGE, status, before):
                found += (summary.run for summary in page if not summary.labels.get(CANCELLED))
                before = page[-1].run
        return list(dict.fromkeys(reversed(found)))

    async def result(self, run: str) -> Result:
        """Of a run that this process is not carrying. Other requests are served while a long one is read."""
        usage, last = Usage(), None
        for batch in self.journal.open(self.summary(run).run, most_chunks=0).batches(CHUNKS_AT_ONCE):
            if last:
                await asyncio.sleep(0)
            for last in batch:
                if isinstance(last, events.CallEnded) and last.answer.usage:
                    usage = usage.plus(last.answer.usage)
        status = self.summary(run).status
        if isinstance(last, events.RunEnded) and last.status == status:
            return Result.of(run, last)
        # Any other status belongs to an ending that came after the last read.
        return Result(run, "stopped" if status == "stopped" else "running", {}, None, [], usage)

    def waiting_result(self, run: str) -> Result | None:
        """None unless the run is at rest and waits."""
        last = self.journal.open(run).events[-1] if self.summary(run).status == "waiting" else None
        return Result.of(run, last) if isinstance(last, events.RunEnded) else None

    def questions(self, audience: Audience | None, limit: int, offset: int) -> tuple[list[ListedQuestion], int]:
        """A page of the open questions, each with its graph's served name, and the number of them all."""
        among = Among(audience, list(self._graphs.by_mark))
        page = waiting_questions(self.journal, among, limit, offset)
        names = {
            run: self._graphs.by_mark[self.summary(run).labels[SERVED]].name for run in {one["run"] for one in page}
        }
        for question in page:
            question["graph"], question["path"] = names[question["run"]], None
        return page, count_questions(self.journal, among)

    def overdue(self, run: str | None = None) -> list[str]:
        """The runs with a question whose deadline has passed."""
        return overdue_runs(self.journal, time.time(), Among(served=list(self._graphs.by_mark), run=run))

    @asynccontextmanager
    async def reserving(self, run: str) -> AsyncIterator[None]:
        """Keeps another process from beginning the run of the same idempotency key. This one's requests share it."""
        if (lock := self._locks.get(run[0])) is None:
            path = private_file(self.journal.path.with_suffix(".keys") / run[0])
            lock = self._locks[run[0]] = FileLock(path, blocking=False, mode=0o600)
        while True:
            with suppress(Timeout):
                held = lock.acquire()
                break
            await asyncio.sleep(0.01)
        with held:
            yield
