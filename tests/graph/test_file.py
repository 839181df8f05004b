import json

import pytest

from stepwire.errors import GraphError
from stepwire.graph.file import document_text, read_document
from stepwire.graph.program import build_program
from support.graphs import document, value


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"", "empty"),
        (b"[]", "not a Stepwire graph"),
        (b'{"format": 1,\n"nodes": [1,]}', "line 2"),
        (b'{"format": 1, "format": 1}', "twice"),
        (b'{"format": 1, "name": NaN}', "NaN"),
        (b'{"format": 1, "name": "\\ud83d"}', "surrogate"),
        pytest.param(b"[" * 100_000, "nested", id="deep"),
        pytest.param(b" " * 32_000_001, "larger than the limit", id="large"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, data, named):
    (tmp_path / "g.json").write_bytes(data)
    with pytest.raises(GraphError) as caught:
        read_document(tmp_path / "g.json")
    assert named in str(caught.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_file_is_read_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "g.json").write_bytes('{"format": 1,\r\n"name": "Grüße aus Köln"}'.encode(encoding))
    assert read_document(tmp_path / "g.json")["name"] == "Grüße aus Köln"


def test_saving_puts_each_line_of_a_text_and_each_position_on_a_line_of_its_own():
    graph = document(
        "start-a", top={"layout": {"start": [0, 0], "a": [1, 2]}}, a=value({"notes": "x\ny"}, notes="p\nq")
    )
    lines = [line.strip() for line in document_text(graph).splitlines()]
    assert {'"p",', '"q"', '"a": [1, 2]', '"value": {"notes": "x\\ny"},'} <= set(lines)
    assert build_program(json.loads(document_text(graph))).node("a").notes == "p\nq"
