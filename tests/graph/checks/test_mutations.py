import copy
import os
import random
from pathlib import Path

from stepwire.graph.checks import check
from stepwire.graph.checks.available import names_at
from stepwire.graph.file import read_document
from support.graphs import branch, document, required, value

SEEDS = int(os.environ.get("STEPWIRE_TEST_SEEDS", 200))
SAMPLES = sorted(
    path for path in (Path(__file__).parents[3] / "sample_graphs").glob("*/*.json") if path.stem == path.parent.name
)
VALUES = [
    None,
    0,
    -1,
    1.5,
    True,
    "",
    "x",
    [],
    [1, "a"],
    {},
    {"type": ["string"]},
    {"enum": [[1], {}]},
    "string",
    "append",
]
EXPRESSIONS = [
    "K",
    "K % 0 == 1",
    "K in 3",
    "K in [[1], none]",
    "1 < K < 3",
    "K | default",
    "K.a[0].b",
    "-K > -1",
    "K + 1",
]


def places(part):
    for key in list(part) if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
        yield part, key
        yield from places(part[key])


def test_a_damaged_or_rewired_graph_gives_problems_and_never_a_crash():
    documents, flagged = {path: read_document(path) for path in SAMPLES}, 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        graph = copy.deepcopy(documents[path := rng.choice(SAMPLES)])
        ids = [node["id"] for node in graph["nodes"]]
        for _ in range(rng.randint(0, 3)):
            edge = rng.choice(graph["edges"])
            graph["edges"].append(
                {
                    "from": edge["from"],
                    "port": rng.choice([edge.get("port", "next"), "error", "limit"]),
                    "to": rng.choice(ids[1:]),
                }
            )
        for holder, key in list(places(graph["nodes"])):
            if key in ("when", "value", "prompt") and rng.random() < 0.3:
                source = rng.choice(EXPRESSIONS).replace("K", rng.choice([*ids[1:-1], *graph.get("state", ())]))
                holder[key] = source if key == "when" else "{{ " + source + " }}"
        if seed % 2:
            holder, key = rng.choice(list(places(graph)))
            holder[key] = rng.choice(VALUES)
        flagged += bool(check(graph, path))
        names_at(graph, rng.choice(ids))
    assert flagged > SEEDS / 2


def test_a_very_long_expression_is_no_crash():
    for terms in (50, 200, 400, 2000):
        rule = " or ".join(f"n == {number}" for number in range(terms))
        graph = document("start-c c:yes-a-done c:else-done", {"n": required("integer")}, c=branch(yes=rule), a=value(1))
        assert all("deep" in problem.message for problem in check(graph))
