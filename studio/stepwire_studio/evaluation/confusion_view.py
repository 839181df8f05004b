"""The confusion matrix of a score that matches labels. A click on a square lists its cases in the grid."""

from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QMoveEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollArea, QToolTip, QWidget

from stepwire.evaluation.confusion import Confusion, Square
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.evaluation.insights import Insight
from stepwire_studio.evaluation.results import Results
from stepwire_studio.forms.base import line, rule
from stepwire_studio.forms.simple import Combo
from stepwire_studio.richtext import Page, Span, aside, link

_LARGEST, _SMALLEST, _LONGEST_LABEL, _TITLE = 64, 16, 170, 34
_MOST_MISTAKES = 30
_Align = Qt.AlignmentFlag


class Matrix(QWidget):
    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setMouseTracking(True)
        self.confusion = Confusion([], 0, [])
        self._squares: dict[tuple[int, int], Square] = {}
        self._totals: list[int] = []
        self._side, self._margin = _LARGEST, 0

    def show_confusion(self, confusion: Confusion, room: QSize) -> None:
        self.confusion, self._totals = confusion, [0] * confusion.rows
        self._squares = {(square.expected, square.got): square for square in confusion.squares}
        for square in confusion.squares:
            self._totals[square.expected] += len(square.cases)
        widest = max(text.metrics(11).horizontalAdvance(label[:60]) for label in confusion.labels)
        self._margin = _TITLE + int(min(widest, _LONGEST_LABEL)) + 10
        fitting = min(
            (room.width() - self._margin) // len(confusion.labels), (room.height() - self._margin) // confusion.rows
        )
        self._side = min(max(fitting - 1, _SMALLEST), _LARGEST)
        self.resize(*(self._margin + self._side * count + 8 for count in (len(confusion.labels), confusion.rows)))
        self.update()

    def describe(self, square: Square) -> str:
        labels = self.confusion.labels
        return f"Expected {labels[square.expected]}, got {labels[square.got]}"

    def area_of(self, row: int, column: int) -> QRectF:
        return QRectF(self._margin + column * self._side, self._margin + row * self._side, self._side, self._side)

    @property
    def _scrolled(self) -> QPoint:
        """Its top left corner that is in sight. The labels stay there, over the squares that have scrolled away."""
        return QPoint(max(-self.x(), 0), max(-self.y(), 0))

    def moveEvent(self, event: QMoveEvent) -> None:
        self.update()

    def _square_at(self, point: QPoint) -> Square | None:
        if min(point.x() - self._scrolled.x(), point.y() - self._scrolled.y()) < self._margin:  # It is on the labels.
            return None
        return self._squares.get(((point.y() - self._margin) // self._side, (point.x() - self._margin) // self._side))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_over = self._square_at(event.position().toPoint())
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_over else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if square := self._square_at(event.position().toPoint()):
            self.chosen.emit(square)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            square = self._square_at(event.pos())
            tip = (
                f"{self.describe(square)}: {len(square.cases):,} of {self._totals[square.expected]:,}" if square else ""
            )
            QToolTip.showText(event.globalPos(), widgets.tooltip(tip), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        tokens, confusion, side, margin = theme.tokens(), self.confusion, self._side, self._margin
        whole = QRectF(margin, margin, side * len(confusion.labels), side * confusion.rows)
        with QPainter(self) as painter:
            painter.fillRect(whole, tokens.window)
            for number in range(len(confusion.labels) + 1):
                painter.fillRect(QRectF(margin + number * side, margin, 1, whole.height()), tokens.border)
                if number <= confusion.rows:
                    painter.fillRect(QRectF(margin, margin + number * side, whole.width(), 1), tokens.border)
            painter.setFont(text.font(13 if side > 30 else 9, True))
            painter.setPen(tokens.text)
            for square in confusion.squares:
                if (area := self.area_of(square.expected, square.got)).intersects(event.rect()):
                    share = len(square.cases) / self._totals[square.expected]
                    color = tokens.success if square.expected == square.got else tokens.danger
                    painter.fillRect(area.adjusted(1, 1, 0, 0), theme.tint(color, 0.14 + 0.46 * share))
                    painter.drawText(area, _Align.AlignCenter, str(len(square.cases)))
            self._draw_labels(painter, whole)

    def _draw_labels(self, painter: QPainter, whole: QRectF) -> None:
        """The columns' labels stand upright, unless they fit across."""
        tokens, side, margin, room = theme.tokens(), self._side, self._margin, self._margin - _TITLE - 8
        labels = [text.one_line(label, room, 11) for label in self.confusion.labels]
        is_upright = room > side - 4
        left, top = self._scrolled.x(), self._scrolled.y()
        painter.setFont(text.font(11))
        painter.fillRect(left, 0, margin, self.height(), tokens.panel)
        painter.fillRect(0, top, self.width(), margin, tokens.panel)
        for number, label in enumerate(labels):
            place = margin + number * side
            if number < self.confusion.rows:
                area = QRectF(left + _TITLE, place, room, side)
                painter.drawText(area, _Align.AlignRight | _Align.AlignVCenter, label)
            if not is_upright:
                painter.drawText(QRectF(place, top + margin - 24, side, 20), _Align.AlignCenter, label)
        painter.rotate(-90)
        for number, label in enumerate(labels) if is_upright else ():
            painter.drawText(QRectF(6 - margin - top, margin + number * side, room, side), _Align.AlignVCenter, label)
        painter.rotate(90)
        painter.translate(left, top)
        painter.fillRect(0, 0, margin, margin, tokens.panel)
        painter.setFont(text.font(11, True))
        painter.setPen(tokens.muted)
        width, height = min(whole.width(), 400), min(whole.height(), 400)
        painter.drawText(QRectF(margin, 8 if is_upright else margin - 46, width, 20), _Align.AlignCenter, "GOT")
        painter.rotate(-90)
        painter.drawText(QRectF(-margin - height, 8, height, 20), _Align.AlignCenter, "EXPECTED")


class ConfusionView(Insight):
    def __init__(self, results: Results) -> None:
        self.matrix, self._scroller, self.mistakes = Matrix(), QScrollArea(), Page("The commonest mistakes")
        self._scores, body = Combo(), QWidget()
        self._scores.setAccessibleName("Score")
        self._scores.setMinimumContentsLength(12)
        self._scroller.setWidget(self.matrix)
        self._scroller.setAlignment(_Align.AlignCenter)
        self.mistakes.setFixedWidth(340)
        body.setLayout(line(self._scroller, rule(upright=True), self.mistakes, spacing=0))
        super().__init__(results, "grid", body, self._scores)
        self._scores.activated.connect(self.refresh)
        self.matrix.chosen.connect(self._pick)
        self.mistakes.followed.connect(results.window.commands.call)
        theme.events.changed.connect(self.refresh)

    def begin(self) -> None:
        scores = self.results.heading.scores if self.results.heading else {}
        self._scores.clear()
        self._scores.addItems([name for name, score in scores.items() if score.kind in ("match", "contains")])
        self._scores.setVisible(self._scores.count() > 1)
        super().begin()

    async def load(self) -> tuple[str, str] | None:
        score, ask = self._scores.currentText(), self.results.worker.ask
        confusion = await ask("confusion", Confusion, variant=self.chosen.variant, score=score) if score else None
        if not (confusion and confusion.labels):
            return "No labels to compare", "Add a score that equals a column of labels, to see which are mixed up."
        self.matrix.show_confusion(confusion, QSize(self.width() - self.mistakes.width(), self.height() - 50))
        with self.mistakes.rewritten(keep_place=True):
            self.mistakes.section("Commonest mistakes")
            for square in confusion.mistakes[:_MOST_MISTAKES]:
                expected, got = (confusion.labels[place][:80] for place in (square.expected, square.got))
                count = link(f"{len(square.cases):,} ×", partial(self._pick, square), strong=True)
                words = Span(f"\t{expected}"), aside("  taken for  "), Span(got)
                self.mistakes.say(count, *words, above=8, left=44, hanging=44)
            if not confusion.mistakes:
                self.mistakes.say(aside("None."), above=8)
        return None

    def _pick(self, square: Square) -> None:
        self.cases_wanted.emit(square.cases, self.matrix.describe(square), self.chosen)
