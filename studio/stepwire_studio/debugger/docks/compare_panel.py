"""Two runs side by side: what was changed between them, and every step from the first that differs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from typing import TYPE_CHECKING

from PySide6.QtGui import QTextFrameFormat, QTextLength, QTextTable, QTextTableCellFormat, QTextTableFormat
from PySide6.QtWidgets import QVBoxLayout

from stepwire.debug.timeline import Moment
from stepwire.errors import counted
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored, wording
from stepwire_studio.debugger.docks.differences import WASHES, setting_sides, sides_of
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import header, rule
from stepwire_studio.richtext import Page, Span, aside, link

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.journal.diff import Comparison, Difference, Row

_PAGE = 25


class ComparePanel(Panel):
    empty = "compare-horizontal", "Nothing to compare", "Change a node and press Rerun, or pick two runs in History."

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.runs: tuple[RunMirror, RunMirror] | None = None
        self.comparison: Comparison | None = None
        self._from, self._stale = 0, True
        self._graph_path: object = None
        hub.compare_wanted.connect(lambda left, right: hub.window.spawn(self._compare(left, right)))
        hub.runs_deleted.connect(self._forget)
        theme.events.changed.connect(self._rewrite)
        is_rerun = hub.when(lambda view: view.run and view.run.spec.parent and not view.run.going)
        title = "Compare with the Run It Came From"
        hub.window.add_action(
            Action("debug.compare_with_parent", title, self._with_parent, "Run", enabled=is_rerun, group=2)
        )

    def has_content(self, view: RunView) -> bool:
        return self.runs is not None and (view.path == self._graph_path or view.run in self.runs)

    def build(self, layout: QVBoxLayout) -> None:
        self.headline, self.summary = widgets.ElidedLabel("", "strong"), widgets.ElidedLabel("", "muted")
        self.sheet = Page("Comparison of two runs")
        self.sheet.document().setDocumentMargin(4)
        self.sheet.followed.connect(self.hub.attempt)
        layout.addLayout(
            row := header(widgets.Glyph("compare-horizontal", "accent", 16), self.headline, self.summary, grow=2)
        )
        row.setContentsMargins(10, 6, 8, 6)
        layout.addWidget(rule())
        layout.addWidget(self.sheet, 1)

    async def _with_parent(self) -> None:
        if (run := self.hub.front.run) and run.spec.parent:
            await self._compare(await stored.load(run.spec.parent), run)

    async def _compare(self, left: RunMirror, right: RunMirror) -> None:
        from stepwire.journal.diff import compare

        graph_path = self.hub.front.path
        self.comparison = await asyncio.to_thread(compare, left.trace, right.trace)
        self.runs, self._graph_path, self._from, self._stale = (left, right), graph_path, 0, True
        self.hub.window.show_dock("compare")
        self.refresh()

    def _forget(self, is_deleted: Callable[[RunMirror], bool]) -> None:
        if self.runs and any(map(is_deleted, self.runs)):
            self.runs = self.comparison = None
            self.refresh()

    def _rewrite(self, start: int | None = None) -> None:
        self._from, self._stale = self._from if start is None else start, True
        self.refresh()

    def fill(self, view: RunView) -> None:
        if not (self._stale and self.comparison and self.runs):
            return
        self._stale, comparison, (left, right) = False, self.comparison, self.runs
        first = comparison.first
        parting = "Every step is the same" if first is None else f"First difference at {_name(comparison.rows[first])}"
        self.headline.setText(parting)
        differing = sum(bool(row.differences) for row in comparison.rows)
        facts = [f"{differing:,} of {len(comparison.rows):,} steps differ"] if differing else []
        if right.spec.parent == left.id:
            facts.append(f"{counted(right.timeline.fresh_calls, 'call')} made, {right.timeline.reused_calls:,} reused")
        self.summary.setText(" · ".join(facts))
        with self.sheet.rewritten():
            self._table = self._new_table()
            self._row([], *([self._title(run, word)] for run, word in ((left, "Before"), (right, "After"))))
            if not self._from:
                self._edits(comparison.graph)
                for title, differences in (("input", comparison.inputs), ("outcome", comparison.outputs)):
                    for difference in differences[:_PAGE]:
                        self._row([Span(difference.what, strong=True), aside(f"  {title}")], *sides_of(difference))
            self._steps(comparison.rows)
            self._table.removeRows(self._table.rows() - 1, 1)

    def _edits(self, differences: list[Difference]) -> None:
        """A node that was added or removed is one row, and not one for each of its settings."""
        assert self.runs
        programs = self.runs[0].trace.program, self.runs[1].trace.program
        for node, group in islice(groupby(differences, key=lambda one: one.what.rpartition(".")[0]), _PAGE):
            settings = {one.what.rpartition(".")[2]: one for one in group}
            if node and (kind := settings.get("type")) and None in (kind.left, kind.right):
                label = [Span(node, strong=True), aside("  removed" if kind.left else "  added")]
                sides = zip((kind.left, kind.right), WASHES, strict=True)
                self._row(label, *([Span(f"{side} node", wash=wash)] if side else [] for side, wash in sides))
                continue
            for name, difference in settings.items():
                title, both = setting_sides(difference, programs) if node else ("edited", sides_of(difference))
                self._row([Span(node or name, strong=True), aside(f"  {title}")], *both)

    def _title(self, run: RunMirror, word: str) -> Span:
        text = f"{word} · {wording.clock(run.trace.started or 0)}"
        return link(text, partial(self._go, run, None), small=True, strong=True)

    def _new_table(self) -> QTextTable:
        shape = QTextTableFormat()
        shape.setBorder(0)
        shape.setBorderCollapse(True)
        shape.setCellSpacing(0)
        shape.setCellPadding(4)
        shape.setColumnWidthConstraints([QTextLength(QTextLength.Type.PercentageLength, part) for part in (24, 38, 38)])
        return self.sheet.pen.insertTable(1, 3, shape)

    def _row(self, *cells: list[Span], ruled: bool = True) -> None:
        table, row = self._table, self._table.rows() - 1
        table.appendRows(1)
        for column, spans in enumerate(cells):
            cell, style = table.cellAt(row, column), QTextTableCellFormat()
            style.setTopBorder(1 if row and ruled else 0)
            style.setTopBorderBrush(theme.tokens().border)
            style.setTopBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
            cell.setFormat(style)
            self.sheet.pen = cell.firstCursorPosition()
            self.sheet.say(*spans, above=0)

    def _steps(self, rows: list[Row]) -> None:
        assert self.runs
        written, place = 0, self._from
        for differs, group in groupby(rows[self._from :], key=lambda row: bool(row.differences)):
            stretch = list(group)
            if not differs:
                names = ", ".join(map(_name, stretch[:3]))
                names += f" and {len(stretch) - 3:,} more" if len(stretch) > 3 else ""
                self._row([aside("the same")], [aside(names)], [])
                self._table.mergeCells(self._table.rows() - 2, 1, 1, 2)
                place += len(stretch)
                continue
            for row in stretch:
                if written == _PAGE:
                    return self._row([link("Further steps", partial(self._rewrite, place))], [], [])
                written, place = written + 1, place + 1
                name = link(_name(row), partial(self._go, self.runs[row.right is not None], row.step), strong=True)
                if not (row.left and row.right):
                    sides = (step and wording.one_line(step.result or step.status) for step in (row.left, row.right))
                    self._row([name], *([Span(said)] if said else [aside("did not run")] for said in sides))
                    continue
                for number, difference in enumerate(row.differences):
                    label = [aside(difference.what)] if number else [name, aside(f"  {difference.what}")]
                    self._row(label, *sides_of(difference), ruled=not number)
        return None

    def _go(self, run: RunMirror, step: str | None) -> None:
        view = next((view for view in self.hub.views.values() if view.run is run), None)
        if view is None:
            (view := stored.view_for(self.hub, run)).show(run)
        self.hub.window.show_tab(view.tab)
        if step:
            view.go_to(Moment(run.trace.by_id[step], True))
            self.hub.window.show_dock("step")


def _name(row: Row) -> str:
    return wording.step_path(row.step)
