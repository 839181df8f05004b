"""The files and texts that a question shows beside its form."""

from collections.abc import Sequence

from PySide6.QtWidgets import QAbstractScrollArea, QTabBar, QWidget

from stepwire.debug.sources import Source
from stepwire.values.files import FileValue
from stepwire_studio import widgets
from stepwire_studio.debugger.viewers.file_viewer import FilePages
from stepwire_studio.debugger.viewers.frame import Paged, PagedText
from stepwire_studio.forms.base import column, discard


class Documents(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._documents: Sequence[FileValue | str] = ()
        self.shown: Paged | None = None
        self._tabs = QTabBar(expanding=False, documentMode=True)
        self._tabs.setAccessibleName("Documents")
        self._tabs.currentChanged.connect(self._show)
        self._column = column(self)
        self._column.setContentsMargins(12, 6, 12, 14)
        self._column.addWidget(self._tabs)

    def show_documents(self, documents: Sequence[FileValue | str]) -> None:
        self._documents = ()
        while self._tabs.count():
            self._tabs.removeTab(0)
        self._documents = documents
        for one in documents:
            self._tabs.addTab("Details" if isinstance(one, str) else widgets.literal(Source(one).name))
        self.setVisible(bool(documents))

    def scroll_by(self, screens: int) -> None:
        """Past the end of a page comes the next."""
        if self.shown and isinstance(body := self.shown.bodies.currentWidget(), QAbstractScrollArea):
            bar = body.verticalScrollBar()
            before = bar.value()
            bar.setValue(before + screens * bar.pageStep())
            if bar.value() == before:
                self.shown.pager.stepBy(screens)

    def _show(self, number: int) -> None:
        if isinstance(self.shown, FilePages):
            self.shown.stop()
        discard(self.shown)
        self.shown = None
        if 0 <= number < len(self._documents):
            if isinstance(document := self._documents[number], str):
                self.shown = Paged()
                self.shown.show_text(PagedText("Details", document))
            else:
                self.shown = FilePages(Source(document))
            self._column.addWidget(self.shown, 1)
