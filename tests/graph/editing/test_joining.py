import pytest

from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.joining import are_alternatives
from support.graphs import branch, document, value


@pytest.mark.parametrize(
    ("wires", "expected"),
    [
        ("start-c c:yes-a-join c:else-b-join", True),
        ("start-c c:yes-a-b-join c:else-join", True),
        ("start-c c:yes-a-join c:yes-b-join", False),
        ("start-a-join start-c c:yes-b-join", False),
    ],
)
def test_only_the_sides_of_one_choice_are_alternatives(wires, expected):
    graph = GraphIndex(document(wires, c=branch(yes="true"), a=value(1), b=value(2), join=value(3)))
    assert are_alternatives(graph, graph.incoming("join")) is expected
