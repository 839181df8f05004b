"""Puts a run on the canvas: each node's status, result, time and cost, the wires taken, and what is streaming."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject

from stepwire.debug.timeline import NodePicture, Picture, lineage
from stepwire.journal.trace import TracedStep
from stepwire_studio.canvas.marks import NodeMark, Status, WireState
from stepwire_studio.debugger import card_reports, wording
from stepwire_studio.debugger.view import RunView
from stepwire_studio.document import Change

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_Key = TypeVar("_Key")
_Look = TypeVar("_Look")
_Wire = tuple[str, str, str]
_BLANK, _IDLE = NodeMark(), (WireState.NONE, 0)
_REPAINTED_SINGLY = 60


class Overlay(QObject):
    def __init__(self, view: RunView) -> None:
        super().__init__(view)
        self._view, self._marks = view, view.tab.marks
        self._shown: object = None
        self._at_rest: object = None
        self._nodes: dict[str, NodeMark] = {}
        self._wires: dict[_Wire, tuple[WireState, int]] = {}
        self._made: dict[str, tuple[NodePicture, NodeMark]] = {}
        """By address, the picture that was last drawn and the mark that was made of it."""
        self._outdated: dict[str, TracedStep | None] = {}
        """By address, a node's latest step when the node was edited. Its card then shows the edit, not that result."""
        self._is_renaming = False
        self._asking: str | None = None
        self._marks.details_of = self._details
        view.document.changed.connect(self._note_edit)
        view.document.renamed.connect(self._note_rename)
        view.document.key_renamed.connect(self._note_rename)
        view.paused.connect(self._show_present)
        view.ended.connect(self._show_failure)
        view.changed.connect(self._show_question)
        view.changed.connect(self._draw)
        view.setup_changed.connect(self._draw_setup)
        view.renamed.connect(self._start_again)
        self._draw_setup()

    def _start_again(self) -> None:
        self._shown = self._at_rest = None
        self._view.refresh_soon()

    def _note_rename(self) -> None:
        self._is_renaming = True

    def _note_edit(self, change: Change) -> None:
        """A rename changes nodes too, but not what they do."""
        is_rename, self._is_renaming = self._is_renaming, False
        for address in () if is_rename else map(self._view.document.address, change.nodes):
            if made := self._made.get(address):
                self._outdated[address] = made[0].step
                if (mark := self._nodes.get(address)) and mark.result:
                    self._nodes[address] = mark._replace(result="")
                    self._marks.set_node(address, self._nodes[address])

    def _show_present(self) -> None:
        if now := self._view.now:
            self._attend(now.step)

    def _show_failure(self) -> None:
        run = self._view.run
        if run and run.status == "failed" and not self._view.moment:
            self._show_present()

    def _show_question(self) -> None:
        run = self._view.run
        before, self._asking = self._asking, run.waiting[0]["step"] if run and run.waiting else None
        if run and self._asking and self._asking != before:
            self._attend(run.trace.by_id[self._asking])

    def _attend(self, step: TracedStep) -> None:
        """Keep the step's card in view, or that of the subgraph which it is in."""
        canvas = self._view.tab.canvas
        address, scene = self._view.address(step), canvas.graph_scene
        node = address.removeprefix(scene.prefix).partition("/")[0]
        if address.startswith(scene.prefix) and node in scene.cards:
            canvas.attend(node, readable=True)

    def _details(self, address: str) -> str:
        run, made = self._view.run, self._made.get(address)
        return card_reports.details(run, made[0]) if run and made and address in self._nodes else ""

    def _draw_setup(self) -> None:
        self._marks.set_breakpoints(self._view.setup.dots())
        self._marks.set_pins(self._view.setup.pins)

    def _draw(self) -> None:
        view, marks, run = self._view, self._marks, self._view.run
        scope = view.path_in_run("/".join(view.document.scope))
        if self._shown != (shown := run and (run.id, scope)):
            self._shown, self._nodes, self._wires, self._made = shown, {}, {}, {}
            marks.clear_run()
        drawn, self._at_rest = self._at_rest, None
        if not run:
            for address, mark in _changes(self._nodes, view.shading, _BLANK):
                marks.set_node(address, mark)
            self._nodes = view.shading
            return
        if not run.going:
            moment = view.moment and (view.moment.step.step, view.moment.after)
            looked_at = view.inspected and view.inspected.step
            self._at_rest = shown, run.timeline.tick, run.trace.ended, moment, looked_at, view.heat
            if self._at_rest == drawn:
                return
        prefix = f"{scope}/" if scope else ""
        if view.alone:
            picture, prefix = run.timeline.picture("", view.moment), ""
            name = view.alone.rpartition("/")[2]
            picture = Picture({view.alone: picture.nodes[name]} if name in picture.nodes else {}, {}, set())
        else:
            picture = run.timeline.picture(scope, view.moment, view.focus)
        dimmed = not view.alone and (view.moment or not run.going)
        marks.set_default_status(Status.NOT_REACHED if dimmed else Status.NONE)
        nodes = self._node_marks(run, picture, prefix)
        wires = {}
        for (source, port, target), times in picture.wires.items():
            state = WireState.ACTIVE if (source, port, target) in picture.active else WireState.TAKEN
            target = view.address_now(prefix + target).rpartition("/")[2]
            wires[view.address_now(prefix + source), port, target] = state, times
        new_nodes, new_wires = _changes(self._nodes, nodes, _BLANK), _changes(self._wires, wires, _IDLE)
        marks.blockSignals(len(new_nodes) + len(new_wires) > _REPAINTED_SINGLY)
        for address, mark in new_nodes:
            marks.set_node(address, mark)
        for wire, look in new_wires:
            marks.set_wire(*wire, *look)
        if marks.blockSignals(False):
            marks.all_changed.emit()
        self._nodes, self._wires = nodes, wires

    def _node_marks(self, run: RunMirror, picture: Picture, prefix: str) -> dict[str, NodeMark]:
        view = self._view
        amounts = _amounts(picture, view.heat)
        most = max(amounts.values(), default=0) or 1
        marks = {}
        for name, node in picture.nodes.items():
            address = view.address_now(prefix + name)
            made = self._made.get(address)
            if not made or made[0] != node:
                made = self._made[address] = node, card_reports.mark_of(run, node)
            mark = made[1]
            if name in amounts:
                mark = mark._replace(heat=round(amounts[name] / most, 2))
            marks[address] = mark._replace(result="") if self._outdated.get(address, False) is node.step else mark

        def amend(step: str, **fields: object) -> None:
            for address in self._addresses(run, step):
                if address in marks:
                    marks[address] = marks[address]._replace(**fields)  # type: ignore[arg-type]

        if not view.moment:
            for step, stream in run.streams.items():
                amend(step, stream=(stream.text or stream.reasoning)[-300:])
            for step, progress in run.progress_of.items():
                amend(step, note=wording.progress_line(progress))
            for question in run.waiting:
                amend(question["step"], status=Status.WAITING, note="Waits for your answer")
            for hold in run.holds.values():
                note = hold.error["message"] if hold.error else "" if hold.reason == "Breakpoint" else hold.reason
                amend(hold.step, status=Status.FAILED if hold.error else Status.PAUSED, note=note[:200])
        elif not view.moment.after:
            amend(view.moment.step.step, status=Status.PAUSED)
        if (view.moment or view.inspected or len(run.holds) > 1) and view.step:
            amend(view.step.step, current=True)
        return marks

    def _addresses(self, run: RunMirror, step: str) -> Iterator[str]:
        if alone := self._view.alone:
            yield alone
        else:
            yield from (self._view.address(one) for one in lineage(run.trace.by_id[step]) if one.in_graph)


def _changes(old: dict[_Key, _Look], new: dict[_Key, _Look], blank: _Look) -> list[tuple[_Key, _Look]]:
    """What to draw again. Whatever has gone becomes blank."""
    return [(key, look) for key, look in (dict.fromkeys(old, blank) | new).items() if look != old.get(key)]


def _amounts(picture: Picture, heat: str | None) -> dict[str, float]:
    """By node, how hot it is. Where nothing has a price, tokens stand in for cost."""
    nodes = picture.nodes.items()
    if heat == "time":
        return {name: node.seconds for name, node in nodes}
    if heat == "cost":
        costs = {name: node.cost for name, node in nodes if node.cost}
        return costs or {name: node.tokens for name, node in nodes if node.tokens}
    return {}
