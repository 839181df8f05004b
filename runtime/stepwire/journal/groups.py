"""The journal as a list for people, in which the many runs of a batch or an evaluation are one entry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json

from stepwire.journal.run_sql import GROUP
from stepwire.journal.store import Journal
from stepwire.journal.summaries import RunSummary


@dataclass
class RunGroup:
    id: str
    latest: RunSummary
    runs: int
    failed: int

    @property
    def kind(self) -> Literal["evaluation", "batch"]:
        return "evaluation" if "evaluation" in self.latest.labels else "batch"


def entries(journal: Journal, limit: int) -> list[RunSummary | RunGroup]:
    """Newest first. A group stands where its latest run does."""
    found: list[RunSummary | RunGroup] = []
    groups: list[str] = []
    before = float("inf")
    # Each query passes over the groups that are listed already, so that Python never sees their other runs.
    query = f"""SELECT number, id, {GROUP} FROM runs WHERE number < ?
        AND coalesce({GROUP}, '') NOT IN (SELECT value FROM json_each(?)) ORDER BY number DESC LIMIT ?"""
    while rows := journal.rows(query, before, to_json(groups).decode(), limit - len(found)):
        for number, run, group in rows:
            before = number
            if group is None:
                found.append(journal.summary(run))
            elif group not in groups:
                groups.append(group)
                found.append(RunGroup(group, journal.summary(run), *_counts(journal, group)))
    return found


def runs_in(journal: Journal, group: str, limit: int = -1) -> list[str]:
    """Their ids, newest first."""
    query = f"SELECT id FROM runs WHERE {GROUP} = ? ORDER BY number DESC LIMIT ?"
    return [run for (run,) in journal.rows(query, group, limit)]


def _counts(journal: Journal, group: str) -> tuple[int, int]:
    query = f"SELECT count(*), sum(status = 'failed') FROM runs WHERE {GROUP} = ?"
    runs, failed = journal.rows(query, group)[0]
    return runs, failed
