"""Runs added up: over a whole period, and for each stretch of it. A figure that has no data is None, never 0."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from stepwire.statistics.facts import RunFacts

_STRETCHES = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400, 28 * 86400, 364 * 86400)
_FEWEST_STRETCHES, _MOST_STRETCHES = 12, 40
_A_MONDAY = datetime(2001, 1, 1)


@dataclass(frozen=True)
class Latency:
    count: int
    median: float
    p95: float
    total: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Latency:
        ordered = sorted(seconds)
        count = len(ordered)
        return cls(count, ordered[math.ceil(count * 0.5) - 1], ordered[math.ceil(count * 0.95) - 1], sum(ordered))


@dataclass(frozen=True)
class ToolRecord:
    calls: int
    failures: int
    success_rate: float


@dataclass(frozen=True)
class Figures:
    runs: int
    statuses: dict[str, int]
    endings: dict[str, int]
    """By why they ended, the commonest first."""
    success_rate: float | None
    """This, the rounds and the seconds are of the runs that finished or failed."""
    rounds: float | None
    max_rounds: int | None
    seconds: Latency | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    tokens: int
    cost: float
    """US dollars, for the calls whose price is known."""
    unpriced_runs: int
    tools: dict[str, ToolRecord]
    """The least reliable first."""
    nodes: dict[str, Latency]
    """Those that took most time first. Where several graphs are added up, a name is `graph: node`."""


@dataclass(frozen=True)
class Stretch:
    start: datetime
    """In local time."""
    figures: Figures


@dataclass(frozen=True)
class Report:
    total: Figures
    stretch_seconds: int
    over_time: list[Stretch]


def report(runs: Sequence[RunFacts], now: float | None = None) -> Report:
    """Stretches begin on the local clock's round times, and reach from the first run to now."""
    several = len({run.summary.name for run in runs}) > 1
    times = [_local(run.summary.started) for run in runs]
    last = max([_local(now or time.time()), *times])
    first = min(times, default=last)
    width = next((one for one in _STRETCHES if last // one - first // one < _MOST_STRETCHES), _STRETCHES[-1])
    groups: dict[int, list[RunFacts]] = defaultdict(list)
    for run, started in zip(runs, times, strict=True):
        groups[started // width].append(run)
    numbers = range(min(first // width, last // width - _FEWEST_STRETCHES + 1), last // width + 1)
    over_time = [Stretch(_A_MONDAY + timedelta(seconds=n * width), _added(groups[n], several)) for n in numbers]
    return Report(_added(runs, several), width, over_time)


def _local(moment: float) -> int:
    return int((datetime.fromtimestamp(moment) - _A_MONDAY).total_seconds())


def _added(runs: Sequence[RunFacts], several_graphs: bool) -> Figures:
    statuses = Counter[str](run.summary.status for run in runs)
    decided = [run for run in runs if run.summary.status in ("finished", "failed")]
    calls: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    times: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        calls.update(run.tool_calls)
        failures.update(run.tool_failures)
        graph = f"{run.summary.name}: " if several_graphs else ""
        for node, seconds in run.node_seconds.items():
            times[graph + node] += seconds
    tools = {name: ToolRecord(count, failures[name], (count - failures[name]) / count) for name, count in calls.items()}
    nodes = {name: Latency.of(seconds) for name, seconds in times.items()}
    return Figures(
        runs=len(runs),
        statuses=dict(statuses),
        endings=dict(Counter(run.ending for run in runs).most_common()),
        success_rate=statuses["finished"] / len(decided) if decided else None,
        rounds=sum(run.rounds for run in decided) / len(decided) if decided else None,
        max_rounds=max((run.rounds for run in decided), default=None),
        seconds=Latency.of([run.summary.seconds for run in decided]) if decided else None,
        input_tokens=sum(run.usage.input_tokens for run in runs),
        cached_tokens=sum(run.usage.cached_tokens for run in runs),
        output_tokens=sum(run.usage.output_tokens for run in runs),
        tokens=sum(run.usage.tokens for run in runs),
        cost=math.fsum(run.usage.cost or 0 for run in runs),
        unpriced_runs=sum(run.unpriced for run in runs),
        tools=dict(sorted(tools.items(), key=lambda item: (item[1].success_rate, -item[1].calls, item[0]))),
        nodes=dict(sorted(nodes.items(), key=lambda item: -item[1].total)),
    )
