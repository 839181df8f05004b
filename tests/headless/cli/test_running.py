import sys

import pytest

from support.graphs import document, finish, value


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
def test_a_log_on_a_full_disk_costs_only_the_log(project):
    done = project.command("run", project.graph(document("start-done", done=finish(a="1"))), "--log", "/dev/full")
    assert done.stdout == "1\n" and done.stderr.count("Cannot write the log") == 1


def test_a_fault_of_the_graph_points_to_rerun(project):
    project.graph(document("start-a", a=value(1)))
    assert "stepwire rerun" in project.command("run", "graph.json", code=1).stderr
