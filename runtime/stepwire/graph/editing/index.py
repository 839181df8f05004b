"""A read-only index over one graph's document. It takes the document as it is, however unfinished or wrong.

Documents are never mutated, and an edit shares every part that it left alone. So the index of an edited document
takes over from the one before whatever was worked out from the same objects, which keeps edits of large graphs quick.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple

from stepwire.graph.editing import layout
from stepwire.graph.editing.card_size import Point
from stepwire.graph.editing.node_kinds import NodeKind, kind_of, ports_of
from stepwire.graph.file import Document
from stepwire.graph.node import SPECIAL_PORTS
from stepwire.graph.plan import reach
from stepwire.values import Json
from stepwire.values.updates import as_dict, as_list

FARTHEST = 1_000_000
"""Positions beyond this are treated as missing: scroll bars count in 32 bits."""


class EdgeId(NamedTuple):
    source: str
    port: str
    target: str


def _edge_id(edge: object) -> EdgeId | None:
    if not isinstance(edge, dict):
        return None
    return EdgeId(str(edge.get("from")), str(edge.get("port", "next")), str(edge.get("to")))


def is_numbers(value: Any, count: int) -> bool:
    if type(value) is not list or len(value) != count:
        return False
    return all(type(number) in (int, float) and abs(number) <= FARTHEST for number in value)


class GraphIndex:
    def __init__(self, data: Document, before: GraphIndex | None = None) -> None:
        """`before` is an earlier version, from which the indexes of unchanged parts are taken over."""
        self.data = data
        same_nodes = before is not None and before.data.get("nodes") is data.get("nodes")
        same_edges = before is not None and before.data.get("edges") is data.get("edges")
        self.nodes: dict[str, dict[str, Json]] = before.nodes if before and same_nodes else self._index_nodes()
        """By id. A repeated or missing id gets a stand-in such as `fetch#2`, so that the node can be mended."""
        self._edge_ids: dict[int, EdgeId | None] = before._edge_ids if before else {}
        self.edges: dict[EdgeId, dict[str, Json]] = before.edges if before and same_edges else self._index_edges()
        self._placed: tuple[dict[str, Json], dict[str, Point]] = before._placed if before else ({}, {})
        """A `layout` object, and the valid positions that were read from it."""
        if before and same_edges:
            self._take_over(before, "_ends")
        elif before and "_ends" in vars(before):
            self._patch_ends(before)
        same_layout = before is not None and before.data.get("layout") is data.get("layout")
        if before and same_layout and (same_nodes or before.nodes.keys() == self.nodes.keys()):
            self._take_over(before, "positions")

    def _take_over(self, before: GraphIndex, name: str) -> None:
        """Reuse a cached property, if the earlier index has worked it out."""
        if name in vars(before):
            vars(self)[name] = vars(before)[name]

    def _patch_ends(self, before: GraphIndex) -> None:
        """Update only the nodes whose wires came or went. If wires were reordered, `_ends` is worked out afresh."""
        old, new = before.edges, self.edges
        if list(filter(new.__contains__, old)) != list(filter(old.__contains__, new)):
            return
        changed = [*filterfalse(new.__contains__, old), *filterfalse(old.__contains__, new)]
        patched = []
        for by_node, side in zip(before._ends, (2, 0), strict=True):
            lists: dict[str, list[EdgeId]] = {edge[side]: [] for edge in changed}
            for edge in [edge for edge in new if edge[side] in lists]:
                lists[edge[side]].append(edge)
            patched.append(by_node | lists)
        vars(self)["_ends"] = tuple(patched)

    def listed(self, key: str) -> list[Any]:
        """A top-level list. Empty if it is missing or has the wrong shape."""
        return as_list(self.data.get(key))

    def mapped(self, key: str) -> dict[str, Json]:
        """A top-level object. Empty if it is missing or has the wrong shape."""
        return as_dict(self.data.get(key))

    def _index_nodes(self) -> dict[str, dict[str, Json]]:
        found: dict[str, dict[str, Json]] = {}
        for node in self.listed("nodes"):
            if type(node) is dict:
                name = node.get("id")
                if type(name) is not str or name in found:
                    name = f"{name or node.get('type')}#{len(found) + 1}"
                found[name] = node
        return found

    def _index_edges(self) -> dict[EdgeId, dict[str, Json]]:
        # By identity, which is safe because the earlier graph keeps its edges alive meanwhile.
        known, edges = self._edge_ids, self.listed("edges")
        names = [known.get(id(edge)) or _edge_id(edge) for edge in edges]
        self._edge_ids = dict(zip(map(id, edges), names, strict=True))
        return {name: edge for name, edge in zip(names, edges, strict=True) if name}

    def name_of(self, edge: object) -> EdgeId | None:
        """The id of an entry in this graph's list of edges."""
        return self._edge_ids[id(edge)]

    @cached_property
    def _ends(self) -> tuple[dict[str, list[EdgeId]], dict[str, list[EdgeId]]]:
        """By node: the wires into it, and the wires out of it."""
        incoming, outgoing = defaultdict(list), defaultdict(list)
        for edge in self.edges:
            outgoing[edge[0]].append(edge)
            incoming[edge[2]].append(edge)
        return incoming, outgoing

    def incoming(self, node: str) -> list[EdgeId]:
        return self._ends[0].get(node, [])

    def outgoing(self, node: str) -> list[EdgeId]:
        return self._ends[1].get(node, [])

    def successors(self, node: str) -> list[str]:
        return [edge.target for edge in self.outgoing(node) if edge.target in self.nodes]

    def is_on_loop(self, edge: EdgeId) -> bool:
        return edge.source in reach([edge.target], self.successors)

    def predecessors(self, node: str) -> list[str]:
        return [edge.source for edge in self.incoming(node) if edge.source in self.nodes]

    def kind(self, node: str) -> NodeKind:
        return kind_of(self.nodes[node].get("type"))

    def with_role(self, role: str) -> list[str]:
        return [node for node in self.nodes if self.kind(node).role == role]

    def ports(self, node: str) -> tuple[str, ...]:
        """The ports besides `error` and `limit`."""
        return ports_of(self.nodes[node])

    def shown_ports(self, node: str) -> tuple[str, ...]:
        """The ports on a node's card: its own, and any other that has a wire, even if the node no longer has it."""
        own = self.ports(node)
        others = {edge.port for edge in self.outgoing(node) if edge.port not in own}
        return own + tuple(sorted(others, key=lambda port: (port in SPECIAL_PORTS, port))) if others else own

    def result_key(self, node: str) -> str | None:
        if not self.kind(node).has_result:
            return None
        return output if isinstance(output := self.nodes[node].get("output"), str) and output else node

    def declaration(self, key: str) -> dict[str, Json]:
        """What the state declares of a key, which may be nothing."""
        return as_dict(self.mapped("state").get(key))

    def inputs(self) -> list[str]:
        return [name for name, key in self.mapped("state").items() if isinstance(key, dict) and key.get("input")]

    def outputs(self) -> list[str]:
        """The names of the outputs that its ends give."""
        ends = ((self.nodes[end], self.kind(end).model) for end in self.with_role("end"))
        given = (as_dict(end.get(model.result_setting or "")) for end, model in ends if model)
        return list(dict.fromkeys(name for outputs in given for name in outputs))

    def names(self) -> set[str]:
        """Every name in use for a node or a state key."""
        outputs = (output for node in self.nodes.values() if isinstance(output := node.get("output"), str))
        return {*self.nodes, *self.mapped("state"), *outputs}

    @cached_property
    def annotations(self) -> dict[int, dict[str, Json]]:
        """The notes and frames that have a place, by their position in the file's list."""
        listed = enumerate(self.listed("annotations"))
        return {number: note for number, note in listed if isinstance(note, dict) and is_numbers(note.get("rect"), 4)}

    @cached_property
    def positions(self) -> dict[str, Point]:
        """Where every node is. Those that the file does not place are laid out, without changing the file."""
        stored, (old, old_points) = self.mapped("layout"), self._placed
        points = {}
        for node in self.nodes:
            at: Any = stored.get(node)
            if at is old.get(node) and node in old_points:
                points[node] = old_points[node]
            elif is_numbers(at, 2):
                points[node] = at[0], at[1]
        self._placed = stored, points
        return points if len(points) == len(self.nodes) else layout.complete(self, points)

    def full_layout(self) -> dict[str, Json]:
        """The file's layout with the laid-out positions added, so that an edit leaves every node where it is seen."""
        positions, stored = self.positions, self.mapped("layout")
        placed = self._placed[1]
        if len(placed) == len(positions):
            return stored
        return stored | {node: [round(x), round(y)] for node, (x, y) in positions.items() if node not in placed}
