"""The numbers beside code. They tell a new line from a wrapped one, and errors go by them."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from stepwire_studio import theme

_GAP = 4


class LineNumbers(QWidget):
    def __init__(self, box: QPlainTextEdit) -> None:
        super().__init__(box)
        self._box = box
        box.blockCountChanged.connect(self._place)
        box.updateRequest.connect(lambda: self.update())
        box.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.FontChange):
            self._place()
        return False

    def _place(self) -> None:
        box, inside = self._box, self._box.contentsRect()
        width = box.fontMetrics().horizontalAdvance(str(box.blockCount())) + 2 * _GAP
        box.setViewportMargins(width, 0, 0, 0)
        self.setGeometry(inside.left(), inside.top(), width, inside.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        box, block = self._box, self._box.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setFont(box.font())
            painter.setPen(theme.tokens().faint)
            while block.isValid():
                top = round(box.blockBoundingGeometry(block).top() + box.contentOffset().y())
                if top > self.height():
                    break
                area = self.rect().adjusted(0, top, -_GAP, top)
                painter.drawText(area, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
                block = block.next()
