"""The shape of a graph, worked out once: its loops, its joins, and what lies upstream of each join.

Nodes and wires are numbered in file order. Nothing here knows what a node does.

Terms
-----
wire       An edge of the file: from a port of one node to another node.
join       A node with two or more incoming wires.
loop       Nodes that can all reach each other (a strongly connected component), among those that a root reaches.
head       The node at which a loop's rounds begin. It has a wire from outside, so it is always a join. Taking the
           head away and looking again finds the inner loops.
upstream   Of a join: all that a walk backwards from it reaches. The walk stops at, and leaves out, the join itself
           and the head of every loop around it. So a join in a loop looks only at the present round.
ahead      The same relation from the other end: a join is ahead of every node that is upstream of it.

Invariants
----------
- Without the wires back to heads, the reachable nodes have no cycle, and `order` sorts them along the other wires.
- The nodes of a loop stand together in `order`, with its head first.
- A node that no root reaches is in no loop and upstream of nothing.

Example
-------
    start ─ draft ─┬─ facts ─┬─ review ─(else)─ done
              ▲    └─ style ─┘    │
              └───────(again)─────┘

The loop is draft, facts, style and review, and its head is draft. Upstream of review are facts and style. Upstream of
draft are start, facts, style and review. So review turns away from draft when it leaves by `else`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeAlias, TypeVar

from stepwire.errors import GraphError, Problem

DEFAULT_ROUNDS = 25
MAX_LOOP_NESTING = 100
MAX_LOOP_MEMBERS = 150_000
"""Summed over all loops, since finding the loops inside one walks all of it again."""

NodeSet: TypeAlias = int
"""A set of nodes, with a bit for each: node n is in it if `nodes >> n & 1`. Sets meet with `&` and unite with `|`."""
_EVERY_NODE: NodeSet = -1

_Node = TypeVar("_Node")


class Wire(NamedTuple):
    number: int
    """Its place among the file's edges."""
    source: int
    port: str
    target: int
    max: int | None


@dataclass(slots=True)
class Loop:
    head: int
    members: NodeSet
    inner_wires: list[int]
    """The wires back to the heads of loops inside this one, which count afresh in each of its rounds."""


@dataclass(frozen=True, slots=True)
class WayOut:
    """All that follows from leaving a node by one port."""

    port: str
    wires: Sequence[Wire]
    limited: Sequence[tuple[int, int]]
    """Those of its wires that lead back to a head, each with the rounds that it may begin."""
    turns_away: NodeSet
    """The joins that the node is upstream of, and that this port does not lead towards."""


