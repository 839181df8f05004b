import json
import random
from copy import deepcopy
from itertools import combinations

import pytest

from stepwire.graph.editing.card_size import CARD_WIDTH, card_height
from stepwire.graph.editing.index import GraphIndex
from support.drawings import drawing, setter, wires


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
