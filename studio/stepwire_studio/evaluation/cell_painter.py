"""Draws the grid's cells. A verdict shows by its icon as well as its colour."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from stepwire.evaluation.cases import column as value_in
from stepwire.evaluation.file import COLUMN_KINDS
from stepwire.evaluation.results import Case, Cell, Heading
from stepwire_studio import theme
from stepwire_studio.canvas import text
from stepwire_studio.debugger.wording import one_line
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.results import Column, Results

_MARGIN, _ICON = 10, 16
_INDENT = _MARGIN + _ICON + 6


def look_of(cells: Sequence[Cell]) -> tuple[str, str]:
    """The icon and the colour for the repeats of one case. Only what a score has passed gets a tick."""
    passed = sum(cell.passed for cell in cells)
    if all(cell.error for cell in cells):
        is_waiting = all(cell.error and cell.error["kind"] == "waiting" for cell in cells)
        return ("timer-sand", "warning") if is_waiting else ("alert", "danger")
    if passed < len(cells):
        return ("circle-half-full", "warning") if passed else ("close-circle", "danger")
    return ("check-circle", "success") if cells[0].verdict else ("circle-outline", "faint")


def telling_repeat(cells: Sequence[Cell]) -> Cell:
    return next((cell for cell in cells if not cell.passed), cells[0])


def draw_case(painter: QPainter, area: QRectF, heading: Heading, case: Case, number: int) -> None:
    """`number` counts from 1."""
    tokens, left = theme.tokens(), area.left() + _MARGIN
    _write(painter, str(number), left, area.top() + 20, 11, tokens.faint)
    left += 7 * len(str(heading.case_count)) + 8
    width = area.right() - _MARGIN - left
    _write_body(painter, wording.case_text(case), left, area.top(), width, tokens.text)
    columns = dict.fromkeys(rule.text for rule in heading.scores.values() if rule.kind in COLUMN_KINDS)
    expected = [one_line(value) for name in columns if (value := value_in(case.row, name)) not in (None, "")]
    notes = [f"Expected: {', '.join(expected)}"] * bool(expected) + [case.name] * (case.name != str(number))
    _write(painter, text.one_line(" · ".join(notes), width, 11), left, area.bottom() - 8, 11, tokens.muted)


def draw_cell(painter: QPainter, area: QRectF, results: Results, column: Column, case: int) -> None:
    tokens, left, width = theme.tokens(), area.left() + _INDENT, area.width() - _INDENT - _MARGIN
    if not (cells := column.cells.get(case)):
        word = "Not in it" if column.is_earlier else "…" if results.is_running else "Not run"
        _write(painter, word, left, area.top() + 20, 13, tokens.faint)
        return
    (icon, color), cell = look_of(cells), telling_repeat(cells)
    if color in ("danger", "warning"):
        painter.fillRect(area, theme.tint(theme.named(color), 0.1 if tokens.dark else 0.06))
    theme.icon(icon, color).paint(painter, int(area.left()) + _MARGIN, int(area.top()) + 8, _ICON, _ICON)
    output = next((rule.output for rule in column.heading.scores.values() if rule.output), None)
    ink = theme.named(color) if cell.error else tokens.text
    _write_body(painter, wording.answer_text(cell, output), left, area.top(), width, ink)
    for words, tone in _footnotes(cells, cell):
        shown = text.one_line(words, area.right() - _MARGIN - left, 11)
        if shown != words and tone == "faint":  # Part of an amount would mislead.
            break
        _write(painter, shown, left, area.bottom() - 8, 11, theme.named(tone))
        left += text.metrics(11).horizontalAdvance(words) + 9


def draw_frame(painter: QPainter, area: QRectF, is_chosen: bool) -> None:
    tokens = theme.tokens()
    painter.fillRect(QRectF(area.left(), area.bottom() - 1, area.width(), 1), tokens.border)
    painter.fillRect(QRectF(area.right() - 1, area.top(), 1, area.height()), tokens.border)
    if is_chosen:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(tokens.accent, 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(area.adjusted(1, 1, -2, -2), 4, 4)
        painter.restore()


def _footnotes(cells: Sequence[Cell], cell: Cell) -> Iterator[tuple[str, str]]:
    """Each with its colour, the most telling first."""
    if len(cells) > 1:
        yield f"{sum(one.passed for one in cells)} of {len(cells)} pass", "muted"
    for mark in set(cell.marks.values()):
        yield f"You: {'pass' if mark else 'fail'}", "link"
    for name, score in sorted(cell.scores.items(), key=lambda item: item[1].passed) if not cell.error else ():
        tone = "muted" if score.passed else "danger"
        if score.failed:
            yield f"⚠ {name}", tone
        elif score.value is not None and score.value not in (0, 1):
            yield f"{name} {score.value:.2f}", tone
        elif score.value is not None and len(cell.scores) > 1:
            yield f"{'✓' if score.passed else '✕'} {name}", tone
    yield from ((amount, "faint") for amount in wording.amounts(cell.usage, cell.seconds))


def _write_body(painter: QPainter, words: str, left: float, top: float, width: float, color: QColor) -> None:
    for number, line in enumerate(text.in_rows(words, width, 13, 2, from_end=False)):
        _write(painter, line, left, top + 20 + 16 * number, 13, color)


def _write(painter: QPainter, words: str, left: float, baseline: float, size: int, color: QColor) -> None:
    painter.setFont(text.font(size))
    painter.setPen(color)
    painter.drawText(QPointF(left, baseline), words)
