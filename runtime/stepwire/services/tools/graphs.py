"""A graph as a tool. No service calls one: it runs as a subgraph, inside the nested step that is named after it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepwire.errors import Failure
from stepwire.services.stringified import unstringified
from stepwire.services.tools.tool import Tool, ToolInfo
from stepwire.values import Json, brief

if TYPE_CHECKING:
    from stepwire.graph.context import Context
    from stepwire.graph.model import Graph, StateKey
    from stepwire.graph.program_view import ProgramView
    from stepwire.services.service import Attempt
    from stepwire.values.requests import ToolRequest

NO_FALLBACKS = "is a graph, so it cannot have or be a fallback. Wire the error port to another Tool node."
NO_SECRETS = "is a graph, and a secret must not reach its state. Declare the secret in that graph, and use it there."


def is_graph_tool(program: ProgramView[Any], name: Json) -> bool:
    return isinstance(name, str) and name in program.graph_tools


def graph_tool_info(name: str, graph: Graph) -> ToolInfo:
    inputs = graph.inputs
    parameters = {
        "type": "object",
        "properties": {name: key.value_schema() for name, key in inputs.items()},
        "required": [name for name, key in inputs.items() if key.required],
        "additionalProperties": False,
    }
    return ToolInfo(name, graph.description or graph.name or name, parameters, idempotent=False)


class GraphTool(Tool):
    def __init__(self, name: str, graph: Graph) -> None:
        self._info = graph_tool_info(name, graph)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        return self._info

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        raise Failure("tool", f"'{self._info.name}' {NO_FALLBACKS}")


async def run_graph_tool(request: ToolRequest, context: Context) -> Json:
    """Call it from a nested step that has the tool's name. Gives the graph's outputs."""
    name, args = request["tool"], request["args"]
    if request.get("secrets"):
        raise Failure("arguments", f"'{name}' {NO_SECRETS}")
    if not isinstance(args, dict):
        raise Failure("arguments", f"The arguments should be an object of names and values, not {brief(args)}.")
    inner = context.program.graph_tools[name]
    inputs = unstringified(args, graph_tool_info(name, inner.graph).parameters)
    return await context.run_included(_without_blanks(inputs, inner.inputs))


def _without_blanks(inputs: dict[str, Json], declared: Mapping[str, StateKey]) -> dict[str, Json]:
    """Models send null for an optional argument that they mean to leave out."""
    optional = {name for name, key in declared.items() if key.has_default and not key.fits(None)}
    return {name: value for name, value in inputs.items() if value is not None or name not in optional}
