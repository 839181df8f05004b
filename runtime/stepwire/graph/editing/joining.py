"""A join's rule, as an editor reads and changes it."""

from stepwire.graph import join_wording
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.node import Node
from stepwire.values.updates import REMOVE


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
