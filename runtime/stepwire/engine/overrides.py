"""Where a person overrides the graph: values put in the state, results given to steps, and edited settings.

They come from the run's spec (a fork, a pin, a mock), from a debugger's pause, or on resuming from the journal.
"""

from __future__ import annotations

from stepwire.engine.events import Edited, node_path
from stepwire.engine.replay import Replay
from stepwire.engine.reporting import Reporter
from stepwire.engine.spec import RunSpec
from stepwire.engine.step import Step
from stepwire.engine.writes import replacing
from stepwire.errors import Abort
from stepwire.graph.file import Document
from stepwire.graph.node import Node
from stepwire.graph.templates import MISSING
from stepwire.graph.validation import parse_node
from stepwire.values import Json, to_value


class Overrides:
    def __init__(self, spec: RunSpec, replay: Replay, reporter: Reporter) -> None:
        self._spec, self._reporter = spec, reporter
        self._recorded = replay.edits
        self._nodes: dict[tuple[str, str], Node] = {}
        """Edited nodes, by their program's key and their id."""
        self._awaits_from_step = spec.from_step in spec.edits and spec.from_step not in replay.edits
        self.exist = bool(replay.edits or spec.from_step or spec.edits or spec.results or spec.pins)

    def apply(self, step: Step) -> Json:
        """Make the edits that are due before a step. Gives the result that stands in for its work, or MISSING."""
        spec, name = self._spec, step.step
        if step.parent is None:
            step.node = self._nodes.get((step.scope.program.key, step.node.id), step.node)
        if edited := self._recorded.get(name):
            self._make(step, edited)
        elif name in spec.edits and not step.fresh:
            self.edit(step, spec.edits[name])
        result = MISSING if step.fresh else spec.results.get(name, MISSING)
        if name == spec.from_step:
            step.fresh, self._awaits_from_step = True, False
        if result is MISSING and spec.pins and not step.is_item:
            return spec.pins.get(node_path(name), MISSING)
        return result

    def edit(self, step: Step, values: dict[str, Json], node: Document | None = None) -> None:
        program, values = step.scope.program, to_value(values)
        for key, value in values.items():
            program.check_value(key, value)
        seen = step.branch.state.get
        changes = (change for key, value in values.items() for change in replacing(program.keys, key, seen(key), value))
        edited = Edited(step.step, values, node, tuple(changes))
        self._make(step, edited)
        self._reporter.tell(edited)

    def require_used(self) -> None:
        """A run must not seem to show what a value does, when it never came to the step where that is set."""
        if self._awaits_from_step and (step := self._spec.from_step):
            keys = ", ".join(f"'{key}'" for key in self._spec.edits[step])
            cause = f"Step {step} did not run this time, so {keys} was never set."
            raise Abort("arguments", f"{cause} Set it at an earlier step.")

    def _make(self, step: Step, edited: Edited) -> None:
        self.exist = True
        if edited.node:
            step.node = self._nodes[step.scope.program.key, step.node.id] = parse_node(edited.node)
        for change in edited.writes:
            step.branch.state.write(*change, step.node.id)
