"""All about one cell: its outputs, each score with its reason, the case, and the way into the debugger."""

from functools import partial

from PySide6.QtWidgets import QStackedWidget, QWidget

from stepwire.errors import counted
from stepwire.evaluation.cases import TURNS
from stepwire.evaluation.file import ScoreRule
from stepwire.evaluation.results import Case, Cell, Score
from stepwire.values import Json
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import stored
from stepwire_studio.debugger.docks.value_sheet import ValueSheet, spaced
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.wording import one_line
from stepwire_studio.evaluation import wording
from stepwire_studio.evaluation.cell_painter import telling_repeat
from stepwire_studio.evaluation.results import Column, Results
from stepwire_studio.forms.base import column as new_column
from stepwire_studio.forms.base import header, rule
from stepwire_studio.forms.base import link as button
from stepwire_studio.richtext import Span, aside, link

MARKED_KINDS = ("mark", "judge")
_MOST_VALUES, _MOST_STEPS = 20, 40


class Detail(QStackedWidget):
    def __init__(self, hub: Hub, results: Results) -> None:
        super().__init__()
        self._hub, self._results = hub, results
        self._place: tuple[int, Column | None] | None = None
        self._repeat: int | None = None
        self._written: object = None
        self._title, self.sheet = widgets.ElidedLabel("", "heading"), ValueSheet("The chosen cell", hub)
        self._open = button("Open in the debugger", partial(hub.attempt, self.open_run), "bug-outline")
        self._open.setToolTip("The run, on the graph with this variant's settings (Enter)")
        self.addWidget(widgets.EmptyState("cursor-default-click-outline", "No cell chosen", "Click one in the grid."))
        self.addWidget(page := QWidget())
        layout = new_column(page, 0)
        layout.addLayout(header(self._title))
        layout.addLayout(header(self._open, QWidget(), grow=1))
        layout.addWidget(rule())
        layout.addWidget(self.sheet, 1)
        for signal in (results.filled, results.marked, self.sheet.reformatted, theme.events.changed):
            signal.connect(self._refresh)

    @property
    def _cells(self) -> list[Cell]:
        return self._place[1].cells.get(self._place[0], []) if self._place and self._place[1] else []

    @property
    def cell(self) -> Cell | None:
        cells = self._cells
        return next((one for one in cells if one.repeat == self._repeat), telling_repeat(cells)) if cells else None

    def show_place(self, place: tuple[int, Column | None] | None) -> None:
        self._place, self._repeat = place, None
        self.setCurrentIndex(place is not None)
        self._refresh()

    async def open_run(self) -> None:
        if (cell := self.cell) and cell.run:
            await self._show_run(cell.run)

    async def _show_run(self, run: str) -> None:
        if not stored.journal().has(run):
            self._hub.window.notify("That run has been deleted. Choose Evaluate Afresh to make it again.", "warning")
        else:
            await stored.open_run(self._hub, run)

    def _choose_repeat(self, repeat: int) -> None:
        self._repeat = repeat
        self._refresh()

    def _refresh(self) -> None:
        if not self._place or self._place[0] >= len(self._results.cases):
            return
        case, column, cell = self._results.cases[self._place[0]], self._place[1], self.cell
        content = case, column, cell, len(self._cells), set(self.sheet.formats), theme.tokens().dark
        if content == self._written:
            return
        self._written = content
        is_batch = self._results.is_batch
        name = f"{'Row' if is_batch else 'Case'} {case.name}"
        self._title.setText(f"{name} · {column.variant}" if column and not is_batch else name)
        self._open.setVisible(bool(cell and cell.run))
        with self.sheet.rewritten():
            if column and cell:
                self._write_cell(column, cell)
            self._write_case(case, "Row" if is_batch else "Case")
            if cell:
                self._write_run(cell)

    def _write_cell(self, column: Column, cell: Cell) -> None:
        sheet = self.sheet
        if len(self._cells) > 1:
            sheet.say(aside("Repeat  "), *spaced(map(partial(self._repeat_link, cell), self._cells)))
        if cell.error:
            sheet.section(f"Failed at {cell.error['node']}" if cell.error["node"] else "Did not finish")
            with sheet.card("danger"):
                sheet.value("Error", cell.error["message"], exact=True)
            return
        sheet.section("Output" if len(cell.outputs) == 1 else "Outputs")
        self._write_values(cell.outputs)
        if cell.scores:
            sheet.section("Scores")
        for name, score in cell.scores.items():
            self._write_score(column, cell, name, score)

    def _repeat_link(self, shown: Cell, cell: Cell) -> Span:
        words = f"{cell.repeat + 1} {'✓' if cell.passed else '✕'}"
        return Span(words, strong=True) if cell is shown else link(words, partial(self._choose_repeat, cell.repeat))

    def _write_score(self, column: Column, cell: Cell, name: str, score: Score) -> None:
        sheet, definition = self.sheet, column.heading.scores[name]
        tone = "" if score.value is None else "success" if score.passed else "danger"
        with sheet.card(tone):
            verdict = "Not worked out, so 0" if score.failed else wording.score_value(score.value)
            sheet.say(Span(f"{name}   ", strong=True), Span(verdict, tone or "muted", strong=True))
            sheet.say(aside(wording.rule_text(definition)))
            if score.expected is not None:
                sheet.say(aside("Expected  "), Span(one_line(score.expected, 600)), above=5)
            elif score.reason:
                sheet.say(Span(score.reason[:3000]), above=5)
            if offers := self._offers(column, cell, name, definition):
                sheet.say(*spaced(offers), above=6)

    def _offers(self, column: Column, cell: Cell, name: str, definition: ScoreRule) -> list[Span]:
        offers, mark = [], cell.marks.get(name)
        if definition.kind in MARKED_KINDS and not column.is_earlier:
            offers.append(aside("Your mark:"))
            for value, words in ((True, "Pass"), (False, "Fail")):
                give = partial(self._results.mark, cell, name, None if mark is value else value)
                offer = link(f"● {words}" if mark is value else words, give, small=True, strong=mark is value)
                offers.append(offer)
        if run := cell.scores[name].run:
            offers.append(link("The judge's run", partial(self._show_run, run), small=True))
        return offers

    def _write_case(self, case: Case, title: str) -> None:
        self.sheet.section(title)
        for number, turn in enumerate(case.turns[:_MOST_VALUES], 1) if len(case.turns) > 1 else ():
            self.sheet.say(aside(f"Turn {number}  "), Span(wording.values_text(turn)), above=4)
        self._write_values(
            {name: value for name, value in case.distinct_columns.items() if name != TURNS or not case.turns[1:]}
        )

    def _write_values(self, values: dict[str, Json]) -> None:
        for name, value in list(values.items())[:_MOST_VALUES]:
            self.sheet.say(Span(name, "link", strong=True, small=True), above=6)
            self.sheet.value(name, value)

    def _write_run(self, cell: Cell) -> None:
        sheet = self.sheet
        sheet.section("Run")
        if cell.path:
            steps = [node if port in (None, "next") else f"{node} ({port})" for node, port in cell.path[:_MOST_STEPS]]
            sheet.say(Span(" › ".join(steps) + "…" * (len(cell.path) > _MOST_STEPS)), above=4)
        calls = f"{counted(cell.calls_made, 'call')} made, {cell.calls_reused:,} reused"
        spent = *wording.amounts(cell.usage, cell.seconds), calls if cell.calls_made + cell.calls_reused else ""
        sheet.say(aside(" · ".join(filter(None, spent))), above=4)
        if len(cell.runs) > 1:
            turns = (link(f"Turn {n}", partial(self._show_run, run), small=True) for n, run in enumerate(cell.runs, 1))
            sheet.say(*spaced(turns), above=4)
