"""Two runs side by side: what was changed between them, and every step from the first that differs."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial
from itertools import groupby, islice
from os.path import commonprefix
from typing import TYPE_CHECKING

from PySide6.QtGui import QTextFrameFormat, QTextLength, QTextTable, QTextTableCellFormat, QTextTableFormat
from PySide6.QtWidgets import QVBoxLayout

from stepwire.debug.timeline import Moment
from stepwire.errors import counted
from stepwire.values.messages import is_message, text_of
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import stored, wording
from stepwire_studio.debugger.docks.panel import Panel, header, rule
from stepwire_studio.debugger.docks.sheet import Sheet, Span, aside, link
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.journal.diff import Comparison, Difference, Row

_PAGE = 25
_CONTEXT, _LONGEST, _LARGEST = 120, 900, 200_000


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
        self.sheet = Sheet("Comparison of two runs")
        self.sheet.document().setDocumentMargin(4)
        self.sheet.followed.connect(self.hub.attempt)
        layout.addLayout(
            row := header(widgets.Glyph("compare-horizontal", "accent", 16), self.headline, self.summary, grow=2)
        )
        row.setContentsMargins(10, 9, 8, 9)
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
                        self._difference([Span(difference.what, strong=True), aside(f"\n{title}")], difference)
            self._steps(comparison.rows)
            self._table.removeRows(self._table.rows() - 1, 1)

    def _edits(self, differences: list[Difference]) -> None:
        """A node that was added or removed is one row, and not one for each of its settings."""
        for node, group in islice(groupby(differences, key=lambda one: one.what.rpartition(".")[0]), _PAGE):
            settings = {one.what.rpartition(".")[2]: one for one in group}
            if node and (kind := settings.get("type")) and None in (kind.left, kind.right):
                label = [Span(node, strong=True), aside("\nremoved" if kind.left else "\nadded")]
                sides = ((kind.left, "danger"), (kind.right, "success"))
                self._row(label, *([Span(f"{side} node", wash=wash)] if side else [] for side, wash in sides))
                continue
            for name, difference in settings.items():
                said = f"\n{name} edited" if node else "\nedited"
                self._difference([Span(node or name, strong=True), aside(said)], difference)

    def _title(self, run: RunMirror, word: str) -> Span:
        text = f"{word} · {wording.clock(run.trace.started or 0)}"
        return link(text, partial(self._go, run, None), small=True, strong=True)

    def _new_table(self) -> QTextTable:
        shape = QTextTableFormat()
        shape.setBorder(0)
        shape.setBorderCollapse(True)
        shape.setCellSpacing(0)
        shape.setCellPadding(6)
        shape.setColumnWidthConstraints([QTextLength(QTextLength.Type.PercentageLength, part) for part in (20, 40, 40)])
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

    def _difference(self, label: list[Span], difference: Difference, ruled: bool = True) -> None:
        left, right = (wording.pruned(side, _LARGEST)[0] for side in (difference.left, difference.right))
        if difference.what == "request":
            left, right = _changed_messages(left, right)
        self._row(label, *marked(*difference._replace(left=left, right=right).texts()), ruled=ruled)

    def _steps(self, rows: list[Row]) -> None:
        assert self.runs
        written, place = 0, self._from
        for differs, group in groupby(rows[self._from :], key=lambda row: bool(row.differences)):
            stretch = list(group)
            if not differs:
                names = ", ".join(map(_name, stretch[:8])) + (", …" if len(stretch) > 8 else "")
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
                    label = [aside(difference.what)] if number else [name, aside(f"\n{difference.what}")]
                    self._difference(label, difference, ruled=not number)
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


def _changed_messages(left: object, right: object) -> tuple[object, object]:
    """Of two requests to a model that differ in one message alone, that message's texts."""
    if isinstance(left, dict) and isinstance(right, dict) and left | {"messages": 0} == right | {"messages": 0}:
        one, other = left.get("messages", ()), right.get("messages", ())
        changed = [pair for pair in zip(one, other, strict=False) if pair[0] != pair[1] and all(map(is_message, pair))]
        if len(one) == len(other) and len(changed) == 1:
            before, after = map(text_of, changed[0])
            if before != after:
                return before, after
    return left, right


def _words_from(text: str, start: int) -> list[str]:
    """Words, spaces and single other characters, with an ellipsis wherever text is left out."""
    before, after = "…" if start else "", "…" if len(text) > start + _LONGEST else ""
    return re.findall(r"[A-Za-z0-9_À-ɏ]+|\s+|.", before + text[start : start + _LONGEST] + after, re.DOTALL)


def marked(left: str, right: str) -> tuple[list[Span], list[Span]]:
    """Both texts from just before they differ, with the words that only one has washed in colour."""
    start = max(len(commonprefix([left, right])) - _CONTEXT, 0)  # noqa: RUF071
    if start and (gap := re.search(r"\s", left[start : start + _CONTEXT // 4])):
        start += gap.end()
    words = [_words_from(text, start) for text in (left, right)]
    sides: tuple[list[Span], list[Span]] = [], []
    matcher = SequenceMatcher(str.isspace, words[0], words[1], autojunk=False)
    for tag, *ends in matcher.get_opcodes():
        for side, wash in enumerate(("danger", "success")):
            text = "".join(words[side][ends[2 * side] : ends[2 * side + 1]])
            sides[side].append(Span(text, wash="" if tag == "equal" and not text.isspace() else wash))
    return sides
