"""The joins that a run skipped, and the outputs that it therefore finished without."""

from __future__ import annotations

from typing import NamedTuple

from stepwire.graph import join_wording
from stepwire.journal.trace import Trace, TracedStep


class MissedOutputs(NamedTuple):
    names: list[str]
    join: TracedStep
    """The skipped step that lay before the ends which give them."""

    @property
    def message(self) -> str:
        graph = f"'{self.join.parent.node}'" if self.join.parent else "The run"
        outputs = f"output{'s' if len(self.names) > 1 else ''} {', '.join(map(repr, self.names))}"
        return f"{graph} finished without the {outputs}, because a join was skipped: {skip_reason(self.join)}"

    def __str__(self) -> str:
        return f"{self.message} {join_wording.fix(self.join.node)}"


def skip_reason(step: TracedStep) -> str:
    """A sentence, for a step that was skipped."""
    return str((step.notes or {}).get("why", "")).removeprefix("Skipped: ")


def missed_outputs(trace: Trace) -> list[MissedOutputs]:
    """For a finished run, what ends behind a skipped join would have given and no other end gave.

    Subgraphs count too. Each output is told once, for the first join that kept it away.
    """
    if not trace.ended or trace.ended.status != "finished":
        return []
    # A join that ran in a later round has had its say, so only its last visit counts.
    last_visits = {(id(step.parent), step.node): step for step in trace.steps if step.in_graph}
    skipped = sorted((step for step in last_visits.values() if step.status == "skipped"), key=lambda one: one.position)
    found = []
    told: set[tuple[int, str]] = set()
    for step in skipped:
        given = step.parent.result if step.parent else trace.ended.outputs
        if not isinstance(given, dict):  # The subgraph failed.
            continue
        program = trace.program_of(step)
        behind = program.plan.reach([program.plan.number[step.node]])
        offered = dict.fromkeys(name for number in behind for name in program.nodes[number].graph_outputs())
        if names := [name for name in offered if name not in given and (id(program), name) not in told]:
            told.update((id(program), name) for name in names)
            found.append(MissedOutputs(names, step))
    return found
