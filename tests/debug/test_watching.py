"""The protocol, the child process, and what a watcher makes of a run."""

import asyncio
import gc
import json
import re
import subprocess
import sys
import weakref
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from stepwire.debug.child import Child
from stepwire.debug.forks import alone, fork_with
from stepwire.debug.origins import about_to_use, state_at, writer_of
from stepwire.debug.run_mirror import WatchedRun
from stepwire.debug.session import Session
from stepwire.debug.timeline import Moment
from stepwire.engine.spec import RunSpec
from stepwire.errors import GraphError, UsageError
from support.bench import say
from support.graphs import LIST, NUMBER, branch, call, collect, document, finish, include, value

BUSY = document(
    "start-add-slow-all add-each-all add-sub-all all-more more:yes-add more:else-done",
    {"n": NUMBER, "seen": LIST},
    add=value("{{ n + 1 }}", output="n"),
    slow=say("slow", 0.002),
    each=say("{{ item }}", for_each=["p{{ n }}", "q{{ n }}"], output="seen", write="extend"),
    sub=include(document("start-x-done start-y-done", x=say("x"), y=say("y", 0.001))),
    all=collect(),
    more=branch(yes="n < 3"),
    done=finish("seen"),
)


def ask(session, **request):
    return asyncio.run(session.handle(request))


def watched(result):
    return WatchedRun.unpacked(json.loads(json.dumps(ask(Session(), do="read", run=result.run)["value"])))


def test_every_moment_is_pictured_as_a_count_from_the_start_would(bench):
    run = watched(bench.run(BUSY))
    timeline, top = run.timeline, run.timeline.top
    for moment in (Moment(step, after) for step in run.trace.steps for after in (False, True)):
        tick, picture = timeline.tick_of(moment), timeline.picture("", moment)
        begun = [step for step in top if timeline.began[step.position] <= tick]
        assert {name: node.visits for name, node in picture.nodes.items() if node.visits} == Counter(
            s.node for s in begun
        )
        left = Counter((step.node, step.port) for step in begun if step.port and timeline.ended[step.position] <= tick)
        assert {wire[:2]: times for wire, times in picture.wires.items()} == left
    for lane in timeline.lanes:
        assert all(timeline.last_column[one] < timeline.first_column[other] for one, other in pairwise(lane))
    assert all(
        timeline.lane[step.position] > timeline.lane[step.parent.position] for step in run.trace.steps if step.parent
    )


def test_where_a_value_came_from(bench):
    trace = watched(bench.run(BUSY)).trace
    end = Moment(trace.steps[-1], True)
    assert [writer_of(trace, end, ("seen", place)).step for place in (0, 1, 2, 5)] == [
        "each#1",
        "each#1",
        "each#2",
        "each#3",
    ]
    item = trace.by_id["each#2[1]"]
    assert state_at(trace, Moment(item, False))["item"] == "q2" and about_to_use(trace, item)["args.text"] == "q2"


def test_a_long_list_reads_the_same_at_any_step(bench):
    nodes = {"add": value("{{ seen | length }}", output="seen"), "more": branch(yes="seen | length < 4300")}
    graph = document("start-add-more more:yes-add(5000) more:else-done", {"seen": LIST}, **nodes)
    run = watched(bench.run(graph))
    for rounds in (4300, 4097, 4096, 17):
        assert run.trace.value(run.trace.by_id[f"add#{rounds}"], "seen", after=True) == list(range(rounds))
    trace = weakref.ref(run.trace)
    del run
    gc.unfreeze()
    assert trace() is None


@pytest.mark.parametrize(
    ("step", "after", "key", "new", "last"),
    [("add#1", True, "n", 2, "q3"), ("more#1", False, "n", 9, "q1"), ("all#2", True, "seen", ["only"], "q3")],
)
def test_forks(bench, step, after, key, new, last):
    first = bench.run(BUSY)
    trace = watched(first).trace
    spec = fork_with(trace, Moment(trace.by_id[step], after), key, new)
    seen = bench.rerun(first, BUSY, edits=spec.edits, results=spec.results, allow_effects=True).outputs["seen"]
    assert seen[-1] == last and seen != first.outputs["seen"]


@pytest.mark.parametrize(
    ("step", "key", "new", "outputs"),
    [
        ("draft#1", "seen", ["x", "y"], {"seen": ["x", "y"], "n": 1}),
        ("draft#1", "n", 5, {"seen": ["at 0"], "n": 6}),
        ("c#1", "seen", ["x"], {"seen": ["x", "at 0"], "n": 1}),
        ("start#1", "seen", ["x"], {"seen": ["x", "at 0"], "n": 1}),
    ],
)
def test_a_fork_where_branches_part_or_meet_counts_once(bench, step, key, new, outputs):
    graph = document(
        "start-draft-a-done draft-b-done start-c-done",
        {"n": NUMBER, "seen": LIST},
        draft=value("at {{ n }}", output="seen"),
        a=value("{{ n + 1 }}", output="n"),
        b=value(1),
        c=value(2),
        done=finish("seen", "n"),
    )
    trace = watched(first := bench.run(graph)).trace
    spec = fork_with(trace, Moment(trace.by_id[step], True), key, new)
    assert bench.rerun(first, graph, edits=spec.edits, results=spec.results).outputs == outputs


def test_a_reply_given_by_hand_joins_the_history(bench):
    graph = document("start-a-done", {"h": LIST}, a={"type": "llm", "prompt": "Hi", "history": "h"}, done=finish("h"))
    assert [message["content"] for message in bench.outputs(graph, results={"a#1": "Yo"})["h"]] == ["Hi", "Yo"]


