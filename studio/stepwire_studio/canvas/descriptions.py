"""The canvas in words, for tooltips and screen readers."""

from stepwire.graph import join_wording
from stepwire.graph.editing.data_flow import Links
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import summary_of
from stepwire.values.updates import joined_lines
from stepwire_studio.canvas.card_painter import status_words, title_of
from stepwire_studio.canvas.scene import GraphScene, Hit
from stepwire_studio.canvas.shapes import Card

FIRST_STEPS = "Drag from a node's port to add the next step,\nor double-click the canvas to search for a node."
_PORTS = {
    "error": "error: taken when this step fails.",
    "limit": "limit: taken when a loop from here has used up its rounds.",
    "else": "else: taken when no case fits.",
}


def _of_card(scene: GraphScene, card: Card) -> str:
    address = scene.prefix + card.id
    mark, problems = scene.marks.get(address), scene.marks.problems.get(address, ())
    status = f", {words.lower()}" if (words := status_words(mark)) else ""
    lines = [f"{title_of(card)} ({card.kind.label}){status}"]
    lines += [f"{severity.capitalize()}: {message}" for severity, message in problems]
    if needs := scene.join_rule(card):
        lines.append(f"It {join_wording.rule(needs)}. {join_wording.EXPLANATIONS[needs]}")
    if details := scene.marks.details_of(address):
        lines.append(details)
    else:
        lines += [mark.note, summary_of(card.node)[:400], joined_lines(card.node.get("notes"))]
    return "\n".join(dict.fromkeys(filter(None, lines)))


def _of_wire(scene: GraphScene, edge: EdgeId) -> str:
    text = f"Wire from {edge.source} ({edge.port}) to {edge.target}"
    wire = scene.wires.get(edge)
    return f"{text}\nOne of its ends is gone. Drag it to a port, or delete it." if not wire or wire.broken else text


def of_hit(scene: GraphScene, hit: Hit) -> str:
    if hit.part == "breakpoint":
        return "Breakpoint (F9)"
    if hit.part == "output":
        return f"{_PORTS.get(hit.port, hit.port)}\nDrag to a node, or to the empty canvas for a new one."
    if hit.card:
        return _of_card(scene, hit.card)
    return _of_wire(scene, hit.edge) if hit.edge else ""


def of_selection(scene: GraphScene, links: Links) -> str:
    selection, graph = scene.document.selection, scene.document.graph
    if len(selection.nodes) == 1:
        node = selection.nodes[0]
        related = {"Leads to": graph.successors(node), "Reads from": links.sources, "Read by": links.readers}
        lines = (f"{relation}: {', '.join(nodes) or 'nothing'}" for relation, nodes in related.items())
        return "\n".join([_of_card(scene, scene.cards[node]), *lines])
    if len(selection.edges) == 1:
        return _of_wire(scene, selection.edges[0])
    return f"{len(selection.nodes)} of {len(graph.nodes)} nodes selected"