def reach(starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> dict[_Node, None]:
    """The starts and all that they lead to, nearest first."""
    found = dict.fromkeys(starts)
    queue = list(found)
    for node in queue:
        for other in neighbours(node):
            if other not in found:
                found[other] = None
                queue.append(other)
    return found


def members(mask: NodeSet) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def mask_of(nodes: Iterable[int]) -> NodeSet:
    return sum(1 << node for node in set(nodes))


class Plan:
    def __init__(self, ids: Sequence[str], edges: Iterable[tuple[str, str, str, int | None]], roots: Iterable[str]):
        """`edges` are (from, port, to, max) between the given ids; `roots` are the start and the catch."""
        self.ids = list(ids)
        self.number = {name: number for number, name in enumerate(ids)}
        self.wires = [Wire(n, self.number[a], port, self.number[b], most) for n, (a, port, b, most) in enumerate(edges)]
        self.incoming: list[list[Wire]] = [[] for _ in ids]
        self.outgoing: list[dict[str, list[Wire]]] = [{} for _ in ids]
        self.successors: list[list[int]] = [[] for _ in ids]
        for wire in self.wires:
            self.incoming[wire.target].append(wire)
            self.outgoing[wire.source].setdefault(wire.port, []).append(wire)
            self.successors[wire.source].append(wire.target)
        self.is_join = [len(wires) > 1 for wires in self.incoming]
        self.reachable = self.reach([self.number[root] for root in roots])
        self.order: list[int] = []
        """The reachable nodes, each after all that lead to it by other wires than those back to a head."""
        self.loops: dict[int, Loop] = {}
        """By head."""
        self.rounds: dict[int, int] = {}
        """For each wire back to a head, the rounds that it may begin."""
        self.upstream: dict[int, NodeSet] = {}
        """By join."""
        self._behind: list[NodeSet] = [0] * len(self.ids)
        """By node, while arranging: what a walk backwards finds from there on, the node included."""
        self._loop_members = 0
        self._arrange(self.reachable, 0)
        del self._behind
        self._joins_ahead: list[NodeSet] = [0] * len(self.ids)
        self._find_joins_ahead()
        self._ways_out: dict[tuple[int, str], WayOut] = {}

    def reach(self, starts: Iterable[int], within: NodeSet = _EVERY_NODE) -> set[int]:
        """The starts, and what they lead to through the nodes `within`."""
        return set(reach(starts, lambda node: [target for target in self.successors[node] if within >> target & 1]))

    def way_out(self, node: int, port: str) -> WayOut:
        found = self._ways_out.get((node, port))
        if found is None:
            wires = self.outgoing[node].get(port, ())
            limited = [(wire.number, self.rounds[wire.number]) for wire in wires if wire.number in self.rounds]
            away = self._joins_ahead[node] & ~self._joins_at(wire.target for wire in wires)
            found = self._ways_out[node, port] = WayOut(port, wires, limited, away)
        return found

    def _joins_at(self, targets: Iterable[int]) -> NodeSet:
        """The joins among these nodes, and those ahead of them."""
        mask = 0
        for target in targets:
            mask |= self._joins_ahead[target] | (self.is_join[target] << target)
        return mask

    def _find_joins_ahead(self) -> None:
        """One pass backwards settles a graph without loops. Wires back to heads take more passes."""
        changed = True
        while changed:
            changed = False
            for node in reversed(self.order):
                # A node is not upstream of itself, nor a head of the joins in its own loop.
                never = self.loops[node].members if node in self.loops else 1 << node
                ahead = self._joins_at(self.successors[node]) & ~never
                if ahead != self._joins_ahead[node]:
                    self._joins_ahead[node], changed = ahead, bool(self.loops)

    def _components(self, nodes: set[int]) -> list[set[int]]:
        """Strongly connected components, each after those that lead to it."""
        sources = {node: [w.source for w in self.incoming[node] if w.source in nodes] for node in sorted(nodes)}
        try:
            return [{node} for node in TopologicalSorter(sources).static_order()]
        except CycleError:
            import networkx  # A tenth of a second, so only for graphs with loops.

        graph: networkx.DiGraph[int] = networkx.DiGraph()
        graph.add_nodes_from(sources)
        graph.add_edges_from((source, node) for node, found in sources.items() for source in found)
        condensed = networkx.condensation(graph)
        return [condensed.nodes[number]["members"] for number in networkx.topological_sort(condensed)]

    def _behind_wires(self, wires: Iterable[Wire]) -> NodeSet:
        mask = 0
        for wire in wires:
            mask |= self._behind[wire.source]
        return mask

    def _arrange(self, nodes: set[int], depth: int) -> list[int]:
        """Add the nodes to `order`, `loops` and `upstream`. Gives the wires back to the heads of all loops among them.

        While the inside of a loop is arranged, `_behind` is empty for its head, because a walk backwards from within
        stops there. Afterwards it is the whole loop and its sources, for every member: a walk from outside finds all.
        """
        back: list[int] = []
        for component in self._components(nodes):
            node = min(component)
            if len(component) > 1 or node in self.successors[node]:
                back += self._arrange_loop(component, depth)
                continue
            self.order.append(node)
            behind = self._behind_wires(self.incoming[node])
            self._behind[node] = behind | 1 << node
            if self.is_join[node]:
                self.upstream[node] = behind
        return back

    def _arrange_loop(self, component: set[int], depth: int) -> list[int]:
        """As `_arrange`, for one loop. Its head is the first way in that a wire with a `max` returns to, if any is."""
        wires = [wire for node in sorted(component) for wire in self.incoming[node] if wire.source in self.reachable]
        entering = [wire for wire in wires if wire.source not in component]
        limited = {wire.target for wire in wires if wire.max is not None and wire.source in component}
        head = next((wire.target for wire in entering if wire.target in limited), entering[0].target)
        self._loop_members += len(component)
        if depth >= MAX_LOOP_NESTING or self._loop_members > MAX_LOOP_MEMBERS:
            limits = f"{MAX_LOOP_NESTING} deep, and {MAX_LOOP_MEMBERS:,} nodes summed over all loops"
            raise GraphError([Problem("error", self.ids[head], f"Loops are nested past the limit of {limits}.")])
        self.order.append(head)
        inner_wires = self._arrange(component - {head}, depth + 1)
        loop = self.loops[head] = Loop(head, mask_of(component), inner_wires)
        self.upstream[head] = self._behind_wires(self.incoming[head])
        behind = loop.members | self._behind_wires(entering)
        for node in component:
            self._behind[node] = behind
        back = [wire for wire in self.incoming[head] if wire.source in component]
        self.rounds |= {wire.number: DEFAULT_ROUNDS if wire.max is None else wire.max for wire in back}
        return loop.inner_wires + [wire.number for wire in back]
