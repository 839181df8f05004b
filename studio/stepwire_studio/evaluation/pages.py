"""Opens evaluations and batches as tabs, each beside the tab of its graph."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from stepwire.errors import UsageError
from stepwire.evaluation.file import SUFFIX, beside, read_evaluation
from stepwire.evaluation.stored import load_heading
from stepwire.values.updates import EditError
from stepwire_studio import dialogs
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.evaluation.batch_page import BatchPage
from stepwire_studio.evaluation.cases import TABLES
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.evaluation.page import EvaluationPage
from stepwire_studio.tab import GraphTab


class Pages(QObject):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub, self._window = hub, hub.window
        self._window.tab_closed.connect(self._close_those_of)
        self._window.closing.connect(partial(self._close_those_of, None))

    @property
    def evaluations(self) -> list[EvaluationPage]:
        return [page for page in self._window.findChildren(EvaluationPage) if not page.results.is_closed]

    async def evaluate(self) -> EvaluationPage | None:
        """The evaluation of the graph in front."""
        tab = self._editable_tab()
        return self._page_of(tab) if tab.document.path or await self._window.save(tab) else None

    def open_file(self, path: Path) -> EvaluationPage | None:
        if page := next((one for one in self.evaluations if one.draft.path.resolve() == path.resolve()), None):
            self._window.show_tab(page)
            return page
        graph = beside(path, read_evaluation(path)["graph"])
        if graph.name.lower().endswith(SUFFIX):
            raise UsageError(f"{path.name} names {graph.name} as its graph, and that is an evaluation.")
        tab = self._window.open(graph.resolve())
        return self._add(path, tab) if tab else None

    def open_results(self, evaluation: str) -> None:
        if (page := self.open_file(Path(load_heading(evaluation).file))) and not page.results.is_running:
            page.results.load(evaluation)

    async def add_to_cases(self, run: str) -> None:
        """The graph stays in front, since the user is in the middle of trying it."""
        window, front = self._window, self._hub.view
        tab = front.tab if front and front.base and front.base.id == run and not front.document.read_only else None
        if not tab and (path := stored.journal().summary(run).path) and Path(path).is_file():
            tab = window.open(Path(path))
        if not (tab := tab or self._editable_tab()).document.path and not await window.save(tab):
            return
        if page := self._page_of(tab):
            window.show_tab(tab)
            if await page.cases.add_run(run):
                text = f"Added to the cases in {page.draft.path.name}."
                window.notify(text, "success", {"Show the Evaluation": partial(self.open_file, page.draft.path)})

    async def run_batch(self) -> None:
        tab = self._editable_tab()
        self._window.commit_typing()
        if table := await dialogs.choose_open(self._window, "Run the graph on a table", TABLES, tab.document.folder):
            self._window.add_page(BatchPage(self._hub, tab, table), table.name, "table-multiple")

    def _editable_tab(self) -> GraphTab:
        """The tab in front or, if that shows a graph as it once ran, the tab of its file."""
        view = self._hub.front
        if not view.document.read_only:
            return view.tab
        if not (view.run and view.run.path and view.run.path.is_file() and (tab := self._window.open(view.run.path))):
            raise EditError("This tab shows a graph as it once ran. Open the graph's own file first.")
        return tab

    def _page_of(self, tab: GraphTab) -> EvaluationPage | None:
        if not (graph := tab.document.path):
            raise EditError("Save the graph first.")
        if page := next((one for one in self.evaluations if one.draft.tab is tab), None):
            self._window.show_tab(page)
            return page
        path = graph.with_name(graph.stem + SUFFIX)
        return self.open_file(path) if path.exists() else self._add(path, tab)

    def _add(self, path: Path, tab: GraphTab) -> EvaluationPage:
        page = EvaluationPage(self._hub, Draft(self._window, path, tab))
        self._window.add_page(page, page.name, "scale-balance")
        tab.document.path_changed.connect(page.close)  # The file still names the graph as it was saved before.
        return page

    def _close_those_of(self, tab: GraphTab | None) -> None:
        """Or all of them."""
        for page in self.evaluations:
            if tab in (None, page.draft.tab):
                page.close()
        for batch in self._window.findChildren(BatchPage):
            if tab in (None, batch.tab):
                batch.close()
