"""What the two views of one variant's failures share: a choice of variant, and asking the worker while in sight."""

import asyncio

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from stepwire_studio import widgets
from stepwire_studio.evaluation.process import Latest
from stepwire_studio.evaluation.results import Column, Results
from stepwire_studio.forms.base import column, header, rule
from stepwire_studio.forms.simple import Combo

_SECONDS_BETWEEN = 1


class Insight(QWidget):
    cases_wanted = Signal(object, str, object)
    """Carries some cases, what they have in common, and the column to look at."""

    def __init__(self, results: Results, icon: str, body: QWidget, *controls: QWidget) -> None:
        super().__init__()
        self.results, self._asking = results, Latest(results.window.spawn)
        self.variants, self._empty, self._pages = Combo(), widgets.EmptyState(icon, "", ""), QStackedWidget()
        self.variants.setAccessibleName("Variant")
        self.variants.setMinimumContentsLength(20)
        self.variants.activated.connect(self.refresh)
        self._pages.addWidget(self._empty)
        self._pages.addWidget(body)
        layout = column(self, 0)
        parts: list[QWidget] = [widgets.label("Variant", "muted"), self.variants, *controls, QWidget()]
        layout.addLayout(header(*parts, grow=len(parts) - 1))
        layout.addWidget(rule())
        layout.addWidget(self._pages, 1)
        results.arranged.connect(self.begin)
        results.figured.connect(self.refresh)

    @property
    def chosen(self) -> Column:
        return self.results.own_columns[self.variants.currentIndex()]

    async def load(self) -> tuple[str, str] | None:
        """Fill the body. Or give a title and a hint that say why there is nothing to show."""
        raise NotImplementedError

    def begin(self) -> None:
        self._asking.cancel()
        before = self.variants.currentText()
        self.variants.clear()
        self.variants.addItems([one.variant for one in self.results.own_columns])
        self.variants.setCurrentText(before)
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self._asking.refresh(self._show_latest)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    async def _show_latest(self) -> None:
        nothing = await self.load() if self.results.cells_done else ("No results yet", "Press Evaluate (F5).")
        self._pages.setCurrentIndex(nothing is None)
        if nothing:
            self._empty.set_text(*nothing)
        if self.results.is_running:
            await asyncio.sleep(_SECONDS_BETWEEN)
