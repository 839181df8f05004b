"""Small widgets shared by every panel. All of them show text as text, never as markup."""

import html
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from stepwire_studio import theme

_TOOLTIP_CHARACTERS = 1500


def set_role(widget: QWidget, role: str | None) -> None:
    """Pick the style sheet's rules for a widget."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().unpolish(widget)
            widget.style().polish(widget)


def label(text: str = "", role: str | None = None, wrap: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    set_role(widget, role)
    return widget


def show_text(widget: QLabel, text: str) -> None:
    """The label takes no room while it has nothing to say."""
    widget.setText(text)
    widget.setVisible(bool(text))


def tooltip(text: str, most: int = _TOOLTIP_CHARACTERS) -> str:
    """Qt guesses whether a tooltip is markup, so any text from outside goes through here."""
    if len(text) > most:
        text = text[:most] + "…"
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def literal(text: str) -> str:
    """Text for a button, tab or menu, where an ampersand would otherwise mark a shortcut."""
    return text.replace("&", "&&")


def local_paths(dragged: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in dragged.urls() if url.isLocalFile()]


def icon_button(icon: str, tip: str, on_click: Callable[[], object]) -> QToolButton:
    button = QToolButton()
    button.setIcon(theme.icon(icon, "muted"))
    button.setToolTip(tooltip(tip))
    button.setAccessibleName(tip)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button


class ElidedLabel(QLabel):
    """One line that gives way to its layout, ending in an ellipsis."""

    def __init__(self, text: str = "", role: str | None = None) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        set_role(self, role)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        line = self.fontMetrics().elidedText(" ".join(self.text().split()), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), line)


class Glyph(QWidget):
    """An icon that follows the theme, optionally on a tile of its own colour."""

    def __init__(self, icon: str, color: str = "muted", size: int = 18, tile: bool = False) -> None:
        super().__init__()
        self._icon, self._color, self._tile = icon, color, tile
        self.setFixedSize(size, size)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw = draw_tile if self._tile else theme.draw_glyph
            draw(painter, self._icon, QRectF(self.rect()), theme.named(self._color))


def draw_tile(painter: QPainter, icon: str, square: QRectF, color: QColor) -> None:
    """An icon on a rounded square of its own colour: how a node's type is shown everywhere."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.tint(color, 0.18 if theme.tokens().dark else 0.12))
    painter.drawRoundedRect(square, radius := square.width() * 0.28, radius)
    inset = square.width() * 0.19
    theme.draw_glyph(painter, icon, square.adjusted(inset, inset, -inset, -inset), color)


class EmptyState(QWidget):
    """What a panel shows while it has nothing: what it is for and what to do next."""

    def __init__(self, icon: str, title: str, hint: str) -> None:
        super().__init__()
        self._title, self._hint = label(title, "strong", wrap=True), label(hint, "muted", wrap=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(20, 8, 20, 8)
        layout.setSpacing(4)
        layout.addStretch()
        layout.addWidget(Glyph(icon, "faint", 28), 0, Qt.AlignmentFlag.AlignHCenter)
        for text in (self._title, self._hint):
            text.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            layout.addWidget(text)
        self._offers = QHBoxLayout()
        self._offers.setSpacing(8)
        self._offers.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        layout.addLayout(self._offers)
        layout.addStretch()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def set_text(self, title: str, hint: str) -> None:
        self._title.setText(title)
        self._hint.setText(hint)

    def offer(self, text: str, on_click: Callable[[], object]) -> QPushButton:
        """Add a button under the hint. The first stands out."""
        button = QPushButton(text)
        button.clicked.connect(lambda: on_click())
        set_role(button, "primary" if self._offers.count() == 0 else None)
        self._offers.setContentsMargins(0, 12, 0, 0)
        self._offers.addWidget(button)
        return button
