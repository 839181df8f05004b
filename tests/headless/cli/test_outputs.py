import csv
import json

import pytest

from stepwire.services import documents
from support.graphs import branch, document, finish, required, value
from support.with_files import SHOUT, TOOLS, kept


@pytest.fixture
def shout(project):
    project.write("docs.py", TOOLS)
    project.write("in/a.txt", "one")
    return project.graph(SHOUT)


def test_files_are_saved_where_asked_and_nothing_is_overwritten(project, shout):
    unsaved = project.command("run", shout, "-i", "doc=in/a.txt")
    assert unsaved.stdout == "loud a.txt (3 bytes)\n" and "--save FOLDER" in unsaved.stderr
    mine = project.write("out/loud a.txt", "mine")
    [result] = project.lines("resume", "last", "--save", "out", "--json")
    assert project.command("resume", "last", "--save", "out").stdout.strip() == result["saved"]["loud"]
    assert sorted(path.read_text() for path in mine.parent.iterdir()) == ["ONE", "mine"]
    assert "needs a folder" in project.command("run", shout, "-i", "doc=in/a.txt", "--save", mine, code=2).stderr


def test_an_unrecorded_run_saves_its_files_and_keeps_none(project, shout, home):
    project.command("run", shout, "-f", "doc=-", "--no-record", "--save", "out", stdin="piped")
    assert (project.folder / "out" / "loud file").read_text() == "PIPED" and kept(home) == []


def test_a_batch_reads_files_beside_its_rows_and_runs_a_changed_one_again(project, shout):
    project.write("in/sub/a.txt", "two")
    rows = project.write("in/rows.xlsx", documents.as_workbook([["doc"], ["a.txt"], ["sub/a.txt"]]))
    project.write("docs.py", TOOLS + "shout.idempotent = True\n")
    first = project.lines("batch", shout, rows)
    project.write("in/sub/a.txt", "three")
    project.command("batch", shout, rows, "--resume", "--save", "out", "-o", "results.csv")
    with (project.folder / "results.csv").open(encoding="utf-8-sig") as file:
        results = list(csv.DictReader(file))
    assert [(row["doc"], (project.folder / row["loud"]).read_text()) for row in results] == [
        ("a.txt", "ONE"),
        ("a.txt", "THREE"),
    ]
    assert [row["run"] == old["run"] for row, old in zip(results, first, strict=True)] == [True, False]
    missing = project.command("batch", shout, project.write("in/rows.csv", "doc\na.txt\nb.txt"), code=2)
    assert "line 3" in missing.stderr and "no file" in missing.stderr


def test_a_batch_writes_a_workbook_in_which_text_stays_text(project):
    graph = project.graph(document("start-done", {"text": required("string")}, done=finish(said="text")))
    project.command("batch", graph, "-", "-o", "out.xlsx", stdin="text\n=1+1\n007\n")
    table = documents.read_table(project.folder / "out.xlsx", "out.xlsx")
    assert [line.cells[:3] for line in table.body()] == [["=1+1", "=1+1", "finished"], ["007", "007", "finished"]]


@pytest.mark.parametrize("options", [(), ("--no-record",)])
def test_an_output_that_a_skipped_join_cost_is_told(project, options):
    nodes = {"a": value(1), "risk": branch(low="false"), "merge": value(2), "done": finish("merge")}
    graph = document("start-a-merge-done start-risk risk:low-merge risk:else-other", other=finish(), **nodes)
    done = project.command("run", project.graph(graph), "--json", *options)
    [warning] = json.loads(done.stdout)["warnings"]
    assert "without the output 'merge'" in warning and done.stderr == f"Warning: {warning}\n"
