import difflib
import json
import random
from contextlib import suppress
from copy import deepcopy
from itertools import combinations
from pathlib import Path

import pytest

from stepwire.graph.editing import edits, fragments, layout, wiring
from stepwire.graph.editing.card_size import CARD_WIDTH, card_height
from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.expand import expand
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.splicing import file_content
from stepwire.graph.file import document_text
from stepwire.graph.program import build_program
from stepwire.values.updates import REMOVE, EditError, same
from stepwire_studio.document import Document
from support.drawings import drawing, setter, wires

pytestmark = pytest.mark.usefixtures("qapp")


def changed_lines(before, after):
    lines = difflib.ndiff(document_text(before).splitlines(), document_text(after).splitlines())
    return [line.strip() for line in lines if line[0] in "+-"]


def renamed(value, old="fetch", new="got"):
    data = drawing()
    data["nodes"][2]["value"] = value
    document = Document(data)
    document.rename_node(old, new)
    return document.graph.nodes["fetch2"]["value"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("fetch {{ fetch }} {{ fetch2 }} {{ prefetch }}", "fetch {{ got }} {{ fetch2 }} {{ prefetch }}"),
        ("{{ topic.fetch }} {{ 'fetch' ~ fetch.fetch }}", "{{ topic.fetch }} {{ 'fetch' ~ got.fetch }}"),
        ("{{ dict(fetch=fetch) }} {{ {'fetch': fetch} }}", "{{ dict(fetch=got) }} {{ {'fetch': got} }}"),
        ("{# fetch #}{% raw %}{{ fetch }}{% endraw %}{{fetch}}", "{# fetch #}{% raw %}{{ fetch }}{% endraw %}{{got}}"),
        ("{% for fetch in topic %}{{ fetch }}{% endfor %}", "{% for fetch in topic %}{{ fetch }}{% endfor %}"),
        (
            "a\r\n  {%- if fetch -%}\r\n{{- fetch | trim }}{% endif %}",
            "a\r\n  {%- if got -%}\r\n{{- got | trim }}{% endif %}",
        ),
        (
            "{{ error.node in ['fetch', 'b'] }} {{ topic == 'fetch' }}",
            "{{ error.node in ['got', 'b'] }} {{ topic == 'fetch' }}",
        ),
        ({"fetch": ["{{ fetch }}", 1, None]}, {"fetch": ["{{ got }}", 1, None]}),
        ("{{ fetch", "{{ fetch"),
    ],
)
def test_renaming_rewrites_true_references_only(before, after):
    assert renamed(before) == after


def test_renaming_takes_wires_layout_and_conditions_along_and_tells_listeners():
    document, heard = Document(drawing()), []
    document.renamed.connect(lambda *names: heard.append(names))
    document.rename_node("fetch2", "摘要")
    assert "fetch2" not in document_text(document.data)
    assert document.graph.nodes["check"]["cases"][0]["when"] == "摘要 | length < 3"
    assert list(document.data["layout"]) == ["start", "fetch", "摘要", "check", "done"]
    build_program(document.data)
    document.undo_stack.undo()
    assert heard == [("fetch2", "摘要"), ("摘要", "fetch2")]


def test_renaming_follows_a_block_across_the_lines_of_a_prompt_and_a_node_named_like_a_tag():
    data = drawing()
    prompt = ["{% set x = set %}{% if x %}", "{{ set }}", "{% endif %}"]
    data["nodes"] += [setter("set", 1), {"id": "ask", "type": "llm", "prompt": prompt, "notes": "{{ set }}"}]
    document = Document(data)
    document.rename_node("set", "one")
    assert document.graph.nodes["ask"]["prompt"] == ["{% set x = one %}{% if x %}", "{{ one }}", "{% endif %}"]
    assert document.graph.nodes["ask"]["notes"] == "{{ set }}"


