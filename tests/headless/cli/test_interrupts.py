import json
import os
import signal

import pytest

import stepwire
from support.graphs import call, document

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


@posix_only
@pytest.mark.parametrize(("tool", "number"), [("hog", signal.SIGINT), ("in_thread", signal.SIGTERM)])
def test_a_signal_stops_a_run_whatever_its_tool_does(project, tool, number):
    graph = project.graph(document("start-a-done", a=call(f"kit.{tool}", {"text": "begun"})))
    with project.spawn("run", graph, "--json") as process:
        project.wait_for_call("begun")
        process.send_signal(number)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["status"], err) == (130, "stopped", "")
    assert stepwire.trace("last")[-1]["status"] in ("stopped", "cancelled")


def test_a_tool_that_timed_out_does_not_hold_the_command(project):
    stuck = call("kit.in_thread", {"text": "begun"}, timeout=0.2)
    with project.spawn("run", project.graph(document("start-a-done", a=stuck))) as process:
        assert "timeout" in process.communicate(timeout=50)[1] and process.returncode == 1
