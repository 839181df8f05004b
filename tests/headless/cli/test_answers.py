import pytest

from support.graphs import document, finish


@pytest.mark.parametrize(
    "schema, typed, expected",
    [
        ({"type": "string"}, '"paid"', "paid"),
        ({"type": "string"}, "paid", "paid"),
        ({"type": "string"}, "1.50", "1.50"),
        ({"type": "string", "format": "date"}, '"2030-12-31"', "2030-12-31"),
        ({"type": ["string", "null"]}, "null", None),
        ({"properties": {"total": {"type": "number"}}}, "4", {"total": 4}),
        (None, '"paid"', '"paid"'),
    ],
)
def test_a_form_takes_json_that_fits_and_otherwise_the_text(project, schema, typed, expected):
    ask = {"type": "human", "prompt": "Well?"} | ({"schema": schema} if schema else {})
    project.command("run", project.graph(document("start-ask-done", ask=ask, done=finish("ask"))), code=3)
    (done,) = project.lines("resume", "last", "--answer", f"ask={typed}", "--json")
    assert done["outputs"] == {"ask": expected}
