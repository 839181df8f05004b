"""Collapsing and expanding, judged by running the graph before and after."""

import random
from pathlib import Path

import pytest

import stepwire
from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.expand import expand
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import save_document
from stepwire.graph.program import build_program
from stepwire.values.updates import EditError
from support.drawings import drawing, setter, wires
from support.graphs import branch, collect, document, finish, include, value


def outcome(data, path=None, **inputs):
    result = stepwire.run(build_program(data, path), inputs, record=False)
    return result.status, result.outputs


def shape(data):
    graph = GraphIndex(data)
    return graph.nodes, graph.edges, data.get("state")


class Maker:
    """Random graphs of steps, conditions, parallel branches, handled failures and loops, nested in each other."""

    def __init__(self, seed):
        self.random, self.nodes, self.edges = random.Random(seed), [{"id": "start", "type": "start"}], []
        ports, known = self.block(["start"], ["n"], 3, False)
        outputs = {key: f"{{{{ {key} }}}}" for key in self.random.sample(known, min(3, len(known)))}
        outputs |= {key: f"{{{{ {key} }}}}" for key in ("log", "total", "last") if self.random.random() < 0.7}
        self.add({"type": "end", "outputs": outputs}, ports)
        state = {"n": {"type": "integer", "input": True}, "log": {"merge": "append"}, "total": {"merge": "sum"}}
        state["last"] = {"default": 0}
        self.data = {"format": 1, "state": state, "nodes": self.nodes, "edges": wires(*self.edges)}

    def add(self, node, ports):
        name = f"s{len(self.nodes)}"
        self.nodes.append({"id": name} | node)
        self.edges += [f"{port} {name}" for port in ports]
        return name

    def number(self, known):
        terms = [*known, "(log | length)", "total", "last"]
        return f"({self.random.choice(terms)} * 3 + {self.random.choice(known)} + {len(self.nodes)}) % 11"

    def step(self, ports, known, parallel):
        output = self.random.choice([None, None, None, "log", "total", None if parallel else "last"])
        node = {"type": "set", "value": f"{{{{ {self.number(known)} }}}}"} | ({"output": output} if output else {})
        name = self.add(node, ports)
        return [name], known if output else [*known, name]

    def block(self, ports, known, depth, parallel):
        for _ in range(self.random.randint(1, 2)):
            kind = self.random.choice(["step", "step", "if", "fork", "loop", "fail"]) if depth else "step"
            ports, known = self.step(ports, known, parallel)
            if kind == "if":
                case = {"port": "yes", "when": f"{self.number(known)} > 5"}
                name = self.add({"type": "condition", "cases": [case]}, ports)
                ports = [
                    p for port in ("yes", "else") for p in self.block([f"{name}:{port}"], known, depth - 1, parallel)[0]
                ]
            elif kind == "fork":
                branches = [self.step(*self.block(ports, known, depth - 1, True), True) for _ in range(2)]
                ports = [port for ends, _ in branches for port in ends]
                known = list(dict.fromkeys(key for _, keys in branches for key in keys))
                if self.random.random() < 0.5:
                    name = self.add({"type": "aggregator", "mode": self.random.choice(["list", "object"])}, ports)
                    ports = [self.add({"type": "set", "value": f"{{{{ {name} }}}}", "output": "log"}, [name])]
            elif kind == "loop":
                (head,), inside = self.step(ports, known, parallel)
                ports, known = self.block([head], inside, depth - 1, parallel)
                name = self.add(
                    {"type": "condition", "cases": [{"port": "again", "when": f"{self.number(known)} > 3"}]}, ports
                )
                self.edges.append(f"{name}:again {head} 2")
                ports = [f"{name}:else", f"{name}:limit"]
            elif kind == "fail":
                name = self.add({"type": "set", "value": f"{{{{ 1 // ({self.number(known)} % 2) }}}}"}, ports)
                ports = [
                    name,
                    self.add({"type": "set", "value": "{{ error.node }}", "output": "log"}, [f"{name}:error"]),
                ]
        return ports, known


