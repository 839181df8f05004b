"""A chart of figures over time: stacked bars or lines, with a threshold's line and a tooltip for each stretch."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from stepwire.statistics import wording
from stepwire_studio import theme, widgets

_ROUND_TOPS = (1, 2, 3, 4, 5, 6, 8, 10)
_THOUSANDS = re.compile("(?:,000){1,3}$")
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Series:
    name: str
    color: str
    """A token or a hue of the theme."""
    values: Sequence[float | None]
    """None where a stretch has no data."""


@dataclass(frozen=True)
class Plot:
    moments: Sequence[str] = ()
    series: Sequence[Series] = ()
    shown: Callable[[float], str] = str
    bars: bool = False
    limits: Sequence[float] = field(default_factory=list)
    top: float | None = None
    """Of the axis. By default a round number above every value."""

    def axis_top(self) -> float:
        columns = zip(*(one.values for one in self.series), strict=True)
        heights = [(sum if self.bars else max)([value or 0 for value in column]) for column in columns]
        highest = max([*heights, *self.limits], default=0) or 2
        if self.shown is wording.number:  # The middle of the axis is then not half a run.
            highest = max(highest, 2)
        power = 10.0 ** math.floor(math.log10(highest))
        return self.top or next(step * power for step in _ROUND_TOPS if step * power >= highest * 0.9999)

    def describe(self, number: int) -> str:
        found = [f"{one.name}: {self.shown(value)}" for one in self.series if (value := one.values[number]) is not None]
        return "\n".join([self.moments[number], *(found or ["No data"])])


class Chart(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.plot = Plot()
        self._area, self._hovered = QRectF(), -1
        self.setAccessibleName(f"{name} over time")
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        return QSize(140, 104)

    def set_plot(self, plot: Plot) -> None:
        self.plot = plot
        self.setAccessibleDescription("\n".join(plot.describe(number) for number in range(len(plot.moments))))
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        count, area = len(self.plot.moments), self._area
        number = math.floor((event.position().x() - area.left()) / max(area.width(), 1) * count)
        self._hovered = number if 0 <= number < count else -1
        text = self.plot.describe(number) if self._hovered >= 0 else ""
        QToolTip.showText(event.globalPosition().toPoint(), widgets.tooltip(text), self)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = -1
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        plot, tokens = self.plot, theme.tokens()
        if not plot.moments:
            return
        with QPainter(self) as painter:
            painter.setFont(_small(self.font()))
            top, metrics = plot.axis_top(), painter.fontMetrics()
            line = metrics.height()
            marks = {height: _THOUSANDS.sub(_shortened, plot.shown(top * height)) for height in (0, 0.5, 1)}
            left = max(map(metrics.horizontalAdvance, marks.values())) + 8
            area = self._area = QRectF(self.rect()).adjusted(left, line + 8, -1, -line - 4)
            if 0 <= self._hovered < len(plot.moments):
                painter.fillRect(self._column(self._hovered), tokens.hover)
            for height, text in marks.items():
                y = round(area.bottom() - height * area.height())
                painter.setPen(tokens.border if height else tokens.outline)
                painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
                painter.setPen(tokens.muted)
                painter.drawText(QRectF(0, y - line / 2, left - 6, line), _RIGHT, text)
            below = QRectF(area.left(), area.bottom() + 4, area.width(), line)
            if metrics.horizontalAdvance(plot.moments[0] + plot.moments[-1]) + 8 < area.width():
                painter.drawText(below, _LEFT, plot.moments[0])
            painter.drawText(below, _RIGHT, plot.moments[-1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_legend(painter)
            (self._draw_bars if plot.bars else self._draw_lines)(painter, area.height() / top)
            painter.setPen(QPen(tokens.danger, 1, Qt.PenStyle.DashLine))
            for limit in plot.limits:
                level = round(area.bottom() - limit / top * area.height()) + 0.5
                painter.drawLine(QPointF(area.left(), level), QPointF(area.right(), level))

    def _column(self, number: int) -> QRectF:
        width = self._area.width() / len(self.plot.moments)
        return QRectF(self._area.left() + number * width, self._area.top(), width, self._area.height())

    def _draw_legend(self, painter: QPainter) -> None:
        metrics, x = painter.fontMetrics(), 1.0
        for series in self.plot.series:
            name = metrics.elidedText(series.name, Qt.TextElideMode.ElideMiddle, int(self.width() - x - 12))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.named(series.color))
            painter.drawEllipse(QPointF(x + 3.5, metrics.height() / 2), 3.5, 3.5)
            painter.setPen(theme.tokens().muted)
            painter.drawText(QRectF(x + 11, 0, self.width(), metrics.height()), _LEFT, name)
            x += metrics.horizontalAdvance(name) + 22

    def _draw_bars(self, painter: QPainter, scale: float) -> None:
        for number in range(len(self.plot.moments)):
            column = self._column(number)
            width, bottom = min(column.width() * 0.72, 22), column.bottom()
            for series in self.plot.series:
                if value := series.values[number]:
                    height = max(value * scale, 1.5)  # One failure among a thousand runs must still show.
                    bottom -= height
                    painter.fillRect(
                        QRectF(column.center().x() - width / 2, bottom, width, height), theme.named(series.color)
                    )

    def _draw_lines(self, painter: QPainter, scale: float) -> None:
        for series in reversed(self.plot.series):
            color = theme.named(series.color)
            points = [
                None
                if value is None
                else QPointF(self._column(number).center().x(), self._area.bottom() - value * scale)
                for number, value in enumerate(series.values)
            ]
            painter.setPen(QPen(color, 1.6))
            painter.setBrush(color)
            for start, end in pairwise(points):
                if start is not None and end is not None:
                    painter.drawLine(start, end)
            for point in points:
                if point is not None:
                    painter.drawEllipse(point, 1.5, 1.5)


def _shortened(zeros: re.Match[str]) -> str:
    return " kMG"[zeros[0].count(",")]


def _small(font: QFont) -> QFont:
    smaller = QFont(font)
    smaller.setPointSizeF(font.pointSizeF() * 0.87)
    return smaller
