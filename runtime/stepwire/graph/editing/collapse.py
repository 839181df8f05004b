"""Collapsing nodes into a subgraph that behaves as they did. Where that cannot be promised, it says why not.

A subgraph has one way in, one way out and a state of its own. So keys that the nodes read become its inputs, and keys
that others read become its outputs.

Terms
-----
entry      A selected node at which a wire enters the selection.
exit       A port of a selected node that leads out of the selection, or nowhere.
lifted     An output that only the selection writes. Its readers are rewritten to read `group.key`.
carried    Any other output. A Set node after the subgraph, its *carrier*, writes it back to the outer key.
gathered   The last selected node's result, where an aggregator follows. Its carrier comes last and takes over that
           node's id, so that the aggregator sees no change.
moved      A declared key that only the selection writes, and whose declaration goes with it into the subgraph.
"""

from collections.abc import Collection
from itertools import pairwise

from jinja2 import nodes as syntax

from stepwire.graph.editing import edits, flow, layout, references, renames
from stepwire.graph.editing.card_size import CARD_HEIGHT, COLUMN
from stepwire.graph.editing.guesses import hands_off
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import FORMAT, Document
from stepwire.graph.plan import reach
from stepwire.graph.settings import inserting
from stepwire.graph.validation import parse_node
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, with_value


def collapse(graph: GraphIndex, nodes: Collection[str]) -> tuple[Document, str]:
    """The new graph, and the id of its subgraph node."""
    cut = _Cut(graph, set(nodes))
    group = edits.fresh_name("group", graph.names())
    return _assemble(cut, _Keys(cut, group), group), group


