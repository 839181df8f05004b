"""Gathers where a graph's branches ended, and from that gives its outputs (run rule 9)."""

from __future__ import annotations

from typing import NamedTuple

from stepwire.engine.state import conflict
from stepwire.engine.step import Step
from stepwire.engine.write_log import Log
from stepwire.errors import Failure
from stepwire.graph.program import Program
from stepwire.values import Json, same

_DEAD_ENDS_NAMED = 5


class _Place(NamedTuple):
    """Sorts in an order that does not depend on timing."""

    after_catch: bool
    node: int
    visit: int


class BranchEnds:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._outputs: dict[_Place, dict[str, Json]] = {}
        self._logs: list[tuple[tuple[bool, int, bool, int], Log]] = []
        self._dead_ends: set[str] = set()
        self.after_catch = False
        self.last: Step | None = None
        """Where to show a failure of the graph as a whole: the last end node reached, or else the last dead end."""

    def reached_end(self, step: Step, outputs: dict[str, Json]) -> None:
        self._outputs[_Place(self.after_catch, step.branch.node, step.branch.visit)] = outputs
        self.last = step
        self._keep_log(step, is_dead_end=False)

    def dead_end(self, step: Step, why: str) -> None:
        self._dead_ends.add(why)
        self.last = self.last if self._outputs else step
        self._keep_log(step, is_dead_end=True)

    def logs(self) -> list[Log]:
        """The writes of every branch, if the graph has conversation keys."""
        return [log for _, log in sorted(self._logs, key=lambda kept: kept[0])]

    def outputs(self) -> dict[str, Json]:
        """Raises a `dead_end` or `conflict` failure."""
        if not self._outputs:
            reasons = "; ".join(sorted(self._dead_ends)[:_DEAD_ENDS_NAMED])
            raise Failure("dead_end", f"No branch reached an end node: {reasons}.")
        # An end's later round replaces its earlier one, and what follows catch replaces what came before it.
        latest = {(place.after_catch, place.node): self._outputs[place] for place in sorted(self._outputs)}
        merged: dict[str, Json] = {}
        first_to_give: dict[tuple[bool, str], int] = {}
        for (after_catch, node), outputs in latest.items():
            for key, value in outputs.items():
                first = first_to_give.setdefault((after_catch, key), node)
                if first != node and after_catch == self.after_catch and not same(merged[key], value):
                    raise conflict(key, self._program.plan.ids[first], self._program.plan.ids[node])
                merged[key] = value
        return merged

    def _keep_log(self, step: Step, is_dead_end: bool) -> None:
        if self._program.conversation_keys:
            branch = step.branch
            self._logs.append(((is_dead_end, branch.node, self.after_catch, branch.visit), branch.state.log))
