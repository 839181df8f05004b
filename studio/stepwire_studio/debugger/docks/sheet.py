"""A page of selectable text with links and cards. It is built from plain text, so nothing on it is ever markup."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt, QUrl, Signal
from PySide6.QtGui import (
    QFont,
    QGuiApplication,
    QPainter,
    QPaintEvent,
    QPen,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFrame,
    QTextFrameFormat,
    QTextOption,
)
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QSpinBox, QTextBrowser, QWidget

from stepwire.errors import counted
from stepwire.values import Json
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.forms.base import column, line

_PAGE = 20_000
_PADDING = 8


class Span(NamedTuple):
    text: str
    color: str = "text"
    strong: bool = False
    small: bool = False
    mono: bool = False
    wash: str = ""
    """The colour behind it."""
    link: Callable[[], object] | None = None


def link(text: str, follow: Callable[[], object], *, small: bool = False, strong: bool = False) -> Span:
    return Span(text, "link", strong, small, link=follow)


def aside(text: str, color: str = "muted") -> Span:
    return Span(text, color, small=True)


class Sheet(QTextBrowser):
    followed = Signal(object)
    """Carries a link's function, for the owner to call."""

    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName(name)
        self.setStyleSheet("QTextBrowser { border: none; border-radius: 0; padding: 0; background: transparent; }")
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(12)
        self.document().setUndoRedoEnabled(False)
        self.pen = QTextCursor(self.document())
        self._links: list[Callable[[], object]] = []
        self._cards: list[tuple[QTextFrame, str, QTextFrameFormat]] = []
        self.anchorClicked.connect(self._follow)

    @contextmanager
    def rewritten(self, keep_place: bool = False) -> Iterator[None]:
        place = self.verticalScrollBar().value() if keep_place else 0
        self._links, self._cards = [], []
        self.document().clear()
        self.pen = QTextCursor(self.document())
        self.pen.beginEditBlock()
        try:
            yield
        finally:
            self.pen.endEditBlock()
            self.setTextCursor(QTextCursor(self.document()))
            self.verticalScrollBar().setValue(place)

    def scroll_to_end(self) -> None:
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.ensureCursorVisible()

    def say(self, *spans: Span, above: int = 2) -> None:
        """A paragraph."""
        block = QTextBlockFormat()
        block.setTopMargin(above)
        if self.pen.block().length() > 1:
            self.pen.insertBlock(block)
        elif self._cards and self._cards[-1][0].lastPosition() + 1 == self.pen.position():
            shape = self._cards[-1][2]  # Qt ignores the margin of the paragraph that follows a frame.
            shape.setBottomMargin(above)
            self._cards[-1][0].setFrameFormat(shape)
        else:
            self.pen.setBlockFormat(block)
        for span in spans:
            self.pen.insertText(span.text.replace("\n", "\u2028").translate(_UNFIT), self._format(span))

    def section(self, title: str, *more: Span) -> None:
        self.say(Span(title.upper(), "muted", strong=True, small=True), *more, above=12)

    @contextmanager
    def card(self, tone: str = "", left: int = 0, right: int = 0) -> Iterator[None]:
        if self.pen.block().length() == 1:  # Qt keeps a paragraph between frames.
            self.pen.setBlockCharFormat(_tiny())
        shape = QTextFrameFormat()
        shape.setPadding(_PADDING)
        shape.setTopMargin(5)
        shape.setLeftMargin(left)
        shape.setRightMargin(right)
        self._cards.append((frame := self.pen.insertFrame(shape), tone, shape))
        self.pen.setBlockCharFormat(QTextCharFormat())
        yield
        self.pen.setPosition(frame.lastPosition() + 1)

    def value(self, title: str, value: Json, most: int = 3000, mono: bool = False) -> None:
        """As much of a value as reads well in place, with a link to the rest."""
        from stepwire.journal.diff import readable

        part, whole = wording.pruned(value, most)
        lines = readable(part).rstrip("\n").split("\n")
        self.say(Span("\n".join(lines[: most // 75]) or "(empty)", mono=mono or not isinstance(value, str)))
        if not whole or len(lines) > most // 75:
            self.say(link("Show all", partial(show_value, self, title, value), small=True))

    def _format(self, span: Span) -> QTextCharFormat:
        style, font = QTextCharFormat(), QFont(theme.mono_font() if span.mono else self.font())
        if span.small or span.mono:
            size = self.font().pointSizeF()
            font.setPointSizeF(size * 0.88) if size > 0 else font.setPixelSize(self.font().pixelSize() - 1)
        font.setWeight(QFont.Weight.DemiBold if span.strong else QFont.Weight.Normal)
        style.setFont(font)
        style.setForeground(theme.named(span.color))
        if span.wash:
            style.setBackground(theme.tint(theme.named(span.wash), 0.26))
        if span.link:
            style.setAnchor(True)
            style.setAnchorHref(f"#{len(self._links)}")
            self._links.append(span.link)
        return style

    def _follow(self, url: QUrl) -> None:
        self.followed.emit(self._links[int(url.fragment())])

    def paintEvent(self, event: QPaintEvent) -> None:
        tokens, layout = theme.tokens(), self.document().documentLayout()
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(0, -self.verticalScrollBar().value())
            for frame, tone, shape in self._cards:
                rect: QRectF = layout.frameBoundingRect(frame)
                rect.adjust(shape.leftMargin() + 0.5, shape.topMargin() + 0.5, -shape.rightMargin() - 0.5, -0.5)
                rect.setBottom(rect.bottom() - shape.bottomMargin())
                painter.setPen(QPen(theme.tint(theme.named(tone), 0.35) if tone else tokens.border, 1))
                painter.setBrush(theme.tint(theme.named(tone), 0.09) if tone else tokens.window)
                painter.drawRoundedRect(rect, 8, 8)
        super().paintEvent(event)


_UNFIT = dict.fromkeys(map(ord, "\r\u2029\ufdd0\ufdd1\ufffc"))
"""Qt would take these for the ends of paragraphs and frames."""


def _tiny() -> QTextCharFormat:
    style = QTextCharFormat()
    style.setFontPointSize(1)
    return style


async def show_value(parent: QWidget, title: str, value: Json) -> None:
    """A page at a time, since laying out megabytes of text would freeze the window."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    dialog = QDialog(parent.window())
    dialog.setWindowTitle(title)
    dialog.resize(760, 560)
    layout = column(dialog, 10)
    layout.setContentsMargins(18, 16, 18, 16)
    box = QPlainTextEdit(text[:_PAGE], readOnly=True)
    box.setAccessibleName(title)
    box.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    widgets.set_role(box, "mono")
    pages = -(-len(text) // _PAGE)
    page = QSpinBox(minimum=1, maximum=max(pages, 1), prefix="Page ", suffix=f" of {pages:,}")
    page.valueChanged.connect(lambda number: box.setPlainText(text[(number - 1) * _PAGE : number * _PAGE]))
    copy, close = QPushButton("Copy all", autoDefault=False), QPushButton("Close", autoDefault=False)
    copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(text))
    close.clicked.connect(dialog.accept)
    size = widgets.label(counted(len(text), "character"), "muted")
    layout.addWidget(widgets.ElidedLabel(title, "heading"))
    layout.addWidget(box, 1)
    layout.addLayout(line(size, page if pages > 1 else None, copy, close, spacing=8))
    await dialogs.show(dialog)
