import json
import subprocess
import sys

import pytest

from stepwire.errors import GraphError
from stepwire.graph.checks import check
from stepwire.graph.program import build_program
from stepwire.headless.export import export_graph
from support.asking import asking, contents, llm
from support.bench import boom, say
from support.graphs import LIST, call, document, finish, include, question, required, value
from support.scripted_server import Refuse, Say, use

TOOLS = {"tools": {"work": {"graph": "work.json"}}}
N = {
    "n": required("integer") | {"description": "A whole number."},
    "times": {"type": "integer", "input": True, "default": 2},
}
DOUBLE = document("start-it-done", N, {"description": "Multiplies."}, it=value("{{ n * times }}"), done=finish("it"))


@pytest.fixture
def worker(tmp_path, monkeypatch):
    """Saves the graph of the tool `work`, beside a graph that has no file."""
    monkeypatch.chdir(tmp_path)

    def save(graph, name="work.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(graph))

    save(DOUBLE)
    return save


def boss(**more):
    return asking(top=TOOLS, **{"tools": ["work"]} | more)


def using(*chain, **nodes):
    return document("-".join(["start", *chain, "done"]), N, **nodes, done=finish(chain[-1]))


def tool_node(args, tool="work", top=TOOLS, **more):
    return document("start-use-done", None, top, use=call(tool, args, **more), done=finish("use"))


@pytest.mark.parametrize("args", [{"n": 21}, {"n": "21"}, {"n": 21, "times": None}])
def test_its_inputs_are_the_arguments_and_its_steps_are_nested(bench, serve, worker, args):
    server = serve(use("work", **args), "42")
    result = bench.run(boss())
    offer = server.requests[0]["tools"][0]["function"]
    assert offer["description"] == "Multiplies." and offer["parameters"]["required"] == ["n"]
    assert offer["parameters"]["properties"]["n"] == {"type": "integer", "description": "A whole number."}
    assert contents(server.requests[1], "tool") == ['{"it": 42}']
    trace = bench.trace(result)
    inner = trace.by_id["ask#1/work#1/it#1"]
    assert inner.in_graph and trace.node_of(inner).type == "set" and trace.state(inner)["n"] == 21
    assert trace.node_of(trace.by_id["ask#1/work#1"]).id == "ask"


def test_the_model_is_told_of_bad_arguments_and_of_a_failure(bench, serve, worker):
    worker(using("bad", bad=boom("no stock")))
    server = serve(Say(calls=[("work", {"m": 1}), ("work", {"n": 1})]), "Sorry")
    assert bench.outputs(boss()) == {"ask": "Sorry"}
    unfit, failed = contents(server.requests[1], "tool")
    assert "no input 'm'" in unfit and "no stock" in failed and "may have acted" not in failed


def test_the_model_is_warned_of_a_failure_after_a_side_effect_also_on_resuming(bench, serve, worker):
    worker(using("group", "bad", group=include(using("pay", pay=say("pay")), {"n": 1}), bad=boom()))
    server = serve(use("work", n=1), Refuse(400), "Sorry")
    assert bench.resume(bench.run(boss())).outputs == {"ask": "Sorry"}
    assert server.requests[1]["messages"] == server.requests[2]["messages"]
    assert "do not simply call it again" in contents(server.requests[2], "tool")[0]


def test_a_tool_node_calls_one_by_name_for_each_item_or_by_a_template(bench, worker):
    assert bench.outputs(tool_node({"n": "{{ item }}"}, for_each=[1, 2])) == {"use": [{"it": 2}, {"it": 4}]}
    assert bench.outputs(tool_node({"n": 2}, "{{ 'work' }}", allow=["w*"])) == {"use": {"it": 4}}


def test_it_is_found_from_an_inline_subgraph_and_relative_to_its_own_file(bench, worker):
    inline = tool_node({"n": 2}, top=None)
    assert bench.outputs(document("start-group-done", None, TOOLS, group=include(inline), done=finish("group")))
    worker(tool_node({"n": 3}, top={"tools": {"work": {"graph": "../work.json"}}}), "team/lead.json")
    assert bench.outputs(tool_node({}, "lead", {"tools": {"lead": {"graph": "team/lead.json"}}})) == {
        "use": {"use": {"it": 6}}
    }


def test_its_limits_hold_and_so_do_the_runs(bench, serve, worker):
    serve(use("work", n=1))
    worker(DOUBLE | {"limits": {"steps": 2}})
    error = bench.error(boss())
    assert error["kind"] == "budget" and "'ask/work' reached its limit of 2 steps" in error["message"]
    worker(DOUBLE)
    assert "The run reached" in bench.error(boss() | {"limits": {"steps": 5}})["message"]


def test_a_question_inside_waits_and_nothing_before_it_is_done_twice(bench, serve, worker):
    worker(using("note", "sure", note=say("noted"), sure=question("Sure?", ())))
    server = serve(use("work", n=1), "Done")
    waiting = bench.run(boss(approve=["work"]))
    waiting = bench.resume(waiting, {"ask#1/work#1": "yes"})
    assert bench.resume(waiting, {"ask#1/work#1/sure#1": "very"}).outputs == {"ask": "Done"}
    assert bench.calls == ["noted"] and contents(server.requests[1], "tool") == ['{"sure": "very"}']


def test_a_rerun_reuses_call_by_call_and_can_start_inside(bench, serve, worker):
    worker(using("a", "b", a=say("a"), b=say("b")))
    server = serve(use("work", n=1), "Done")
    first = bench.run(boss())
    worker(using("a", "b", a=say("a"), b=say("c")))
    second = bench.rerun(first, boss(), allow_effects=True)
    assert bench.calls == ["a", "b", "c"] and len(server.requests) == 3
    bench.rerun(second, boss(), allow_effects=True, from_step="ask/work/b")
    assert bench.calls == ["a", "b", "c", "c"]


def test_a_failure_that_the_model_was_told_of_is_not_tried_again_on_resuming(bench, serve, worker):
    worker(using("bad", bad=boom()))
    server = serve(use("work", n=1), use("say", text="next"), Refuse(400), "Sorry")
    failed = bench.run(boss(tools=["work", "say"]))
    bench.broken = False
    assert bench.resume(failed).outputs == {"ask": "Sorry"} and bench.calls == ["boom", "next"]
    assert server.requests[-1]["messages"] == server.requests[-2]["messages"]


def test_a_failure_under_a_tool_node_is_tried_again_on_resuming(bench, worker):
    worker(using("a", "bad", a=say("a"), bad=boom()))
    failed = bench.run(tool_node({"n": 1}))
    assert bench.resume(failed).status == "failed"
    bench.broken = False
    assert bench.resume(failed).outputs == {"use": {"bad": "mended"}} and bench.calls == ["a", "boom", "boom", "boom"]


def test_a_node_inside_can_be_pinned(bench, worker):
    assert bench.outputs(tool_node({"n": 1}), pins={"use/work/it": 7}) == {"use": {"it": 7}}


def test_it_keeps_its_own_conversation(bench, serve, worker):
    state = N | {"seen": LIST | {"scope": "conversation"}}
    worker(document("start-it-done", state, it=value("{{ n }}", output="seen"), done=finish("seen")))
    server = serve(use("work", n=1), use("work", n=2), "Done", use("work", n=3), "Done")
    for _ in range(2):
        bench.run(boss(), conversation="ann")
    assert contents(server.requests[-1], "tool") == ['{"seen": [1, 2, 3]}']


def errors(graph):
    with pytest.raises(GraphError) as caught:
        build_program(graph)
    return str(caught.value)


def test_a_graph_that_includes_itself_or_is_missing_is_refused(worker):
    worker(boss())
    assert "includes itself (work.json → work.json)" in errors(boss())
    assert "The graph of the tool 'work'" in errors(boss() | {"tools": {"work": {"graph": "gone.json"}}})


def test_what_a_graph_cannot_be_given_is_refused(worker):
    assert "A graph is one tool: write 'work'" in errors(boss(tools=["work.*"]))
    assert "cannot have or be a fallback" in errors(tool_node({"n": 1}, fallbacks=["calculator"]))
    assert "must not reach its state" in errors(tool_node({"n": "{{ secrets.KEY }}"}, top=TOOLS | {"secrets": ["KEY"]}))


def test_check_knows_its_arguments_its_outputs_and_its_own_faults(worker):
    graph = tool_node({"m": 1})
    graph["nodes"][-1] |= finish(wrong="use.ti")
    found = " ".join(problem.message for problem in check(graph))
    assert "'n' is missing" in found and "'m'" in found and "use has no such field" in found
    worker(using("it", it=llm("{{ typo }}")))
    [problem] = check(boss())
    assert (problem.inside, problem.node) == (("ask", "work"), "it")


def test_an_export_takes_it_along_with_its_own_tools(worker, tmp_path):
    worker(tool_node({}, "mine.seven", {"tools": {"mine": {"python": "mine.py"}}}), "team/lead.json")
    (tmp_path / "team" / "mine.py").write_text("def seven():\n    return 7\n")
    worker(tool_node({}, "lead", {"tools": {"lead": {"graph": str(tmp_path / "team" / "lead.json")}}}), "main.json")
    export_graph(tmp_path / "main.json", tmp_path / "out")
    (tmp_path / "team").rename(tmp_path / "gone")
    ran = subprocess.run([sys.executable, tmp_path / "out" / "run.py", "--json"], capture_output=True, check=True)
    assert json.loads(ran.stdout)["outputs"] == {"use": {"use": 7}}
