from types import MappingProxyType

import numpy
import pytest

from support.graphs import call, document, finish, value


@pytest.mark.parametrize("growth", [["{{ v }}"], "{{ [v] }}"])
def test_a_value_that_nests_without_end_is_refused(bench, growth):
    assert (
        "nested"
        in bench.error(document("start-v-v(500) v:limit-done", {"v": {"default": 0}}, v=value(growth)))["message"]
    )


def test_a_tool_may_return_numpy_values_and_rows_but_not_anything(bench):
    results = [[numpy.int64(1), numpy.ones(2), MappingProxyType({"a": 1})], object()]
    bench.tools["give"] = lambda: results.pop(0)
    graph = document("start-t-done", t=call("give"), done=finish("t"))
    assert bench.outputs(graph) == {"t": [1, [1.0, 1.0], {"a": 1}]}
    assert "no JSON form" in bench.error(graph)["message"]


def test_a_value_that_would_fit_in_no_memory_as_text_is_refused_unwritten(bench):
    error = bench.error(document("start-a-done", a=value("{{ ['a' * 10**7] * 100000 }}")))
    assert error["kind"] == "type" and "the limit is 64,000,000" in error["message"]
