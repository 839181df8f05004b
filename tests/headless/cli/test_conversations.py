import subprocess
import sys

import stepwire
from support.graphs import LIST, document, finish, required, value

STATE = {"text": required("string"), "said": LIST | {"scope": "conversation"}}
DIARY = document("start-a-done", STATE, a=value("{{ text }}", output="said"), done=finish("said"))


def say(graph, text, conversation="ann"):
    return stepwire.run(graph, {"text": text}, conversation=conversation).outputs["said"]


def test_a_conversation_is_deleted_with_its_runs_and_others_stay(project):
    graph = project.graph(DIARY)
    say(graph, "a"), say(graph, "b", "bob")
    assert "Did you mean 'ann'" in project.command("delete", "--conversation", "anne", code=2).stderr
    assert "either runs" in project.command("delete", "last", "--conversation", "ann", code=2).stderr
    assert "1 run, 1 key" in project.command("delete", "--conversation", "ann").stdout
    assert [(one["id"], one["runs"]) for one in project.lines("conversations", graph, "--json")] == [("bob", 1)]
    assert (say(graph, "c"), say(graph, "d", "bob")) == (["c"], ["b", "d"])


def test_a_name_that_several_graphs_use_needs_a_graph(project):
    graphs = [project.graph(DIARY | {"name": name}, f"{name}.json") for name in ("one", "two", "three", "four")]
    for graph in graphs:
        say(graph, "a")
    assert "--all-graphs" in project.command("delete", "--conversation", "ann", code=2).stderr
    project.command("delete", "--conversation", "ann", "--graph", "one.json")
    ids = {one["graph"]: one["graph_id"] for one in project.lines("conversations", "--json")}
    graphs[1].unlink()
    project.command("delete", "--conversation", "ann", "--graph", ids["two"])
    assert {one["graph"] for one in project.lines("conversations", "--json")} == {"three", "four"}
    project.command("delete", "--conversation", "ann", "--all-graphs")
    assert project.lines("conversations", "--json") == []


def test_an_exported_folder_deletes_only_its_own_graphs_conversation(project):
    graph, other = project.graph(DIARY), project.graph(DIARY | {"name": "other"}, "other.json")
    project.command("export", graph, "out")
    say(other, "kept")

    def exported(*words):
        return subprocess.check_output([sys.executable, project.folder / "out/run.py", *words], encoding="utf-8")

    exported("-i", "text=a", "--conversation", "ann")
    assert len(exported("conversations").splitlines()) == 1
    exported("delete", "--conversation", "ann")
    assert exported("-i", "text=b", "--conversation", "ann") == '["b"]\n' and say(other, "c") == ["kept", "c"]
