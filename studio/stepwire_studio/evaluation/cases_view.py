"""The cases as a table. Enter changes one, and Delete removes it."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView, QStackedWidget, QTableView, QWidget

from stepwire.evaluation.cases import TURNS
from stepwire.evaluation.results import Case
from stepwire_studio import theme, widgets
from stepwire_studio.debugger.wording import one_line
from stepwire_studio.evaluation.cases import Cases
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.grid import Index
from stepwire_studio.forms.base import column, header, link, rule
from stepwire_studio.forms.inputs import declared_inputs

_MOST_COLUMNS, _MOST_STRETCHED = 40, 6


class CasesModel(QAbstractTableModel):
    """The last column says where a case is kept."""

    def __init__(self, draft: Draft, cases: Cases) -> None:
        super().__init__(cases)
        self._draft = draft
        self._rows: list[Case] = []
        self._places: list[str] = []
        self.titles: list[str] = []
        cases.changed.connect(partial(self._reset, cases))

    def _reset(self, cases: Cases) -> None:
        self.beginResetModel()
        names = [Path(entry).name if isinstance(entry, str) else "" for entry in self._draft.entries]
        self._rows, self._places = cases.all, [names[place] for place in cases.entry_of]
        titles = dict.fromkeys(title for case in cases.all for title in case.row)
        given = [*declared_inputs(self._draft.graph.data), TURNS]
        shown = [title for title in titles if title in given or title not in self._draft.file.columns.values()]
        self.titles = sorted(shown, key=lambda title: title not in given)[:_MOST_COLUMNS]
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.titles) + 1

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_place = index.column() == len(self.titles)
        if role == Qt.ItemDataRole.ForegroundRole and is_place:
            return theme.tokens().muted
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if is_place:
            return self._places[index.row()] or "The evaluation"
        value = self._rows[index.row()].row.get(self.titles[index.column()], "")
        return "" if value == "" else one_line(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return section + 1 if orientation == Qt.Orientation.Vertical else [*self.titles, "Kept in"][section]


class CasesView(QStackedWidget):
    def __init__(self, draft: Draft, cases: Cases) -> None:
        super().__init__()
        self._draft, self._cases, self._call = draft, cases, draft.window.commands.call
        self.table, self._model = QTableView(), CasesModel(draft, cases)
        self.table.setAccessibleName("Cases")
        self.table.setModel(self._model)
        self.table.setWordWrap(False)
        self.table.setTabKeyNavigation(False)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.horizontalHeader().setHighlightSections(False)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.table.doubleClicked.connect(self._edit)
        self.table.selectionModel().selectionChanged.connect(self._show_offers)
        self._offers = link("Change…", self._edit, "pencil-outline"), link("Remove", self._remove, "delete-outline")
        add = link("Add a case…", partial(self._call, cases.add_case))
        layout = column(listing := QWidget(), 0)
        layout.addLayout(header(add, *self._offers, QWidget(), grow=3))
        layout.addWidget(rule())
        layout.addWidget(self.table, 1)
        hint = (
            "Add a table with a column for each input, and one for the right answer. Or drop it here.\n"
            "You can also run the graph, and choose Test › Add to the Cases."
        )
        self.addWidget(empty := widgets.EmptyState("table-large", "Which cases should the graph get right?", hint))
        empty.offer("Add a Table…", partial(self._call, cases.add_table))
        empty.offer("Add a Case…", partial(self._call, cases.add_case))
        self.addWidget(listing)
        cases.changed.connect(self._show)
        self._show()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._edit()
        elif event.key() == Qt.Key.Key_Delete:
            self._remove()
        else:
            super().keyPressEvent(event)

    def _chosen(self) -> list[int]:
        return sorted(index.row() for index in self.table.selectionModel().selectedRows())

    def _edit(self) -> None:
        for number in self._chosen()[:1]:
            self._call(partial(self._cases.edit, number))

    def _remove(self) -> None:
        if chosen := self._chosen():
            self._call(partial(self._cases.remove, chosen))

    def _show(self) -> None:
        self.setCurrentIndex(bool(self._draft.entries))
        titles, count, modes = self.table.horizontalHeader(), len(self._model.titles), QHeaderView.ResizeMode
        titles.setDefaultSectionSize(170)
        titles.setSectionResizeMode(modes.Stretch if count <= _MOST_STRETCHED else modes.Interactive)
        titles.setSectionResizeMode(count, modes.Interactive)
        titles.resizeSection(count, 170)
        self._show_offers()

    def _show_offers(self) -> None:
        for offer in self._offers:
            offer.setEnabled(self.table.selectionModel().hasSelection())
