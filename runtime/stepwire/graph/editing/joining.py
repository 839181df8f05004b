"""A join's rule, as an editor reads and changes it."""

from stepwire.graph import join_wording
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.node import Node
from stepwire.values.updates import REMOVE

_LONGEST_WAY = 50
"""Nodes that are followed back from a wire. This is asked for each card that is drawn."""


def are_alternatives(graph: GraphIndex, wires: list[EdgeId]) -> bool:
    """Whether the wires plainly stem from different ports of one node, so that only one of them brings a branch."""
    node, ports = None, set()
    for origin in (_origin(graph, wire) for wire in wires):
        if node not in (None, origin.source) or origin.port in ports:
            return False
        node = origin.source
        ports.add(origin.port)
    return True


def _origin(graph: GraphIndex, wire: EdgeId) -> EdgeId:
    """Back along nodes with one way in and one way out."""
    for _ in range(_LONGEST_WAY):
        if len(before := graph.incoming(wire.source)) != 1 or len(graph.outgoing(wire.source)) != 1:
            break
        wire = before[0]
    return wire


def default_needs(graph: GraphIndex, node: str) -> str:
    return str((graph.kind(node).model or Node).model_fields["needs"].default)


def needs_of(graph: GraphIndex, node: str) -> str:
    """The default stands in for a value that is not valid."""
    needs = graph.nodes[node].get("needs")
    return needs if isinstance(needs, str) and needs in join_wording.CHOICES else default_needs(graph, node)


def run_with_any_branch(graph: GraphIndex, node: str) -> Document:
    """The fix for a join that was skipped."""
    edits.node_of(graph, node)
    needs = REMOVE if default_needs(graph, node) == join_wording.FIX else join_wording.FIX
    return edits.set_setting(graph, node, "needs", needs)