@pytest.mark.parametrize("seed", range(16))
def test_any_collapse_that_is_allowed_behaves_the_same_and_so_does_its_expansion(seed):
    maker = Maker(seed)
    graph, steps = GraphIndex(maker.data), [node["id"] for node in maker.nodes[1:-1]]
    expected = [outcome(maker.data, n=n) for n in range(3)]
    assert {status for status, _ in expected} == {"finished"}
    spans = [(first, last) for first in range(len(steps)) for last in range(first + 1, len(steps) + 1)]
    allowed = 0
    for first, last in [*maker.random.sample(spans, min(len(spans), 120)), (0, len(steps))]:
        try:
            data, group = collapse(graph, steps[first:last])
        except EditError:
            continue
        assert [outcome(data, n=n) for n in range(3)] == expected, steps[first:last]
        expanded, _ = expand(GraphIndex(data), group, Path())
        assert [outcome(expanded, n=n) for n in range(3)] == expected, steps[first:last]
        if (allowed := allowed + 1) == 4:
            break
    assert allowed


def test_a_collapsed_loop_is_one_node_and_expands_to_what_it_was():
    before = drawing()
    data, group = collapse(GraphIndex(before), ["fetch", "fetch2", "check"])
    assert list(GraphIndex(data).nodes) == ["start", group, "done"]
    assert GraphIndex(data).nodes[group]["inputs"] == {"topic": "{{ topic }}"}
    assert GraphIndex(data).nodes["done"]["outputs"] == {"text": "{{ group.fetch2 }}"}
    assert outcome(data, topic="cats") == outcome(before, topic="cats")
    assert shape(expand(GraphIndex(data), group, Path())[0]) == shape(before)


def test_a_shared_list_is_written_back_and_expanding_takes_that_step_away_again():
    before = drawing()
    before["state"]["log"] = {"merge": "append", "default": ["first"]}
    before["nodes"][1] |= {"value": "{{ log | length }}", "output": "log"}
    before["nodes"][2]["value"] = "{{ log }} so far"
    data, group = collapse(GraphIndex(before), ["fetch"])
    assert outcome(data, topic="") == ("finished", {"text": '["first", 1] so far'})
    assert shape(expand(GraphIndex(data), group, Path())[0]) == shape(before)


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [(["start", "fetch"], "Leave 'start' out"), (["check"], "one way out"), (["fetch", "check"], "one way in")],
)
def test_a_collapse_that_would_change_the_graph_says_why(nodes, reason):
    with pytest.raises(EditError, match=reason):
        collapse(GraphIndex(drawing()), nodes)


def test_a_result_that_a_guard_may_hold_back_is_not_made_an_output():
    wiring = "start-order-refund-done start-risk risk:safe-refund risk:else-done"
    nodes = {"order": value(1), "risk": branch(safe="false"), "refund": value(2)}
    with pytest.raises(EditError, match="only on some paths"):
        collapse(GraphIndex(document(wiring, done=finish(x="refund | default(0)"), **nodes)), nodes)


def test_a_key_that_is_rewritten_on_one_path_passes_through_on_the_other():
    nodes = {"text": value("{{ n }}"), "c": branch(big="n > 1"), "cut": value("less", output="text")}
    before = document("start-text-c c:big-cut-done c:else-done", {"n": {"input": True}}, done=finish("text"), **nodes)
    data, group = collapse(GraphIndex(before), ["c", "cut"])
    expanded = expand(GraphIndex(data), group, Path())[0]
    for graph in (data, expanded):
        assert [outcome(graph, n=n)[1] for n in (1, 2)] == [{"text": 1}, {"text": "less"}]
    assert GraphIndex(expanded).nodes == GraphIndex(before).nodes


def test_expanding_never_renames_the_fields_of_an_aggregator():
    inner = document("start-a-all-done", a=value(1), all=collect("object"), done=finish("all"))
    with pytest.raises(EditError, match="Rename one"):
        expand(GraphIndex(document("start-a-sub-done", a=value(2), sub=include(inner))), "sub", Path())


