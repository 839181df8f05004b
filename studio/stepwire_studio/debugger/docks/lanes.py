"""The timeline's picture: a lane for each branch and a chip for each step. Only what is in view is looked at.

Chips stand in the order of events, where each has room for its name, or to scale, where their length is their time.
"""

from __future__ import annotations

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from stepwire.debug.timeline import Moment, Timeline
from stepwire.errors import duration
from stepwire.journal.trace import TracedStep
from stepwire.values.requests import CallKind
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_ROW, _LOW_ROW, _GAP, _LEFT, _TOP = 42, 26, 10, 12, 8
_NARROWEST, _WIDEST = 78, 132
_MOST_WIRES = 12
_AXIS, _TICKS_APART, _THINNEST, _NAMED = 14, 70, 3, 34
_MOST_PIXELS_A_SECOND, _MOST_PIXELS = 1e6, 1e9


class Lanes(QAbstractScrollArea):
    chosen = Signal(object)
    """A step was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Steps of the run")
        self._view: RunView | None = None
        self._followed: tuple[object, ...] = (None,)
        self._width, self._row, self._top = _WIDEST, _ROW, _TOP
        self.to_scale = False
        self._zoom, self._per_second, self._clock = 1.0, 1.0, 0.0
        self._growing = QTimer(self, singleShot=True, interval=100)
        self._growing.timeout.connect(self._measure)
        self.horizontalScrollBar().setSingleStep(40)
        self.verticalScrollBar().setSingleStep(_LOW_ROW)

    @property
    def _run(self) -> RunMirror | None:
        return self._view.run if self._view else None

    def present(self, view: RunView) -> None:
        if view.run and view.run.id != self._followed[0]:
            self._zoom = 1
        self._view = view
        self._measure()
        step = view.step
        if step and view.run and self._followed != (followed := (view.run.id, step.step, self._width, self.to_scale)):
            self._followed = followed
            self._scroll_to(step)
        self.setAccessibleDescription(wording.step_path(step.step) if step else "")

    def chip(self, step: TracedStep) -> QRectF:
        assert self._run
        timeline, position = self._run.timeline, step.position
        left = self._left(timeline, position)
        if self.to_scale:
            width = max(min(timeline.ended_at[position], self._clock) * self._per_second - left - 1, _THINNEST - 1)
        else:
            width = (min(timeline.last_column[position], timeline.column) + 1) * self._width - left - _GAP
        top = self._top + timeline.lane[position] * self._row - self.verticalScrollBar().value()
        return QRectF(_LEFT + left - self.horizontalScrollBar().value(), top, width, self._row - 5)

    def _left(self, timeline: Timeline, position: int) -> float:
        if self.to_scale:
            return timeline.began_at[position] * self._per_second
        return timeline.first_column[position] * self._width

    def _measure(self) -> None:
        self.viewport().update()
        if not (run := self._run):
            return
        timeline, size = run.timeline, self.viewport().size()
        self._width = min(max((size.width() - _LEFT) // (timeline.column + 1), _NARROWEST), _WIDEST)
        self._top, length = _TOP + _AXIS * self.to_scale, _LEFT + (timeline.column + 1) * self._width
        if self.to_scale:
            self._clock = timeline.clock_at(time.time()) if run.going else timeline.clock
            seconds = max(self._clock, 0.001)
            fitting = max(size.width() - 2 * _LEFT, 1) / seconds
            self._zoom = max(1, min(self._zoom, min(_MOST_PIXELS_A_SECOND, _MOST_PIXELS / seconds) / fitting))
            self._per_second = fitting * self._zoom
            length = 2 * _LEFT + int(seconds * self._per_second)
            if self._clock > timeline.clock and self.isVisible():
                self._growing.start()
        self._row = _ROW if self._top + len(timeline.lanes) * _ROW <= self.height() - _GAP else _LOW_ROW
        for bar, whole, seen in (
            (self.horizontalScrollBar(), length, size.width()),
            (self.verticalScrollBar(), self._top + len(timeline.lanes) * self._row, size.height()),
        ):
            bar.setRange(0, max(0, whole - seen))
            bar.setPageStep(seen)

    def _scroll_to(self, step: TracedStep) -> None:
        chip, size = self.chip(step), self.viewport().size()
        chip.setWidth(min(chip.width(), 2 * self._width))
        for bar, low, high, seen, margin in (
            (self.horizontalScrollBar(), chip.left(), chip.right(), size.width(), self._width),
            (self.verticalScrollBar(), chip.top(), chip.bottom(), size.height(), self._top),
        ):
            bar.setValue(int(bar.value() + (min(low - margin, 0) or max(high + margin - seen, 0))))

    def _in_view(self, run: RunMirror) -> Iterator[TracedStep]:
        timeline, size = run.timeline, self.viewport().size()
        left, top = self.horizontalScrollBar().value(), self.verticalScrollBar().value()
        place = partial(self._left, timeline)
        for lane in timeline.lanes[max(top // self._row - 1, 0) : (top + size.height()) // self._row + 1]:
            number = max(bisect_left(lane, float(left - self._width), key=place) - 1, 0)
            while number < len(lane):
                # Of steps that begin at one spot, only the last can be long enough to see.
                number = bisect_right(lane, (x := place(lane[number])) + _THINNEST, number, key=place)
                yield run.trace.steps[lane[number - 1]]
                if x > left + size.width():
                    break

    def _step_at(self, point: QPoint) -> TracedStep | None:
        steps = self._in_view(self._run) if self._run else ()
        near = [step for step in steps if self.chip(step).adjusted(-5, -3, 5, 3).contains(point)]
        return min(near, key=lambda step: abs(self.chip(step).center().x() - point.x()), default=None)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            tokens = theme.tokens()
            painter.fillRect(event.rect(), tokens.panel)
            if not ((view := self._view) and (run := view.run)):
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            steps, tick, looked_at = list(self._in_view(run)), run.timeline.tick_of(view.moment), view.step
            painter.setPen(QPen(tokens.outline, 1.4))
            for step in () if self.to_scale else steps:
                for source in step.after[:_MOST_WIRES]:
                    self._draw_wire(painter, self.chip(run.trace.by_id[source]), self.chip(step))
            for step in steps:
                ahead = run.timeline.began[step.position] > tick
                painter.setOpacity(0.38 if ahead else 1)
                self._draw_chip(painter, run, step, step is looked_at)
            painter.setOpacity(1)
            if self.to_scale:
                self._draw_axis(painter)
            if (view.moment or view.hold) and (now := view.now):
                self._draw_playhead(painter, now, "accent" if view.moment else "warning")

    def _draw_axis(self, painter: QPainter) -> None:
        tokens, scrolled, least = theme.tokens(), self.horizontalScrollBar().value(), _TICKS_APART / self._per_second
        power = 10.0 ** math.floor(math.log10(least))
        apart = next(times * power for times in (1, 2, 5, 10) if times * power >= least)
        pixels, decimals = apart * self._per_second, max(0, -math.floor(math.log10(apart) + 1e-9))
        painter.fillRect(0, 0, self.width(), _AXIS + 4, tokens.panel)
        painter.setFont(text.font(10))
        last = scrolled + self.width() - _TICKS_APART / 2 - _LEFT
        for number in range(int(scrolled / pixels), int(last / pixels) + 1):
            x, at = round(_LEFT + number * pixels - scrolled), number * apart
            painter.fillRect(x, 4, 1, _AXIS, tokens.outline)
            painter.setPen(tokens.muted)
            painter.drawText(
                x + 4, _AXIS, duration(at) if self._clock < 1 and apart >= 0.001 else f"{at:,.{decimals}f} s"
            )

    def _draw_wire(self, painter: QPainter, source: QRectF, target: QRectF) -> None:
        end = QPointF(target.left(), target.center().y())
        bend = QPointF(max(target.left() - _GAP, source.right()), source.center().y())
        path = QPainterPath(QPointF(max(source.right(), -_GAP), bend.y()))
        path.lineTo(bend)
        path.cubicTo(bend + QPointF(_GAP * 0.8, 0), end - QPointF(_GAP * 0.8, 0), end)
        painter.strokePath(path, painter.pen())

    def _draw_chip(self, painter: QPainter, run: RunMirror, step: TracedStep, looked_at: bool) -> None:
        tokens, chip = theme.tokens(), self.chip(step)
        chip.setLeft(max(chip.left(), -20))
        chip.setRight(min(chip.right(), self.width() + 20))
        if chip.width() <= 0:
            return
        status = status_of(run, step)
        look = wording.look_of(status)
        color = tokens.danger if status == "failed" else theme.hue(_hue_of(run, step))
        if chip.width() < _NAMED and self.to_scale:
            painter.fillRect(chip, tokens.accent if looked_at else theme.tint(color, 0.55))
            return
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
        name, metrics = wording.step_name(step.step), text.metrics(12, True)
        if step.is_item and metrics.horizontalAdvance(name) > room - 11:
            name = name[name.index("[") :]
        painter.setFont(text.font(12, True))
        painter.setPen(tokens.text)
        if self._row == _LOW_ROW:
            theme.draw_glyph(painter, look.icon, QRectF(left - 2, chip.top() + 5, 11, 11), theme.named(look.color))
            timed = f"{name} · {_caption(step, status)}"
            name = timed if self.to_scale and metrics.horizontalAdvance(timed) < room - 11 else name
            painter.drawText(QPointF(left + 11, chip.top() + 15), text.one_line(name, room - 11, 12, True))
            return
        painter.drawText(QPointF(left, chip.top() + 15), text.one_line(name, room, 12, True))
        theme.draw_glyph(painter, look.icon, QRectF(left - 1, chip.top() + 20, 11, 11), theme.named(look.color))
        painter.setFont(text.font(11))
        painter.setPen(tokens.muted)
        painter.drawText(QPointF(left + 13, chip.top() + 29.5), text.one_line(_caption(step, status), room - 13, 11))

    def _draw_playhead(self, painter: QPainter, now: Moment, color_name: str) -> None:
        chip, color = self.chip(now.step), theme.named(color_name)
        gap = 1 if self.to_scale else _GAP / 2
        x = chip.right() + gap if now.after else chip.left() - gap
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
        if self.to_scale and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.5 ** (event.angleDelta().y() / 120), event.position().x())
        elif self.verticalScrollBar().maximum() or event.angleDelta().x():
            super().wheelEvent(event)
        else:
            self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() - event.angleDelta().y())

    def zoom_by(self, factor: float, x: float) -> None:
        """The moment at `x` stays there."""
        bar = self.horizontalScrollBar()
        moment = (bar.value() + x - _LEFT) / self._per_second
        self._zoom *= factor
        self._measure()
        bar.setValue(round(moment * self._per_second - x + _LEFT))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        view, run = self._view, self._run
        if not (view and run and view.step):
            return
        here, last = view.step.position, len(run.trace.steps) - 1
        places = {Qt.Key.Key_Left: here - 1, Qt.Key.Key_Right: here + 1, Qt.Key.Key_Home: 0, Qt.Key.Key_End: last}
        if (place := places.get(Qt.Key(event.key()))) is not None:
            self.chosen.emit(run.trace.steps[min(max(place, 0), last)])
        elif self.to_scale and (factor := {"+": 2, "=": 2, "-": 0.5}.get(event.text())):
            self.zoom_by(factor, self.chip(view.step).left())
        else:
            super().keyPressEvent(event)


def status_of(run: RunMirror, step: TracedStep) -> str:
    timeline: Timeline = run.timeline
    if hold := run.holds.get(step.step):
        return "failed" if hold.error else "paused"
    return timeline.status(step, timeline.tick)


def _hue_of(run: RunMirror, step: TracedStep) -> str:
    """Inside an agent, a tool's call stands out from the model's rounds."""
    is_tool_call = not step.in_graph and 0 in step.calls and step.calls[0].started.kind == CallKind.TOOL
    return "blue" if is_tool_call else run.trace.node_of(step).card_hue


def _caption(step: TracedStep, status: str) -> str:
    if (step.notes or {}).get("pinned"):
        return "Given"
    seconds = step.working_seconds
    return duration(seconds) if status == "finished" and seconds is not None else wording.look_of(status).word
