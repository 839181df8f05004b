"""Lays a report out on cards."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from stepwire.statistics import wording
from stepwire.statistics.alerts import Alert, Rule
from stepwire.statistics.figures import Figures, Report
from stepwire_studio.statistics.cards import Card, TableCard
from stepwire_studio.statistics.chart import Plot, Series

_STATUS_COLORS = {"finished": "success", "failed": "danger", "waiting": "warning", "stopped": "faint"}


class Board(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.runs, self.rounds, self.seconds = Card("Runs"), Card("Rounds per run"), Card("Run time")
        self.tokens, self.cost = Card("Tokens"), Card("Cost")
        self.endings = TableCard("Why runs ended", ("Ending", "Runs", "Share"), "")
        self.tools = TableCard("Success rate per tool", ("Tool", "Calls", "Success"), "These runs called no tool.")
        self.nodes = TableCard("Latency per node", ("Node", "Steps", "Median", "p95"), "No step has ended.")
        self._measures = {
            self.runs: ("runs", "success_rate"),
            self.rounds: ("rounds", "max_rounds"),
            self.seconds: ("seconds",),
            self.tokens: ("tokens", "tokens_per_run"),
            self.cost: ("cost", "cost_per_run"),
            self.endings: ("ending_rate",),
            self.tools: ("tool_success_rate",),
            self.nodes: ("node_seconds",),
        }
        layout = QVBoxLayout(self)
        layout.setContentsMargins(16, 0, 16, 16)
        layout.setSpacing(10)
        for stretch, cards in (
            (2, ((self.runs, 4), (self.rounds, 3), (self.seconds, 3), (self.tokens, 3), (self.cost, 3))),
            (3, ((self.endings, 3), (self.tools, 4), (self.nodes, 5))),
        ):
            row = QHBoxLayout()
            for card, width in cards:
                row.addWidget(card, width)
            layout.addLayout(row, stretch)

    def show_report(self, report: Report, rules: Sequence[Rule], alerts: Sequence[Alert]) -> None:
        plots = _Plots(report, rules)
        self._show_headlines(report.total, plots)
        self._show_tables(report.total, plots, alerts)
        for card, measures in self._measures.items():
            card.show_alerts([alert.message for alert in alerts if alert.measure in measures])

    def _show_headlines(self, total: Figures, plots: "_Plots") -> None:
        succeeded = "" if total.success_rate is None else f"{wording.share(total.success_rate)} succeeded"
        self.runs.show_figure(f"{total.runs:,}", succeeded, plots.runs())
        if total.rounds is None or total.seconds is None:
            for card in (self.rounds, self.seconds):
                card.show_figure("–", "no run has ended", Plot())
        else:
            self.rounds.show_figure(wording.number(total.rounds), f"at most {total.max_rounds:,}", plots.rounds())
            slow = f"p95 {wording.duration(total.seconds.p95)}"
            self.seconds.show_figure(wording.duration(total.seconds.median), slow, plots.seconds())
        tokens = f"{wording.number(round(total.tokens / total.runs))} a run"
        cached = f"{total.cached_tokens:,} cached · " if total.cached_tokens else ""
        self.tokens.show_figure(f"{total.tokens:,}", cached + tokens, plots.tokens())
        each = f"{wording.dollars(total.cost / total.runs)} a run"
        unpriced = f"no price in {total.unpriced_runs:,} of the runs"
        self.cost.show_figure(wording.cost(total), unpriced if total.unpriced_runs else each, plots.cost())

    def _show_tables(self, total: Figures, plots: "_Plots", alerts: Sequence[Alert]) -> None:
        endings = {name: (f"{runs:,}", wording.share(runs / total.runs)) for name, runs in total.endings.items()}
        tools = {name: (f"{one.calls:,}", wording.share(one.success_rate)) for name, one in total.tools.items()}
        nodes = {
            name: (f"{one.count:,}", wording.duration(one.median), wording.duration(one.p95))
            for name, one in total.nodes.items()
        }
        for card, rows, plot in (
            (self.endings, endings, plots.ending),
            (self.tools, tools, plots.tool),
            (self.nodes, nodes, plots.node),
        ):
            card.show_rows(rows, {alert.subject for alert in alerts if alert.measure in self._measures[card]}, plot)


class _Plots:
    def __init__(self, report: Report, rules: Sequence[Rule]) -> None:
        self._report, self._rules = report, rules
        self._moments = [wording.moment(one.start, report.stretch_seconds) for one in report.over_time]

    def _series(self, name: str, color: str, value: Callable[[Figures], float | None]) -> Series:
        return Series(name, color, [value(one.figures) if one.figures.runs else None for one in self._report.over_time])

    def _limits(self, *measures: str, subject: str = "") -> list[float]:
        total = self._report.total
        return [rule.limit for rule in self._rules if rule.measure in measures and subject in rule.values(total)]

    def runs(self) -> Plot:
        def series(status: str) -> Series:
            return self._series(status, _STATUS_COLORS[status], lambda f: f.statuses.get(status, 0))

        present = [series(status) for status in _STATUS_COLORS if status in self._report.total.statuses]
        return Plot(self._moments, present, wording.number, bars=True)

    def rounds(self) -> Plot:
        series = (
            self._series("mean", "accent", lambda f: f.rounds),
            self._series("most", "teal", lambda f: f.max_rounds),
        )
        return Plot(self._moments, series, wording.number, limits=self._limits("rounds", "max_rounds"))

    def seconds(self) -> Plot:
        median = self._series("median", "accent", lambda f: f.seconds.median if f.seconds else None)
        slow = self._series("p95", "teal", lambda f: f.seconds.p95 if f.seconds else None)
        return Plot(self._moments, (median, slow), wording.duration, limits=self._limits("seconds"))

    def tokens(self) -> Plot:
        # The bars are stacked, and the cached tokens are among those that went in.
        taken = self._series("in", "accent", lambda f: f.input_tokens - f.cached_tokens)
        cached = (
            [self._series("cached", "muted", lambda f: f.cached_tokens)] if self._report.total.cached_tokens else []
        )
        given = self._series("out", "teal", lambda f: f.output_tokens)
        return Plot(self._moments, (taken, *cached, given), wording.number, bars=True)

    def cost(self) -> Plot:
        name = "where the price is known" if self._report.total.unpriced_runs else "US dollars"
        return Plot(self._moments, [self._series(name, "accent", lambda f: f.cost)], wording.dollars, bars=True)

    def ending(self, name: str) -> Plot:
        share = self._series(name, _STATUS_COLORS.get(name, "danger"), lambda f: f.endings.get(name, 0) / f.runs)
        return Plot(self._moments, [share], wording.share, True, self._limits("ending_rate", subject=name))

    def tool(self, name: str) -> Plot:
        rate = self._series(name, "accent", lambda f: f.tools[name].success_rate if name in f.tools else None)
        return Plot(self._moments, [rate], wording.share, limits=self._limits("tool_success_rate", subject=name), top=1)

    def node(self, name: str) -> Plot:
        median = self._series("median", "accent", lambda f: f.nodes[name].median if name in f.nodes else None)
        slow = self._series("p95", "teal", lambda f: f.nodes[name].p95 if name in f.nodes else None)
        return Plot(self._moments, (median, slow), wording.duration, limits=self._limits("node_seconds", subject=name))
