"""The heads of the grid's columns: for each variant its scores with their intervals, what it cost, and Adopt."""

from functools import partial

from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QWidget

from stepwire.errors import counted
from stepwire.evaluation import wording as sentences
from stepwire.evaluation.file import Variant
from stepwire.evaluation.summary import ScoreSummary, meets
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.debugger.wording import clock
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.results import Column, Results
from stepwire_studio.forms.base import column as new_column
from stepwire_studio.forms.base import discard, line, link

_MOST_LARGE_GAUGES = 3


class Gauge(QWidget):
    """A mean, on a scale from 0 to 100% with its interval as a band, and any required mean as a tick."""

    def __init__(self, name: str, required: float | None, is_large: bool) -> None:
        super().__init__()
        self._name, self._required, self._is_large = name, required, is_large
        self._score: ScoreSummary | None = None
        self._is_baseline = False
        self.setMaximumWidth(360)
        self.setFixedHeight(54 if is_large else 26)

    def show_score(self, score: ScoreSummary | None, is_baseline: bool) -> None:
        self._score, self._is_baseline = score, is_baseline
        lines = [f"{self._name}: {sentences.score_text(score)}"] if score else []
        if score and score.comparison:
            lines.append(sentences.comparison_text(score.comparison))
        if self._required is not None:
            lines.append(f"The check for CI requires {sentences.percent(self._required)}.")
        self.setAccessibleName(" ".join(lines))
        self.setToolTip(widgets.tooltip("\n".join([*lines, "The band is where the true score lies, 19 times in 20."])))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        score, tokens, width = self._score, theme.tokens(), self.width()
        size, baseline = (20, 22) if self._is_large else (13, 14)
        note, tone = self._note()
        with QPainter(self) as painter:

            def write(words: str, left: float, y: float, size: int, color: str, strong: bool = False) -> float:
                painter.setFont(text.font(size, strong))
                painter.setPen(theme.named(color))
                painter.drawText(QPointF(left, y), words := text.one_line(words, width - left, size, strong))
                return left + text.metrics(size, strong).horizontalAdvance(words) + 6

            mean = score.mean if score else None
            is_short = self._required is not None and mean is not None and not meets(mean, self._required)
            figure = "–" if mean is None else sentences.percent(mean)
            left = write(figure, 0, baseline, size, "danger" if is_short else "text", strong=True)
            left = write(text.one_line(self._name, max(width - left - 72, 50), 12), left, baseline, 12, "text")
            if score and mean is not None:
                left = write(sentences.interval_text(score.low, score.high), left, baseline, 11, "muted")
            if self._is_large:
                write(note, 0, 49, 11, tone)
            elif score and (score.comparison or score.failed):
                write("≈" if tone == "muted" else note[:1], left, baseline, 11, tone)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            scale = QRectF(3, baseline + (8 if self._is_large else 5), width - 6, 4)
            painter.setBrush(tokens.hover)
            painter.drawRoundedRect(scale, 2, 2)
            if score and mean is not None:
                color = tokens.accent if tone == "muted" else theme.named(tone)
                band = scale.adjusted(score.low * scale.width(), 0, (score.high - 1) * scale.width(), 0)
                painter.setBrush(theme.tint(color, 0.4))
                painter.drawRoundedRect(band, 2, 2)
                painter.setBrush(color)
                painter.drawEllipse(QPointF(scale.left() + mean * scale.width(), scale.center().y()), 3.5, 3.5)
            if self._required is not None:
                painter.fillRect(QRectF(2 + self._required * scale.width(), scale.top() - 3, 1.5, 10), tokens.text)

    def _note(self) -> tuple[str, str]:
        if not (score := self._score):
            return "", "muted"
        if score.failed:
            return f"⚠ Not worked out {counted(score.failed, 'time')}: counted as 0", "warning"
        if score.comparison:
            return wording.difference(score.comparison)
        return "The baseline" if self._is_baseline and score.mean is not None else "", "muted"


