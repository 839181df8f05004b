from PySide6.QtCore import QPointF

from stepwire.graph.editing import edits
from stepwire.graph.editing.index import EdgeId
from support.drawings import drawing, setter
from support.editor import on_wire


def test_a_long_wire_of_a_tangle_is_straight_and_can_be_picked(studio):
    nodes = [{"id": f"n{n}", "type": "set", "value": n} for n in range(320)]
    edges = [{"from": f"n{n}", "to": f"n{n + 160}"} for n in range(160)]
    layout = {f"n{n}": [3000 * (n < 160), 150 * n] for n in range(320)}
    studio.open({"format": 1, "nodes": nodes, "edges": edges, "layout": layout})
    scene = studio.canvas.graph_scene
    on_the_way = (studio.card("n0").output_point("next") * 3 + studio.card("n160").input_point()) / 4
    on_the_way += QPointF(12, 0)
    assert scene.hit(on_the_way, 1).edge == ("n0", "next", "n160")
    studio.call(studio.document.edit, "", lambda graph: edits.remove(graph, [f"n{n}" for n in range(1, 160)]))
    assert scene.hit(on_the_way, 1).edge is None


def test_a_loop_wire_goes_around_the_cards(studio):
    data = drawing()
    data["layout"] |= {"check": [840, 0], "done": [1120, 0], "low": [560, 100]}
    data["nodes"].append(setter("low", 1))
    studio.open(data)
    points = [on_wire(studio, EdgeId("check", "again", "fetch"), share / 50) for share in range(1, 50)]
    assert not [card.id for card in studio.canvas.graph_scene.cards.values() if any(map(card.rect.contains, points))]