def test_renaming_follows_the_field_that_an_aggregator_names_after_the_node():
    data = drawing()
    data["nodes"] += [
        {"id": "all", "type": "aggregator", "mode": "object"},
        setter("use", "{{ all.fetch }}{{ all['fetch'] }}{{ all.get('fetch', 'fetch') if 'fetch' in all }}"),
    ]
    document = Document(data)
    document.rename_node("fetch", "got")
    assert (
        document.graph.nodes["use"]["value"]
        == "{{ all.got }}{{ all['got'] }}{{ all.get('got', 'fetch') if 'got' in all }}"
    )


def test_a_renamed_node_goes_on_writing_a_declared_key():
    data = drawing()
    data["state"]["fetch"] = {"type": "string"}
    document = Document(data)
    document.rename_node("fetch", "got")
    assert document.graph.result_key("got") == "fetch"
    assert document.graph.nodes["fetch2"]["value"] == "fetch it: {{ fetch }}"


@pytest.mark.parametrize("name", ["fetch2", "topic", "error", "two words", "", "not", "line"])
def test_a_rename_that_would_change_a_meaning_is_refused(name):
    with pytest.raises(EditError):
        renamed("{% for line in topic %}{{ fetch }}{% endfor %}", new=name)


def test_renaming_a_key_reaches_its_declaration_writers_readers_and_the_subgraph_node_around_it():
    data, group = collapse(GraphIndex(drawing()), ["fetch"])
    document = Document(data)
    document.enter([group])
    document.rename_key("topic", "subject")
    assert document.graph.nodes["fetch"]["value"] == "About {{ subject }}"
    assert document.node_at(group)["inputs"] == {"subject": "{{ topic }}"}
    assert document.undo_stack.count() == 1
    build_program(document.data)


def test_renaming_a_port_keeps_its_wires_and_comparisons_with_it():
    data = drawing()
    data["nodes"][3]["output"] = "verdict"
    data["nodes"][4]["outputs"]["again"] = "{{ verdict == 'again' }} again"
    document = Document(data)
    for old, new in (("again", "r"), ("r", "re"), ("re", "it's")):
        document.rename_port("check", old, new, merge=True)
    assert document.graph.edges[EdgeId("check", "it's", "fetch")]["max"] == 3
    assert document.graph.nodes["done"]["outputs"]["again"] == "{{ verdict == 'it\\'s' }} again"
    assert document.undo_stack.count() == 1
    build_program(document.data)


def test_pasted_nodes_get_fresh_ids_and_refer_to_each_other():
    graph = GraphIndex(drawing())
    pasted = fragments.paste(graph, fragments.extract(graph, {"start", "fetch", "fetch2"}), (0, 500))
    after = GraphIndex(pasted.data)
    assert pasted.nodes == ["fetch_2", "fetch2_2"]
    assert after.nodes["fetch2_2"]["value"] == "fetch it: {{ fetch_2 }}"
    assert after.nodes["fetch_2"]["value"] == "About {{ topic }}"
    assert after.edges.keys() - graph.edges.keys() == {("fetch_2", "next", "fetch2_2")}
    assert all(after.nodes[node] is graph.nodes[node] for node in graph.nodes)


def test_a_paste_brings_the_declarations_that_its_nodes_need():
    data = drawing() | {"tools": {"shop": {"python": "shop.py"}, "other": {"python": "x.py"}}, "secrets": ["KEY", "X"]}
    data["nodes"].append({"id": "buy", "type": "tool", "tool": "shop.buy", "args": {"key": "{{ secrets.KEY }}"}})
    after = fragments.paste(
        GraphIndex(edits.new_graph()), fragments.extract(GraphIndex(data), {"fetch", "buy"}), (0, 0)
    ).data
    assert (list(after["state"]), list(after["tools"]), after["secrets"]) == (["topic"], ["shop"], ["KEY"])