class _Cut:
    """The wires across the selection's border, checked to amount to one way in and one way out."""

    def __init__(self, graph: GraphIndex, chosen: set[str]) -> None:
        self.graph, self.inside = graph, [node for node in graph.nodes if node in chosen]
        self.chosen = chosen
        if special := [node for node in self.inside if graph.kind(node).role]:
            raise EditError(f"Leave '{special[0]}' out: a subgraph has its own Start and End, and catches for itself.")
        flow.require_valid(graph, self.inside)
        self.entering = [edge for edge in graph.edges if edge.target in chosen and edge.source not in chosen]
        self.leaving = [edge for edge in graph.edges if edge.source in chosen and edge.target not in chosen]
        first = [edge.target for edge in self.entering] or [n for n in self.inside if not graph.incoming(n)]
        self.entries = list(dict.fromkeys(first))
        self.exits = self._find_exits()
        self.targets = list(dict.fromkeys(edge.target for edge in self.leaving))
        self.in_loop = not chosen.isdisjoint(reach(self.targets, graph.successors))
        self._check_handoffs()
        self._check_way_in()
        self._check_way_out()
        self.level = layout.middle_row(graph, self.entries)
        self.inner = GraphIndex(self._inner_graph())
        flow.require_one_at_a_time(graph, self.entries[0], self.inner)

    def _find_exits(self) -> dict[tuple[str, str], set[str]]:
        """The ports that lead out or nowhere, with the outer nodes that each leads to."""
        exits: dict[tuple[str, str], set[str]] = {}
        for edge in self.leaving:
            exits.setdefault((edge.source, edge.port), set()).add(edge.target)
        for node in self.inside:
            wired = {edge.port for edge in self.graph.outgoing(node)}
            exits |= {(node, port): set() for port in self.graph.ports(node) if port not in wired}
        return exits

    def _onward(self, node: str) -> list[str]:
        return [target for target in self.graph.successors(node) if target in self.chosen]

    def _check_handoffs(self) -> None:
        graph = self.graph
        for edge in (edge for edge in (*self.entering, *self.leaving) if hands_off(graph, edge)):
            beyond = reach([edge.target], self._onward if edge.target in self.chosen else graph.successors)
            agents = [node for node in beyond if (model := graph.kind(node).model) and model.has_prompt]
            if agents:
                raise EditError(f"'{edge.source}' hands the conversation to '{agents[0]}'. Select the whole team.")

    def _check_way_in(self) -> None:
        graph, entries = self.graph, self.entries
        sources = {(edge.source, edge.port): edge for edge in self.entering}
        if len(entries) > 1 and (len(sources) > 1 or any("max" in graph.edges[edge] for edge in self.entering)):
            ways = " and ".join(f"from '{edge.source}' to '{edge.target}'" for edge in [*sources.values()][:3])
            raise EditError(f"A subgraph has one way in, but wires enter {ways}. Select from where they part.")
        if stray := self.chosen.difference(reach(entries, self._onward)):
            raise EditError(f"'{min(stray)}' is not wired to the other selected nodes.")
        for entry in entries:
            if flow.gathers(graph, entry) and self.entering:
                what = "passes on" if flow.decides(graph, entry) else "combines"
                raise EditError(f"'{entry}' {what} the results of the nodes before it. Select those as well.")
            if self.in_loop and not self.chosen.isdisjoint(graph.predecessors(entry)) and len(self.entering) > 1:
                raise EditError(f"Only part of the loop at '{entry}' is selected. Select all of it.")

    def _check_way_out(self) -> None:
        graph = self.graph
        if not self.exits:
            raise EditError("Nothing leads out of the selected nodes, so a subgraph of them would never end.")
        (node, port), targets = next(iter(self.exits.items()))
        for (other, other_port), other_targets in self.exits.items():
            if other_port == "error":
                raise EditError(
                    f"The error wire of '{other}' leaves the selection. Leave '{other}' out, or delete that wire and "
                    "draw it from the subgraph's error port afterwards."
                )
            if other_targets != targets:
                raise EditError(
                    f"A subgraph has one way out, but '{node}' ({port}) and '{other}' ({other_port}) lead to different "
                    "places. Select up to where they meet again, or stop before they part."
                )
        for target in self.targets if len(self.exits) > 1 else ():
            places = [number for number, edge in enumerate(graph.incoming(target)) if edge.source in self.chosen]
            other_wires_between = places[-1] - places[0] >= len(places)
            limited = any("max" in graph.edges[edge] for edge in self.leaving)
            if flow.gathers(graph, target) or limited or other_wires_between:
                raise EditError(
                    f"Several of these nodes lead to '{target}', which tells them apart. Select it as well."
                )
        for node in self.inside:
            for port in graph.shown_ports(node):
                wires = [edge.target for edge in graph.outgoing(node) if edge.port == port]
                back = (one in self.chosen and node in reach([one], self._onward) for one in wires)
                if len(wires) > 1 and len(set(back)) > 1:
                    raise EditError(f"'{node}' starts a branch in every round of its loop, and a subgraph ends once.")

    def _inner_graph(self) -> Document:
        graph, at = self.graph, self.graph.positions
        taken = graph.names().difference(graph.with_role("start"), graph.with_role("end"))
        self.start, self.end = edits.fresh_name("start", taken), edits.fresh_name("done", taken)
        edges, ends = [], dict.fromkeys(self.exits, True)
        entries = dict.fromkeys(self.entries, True)
        for edge, data in graph.edges.items():  # In the file's order, which is the order at each join.
            if edge.source in self.chosen and edge.target in self.chosen:
                edges.append(data)
            elif edge.source in self.chosen and ends.pop((edge.source, edge.port), False):
                edges.append(edits.edge_dict(edge._replace(target=self.end)))
            elif edge.source not in self.chosen and entries.pop(edge.target, False):
                edges.append(edits.edge_dict(EdgeId(self.start, "next", edge.target)))
        edges += [edits.edge_dict(EdgeId(self.start, "next", entry)) for entry in entries]
        edges += [edits.edge_dict(EdgeId(node, port, self.end)) for node, port in ends]
        left, top = min(at[node][0] for node in self.inside) - COLUMN, self.level
        places = {node: edits.point((at[node][0] - left, at[node][1] - top)) for node in self.inside}
        last = [max(x for x, _ in places.values()) + COLUMN, places[next(iter(self.exits))[0]][1]]
        nodes = [{"id": self.start, "type": "start"}, *(graph.nodes[node] for node in self.inside)]
        nodes.append({"id": self.end, "type": "end"})
        places = {self.start: [0, 0]} | places | {self.end: last}
        return {"format": FORMAT, "nodes": nodes, "edges": edges, "layout": places}


