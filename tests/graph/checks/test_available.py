from stepwire.graph.checks.available import names_at
from support.graphs import document, required, value

TEXT = {"text": required("string")}
DECISION = {
    "type": "llm",
    "prompt": "Decide",
    "schema": {"type": "object", "properties": {"action": {"type": "string", "enum": ["tool", "answer"]}}},
}


def test_completion_offers_what_comes_before_with_its_fields():
    graph = document(
        "start-d-broken-here-later d:error-rescue",
        TEXT | {"unset": {}},
        d=DECISION,
        broken={"type": "set"},
        here=value(1, for_each=[1]),
        later=value(1),
        rescue=value(1),
    )
    assert [name.text for name in names_at(graph, "here")] == ["item", "index", "d", "d.action", "text"]
    assert "error.message" in [name.text for name in names_at(graph, "rescue")]
    assert names_at({"nodes": 3, "edges": [None, {"from": []}], "state": []}, "x") == []
