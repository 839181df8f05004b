"""A page of selectable text with links, cards and tables.

It is built from plain text through a cursor, the `pen`, so nothing on it is ever markup, and it loads nothing.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from PySide6.QtCore import QMarginsF, QRectF, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QDesktopServices,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextFrame,
    QTextFrameFormat,
    QTextImageFormat,
    QTextLength,
    QTextOption,
    QTextTableCellFormat,
    QTextTableFormat,
)
from PySide6.QtWidgets import QTextBrowser

from stepwire_studio import theme
from stepwire_studio.richtext.spans import Span, look_of

_PADDING = 8
_SECONDS_AT_ONCE = 0.02
_LONGEST_PARAGRAPH = 4000
"""Qt takes quadratic time to wrap one paragraph, so a longer one is broken."""
_UNFIT = dict.fromkeys(map(ord, "\r\u2029\ufdd0\ufdd1\ufffc"))
"""Qt would take these for the ends of paragraphs and frames."""
_QUOTE = "quote"


class Part(NamedTuple):
    """A stretch of a page, which is written again only when its `content`, or that of one before it, changes."""

    content: object
    write: Callable[[], object]


class _Card(NamedTuple):
    frame: QTextFrame
    tone: str
    shape: QTextFrameFormat
    continues: QTextFrame | None
    """The first frame of the card that this one is drawn as more of."""


class _Written(NamedTuple):
    """A part's content, and how much the page held before it."""

    content: object
    position: int
    cards: int
    links: int


