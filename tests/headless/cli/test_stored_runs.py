import stepwire
from support.graphs import document, finish, required

ECHO = document("start-done", {"text": required("string")}, done=finish("text"))


def test_runs_are_deleted_and_pruned(project):
    graph = project.graph(ECHO)
    first, _, last = (stepwire.run(graph, {"text": text}).run for text in "abc")
    project.command("delete", last[:10])
    assert [run["run"] for run in project.lines("runs", "--json")][1:] == [first]
    assert "min" in project.command("prune", "--older-than", "6m", code=2).stderr
    assert "Deleted 2 runs" in project.command("prune", "--older-than", "1w", "--max-size", "1B").stdout
