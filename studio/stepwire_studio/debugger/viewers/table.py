"""Shows a list of objects as a table."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QTableView, QWidget

from stepwire.values import Json
from stepwire_studio import widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.viewers.formats import columns_of

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_WIDEST_COLUMN, _PADDING = 320, 10
_Role = Qt.ItemDataRole


def table_of(name: str, rows: list[Json], first_number: int = 0) -> QTableView:
    table = QTableView(wordWrap=False)
    table.setAccessibleName(name)
    table.setModel(_Rows(rows, first_number, table))
    table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    header = table.horizontalHeader()
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    header.setResizeContentsPrecision(20)
    header.setMaximumSectionSize(_WIDEST_COLUMN)
    table.resizeColumnsToContents()
    header.setMaximumSectionSize(-1)
    for column in range(header.count()):
        header.resizeSection(column, header.sectionSize(column) + _PADDING)
    header.setStretchLastSection(True)
    return table


class _Rows(QAbstractTableModel):
    """A list of objects. Only the cells in sight are ever put into words."""

    def __init__(self, rows: list[Json], first_number: int, parent: QWidget) -> None:
        super().__init__(parent)
        self._rows, self._columns = rows, columns_of(rows, sample=None)
        self._first_number = first_number

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self._rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> str | None:
        if role != _Role.DisplayRole:
            return None
        if orientation == Qt.Orientation.Horizontal:
            return wording.one_line(self._columns[section])
        return str(self._first_number + section)

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> str | None:
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        row, name = self._rows[index.row()], self._columns[index.column()]
        if not isinstance(row, dict):
            return None if index.column() else wording.one_line(row)
        if role == _Role.ToolTipRole and isinstance(row.get(name), str):
            return widgets.tooltip(row[name])
        return wording.cell(row, name, 300) if role == _Role.DisplayRole else None