def test_moving_a_node_changes_one_line():
    before = drawing()
    after = edits.move(GraphIndex(before), {"fetch": (300, 40)})
    assert changed_lines(before, after) == ['-     "fetch": [280, 0],', '+     "fetch": [300, 40],']


def test_editing_a_line_of_a_long_prompt_changes_that_line():
    before, lines = drawing(), [f"Rule {number}." for number in range(40)]
    before["nodes"].append({"id": "ask", "type": "llm", "prompt": lines})
    after = edits.set_setting(GraphIndex(before), "ask", "prompt", "\n".join(lines).replace("Rule 20.", "Rule twenty."))
    assert changed_lines(before, after) == ['-         "Rule 20.",', '+         "Rule twenty.",']


def test_typing_is_one_step_until_the_field_is_left_and_a_no_op_is_none():
    document = Document(drawing())
    for text in ("a", "ab", "abc"):
        document.set_setting("fetch", "value", text, merge=True)
    document.end_merge()
    document.set_setting("fetch", "value", 1, merge=True)
    document.set_setting("fetch", "value", 1)
    document.set_setting("fetch", "title", REMOVE)
    document.set_setting("fetch", "value", True)
    assert document.undo_stack.count() == 3


def test_a_gesture_that_is_refused_halfway_leaves_nothing_behind():
    document = Document(before := drawing())
    with pytest.raises(EditError, match="Nothing leads into Start"), document.gesture("Add"):
        document.add_edge(EdgeId(document.add_node("set", (0, 0)), "next", "start"))
    assert document.data is before
    assert not document.undo_stack.count()


def random_edit(document, chance):
    graph = document.graph
    node, other = (chance.choice([*graph.nodes, "gone"]) for _ in range(2))
    some = chance.sample(list(graph.nodes), min(len(graph.nodes), chance.randint(1, 3)))
    edge = chance.choice([*graph.edges, EdgeId("gone", "next", "gone")])
    choices = [
        lambda: document.add_node(chance.choice(["llm", "set", "condition", "end", "human", "subgraph"]), (5, 9)),
        lambda: document.add_edge(EdgeId(node, chance.choice(["next", "else", "error"]), other)),
        lambda: document.remove(some[:1], [edge]),
        lambda: document.rename_node(node, chance.choice(["a", "b", "名", "fetch"])),
        lambda: document.rename_key("topic", chance.choice(["a", "subject"])),
        lambda: document.rename_port(node, "again", "more"),
        lambda: document.set_setting(node, chance.choice(["title", "value", "notes"]), chance.choice(["x\ny", REMOVE])),
        lambda: document.set_graph_setting(chance.choice(["name", ("limits", "steps")]), chance.choice([5, REMOVE])),
        lambda: document.set_edge_setting(edge, "max", 2),
        lambda: document.order_inputs(node, graph.incoming(node)[::-1]),
        lambda: document.edit("", lambda g: edits.shift(g, some, g.annotations, (20, -20))),
        lambda: document.edit("", lambda g: edits.move(g, layout.arrange(g, list(g.nodes)))),
        lambda: document.edit("", lambda g: edits.move_edge(g, edge, edge._replace(target=other))),
        lambda: document.edit("", lambda g: edits.annotate(g, {0: {"text": other, "rect": [0, 0, 99, 99]}})),
        lambda: document.edit("", lambda g: fragments.paste(g, fragments.extract(g, some), (0, 0)).data),
        lambda: some and document.edit("", lambda g: collapse(g, some)[0]),
        lambda: document.edit("", lambda g: expand(g, node, Path())[0]),
        lambda: document.enter(chance.choice([(), (*document.scope, node)])),
    ]
    with suppress(EditError):
        chance.choice(choices)()


@pytest.mark.parametrize("indent", [None, 0, 4])
def test_random_edits_are_written_whole_into_a_file_of_any_form(indent):
    chance, document = random.Random(indent or 1), Document(data := drawing())
    content = json.dumps(data, indent=indent).encode()
    for _ in range(120):
        random_edit(document, chance)
        written = file_content(document.data, data, content)
        assert same(json.loads(written), json.loads(document_text(document.data)))
        if chance.random() < 0.2:
            document, content = Document(data := json.loads(written)), written


