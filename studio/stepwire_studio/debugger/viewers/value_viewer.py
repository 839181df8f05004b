"""Shows one value in full: as text, as Markdown or as a table."""

import json
from functools import cached_property

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTableView, QWidget

from stepwire.errors import counted
from stepwire.values import Json
from stepwire_studio import dialogs
from stepwire_studio.debugger.viewers.formats import Format, richer_format
from stepwire_studio.debugger.viewers.frame import PagedText, Viewer
from stepwire_studio.debugger.viewers.table import table_of
from stepwire_studio.forms.simple import Segments
from stepwire_studio.richtext import Page, write_markdown
from stepwire_studio.richtext.markdown import Resolve


async def show_value(
    parent: QWidget, title: str, value: Json, first: Format = Format.TEXT, resolve: Resolve | None = None
) -> None:
    """`resolve` makes links of the citations in Markdown."""
    await dialogs.show(_ValueViewer(parent, title, value, first, resolve))


class _ValueViewer(Viewer):
    def __init__(self, parent: QWidget, title: str, value: Json, first: Format, resolve: Resolve | None) -> None:
        richer = Format.MARKDOWN if isinstance(value, str) else richer_format(value)
        choice = Segments([(one.value, one.value) for one in (Format.TEXT, richer)], first.value) if richer else None
        super().__init__(parent, title, "Copy all", choice)
        self._value, self._format, self._resolve = value, first, resolve
        if choice:
            choice.setFixedWidth(190)
            choice.set_value(first.value)
            choice.edited.connect(lambda name: self._use(Format(name)))
        self.action.clicked.connect(lambda: QGuiApplication.clipboard().setText(self._text))
        self.paged.pager.valueChanged.connect(lambda: self._use(self._format))
        self._use(first)

    def _use(self, chosen: Format) -> None:
        self._format, page = chosen, self.paged.pager.value()
        if chosen is Format.TABLE:
            self.paged.show_body(self._table)
            self.paged.facts.setText(
                f"{counted(len(self._value), 'row')}, {counted(self._table.model().columnCount(), 'column')}"
            )
            self.paged.set_pages(1)
            return
        self.paged.facts.setText(counted(len(self._text), "character"))
        self.paged.set_pages(self._box.pages)
        if chosen is Format.TEXT:
            self._box.turn_to(page)
            self.paged.show_body(self._box)
        else:
            self.paged.show_body(self._page)
            with self._page.rewritten():
                write_markdown(self._page, self._box.text_of(page), self._resolve)

    @cached_property
    def _text(self) -> str:
        return self._value if isinstance(self._value, str) else json.dumps(self._value, ensure_ascii=False, indent=2)

    @cached_property
    def _box(self) -> PagedText:
        self.paged.bodies.addWidget(box := PagedText(self.windowTitle(), self._text))
        return box

    @cached_property
    def _page(self) -> Page:
        page = Page(self.windowTitle())
        page.resize(self.size())  # Tables are fitted to its width before it is laid out.
        page.followed.connect(lambda follow: follow())
        return page

    @cached_property
    def _table(self) -> QTableView:
        return table_of(self.windowTitle(), self._value)
