"""The grid with its filters. Evaluations and batches both use it, and put its `detail` beside it."""

import asyncio
from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QButtonGroup, QLineEdit, QPushButton, QSplitter, QWidget

from stepwire.evaluation import wording as sentences
from stepwire.evaluation.filters import Trait
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.evaluation.detail import MARKED_KINDS, Detail
from stepwire_studio.evaluation.grid import Grid
from stepwire_studio.evaluation.process import Latest
from stepwire_studio.evaluation.results import Column, Results
from stepwire_studio.forms.base import column, header, link, rule
from stepwire_studio.forms.simple import Combo

_FILTERS = {
    None: ("All", "Every case"),
    Trait.FAILS: ("Failures", "Cases that some variant fails"),
    Trait.REGRESSES: ("Regressions", "Cases on which a variant does worse than the baseline"),
    Trait.UNSTABLE: ("Unstable", "Cases whose repeats disagree. It takes two repeats or more to tell"),
}
_TYPING_SECONDS = 0.15


def with_side_panel(main: QWidget, side: QWidget) -> QSplitter:
    halves = QSplitter(childrenCollapsible=False)
    halves.addWidget(main)
    halves.addWidget(side)
    side.setMinimumWidth(280)
    halves.setStretchFactor(0, 1)
    halves.setSizes([1000, 340])
    return halves


