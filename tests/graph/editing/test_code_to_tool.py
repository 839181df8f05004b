import pytest

import stepwire
from stepwire.graph.checks import check
from stepwire.graph.editing.code_to_tool import code_to_tool
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.program import build_program
from stepwire.values.updates import EditError
from support.graphs import document, finish


def coding(source, **more):
    node = {"type": "code", "source": source, "inputs": {"row": {"a": 1, "b": "{{ 2 }}"}}, "memory": 50} | more
    return GraphIndex(document("start-tidy-done", tidy=node, done=finish("tidy")))


@pytest.mark.parametrize(
    ("source", "result"),
    [
        (["# Drop a", "del row['a']", "row  # What is left"], {"b": 2}),
        ("import uuid; é = 'ü'; (len(str(uuid.uuid4())),\n é)", [36, "ü"]),
        ('text = """a\n b"""\nf"""{text}\nc"""', "a\n b\nc"),
        ("from math import *\nn = 1\ndef add():\n\tglobal n, m\n\tn += 1; m = 5\nadd()\nfloor(n + m)", 7),
        ("import asyncio\nawait asyncio.sleep(0, 'slept')", "slept"),
        ("# Nothing yet", None),
    ],
)
def test_the_tool_gives_what_the_code_would(tmp_path, source, result):
    made = code_to_tool(coding(source), "tidy")
    (tmp_path / made.file_name).write_text(made.source, encoding="utf-8")
    assert check(made.graph, tmp_path / "graph.json") == []
    assert stepwire.run(build_program(made.graph, tmp_path / "graph.json")).outputs == {"tidy": result}


def test_comments_and_other_settings_are_kept_and_no_file_is_overwritten():
    made = code_to_tool(coding("# Why\nrow", title="Tidy", cache=60), "tidy", {"tidy_tool.py"})
    assert (made.file_name, made.source) == ("tidy_tool_2.py", "def tidy(row):\n    # Why\n    return row\n")
    kept = {"tool": "tidy_tool_2.tidy", "title": "Tidy", "cache": 60, "idempotent": True}
    assert made.graph["nodes"][1].items() >= kept.items()


@pytest.mark.parametrize(("node", "said"), [("tidy", "Mend 'tidy' first"), ("start", "no code")])
def test_what_cannot_be_a_tool_is_refused(node, said):
    with pytest.raises(EditError, match=said):
        code_to_tool(coding("1 +"), node)
