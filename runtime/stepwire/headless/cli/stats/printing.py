"""A report as plain text, with a line of blocks for each figure's course over time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from stepwire.headless import console
from stepwire.statistics import wording
from stepwire.statistics.figures import Figures, Report

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_ROWS = 15
_NAME_WIDTH = 40


def lines(report: Report, scope: str) -> Iterator[str]:
    total, width = report.total, report.stretch_seconds
    if not total.runs:
        yield f"{scope}: no runs."
        return

    def timeline(value: Callable[[Figures], float | None]) -> str:
        values = [value(one.figures) if one.figures.runs else None for one in report.over_time]
        top = max(filter(None, values), default=1)
        return "".join("·" if one is None else _BLOCKS[max(int(one / top * 7), one > 0)] for one in values)

    def tool(name: str) -> Sequence[str]:
        record = total.tools[name]
        rates = timeline(lambda f: f.tools[name].success_rate if name in f.tools else None)
        return name, f"{record.calls:,}", f"{record.failures:,}", wording.share(record.success_rate), rates

    def node(name: str) -> Sequence[str]:
        times = total.nodes[name]
        p95 = timeline(lambda f: f.nodes[name].p95 if name in f.nodes else None)
        return name, f"{times.count:,}", wording.duration(times.median), wording.duration(times.p95), p95

    def ending(name: str) -> Sequence[str]:
        count = total.endings[name]
        return name, f"{count:,}", wording.share(count / total.runs), timeline(lambda f: f.endings.get(name, 0))

    start = wording.moment(report.over_time[0].start, width)
    yield f"{scope}. Each block is {wording.stretch(width)}, from {start}."
    rows = [("Runs", f"{total.runs:,}", timeline(lambda f: f.runs))]
    if total.seconds and total.success_rate is not None and total.rounds is not None:
        rows += [
            ("Success rate", wording.share(total.success_rate), timeline(lambda f: f.success_rate)),
            ("Rounds per run", wording.number(total.rounds), timeline(lambda f: f.rounds)),
            ("Most rounds", f"{total.max_rounds:,}", timeline(lambda f: f.max_rounds)),
            (
                "Run time, p95",
                wording.duration(total.seconds.p95),
                timeline(lambda f: f.seconds.p95 if f.seconds else None),
            ),
        ]
    rows += [("Tokens", f"{total.tokens:,}", timeline(lambda f: f.tokens))]
    yield from _table([*rows, ("Cost", wording.cost(total), timeline(lambda f: f.cost))])
    for heading, names, row in (
        (("Why runs ended", "runs", "share", ""), total.endings, ending),
        (("Tool", "calls", "failed", "success", ""), total.tools, tool),
        (("Node", "steps", "median", "p95", ""), total.nodes, node),
    ):
        if names:
            yield from _table([heading, *map(row, list(names)[:_MOST_ROWS])])
        if len(names) > _MOST_ROWS:
            yield f"and {len(names) - _MOST_ROWS:,} more; --json lists them all"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each row is a name, numbers and a chart."""
    names = [console.one_line(row[0], _NAME_WIDTH) for row in rows]
    name_width = max(map(cell_len, names))
    widths = [max(map(len, column)) for column in list(zip(*rows, strict=True))[1:-1]]
    yield ""
    for name, (_, *numbers, chart) in zip(names, rows, strict=True):
        yield "  ".join([set_cell_size(name, name_width), *map(str.rjust, numbers, widths), chart]).rstrip()
