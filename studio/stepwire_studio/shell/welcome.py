"""The first page: start a graph, go back to a recent one, or open a sample."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QLabel, QPushButton, QScrollArea, QVBoxLayout

from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import text
from stepwire_studio.canvas.routing import curve
from stepwire_studio.shell.samples import Sample, all_samples

_TILE = QSize(232, 168)
_PICTURE_HEIGHT = 88
_PAGE_WIDTH = 1040
_MOST_RECENT_SHOWN = 4


class _SampleTile(QPushButton):
    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self._sample = sample
        widgets.set_role(self, "tile")
        self.setAccessibleName(sample.name)
        self.setAccessibleDescription(sample.description)
        self.setToolTip(widgets.tooltip(sample.description))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMinimumWidth(_TILE.width() - 40)
        self.setFixedHeight(_TILE.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        tokens, width = theme.tokens(), self.width() - 28
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(tokens.text)
            painter.setFont(text.font(13, True))
            painter.drawText(14, _PICTURE_HEIGHT + 26, text.one_line(self._sample.name, width, 13, True))
            painter.setPen(tokens.muted)
            painter.setFont(text.font(12))
            for number, line in enumerate(text.two_lines(self._sample.description, width, 12)):
                painter.drawText(14, _PICTURE_HEIGHT + 46 + 17 * number, line)
            picture = QRectF(6, 6, self.width() - 12, _PICTURE_HEIGHT - 4)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(tokens.panel if tokens.dark else tokens.canvas)
            painter.drawRoundedRect(picture, 6, 6)
            self._draw_graph(painter, picture.adjusted(12, 10, -12, -10))

    def _draw_graph(self, painter: QPainter, area: QRectF) -> None:
        graph, bounds = self._sample.graph, QRectF()
        rects = {node: QRectF(x, y, CARD_WIDTH - 30, CARD_HEIGHT) for node, (x, y) in graph.positions.items()}
        for rect in rects.values():
            bounds |= rect
        scale = min(area.width() / bounds.width(), area.height() / bounds.height(), 0.2)
        painter.translate(area.center() - bounds.center() * scale)
        painter.scale(scale, scale)
        for edge in graph.edges:
            start, end = rects[edge.source], rects[edge.target]
            route = curve(start.right(), start.center().y(), end.left() + 12, end.center().y())
            if end.left() > start.left():  # Wires that lead back would only tangle so small a picture.
                painter.strokePath(route.path, QPen(theme.tint(theme.tokens().wire, 0.7), 0))
        for node, rect in rects.items():
            for color in (theme.tokens().card, theme.tint(theme.hue(graph.kind(node).hue), 0.7)):
                painter.setBrush(color)
                painter.drawRoundedRect(rect, 24, 24)


class Welcome(QScrollArea):
    new_wanted = Signal()
    open_wanted = Signal()
    file_wanted = Signal(Path)
    sample_wanted = Signal(Path)

    def __init__(self, recent: Callable[[], Sequence[Path]]) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self.setAccessibleName("Welcome")
        self.setWidgetResizable(True)
        self._recent = recent
        self._tiles: list[_SampleTile] = []
        self._grid = QGridLayout()

    def showEvent(self, event: QShowEvent) -> None:
        """Built when shown: the recent files change, and a launch with a file should not pay for this page."""
        page, column = QFrame(), QFrame()
        widgets.set_role(page, "page")
        column.setMaximumWidth(_PAGE_WIDTH)
        outer = QHBoxLayout(page)
        outer.setContentsMargins(32, 30, 32, 30)
        outer.addWidget(column)
        layout = QVBoxLayout(column)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(10)
        layout.addLayout(self._masthead())
        if recent := self._recent()[:_MOST_RECENT_SHOWN]:
            layout.addSpacing(14)
            layout.addWidget(widgets.label("Recent", "heading"))
            layout.addLayout(self._recent_row(recent))
        layout.addSpacing(14)
        layout.addWidget(widgets.label("Samples", "heading"))
        layout.addWidget(widgets.label("Each opens as your own copy, and runs with no account or key.", "muted", True))
        self._tiles, self._grid = [], QGridLayout()
        self._grid.setSpacing(14)
        layout.addLayout(self._grid)
        layout.addStretch()
        for sample in all_samples():
            self._tiles.append(tile := _SampleTile(sample))
            tile.clicked.connect(partial(self.sample_wanted.emit, sample.path))
        self._flow()
        if old := self.takeWidget():
            old.deleteLater()
        self.setWidget(page)
        page.show()

    def _masthead(self) -> QHBoxLayout:
        row, words, logo = QHBoxLayout(), QVBoxLayout(), QLabel()
        logo.setPixmap(theme.logo().pixmap(QSize(56, 56), self.devicePixelRatioF()))
        words.setSpacing(0)
        words.addWidget(widgets.label("Stepwire", "title"))
        words.addWidget(widgets.label("Draw an agent, run it, and debug it like a program.", "muted", wrap=True))
        row.addWidget(logo)
        row.addSpacing(4)
        row.addLayout(words, 1)
        new, existing = QPushButton(theme.icon("plus", "on_accent"), "New graph"), QPushButton("Open…")
        widgets.set_role(new, "primary")
        for button, signal in ((existing, self.open_wanted), (new, self.new_wanted)):
            button.clicked.connect(signal)
            row.addWidget(button)
        return row

    def _recent_row(self, recent: Sequence[Path]) -> QGridLayout:
        row = QGridLayout()
        row.setSpacing(14)
        for number, path in enumerate(recent):
            button = QPushButton()
            widgets.set_role(button, "tile")
            button.setAccessibleName(path.stem)
            button.setToolTip(widgets.tooltip(str(path)))
            button.setCursor(Qt.CursorShape.PointingHandCursor)
            button.setFixedHeight(54)
            button.clicked.connect(partial(self.file_wanted.emit, path))
            inside = QGridLayout(button)
            inside.setContentsMargins(11, 9, 11, 9)
            inside.setVerticalSpacing(0)
            inside.addWidget(widgets.Glyph("file-outline", "slate", 30, tile=True), 0, 0, 2, 1)
            inside.addWidget(widgets.ElidedLabel(path.stem, "strong"), 0, 1)
            inside.addWidget(widgets.ElidedLabel(path.parent.name, "muted"), 1, 1)
            row.addWidget(button, 0, number)
        for number in range(_MOST_RECENT_SHOWN):
            row.setColumnStretch(number, 1)
        return row

    def _flow(self) -> None:
        columns = max(1, min(self.width() - 64, _PAGE_WIDTH) // _TILE.width())
        for number in range(max(self._grid.columnCount(), columns)):
            self._grid.setColumnStretch(number, number < columns)
        for number, tile in enumerate(self._tiles):
            self._grid.addWidget(tile, *divmod(number, columns))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._flow()
