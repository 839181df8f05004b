"""The widget that lists a run's tree. It draws only the rows in view, so its speed does not depend on the run's length.

The *current* row is the step that the other panels show, or a loop or round that the user has picked. While a run goes
on, the list keeps to its newest rows, unless the user has scrolled up.
"""

from __future__ import annotations

import time
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from stepwire.debug.outline import Outline
from stepwire.debug.run_tree import Group, Row
from stepwire.errors import duration
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.row_painter import ROW, Columns, RowPainter, crumb_boxes
from stepwire_studio.debugger.docks.row_reader import RowReader
from stepwire_studio.debugger.view import RunView

_SLICE_SECONDS, _BATCH = 0.005, 100
_LEAST_SHARE = 0.25
"""If the rows in view took less of the run's time than this, the bars are drawn to their time and not the run's."""
_Key = Qt.Key


class RunTreeView(QAbstractScrollArea):
    chosen = Signal(object, bool)
    """The user has picked a step: the moment after it, or with False the moment before."""
    listed = Signal()
    typed = Signal(str)

    def __init__(self, view: RunView) -> None:
        """One is made for each run that is shown."""
        super().__init__()
        assert view.run
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Steps of the run")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._view, self.run, self._tree = view, view.run, view.run.timeline.tree
        self.outline, self.reader = Outline(self._tree, self._is_of_a_team), RowReader(view.run)
        self.current: Row | None = None
        self.filter_text = ""
        self._followed: object = None
        self._seeks_current = False
        """The current row is to be brought into view, once it is listed."""
        self._keeps_to_end = True
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._catch_up)
        self.verticalScrollBar().actionTriggered.connect(self._scrolled_by_hand)

    def follow_view(self) -> None:
        """Take in the run's new rows, and make the view's step the current row."""
        self.reader.refresh()
        step = self._view.step
        if step and self._followed != (followed := self._view_state()):
            self._followed, self.current = followed, self._tree.row_of(step)
            self._seeks_current = self._keeps_to_end or not self._is_at_present
            self._describe()
        self._catch_up()

    def set_filter(self, words: str) -> None:
        self.filter_text = words.strip().casefold()
        self.outline.filter(partial(self.reader.mentions, self.filter_text) if self.filter_text else None)
        self._seeks_current = not self.filter_text
        self.verticalScrollBar().setValue(0)
        self._catch_up()

    def open_all(self, is_open: bool) -> None:
        self.outline.open_all(is_open)
        if self.current and not is_open:
            self.current = self._tree.lineage(self.current)[0]
        self._seeks_current = True
        self._catch_up()

    def choose(self, row: Row, after: bool = True) -> None:
        """A loop or round stands for the moment at its end."""
        self.chosen.emit((after and isinstance(row, Group) and row.last) or row.step, after)
        self.current, self._followed, self._seeks_current = row, self._view_state(), True
        self._describe()
        self._catch_up()

    def rect_of(self, row: Row) -> QRectF | None:
        place = self.outline.place_of(row)
        top = 0 if place is None else (place - self.verticalScrollBar().value() + 1) * ROW
        return QRectF(0, top, self.viewport().width(), ROW) if 0 < top < self.viewport().height() else None

    def row_at(self, point: QPoint) -> Row | None:
        rows, place = self._in_view(), point.y() // ROW - 1
        return rows[place] if 0 <= place < len(rows) else None

    @property
    def _is_at_present(self) -> bool:
        """The view keeps up with a run that is going on, and not with the user."""
        return self.run.going and not (self._view.moment or self._view.inspected or self.run.paused)

    @property
    def _is_racing(self) -> bool:
        return self._is_at_present and not self.run.waiting

    @property
    def _page(self) -> int:
        return max(self.viewport().height() // ROW - 1, 1)

    def _is_of_a_team(self, group: Group) -> bool:
        """A hand-off back makes a loop, but its rounds are the whole turn and no repetition."""
        return bool(self.run.trace.node_of(group.step).handoff_ports())

    def _view_state(self) -> object:
        step = self._view.step
        return step and step.position, self.run.pauses, self._is_racing

    def _describe(self) -> None:
        if row := self.current:
            self.setAccessibleDescription(f"{self.reader.name(row)}, {wording.look_of(self.reader.status(row)).word}")

    def _catch_up(self) -> None:
        outline, bar, deadline = self.outline, self.verticalScrollBar(), time.perf_counter() + _SLICE_SECONDS
        outline.catch_up(_BATCH)
        while outline.is_behind and time.perf_counter() < deadline:
            outline.catch_up(_BATCH)
        sought = self.current if self._seeks_current and not outline.is_behind else None
        if sought and not self.filter_text:
            # Items run side by side, so opening whichever moved last would make the list flicker.
            items = (row for row in self._tree.lineage(sought) if self._is_racing and row.step.is_item)
            outline.reveal(next(items, sought))
        bar.setRange(0, max(len(outline.rows) - self._page, 0))
        bar.setPageStep(self._page)
        if self._is_racing and self._keeps_to_end:
            bar.setValue(bar.maximum())
        elif sought:
            self._scroll_to(sought)
        self._seeks_current &= sought is None
        if outline.is_behind or (self.run.client and self.isVisible() and not self.run.paused):
            self._timer.start(0 if outline.is_behind else 100)  # The bars of calls under way keep growing.
        self.viewport().update()
        self.listed.emit()

    def _scroll_to(self, row: Row) -> None:
        bar, listed = self.verticalScrollBar(), self.outline.nearest(row)
        if listed and (place := self.outline.place_of(listed)) is not None:
            if not bar.value() - 1 <= place <= bar.value() + self._page:
                bar.setValue(place - self._page // 2)
            bar.setValue(min(max(bar.value(), place - self._page + 1), place))
        self._keeps_to_end = True

    def _scrolled_by_hand(self) -> None:
        bar = self.verticalScrollBar()
        self._keeps_to_end, self._seeks_current = bar.sliderPosition() >= bar.maximum(), False

    def _set_open(self, row: Row, is_open: bool) -> None:
        self.outline.keep_revealed()
        self.outline.set_open(row, is_open)
        self._keeps_to_end = False
        self._catch_up()

    def _in_view(self) -> list[Row]:
        first = self.verticalScrollBar().value()
        return self.outline.rows[first : first + self._page + 1]

    def _columns(self) -> Columns:
        return Columns(self.viewport().width(), self.run.timeline.usage)

    def call_stack(self) -> list[Row]:
        """The rows around the current one, outermost first; or around the top row, if that is out of view."""
        rows = self._in_view()
        row = self.current if self.current in rows else next(iter(rows), None)
        return self._tree.lineage(row)[:-1] if row else []

    def _crumbs(self) -> list[tuple[str, QRectF]]:
        return crumb_boxes([self.reader.name(row) for row in self.call_stack()], self._columns())

    def _window(self, rows: list[Row]) -> tuple[float, float]:
        """The stretch of time that the bars are drawn to. An open row may go on past its end."""
        whole, spans = self.reader.clock, [self.reader.span(row) for row in rows]
        if self.filter_text or len(self.outline.rows) <= self._page:
            return 0, whole
        is_open = [row.children and self.outline.is_open(row) for row in rows]
        start = min((span[0] for span in spans), default=0)
        end = max((span[0] if opened else span[1] for span, opened in zip(spans, is_open, strict=True)), default=0)
        return (start, end) if 0 < end - start < whole * _LEAST_SHARE else (0, whole)

    def paintEvent(self, event: QPaintEvent) -> None:
        rows, view, timeline, tokens = self._in_view(), self._view, self.run.timeline, theme.tokens()
        moment = view.moment if view.run is self.run else None
        tick, marked = timeline.tick_of(moment), self.current and self.outline.nearest(self.current)
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), tokens.panel)
            pen = RowPainter(painter, self._columns(), self._window(rows))
            pen.titles(self._crumbs())
            for place, row in enumerate(rows, 1):
                if row is marked and not self._is_racing:
                    pen.highlight(place * ROW, tokens.selection)
                is_context = bool(self.filter_text) and not any(map(self.outline.is_match, self._tree.lineage(row)))
                is_faint = is_context or (not self.filter_text and timeline.began[row.step.position] > tick)
                is_open = self.outline.is_open(row) if row.children else None
                pen.row(place * ROW, len(row.path) - 1, self.reader.facts(row), is_open, is_faint)
            if moment:
                clocks = timeline.ended_at if moment.after else timeline.began_at
                pen.playhead(clocks[moment.step.position], len(rows) * ROW)
            if self.filter_text and not (rows or self.outline.is_behind):
                painter.setFont(text.font(12))
                painter.setPen(tokens.muted)
                hint = "No step has that in its name, item, status or result."
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, hint)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._seeks_current |= bool(self.current and self._keeps_to_end)
            self._timer.start(0)
        elif event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            row = self.row_at(event.pos())
            QToolTip.showText(event.globalPos(), widgets.tooltip(self._tip(row)) if row else "", self)
            return True
        return super().viewportEvent(event)

    def _tip(self, row: Row) -> str:
        facts = self.reader.facts(row)
        took = [] if facts.seconds is None else [duration(facts.seconds)]
        figures = " · ".join([wording.look_of(facts.status).word, *took, *wording.spending(facts.usage)])
        step = "" if isinstance(row, Group) else row.step.step
        return "\n".join(filter(None, (f"{facts.name}  {facts.place}", step, figures, facts.outcome)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        self.outline.keep_revealed()  # No row may move from under the pointer.
        if row := self.row_at(point):
            if row.children and self._columns().is_on_arrow(point.x(), len(row.path) - 1):
                self._set_open(row, not self.outline.is_open(row))
            else:
                self.choose(row)
        for frame, (_, box) in zip(reversed(self.call_stack()), reversed(self._crumbs()), strict=False):
            if not row and box.contains(point):
                return self.choose(frame, after=False)
        return None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (row := self.row_at(event.position().toPoint())) and row.children:
            self._set_open(row, not self.outline.is_open(row))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        rows, key = self.outline.rows, event.key()
        row = self.current and self.outline.nearest(self.current)
        here = -1 if row is None else self.outline.place_of(row) or 0
        moves: dict[int, int] = {_Key.Key_Up: -1, _Key.Key_Down: 1, _Key.Key_Home: -len(rows), _Key.Key_End: len(rows)}
        moves |= {_Key.Key_PageUp: -self._page, _Key.Key_PageDown: self._page}
        if rows and key in moves:
            self.outline.keep_revealed()
            self.choose(rows[min(max(here + moves[key], 0), len(rows) - 1)])
        elif row and key in (_Key.Key_Left, _Key.Key_Right):
            self._move_sideways(row, inwards=key == _Key.Key_Right)
        elif row and key in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Space):
            self._set_open(row, not self.outline.is_open(row))
        elif key in (_Key.Key_Asterisk, _Key.Key_Minus):
            self.open_all(key == _Key.Key_Asterisk)
        elif event.text().isalnum():
            self.typed.emit(event.text())
        else:
            event.ignore()

    def _move_sideways(self, row: Row, inwards: bool) -> None:
        """Open or close the row. If it is so already, go to the first row in it, or to the row around it."""
        if row.children and self.outline.is_open(row) != inwards:
            self.current = row
            self._set_open(row, inwards)
        elif inwards and row.children:
            below = (self.outline.place_of(row) or 0) + 1
            for first in self.outline.rows[below : below + 1]:
                self.choose(first)
        elif not inwards and (parent := self._tree.parent(row)):
            self.outline.keep_revealed()
            self.choose(parent)
