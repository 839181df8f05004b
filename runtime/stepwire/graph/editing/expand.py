"""Putting a subgraph's nodes in its place, so that the graph behaves as it did. It undoes a collapse, and more.

The inner state joins the outer under names that are free there. An input or output that is more than a plain key
becomes a Set node, as does a Start or End whose joining of branches would otherwise be lost.

Terms
-----
opener    A Set node before the inner nodes, for an input or for the Start.
closer    A Set node after them, for the End. It has the subgraph node's id, and gives its outputs.
carrier   A Set node that a collapse put after the subgraph to write a key back. Expanding takes it away.
shared    An inner key that becomes one with an outer key, since it was only a copy of it.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from stepwire.graph.editing import edits, flow, fragments, layout, paths, references, renames
from stepwire.graph.editing.card_size import CARD_WIDTH, COLUMN, card_height
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.nesting import Level, inner_level
from stepwire.graph.file import ONLY_DESCRIPTIVE, Document
from stepwire.graph.node import SPECIAL_PORTS, Node
from stepwire.graph.validation import parse_node
from stepwire.values import Json
from stepwire.values.updates import EditError, as_dict

_PLAIN_KEY = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
_OF_THE_WHOLE = ("for_each", "timeout", "retries", "cache")


def expand(graph: GraphIndex, group: str, folder: Path) -> tuple[Document, dict[str, str]]:
    """The new graph, and the id in it of each of the subgraph's nodes."""
    level = inner_level(Level(graph, folder, None), group)
    if level is None:
        raise EditError(f"The graph of '{group}' cannot be read. The problems list says why.")
    inner = (
        GraphIndex(paths.made_relative(paths.made_absolute(level.graph.data, level.folder), folder))
        if level.file
        else level.graph
    )
    expansion = _Expansion(graph, group, GraphIndex(edits.with_parts(inner, layout=inner.full_layout())))
    return expansion.result(), expansion.ids


def _plain_key(value: object) -> str | None:
    return found[1] if isinstance(value, str) and (found := _PLAIN_KEY.fullmatch(value)) else None


