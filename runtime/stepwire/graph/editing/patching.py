"""Several edits at once, stated as the parts of the file that are to change. All of them are made, or none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from stepwire.errors import GraphError, suggestion
from stepwire.graph.editing import arranging, edits, layout, renames, wiring
from stepwire.graph.editing.card_size import COLUMN, card_height
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.editing.renames import Rename
from stepwire.graph.file import FORMAT, ONLY_DRAWN, Document
from stepwire.graph.model import Edge, Graph
from stepwire.graph.node import SPECIAL_PORTS
from stepwire.graph.plan import reach
from stepwire.graph.registry import included_in
from stepwire.graph.validation import parse_node, validated
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError

MOST_EDITS = 3_000
"""Each takes time in proportion to the graph."""
_NOT_SETTINGS = ("format", "nodes", "edges", *ONLY_DRAWN)


@dataclass(frozen=True)
class Patch:
    """Its parts are applied in this order."""

    rename: Mapping[str, str] = field(default_factory=dict)
    """New names of nodes and state keys."""
    remove_wires: Sequence[Edge] = ()
    remove_nodes: Sequence[str] = ()
    nodes: Sequence[dict[str, Json]] = ()
    """New nodes, and settings for those that exist. A setting of None is taken out."""
    settings: Mapping[str, Json] = field(default_factory=dict)
    """The graph's own. Of an object, such as `state`, only the given entries change. None takes one out."""
    wires: Sequence[Edge] = ()


def patched(before: GraphIndex, patch: Patch) -> Document:
    """Refuses a setting or a wire that is invalid in itself. What depends on the rest of the graph is for `check`."""
    if sum(map(len, (patch.rename, patch.remove_wires, patch.nodes, patch.wires))) > MOST_EDITS:
        raise EditError(f"The limit is {MOST_EDITS:,} nodes and wires at once. Split the edit.")
    graph = before
    for old, new in patch.rename.items():
        with _naming(f"rename '{old}'"):
            graph = GraphIndex(_renamed(graph, old, new), graph)
    for number, wire in enumerate(patch.remove_wires):
        with _naming(f"remove_wires[{number}]"):
            graph = GraphIndex(_without_wire(graph, wire), graph)
    for node in patch.remove_nodes:
        with _naming("remove_nodes"):
            _require_node(graph, node)
    graph = kept = GraphIndex(edits.remove(graph, patch.remove_nodes), graph)
    for number, given in enumerate(patch.nodes):
        with _naming(f"nodes[{number}] ('{given.get('id')}')"):
            graph = GraphIndex(_with_node(graph, given), graph)
    with _naming("settings"):
        graph = GraphIndex(_with_settings(graph.data, patch.settings), graph)
    for number, wire in enumerate(patch.wires):
        with _naming(f"wires[{number}] ({wire.source} → {wire.to})"):
            graph = GraphIndex(_with_wire(graph, wire), graph)
    return _with_places(graph, kept)


def renames_in(graph: GraphIndex, patch: Patch, scope: Sequence[str]) -> Iterator[Rename]:
    """Of a patch that is valid. `scope` is the ids of the subgraph nodes that lead to the graph."""
    for old, new in patch.rename.items():
        addresses = "/".join((*scope, old)), "/".join((*scope, new))
        if old in graph.nodes:
            yield Rename(*addresses)
        if old not in graph.nodes or renames.owns_key(graph, old):
            yield Rename(*addresses, of_key=True)
        graph = GraphIndex(_renamed(graph, old, new), graph)


@contextmanager
def _naming(part: str) -> Iterator[None]:
    try:
        yield
    except EditError as error:
        raise EditError(f"In {part}: {error}") from None


def _require_node(graph: GraphIndex, node: str) -> None:
    if node not in graph.nodes:
        hint = suggestion(node, graph.nodes) or f" The nodes are: {', '.join(list(graph.nodes)[:40])}."
        raise EditError(f"There is no node '{node}'.{hint}")


def _renamed(graph: GraphIndex, old: str, new: str) -> Document:
    if old in graph.nodes:
        return renames.rename_node(graph, old, new)
    if old not in graph.names():
        raise EditError(f"There is no such node or state key.{suggestion(old, graph.names())}")
    return renames.rename_key(graph, old, new)


def _without_wire(graph: GraphIndex, wire: Edge) -> Document:
    """Without a port, the one wire between its two nodes is meant."""
    leaving = graph.outgoing(wire.source)
    any_port = "port" not in wire.model_fields_set
    found = [one for one in leaving if one.target == wire.to and (any_port or one.port == wire.port)]
    if len(found) != 1:
        present = ", ".join(f"port '{one.port}' to '{one.target}'" for one in leaving) or "none"
        raise EditError(f"That does not name one wire. The wires from '{wire.source}' are: {present}.")
    return edits.remove(graph, edges=found)


