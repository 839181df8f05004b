"""What the viewers share: their dialog, and a box for text of any length."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QTextCursor, QTextFormat, QTextOption
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QSpinBox, QStackedLayout, QTextEdit, QWidget

from stepwire_studio import theme, widgets
from stepwire_studio.forms.base import column, line

PAGE = 20_000
"""Characters shown at once, since laying out megabytes of text would freeze the window."""


class Paged(QWidget):
    """One of several `bodies`, with `facts` and a `pager` below, in the `foot`."""

    def __init__(self) -> None:
        super().__init__()
        self.bodies, self.facts = QStackedLayout(), widgets.ElidedLabel("", "muted")
        self.takes_focus = False
        self.pager = QSpinBox(minimum=1)
        self.pager.setKeyboardTracking(False)
        self.pager.setAccessibleName("Page")
        self._earlier = widgets.icon_button("chevron-left", "Previous page", self.pager.stepDown)
        self._later = widgets.icon_button("chevron-right", "Next page", self.pager.stepUp)
        self.pager.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.foot = line(self.facts, self._earlier, self.pager, self._later, spacing=8)
        layout = column(self, 10)
        layout.addLayout(self.bodies, 1)
        layout.addLayout(self.foot)
        self.set_pages(1)

    def set_pages(self, count: int, noun: str = "Page") -> None:
        self.pager.setMaximum(max(count, 1))
        self.pager.setPrefix(f"{noun} ")
        self.pager.setSuffix(f" of {count:,}")
        for part in (self._earlier, self.pager, self._later):
            part.setVisible(count > 1)

    def show_body(self, body: QWidget) -> None:
        if self.bodies.indexOf(body) < 0:
            self.bodies.addWidget(body)
        self.bodies.setCurrentWidget(body)
        if self.takes_focus and not self.pager.hasFocus():
            body.setFocus()

    def show_text(self, box: "PagedText") -> None:
        self.show_body(box)
        self.set_pages(box.pages, "Part")
        self.pager.setValue(box.marked_page)
        self.pager.valueChanged.connect(box.turn_to)
        box.turn_to(box.marked_page)


class Viewer(QDialog):
    """A title over what is `paged`, with buttons below."""

    def __init__(
        self, parent: QWidget, title: str, action: str, beside_title: QWidget | None = None, paged: Paged | None = None
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.resize(820, min(760, parent.window().height() - 80))
        self.paged = paged or Paged()
        self.paged.takes_focus = True
        self.action, close = QPushButton(action, autoDefault=False), QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.accept)
        for button in (self.action, close):
            self.paged.foot.addWidget(button)
        layout = column(self, 10)
        layout.setContentsMargins(18, 16, 18, 16)
        layout.addLayout(line(widgets.ElidedLabel(title, "heading"), beside_title))
        layout.addWidget(self.paged, 1)


class PagedText(QPlainTextEdit):
    def __init__(self, name: str, text: str, marked: int | None = None) -> None:
        """`marked` is the offset of a line to highlight. Pages end with a line where they can."""
        super().__init__(readOnly=True)
        self.setAccessibleName(name)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        widgets.set_role(self, "mono")
        self._text, self._marked, self._starts = text, marked, [0]
        while len(text) - (start := self._starts[-1]) > PAGE:
            self._starts.append(text.rfind("\n", start + PAGE // 2, start + PAGE) + 1 or start + PAGE)
        self.pages = len(self._starts)
        self.marked_page = sum(start <= (marked or 0) for start in self._starts)

    def text_of(self, page: int) -> str:
        return self._text[self._starts[page - 1] : self._starts[page] if page < self.pages else None]

    def turn_to(self, page: int) -> None:
        self.setPlainText(self.text_of(page))
        if self._marked is None or page != self.marked_page:
            self.setExtraSelections([])
            return
        before = self._text[self._starts[page - 1] : self._marked]
        cursor = self.textCursor()
        cursor.setPosition(len(before.encode("utf-16-le", "surrogatepass")) // 2)
        self.setTextCursor(cursor)
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        mark = QTextEdit.ExtraSelection()
        mark.cursor = cursor
        mark.format.setBackground(theme.tint(theme.tokens().warning, 0.28))
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.setExtraSelections([mark])
        QTimer.singleShot(0, self, self.centerCursor)  # By then the box has its size.
