"""What a score may know about a cell. Each fact is worked out only if a score asks for it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from stepwire.engine.events import GraphEntered, node_path
from stepwire.evaluation.outcome import Outcome, Turn
from stepwire.evaluation.results import Case
from stepwire.graph.templates import MISSING
from stepwire.journal.order import in_causal_order
from stepwire.journal.outcome import final_state, node_steps, visits
from stepwire.journal.speech import Speech
from stepwire.values import Json
from stepwire.values.requests import CallKind

NAMES = {
    "case": "The case's row, by column.",
    "inputs": "The run's inputs.",
    "outputs": "The run's outputs.",
    "turns": "Of each turn of a chat: its inputs, what was said on the way, and its outputs.",
    "state": "The state when the run ended.",
    "path": "The nodes that ran, in order.",
    "visits": "By node, how often it ran.",
    "tools": "The names of the tools that were called, in order.",
    "tool_calls": "Those calls, each with tool, args, result and error.",
    "tokens": "The tokens that its calls took.",
    "cost": "What they cost in US dollars, or none if a price is unknown.",
    "seconds": "How long they took.",
}


class Facts:
    """Has an attribute for each of `NAMES`. In a chat, the path and the tool calls are those of all the turns."""

    def __init__(self, case: Case, outcome: Outcome) -> None:
        self._case, self._turns = case, outcome.turns
        self.run = outcome.turns[-1].run
        self.inputs, self.outputs = case.turns[-1], outcome.outputs
        self.tokens, self.cost, self.seconds = outcome.usage.tokens, outcome.usage.cost, outcome.seconds

    def lookup(self, name: str) -> Json:
        """A state key may go by its bare name too."""
        return getattr(self, name) if name in NAMES else self.state.get(name, MISSING)

    @cached_property
    def case(self) -> dict[str, Json]:
        """`Expected label` is also there as `expected_label`."""
        row = self._case.row
        return {re.sub(r"[\s-]+", "_", title.strip()).lower(): value for title, value in row.items()} | row

    @cached_property
    def turns(self) -> list[dict[str, Json]]:
        return [_turn(inputs, turn) for inputs, turn in zip(self._case.turns, self._turns, strict=False)]

    @cached_property
    def state(self) -> dict[str, Json]:
        return final_state(self._turns[-1].trace)

    @cached_property
    def path(self) -> list[str]:
        return [node_path(step.step) for turn in self._turns for step in node_steps(turn.trace)]

    @cached_property
    def visits(self) -> dict[str, int]:
        return visits(self._turns[-1].program, self.path)

    @cached_property
    def tool_calls(self) -> list[dict[str, Json]]:
        return [call for turn in self._turns for call in _tool_calls(turn)]

    @cached_property
    def tools(self) -> list[str]:
        return [call["tool"] for call in self.tool_calls]


def _tool_calls(turn: Turn) -> Iterator[dict[str, Json]]:
    """A graph as a tool makes no call, but runs in a nested step. If it is mocked, its arguments are not known."""
    entered = {event.step: event.state for event in turn.events if type(event) is GraphEntered}
    for step in in_causal_order(turn.trace):
        for call in step.calls.values():
            if call.answer and call.started.kind == CallKind.TOOL:
                tool, args = call.started.request["tool"], call.started.request["args"]
                yield {"tool": tool, "args": args, "result": call.answer.value, "error": call.answer.error}
        if step.in_graph or step.is_item or not (step.step in entered or (step.notes or {}).get("pinned")):
            continue
        if graph := turn.program.around(node_path(step.node_step.step)).graph_tools.get(step.node):
            args = {name: value for name, value in entered.get(step.step, {}).items() if name in graph.inputs}
            yield {"tool": step.node, "args": args, "result": step.result, "error": step.error}


def _turn(inputs: dict[str, Json], turn: Turn) -> dict[str, Json]:
    said = [{speaker: text} for speaker, text in Speech(turn.program, turn.events).before_output()]
    return {"inputs": inputs, "said": said, "outputs": turn.ended.outputs if turn.ended else {}}
