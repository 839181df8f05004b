from stepwire.graph.checks import check
from stepwire.graph.file import save_document
from stepwire.graph.typed_keys import find_typed_keys
from support.graphs import call, document, include, value

KEY = "a1b2c3d4e5f6a7b8c9d0"
FETCH = call("http_get", {"url": f"https://shop.test/orders?api_key={KEY}"})
LEAKY = document("start-fetch-done", top={"access": {"hosts": ["shop.test"]}}, fetch=FETCH)


def test_a_typed_key_is_reported_once_wherever_its_graph_stands(tmp_path):
    save_document(LEAKY, tmp_path / "inner.json")
    graph = document("start-inline-filed-done", inline=include(LEAKY), filed=include("inner.json"))
    problems = check(graph, tmp_path / "outer.json")
    assert [(one.inside, one.node, one.setting) for one in problems] == [
        (("inline",), "fetch", "args"),
        (("filed",), "fetch", "args"),
    ]
    assert KEY not in str(problems)


def test_a_typed_key_is_reported_in_a_graph_that_does_not_load():
    graph = document("start-fetch-a-done", fetch=FETCH, a=value(1, outptu="x"))
    error, warning = check(graph)
    assert error.severity == "error"
    assert warning == find_typed_keys(graph)[0].problem()
