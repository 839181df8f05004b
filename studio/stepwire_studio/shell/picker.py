"""A searchable list that floats over the window: the node menu, the command palette and Find."""

import math
import re
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from stepwire_studio import widgets
from stepwire_studio.shell.rows import Entry, Rows

MOST_ROWS = 80
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)

Search = Callable[[str], list[Entry]]


def among(entries: Sequence[Entry]) -> Search:
    """Entries that hold every word, the best match first; failing that, near misses."""

    def search(query: str) -> list[Entry]:
        words = (query := query.casefold().strip()).split()
        found = [entry for entry in entries if all(word in _text_of(entry) for word in words)]
        # Inside a word is no match where there is a better one: "if" should not find "verify".
        begins = [re.compile(rf"(?<![^\W_]){re.escape(word)}").search for word in words]
        found = [entry for entry in found if all(search(_text_of(entry)) for search in begins)] or found
        if found or not entries:
            return sorted(found, key=lambda entry: _rank(entry, query))
        from rapidfuzz import fuzz, process

        titles = [entry.title.casefold() for entry in entries]
        return [entries[n] for *_, n in process.extract(query, titles, scorer=fuzz.WRatio, score_cutoff=72)]

    return search


def _text_of(entry: Entry) -> str:
    return f"{entry.title} {entry.keywords} {entry.detail}".casefold()


def _rank(entry: Entry, query: str) -> tuple[float, ...]:
    """By the title, then by how early the query stands among the keywords."""
    title, keywords = entry.title.casefold(), entry.keywords.casefold()
    before, is_keyword, _ = f" {keywords} ".partition(f" {query} ")
    place = len(before.split()) if is_keyword else math.inf
    return title != query, not title.startswith(query), place, query not in title, query not in keywords


class Picker(QFrame):
    def __init__(
        self,
        window: QWidget,
        prompt: str,
        search: Search,
        call: Callable[[Callable[[], object]], None],
        at: QPoint | None = None,
        two_lines: bool = True,
    ) -> None:
        """`at` is in the window's coordinates; without it, the picker hangs from the top."""
        super().__init__(window)
        self._search, self._call, self._back_to = search, call, window.focusWidget()
        self.setObjectName("picker")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        widgets.set_role(self, "floating")
        self.field = QLineEdit(placeholderText=prompt)
        self.field.setObjectName("search")
        self.field.setAccessibleName(prompt)
        self.rows = Rows(two_lines)
        self.rows.setAccessibleName("Results")
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._nothing = widgets.label("Nothing matches.", "muted")
        self._nothing.setContentsMargins(10, 8, 10, 8)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocusProxy(self.field)
        top, rule, layout = QHBoxLayout(), QFrame(), QVBoxLayout(self)
        top.setContentsMargins(7, 0, 0, 0)
        top.addWidget(widgets.Glyph("magnify"))
        top.addWidget(self.field)
        rule.setObjectName("rule")
        rule.setFixedHeight(1)
        layout.setContentsMargins(6, 3, 6, 6)
        layout.setSpacing(4)
        layout.addLayout(top)
        for widget in (rule, self.rows, self._nothing):
            layout.addWidget(widget)
        self.setFixedWidth(min(420 if at else 560, window.width() - 24))
        self.field.textChanged.connect(self._refill)
        self.field.installEventFilter(self)
        self.rows.clicked.connect(self._choose)
        self._refill("")
        at = at or QPoint((window.width() - self.width()) // 2, 84)
        self.move(
            min(at.x(), window.width() - self.width() - 12), max(min(at.y(), window.height() - self.height() - 12), 0)
        )
        self.show()
        self.field.setFocus()

    def _refill(self, query: str) -> None:
        self.rows.fill(found := self._search(query)[:MOST_ROWS])
        self.rows.setCurrentRow(0)
        self.rows.setVisible(bool(found))
        self._nothing.setVisible(not found)
        height = max(self.rows.sizeHintForRow(0), 1)
        self.rows.setFixedHeight(height * min(len(found), 360 // height))
        self.adjustSize()

    def _leave(self) -> None:
        self.field.removeEventFilter(self)
        if self._back_to in self.window().findChildren(QWidget):
            self._back_to.setFocus()
        self.close()

    def _choose(self) -> None:
        if self.rows.entries and (run := self.rows.entries[self.rows.currentRow()].run):
            self._leave()
            self._call(run)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and not QApplication.activePopupWidget():
            self.close()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            if event.key() == Qt.Key.Key_Escape:
                self._leave()
            elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
                self._choose()
            elif event.key() in _LIST_KEYS:
                self.rows.keyPressEvent(event)
            else:
                return False
            return True
        return False
