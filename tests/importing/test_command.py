import json
import subprocess
import sys
from pathlib import Path

import pytest

import stepwire
from stepwire.errors import GraphError, StorageError, UsageError
from stepwire.graph.editing.index import GraphIndex
from stepwire.importing import mending
from stepwire.importing.command import import_flow
from support.dify_flows import MODEL, Imported

KEY = "sk-" + "a1B2c3D4" * 4


def with_tool_file(flow):
    return flow().code("sign", "import hmac; return {'x': hmac.__name__}", {"x": "string"}).end(x="sign.x")


def test_the_command_prints_its_report(flow, tmp_path):
    path = flow(inputs=["index"]).tool("send", "send_fax").end().write()
    command = [sys.executable, "-m", "stepwire", "import", path, "-o", tmp_path / "new" / "deep", "--json"]
    report = json.loads(subprocess.check_output(command))
    assert report["graph"] == str(tmp_path / "new" / "deep" / "flow.json")
    assert [(gap["node"], gap["needs"]) for gap in report["missing"]] == [("send", "replacement")]
    assert json.loads(Path(report["graph"]).read_text())["state"]["index_value"]["alias"] == "index"


def test_a_second_import_overwrites_nothing(flow):
    first = with_tool_file(flow).imported()
    first.report.graph.write_text("mine")
    second = with_tool_file(flow).imported()
    assert (first.report.graph.read_text(), second.report.graph.name) == ("mine", "flow_2.json")
    assert second.outputs() == {"x": "hmac"}


def test_a_failed_import_leaves_nothing(flow, tmp_path, monkeypatch, keyring):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("stepwire.importing.saving.write_atomically", full)
    with pytest.raises(StorageError, match="No space"):
        flow().code("call", f"return {{'x': '{KEY}'}}", {"x": "string"}).imported()
    assert not list((tmp_path / "out").iterdir()) and not keyring


def test_importing_runs_nothing_and_names_lead_nowhere(flow, tmp_path):
    marker = tmp_path / "ran"
    source = f"open({str(marker)!r}, 'w')\nimport subprocess\ndef main(): return {{}}"
    made = flow().code("x", "", {}, code=source, title="../../evil").imported()
    assert not marker.exists()
    assert made.graph["tools"] == {"evil_tool": {"python": "flow_files/evil_tool.py"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda made: made.nodes.pop(0), "no start node"),
        (lambda made: made.nodes.append(made.nodes[1]), "Two of its nodes"),
        (lambda made: made.edges.append({"source": "b", "target": "a"}), "in a circle"),
        (lambda made: [made.text(f"t{n}", "") for n in range(1000)], "more than 1,000 nodes"),
        (lambda made: [made.loop(f"l{n}", 1) for n in range(9)], "nested more than"),
    ],
)
def test_flows_that_are_refused(flow, tmp_path, change, message):
    change(made := flow().text("a", "").text("b", ""))
    with pytest.raises(UsageError, match=message):
        made.imported()
    assert not (tmp_path / "out").exists()


def test_other_yaml_is_refused(tmp_path):
    (path := tmp_path / "compose.yml").write_text("services: {}")
    with pytest.raises(UsageError, match="not a Dify app"):
        import_flow(path, tmp_path)


def test_unknown_settings_are_reported_and_stay_with_the_graph(flow):
    made = flow(features={"text_to_speech": {"enabled": True}, "telepathy": {"enabled": True}}, mood="calm")
    made = made.llm("ask", ("user", "Hi"), flavour="mint", model=MODEL | {"completion_params": {"top_k": 3}}).imported()
    assert all(name in made.differs for name in ("text to speech", "telepathy", "workflow.mood", "flavour", "top_k"))
    listed = [(problem.node, problem.message) for problem in made.problems() if problem.setting == "todo"]
    assert listed == [(one.node, f"Import: {one.why}") for one in made.report.differs]
    done = mending.mark_done(GraphIndex(made.graph), *listed[-1])
    assert "todo" not in GraphIndex(done).nodes["ask"]


def test_a_placeholder_keeps_its_wires_and_settings_until_it_is_replaced(flow):
    made = flow(inputs=["name"]).tool("send", "send_fax", {"copies": 2}, to="Dr {{#start.name#}}")
    made = made.end(receipt="send.text").imported()
    assert made.nodes["send"]["settings"] == {"copies": 2, "to": "Dr {{ name }}"}
    with pytest.raises(GraphError, match=r"placeholder for the tool send_fax.* fields of its result: text"):
        made.run(name="Who")
    graph = mending.replace_placeholder(GraphIndex(made.graph), "send", "code")
    GraphIndex(graph).nodes["send"]["source"] = "{'text': to}"
    made.report.graph.write_text(json.dumps(graph))
    assert made.outputs(name="Who") == {"receipt": "Dr Who"}
    assert "copies: 2" in GraphIndex(graph).nodes["send"]["notes"]


@pytest.mark.parametrize("kind", mending.REPLACEMENTS)
def test_javascript_can_be_replaced_by_any_kind_of_node(flow, kind):
    made = flow(inputs=["a"]).code("js", "", {}, reads={"a": "start.a"}, code_language="javascript").imported()
    assert made.needs == [("js", "replacement")] and made.nodes["js"]["settings"]["a"] == "{{ a }}"
    made.report.graph.write_text(json.dumps(mending.replace_placeholder(GraphIndex(made.graph), "js", kind)))
    assert stepwire.load(made.report.graph).node("js").type == kind


def test_a_placeholder_that_no_run_comes_to_stops_nothing(flow):
    made = flow().end().add("stray", "hologram", after="").imported()
    assert (made.needs, made.outputs(), made.nodes["stray"]["type"]) == ([], {}, "placeholder")


def test_a_model_keeps_its_name_and_needs_its_key(flow, monkeypatch):
    path = flow().llm("a", ("user", "Hi")).llm("b", ("user", "Hi"), model=MODEL | {"provider": "acme"}).write()
    made = Imported(path, default_model=False)
    assert [made.nodes[name].get("model") for name in "ab"] == ["openai/gpt-4o-mini", None]
    assert made.needs == [("a", "key")] and "from acme" in made.differs
    monkeypatch.setenv("OPENAI_API_KEY", "set")
    assert Imported(path, default_model=False).needs == []
    assert "model" not in Imported(path).nodes["a"]