class ResultsView(QWidget):
    def __init__(self, hub: Hub, results: Results) -> None:
        super().__init__()
        self._hub, self._results = hub, results
        self._trait: Trait | None = None
        self._found: set[int] | None = None
        self._picked: set[int] | None = None
        """Cases that were chosen elsewhere, such as in the confusion matrix."""
        self._searching = Latest(hub.window.spawn)
        self.grid, self.detail = Grid(results), Detail(hub, results)
        self._none = widgets.EmptyState("filter-outline", "No case fits", "Choose All, or clear the search.")
        self.filters = {trait: self._filter_button(trait) for trait in _FILTERS}
        group = QButtonGroup(self)
        for button in self.filters.values():
            group.addButton(button)
        self.filters[None].setChecked(True)
        self._unpick = link("", partial(self.pick, None, ""), "close")
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setMaximumWidth(220)
        self.search.setAccessibleName("Search the results")
        self.search.addAction(theme.icon("magnify", "faint"), QLineEdit.ActionPosition.LeadingPosition)
        self.search.textChanged.connect(lambda: self._searching.start(self._search))
        self._marking, self._hint = Combo(), widgets.ElidedLabel("", "muted")
        self._marking.setAccessibleName("The score to mark")
        self._marking.setMinimumContentsLength(12)
        self._marking.activated.connect(self._show_hint)
        self.agreement = widgets.ElidedLabel("", "strong")

        self.caveat, self._caveats = widgets.ElidedLabel("", "warning"), QWidget()
        every = link("Show all", partial(hub.attempt, self._list_caveats), None)
        every.setMinimumWidth(every.sizeHint().width())
        self._caveats.setLayout(header(widgets.Glyph("alert-outline", "warning", 15), self.caveat, every, grow=1))

        layout = column(self, 0)
        layout.addLayout(header(*self.filters.values(), self._unpick, QWidget(), self.search, grow=5))
        layout.addWidget(rule())
        layout.addWidget(self.grid, 1)
        layout.addWidget(self._none, 1)
        layout.addWidget(rule())
        layout.addWidget(self._caveats)
        layout.addLayout(header(self._marking, self._hint, self.agreement, grow=1))
        for part in (self._none, self._unpick, self._caveats):
            part.hide()
        self.setFocusProxy(self.grid)

        self.grid.chosen.connect(lambda: self.detail.show_place(self.grid.place))
        self.grid.open_wanted.connect(lambda: hub.attempt(self.detail.open_run))
        self.grid.mark_wanted.connect(lambda mark: hub.attempt(partial(self._mark, mark)))
        results.arranged.connect(self._begin)
        results.filled.connect(self._refilter)
        results.status_changed.connect(self._search_again)
        results.marked.connect(self._show_marks)
        results.figured.connect(self._show_hint)
        results.figured.connect(self._show_caveats)
        results.arranged.connect(self._show_caveats)

    def pick(self, cases: Sequence[int] | None, title: str, of: Column | None = None) -> None:
        """Show only these cases, and put the cursor on the first."""
        self.search.clear()
        self._picked, self._found = None if cases is None else set(cases), None
        self._unpick.setText(widgets.literal(self.fontMetrics().elidedText(title, self.grid.textElideMode(), 280)))
        self._unpick.setVisible(cases is not None)
        self.filters[None].click()
        if cases:
            self.grid.go_to(min(cases), of)

    def _filter_button(self, trait: Trait | None) -> QPushButton:
        button = QPushButton()
        button.setCheckable(True)
        button.setToolTip(_FILTERS[trait][1])
        button.setAccessibleName(_FILTERS[trait][0])
        button.clicked.connect(partial(self._filter_by, trait))
        return button

    def _filter_by(self, trait: Trait | None, _checked: bool = False) -> None:
        self._trait = trait
        self._refilter()
        self.grid.scrollToTop()
        self.grid.setFocus()

    def _begin(self) -> None:
        results = self._results
        scores = results.heading.scores if results.heading else {}
        if not results.cases:
            self._picked = self._found = None
            self._unpick.hide()
        self._marking.clear()
        for kind in MARKED_KINDS:
            self._marking.addItems([name for name, score in scores.items() if score.kind == kind])
        self._marking.setVisible(self._marking.count() > 1)
        for trait in (Trait.REGRESSES, Trait.UNSTABLE):
            self.filters[trait].setVisible(not results.is_batch)
        self._refilter()
        self._show_hint()

    def _refilter(self) -> None:
        results = self._results
        of_trait = None if self._trait is None else results.traits[self._trait]
        limits = [cases for cases in (of_trait, self._found, self._picked) if cases is not None]
        cases = sorted(set.intersection(*limits)) if limits else range(len(results.cases))
        self.grid.show_cases(cases)
        self.grid.setVisible(bool(cases or not limits))
        self._none.setVisible(self.grid.isHidden())
        self._count()

    def _count(self) -> None:
        for trait, button in self.filters.items():
            count = len(self._results.cases if trait is None else self._results.traits[trait])
            button.setText(f"{_FILTERS[trait][0]}  {count:,}")

    def _search_again(self) -> None:
        if self.search.text() and self._results.heading:
            self._searching.start(self._search)

    async def _search(self) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        text = self.search.text().strip()
        self._found = await self._results.worker.ask("search", set[int], text=text) if text else None
        self._refilter()

    def _show_marks(self) -> None:
        """The rows stay as they are, or a filter would take a case from under the cursor as it is marked."""
        self.grid.viewport().update()
        self._count()

    def _show_hint(self) -> None:
        name, figures = self._marking.currentText(), self._results.figures
        keys = f"Mark “{name}”: Y passes, N fails, Backspace clears.  " if name else ""
        self._hint.setText(f"{keys}Enter opens a cell in the debugger.")
        agreements = figures.agreement.items() if figures else ()
        self.agreement.setText("  ".join(f"{judge}: {sentences.agreement_text(one)}" for judge, one in agreements))

    def _show_caveats(self) -> None:
        caveats = self._results.figures.caveats if self._results.figures else []
        self._caveats.setVisible(bool(caveats))
        self.caveat.setText(" ".join(caveats)[:600])

    async def _list_caveats(self) -> None:
        if figures := self._results.figures:
            text = "These failed or were left out, so keep them in mind when you read the scores."
            await dialogs.ask(self._hub.window, "About these results", text, ["Close"], figures.caveats)

    def _mark(self, mark: bool | None) -> None:
        place, cell, score = self.grid.place, self.detail.cell, self._marking.currentText()
        if not (place and place[1] and cell and place[1].heading.id):
            return
        if not score:
            raise EditError("To mark cells, add a score that a person marks or a model judges, and evaluate again.")
        if place[1].is_earlier:
            raise EditError("Open that earlier evaluation to mark its cells.")
        if not cell.error:
            self._hub.window.spawn(self._results.mark(cell, score, mark))
        if mark is not None:
            self.grid.step_down()
