"""A batch's tab: a run for each row of a table, in the same grid as an evaluation."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QCloseEvent, QShortcut
from PySide6.QtWidgets import QMenu, QWidget

from stepwire.errors import UsageError, counted
from stepwire.evaluation.protocol import BatchSource, TableHeader
from stepwire.evaluation.results import Estimate
from stepwire.evaluation.wording import calls_text
from stepwire.runs.batch.plan import RAN_BEFORE_ADVICE
from stepwire_studio import dialogs
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.evaluation.columns_dialog import ask_columns
from stepwire_studio.evaluation.process import Latest
from stepwire_studio.evaluation.results import Results
from stepwire_studio.evaluation.results_view import ResultsView, with_side_panel
from stepwire_studio.evaluation.run_bar import RunBar
from stepwire_studio.evaluation.saving import save_results
from stepwire_studio.forms.base import column, rule
from stepwire_studio.forms.field import Messages
from stepwire_studio.tab import GraphTab


class BatchPage(QWidget):
    def __init__(self, hub: Hub, tab: GraphTab, table: Path) -> None:
        super().__init__()
        self.tab, self.table, self._hub, self._window = tab, table, hub, hub.window
        self.results, self._working = Results(self, self._window), Latest(self._window.spawn)
        self.view, self.problems = ResultsView(hub, self.results), Messages()
        self.bar = RunBar(self, self.results, f"{tab.document.title} on {table.name}", self.start, self._fill_menu)
        self._estimating, self._is_unfinished = Latest(self._window.spawn), False
        self._columns: dict[str, str] = {}
        self.problems.column.setContentsMargins(14, 8, 14, 4)
        layout = column(self, 0)
        for part in (self.bar, rule(), self.problems):
            layout.addWidget(part)
        layout.addWidget(with_side_panel(self.view, self.view.detail), 1)
        QShortcut("Ctrl+W", self).activated.connect(self.close)
        self.bar.expect("Run the Batch", "")
        self._working.start(partial(self._run, None))

    def start(self) -> None:
        if not self._working.is_busy:
            self._estimating.cancel()
            self._working.start(partial(self._run, "resume" if self._is_unfinished else "new"))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._working.cancel()
        self._estimating.cancel()
        self.results.close()

    @property
    def _source(self) -> BatchSource:
        view = self._hub.views[self.tab]
        return BatchSource(view.path, view.document.data, self.table, self._columns)

    async def _match_columns(self) -> None:
        """If the user declines, reading the rows says which column is missing."""
        header = await self.results.worker.ask("batch_header", TableHeader, source=self._source)
        if unmatched := [name for name in header.unmatched if self._columns.get(name) not in header.columns]:
            self._columns |= await ask_columns(self._window, self.table, header.columns, unmatched) or {}

    async def _run(self, mode: str | None) -> None:
        """Without a `mode`, the rows are only read."""
        results = self.results
        if mode and not await self._window.confirm_trust(self.tab):
            return
        self._is_unfinished = False
        try:
            await self._match_columns()
            heading = await results.run("run_batch", source=self._source, mode=mode)
        except UsageError as error:
            cause, ran_before, _ = str(error).partition(f" {RAN_BEFORE_ADVICE}")
            if ran_before:
                await self._ask_how_to_go_on(cause)
            else:
                self.problems.set_findings([("error", cause)])
            return
        finally:
            self._hub.runs_changed.emit()
        self.problems.set_findings([("warning", note) for note in heading.notes])
        failed = sum(bool(cells[0].error) for cells in results.columns[0].cells.values())
        left, rows = heading.case_count - results.cells_done, counted(heading.case_count, "row")
        self._is_unfinished = bool(mode and (failed or left))
        if self._is_unfinished:
            tally = f"{results.cells_done - failed:,} of {rows} finished."
            self.bar.expect("Carry On", f"{tally} Carry On keeps those, and takes any fix to the graph.")
        elif mode:
            self.bar.expect("Run Again", f"{rows} finished.")
            self._window.notify(f"{rows} finished.", "success", {"Save as a Table…": self._save})
        else:
            self._estimating.start(partial(self._show_estimate, rows))

    async def _show_estimate(self, rows: str) -> None:
        warning = "Each row is a real run, with its side effects."
        self.bar.expect("Run the Batch", f"{rows}. {warning}")
        if self.tab.trust.pending():  # An estimate loads the graph's tools.
            return
        try:
            estimate = await self.results.worker.ask("estimate_batch", Estimate, source=self._source)
        except UsageError as error:
            self.problems.set_findings([("error", str(error))])
        else:
            self.bar.expect("Run the Batch", f"{rows}. {calls_text(estimate)} {warning}")

    async def _ask_how_to_go_on(self, cause: str) -> None:
        modes = {"Carry On": "resume", "Run Every Row Again": "fresh", "Cancel": None}
        text = f"{cause} Carry On keeps what is done. Running every row again repeats their side effects."
        if mode := modes.get(await dialogs.ask(self._window, "These rows have run before", text, list(modes)) or ""):
            await self._run(mode)

    async def _save(self) -> None:
        await save_results(self.results, "table", self.table.with_name(f"{self.table.stem} results.xlsx"), [self.table])

    def _fill_menu(self, menu: QMenu) -> None:
        entry = menu.addAction("Save as a Table…", partial(self._hub.attempt, self._save))
        entry.setEnabled(bool(self.results.cells_done) and not self.results.is_running)
