import json
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from stepwire.errors import Failure
from stepwire.graph.context import Arrived, Context
from stepwire.graph.node import KnownShapes, Needs, NodeGraph, ResultNode, needs_setting
from stepwire.graph.settings import setting
from stepwire.values import Json, JsonSchema, as_text

_SUMMARIES = {
    "list": "Results as a list",
    "object": "Results by node",
    "text": "Results joined as text",
    "first": "The first result, in wire order",
    "vote": "The most common result",
}


class AggregatorNode(ResultNode):
    """Waits for the branches that lead here and combines their results.

    A wire from a condition, or from a person's choice, brings the results that led to that decision. For the decisions
    themselves, as in a vote of three people, wire every port of each one here.
    """

    label = "Aggregator"
    category = "Flow"
    icon = "mdi6.call-merge"
    card_hue = "teal"
    palette_words = "merge join combine aggregate variable collect wait vote concatenate"
    palette_order = 40
    reads_arrivals = True
    passes_reply_on = True

    mode: Literal["list", "object", "text", "first", "vote"] = setting("list", "How the results are combined.")
    separator: str = setting("\n\n", "What stands between the texts.", shown_when={"mode": ["text"]})
    needs: Needs = needs_setting("no_failure")

    async def run(self, context: Context) -> Json:
        arrived = self._contributions(context)
        match self.mode:
            case "list":
                return [one.result for one in arrived]
            case "object":
                return {one.node: one.result for one in arrived}
            case "text":
                return self.separator.join(as_text(one.result) for one in arrived)
            case "first":
                return arrived[0].result if arrived else None
            case "vote":
                return _vote(context, [one.result for one in arrived if not one.failed]) if arrived else None

    def _contributions(self, context: Context) -> list[Arrived]:
        """What arrived, with each decision replaced by the steps that led to it. No step counts twice for that."""
        arrived, program = context.arrived, context.program
        found, counted = [], {one.step for one in arrived}
        for one in arrived:
            if one.passed_on is None or self._collects_decision(program, one.node):
                found.append(one)
                continue
            for earlier in one.passed_on:
                has_result = program.nodes[program.plan.number[earlier.node]].role is None
                if has_result and earlier.step not in counted:
                    counted.add(earlier.step)
                    found.append(earlier)
        return found

    def _collects_decision(self, program: NodeGraph, node_id: str) -> bool:
        """Whether the port's name is what is wanted: any port would have led here, to be combined with others."""
        plan, source = program.plan, program.plan.number[node_id]
        wires = plan.incoming[plan.number[self.id]]
        wired_ports = {wire.port for wire in wires if wire.source == source}
        return wired_ports.issuperset(program.nodes[source].ports()) and any(wire.source != source for wire in wires)

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return {"type": "string"} if self.mode == "text" else {}

    @classmethod
    def gives_results_by_node(cls, data: Mapping[str, Json]) -> bool:
        return data.get("mode") == "object"

    def summary(self) -> str:
        return _SUMMARIES[self.mode]


def _vote(context: Context, results: list[Json]) -> Json:
    """Texts that differ only in case, outer space or a full stop are one answer. A tie goes to the earlier wire."""
    if not results:
        raise Failure("type", "There is nothing to vote on: every step that arrived had failed.")
    plain = (one.strip().rstrip(".。").casefold() if isinstance(one, str) else one for one in results)
    ballots = [json.dumps(one, sort_keys=True) for one in plain]
    winner, count = Counter(ballots).most_common(1)[0]
    context.note(why=f"{count} of {len(ballots)} votes")
    return results[ballots.index(winner)]
