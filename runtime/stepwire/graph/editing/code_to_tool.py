"""Turns a node whose code the sandbox cannot run into a call of a Python tool, which has all of Python."""

import keyword
from collections.abc import Container
from typing import NamedTuple

from stepwire.errors import GraphError
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.validation import parse_node
from stepwire.values.updates import EditError, as_dict


class MadeTool(NamedTuple):
    graph: Document
    file_name: str
    """To be written beside the graph."""
    source: str


def code_to_tool(graph: GraphIndex, node: str, taken_files: Container[str] = ()) -> MadeTool:
    """The node keeps its id, its wires and its result. `taken_files` are the names in the graph's folder."""
    data, sources = edits.node_of(graph, node), as_dict(graph.data.get("tools"))
    name, number = f"{node}_tool", 1
    while name in sources or f"{name}.py" in taken_files:
        name = f"{node}_tool_{(number := number + 1)}"
    function = "run" if keyword.iskeyword(node) or node.startswith("_") or not node.isascii() else node
    try:
        made = parse_node(data).as_python_tool(function)
    except (GraphError, SyntaxError) as error:
        raise EditError(f"Mend '{node}' first: {error}") from None
    if made is None:
        raise EditError(f"'{node}' has no code to make a tool of.")
    kept = {setting: value for setting, value in data.items() if setting not in made.replaces}
    changed = edits.replace_node(graph, node, kept | made.settings | {"tool": f"{name}.{function}"})
    return MadeTool(
        edits.set_graph_setting(changed, ("tools", name), {"python": f"{name}.py"}), f"{name}.py", made.source
    )
