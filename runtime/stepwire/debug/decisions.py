"""Why a step took its port. It is worked out from the recorded state when asked for, and so costs a run nothing."""

from __future__ import annotations

from functools import partial

from stepwire.engine.events import node_path
from stepwire.graph.node import Node, TriedCase
from stepwire.graph.validation import parse_node
from stepwire.journal.trace import Trace, TracedStep


def tried_cases(trace: Trace, step: TracedStep) -> list[TriedCase]:
    """The cases that the step tested, in order. Empty for a step that chose nothing, or whose result was set."""
    notes = step.notes or {}
    has_run = step.status == "finished" or (step.error is not None and step.error["kind"] != "conflict")
    if not step.in_graph or not has_run or notes.get("pinned") or not trace.node_of(step).result_is_port():
        return []
    return _node_as_run(trace, step).tried_cases(partial(trace.value, step), step.result, notes)


def _node_as_run(trace: Trace, step: TracedStep) -> Node:
    """Its settings may have been changed during a pause, at this step or an earlier one."""
    node, path = trace.node_of(step), node_path(step.step)
    for earlier in reversed(trace.steps[: step.position + 1]):
        if earlier.edited and earlier.edited.node and node_path(earlier.step) == path:
            return parse_node(earlier.edited.node)
    return node
