"""A mock is named for a node, which is then not run, or for a tool, which is then not called by any node."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence

from stepwire.errors import UsageError, suggestion
from stepwire.graph.node import Node
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import Program
from stepwire.graph.templates import template
from stepwire.services.tools.tool import allowed
from stepwire.values import Json


def split_mocks(mocks: dict[str, Json], program: Program) -> tuple[dict[str, Json], dict[str, Json]]:
    """The results for steps by their paths, and those for calls by their tools. A graph as a tool is a step."""
    pins = {name: result for name, result in mocks.items() if _is_node(program, name)}
    tools = {name: result for name, result in mocks.items() if name not in pins}
    for path, inner, node in nodes_within(program) if tools else ():
        pins |= {f"{path}/{name}": result for name, result in tools.items() if f"{node.id}/{name}" in inner.included}
    return pins, tools


def check_mocks(names: Iterable[str], programs: Sequence[Program]) -> None:
    """One that names nothing would silently leave the real thing in place."""
    tools = [tool for program in programs for node in program.family_nodes for tool in tools_of(node)]
    for name in sorted(names):
        if _is_node(programs[0], name):
            check_nodes(programs[0], [name], "mock")
        elif not allowed(name, tools):
            hint = suggestion(name, [*programs[0].plan.ids, *tools])
            raise UsageError(f"The graph has no node or tool '{name}'.{hint}")


def tools_of(node: Node) -> list[str]:
    """Names and patterns. Where a template chooses the tool, they are those that it may choose."""
    return [name for name in node.names_of("tool") if not template(name)]


def nodes_within(program: Program, but: Container[str] = (), prefix: str = "") -> Iterator[tuple[str, Program, Node]]:
    """Every node with its path and its graph, in subgraphs too. `but` has paths to leave out, with all inside them."""
    for node in program.nodes:
        if prefix + node.id not in but:
            yield prefix + node.id, program, node
    for name, inner in program.included.items():
        if prefix + name not in but and prefix + name.partition("/")[0] not in but:
            yield from nodes_within(inner, but, f"{prefix}{name}/")


def _is_node(program: Program, path: str) -> bool:
    return path.partition("/")[0] in program.plan.number
