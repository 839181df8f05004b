import pytest

import stepwire
from stepwire.graph.program import build_program
from support.graphs import document, finish, required

STATE = {"place": required("integer") | {"alias": "index"}, "paper": {"type": "file", "input": True, "alias": "item"}}
GRAPH = document("start-done", STATE, done=finish(said="paper.name ~ (place + 1)"))


def test_an_input_is_given_by_its_alias_as_by_its_name(project):
    graph, paper = project.graph(GRAPH), project.write("a.txt", "A")
    assert project.command("run", graph, "-i", "index=1", "-i", "item=a.txt").stdout == "a.txt2\n"
    assert "a.txt3" in project.command("batch", graph, project.write("rows.csv", "index,item\n2,a.txt\n")).stdout
    assert stepwire.run(build_program(GRAPH), {"index": 3, "item": paper}).outputs == {"said": "a.txt4"}


def test_an_alias_takes_no_path_past_whoever_starts_the_run(bench, project):
    with pytest.raises(stepwire.UsageError, match="paper"):
        bench.run(GRAPH, {"index": 1, "item": str(project.write("private.txt", "A"))})
