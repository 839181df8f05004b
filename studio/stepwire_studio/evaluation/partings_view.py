"""The nodes at which failing cases part from passing ones: as a list, and shaded on the canvas."""

from functools import partial

from PySide6.QtWidgets import QPushButton

from stepwire.errors import counted
from stepwire.evaluation.divergence import Parting
from stepwire.values.updates import EditError
from stepwire_studio import theme
from stepwire_studio.canvas.marks import NodeMark
from stepwire_studio.debugger.docks.value_sheet import spaced
from stepwire_studio.debugger.view import RunView
from stepwire_studio.evaluation.insights import Insight
from stepwire_studio.evaluation.results import Results
from stepwire_studio.richtext import Page, Span, aside, link

_MOST_LISTED = 40
_BANNER = "shading"


class PartingsView(Insight):
    def __init__(self, results: Results, view: RunView) -> None:
        self.sheet, self._view = Page("Where failing cases part"), view
        self._shade = QPushButton(theme.icon("format-color-fill"), "Shade on the Canvas")
        self.partings: list[Parting] = []
        super().__init__(results, "call-split", self.sheet, self._shade)
        call = results.window.commands.call
        self._shade.clicked.connect(lambda: call(self.shade))
        self.sheet.followed.connect(call)
        theme.events.changed.connect(self.refresh)
        results.window.tab_changed.connect(self._leave_canvas)

    def begin(self) -> None:
        self.partings = []
        self._shade.setEnabled(False)
        super().begin()

    async def load(self) -> tuple[str, str] | None:
        self.partings = await self.results.worker.ask("partings", list[Parting], variant=self.chosen.variant)
        self._shade.setEnabled(bool(self.partings))
        if not self.partings:
            hint = "If some cases fail, they take the same paths as those that pass. Open one in the debugger."
            return "No node parts failing cases from passing ones", hint
        with self.sheet.rewritten(keep_place=True):
            self.sheet.say(aside("Among the cases that come to each of these nodes, failures take one way more often."))
            for parting in self.partings[:_MOST_LISTED]:
                self._write(parting)
        return None

    def shade(self, node: str | None = None) -> None:
        """Each node shows its clearest parting."""
        view, window = self._view, self.results.window
        if view.busy:
            raise EditError("The graph is running on the canvas. Stop it first.")
        view.shading = {one.node: _mark(one) for one in reversed(self.partings)}
        view.show(None)
        window.show_tab(view.tab)
        view.tab.reveal(node or self.partings[0].node, select=False)
        text = f"Shaded: where the failing cases of “{self.chosen.variant}” part from the passing ones."
        window.notify(text, "info", {"Clear": self.unshade}, _BANNER)

    def unshade(self) -> None:
        self.results.window.dismiss(_BANNER)
        if self._view.shading:
            self._view.shading = {}
            self._view.refresh()

    def _leave_canvas(self, tab: object) -> None:
        if tab is not self._view.tab:
            self.unshade()

    def _write(self, parting: Parting) -> None:
        with self.sheet.card("" if parting.could_be_chance else "orange"):
            doubt = [aside("   This could be chance.")] if parting.could_be_chance else []
            self.sheet.say(Span(f"{parting.node} › {parting.port}", strong=True), *doubt)
            self.sheet.say(Span(parting.text), above=4)
            pick = partial(self.cases_wanted.emit, parting.cases, f"{parting.node} › {parting.port}", self.chosen)
            offers = [
                link(f"Show its {counted(len(parting.cases), 'case')}", pick, small=True),
                link("Show on the canvas", partial(self.shade, parting.node), small=True),
            ]
            self.sheet.say(*spaced(offers), above=6)


def _mark(parting: Parting) -> NodeMark:
    note = f"{parting.port}: {parting.failing:,} of {len(parting.cases):,} fail"
    others = f"{parting.others_failing:,} of {parting.others:,} others"
    if parting.could_be_chance:
        return NodeMark(heat=0.15, note=f"{note}; could be chance")
    return NodeMark(heat=round(0.5 + parting.strength / 2, 2), note=f"{note}, against {others}")
