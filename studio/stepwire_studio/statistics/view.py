"""The statistics window: the recorded runs of a period, kept current while it is open."""

import asyncio
import time

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QDialog, QFrame, QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout

from stepwire.errors import StepwireError
from stepwire.statistics import wording
from stepwire.statistics.alerts import Rule, alerts, saved_rules
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.statistics.board import Board
from stepwire_studio.statistics.loading import Loaded, Loader
from stepwire_studio.statistics.thresholds import ThresholdsDialog
from stepwire_studio.window import MainWindow

_DAY = 86400.0
_PERIODS = {
    "Last hour": 3600.0,
    "Last 24 hours": _DAY,
    "Last 7 days": 7 * _DAY,
    "Last 30 days": 30 * _DAY,
    "All time": float("inf"),
}
_REFRESH_SECONDS = 3
_MOST_ALERTS = 3
_SIZE = QSize(1320, 780)


class StatisticsView(QDialog):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("Statistics")
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.resize(_SIZE.boundedTo(self.screen().availableSize() * 0.92))
        self._window, self._loader = window, Loader()
        self._task: asyncio.Task[None] | None = None
        self._shown: tuple[Loaded, list[Rule]] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.refresh)
        window.closing.connect(self._close)

        self.graph, self.period = QComboBox(), QComboBox()
        self.graph.setAccessibleName("Graph")
        self.graph.setFixedWidth(240)
        self.graph.addItem("All graphs")
        self.period.setAccessibleName("Period")
        self.period.addItems(list(_PERIODS))
        self.period.setCurrentText("Last 7 days")
        self.graph.activated.connect(self.refresh)
        self.period.activated.connect(self.refresh)
        edit = QPushButton(theme.icon("bell-outline"), "Thresholds…", autoDefault=False)
        edit.clicked.connect(self._edit_thresholds)
        self.scale = widgets.ElidedLabel(role="muted")
        header = QHBoxLayout()
        header.setContentsMargins(18, 14, 16, 0)
        header.setSpacing(10)
        header.addWidget(widgets.label("Statistics", "heading"))
        header.addWidget(self.scale, 1)
        for control in (self.graph, self.period, edit):
            header.addWidget(control)

        self.alerts = widgets.label(role="error", wrap=True)
        self.alerts.setContentsMargins(18, 0, 16, 0)
        self.alerts.hide()
        self.board, self._scroll = Board(), QScrollArea(widgetResizable=True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setWidget(self.board)
        self._scroll.hide()
        self.empty = widgets.EmptyState("chart-bar", "Reading the runs…", "")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(10)
        layout.addLayout(header)
        layout.addWidget(self.alerts)
        layout.addWidget(self._scroll, 1)
        layout.addWidget(self.empty, 1)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._stop()

    def refresh(self) -> None:
        self._stop()
        self._task = self._window.spawn(self._load())

    async def _load(self) -> None:
        began = time.monotonic()
        try:
            loaded = await self._loader.load(self.graph.currentData(), _PERIODS[self.period.currentText()])
        except StepwireError as error:
            self._shown = None
            self._show_empty("The runs cannot be read", str(error))
        else:
            self._show(loaded)
        # However long a load takes, it has only a small share of the processor.
        self._timer.start(round(1000 * min(max(_REFRESH_SECONDS, 10 * (time.monotonic() - began)), 120)))

    def _show(self, loaded: Loaded) -> None:
        report, rules, lines = loaded.report, [], []
        try:
            rules = saved_rules()
        except StepwireError as error:
            lines.append(str(error))
        raised = list(alerts(rules, report.total))
        lines += [alert.message for alert in raised[:_MOST_ALERTS]]
        if len(raised) > _MOST_ALERTS:
            lines.append(f"{len(raised) - _MOST_ALERTS:,} more below.")
        self.alerts.setText("\n".join(lines))
        self.alerts.setVisible(bool(lines))
        if (loaded, rules) == self._shown:
            return
        self._shown = loaded, rules
        self._offer(loaded.graphs)
        if not report.total.runs:
            self._show_empty(
                "No runs in this period", "Run a graph here, in a terminal or on a server of this machine."
            )
            return
        self.scale.setText(f"A bar or point is {wording.stretch(report.stretch_seconds)}.")
        self.board.show_report(report, rules, raised)
        self.empty.hide()
        self._scroll.show()

    def _offer(self, graphs: list[str]) -> None:
        for name in graphs:
            if self.graph.findData(name) < 0:
                self.graph.addItem(name, name)

    def _show_empty(self, title: str, hint: str) -> None:
        self.scale.clear()
        self._scroll.hide()
        self.empty.set_text(title, hint)
        self.empty.show()

    def _edit_thresholds(self) -> None:
        self._window.spawn(self._ask_thresholds())

    async def _ask_thresholds(self) -> None:
        if await dialogs.show(ThresholdsDialog(self, saved_rules(), self._shown and self._shown[0].report.total)):
            self.refresh()

    def _stop(self) -> None:
        self._timer.stop()
        if self._task:
            self._task.cancel()

    def _close(self) -> None:
        self.hide()
        self._loader.close()
