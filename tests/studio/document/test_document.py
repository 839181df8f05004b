import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from stepwire.graph.editing import edits, fragments, layout
from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.expand import expand
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.splicing import file_content
from stepwire.graph.file import document_text
from stepwire.graph.program import build_program
from stepwire.values.updates import REMOVE, EditError, same
from stepwire_studio.document import Document
from support.drawings import drawing

pytestmark = pytest.mark.usefixtures("qapp")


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
