"""What one recorded run adds to the statistics. Runs are read one at a time, and only these few numbers are kept."""

from __future__ import annotations

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.errors import StepwireError
from stepwire.journal.store import Journal
from stepwire.journal.summaries import RunSummary
from stepwire.values.requests import ASKS_A_PERSON, CallKind

NOT_REAL_WORK = ("test", "inject", "alone", "imported", "evaluation", "trial", "assistant")
"""The labels of runs that only try a graph out, that came from another machine, or that are the Assistant's own."""
_CHUNKS_AT_ONCE = 16

_node_path = lru_cache(maxsize=8192)(events.node_path)
_item_path = lru_cache(maxsize=8192)(events.item_path)


@dataclass(slots=True)
class RunFacts:
    summary: RunSummary
    rounds: int = 0
    """The most times that one node ran, or that one agent asked its model."""
    usage: Usage = field(default_factory=Usage)
    """Its cost is that of the calls whose price is known."""
    unpriced: bool = False
    tool_calls: Counter[str] = field(default_factory=Counter)
    tool_failures: Counter[str] = field(default_factory=Counter)
    node_seconds: dict[str, array[float]] = field(default_factory=dict)

    @property
    def ending(self) -> str:
        """Why the run ended: its status, or for a failure the kind of error."""
        summary = self.summary
        return str(summary.error["kind"]) if summary.status == "failed" and summary.error else summary.status


class FactReader:
    """Remembers the facts that it last gave, so that a view which refreshes reads only the runs that are new."""

    def __init__(self) -> None:
        self._known: dict[str, RunFacts] = {}

    def read(self, journal: Journal, summaries: Iterable[RunSummary]) -> Iterator[RunFacts]:
        known = {}
        for summary in summaries:
            facts = self._known.get(summary.run)
            if facts is None or facts.summary != summary:
                try:
                    batches = journal.open(summary.run, most_chunks=0).batches(_CHUNKS_AT_ONCE)
                    facts = _facts(summary, chain.from_iterable(batches))
                except StepwireError as error:  # It is damaged or was just deleted. The others still count.
                    logging.getLogger("stepwire").warning("Run %s is left out. %s", summary.run, error)
                    continue
            known[summary.run] = self._known[summary.run] = facts
            yield facts
        self._known = known


def real_runs(journal: Journal, since: float) -> list[RunSummary]:
    """The runs begun since that time, except those that are running or have a label in `NOT_REAL_WORK`."""
    return [
        summary
        for summary in journal.runs(since=since)
        if summary.status != "running" and not any(summary.labels.get(label) for label in NOT_REAL_WORK)
    ]


def _facts(summary: RunSummary, recorded: Iterable[events.Recorded]) -> RunFacts:
    facts, graphs = RunFacts(summary), set()
    visits: Counter[str] = Counter()
    seen: set[str] = set()
    started: dict[str, float] = {}
    """The open steps whose time will be their own: not a person's, a debugger's or an earlier run's."""
    tools: dict[tuple[str, int], str] = {}

    def untime(step: str) -> None:
        """Leave this step, and those around it, out of the latencies."""
        while step:
            started.pop(step, None)
            step = events.parent_of(step)

    for event in recorded:
        if type(event) is events.StepStarted:
            step = event.step
            if not step.endswith("]"):  # The items of a for_each count with the step around them.
                started[step] = event.time
                # A round is a step of a graph's node, or an agent's turn with its model.
                if step not in seen and (events.parent_of(step) in graphs or events.node_of(step) == CallKind.MODEL):
                    seen.add(step)
                    visits[_item_path(step)] += 1
        elif type(event) is events.StepEnded:
            if event.notes and ("held" in event.notes or "pinned" in event.notes):
                untime(event.step)
            if (since := started.pop(event.step, None)) is not None and event.status in ("finished", "failed"):
                facts.node_seconds.setdefault(_node_path(event.step), array("d")).append(max(0, event.time - since))
        elif type(event) is events.CallStarted:
            if event.kind == CallKind.TOOL:
                tools[event.step, event.number] = str(event.request["tool"])
            elif event.kind in ASKS_A_PERSON:
                untime(event.step)
        elif type(event) is events.CallEnded:
            if event.answer.source == "reused":
                untime(event.step)
            _add_answer(facts, event.answer, tools.pop((event.step, event.number), None))
        elif type(event) is events.GraphEntered:
            graphs.add(event.step)
    facts.rounds = max(visits.values(), default=0)
    return facts


def _add_answer(facts: RunFacts, answer: Answer, tool: str | None) -> None:
    if usage := answer.usage:
        facts.usage = facts.usage.plus(usage._replace(cost=usage.cost or 0.0))
        facts.unpriced |= usage.cost is None
    if tool is None or answer.source not in ("fresh", "stale"):
        return
    notes = answer.known_notes
    # A fallback that stood in, or an expired answer, must not hide that a tool failed.
    outcomes = {failure["tool"]: False for failure in notes.get("failed_tools", ())}
    if answer.error is None and answer.source == "fresh":
        outcomes[notes.get("answered_by", tool)] = True
    for name, succeeded in (outcomes or {tool: False}).items():
        facts.tool_calls[name] += 1
        if not succeeded:
            facts.tool_failures[name] += 1