def test_one_node_alone_from_inside_an_unfinished_graph(bench):
    inner = document("start-pick", pick=branch(big="size > 3"), broken=value("{{ nothing"))
    graph, _, spec = alone(document("start-sub", sub=include(inner)), Path("graph.json"), "sub/pick", {"size": 5})
    assert bench.outputs(graph, edits=spec.edits) == {"pick": "big"}
    with pytest.raises(UsageError, match="no work of its own"):
        alone(BUSY, Path("graph.json"), "all", {})


@pytest.mark.parametrize(
    ("may_debug", "request_", "words"),
    [
        (False, {"do": "pause", "run": "x"}, "--debug"),
        (True, {"do": "start", "graph": {}}, "not accepted"),
        (True, {"do": ["publish"]}, "not accepted"),
        (True, {"do": "retry", "run": "x", "node": {}}, "Bad request"),
        (True, {"do": "configure", "stops": {"breakpoints": [{"at": 3}]}}, "Bad request"),
        (True, {"do": "go", "run": "x"}, "has ended"),
    ],
)
def test_a_session_refuses(may_debug, request_, words):
    assert words in ask(Session(may_debug), **request_)["error"]


def test_a_paused_run_goes_on_when_its_last_watcher_leaves(bench):
    async def both():
        session, run = Session(may_debug=True), await bench.start(BUSY)
        with session.subscribed(lambda line: None):
            await session.handle({"do": "configure", "stops": {"breakpoints": [{"at": "add"}]}})
            debugger, task = session.adopt(run), asyncio.create_task(run.execute())
            await debugger.next_pause()
        return await asyncio.wait_for(task, 30)

    assert asyncio.run(both()).status == "finished"


def test_a_child_process_runs_graphs_and_reports_their_faults(tmp_path):
    async def use():
        child, runs = Child(), []
        child.on_opened = runs.append
        common = {"path": str(tmp_path / "graph.json"), "spec": RunSpec()}
        try:
            with pytest.raises(GraphError) as refused:
                await child.request("start", graph=document("start-a", a=value("{{ nothing }}")), **common)
            assert refused.value.problems[0].node == "a"
            graph = document("start-a-done", a=call("calculator", {"expression": "6 * 7"}), done=finish("a"))
            await child.request("start", graph=graph, until="done", **common)
            await runs[0].until(lambda: runs[0].focus)
            await child.request("edit", run=runs[0].id, values={"a": "changed"})
            await child.request("go", run=runs[0].id)
            await runs[0].until(lambda: False)
            return runs[0].trace.ended.outputs
        finally:
            child.close()

    assert asyncio.run(use()) == {"a": "changed"}


def test_the_same_graph_is_checked_again_when_its_tool_file_has_changed(tmp_path):
    kit = tmp_path / "kit.py"
    kit.write_text("def one():\n    return 1\n")
    graph = document("start-a-done", top={"tools": {"kit": {"python": "kit.py"}}}, a=call("kit.one"))

    async def use():
        child, runs = Child(), []
        child.on_opened = runs.append
        try:
            await child.request("start", graph=graph, path=str(tmp_path / "graph.json"), spec=RunSpec())
            await runs[0].until_over()
            kit.write_text("def another():\n    return 2\n")
            with pytest.raises(GraphError, match="no tool"):
                await child.request("start", graph=graph, path=str(tmp_path / "graph.json"), spec=RunSpec())
        finally:
            child.close()

    asyncio.run(use())


PARENT = """
import asyncio, json, sys
from stepwire.debug.child import Child

async def main():
    await Child().request("start", graph=json.loads(sys.argv[1]), path=sys.argv[2], spec={})
    await asyncio.sleep(300)

asyncio.run(main())
"""


def test_the_child_goes_when_its_parent_is_killed(tmp_path):
    (tmp_path / "kit.py").write_text(
        "import os\nasync def spin():\n    os.write(2, b'spinning\\n')\n    while True: pass"
    )
    graph = document("start-a-done", top={"tools": {"kit": {"python": "kit.py"}}}, a=call("kit.spin"))
    command = [sys.executable, "-c", PARENT, json.dumps(graph), tmp_path / "graph.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline() == b"spinning\n"
        parent.kill()
        parent.communicate(timeout=60)  # The pipe ends only when the child, which shares it, has gone too.


def test_the_manual_s_example(tmp_path, capsys, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "debugger.md").read_text(encoding="utf-8")
    graph = document(
        "start-add-more more:yes-add more:else-done",
        {"n": NUMBER},
        **{n["id"]: n for n in BUSY["nodes"] if n["id"] in ("add", "more")},
    )
    (tmp_path / "count.json").write_text(json.dumps(graph))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "add#3 2\nfinished\n"


def test_every_item_of_a_long_list_is_traced_to_its_step(bench):
    graph = document(
        "start-add-log-more more:yes-add more:else-done",
        {"n": NUMBER, "seen": LIST},
        add=value("{{ n + 1 }}", output="n"),
        log=value("{{ [n] * (n % 3) }}", output="seen", write="extend"),
        more=branch(yes="n < 300"),
    )
    graph["edges"] = [edge | {"max": 300} if edge.get("port") == "yes" else edge for edge in graph["edges"]]
    trace = watched(bench.run(graph)).trace
    end = Moment(trace.steps[-1], True)
    seen = state_at(trace, end)["seen"]
    assert len(seen) == 300
    assert [writer_of(trace, end, ("seen", place)).step for place in range(300)] == [f"log#{n}" for n in seen]
