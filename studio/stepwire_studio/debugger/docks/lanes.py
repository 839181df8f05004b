"""The timeline's picture: a lane for each branch and a chip for each step. Only what is in view is looked at."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from stepwire.debug.course import Course, Moment
from stepwire.errors import duration
from stepwire.journal.trace import TracedStep
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.watched import WatchedRun

_ROW, _LOW_ROW, _GAP, _LEFT, _TOP = 42, 26, 10, 12, 8
_NARROWEST, _WIDEST = 78, 132
_MOST_WIRES = 12


class Lanes(QAbstractScrollArea):
    chosen = Signal(object)
    """A step was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Steps of the run")
        self._view: RunView | None = None
        self._followed: object = None
        self._width, self._row = _WIDEST, _ROW
        self.horizontalScrollBar().setSingleStep(40)
        self.verticalScrollBar().setSingleStep(_LOW_ROW)

    @property
    def _run(self) -> WatchedRun | None:
        return self._view.run if self._view else None

    def present(self, view: RunView) -> None:
        self._view = view
        self._measure()
        step = view.step
        if step and view.run and self._followed != (followed := (view.run.id, step.step, self._width)):
            self._followed = followed
            self._scroll_to(step)
        self.setAccessibleDescription(wording.step_path(step.step) if step else "")
        self.viewport().update()

    def chip(self, step: TracedStep) -> QRectF:
        assert self._run
        course, position = self._run.course, step.position
        first, last = course.first_column[position], min(course.last_column[position], course.column)
        left = _LEFT + first * self._width - self.horizontalScrollBar().value()
        top = _TOP + course.lane[position] * self._row - self.verticalScrollBar().value()
        return QRectF(left, top, (last - first + 1) * self._width - _GAP, self._row - 5)

    def _measure(self) -> None:
        if not (run := self._run):
            return
        size, columns = self.viewport().size(), run.course.column + 1
        self._width = min(max((size.width() - _LEFT) // columns, _NARROWEST), _WIDEST)
        self._row = _ROW if _TOP + len(run.course.lanes) * _ROW <= self.height() - _GAP else _LOW_ROW
        for bar, whole, seen in (
            (self.horizontalScrollBar(), _LEFT + columns * self._width, size.width()),
            (self.verticalScrollBar(), _TOP + len(run.course.lanes) * self._row, size.height()),
        ):
            bar.setRange(0, max(0, whole - seen))
            bar.setPageStep(seen)

    def _scroll_to(self, step: TracedStep) -> None:
        chip, size = self.chip(step), self.viewport().size()
        chip.setWidth(min(chip.width(), 2 * self._width))
        for bar, low, high, seen, margin in (
            (self.horizontalScrollBar(), chip.left(), chip.right(), size.width(), self._width),
            (self.verticalScrollBar(), chip.top(), chip.bottom(), size.height(), _TOP),
        ):
            bar.setValue(int(bar.value() + (min(low - margin, 0) or max(high + margin - seen, 0))))

    def _in_view(self, run: WatchedRun) -> Iterator[TracedStep]:
        course, size = run.course, self.viewport().size()
        left, top = self.horizontalScrollBar().value(), self.verticalScrollBar().value()
        first, last = left // self._width - 1, (left + size.width()) // self._width + 1
        for lane in course.lanes[max(top // self._row - 1, 0) : (top + size.height()) // self._row + 1]:
            start = max(bisect_left(lane, first, key=course.first_column.__getitem__) - 1, 0)
            end = bisect_right(lane, last, key=course.first_column.__getitem__) + 1
            yield from (run.trace.steps[position] for position in lane[start:end])

    def _step_at(self, point: QPoint) -> TracedStep | None:
        steps = self._in_view(self._run) if self._run else ()
        return next((step for step in steps if self.chip(step).adjusted(-5, -3, 5, 3).contains(point)), None)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            tokens = theme.tokens()
            painter.fillRect(event.rect(), tokens.panel)
            if not ((view := self._view) and (run := view.run)):
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            steps, tick, looked_at = list(self._in_view(run)), run.course.tick_of(view.moment), view.step
            painter.setPen(QPen(tokens.outline, 1.4))
            for step in steps:
                for source in step.after[:_MOST_WIRES]:
                    self._draw_wire(painter, self.chip(run.trace.by_id[source]), self.chip(step))
            for step in steps:
                ahead = run.course.began[step.position] > tick
                painter.setOpacity(0.38 if ahead else 1)
                self._draw_chip(painter, run, step, step is looked_at)
            painter.setOpacity(1)
            if (view.moment or view.hold) and (now := view.now):
                self._draw_playhead(painter, now, "accent" if view.moment else "warning")

    def _draw_wire(self, painter: QPainter, source: QRectF, target: QRectF) -> None:
        end = QPointF(target.left(), target.center().y())
        bend = QPointF(max(target.left() - _GAP, source.right()), source.center().y())
        path = QPainterPath(QPointF(max(source.right(), -_GAP), bend.y()))
        path.lineTo(bend)
        path.cubicTo(bend + QPointF(_GAP * 0.8, 0), end - QPointF(_GAP * 0.8, 0), end)
        painter.strokePath(path, painter.pen())

    def _draw_chip(self, painter: QPainter, run: WatchedRun, step: TracedStep, looked_at: bool) -> None:
        tokens, chip = theme.tokens(), self.chip(step)
        chip.setLeft(max(chip.left(), -20))
        chip.setRight(min(chip.right(), self.width() + 20))
        if chip.width() <= 0:
            return
        status = status_of(run, step)
        look = wording.look_of(status)
        color = tokens.danger if status == "failed" else theme.type_color(_type_of(run, step))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tokens.panel)
        painter.drawRoundedRect(chip, 7, 7)
        hollow = status in ("reused", "skipped", "cancelled", "stopped")
        dashes = Qt.PenStyle.DashLine if hollow else Qt.PenStyle.SolidLine
        painter.setPen(QPen(tokens.accent, 2) if looked_at else QPen(theme.tint(color, 0.45), 1, dashes))
        painter.setBrush(theme.tint(color, 0.04 if hollow else 0.2 if tokens.dark else 0.12))
        painter.drawRoundedRect(chip.adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)
        left = chip.left() + 7
        if chip.left() < 0 and chip.right() > self._width:  # A long step keeps its name in view.
            left = 7
        room = chip.right() - left - 4
        painter.setFont(text.font(12, True))
        painter.setPen(tokens.text)
        if self._row == _LOW_ROW:
            theme.draw_glyph(painter, look.icon, QRectF(left - 2, chip.top() + 5, 11, 11), theme.named(look.color))
            name = text.one_line(wording.step_name(step.step), room - 11, 12, True)
            painter.drawText(QPointF(left + 11, chip.top() + 15), name)
            return
        painter.drawText(QPointF(left, chip.top() + 15), text.one_line(wording.step_name(step.step), room, 12, True))
        theme.draw_glyph(painter, look.icon, QRectF(left - 1, chip.top() + 20, 11, 11), theme.named(look.color))
        painter.setFont(text.font(11))
        painter.setPen(tokens.muted)
        painter.drawText(QPointF(left + 13, chip.top() + 29.5), text.one_line(_caption(step, status), room - 13, 11))

    def _draw_playhead(self, painter: QPainter, now: Moment, color_name: str) -> None:
        chip, color = self.chip(now.step), theme.named(color_name)
        x = chip.right() + _GAP / 2 if now.after else chip.left() - _GAP / 2
        painter.setPen(QPen(color, 1.5))
        painter.drawLine(QPointF(x, 0), QPointF(x, self.viewport().height()))
        painter.setBrush(color)
        painter.drawPolygon([QPointF(x - 4, 0), QPointF(x + 4, 0), QPointF(x, 5)])

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._measure()
        elif event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            step = self._step_at(event.pos())
            said = step and (step.error["message"] if step.error else wording.one_line(step.result, 300))
            QToolTip.showText(
                event.globalPos(),
                widgets.tooltip(f"{step.step} · {_caption(step, step.status)}\n{said}") if step else "",
                self,
            )
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if step := self._step_at(event.position().toPoint()):
            self.chosen.emit(step)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._view and (step := self._step_at(event.position().toPoint())) and step is not self._view.step:
            self._view.go_to(Moment(step, True))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.verticalScrollBar().maximum() or event.angleDelta().x():
            super().wheelEvent(event)
        else:
            self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() - event.angleDelta().y())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        view, run = self._view, self._run
        if not (view and run and view.step):
            return
        here, last = view.step.position, len(run.trace.steps) - 1
        places = {Qt.Key.Key_Left: here - 1, Qt.Key.Key_Right: here + 1, Qt.Key.Key_Home: 0, Qt.Key.Key_End: last}
        if (place := places.get(Qt.Key(event.key()))) is not None:
            self.chosen.emit(run.trace.steps[min(max(place, 0), last)])
        else:
            super().keyPressEvent(event)


def status_of(run: WatchedRun, step: TracedStep) -> str:
    course: Course = run.course
    if hold := run.holds.get(step.step):
        return "failed" if hold.error else "paused"
    return course.status(step, course.tick)


def _type_of(run: WatchedRun, step: TracedStep) -> str:
    """An agent's calls take the colour of what they call."""
    if not step.in_graph and (call := step.calls.get(0)):
        return {"model": "llm"}.get(call.started.kind, call.started.kind)
    return run.trace.node_of(step).type


def _caption(step: TracedStep, status: str) -> str:
    if (step.notes or {}).get("pinned"):
        return "Given"
    seconds = step.working_seconds
    return duration(seconds) if status == "finished" and seconds is not None else wording.look_of(status).word