def test_a_subgraph_file_expands_with_clashing_names_and_computed_inputs(tmp_path):
    inner = {
        "format": 1,
        "state": {"topic": {"input": True}, "mark": {"input": True, "default": "!"}},
        "nodes": [
            {"id": "start", "type": "start"},
            setter("fetch", "{{ topic }}{{ mark }}"),
            {"id": "done", "type": "end", "outputs": {"loud": "{{ fetch | upper }}"}},
        ],
        "edges": wires("start fetch", "fetch done"),
    }
    save_document(inner, tmp_path / "inner.json")
    before = drawing()
    before["nodes"][2] = {
        "id": "fetch2",
        "type": "subgraph",
        "graph": "inner.json",
        "inputs": {"topic": "<{{ fetch }}>"},
    }
    before["nodes"][3]["cases"][0]["when"] = "false"
    before["nodes"][4]["outputs"] |= {"own": "{{ fetch }} {{ topic }}"}
    data, ids = expand(GraphIndex(before), "fetch2", tmp_path)
    assert ids == {"fetch": "fetch_2"}
    assert outcome(data, topic="a") == outcome(before, tmp_path / "outer.json", topic="a")
    assert outcome(data, topic="a")[1] == {"text": {"loud": "<ABOUT A>!"}, "own": "About a a"}


def test_a_subgraph_that_runs_for_each_item_is_not_expanded():
    data, group = collapse(GraphIndex(drawing()), ["fetch2"])
    GraphIndex(data).nodes[group]["for_each"] = [1, 2]
    with pytest.raises(EditError, match="for_each"):
        expand(GraphIndex(data), group, Path())


@pytest.mark.parametrize(
    "chains",
    [
        "start-first-test:yes-read-done start-read test:else-done",
        "start-first-read-test:else-done start-read test:yes-first(2)",
        "start-head-read-done head-first-test:yes-head(2)",
    ],
    ids=["its writer turns away", "its writer waits at a loop's head", "its writer leads only to the next round"],
)
def test_a_key_that_a_parallel_branch_may_not_bring_is_not_made_an_input(chains):
    read = value("{{ first | default(0) }}", needs="any")
    before = document(chains, first=value(1), test=branch(yes="false"), read=read, done=finish("read"))
    before["nodes"] += [{"id": "head"} | value(0)] * ("head" in chains)
    assert outcome(before) == ("finished", {"read": 0})
    with pytest.raises(EditError, match="may not be set yet"):
        collapse(GraphIndex(before), ["read"])


def test_an_error_stays_handled_when_a_subgraph_that_leads_nowhere_is_expanded():
    inner = document("start-risky-done risky:error-done", risky=value("{{ 1 // 0 }}"))
    before = document("start-done start-group", group=include(inner))
    assert outcome(expand(GraphIndex(before), "group", Path())[0]) == outcome(before) == ("finished", {})


def test_branches_that_a_loop_starts_in_every_round_are_not_collapsed():
    chains = "start-head-again:yes-head(2) head-side:yes-done side:else-done"
    graph = GraphIndex(document(chains, head=value(0), again=branch(yes="false"), side=branch(yes="true")))
    with pytest.raises(EditError, match="every round"):
        collapse(graph, ["side"])


@pytest.mark.parametrize("nodes", [["a"], ["c"], ["a", "c"], ["c", "b", "all"], ["a", "c", "b", "all"]])
def test_an_aggregator_behind_a_condition_keeps_getting_what_came_to_the_condition(nodes):
    wiring = "start-a-c c:yes-all c:else-b-all all-done"
    steps = {"a": value(7), "c": branch(yes="a > 1"), "b": value(8), "all": collect() | {"mode": "object"}}
    data = document(wiring, **steps, done=finish("all"))
    if nodes in (["a"], ["a", "c", "b", "all"]):
        collapsed, group = collapse(GraphIndex(data), nodes)
        assert outcome(collapsed) == outcome(expand(GraphIndex(collapsed), group, Path())[0]) == outcome(data)
    else:
        with pytest.raises(EditError):
            collapse(GraphIndex(data), nodes)
