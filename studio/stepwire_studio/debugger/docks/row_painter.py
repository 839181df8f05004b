"""Draws the run's tree: the line of titles, and a row with its words, figures and time bar."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from stepwire.engine.calls import Usage
from stepwire.errors import dollars, duration
from stepwire_studio import theme
from stepwire_studio.canvas import text
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.row_reader import RowFacts

ROW = 20
"""The height of a row, and of the titles."""
_MARGIN, _INDENT, _ICON, _GAP = 6, 14, 14, 7
_LEAST_FOR_WORDS, _ENOUGH_FOR_WORDS, _LEAST_FOR_BARS, _THINNEST_BAR = 250, 380, 100, 2
_LEFT, _RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)


class _Figure(NamedTuple):
    title: str
    width: int
    of_usage: Callable[[Usage], str]


def _count(tokens: int) -> str:
    return f"{tokens / 1e6:,.1f} M" if tokens >= 1e6 else f"{tokens:,}" if tokens else ""


_TIME_WIDTH = 58
_FIGURES = (
    _Figure("Tokens", 56, lambda usage: _count(usage.tokens)),
    _Figure("Cost", 66, lambda usage: "unknown" if usage.cost is None else dollars(usage.cost) if usage.cost else ""),
    _Figure("Cached", 56, lambda usage: _count(usage.cached_tokens)),
)


class Columns:
    """Where things stand across the width. A figure has a column if the run has any of it, and there is room."""

    def __init__(self, width: int, usage: Usage) -> None:
        left = width - _MARGIN - _LEAST_FOR_BARS - 2 * _GAP - _TIME_WIDTH
        self.figures: list[_Figure] = []
        for figure in _FIGURES:
            if figure.of_usage(usage) and left - figure.width >= _LEAST_FOR_WORDS:
                self.figures.append(figure)
                left -= figure.width
        spare = max(left - _ENOUGH_FOR_WORDS, 0) // 2
        self.width, self.words_right, self.bar_width = width, left - spare, _LEAST_FOR_BARS + spare
        self.bar_left = width - _MARGIN - self.bar_width

    def indent(self, depth: int) -> int:
        """The left edge of a row's arrow. Very deep rows stop moving right, to keep room for their words."""
        return _MARGIN + min(depth * _INDENT, self.words_right // 2)

    def is_on_arrow(self, x: float, depth: int) -> bool:
        return x < self.indent(depth) + _ICON + 2


class RowPainter:
    def __init__(self, painter: QPainter, columns: Columns, window: tuple[float, float]) -> None:
        """`window` is the stretch of the run's clock that the bars' column stands for."""
        self._painter, self._columns, self._window, self._tokens = painter, columns, window, theme.tokens()

    def titles(self, crumbs: list[tuple[str, QRectF]]) -> None:
        columns, muted, (start, end) = self._columns, self._tokens.muted, self._window
        self._painter.fillRect(0, 0, columns.width, ROW, self._tokens.window)
        self._painter.fillRect(0, ROW - 1, columns.width, 1, self._tokens.border)
        for number, (name, box) in enumerate(crumbs):
            self._write(name, box, self._tokens.link, 11)
            if number:
                self._write("›", QRectF(box.left() - 9, 0, 9, ROW), muted, 11)
        if not crumbs:
            self._write("Step", QRectF(_MARGIN + 4, 0, 100, ROW), muted, 11)
        self._cells(0, ["Time", *(figure.title for figure in columns.figures)], muted)
        axis = QRectF(columns.bar_left, 0, columns.bar_width, ROW)
        self._write(duration(start) if start else "0", axis, muted, 10)
        self._write(f"{'+' if start else ''}{duration(end - start)}", axis, muted, 10, _RIGHT)

    def highlight(self, top: int, color: QColor) -> None:
        self._painter.fillRect(0, top, self._columns.width, ROW, color)

    def row(self, top: int, depth: int, facts: RowFacts, is_open: bool | None, is_faint: bool) -> None:
        """`is_open` is None for a row with nothing in it."""
        tokens, left, look = self._tokens, self._columns.indent(depth), wording.look_of(facts.status)
        for guide in range(_MARGIN + _ICON // 2, left, _INDENT):
            self._painter.fillRect(guide, top, 1, ROW, tokens.border)
        self._painter.setOpacity(0.6 if is_faint else 1)
        if is_open is not None:
            self._glyph("chevron-down" if is_open else "chevron-right", "muted", left, top)
        self._glyph(look.icon, look.color, left + _ICON + 1, top, 12)
        self._glyph(facts.icon, facts.hue, left + 2 * _ICON + 3, top)
        self._words(left + 3 * _ICON + 8, top, facts)
        spent = [figure.of_usage(facts.usage) if facts.usage else "" for figure in self._columns.figures]
        is_given = facts.status in ("pinned", "reused", "skipped")
        time = look.word if is_given else "" if facts.seconds is None else duration(facts.seconds)
        self._cells(top, [time, *spent], tokens.muted)
        self._bar(top, facts, is_summary=is_open is not None, is_hollow=is_given)
        self._painter.setOpacity(1)

    def playhead(self, clock: float, height: int) -> None:
        if self._window[0] <= clock <= self._window[1]:
            self._painter.fillRect(round(self._x_of(clock)), ROW, 1, height, theme.tint(self._tokens.accent, 0.45))

    def _words(self, left: float, top: int, facts: RowFacts) -> None:
        tokens, right = self._tokens, self._columns.words_right
        ink = {"failed": tokens.danger, "warning": tokens.warning}.get(facts.status, tokens.muted)
        failures = f"{facts.failures:,} failed" if facts.failures else ""
        # A long name leaves room for what follows it.
        room = (right - left) * (0.6 if failures or facts.outcome else 1)
        for words, color, size, strong, most in (
            (facts.name, tokens.text, 12, True, room),
            (failures, tokens.danger, 11, True, right),
            (facts.place, tokens.link, 11, False, right),
            (facts.outcome, ink, 12, False, right),
        ):
            if words and right - left > 20:
                fitted = text.one_line(words, min(most, right - left), size, strong)
                self._write(fitted, QRectF(left, top, right - left + _GAP, ROW), color, size, strong=strong)
                left += text.metrics(size, strong).horizontalAdvance(fitted) + _GAP

    def _cells(self, top: int, texts: list[str], color: QColor) -> None:
        left = self._columns.words_right
        for words, width in zip(texts, (_TIME_WIDTH, *(one.width for one in self._columns.figures)), strict=True):
            self._write(words, QRectF(left, top, width, ROW), color, 11, _RIGHT)
            left += width

    def _bar(self, top: int, facts: RowFacts, is_summary: bool, is_hollow: bool) -> None:
        left, right = map(self._x_of, facts.span)
        color = self._tokens.danger if facts.status == "failed" else theme.hue(facts.hue)
        height = 4 if is_summary else 10
        bar = QRectF(left, top + (ROW - height) / 2, max(right - left, _THINNEST_BAR), height)
        self._painter.fillRect(bar, theme.tint(color, 0.3 if is_hollow else 0.8))

    def _x_of(self, clock: float) -> float:
        start, end = self._window
        share = (clock - start) / (end - start) if end > start else 0
        return self._columns.bar_left + min(max(share, 0), 1) * (self._columns.bar_width - _THINNEST_BAR)

    def _glyph(self, icon: str, color: str, left: int, top: int, size: int = _ICON) -> None:
        theme.icon(icon, color).paint(self._painter, QRect(left, top + (ROW - size) // 2, size, size))

    def _write(
        self, words: str, box: QRectF, color: QColor, size: int, side: Qt.AlignmentFlag = _LEFT, strong: bool = False
    ) -> None:
        if words:
            self._painter.setFont(text.font(size, strong))
            self._painter.setPen(color)
            self._painter.drawText(box, side, words)


def crumb_boxes(names: list[str], columns: Columns) -> list[tuple[str, QRectF]]:
    """The last of the names that fit on the line of titles, each cut short and with its place."""
    fitted = [text.one_line(name, 130, 11) for name in names]
    widths = [text.metrics(11).horizontalAdvance(name) + 14 for name in fitted]
    while sum(widths) > columns.words_right and widths:
        del fitted[0], widths[0]
    lefts = (_MARGIN + 4 + sum(widths[:number]) for number in range(len(widths)))
    return [(name, QRectF(left, 0, width, ROW)) for name, left, width in zip(fitted, lefts, widths, strict=True)]