def _with_node(graph: GraphIndex, given: dict[str, Json]) -> Document:
    if not isinstance(name := given.get("id"), str):
        raise EditError('A node needs an "id".')
    old = graph.nodes.get(name)
    if old is None and "type" not in given:
        raise EditError(
            f'There is no such node to change, and a new one needs a "type".{suggestion(name, graph.nodes)}'
        )
    kept = old if old and given.get("type", old.get("type")) == old.get("type") else {"id": name, "type": given["type"]}
    node = {key: value for key, value in (kept | given).items() if value is not None or key not in given}
    if (included := included_in(node)) and isinstance(inline := included[1], dict) and included[0] in given:
        # A patch says wires, and so may whoever writes a graph into one.
        node[included[0]] = {"format": FORMAT} | {
            "edges" if key == "wires" else key: part for key, part in inline.items()
        }
    _refuse_new(_faults(parse_node, node), _faults(parse_node, kept) if kept is old else [])
    if old:
        return edits.replace_node(graph, name, node)
    if not edits.is_good_name(name):
        raise EditError("That name already means something in templates. Choose another id.")
    if (role := kind_of(node["type"]).role) in ("start", "catch") and (present := graph.with_role(role)):
        raise EditError(f"A graph has only one {role} node, and this one has '{present[0]}'.")
    return edits.with_parts(graph, nodes=[*graph.listed("nodes"), node], layout=graph.full_layout() | {name: [0, 0]})


def _faults(parse: Callable[[Document], object], data: Document) -> list[str]:
    try:
        parse(data)
    except GraphError as error:
        return [problem.message for problem in error.problems]
    return []


def _with_settings(before: Document, settings: Mapping[str, Json]) -> Document:
    data = before
    for key, value in settings.items():
        if key in _NOT_SETTINGS:
            raise EditError(f"'{key}' is not a setting. Nodes and wires have their own lists, and layout is automatic.")
        entries = {(key, name): entry for name, entry in value.items()} if isinstance(value, dict) else {(key,): value}
        for path, entry in entries.items():
            if entry is not None or key in data:
                data = edits.set_graph_setting(data, path, REMOVE if entry is None else entry)
    if data is not before:
        parse = partial(validated, Graph)
        _refuse_new(_faults(parse, data), _faults(parse, before))
    return data


def _refuse_new(faults: list[str], old_faults: list[str]) -> None:
    """What was wrong before may stay, so that a broken graph can be mended one fault at a time."""
    if new := [fault for fault in faults if fault not in old_faults]:
        raise EditError(" ".join(new))


def _with_wire(graph: GraphIndex, wire: Edge) -> Document:
    edge = EdgeId(wire.source, wire.port, wire.to)
    if edge not in graph.edges:
        _require_node(graph, wire.source)
        _require_node(graph, wire.to)
        ports = (*graph.ports(wire.source), *SPECIAL_PORTS)
        if graph.kind(wire.source).known and graph.ports(wire.source) and wire.port not in ports:
            raise EditError(f"'{wire.source}' has no port '{wire.port}'. Its ports are: {', '.join(ports)}.")
        graph = GraphIndex(edits.add_edge(graph, edge), graph)
    if "max" not in wire.model_fields_set:
        return graph.data
    return edits.set_edge_setting(graph, edge, "max", REMOVE if wire.max is None else wire.max)


def _with_places(graph: GraphIndex, kept: GraphIndex) -> Document:
    """A mostly new graph is laid out whole. Otherwise the user's layout stays, and only makes room."""
    new = [node for node in graph.nodes if node not in kept.nodes]
    if len(new) > len(kept.nodes):
        return arranging.lay_out(graph, graph.nodes, whole=False)
    unplaced = set(new)
    for node in sorted(new, key=layout.arrange(graph, graph.nodes).__getitem__) if new else ():
        placed = GraphIndex(edits.remove(graph, unplaced), graph)
        unplaced.remove(node)
        graph = GraphIndex(edits.move(graph, _moves_for(node, graph, placed)), graph)
    return graph.data


def _moves_for(node: str, graph: GraphIndex, placed: GraphIndex) -> dict[str, tuple[float, float]]:
    """Right of what leads to the node, and with what follows it moved on. `placed` has only the nodes with a place."""
    at = placed.positions
    if sources := [one for one in graph.predecessors(node) if one in at]:
        x, y = max(at[one] for one in sources)
        x += COLUMN
    else:
        x, y = min(at.values())
    onward = reach([node], lambda one: () if one in at else graph.successors(one))
    for later in sorted(onward) if sources else ():
        if later in at and at[later][0] > x - COLUMN:
            placed = GraphIndex(edits.move(placed, wiring.pushed_on(placed, later, x + COLUMN)), placed)
    return placed.positions | {node: layout.free_spot(placed, (x, y), card_height(graph.shown_ports(node)))}