class _Keys:
    """Which keys go in, which come out, and how."""

    def __init__(self, cut: _Cut, group: str) -> None:
        graph, self._cut = cut.graph, cut
        self._outside = [node for node in graph.nodes if node not in cut.chosen]
        self._read, self._written = flow.readers(graph, cut.inside), flow.writers(graph, cut.inside)
        self._read_outside = flow.readers(graph, self._outside)
        self._written_outside = flow.writers(graph, self._outside)
        self._check_errors()
        self.inputs = [key for key in self._read if self._comes_in(key)]
        self.gathered = self._gathered_key()
        outputs = [key for key in self._written if self._goes_out(key)]
        self.outputs = sorted(outputs, key=lambda key: key == self.gathered)
        self.lifted = [key for key in self.outputs if self._can_be_read_in_place(key)]
        self.carried = {
            key: flow.carrier(group, key, flow.merge_of(graph, key), key in self.inputs)
            for key in self.outputs
            if key not in self.lifted
        }
        shared = {*self.inputs, *self.carried, *self._written_outside}
        self.moved = [key for key in self._written if key in graph.mapped("state") and key not in shared]
        self.moved = [key for key in self.moved if not graph.declaration(key).get("input")]

    def declarations(self) -> dict[str, Json]:
        """The subgraph's `state`."""
        graph, found = self._cut.graph, {}
        for key in dict.fromkeys([*self.inputs, *self._written]):
            declared = graph.declaration(key)
            kept: dict[str, Json] = {name: declared[name] for name in ("type", "merge") if name in declared}
            if "default" in declared and declared["default"] is None:
                kept.pop("type", None)
            if key in self.inputs:
                kept["input"] = True
            if key in self.moved or kept:
                found[key] = declared if key in self.moved else kept
        return found

    def _check_errors(self) -> None:
        cut, graph = self._cut, self._cut.graph
        handled = [edge.target for edge in cut.inner.edges if edge.port == "error"]
        after_failure = reach(handled, cut.inner.successors)
        for node in cut.inside:
            if node not in after_failure and "error" in flow.reads(graph.nodes[node]):
                raise EditError(f"'{node}' reads an error from outside, which a subgraph cannot see. Leave it out.")
            if any(parse_node(graph.nodes[node]).takes_from()):
                raise EditError(f"'{node}' shortens a key of this graph, which a subgraph cannot do. Leave it out.")
        later = reach(cut.targets, lambda node: (e.target for e in graph.outgoing(node) if e.port != "error"))
        for node in later if handled else ():
            if node in self._outside and "error" in flow.reads(graph.nodes[node]):
                raise EditError(f"'{node}' reads an error of the selected nodes. Select it as well.")

    def _comes_in(self, key: str) -> bool:
        cut, graph = self._cut, self._cut.graph
        writing = self._written.get(key, [])
        early = [node for node in self._read[key] if not writing or flow.may_arrive_unwritten(cut.inner, node, writing)]
        if not early and flow.merge_of(graph, key) == "replace":
            return False
        if self._is_set_before(key):
            return True
        if key in self._written_outside or cut.in_loop or graph.declaration(key).get("scope") == "conversation":
            raise EditError(
                f"'{early[0]}' reads '{key}', which may not be set yet, and a subgraph's input must be. "
                f"Give '{key}' a default in the graph's state."
            )
        return False

    def _is_set_before(self, key: str) -> bool:
        graph, before = self._cut.graph, self._written_outside.get(key)
        always_written = before and not flow.may_arrive_unwritten(graph, self._cut.entries[0], before)
        return flow.starts_set(graph, key) or bool(always_written)

    def _gathered_key(self) -> str | None:
        """An aggregator after the subgraph must still get the last node's result, under that node's name."""
        cut, graph = self._cut, self._cut.graph
        gatherer = next((target for target in cut.targets if flow.gathers(graph, target)), None)
        last = next(iter(cut.exits))[0]
        key = graph.result_key(last) if gatherer else None
        if key and (flow.merge_of(graph, key) != "replace" or flow.decides(graph, last)):
            raise EditError(f"'{gatherer}' needs the result of '{last}' itself. Leave '{last}' out, or select both.")
        return key

    def _goes_out(self, key: str) -> bool:
        cut, graph = self._cut, self._cut.graph
        lasts = graph.declaration(key).get("scope") == "conversation" or (cut.in_loop and key in self.inputs)
        if not (key in self._read_outside or lasts or key == self.gathered):
            return False
        if flow.merge_of(graph, key) == "replace" and flow.may_arrive_unwritten(cut.inner, cut.end, self._written[key]):
            unset_by_failure = any(edge.port == "error" for edge in cut.inner.outgoing(key))
            if unset_by_failure or not self._is_set_before(key):
                reader = f"'{self._read_outside[key][0]}'" if key in self._read_outside else "A later step"
                remedy = f"Leave '{key}' out." if unset_by_failure else "Give the key a default in the graph's state."
                raise EditError(f"{reader} reads '{key}', which these nodes write only on some paths. {remedy}")
            if key not in self.inputs:
                self.inputs.append(key)  # On the other paths it comes out as it went in.
        return True

    def _can_be_read_in_place(self, key: str) -> bool:
        graph = self._cut.graph
        plain = graph.declaration(key).keys() <= {"type", "description"}
        if not plain or key in self._written_outside or key in self.inputs or key == self.gathered:
            return False
        for reader in self._read_outside[key]:
            if flow.may_arrive_unwritten(graph, reader, self._written[key]):
                return False
            for text, kind in references.texts_of(graph.nodes[reader]):
                if key in references.names_in(text, kind) and (kind == "key" or _assigns(text, kind, key)):
                    return False
        return True


