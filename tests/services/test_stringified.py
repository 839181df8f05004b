import sys

import pytest

from stepwire.services.stringified import unstringified
from support.asking import asking, contents
from support.scripted_server import Say

SERVER = """
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("shop")

    @server.tool()
    def total(prices: list[int]) -> int:
        return sum(prices)

    server.run()
"""
NUMBERS = {"type": "array", "items": {"type": "integer"}}
TREE = {"type": "object", "properties": {"size": {"type": "number"}, "next": {"$ref": "#"}}}


@pytest.mark.parametrize(
    ("value", "schema", "decoded"),
    [
        ('[1, "2"]', NUMBERS, [1, 2]),
        ("[1]", {"anyOf": [NUMBERS, {"type": "null"}]}, [1]),
        ("true", {"type": ["boolean", "null"]}, True),
        ("2", {"enum": [1, 2]}, 2),
        ({"next": '{"size": "1.5"}', "other": "[1]"}, TREE, {"next": {"size": 1.5}, "other": "[1]"}),
        ({"a": "[1]"}, {"additionalProperties": NUMBERS}, {"a": [1]}),
        (["1", "1"], {"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, ["1", 1]),
    ],
)
def test_a_string_is_decoded_where_no_text_fits(value, schema, decoded):
    assert unstringified(value, schema) == decoded


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ("[1]", {}),
        ("[1]", {"anyOf": [NUMBERS, {"type": "string"}]}),
        ("[1,]", NUMBERS),
        ("{}", NUMBERS),
        ("007", {"type": "integer"}),
        ("[1]", {"$ref": "#"}),
    ],
)
def test_any_other_stays(value, schema):
    assert unstringified(value, schema) == value


def test_a_python_tool_gets_what_the_model_meant(bench, serve):
    def total(prices: list[int], note: str = ""):
        return f"{sum(prices)}{note}"

    bench.tools["total"] = total
    calls = [("total", {"prices": "[2, 3]", "note": "[1]"}), ("total", r'"{\"prices\": [7]}"')]
    server = serve(Say(calls=calls), "Done")
    bench.outputs(asking(tools=["total"]))
    assert contents(server.requests[1], "tool") == ["5[1]", "7"]


def test_so_does_an_mcp_tool(shed):
    shed.write(SERVER, "server.py")
    shed.top = {"tools": {"shop": {"mcp": {"command": sys.executable, "args": ["server.py"]}}}}
    assert shed.value("shop.total", prices="[2, 3]") == 5
