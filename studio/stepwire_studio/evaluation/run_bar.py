"""The top of a page: its title, what is about to happen or is happening, and the button that starts or stops it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QMenu, QProgressBar, QPushButton, QWidget

from stepwire_studio import theme, widgets
from stepwire_studio.evaluation.results import Results
from stepwire_studio.forms.base import line, menu_under


class RunBar(QWidget):
    def __init__(
        self,
        page: QWidget,
        results: Results,
        title: str,
        start: Callable[[], object],
        fill_menu: Callable[[QMenu], None],
    ) -> None:
        super().__init__()
        self._results, self._outlook, self._verb = results, "", ""
        call = results.window.commands.call
        self.status = widgets.ElidedLabel("", "muted")
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._progress = QProgressBar()
        self._progress.setFixedWidth(180)
        self.start, self.stop = (
            QPushButton(theme.icon("play", "on_accent"), ""),
            QPushButton(theme.icon("stop", "danger"), ""),
        )
        widgets.set_role(self.start, "primary")
        for button, keys, command in ((self.start, "F5", start), (self.stop, "Shift+F5", results.stop)):
            button.clicked.connect(lambda _=False, command=command: call(command))
            button.setToolTip(keys)
            QShortcut(keys, page).activated.connect(lambda button=button: button.isVisible() and button.click())
        more = widgets.icon_button("dots-horizontal", "More", lambda: menu_under(more, fill_menu))
        parts = widgets.label(title, "heading"), self.status, self._progress, self.start, self.stop, more
        self.setLayout(row := line(*parts, grow=1, spacing=10))
        row.setContentsMargins(14, 8, 8, 8)
        results.filled.connect(self._refresh)
        results.status_changed.connect(self._refresh)

    def expect(self, verb: str, outlook: str) -> None:
        """What the button says while nothing runs, and what pressing it would do."""
        self._verb, self._outlook = verb, outlook
        self._refresh()

    def _refresh(self) -> None:
        results, heading = self._results, self._results.heading
        for part in (self._progress, self.stop):
            part.setVisible(results.is_running)
        self.start.setVisible(not results.is_running)
        self.start.setText(self._verb)
        self.stop.setText("Stop Now" if results.is_stopping else "Stop")
        text = self._outlook
        if results.is_running:
            total = heading.cell_count if heading and heading.status == "running" else 0
            self._progress.setRange(0, total)
            self._progress.setValue(results.cells_done)
            doing = "Waiting for the calls under way" if results.is_stopping else results.doing
            text = " · ".join(filter(None, (doing, f"{results.cells_done:,} of {total:,}" if total else "Starting…")))
        self.status.setText(text)
        self.status.setToolTip(widgets.tooltip(text))