class Page(QTextBrowser):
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
        self.writing_began = 0.0
        """The thread's processor time when the present spell of writing began."""
        self._links: list[Callable[[], object]] = []
        self._cards: list[_Card] = []
        self._just_closed: _Card | None = None
        self._awaited: set[str] = set()
        self._parts: Sequence[Part] = ()
        self._written: list[_Written] = []
        self._catching_up = QTimer(self, singleShot=True, interval=0)
        self._catching_up.timeout.connect(lambda: self.show_parts(self._parts))
        self._follows_end = False
        self._part_wanted: int | None = None
        self.anchorClicked.connect(self._follow)
        self.verticalScrollBar().rangeChanged.connect(self._keep_to_end)
        self.verticalScrollBar().actionTriggered.connect(self._note_scrolling)

    @contextmanager
    def rewritten(self, keep_place: bool = False) -> Iterator[None]:
        place = self.verticalScrollBar().value() if keep_place else 0
        self._clear()
        with self._writing():
            yield
        self.setTextCursor(QTextCursor(self.document()))
        self.verticalScrollBar().setValue(place)

    def show_parts(self, parts: Sequence[Part]) -> None:
        """Write what has changed, a little at a time, so that a long page does not hold the window up."""
        self._parts, kept = parts, 0
        while kept < min(len(parts), len(self._written)) and parts[kept].content == self._written[kept].content:
            kept += 1
        if kept == len(parts) == len(self._written):
            return
        if not kept:
            self._clear()
        with self._writing():
            if kept < len(self._written):
                self._erase_from(kept)
            for part in parts[kept:]:
                self._written.append(_Written(part.content, self.pen.position(), len(self._cards), len(self._links)))
                part.write()
                if time.thread_time() - self.writing_began > _SECONDS_AT_ONCE:
                    break
        if len(self._written) < len(parts):
            self._catching_up.start()
        elif self._part_wanted is not None:
            self.scroll_to_part(self._part_wanted)

    def follow_end(self) -> None:
        """Keep the end in view as the page grows, until the user scrolls away from it."""
        self._follows_end, self._part_wanted = True, None
        self._keep_to_end()

    def scroll_to_part(self, number: int) -> None:
        """Bring it to the top, once all the parts are written."""
        self._follows_end, self._part_wanted = False, number
        if number < len(self._written) == len(self._parts):
            self._part_wanted, block = None, self.document().findBlock(self._written[number].position)
            self.verticalScrollBar().setValue(int(self.document().documentLayout().blockBoundingRect(block).top()))

    def say(self, *spans: Span, above: int = 2, left: int = 0, hanging: int = 0) -> None:
        """A paragraph. With `hanging`, what comes before its first tab stands that far out to the left."""
        block = QTextBlockFormat()
        block.setTopMargin(above)
        block.setLeftMargin(left)
        if hanging:
            block.setTextIndent(-hanging)
            block.setTabPositions([QTextOption.Tab(hanging, QTextOption.TabType.LeftTab)])
        if self.pen.block().length() > 1:
            self.pen.insertBlock(block)
        else:
            if (card := self._just_closed) and card.frame.lastPosition() + 1 == self.pen.position():
                card.shape.setBottomMargin(above)  # Qt ignores the margin of the paragraph that follows a frame.
                card.frame.setFrameFormat(card.shape)
                block.setTopMargin(0)
            self.pen.setBlockFormat(block)
        for span in spans:
            self._insert(span)

    def section(self, title: str, *more: Span) -> None:
        self.say(Span(title.upper(), "muted", strong=True, small=True), *more, above=12)

    def rule(self) -> None:
        self.say(Span(" ", scale=0.3), above=4)
        block = self.pen.blockFormat()
        full = QTextLength(QTextLength.Type.PercentageLength, 100)
        block.setProperty(QTextFormat.Property.BlockTrailingHorizontalRulerWidth, full)
        block.setBackground(theme.tokens().outline)
        self.pen.setBlockFormat(block)

    def picture(self, name: str, image: QImage | None, follow: Callable[[], object]) -> None:
        """In a paragraph of its own. Without an `image` it is blank until `supply_picture`."""
        self.say(above=5)
        style = QTextImageFormat()
        style.merge(self._format(Span("", link=follow)))
        style.setName(f"picture:{name}")
        style.setMaximumWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
        if image is None:
            (image := QImage(1, 1, QImage.Format.Format_ARGB32)).fill(Qt.GlobalColor.transparent)
            self._awaited.add(name)
        self.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(style.name()), image)
        self.pen.insertImage(style)

    def supply_picture(self, name: str, image: QImage) -> None:
        if name in self._awaited:
            self._awaited.remove(name)
            self.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(f"picture:{name}"), image)
            self.document().markContentsDirty(0, self.document().characterCount())

    @contextmanager
    def card(self, tone: str = "", left: int = 0, right: int = 0, continued: bool = False) -> Iterator[None]:
        """A `continued` one is drawn as more of the card before it, so that one card can be several parts."""
        shape, outer = QTextFrameFormat(), self.pen.currentFrame()
        before = (
            next((one for one in reversed(self._cards) if one.frame.parentFrame() is outer), None)
            if continued
            else None
        )
        shape.setPadding(1 if tone == _QUOTE else _PADDING)
        shape.setTopMargin(0 if before else 5)
        shape.setLeftMargin(left)
        shape.setRightMargin(right)
        self._shrink_if_empty()
        self._cards.append(
            card := _Card(self.pen.insertFrame(shape), tone, shape, before and (before.continues or before.frame))
        )
        self.pen.setBlockFormat(QTextBlockFormat())
        self.pen.setBlockCharFormat(QTextCharFormat())
        yield
        self._leave(card.frame)
        self._just_closed = card

    @contextmanager
    def quote(self, left: int = 0) -> Iterator[None]:
        with self.card(_QUOTE, left + _PADDING + 2):
            yield

    def table(
        self,
        rows: Sequence[Sequence[Sequence[Span]]],
        *,
        headed: bool = True,
        alignments: Sequence[Qt.AlignmentFlag] = (),
        first_width: int = 0,
    ) -> None:
        """Rows of equally many cells, each of some spans. If `headed`, the first row names the columns."""
        shape, columns = QTextTableFormat(), len(rows[0])
        shape.setBorder(0)
        shape.setBorderCollapse(True)
        shape.setCellSpacing(0)
        shape.setTopMargin(4)
        shape.setBottomMargin(4)
        shape.setWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
        if first_width:
            fixed = QTextLength(QTextLength.Type.FixedLength, first_width)
            shape.setColumnWidthConstraints([fixed, *[QTextLength()] * (columns - 1)])
        table = self.pen.insertTable(len(rows), columns, shape)
        for number, row in enumerate(rows):
            look = _cell_format(is_head=headed and not number)
            for column, spans in enumerate(row):
                (cell := table.cellAt(number, column)).setFormat(look)
                self.pen.setPosition(cell.firstPosition())
                block = QTextBlockFormat()
                block.setAlignment(alignments[column] if alignments else Qt.AlignmentFlag.AlignLeft)
                self.pen.setBlockFormat(block)
                for span in spans:
                    self._insert(span._replace(strong=True) if headed and not number else span)
        self._leave(table)

    def _clear(self) -> None:
        self._catching_up.stop()
        self._links, self._cards, self._written, self._just_closed = [], [], [], None
        self._awaited.clear()
        self.document().clear()
        self.pen = QTextCursor(self.document())

    def _erase_from(self, part: int) -> None:
        _, position, cards, links = self._written[part]
        del self._written[part:], self._cards[cards:], self._links[links:]
        self._just_closed = None
        self.pen.setPosition(position)
        self.pen.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        self.pen.removeSelectedText()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self.writing_began = time.thread_time()
        self.pen.beginEditBlock()
        try:
            yield
        finally:
            self.pen.endEditBlock()

    def _leave(self, frame: QTextFrame) -> None:
        self.pen.setPosition(frame.lastPosition() + 1)
        self.pen.setBlockFormat(QTextBlockFormat())
        self._shrink_if_empty()

    def _shrink_if_empty(self) -> None:
        """Qt keeps a paragraph on each side of a frame."""
        if self.pen.block().length() == 1:
            tiny = QTextCharFormat()
            tiny.setFontPointSize(1)
            self.pen.setBlockCharFormat(tiny)

    def _insert(self, span: Span) -> None:
        style, text = self._format(span), span.text.translate(_UNFIT)
        while len(text) > (room := max(_LONGEST_PARAGRAPH - self.pen.positionInBlock(), 0)):
            cut = text.rfind("\n", 0, room) + 1 or text.rfind(" ", 0, room) + 1 or room
            self.pen.insertText(text[:cut].removesuffix("\n").replace("\n", "\u2028"), style)
            going_on = QTextBlockFormat()
            going_on.setLeftMargin(self.pen.blockFormat().leftMargin())
            self.pen.insertBlock(going_on)
            text = text[cut:]
        self.pen.insertText(text.replace("\n", "\u2028"), style)

    def _format(self, span: Span) -> QTextCharFormat:
        style = look_of(span, self.font())
        if span.link or span.address:
            style.setAnchor(True)
            style.setAnchorHref(span.address or f"#{len(self._links)}")
        if span.link:
            self._links.append(span.link)
        return style

    def _follow(self, url: QUrl) -> None:
        if url.scheme():
            QDesktopServices.openUrl(url)
        else:
            self.followed.emit(self._links[int(url.fragment())])

    def _keep_to_end(self) -> None:
        if self._follows_end:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    def _note_scrolling(self) -> None:
        bar = self.verticalScrollBar()
        self._follows_end = bool(self._parts) and bar.sliderPosition() == bar.maximum()

    def paintEvent(self, event: QPaintEvent) -> None:
        layout, outlines = self.document().documentLayout(), dict[QTextFrame, tuple[QRectF, str]]()
        for frame, tone, shape, continues in self._cards:
            margins = QMarginsF(shape.leftMargin(), shape.topMargin(), shape.rightMargin(), shape.bottomMargin())
            rect = layout.frameBoundingRect(frame).marginsRemoved(margins + 0.5)
            outlines[continues or frame] = outlines[continues][0].united(rect) if continues else rect, tone
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(0, -self.verticalScrollBar().value())
            for rect, tone in outlines.values():
                _paint_card(painter, rect, tone)
        super().paintEvent(event)


def _paint_card(painter: QPainter, rect: QRectF, tone: str) -> None:
    tokens = theme.tokens()
    if tone == _QUOTE:
        painter.fillRect(QRectF(rect.left() - _PADDING - 2, rect.top(), 3, rect.height()), tokens.outline)
        return
    painter.setPen(QPen(theme.tint(theme.named(tone), 0.35) if tone else tokens.border, 1))
    painter.setBrush(theme.tint(theme.named(tone), 0.09) if tone else tokens.window)
    painter.drawRoundedRect(rect, 8, 8)


def _cell_format(is_head: bool) -> QTextTableCellFormat:
    look = QTextTableCellFormat()
    look.setPadding(3)
    look.setRightPadding(8)
    look.setBottomBorder(1)
    look.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
    look.setBottomBorderBrush(theme.tokens().faint if is_head else theme.tokens().outline)
    return look
