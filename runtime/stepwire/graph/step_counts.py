"""How many steps a graph takes, as far as that can be told from its drawing."""

from __future__ import annotations

from stepwire.graph.plan import members, reach
from stepwire.graph.program import Program


def default_step_limit(program: Program) -> int:
    """For a graph that sets no `limits.steps`. It leaves room for all that the drawing shows, and as much again."""
    return max(program.limits.steps, 2 * planned_steps(program))


def planned_steps(program: Program, known: dict[str, int] | None = None) -> int:
    """A step for each node, and for each round of a loop that has no way out but its `limit` port.

    `known` holds the counts of included graphs, by key, since one file may be included many times over.
    """
    known = {} if known is None else known
    plan, steps = program.plan, [1] * len(program.nodes)
    for path, inner in program.included.items():
        if inner.key not in known:
            known[inner.key] = planned_steps(inner, known)
        steps[plan.number[path.partition("/")[0]]] += known[inner.key]
    for head, loop in plan.loops.items():
        back = [wire for wire in plan.incoming[head] if wire.number in plan.rounds]
        ends_by_limit = all("limit" in plan.outgoing[wire.source] for wire in back)
        if ends_by_limit and not any(_chooses(program, member) for member in members(loop.members)):
            for member in members(loop.members):
                steps[member] *= 1 + sum(plan.rounds[wire.number] for wire in back)
    return sum(steps)


def fewest_steps(program: Program) -> int:
    """The steps that every successful run takes before it first has a choice of ways."""
    plan = program.plan

    def next_nodes(node: int) -> list[int]:
        ports = program.nodes[node].ports()
        return [wire.target for wire in plan.outgoing[node].get(ports[0], ())] if len(ports) == 1 else []

    return len(reach([program.start], next_nodes))


def _chooses(program: Program, node: int) -> bool:
    return len(program.nodes[node].ports()) > 1
