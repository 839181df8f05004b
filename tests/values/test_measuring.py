import gzip
import itertools
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepwire
from stepwire import values
from stepwire.errors import Failure, UsageError
from stepwire.graph.file import parse_json
from stepwire.journal.archive import import_run
from support.graphs import LIST, call, document, finish, value

TEXTS = st.text('[]{},"\\ é', max_size=6)
VALUES = st.recursive(
    TEXTS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


def failure_of(tmp_path, graph, **tools):
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    return stepwire.run(stepwire.load(tmp_path / "graph.json", tools=tools), record=False).error["message"]


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES, st.sampled_from([None, 1]), st.integers(1, 9))
def test_items_are_counted_in_the_text_as_in_the_value(found, indent, piece):
    text, items = json.dumps([found], indent=indent), values.measured([found])[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(values, "_PIECE", piece)
        values.check_items(text, items)
        with pytest.raises(Failure):
            values.check_items(text, items - 1)


def test_files_of_countless_empty_lists_are_refused_unread(tmp_path):
    data = b"[" + b"[]," * 16_000_000 + b"[]]"
    with pytest.raises(UsageError, match=r"inputs\.json.* 5,000,000 items"):
        parse_json(data, "inputs.json")
    (tmp_path / "run").write_bytes(gzip.compress(data, 1))
    with pytest.raises(UsageError, match="15,000,000 items"):
        import_run(tmp_path / "run")


def test_nesting_stops_at_the_limit():
    most = 80 if sys.platform == "win32" else 100
    assert parse_json("[" * most + "1" + "]" * most, "text")
    with pytest.raises(UsageError, match=f"{most} levels"):
        parse_json("[" * (most + 1) + "]" * (most + 1), "text")


async def endless():
    while True:
        yield 0


@pytest.mark.parametrize(
    "tool",
    [
        lambda: [{"k" * 10**6: 1}] * 10**5,
        lambda: (("x" * 10**6,) * 1000,) * 1000,
        lambda: [10**4000] * 10**6,
        lambda: itertools.repeat(0),
        endless,
    ],
)
def test_a_result_that_is_small_in_memory_and_huge_as_json_fails_its_step(tmp_path, tool):
    assert "limit" in failure_of(tmp_path, document("start-a-done", a=call("make")), make=tool)


@pytest.mark.parametrize("write", [{}, {"write": "extend"}])
def test_a_list_that_doubles_from_step_to_step_fails(tmp_path, monkeypatch, write):
    monkeypatch.setattr(values, "MAX_ITEMS", 10_000)
    graph = document("start-a-a(60)", {"xs": LIST | {"default": [1]}}, a=value("{{ xs }}", output="xs", **write))
    assert "limit of" in failure_of(tmp_path, graph)


@pytest.mark.parametrize("term", [1e308, -1e308, 10**400])
def test_a_sum_cannot_overflow(tmp_path, term):
    steps = {name: value(term, output="total") for name in "ab"}
    graph = document("start-a-done start-b-done", {"total": {"merge": "sum"}}, **steps, done=finish("total"))
    assert "'total' could overflow" in failure_of(tmp_path, graph)


def test_a_tool_file_of_too_much_code_is_refused_and_one_of_long_texts_is_not(tmp_path):
    graph = document("start-a-done", top={"tools": {"t": {"python": "t.py"}}}, a=call("t.a"))
    (tmp_path / "t.py").write_text(f"def a():\n    raise ValueError('ran')\nTEXT = '{'a, ' * 1_000_000}'\n")
    assert "ran" in failure_of(tmp_path, graph)
    (tmp_path / "t.py").write_text("def a(): ...\n" + "x=1\n" * 600_000)
    with pytest.raises(UsageError, match=r"t\.py has more than the limit of 500,000"):
        failure_of(tmp_path, graph)
