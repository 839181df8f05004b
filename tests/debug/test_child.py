import asyncio
import json
import subprocess
import sys

import pytest

from stepwire.debug.child import Child
from stepwire.engine.spec import RunSpec
from stepwire.errors import GraphError
from support.graphs import call, document, finish, value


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
