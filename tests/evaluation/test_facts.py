import pytest

from support.evaluations import cells_of, echo, evaluated, one_node


@pytest.mark.parametrize(
    ("mocks", "args", "label"), [({}, {"text": "a!"}, "a!"), ({"worker": {"label": "mocked"}}, {}, "mocked")]
)
def test_a_graph_as_a_tool_counts_among_the_tools(project, mocks, args, label):
    project.graph(echo(), "worker.json")
    node = {"type": "tool", "tool": "worker", "args": {"text": "{{ item }}!"}, "for_each": ["a"]}
    graph = one_node(node, top={"tools": {"worker": {"graph": "worker.json"}}})
    cases = [{"text": "a", "call": {"tool": "worker", "args": args, "result": {"label": label}, "error": None}}]
    scores = {"named": {"that": "tools == ['worker']"}, "whole": {"that": "tool_calls == [case.call]"}}
    [cell] = cells_of(evaluated(project, graph, cases, mocks=mocks, scores=scores))
    assert cell.passed, cell.scores