@pytest.mark.parametrize("seed", range(6))
def test_each_random_edit_is_one_step_whose_undo_restores_the_file_byte_for_byte(seed, studio):
    chance, data = random.Random(seed), drawing()
    if seed % 2:
        del data["layout"]
    studio.open(data)
    document, scene = studio.document, studio.canvas.graph_scene
    texts = [document_text(document.data)]

    def canvas_matches():
        graph = document.graph
        assert {node: (card.left, card.top) for node, card in scene.cards.items()} == graph.positions
        assert {node: tuple(card.offsets) for node, card in scene.cards.items()} == {
            n: graph.shown_ports(n) for n in graph.nodes
        }
        assert scene.wires.keys() == graph.edges.keys()
        afresh = GraphIndex(graph.data)
        assert all(
            graph.incoming(n) + graph.outgoing(n) == afresh.incoming(n) + afresh.outgoing(n) for n in graph.nodes
        )
        assert sorted(item.data(0) for item in scene.items()) == sorted(graph.nodes)

    def edit_and_undo():
        for _ in range(70):
            random_edit(document, chance)
            canvas_matches()
            if document.undo_stack.count() == len(texts):
                texts.append(document_text(document.data))
            assert document_text(document.data) == texts[-1]
        assert len(texts) > 15
        for index in [*range(len(texts) - 2, -1, -1), *range(1, len(texts))]:
            document.undo_stack.setIndex(index)
            assert document_text(document.data) == texts[index]
            canvas_matches()

    studio.call(edit_and_undo)


def test_a_new_node_refers_to_what_it_was_wired_from():
    document = Document(edits.new_graph())
    previous = "start"
    for node_type in ("llm", "human", "end"):
        node = document.add_node(node_type, (0, 0))
        document.add_edge(EdgeId(previous, document.graph.ports(previous)[0], node))
        previous = node
    nodes = document.graph.nodes
    assert (nodes["llm"]["prompt"], nodes["end"]["outputs"]) == ("{{ question }}", {"result": "{{ llm }}"})
    assert list(build_program(document.data).inputs) == ["question"]


def test_a_node_put_into_a_loop_wire_leaves_the_limit_on_the_way_back():
    graph = GraphIndex(edits.add_node(GraphIndex(drawing()), "wait", "set", (0, 400), {}))
    after = wiring.insert(graph, "wait", EdgeId("check", "again", "fetch"))
    assert GraphIndex(after).edges[EdgeId("wait", "next", "fetch")]["max"] == 3
    build_program(after)


@pytest.mark.parametrize("seed", range(8))
def test_layout_overlaps_nothing_whatever_the_loops(seed):
    chance, names = random.Random(seed), [f"n{number}" for number in range(40)]
    edges = wires(*(f"{chance.choice(names)}:{chance.choice('abc')} {chance.choice(names)}" for _ in range(seed * 9)))
    graph = GraphIndex({"nodes": [setter(name, 1) for name in names], "edges": edges})
    for (one, (x1, y1)), (other, (x2, y2)) in combinations(sorted(graph.positions.items(), key=lambda i: i[1][1]), 2):
        assert abs(x1 - x2) > CARD_WIDTH or y2 > y1 + card_height(graph.shown_ports(one)), (one, other)


def test_layout_follows_the_flow_and_the_order_of_ports_and_leaves_the_file_alone():
    data = drawing()
    del data["layout"]
    data["nodes"].append(setter("early", 1))
    data["edges"] += wires("check:again early")
    before, at = deepcopy(data), GraphIndex(data).positions
    assert sorted(at, key=at.get) == ["start", "fetch", "fetch2", "check", "early", "done"]
    assert json.dumps(data) == json.dumps(before)
