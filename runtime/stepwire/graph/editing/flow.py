"""Questions about what runs before what, which collapsing and expanding must answer to keep a graph's behaviour."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from stepwire.errors import GraphError
from stepwire.graph.editing import references
from stepwire.graph.editing.index import EditError, Graph, Json
from stepwire.graph.node import Node
from stepwire.graph.plan import reach
from stepwire.graph.settings import RESERVED
from stepwire.graph.validation import parse_node

_ROOTS = ("start", "catch")


def reads(node: Json) -> set[str]:
    settings = {key: value for key, value in node.items() if key != "output"}
    return {name for text in references.texts_of(settings) for name in references.names_in(*text)}


def readers(graph: Graph, nodes: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node in nodes:
        for key in sorted(reads(graph.nodes[node]).difference(RESERVED)):
            found.setdefault(key, []).append(node)
    return found


def writers(graph: Graph, nodes: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node in nodes:
        try:
            keys = list(parse_node(graph.nodes[node]).writes())
        except GraphError:
            keys = [key] if (key := graph.result_key(node)) else []
        for key in keys:
            found.setdefault(key, []).append(node)
    return found


def require_valid(graph: Graph, nodes: Iterable[str]) -> None:
    for node in nodes:
        try:
            parse_node(graph.nodes[node] | {"id": node})
        except GraphError as error:
            raise EditError(f"Mend '{node}' first. {error.problems[0].message}") from None


def declaration(graph: Graph, key: str) -> Json:
    return found if isinstance(found := graph.mapped("state").get(key), dict) else {}


def merge_of(graph: Graph, key: str) -> str:
    return str(declaration(graph, key).get("merge", "replace"))


def starts_set(graph: Graph, key: str) -> bool:
    declared = declaration(graph, key)
    return bool(declared.get("input")) or "default" in declared or merge_of(graph, key) != "replace"


def gathers(graph: Graph, node: str) -> bool:
    """Whether a node's result depends on which nodes lead to it."""
    return graph.nodes.get(node, {}).get("type") == "aggregator"


def require_one_at_a_time(graph: Graph, entry: str, inner: Graph) -> None:
    """A loop may start a branch in every round. Those meet at a graph's joins, but each has a subgraph's to itself."""
    if all(len(inner.incoming(node)) < 2 for node in inner.nodes):
        return
    node = entry
    while len(wires := graph.incoming(node)) == 1 and not is_in_loop(graph, node):
        node, port, _ = wires[0]
        if node in reach((edge.target for edge in graph.outgoing(node) if edge.port == port), graph.successors):
            raise EditError(f"'{node}' starts '{entry}' in every round of its loop, so the results would change.")


def may_arrive_unwritten(graph: Graph, goal: str, writing: Collection[str]) -> bool:
    """Whether some choice of ports reaches the goal with none of these nodes having succeeded on the way.

    A port starts all of its wires, so one writer on a parallel branch is enough. That is, unless its branch ends at
    a skipped join, turns away from a join that runs all the same, or waits at the head of a loop with two ways in.
    """

    def arrives_without(skipped: str | None) -> bool:
        def unwritten_sources(node: str) -> Iterable[str]:
            edges = (edge for edge in graph.incoming(node) if edge.source in graph.nodes and edge.source != skipped)
            return (edge.source for edge in edges if edge.source not in writing or edge.port == "error")

        return any(graph.kind(node).role in _ROOTS for node in reach([goal], unwritten_sources))

    if not arrives_without(None):
        return False  # The usual case, and a short walk: every path passes a writer.
    upstream = reach([goal], graph.predecessors)
    if any(map(arrives_without, (_guarded_joins(graph, skips=True).keys() & upstream) - {goal})):
        return True
    written, absorbing = reach(upstream.keys() & writing, graph.successors), _guarded_joins(graph, skips=False)
    if any(not absorbing[join].isdisjoint(written) for join in absorbing.keys() & upstream):
        return True
    loop = upstream.keys() & reach([goal], graph.successors)
    if sum(not loop.issuperset(graph.predecessors(node)) for node in loop) > 1:
        return True
    clean, arrives, grew = {goal}, {goal}, True
    while grew:
        grew = False
        for node in upstream:
            if node in arrives:
                continue
            for port in graph.shown_ports(node):
                targets = [e.target for e in graph.outgoing(node) if e.port == port and e.target in upstream]
                if len(targets) > 1 and is_in_loop(graph, node):
                    targets = [target for target in targets if target in _leading_around(graph, goal, node)]
                if (node not in writing or port == "error") and clean.issuperset(targets):
                    grew |= node not in clean
                    clean.add(node)
                    if not arrives.isdisjoint(targets):
                        grew = True
                        arrives.add(node)
    return any(graph.kind(node).role in _ROOTS for node in arrives)


@lru_cache(maxsize=4096)
def is_in_loop(graph: Graph, node: str) -> bool:
    return node in reach(graph.successors(node), graph.successors)


@lru_cache(maxsize=1024)
def _leading_around(graph: Graph, goal: str, fork: str) -> frozenset[str]:
    """Which of a fork's successors lead to the goal in this round, and not only by coming back to the fork."""
    ahead = reach([goal], lambda node: (source for source in graph.predecessors(node) if source != fork))
    return frozenset(ahead.keys() & graph.successors(fork))


@lru_cache(maxsize=4)
def _guarded_joins(graph: Graph, *, skips: bool) -> dict[str, set[str]]:
    """By join, the nodes that can turn away from it: such that it is skipped, or such that it runs all the same."""
    return {join: nodes for join in graph.nodes if (nodes := set(_turning_away(graph, join, skips)))}


def _turning_away(graph: Graph, join: str, skips: bool) -> Iterator[str]:
    if len(graph.incoming(join)) < 2:
        return
    needs = graph.nodes[join].get("needs", (graph.kind(join).model or Node).model_fields["needs"].default)
    if needs == ("any" if skips else "all"):
        return
    upstream = reach([join], graph.predecessors)
    for node in upstream.keys() - {join}:
        towards = {edge.port for edge in graph.outgoing(node) if edge.target in upstream}
        away = set(graph.shown_ports(node)) - towards
        if any(needs != "no_failure" or (port == "error") == skips for port in away):
            yield node


def carrier(group: str, key: str, merge: str, was_given: bool) -> Json:
    """The settings of a Set node that does to the outer key what a subgraph did to its own."""
    value = f"{group}.{key}"
    if was_given:  # The subgraph's value then includes what the outer key holds already.
        value += {"append": f"[{key} | length:]", "sum": f" - {key}"}.get(merge, "")
    return {"value": placeholder(value)} | ({"write": "extend"} if merge == "append" else {})


def placeholder(expression: str) -> str:
    return "{{ " + expression + " }}"
