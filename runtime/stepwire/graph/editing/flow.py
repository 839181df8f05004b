"""Questions about what runs before what, which collapsing and expanding must answer to keep a graph's behaviour.

The graph may be half finished, so these take its index and not a program. Where an answer is in doubt, it is the one
that makes the edit refuse.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from stepwire.errors import GraphError
from stepwire.graph.editing import references
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.joining import needs_of
from stepwire.graph.editing.node_kinds import parsed
from stepwire.graph.joins import skips
from stepwire.graph.plan import Plan, members, reach
from stepwire.graph.registry import type_in
from stepwire.graph.settings import RESERVED, inserting
from stepwire.graph.validation import parse_node
from stepwire.values import Json
from stepwire.values.updates import EditError

_ROOTS = ("start", "catch")


def reads(node: dict[str, Json]) -> set[str]:
    settings = {key: value for key, value in node.items() if key != "output"}
    return {name for text in references.texts_of(settings) for name in references.names_in(*text)}


def readers(graph: GraphIndex, nodes: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node in nodes:
        for key in sorted(reads(graph.nodes[node]).difference(RESERVED)):
            found.setdefault(key, []).append(node)
    return found


def writers(graph: GraphIndex, nodes: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node in nodes:
        valid = parsed(graph.nodes[node])
        keys = valid.writes() if valid else filter(None, [graph.result_key(node)])
        for key in keys:
            found.setdefault(key, []).append(node)
    return found


def require_valid(graph: GraphIndex, nodes: Iterable[str]) -> None:
    for node in nodes:
        try:
            parse_node(graph.nodes[node] | {"id": node})
        except GraphError as error:
            raise EditError(f"Mend '{node}' first. {error.problems[0].message}") from None


def merge_of(graph: GraphIndex, key: str) -> str:
    return str(graph.declaration(key).get("merge", "replace"))


def starts_set(graph: GraphIndex, key: str) -> bool:
    declared = graph.declaration(key)
    return bool(declared.get("input")) or "default" in declared or merge_of(graph, key) != "replace"


def decides(graph: GraphIndex, node: str) -> bool:
    """Whether a node's result is only its port. An aggregator then takes the results that came to that node."""
    valid = parsed(graph.nodes[node]) if node in graph.nodes else None
    return bool(valid and valid.result_is_port())


def gathers(graph: GraphIndex, node: str) -> bool:
    """Whether it matters which nodes lead to this one: it is an aggregator, or a decision on the way to one."""
    ahead = reach([node], lambda one: graph.successors(one) if decides(graph, one) else ())
    models = (type_in(graph.nodes.get(one)) for one in ahead)
    return any(model and model.reads_arrivals for model in models)


def gathered_by(graph: GraphIndex, node: str) -> Collection[str]:
    """The nodes whose results an aggregator may get."""
    return reach(graph.predecessors(node), lambda one: graph.predecessors(one) if decides(graph, one) else ())


def require_one_at_a_time(graph: GraphIndex, entry: str, inner: GraphIndex) -> None:
    """A loop may start a branch in every round. Those meet at a graph's joins, but each has a subgraph's to itself."""
    if all(len(inner.incoming(node)) < 2 for node in inner.nodes):
        return
    node = entry
    while len(wires := graph.incoming(node)) == 1 and not is_in_loop(graph, node):
        node, port, _ = wires[0]
        if node in reach((edge.target for edge in graph.outgoing(node) if edge.port == port), graph.successors):
            raise EditError(f"'{node}' starts '{entry}' in every round of its loop, so the results would change.")


def may_arrive_unwritten(graph: GraphIndex, goal: str, writing: Collection[str]) -> bool:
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
    after_a_writer = reach(upstream.keys() & writing, graph.successors)
    may_be_skipped, may_run_without = _turns_by_outcome(graph)
    if any(map(arrives_without, (may_be_skipped.keys() & upstream) - {goal})):
        return True
    if any(not may_run_without[join].isdisjoint(after_a_writer) for join in may_run_without.keys() & upstream):
        return True
    loop = upstream.keys() & reach([goal], graph.successors)
    ways_in = [node for node in loop if not loop.issuperset(graph.predecessors(node))]
    return len(ways_in) > 1 or _can_avoid_writers(graph, goal, upstream, writing)


def _can_avoid_writers(graph: GraphIndex, goal: str, upstream: Collection[str], writing: Collection[str]) -> bool:
    """Works backwards from the goal, until nothing more is found.

    A node is `clean` if it has a port from which no branch need pass a writer. It `arrives` if one of that port's
    branches also reaches the goal.
    """
    clean, arrives, grew = {goal}, {goal}, True
    while grew:
        size = len(clean) + len(arrives)
        for node in (node for node in upstream if node not in arrives):
            for port in graph.shown_ports(node):
                targets = [e.target for e in graph.outgoing(node) if e.port == port and e.target in upstream]
                if len(targets) > 1 and is_in_loop(graph, node):
                    targets = [target for target in targets if target in _leading_around(graph, goal, node)]
                if (node not in writing or port == "error") and clean.issuperset(targets):
                    clean.add(node)
                    if not arrives.isdisjoint(targets):
                        arrives.add(node)
        grew = len(clean) + len(arrives) > size
    return any(graph.kind(node).role in _ROOTS for node in arrives)


@lru_cache(maxsize=4096)
def is_in_loop(graph: GraphIndex, node: str) -> bool:
    return node in reach(graph.successors(node), graph.successors)


@lru_cache(maxsize=1024)
def _leading_around(graph: GraphIndex, goal: str, fork: str) -> frozenset[str]:
    """Which of a fork's successors lead to the goal in this round, and not only by coming back to the fork."""
    ahead = reach([goal], lambda node: (source for source in graph.predecessors(node) if source != fork))
    return frozenset(ahead.keys() & graph.successors(fork))


def plan_of(graph: GraphIndex) -> Plan:
    """The plan of a graph as far as it is drawn: without wires that have a loose end, or lead into a start or catch."""
    edges = [
        (edge.source, edge.port, edge.target, most if isinstance(most := data.get("max"), int) else None)
        for edge, data in graph.edges.items()
        if edge.source in graph.nodes and edge.target in graph.nodes and graph.kind(edge.target).has_input
    ]
    return Plan(list(graph.nodes), edges, [node for role in _ROOTS for node in graph.with_role(role)])


@lru_cache(maxsize=4)
def _turns_by_outcome(graph: GraphIndex) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """By join, the nodes that can turn away from it: those for which it is skipped, and those that it runs without."""
    try:
        plan = plan_of(graph)
    except GraphError as error:
        raise EditError(str(error)) from None
    skipped_for: dict[str, set[str]] = defaultdict(set)
    runs_without: dict[str, set[str]] = defaultdict(set)
    for number, node in enumerate(plan.ids):
        for port in graph.shown_ports(node):
            for join in (plan.ids[ahead] for ahead in members(plan.way_out(number, port).turns_away)):
                is_skipped = skips(needs_of(graph, join), failed=port == "error")
                (skipped_for if is_skipped else runs_without)[join].add(node)
    return skipped_for, runs_without


def carrier(group: str, key: str, merge: str, was_given: bool) -> dict[str, Json]:
    """The settings of a Set node that does to the outer key what a subgraph did to its own."""
    value = f"{group}.{key}"
    if was_given:  # The subgraph's value then includes what the outer key holds already.
        value += {"append": f"[{key} | length:]", "sum": f" - {key}"}.get(merge, "")
    return {"value": inserting(value)} | ({"write": "extend"} if merge == "append" else {})
