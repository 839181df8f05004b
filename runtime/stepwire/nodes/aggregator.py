import json
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, Needs, Node, ResultNode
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
    """Waits for the branches that lead here and combines their results."""

    label = "Aggregator"
    category = "Flow"
    icon = "mdi6.call-merge"
    card_hue = "teal"
    palette_words = "join merge combine vote"
    palette_order = 40
    reads_arrivals = True
    passes_reply_on = True

    mode: Literal["list", "object", "text", "first", "vote"] = setting("list", "How the results are combined.")
    separator: str = setting("\n\n", "What stands between the texts.", shown_when={"mode": ["text"]})
    needs: Needs = setting("no_failure", Node.model_fields["needs"].description or "", advanced=True)

    async def run(self, context: Context) -> Json:
        arrived = context.arrived
        match self.mode:
            case "list":
                return [one.result for one in arrived]
            case "object":
                return {one.node: one.result for one in arrived}
            case "text":
                return self.separator.join(as_text(one.result) for one in arrived)
            case "first":
                return arrived[0].result
            case "vote":
                return _vote(context, [one.result for one in arrived if not one.failed])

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
