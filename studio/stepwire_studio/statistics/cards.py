"""The cards of the statistics view: a headline figure over a chart, perhaps beside a table that picks the chart."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from stepwire_studio import theme, widgets
from stepwire_studio.statistics.chart import Chart, Plot

MOST_ROWS = 200


class Card(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        widgets.set_role(self, "card")
        self.setAccessibleName(title)
        self.figure, self.detail = widgets.label(role="heading"), widgets.ElidedLabel(role="muted")
        self.flag = widgets.Glyph("alert", "danger", 15)
        self.flag.hide()
        self.chart = Chart(title)
        heading, self.line = QHBoxLayout(), QHBoxLayout()
        heading.addWidget(widgets.label(title, "strong"), 1)
        heading.addWidget(self.flag)
        self.line.setSpacing(8)
        self.line.addWidget(self.figure)
        self.line.addWidget(self.detail, 1)
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(14, 10, 14, 10)
        self.body.setSpacing(4)
        self.body.addLayout(heading)
        self.body.addLayout(self.line)
        self.body.addWidget(self.chart, 1)

    def show_figure(self, figure: str, detail: str, plot: Plot) -> None:
        self.figure.setText(figure)
        self.detail.setText(detail)
        self.detail.setToolTip(widgets.tooltip(detail))
        self.chart.set_plot(plot)

    def show_alerts(self, messages: Sequence[str]) -> None:
        self.flag.setVisible(bool(messages))
        self.flag.setToolTip(widgets.tooltip("\n".join(messages)))


class TableCard(Card):
    def __init__(self, title: str, columns: Sequence[str], empty: str) -> None:
        super().__init__(title)
        self.figure.hide()
        self.detail.setText(empty)
        self._plot: Callable[[str], Plot] = lambda _: Plot()
        table = self.table = QTreeWidget()
        table.setAccessibleName(title)
        table.setHeaderLabels(list(columns))
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setMinimumHeight(122)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        _align_numbers(table.headerItem())
        table.currentItemChanged.connect(self._show_current)
        self.body.insertWidget(2, table, 1)
        self.body.insertSpacing(3, 6)

    def show_rows(self, rows: Mapping[str, Sequence[str]], flagged: set[str], plot: Callable[[str], Plot]) -> None:
        """Flagged rows come first. The chosen row and the scroll position are kept."""
        table, self._plot = self.table, plot
        chosen, scrolled = self._current(), table.verticalScrollBar().value()
        names = sorted(rows, key=lambda name: name not in flagged)[:MOST_ROWS]
        table.blockSignals(True)
        table.clear()
        for name in names:
            item = QTreeWidgetItem(table, [name, *rows[name]])
            item.setToolTip(0, widgets.tooltip(name))
            _align_numbers(item)
            if name in flagged:
                item.setIcon(0, theme.icon("alert", "danger"))
            if name in (chosen, names[0]):
                table.setCurrentItem(item)
        table.blockSignals(False)
        table.verticalScrollBar().setValue(scrolled)
        table.setVisible(bool(names))
        self.detail.setVisible(not names)
        self._show_current()

    def _current(self) -> str | None:
        item = self.table.currentItem()
        return item.text(0) if item else None

    def _show_current(self) -> None:
        name = self._current()
        self.chart.set_plot(Plot() if name is None else self._plot(name))


def _align_numbers(item: QTreeWidgetItem) -> None:
    for column in range(1, item.columnCount()):
        item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
