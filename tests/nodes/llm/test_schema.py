import pytest

from stepwire.errors import GraphError
from stepwire.services.schemas import fitting_value
from support.asking import answers, asking, contents
from support.scripted_server import Refuse, Say

SIZE = {"type": "object", "properties": {"size": {"enum": ["S", "L"]}}, "required": ["size"]}
NAMES = {"type": "array", "items": {"$ref": "#/$defs/name"}, "$defs": {"name": {"type": "string"}}}


def test_a_bad_answer_is_sent_back_a_bounded_number_of_times(bench, serve):
    server = serve('{"size": "XL"}')
    error = bench.error(asking(schema=SIZE))
    assert error["kind"] == "invalid_output" and "$.size" in error["message"]
    assert len(server.requests) == 3 and "'XL' is not one of" in contents(server.requests[1])[-1]
    server.script = ["{}", '{"size": "L"}']
    assert bench.outputs(asking(schema=SIZE, corrections=1)) == {"ask": {"size": "L"}}


def test_a_truncated_value_is_not_repaired(bench, serve):
    serve(Say('["Ann", "Bo', finish="length"))
    assert "cut off" in bench.error(asking(schema=NAMES))["message"]


def test_a_model_with_native_schemas_gets_one_that_its_provider_accepts(bench, serve):
    server = serve('{"size": "S"}', '{"size": "S"}', '{"value": ["Ann"]}')
    bench.outputs(asking(schema=SIZE))
    bench.outputs(asking(schema={**SIZE, "properties": {"size": {"type": "string"}}, "additionalProperties": False}))
    assert bench.outputs(asking(schema=NAMES)) == {"ask": ["Ann"]}
    loose, closed, wrapped = (request["response_format"]["json_schema"] for request in server.requests)
    assert (loose["schema"], loose["strict"], closed["strict"]) == (SIZE, False, True)
    assert fitting_value('{"value": ["Ann"]}', wrapped["schema"])
    assert contents(server.requests[0]) == ["Hi"]


def test_a_server_that_refuses_schemas_is_told_in_the_prompt(bench, serve):
    server = serve(lambda body: Refuse(400, "response_format is unknown") if "response_format" in body else '["A"]')
    result = bench.run(asking(schema=NAMES, model="openai/homemade", system="Be brief"))
    assert result.outputs == {"ask": ["A"]}
    [system] = contents(server.requests[-1], "system")
    assert system.startswith("Be brief") and "JSON Schema" in system
    assert answers(result)[0].notes["sent"] == server.requests[-1]["messages"]


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"$ref": "https://example.com/a.json"}, {"name": "string"}, {"$schema": 4}]
)
def test_a_bad_schema_stops_the_graph_from_starting(bench, schema):
    with pytest.raises(GraphError, match="not a usable JSON Schema"):
        bench.program(asking(schema=schema))


@pytest.mark.parametrize(("bad", "settings"), [("", {}), ("no", {"schema": {"type": "integer"}, "corrections": 0})])
def test_an_unusable_answer_is_neither_cached_nor_replayed(bench, serve, bad, settings):
    server, graph = serve(bad, "7"), asking(cache=60, **settings)
    first = bench.run(graph)
    assert (first.status, bench.resume(first).status) == ("failed", "finished")
    assert (bench.run(graph).status, len(server.requests)) == ("finished", 2)
