"""An evaluation's tab: its cases and results, beside its setup or the chosen cell."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter

from PySide6.QtCore import QEvent
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QTabWidget, QWidget

from stepwire.errors import StepwireError, counted
from stepwire.evaluation.adopting import adopt
from stepwire.evaluation.file import SUFFIX, beside
from stepwire.evaluation.results import NEEDS_A_MOCK, UNANSWERED, Estimate, Heading, Options
from stepwire.evaluation.summary import VariantSummary
from stepwire.evaluation.wording import estimate_text
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, inspector, widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.evaluation.adoption import adopt_variant
from stepwire_studio.evaluation.cases import TABLE_SUFFIXES, Cases
from stepwire_studio.evaluation.cases_view import CasesView
from stepwire_studio.evaluation.check_dialog import ask_check
from stepwire_studio.evaluation.confusion_view import ConfusionView
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.earlier import Earlier
from stepwire_studio.evaluation.partings_view import PartingsView
from stepwire_studio.evaluation.process import Latest, Worker, WorkerLost
from stepwire_studio.evaluation.results import Column, Results
from stepwire_studio.evaluation.results_view import ResultsView, with_side_panel
from stepwire_studio.evaluation.run_bar import RunBar
from stepwire_studio.evaluation.saving import save_results
from stepwire_studio.evaluation.sidebar import Sidebar
from stepwire_studio.evaluation.stand_ins import ask_stand_ins
from stepwire_studio.forms.base import column, link, rule
from stepwire_studio.forms.field import Messages
from stepwire_studio.settings.models import default_model_text
from stepwire_studio.shell.banner import Buttons

NOTICE = "evaluation"


class EvaluationPage(QWidget):
    def __init__(self, hub: Hub, draft: Draft) -> None:
        super().__init__()
        draft.setParent(self)
        self.draft, self._hub, self._window = draft, hub, hub.window
        self.name = draft.path.name.removesuffix(SUFFIX)
        self._planner = Worker(self)
        """Reads and estimates. The results have a worker of their own, which a tool may crash."""
        self._planning, self._starting = Latest(self._window.spawn), Latest(self._window.spawn)
        self._estimated: Estimate | None = None
        """The one that is on the screen."""
        self._outlook, self._problem = "", ""
        self.results, self.cases = Results(self, self._window), Cases(draft, self._planner)
        self.sidebar, self.view = Sidebar(draft, self.cases), ResultsView(hub, self.results)
        self.earlier = Earlier(hub, self.results, self._planner, draft.path)
        self.bar = RunBar(self, self.results, f"Evaluation of {draft.graph.title}", self.start, self._fill_menu)
        self.confusion, self.partings = ConfusionView(self.results), PartingsView(self.results, hub.views[draft.tab])
        self.cases_view, self.problems = CasesView(draft, self.cases), Messages()
        self._lay_out()
        self._connect()
        self.bar.expect("Evaluate", "")

    def _lay_out(self) -> None:
        hint = "Each variant runs every case, and each cell opens in the debugger."
        self._outcome = QStackedWidget()
        self._outcome.addWidget(empty := widgets.EmptyState("scale-balance", "No results yet", hint))
        empty.offer("Evaluate", partial(self._hub.attempt, self.start))
        self._outcome.addWidget(self.view)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setAccessibleName("Views of the evaluation")
        self.tabs.setCornerWidget(self.earlier)
        views = {
            "Cases": self.cases_view,
            "Results": self._outcome,
            "Confusion": self.confusion,
            "Paths": self.partings,
        }
        for title, view in views.items():
            self.tabs.addTab(view, title)
        self.problems.column.setContentsMargins(14, 8, 14, 4)
        self._model_link = link("Choose a model…", inspector.of(self._window).open_settings, "cog-outline")
        self.problems.column.addWidget(self._model_link)
        right = column(main := QWidget(), 0)
        right.addWidget(self.problems)
        right.addWidget(self.tabs, 1)
        layout = column(self, 0)
        layout.addWidget(self.bar)
        layout.addWidget(rule())
        self.side = QTabWidget()
        self.side.tabBar().setAccessibleName("Side panels")
        self.side.addTab(self.sidebar, "Setup")
        self.side.addTab(self.view.detail, "Cell")
        layout.addWidget(with_side_panel(main, self.side), 1)
        self.setAcceptDrops(True)

    def _connect(self) -> None:
        attempt, keys = self._hub.attempt, QKeySequence.StandardKey
        self.draft.changed.connect(self._plan_soon)
        self.draft.graph.changed.connect(self._plan_soon)
        inspector.of(self._window).settings_changed.connect(self._plan_soon)
        self.sidebar.options_changed.connect(self._plan_soon)
        self.sidebar.cases_wanted.connect(partial(self.tabs.setCurrentWidget, self.cases_view))
        self.sidebar.check_wanted.connect(partial(attempt, self._keep_as_check))
        self.results.arranged.connect(self._show_results)
        self.view.grid.chosen.connect(self._choose_side_panel)
        self.tabs.currentChanged.connect(self._choose_side_panel)
        self.view.grid.cards.adopt_wanted.connect(lambda chosen: attempt(partial(self._adopt, chosen)))
        for insight in (self.confusion, self.partings):
            insight.cases_wanted.connect(self._pick)
        for key, command in ((keys.Undo, self.draft.undo), (keys.Redo, self.draft.redo), ("Ctrl+W", self.close)):
            QShortcut(key, self).activated.connect(partial(attempt, command))

    @property
    def is_planning(self) -> bool:
        return self._planning.is_busy

    @property
    def is_evaluating(self) -> bool:
        return self._starting.is_busy

    def showEvent(self, event: QShowEvent) -> None:
        self._plan_soon()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():  # A table may have been edited.
            self._plan_soon()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(path.suffix.lower() in TABLE_SUFFIXES for path in widgets.local_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        self._hub.attempt(partial(self.cases.add_table, widgets.local_paths(event.mimeData())[0]))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.partings.unshade()
        for work in (self._planning, self._starting):
            work.cancel()
        self._window.dismiss(NOTICE)
        self._window.dismiss("success")
        self.results.close()
        self._planner.end()

    def start(self, fresh: bool = False) -> None:
        if not self.is_evaluating:
            self._window.commit_typing()
            self._starting.start(partial(self._evaluate, fresh))

    def _plan_soon(self) -> None:
        if self.isVisible():
            self._planning.refresh(self._show_plan)

    async def _show_plan(self) -> None:
        try:
            self._outlook, self._problem = await self._plan(), ""
        except StepwireError as error:
            self._estimated, self._outlook = None, ""
            self._problem = str(error).replace(f"{self.draft.path.parent}{os.sep}", "")
        self._show_status()

    async def _plan(self) -> str:
        """What evaluating would take. Raises the reason why it cannot start."""
        draft = self.draft
        draft.reread()
        await self.earlier.read()
        await self.cases.read()
        if draft.entries and not self.results.is_running:
            self.results.worker.start()  # So that Evaluate need not wait for it.
            if draft.is_trusted:
                self._estimated = await self._estimate(self.sidebar.options())
                return estimate_text(self._estimated)
            await self._planner.tell("check", source=draft.source)
        self._estimated = None
        return "It runs code, so you will be asked first." if draft.entries and not draft.is_trusted else ""

    async def _estimate(self, options: Options) -> Estimate:
        return await self._planner.ask("estimate", Estimate, source=self.draft.source, options=options)

    def _show_status(self) -> None:
        heading = self.results.heading
        self.problems.set_findings([("error", self._problem)] if self._problem else [])
        default_judges = any(rule.kind == "judge" and not rule.model for rule in self.draft.file.scores.values())
        self._model_link.setVisible(default_judges and default_model_text()[1])
        is_unfinished = heading and heading.status in ("stopped", "over_budget")
        self.bar.expect("Carry On" if is_unfinished else "Evaluate", self._outlook)

    async def _evaluate(self, fresh: bool) -> None:
        draft, window = self.draft, self._window
        draft.reread()
        if not draft.entries:
            self.tabs.setCurrentWidget(self.cases_view)
            raise EditError("Add some cases first.")
        window.dismiss(NOTICE)
        if not await draft.confirm_trust():
            return
        if not (options := await self._agreed(replace(self.sidebar.options(), fresh=fresh))):
            return
        if not await draft.confirm_trust():  # Code may have changed while a question was open.
            return
        try:
            heading = await self.results.run("evaluate", source=draft.source, options=options)
            self._report(heading)
            await self.earlier.compare_with_the_last(heading)
        except WorkerLost as error:
            window.notify(f"{error} What was done is kept.", "error", {"Carry On": self.start}, NOTICE)
        finally:
            if not self.results.is_closed:
                self._take_stock()

    def _take_stock(self) -> None:
        if self.results.heading and not self.results.worker.is_started:  # It crashed, or had to be killed.
            self.results.load(self.results.heading.id)
        self._hub.runs_changed.emit()
        self._outlook = ""
        self._show_status()
        self._plan_soon()

    async def _agreed(self, options: Options) -> Options | None:
        """No call is paid for before the user has seen an estimate of it, and no side effect is had without consent."""
        seen = self._estimated
        estimate = seen if seen and not (self.is_planning or options.fresh) else await self._estimate(options)
        if estimate.effects:
            text = "Without a mock, each case really calls them. " + estimate_text(estimate)
            buttons = ["Add Mocks…", "Allow the Side Effects", "Cancel"]
            choice = await dialogs.ask(self._window, "These tools have side effects", text, buttons, estimate.effects)
            if choice == buttons[0] and await ask_stand_ins(self.draft, estimate.effects):
                return await self._agreed(options)
            return replace(options, allow_effects=True) if choice == buttons[1] else None
        if estimate.model_calls and estimate != seen:
            choice = await dialogs.ask(self._window, "Evaluate?", estimate_text(estimate), ["Evaluate", "Cancel"])
            return options if choice == "Evaluate" else None
        return options

    def _report(self, heading: Heading) -> None:
        results, notify = self.results, partial(self._window.notify, key=NOTICE)
        errors = (cell.error for one in results.own_columns for cells in one.cells.values() for cell in cells)
        if lack := next((error for error in errors if error and error["kind"] in (NEEDS_A_MOCK, UNANSWERED)), None):
            notify(lack["message"], "warning", {"Mocks and Answers…": partial(ask_stand_ins, self.draft)})
        elif heading.status == "over_budget":
            done = f"{results.cells_done:,} of {counted(heading.cell_count, 'cell')}"
            notify(f"The budget ran out after {done}. Carry On spends it again.", "warning", {"Carry On": self.start})

    def _show_results(self) -> None:
        self._outcome.setCurrentIndex(self.results.heading is not None)
        if self.results.heading and (self.results.is_running or self.tabs.currentWidget() is self.cases_view):
            self.tabs.setCurrentWidget(self._outcome)
            self.view.setFocus()
        self._show_status()

    def _pick(self, cases: list[int], title: str, chosen: Column) -> None:
        self.tabs.setCurrentWidget(self._outcome)
        self.view.pick(cases, title, chosen)

    def _adopt(self, chosen: Column) -> None:
        steps: Buttons = {
            "Show the Graph": partial(self._window.show_tab, self.draft.tab),
            "Keep as a Check…": self._keep_as_check,
        }
        adopt_variant(self.draft, chosen.variant, chosen.heading.variants[chosen.variant], steps)

    async def _keep_as_check(self) -> None:
        await ask_check(self.draft, self._summary_of_the_graph())

    def _summary_of_the_graph(self) -> VariantSummary | None:
        """That of the variant which the graph has adopted most of, or else of the one that changes nothing."""
        graph, fitting = self.draft.graph, []
        for one in self.results.own_columns:
            variant = one.heading.variants[one.variant]
            with suppress(EditError):
                if adopt(graph.data, graph.folder, variant).graph == graph.data:
                    fitting.append((len(variant.model_dump_json()), one))
        return self.results.summary_of(max(fitting, key=itemgetter(0))[1]) if fitting else None

    def _fill_menu(self, menu: QMenu) -> None:
        draft, results = self.draft, self.results
        is_idle, has_results = not results.is_running, bool(results.heading) and not results.is_running
        save = partial(save_results, results, sources=[beside(draft.path, name) for name in draft.tables])
        for text, command, enabled in (
            ("Evaluate Afresh, Reusing Nothing", partial(self.start, True), is_idle),
            ("Keep as a Check for CI…", self._keep_as_check, True),
            (
                "Save as a Table…",
                partial(save, "table", draft.path.with_name(f"{self.name} results.xlsx")),
                has_results,
            ),
            (
                "Save as a Report…",
                partial(save, "report", draft.path.with_name(f"{self.name} report.html")),
                has_results,
            ),
            ("Delete These Results…", self.earlier.delete_shown, has_results),
        ):
            menu.addAction(text, partial(self._hub.attempt, command)).setEnabled(enabled)

    def _choose_side_panel(self) -> None:
        is_on_a_cell = self.tabs.currentWidget() is self._outcome and self.view.grid.place
        self.side.setCurrentWidget(self.view.detail if is_on_a_cell else self.sidebar)
