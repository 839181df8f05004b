"""Choosing which of the file's evaluations is shown, and what it is compared with."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from stepwire.errors import UsageError
from stepwire.evaluation.results import Heading
from stepwire.evaluation.wording import percent
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.wording import clock
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.process import Worker
from stepwire_studio.evaluation.results import Results
from stepwire_studio.forms.base import line, menu_under

_MOST_LISTED = 30


class Earlier(QWidget):
    def __init__(self, hub: Hub, results: Results, worker: Worker, file: Path) -> None:
        super().__init__()
        self._hub, self._results, self._worker, self._file = hub, results, worker, file
        self.headings: list[Heading] = []
        self._shown, self._baseline = QPushButton(theme.icon("history", "muted"), ""), QPushButton()
        self._baseline.setIcon(theme.icon("compare-horizontal", "muted"))
        for button, name, fill in (
            (self._shown, "Earlier evaluations", self._list_evaluations),
            (self._baseline, "Compare with", self._list_baselines),
        ):
            widgets.set_role(button, "flat")
            button.setAccessibleName(name)
            button.setToolTip(name)
            button.clicked.connect(lambda _=False, button=button, fill=fill: menu_under(button, fill))
        self.setLayout(line(self._baseline, self._shown))
        results.arranged.connect(self._refresh)
        results.status_changed.connect(self._refresh)
        self._refresh()

    async def read(self) -> None:
        shown = self._results.heading
        self.headings = await self._worker.ask("headings", list[Heading], file=self._file)
        is_deleted = shown and shown is self._results.heading and all(one.id != shown.id for one in self.headings)
        if is_deleted and not self._results.is_busy:
            self._results.clear()
        if self.headings and not (self._results.heading or self._results.is_busy):
            self._results.load(self.headings[0].id)

    async def compare_with_the_last(self, heading: Heading) -> None:
        """With one variant, the question is whether the graph has got better since it was last evaluated."""
        last = next((one for one in self.headings if one.status == "finished" and one.id != heading.id), None)
        if last and len(heading.variants) == 1 and (variant := next(iter(heading.variants))) in last.variants:
            with suppress(UsageError):  # It may have been deleted meanwhile.
                await self._results.compare_with_earlier(last, variant)

    async def delete_shown(self) -> None:
        if not (heading := self._results.heading):
            return
        text = "Its results and its runs go, except runs that another evaluation uses. Your marks stay."
        title = f"Delete the evaluation of {clock(heading.started)}?"
        if await dialogs.ask(self._hub.window, title, text, ["Delete", "Cancel"]) == "Delete":
            await self._worker.tell("delete", evaluation=heading.id)
            self._hub.runs_changed.emit()
            await self.read()

    def _refresh(self) -> None:
        heading, baseline = self._results.heading, self._results.baseline
        for button in (self._shown, self._baseline):
            button.setVisible(heading is not None)
        if heading and baseline:
            self._shown.setText(f"{wording.heading_text(heading)}  ▾")
            self._shown.setEnabled(not self._results.is_running)
            name = baseline.variant[:30] + (f" of {clock(baseline.heading.started)}" if baseline.is_earlier else "")
            is_alone = len(self._results.columns) == 1
            self._baseline.setText(widgets.literal("Compare with  ▾" if is_alone else f"Compared with {name}  ▾"))

    def _list_evaluations(self, menu: QMenu) -> None:
        shown = self._results.heading
        for heading in self.headings[:_MOST_LISTED]:
            text = f"{wording.heading_text(heading)}\t{', '.join(heading.variants)[:60]}"
            entry = menu.addAction(widgets.literal(text), partial(self._results.load, heading.id))
            entry.setCheckable(True)
            entry.setChecked(bool(shown and shown.id == heading.id))

    def _list_baselines(self, menu: QMenu) -> None:
        results = self._results
        for column in results.own_columns:
            entry = menu.addAction(widgets.literal(column.variant), partial(results.compare_with, column))
            entry.setCheckable(True)
            entry.setChecked(column is results.baseline)
        menu.addSeparator()
        others = [one for one in self.headings if not results.heading or one.id != results.heading.id]
        for heading in others[:_MOST_LISTED]:
            variants = menu.addMenu(wording.heading_text(heading)) if len(heading.variants) > 1 else menu
            for name in heading.variants:
                mean = next(iter(heading.means.get(name, {}).values()), None)
                title = f"{name} of {clock(heading.started)}\t{'' if mean is None else percent(mean)}"
                compare = partial(results.compare_with_earlier, heading, name)
                variants.addAction(widgets.literal(title), partial(self._hub.attempt, compare))
        if not others:
            menu.addAction("No other evaluation yet").setEnabled(False)
