from collections.abc import Iterator
from typing import ClassVar

from stepwire.errors import Problem, suggestion
from stepwire.graph.context import Context
from stepwire.graph.node import KnownShapes, NodeGraph, WorkNode
from stepwire.graph.settings import setting
from stepwire.values import Json, JsonSchema


class SubgraphNode(WorkNode):
    """Runs another graph, with a state of its own, as one step.

    Its timeout is for the whole graph. Its retries and cache serve the idempotent calls inside that set none.
    """

    label = "Subgraph"
    category = "Flow"
    icon = "mdi6.graph-outline"
    palette_words = "subflow sub-workflow workflow execute run flow group nested"
    starter: ClassVar[dict[str, Json]] = {
        "graph": {
            "format": 1,
            "nodes": [{"id": "start", "type": "start"}, {"id": "done", "type": "end"}],
            "edges": [{"from": "start", "to": "done"}],
        }
    }

    graph: str | dict[str, Json] = setting(
        ..., "A graph file, relative to this one, or a graph inline.", names="graph", editor="graph"
    )
    inputs: dict[str, Json] = setting(
        {}, "Values for its inputs.", template="value", names="input", editor="graph_inputs"
    )

    async def run(self, context: Context) -> Json:
        return await context.run_included(context.render(self.inputs))

    def included(self) -> str | dict[str, Json]:
        return self.graph

    def problems(self, program: NodeGraph) -> Iterator[Problem]:
        declared = program.included[self.id].inputs
        for name in self.inputs:
            if name not in declared:
                remedy = suggestion(name, declared) or " Declare it there, or remove it here."
                yield Problem("error", self.id, f"The subgraph has no input '{name}'.{remedy}", "inputs")
        for name, key in declared.items():
            if key.required and name not in self.inputs:
                yield Problem("warning", self.id, f"The subgraph needs the input '{name}'. Add it to inputs.", "inputs")

    def result_shape(self, known: KnownShapes) -> JsonSchema:
        return known.of_included(self.id)

    def summary(self) -> str:
        return self.graph if isinstance(self.graph, str) else str(self.graph.get("name") or "Inline graph")
