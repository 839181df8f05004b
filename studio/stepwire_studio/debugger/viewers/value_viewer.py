"""Shows one value in full: as text, as Markdown or as a table."""

import json
from functools import cached_property

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTableView, QWidget

from stepwire.errors import counted
from stepwire.values import Json
from stepwire_studio import dialogs, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.viewers.formats import Format, columns_of, richer_format
from stepwire_studio.debugger.viewers.frame import PagedText, Viewer
from stepwire_studio.forms.simple import Segments
from stepwire_studio.richtext import Page, write_markdown
from stepwire_studio.richtext.markdown import Resolve

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_WIDEST_COLUMN = 320
_Role = Qt.ItemDataRole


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
        table = QTableView(wordWrap=False)
        table.setAccessibleName(self.windowTitle())
        table.setModel(_Rows(self._value, table))
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        header = table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setResizeContentsPrecision(20)
        header.setMaximumSectionSize(_WIDEST_COLUMN)
        table.resizeColumnsToContents()
        header.setMaximumSectionSize(-1)
        header.setStretchLastSection(True)
        return table


class _Rows(QAbstractTableModel):
    """A list of objects. Only the cells in sight are ever put into words."""

    def __init__(self, rows: list[Json], parent: QWidget) -> None:
        super().__init__(parent)
        self._rows, self._columns = rows, columns_of(rows, sample=None)

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self._rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> str | None:
        if role != _Role.DisplayRole:
            return None
        return wording.one_line(self._columns[section]) if orientation == Qt.Orientation.Horizontal else str(section)

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> str | None:
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        row, name = self._rows[index.row()], self._columns[index.column()]
        if not isinstance(row, dict):
            return None if index.column() else wording.one_line(row)
        if role == _Role.ToolTipRole and isinstance(row.get(name), str):
            return widgets.tooltip(row[name])
        return wording.cell(row, name, 300) if role == _Role.DisplayRole else None