def _assigns(text: str, kind: str, key: str) -> bool:
    return any(name.name == key and name.ctx != "load" for name in references.tree_of(text, kind).find_all(syntax.Name))


def _assemble(cut: _Cut, keys: _Keys, group: str) -> Document:
    graph, entry = cut.graph, cut.entries[0]
    outputs = {key: inserting(key) for key in keys.outputs}
    inner = edits.set_setting(cut.inner, cut.end, "outputs", outputs or REMOVE)
    inner = edits.with_parts(GraphIndex(inner), state=keys.declarations())
    node: dict[str, Json] = {"id": group, "type": "subgraph"}
    if len(cut.entries) == 1 and (needs := parse_node(graph.nodes[entry]).needs) != "all":
        node["needs"] = needs
    if keys.inputs:
        node["inputs"] = {key: inserting(key) for key in keys.inputs}
    chain: list[dict[str, Json]] = [node | {"graph": inner}]
    taken = graph.names() | {group}
    for key, settings in keys.carried.items():
        name = next(iter(cut.exits))[0] if key == keys.gathered else edits.fresh_name(f"keep_{key}", taken)
        taken.add(name)
        chain.append({"id": name, "type": "set"} | settings | ({"output": key} if name != key else {}))

    lifting = references.renaming({key: f"{group}.{key}" for key in keys.lifted})
    gone = {id(graph.nodes[node]) for node in cut.inside}
    nodes: list[Json] = []
    for old in graph.listed("nodes"):
        if old is graph.nodes[cut.inside[0]]:
            nodes += chain
        elif id(old) not in gone:
            nodes += renames.rewritten([old], lifting)
    names = [link["id"] for link in chain]
    moves = {edge: edge._replace(target=group) for edge in cut.entering}
    moves |= {edge: EdgeId(names[-1], "next", edge.target) for edge in cut.leaving}
    edges: dict[object, dict[str, Json]] = {}
    for edge, data in graph.edges.items():
        if edge in moves:
            edges.setdefault(moves[edge], edits.edge_dict(moves[edge], data))
        elif edge.source not in cut.chosen:
            edges[edge] = data
    links = [edits.edge_dict(EdgeId(one, "next", other)) for one, other in pairwise(names)]
    state = {key: declared for key, declared in graph.mapped("state").items() if key not in keys.moved}
    places = {node: at for node, at in graph.full_layout().items() if node not in cut.chosen}
    data = edits.with_parts(graph, nodes=nodes, edges=[*edges.values(), *links], layout=places, state=state)
    (x, y), right = (graph.positions[entry][0], cut.level), max(graph.positions[node][0] for node in cut.inside)
    for number, name in enumerate(names):
        others = GraphIndex(edits.remove(GraphIndex(data), names[number:]))
        spot = layout.free_spot(others, (min(x + number * COLUMN, right), y), CARD_HEIGHT)
        data = with_value(data, ("layout", name), edits.point(spot))
    return data