class _Expansion:
    def __init__(self, graph: GraphIndex, group: str, inner: GraphIndex) -> None:
        self._graph, self._group, self._inner, self._node = graph, group, inner, graph.nodes[group]
        self._check_shape()
        (self._start,), (self._end,) = inner.with_role("start"), inner.with_role("end")
        self._steps = [node for node in inner.nodes if node not in (self._start, self._end)]
        input_settings = parse_node(self._node).settings_with(names="input")
        self._given = as_dict(self._node.get(input_settings[0])) if input_settings else {}
        self._outputs: dict[str, Json] = parse_node(inner.nodes[self._end]).graph_outputs()
        self._read, self._written = flow.readers(inner, self._steps), flow.writers(inner, self._steps)
        self._in_loop = flow.is_in_loop(graph, group)
        self._carriers = self._find_carriers()
        self._last = [group, *self._carriers.values()][-1]
        self._rest = [node for node in graph.nodes if node != group and node not in self._carriers.values()]
        self._name_everything()
        self._check_rounds()
        self._check_gathered()

    def _check_shape(self) -> None:
        graph, group, inner = self._graph, self._group, self._inner
        flow.require_valid(graph, [group])
        flow.require_valid(inner, inner.nodes)
        flow.require_one_at_a_time(graph, group, inner)
        if group in graph.successors(group):
            raise EditError(f"'{group}' is wired to itself. Take that wire away first.")
        if obstacle := next(self._obstacles(), None):
            raise EditError(f"'{group}' cannot be expanded without changing what the graph does: {obstacle}.")

    def _obstacles(self) -> Iterator[str]:
        graph, inner = self._graph, self._inner
        yield from (f"its {name} applies to the subgraph as a whole" for name in _OF_THE_WHOLE if name in self._node)
        ports = (edge.port for edge in graph.outgoing(self._group) if edge.port != "next")
        yield from (f"its {port} wire is for the subgraph as a whole" for port in ports)
        for key in inner.mapped("state"):
            if inner.declaration(key).get("scope") == "conversation":
                yield f"its key '{key}' lasts for the conversation, and what is stored would be lost"
        for name, source in inner.mapped("tools").items():
            if graph.mapped("tools").get(name, source) != source:
                yield f"both graphs have tools called '{name}'"
        if (access := inner.data.get("access")) not in (None, graph.data.get("access", access)):
            yield "the two graphs have different access to files and hosts"
        if inner.with_role("catch"):
            yield "its Catch node would catch the whole graph's failures"
        if len(inner.with_role("start")) != 1 or len(inner.with_role("end")) != 1:
            yield "it needs exactly one Start and one End"

    def _find_carriers(self) -> dict[str, str]:
        """The Set nodes that a collapse left to write keys back, by key. The inner nodes take their work over."""
        graph, inner, found, last = self._graph, self._inner, dict[str, str](), self._group
        while graph.result_key(self._group) == self._group and len(after := graph.successors(last)) == 1:
            if self._group in graph.successors(after[0]):
                break
            node, key = graph.nodes[after[0]], graph.result_key(after[0]) or ""
            merge, was_given = flow.merge_of(graph, key), _plain_key(self._given.get(key)) == key
            expected = flow.carrier(self._group, key, merge, was_given)
            starts_alike = was_given or (key not in self._given and "default" not in inner.declaration(key))
            unread = was_given or not any(self._may_read_early(key, node) for node in self._read.get(key, ()))
            alike = starts_alike and unread and merge == flow.merge_of(inner, key) and key in self._written
            only_wires = len(graph.incoming(after[0])) == 1 and graph.shown_ports(after[0]) == ("next",)
            settings = {name: value for name, value in node.items() if name not in ("id", "type", "output")}
            gives_value = (graph.kind(after[0]).model or Node).result_setting == "value"
            is_carrier = gives_value and settings == expected and _plain_key(self._outputs.get(key)) == key
            if key in found or not (is_carrier and alike and only_wires):
                break
            found[key] = last = after[0]
        gathered = any(flow.gathers(graph, node) for node in graph.successors(last))
        same_result = inner.predecessors(self._end) == [last] and inner.result_key(last) == graph.result_key(last)
        return found if same_result or not gathered else {}

    def _may_read_early(self, key: str, node: str) -> bool:
        merged = flow.merge_of(self._inner, key) != "replace"
        return merged or flow.may_arrive_unwritten(self._inner, node, self._written.get(key, ()))

    def _name_everything(self) -> None:
        """Give each inner key (`_keys`) and node (`ids`) its name in the outer graph."""
        graph, inner = self._graph, self._inner
        self._keys = {key: key for key in self._carriers}
        read_outside = flow.readers(graph, [*self._rest, *self._carriers.values()])
        for key, value in self._given.items():
            outer = _plain_key(value) or ""
            unseen = outer not in read_outside and "scope" not in graph.declaration(outer) and not self._in_loop
            adds_unseen = unseen and flow.merge_of(graph, outer) == flow.merge_of(inner, key) != "replace"
            if outer and (key not in self._written or adds_unseen):
                self._keys[key] = outer
        self._shared = set(self._keys)
        outer_names = {*self._rest, self._group, *graph.mapped("state"), *flow.writers(graph, self._rest)}
        taken = outer_names | inner.names() | self._carriers.keys()
        fresh = {}
        for name in dict.fromkeys([*inner.nodes, *inner.mapped("state"), *self._written]):
            fresh[name] = edits.fresh_name(name, taken) if name in outer_names else name
            taken.add(fresh[name])
        self._taken = taken
        self._keys = {key: fresh[key] for key in (*inner.mapped("state"), *self._written)} | self._keys
        self._all_ids = {node: node if node in self._carriers.values() else fresh[node] for node in inner.nodes}
        self._all_ids |= {node: node for node in self._steps if node in self._carriers and node not in self._rest}
        self.ids = {node: self._all_ids[node] for node in self._steps}

    def _check_rounds(self) -> None:
        for key in self._written.keys() - self._shared - self._given.keys() if self._in_loop else ():
            if any(
                self._may_read_early(key, node) for node in flow.readers(self._inner, self._inner.nodes).get(key, ())
            ):
                raise EditError(
                    f"'{self._group}' starts '{key}' afresh in each round of its loop, and its nodes alone would not."
                )
        for key in self._given.keys() - self._shared:
            if flow.merge_of(self._inner, key) != "replace":
                raise EditError(f"'{self._group}' adds to a copy of its input '{key}', and its nodes alone would not.")

    def _check_gathered(self) -> None:
        for target, data in self._inner.nodes.items():
            for source in flow.gathered_by(self._inner, target) if parse_node(data).gives_results_by_node(data) else ():
                if self.ids.get(source, source) != source:
                    raise EditError(f"Both graphs use '{source}', and '{target}' names a result after it. Rename one.")

    def result(self) -> Document:
        graph = self._graph
        ids = {old: new for old, new in self._all_ids.items() if old != new}
        inner = GraphIndex(
            renames.rename_all(self._inner, ids, {old: new for old, new in self._keys.items() if old != new})
        )
        start, end = self._all_ids[self._start], self._all_ids[self._end]
        openers, (closers, rest) = self._openers(inner, start), self._closers(inner, end)
        steps = [inner.nodes[node] for node in self.ids.values()]
        entries = inner.successors(start)
        if not openers and len(graph.incoming(self._group)) > 1:
            needs = {"needs": parse_node(self._node).needs}
            steps = [s | needs if s["id"] in entries and parse_node(s).needs != needs["needs"] else s for s in steps]
        block = [*openers, *steps, *closers]
        nodes = [new for old in graph.nodes for new in (block if old == self._group else rest.get(old, []))]
        edges = self._edges(inner, start, end, [node["id"] for node in openers], bool(closers))
        shared = {self._keys[key] for key in self._shared}
        state = {
            key: {name: value for name, value in inner.declaration(key).items() if name != "input"}
            for key in inner.mapped("state")
            if key not in shared
        }
        places, shift = self._places(inner, start, end, openers, closers)
        extras = {key: inner.data[key] for key in ("tools", "secrets", "annotations") if key in inner.data}
        data = edits.with_parts(graph, nodes=nodes, edges=edges, layout=places)
        if "access" in inner.data:
            data = edits.set_graph_setting(data, "access", inner.data["access"])
        return fragments.merge(
            GraphIndex(data), GraphIndex(extras | {"state": {k: v for k, v in state.items() if v}}), shift
        ).data

    def _openers(self, inner: GraphIndex, start: str) -> list[dict[str, Json]]:
        """The Set nodes that stand in for the inputs and the Start."""
        graph, found = self._graph, list[dict[str, Json]]()
        for key, value in self._given.items():
            if key not in self._shared:
                found.append(
                    {"id": self._fresh(f"set_{key}"), "type": "set", "value": value, "output": self._keys.get(key, key)}
                )
        entries = inner.successors(start)
        joins = len(graph.incoming(self._group)) > 1
        tangled = joins and (len(entries) > 1 or any(len(inner.incoming(entry)) > 1 for entry in entries))
        if (tangled and not found) or any(flow.gathers(inner, e) or inner.kind(e).role for e in entries):
            found.append({"id": self._fresh("begin"), "type": "set", "value": None})
        if found and "needs" in self._node:
            found[0]["needs"] = self._node["needs"]
        return found

    def _fresh(self, wanted: str) -> str:
        self._taken.add(name := edits.fresh_name(wanted, self._taken))
        return name

    def _closers(self, inner: GraphIndex, end: str) -> tuple[list[dict[str, Json]], dict[str, list[dict[str, Json]]]]:
        """The Set node that stands in for the End if one is needed, and the outer nodes as they then are."""
        graph, group = self._graph, self._group
        outputs = parse_node(inner.nodes[end]).graph_outputs()
        own = {self._keys[key] for key in self._written.keys() - self._shared}
        fields = {name: key for name, value in outputs.items() if (key := _plain_key(value)) and key in own}
        lifted = renames.rewritten([graph.nodes[node] for node in self._rest], references.lifting(group, fields))
        still_read = any(group in flow.reads(node) for node in lifted)
        own_key = graph.result_key(group) == group and group not in (
            *graph.mapped("state"),
            *flow.writers(graph, self._rest),
        )
        gathered = not self._carriers and any(flow.gathers(graph, node) for node in graph.successors(group))
        turns_away = any(
            {*inner.ports(node)} - {edge.port for edge in inner.outgoing(node)} for node in self.ids.values()
        )
        limited = any("max" in graph.edges[edge] for edge in graph.outgoing(self._last))
        joins = len(inner.incoming(end)) > 1 and (
            turns_away or limited or (len(graph.successors(self._last)) > 1 and self._in_loop)
        )
        # With no wire to lead on to, an error or a limit that led to the End would fail the run.
        handles = not graph.outgoing(self._last) and any(edge.port in SPECIAL_PORTS for edge in inner.incoming(end))
        if own_key and not (still_read or gathered or joins or handles):
            return [], {name: [node] for name, node in zip(self._rest, lifted, strict=True)}
        kept = {name: self._node[name] for name in (*ONLY_DESCRIPTIVE, "output", "write") if name in self._node}
        closer = {"id": group, "type": "set", "value": outputs, "needs": parse_node(inner.nodes[end]).needs} | kept
        return [closer], {name: [graph.nodes[name]] for name in self._rest}

    def _edges(
        self, inner: GraphIndex, start: str, end: str, openers: list[str], has_closer: bool
    ) -> list[dict[str, Json]]:
        graph, group = self._graph, self._group
        firsts = openers[:1] or inner.successors(start)
        lasts, entering = [], dict[str, list[dict[str, Json]]]()
        edges: list[dict[str, Json]] = [edits.edge_dict(EdgeId(one, "next", other)) for one, other in pairwise(openers)]
        for edge, data in graph.edges.items():
            for first in firsts if edge.target == group else ():
                entering.setdefault(first, []).append(edits.edge_dict(edge._replace(target=first), data))
        for edge, data in inner.edges.items():  # A wire from outside takes the Start's turn at a join.
            source = openers[-1] if edge.source == start and openers else edge.source
            if source == start:
                edges += entering.pop(edge.target, []) if len(inner.incoming(edge.target)) > 1 else []
            elif edge.target != end or has_closer:
                edges.append(
                    edits.edge_dict(EdgeId(source, edge.port, group if edge.target == end else edge.target), data)
                )
            else:
                lasts.append((source, edge.port))
        lasts = [(group, "next")] if has_closer else lasts
        outer: list[dict[str, Json]] = []
        for edge, data in graph.edges.items():
            if edge.source == self._last:
                outer += [edits.edge_dict(EdgeId(source, port, edge.target), data) for source, port in lasts]
            elif edge.target == group:
                outer += [entering[first].pop(0) for first in firsts if entering.get(first)]
            elif edge.source != group and edge.source not in self._carriers.values():
                outer.append(data)
        return [*outer, *edges]

    def _places(
        self, inner: GraphIndex, start: str, end: str, openers: list[dict[str, Json]], closers: list[dict[str, Json]]
    ) -> tuple[dict[str, Json], tuple[float, float]]:
        """The inner layout, from where the subgraph stood. Whatever would be covered moves right with all beyond it."""
        graph, at = self._graph, inner.positions
        x, y = graph.positions[self._group]
        steps = list(self.ids.values())
        dx = x + len(openers) * COLUMN - min((at[node][0] for node in steps), default=at[end][0])
        dy = y - layout.middle_row(inner, inner.successors(start) or [start])
        block = {node["id"]: (x + number * COLUMN, y) for number, node in enumerate(openers)}
        block |= {node: (at[node][0] + dx, at[node][1] + dy) for node in steps}
        block |= {node["id"]: (at[end][0] + dx, at[end][1] + dy) for node in closers}
        right = max(left for left, _ in block.values()) + COLUMN
        beyond = {node: graph.positions[node] for node in self._rest if graph.positions[node][0] > x + CARD_WIDTH / 2}
        push = max([right - graph.positions[node][0] for node in graph.successors(self._last) if node in beyond] + [0])
        for node, (left, top) in beyond.items():
            bottom = top + card_height(graph.shown_ports(node))
            if any(abs(left - bx) < CARD_WIDTH and top - 140 < by < bottom for bx, by in block.values()):
                push = max(push, right - left)
        places = {node: at for node, at in graph.full_layout().items() if node in self._rest}
        places |= {node: edits.point((left + push, top)) for node, (left, top) in beyond.items() if push}
        return places | {node: edits.point(spot) for node, spot in block.items()}, (round(dx), round(dy))
