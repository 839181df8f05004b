import json
import os
from contextlib import closing

from stepwire.journal.store import Journal
from support.fleet import wait_until
from support.served import GRAPHS, Served


def listed(served):
    return {json.loads(line)["run"] for line in served.command("runs", "--json").stdout.splitlines()}


def test_a_server_deletes_only_its_own_runs_that_are_over(tmp_path):
    graphs = {name: GRAPHS[name] for name in ("echo", "gate", "ask")}
    served = Served(tmp_path, graphs, ["--keep-for", "1s"])
    users = json.loads(served.command("run", "echo.json", "-i", "text=mine", "--json").stdout)["run"]
    with served:
        running, waiting = served.begin("gate", {"text": "go"}), served.post("ask").json()["run"]
        over = served.post("echo", {"text": "hi"}).json()["run"]
        wait_until(lambda: served.http.get(f"/runs/{over}").status_code == 404)
        assert listed(served) == {users, running, waiting}
    served.command("prune", "--older-than", "0s")
    assert listed(served) == {running, waiting}, "a run that a crash cut short is still to be resumed"
    served.release("go")
    with served:
        wait_until(lambda: served.http.get(f"/runs/{running}").status_code == 404)
        assert served.calls("first go") == 1 and served.get(waiting)["status"] == "waiting"


def test_the_file_shrinks_to_its_size(tmp_path):
    with Served(tmp_path, {"bulky": GRAPHS["bulky"], "echo": GRAPHS["echo"]}, ["--keep-size", "1MB"]) as served:
        served.post("bulky")
        newest = served.post("echo", {"text": "hi"}).json()["run"]
        wait_until(lambda: sum(path.stat().st_size for path in tmp_path.glob("home/runs.sqlite*")) < 2_500_000)
        assert [run["run"] for run in served.http.get("/runs").json()["runs"]] == [newest]


def test_a_run_that_waited_is_not_the_first_to_go_once_it_is_answered(tmp_path):
    with Served(tmp_path, {"ask": GRAPHS["ask"], "echo": GRAPHS["echo"]}) as served:
        waited = served.post("ask").json()["run"]
        served.post("echo", {"text": os.urandom(100_000).hex()})
        served.answer(waited, ok="yes")
    with closing(Journal(tmp_path / "home" / "runs.sqlite")) as journal:
        journal.prune(most_bytes=50_000, served=[run.labels["served"] for run in journal.runs()])
        assert [run.run for run in journal.runs()] == [waited]