class Card(QWidget):
    adopt_wanted = Signal()

    def __init__(self, results: Results, column: Column, parent: QWidget) -> None:
        super().__init__(parent)
        self._results, self._column, heading = results, column, column.heading
        variant, scores = heading.variants[column.variant], results.heading.scores if results.heading else {}
        layout = new_column(self, 2)
        layout.setContentsMargins(10, 8, 10, 8)
        adopt = link("Adopt", self.adopt_wanted.emit, None)
        adopt.setToolTip("Put this variant's settings into the graph. One Undo takes them back.")
        adopt.setAccessibleName(f"Adopt {column.variant}")
        adopt.setMinimumWidth(adopt.sizeHint().width())
        name = widgets.ElidedLabel("Result" if results.is_batch else column.variant, "strong")
        name.setFixedHeight(24)
        layout.addLayout(line(name, adopt if variant != Variant() else None))
        about = wording.variant_text(variant)
        self._about = widgets.ElidedLabel(f"Earlier: {clock(heading.started)}" if column.is_earlier else about, "muted")
        self._spending = widgets.ElidedLabel("", "muted")
        for label in (self._about, self._spending):
            label.setFont(text.font(11))
        self.setToolTip(widgets.tooltip(f"{column.variant}\n{about.replace(' · ', chr(10))}"))
        is_large = len(scores) <= _MOST_LARGE_GAUGES
        self.gauges = {name: Gauge(name, heading.require.get(name), is_large) for name in scores}
        for part in (self._about, *self.gauges.values(), self._spending):
            layout.addWidget(part)
        self._about.setVisible(not results.is_batch)

    def refresh(self) -> None:
        results = self._results
        summary = results.summary_of(self._column)
        is_baseline = self._column is results.baseline and len(results.columns) > 1
        for name, gauge in self.gauges.items():
            gauge.show_score(summary.scores.get(name) if summary else None, is_baseline)
        if summary and summary.cells:
            failed = f"{summary.failed:,} failed to run" if summary.failed else ""
            spent = wording.amounts(summary.usage, summary.seconds, " each")
            self._spending.setText(" · ".join(filter(None, (failed, *spent))))
            widgets.set_role(self._spending, "error" if failed else "muted")
            calls = f"{counted(summary.calls_made, 'call')} made and {summary.calls_reused:,} reused"
            tip = f"\n{calls}. A reused call counts for what it first cost." if not results.is_batch else ""
            self._spending.setToolTip(widgets.tooltip(self._spending.text() + tip))


class ColumnHeader(QHeaderView):
    height_changed = Signal()
    adopt_wanted = Signal(object)
    """Carries a column."""

    def __init__(self, results: Results, parent: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, parent)
        self._results = results
        self.all: list[Card] = []
        self.sectionResized.connect(self.place_cards)
        results.figured.connect(self._refresh)

    def rebuild(self) -> None:
        while self.all:
            discard(self.all.pop())
        for column in self._results.columns:
            self.all.append(card := Card(self._results, column, self.viewport()))
            card.adopt_wanted.connect(partial(self.adopt_wanted.emit, column))
            card.show()
        self._refresh()
        self.height_changed.emit()

    def place_cards(self) -> None:
        """They scroll with the viewport, of which they are children."""
        for number, card in enumerate(self.all, 1):
            card.setGeometry(
                self.sectionViewportPosition(number), 0, self.sectionSize(number), card.sizeHint().height()
            )

    def sizeHint(self) -> QSize:
        return QSize(0, max((card.sizeHint().height() for card in self.all), default=0))

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        tokens = theme.tokens()
        painter.fillRect(rect, tokens.window)
        painter.fillRect(rect.adjusted(rect.width() - 1, 0, 0, 0), tokens.border)
        painter.fillRect(rect.adjusted(0, rect.height() - 1, 0, 0), tokens.outline)
        if not section:
            painter.setFont(text.font(13, True))
            painter.setPen(tokens.text)
            painter.drawText(rect.left() + 10, rect.top() + 25, "Row" if self._results.is_batch else "Case")

    def _refresh(self) -> None:
        for card in self.all:
            card.refresh()
