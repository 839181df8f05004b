"""Puts a run on the canvas: each node's status, the wires taken, and what is streaming."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject

from stepwire.debug.timeline import NodePicture, Picture, lineage
from stepwire.errors import counted, duration
from stepwire_studio.canvas.marks import NodeMark, Status, WireState
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.view import RunView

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
        view.changed.connect(self._draw)
        view.setup_changed.connect(self._draw_setup)
        view.renamed.connect(self._start_again)
        self._draw_setup()

    def _start_again(self) -> None:
        self._shown = self._at_rest = None
        self._view.refresh_soon()

    def _draw_setup(self) -> None:
        self._marks.set_breakpoints(self._view.setup.dots())
        self._marks.set_pins(self._view.setup.pins)

    def _draw(self) -> None:
        view, marks, run = self._view, self._marks, self._view.run
        scope = view.path_in_run("/".join(view.document.scope))
        if self._shown != (shown := run and (run.id, scope)):
            self._shown, self._nodes, self._wires = shown, {}, {}
            marks.clear_run()
        drawn, self._at_rest = self._at_rest, None
        if not run:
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
            picture = run.timeline.picture(scope, view.moment)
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
        most = max((amount for amount, _ in amounts.values()), default=0) or 1
        marks = {}
        for name, node in picture.nodes.items():
            amount, label = amounts.get(name, (None, ""))
            heat = None if amount is None else round(amount / most, 2)
            status = wording.CANVAS_STATUS.get(node.status, Status.NONE)
            marks[view.address_now(prefix + name)] = NodeMark(status, node.visits, heat, note=_note(node) or label)

        def amend(step: str, **fields: object) -> None:
            for address in self._addresses(run, step):
                if address in marks:
                    marks[address] = marks[address]._replace(**fields)  # type: ignore[arg-type]

        if not view.moment:
            for step, stream in run.streams.items():
                amend(step, stream=(stream.text or stream.reasoning)[-300:])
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


def _amounts(picture: Picture, heat: str | None) -> dict[str, tuple[float, str]]:
    """By node, how hot it is and the words for that. Where nothing has a price, tokens stand in for cost."""
    nodes = picture.nodes.items()
    if heat == "time":
        return {name: (node.seconds, duration(node.seconds) if node.seconds >= 0.001 else "") for name, node in nodes}
    if heat == "cost" and any(node.cost for _, node in nodes):
        return {name: (node.cost, wording.money(node.cost)) for name, node in nodes if node.cost}
    if heat == "cost":
        return {name: (node.tokens, counted(node.tokens, "token")) for name, node in nodes if node.tokens}
    return {}


def _note(node: NodePicture) -> str:
    if node.waits_for:
        return f"Waits for {', '.join(node.waits_for[:20])}"
    if node.step and node.status == "failed" and node.step.error:
        return str(node.step.error["message"])[:200]
    if node.step and node.status == "skipped":
        return str((node.step.notes or {}).get("why", "")).removeprefix("Skipped: ")
    return "Stopped here" if node.status in ("stopped", "cancelled") else ""
