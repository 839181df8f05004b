"""What a run came to, as the expressions of tests and scores see it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from stepwire.graph.program import Program
from stepwire.journal.order import in_causal_order
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json


def final_state(trace: Trace) -> dict[str, Json]:
    """The state where each branch ended."""
    top = [step for step in in_causal_order(trace) if step.parent is None]
    followed = {source for step in top for source in step.after}
    state: dict[str, Json] = {}
    for step in top:
        if step.step not in followed:
            state |= trace.state(step, after=True)
    return state


def node_steps(trace: Trace) -> list[TracedStep]:
    """The steps of the nodes that ran, in subgraphs too, in an order that does not depend on timing."""
    return [step for step in in_causal_order(trace) if step.in_graph and step.status != "skipped"]


def visits(program: Program, path: Iterable[str]) -> dict[str, int]:
    """How often each node ran."""
    return dict.fromkeys(program.plan.ids, 0) | Counter(path)
