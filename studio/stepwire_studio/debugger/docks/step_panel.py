"""The step panel: what one step was given, asked and got, and what can be done from there."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu, QVBoxLayout, QWidget

from stepwire.debug.explain import explanation_messages
from stepwire.debug.timeline import Moment
from stepwire.errors import duration
from stepwire.journal.trace import TracedStep
from stepwire.settings import default_model, is_small
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action
from stepwire_studio.debugger import setup_commands, wording
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.docks.step_report import StepReport
from stepwire_studio.debugger.docks.value_sheet import ValueSheet
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import column, discard, header, line, link, menu_under, rule
from stepwire_studio.richtext import Span, aside, write_markdown

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror


class StepPanel(Panel):
    empty = (
        "text-box-search-outline",
        "No step yet",
        "After a run, click a step or a value to see exactly what happened.",
    )

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._chosen_unseen: object = None
        """Where the debugger stood when a card was last chosen while this panel was hidden."""
        self._written: tuple[object, object] = None, None
        self._explained: tuple[str, str] | None = None
        self._explanation = ""
        self._explaining: asyncio.Task[None] | None = None
        hub.view_added.connect(self._attach)
        theme.events.changed.connect(self._restyle)
        has_step = hub.when(lambda view: view.step)
        hub.window.add_action(
            Action("debug.explain", "Explain This Step", self._explain, "Debug", None, None, has_step, group=3)
        )

    def has_content(self, view: RunView) -> bool:
        return view.step is not None

    def build(self, layout: QVBoxLayout) -> None:
        self.title, self.facts = widgets.ElidedLabel("", "heading"), widgets.ElidedLabel("", "muted")
        self._tile, self._type = widgets.Glyph("shape-outline", size=32), ""
        more = widgets.icon_button("dots-horizontal", "More", lambda: menu_under(more, self._fill_menu))
        self._head = header(self._tile, None, more, grow=-1)
        self._head.setContentsMargins(12, 10, 8, 2)
        self._head.setSpacing(9)
        self._head.insertLayout(1, names := column(spacing=0), 1)
        names.addWidget(self.title)
        names.addWidget(self.facts)
        window = self.hub.window
        self._edit = link("Edit node", self._edit_node, "pencil-outline")
        self._fork = link("Fork", window.action("debug.fork").trigger, "source-fork")
        self._fork.setToolTip("Change this step's result, and go on from there in a new run")
        explain = link("Explain", window.action("debug.explain").trigger, "creation-outline")
        explain.setToolTip("Send this step's record to your default model, for it to explain")
        tools = line(self._edit, self._fork, explain, grow=-1, spacing=6)
        tools.setContentsMargins(8, 2, 8, 6)
        tools.addStretch()
        workbench = link("Open in Workbench", window.action("prompt.workbench_step").trigger, "flask-outline")
        workbench.setToolTip("Work on this prompt with this step's values, and try it on several models")
        self._workbench_row = QWidget()
        self._workbench_row.setLayout(row := line(workbench, QWidget(), grow=1))
        row.setContentsMargins(8, 0, 8, 6)
        self.sheet = ValueSheet("Step details", self.hub)
        self.sheet.reformatted.connect(self._restyle)
        layout.addLayout(self._head)
        layout.addLayout(tools)
        layout.addWidget(self._workbench_row)
        layout.addWidget(rule())
        layout.addWidget(self.sheet, 1)

    def fill(self, view: RunView) -> None:
        run, step = view.run, view.step
        assert run and step
        status, which = run.status_of(step), (run.id, step.step)
        explanation = self._explanation if self._explained == which else None
        answered = sum(call.answer is not None for call in step.calls.values())
        stream = len(said.reasoning) + len(said.text) if (said := run.streams.get(step.step)) else 0
        traced = view.traced and (view.traced[0].step.step, view.traced[1])
        content: tuple[object, ...] = (
            status,
            len(step.calls),
            answered,
            len(step.children),
            stream,
            explanation,
            traced,
            id(step.edits),
        )
        if status == "skipped":  # Its fix is shown as made, or not.
            content += (view.document.node_at(view.address(step)),)
        if self._written == (which, content):
            return
        same_step, self._written = self._written[0] == which, (which, content)
        self._name(view, run, step, status)
        self.sheet.sources = view.sources
        with self.sheet.rewritten(keep_place=same_step):
            if explanation is not None:
                self._write_explanation(explanation)
            StepReport(self.hub, view, run, step, self.sheet).write()

    def _name(self, view: RunView, run: RunMirror, step: TracedStep, status: str) -> None:
        node = run.trace.node_of(step)
        if node.type != self._type:
            old, self._type = self._tile, node.type
            self._tile = widgets.Glyph(node.icon, node.card_hue, 32, tile=True)
            self._head.replaceWidget(old, self._tile)
            discard(old)
        self.title.setText(wording.step_path(step.step))
        self.title.setToolTip(widgets.tooltip(step.step))
        seconds = step.working_seconds
        facts = [wording.look_of(status).word, *([] if seconds is None else [duration(seconds)])]
        self.facts.setText(" · ".join(facts + wording.spending(run.timeline.usage_of.get(step.position))))
        self._workbench_row.setVisible(node.has_prompt and view.document.node_at(view.address(step)) is not None)
        self._edit.setVisible(not view.document.read_only)
        self._fork.setEnabled(step.ended is not None and step.position > 0 and run is view.base)

    def _write_explanation(self, text: str) -> None:
        with self.sheet.card("violet"):
            self.sheet.say(Span("The model's explanation", "violet", strong=True, small=True))
            write_markdown(self.sheet, text) if text else self.sheet.say(aside("Asking…"))
            if is_small(default_model()):
                self.sheet.say(aside("This model is small, and may well be wrong. The record below is exact."), above=5)

    def _restyle(self) -> None:
        self._written = self._written[0], None
        self.refresh()

    def _attach(self, view: RunView) -> None:
        for signal in (view.document.selection_changed, view.tab.canvas.clicked):
            signal.connect(partial(self._follow_selection, view))
        view.document.changed.connect(self.refresh)

    def set_in_sight(self, in_sight: bool) -> None:
        super().set_in_sight(in_sight)
        if in_sight and (view := self.hub.view) and self._chosen_unseen == _standpoint(view):
            self._follow_selection(view, or_inspector=False)

    def _follow_selection(self, view: RunView, *, or_inspector: bool = True) -> None:
        nodes, run = view.document.selection.nodes, view.run
        self._chosen_unseen = None if self.in_sight else _standpoint(view)
        if not (self.in_sight and run and len(nodes) == 1):
            return
        address = view.document.address(nodes[0])
        if view.step and view.address(view.step) == address:
            return
        if step := view.latest_step_of(address):
            view.inspect(step, reveal=False)
        elif or_inspector:
            self.hub.window.show_dock("inspector")

    def _edit_node(self) -> None:
        view = self.hub.front
        if view.step:
            view.tab.reveal(address := view.address(view.step))
            self.hub.window.edit_requested.emit(address.rpartition("/")[2])

    def _fill_menu(self, menu: QMenu) -> None:
        view, window = self.hub.front, self.hub.window
        if not (step := view.step):
            return
        window.refresh_actions()
        menu.addAction("Go Back to Just Before This Step", partial(view.go_to, Moment(step, False)))
        menu.addActions([window.action("debug.rerun_from"), window.action("debug.fork")])
        if step.in_graph and not view.document.read_only:
            address = view.address(step)
            text = "Unpin This Node" if address in view.setup.pins else "Pin This Result"
            menu.addAction(text, lambda: self.hub.attempt(partial(setup_commands.toggle_pin, window, view, address)))

    async def _explain(self) -> None:
        view = self.hub.front
        if not (view.run and view.step):
            return
        if self._explaining:
            self._explaining.cancel()
        self._explaining = task = asyncio.current_task()
        messages = explanation_messages(view.run.trace, view.step)
        self._explained, self._explanation = (view.run.id, view.step.step), ""
        self.hub.show_step(view, view.step, view.traced)

        def stream(text: str) -> None:
            self._explanation = self._explanation + text if text else ""
            if view.tab in self.hub.views:
                view.refresh_soon()

        child, answered = self.hub.take_child(), False
        child.on_explaining = stream
        try:
            self._explanation, answered = await child.request("explain", messages=messages), True
        finally:
            child.on_explaining = lambda text: None
            self.hub.give_back(child, spoilt=not answered)
            if self._explaining is task and not self.hub.window.closed.is_set():
                self._explaining, self._explained = None, self._explained if answered else None
                self.refresh()


def _standpoint(view: RunView) -> object:
    """Equal for as long as the debugger has not moved to another run or step."""
    return view.run and (view.run.id, view.run.timeline.tick, view.step and view.step.step, bool(view.inspected))
