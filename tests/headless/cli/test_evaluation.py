import csv
import json
from xml.etree import ElementTree

import pytest

from support.evaluations import LOUD, echo, last_word, one_node, two_calls, write
from support.graphs import call


def test_ci_gets_an_exit_code_and_every_kind_of_report(project, serve):
    serve(last_word)
    path = write(project, two_calls(), variants=LOUD, scores={"right": {"match": "expected"}}, require={"right": 0.5})
    done = project.command("eval", path, "--junit", "out.xml", "--html", "out.html", "-o", "out.csv", code=1)
    assert "6 cells. About 9 model calls, for about $" in done.stderr
    assert "For 'loud', 'right' is 0%, and 50% is required." in done.stderr
    assert "66.7% (20 to 94%)" in done.stdout and "could be chance" in done.stdout
    suites = ElementTree.parse(project.folder / "out.xml").getroot()
    counts = [(suite.get("name"), suite.get("tests"), suite.get("failures")) for suite in suites]
    assert counts == [("graph.now", "3", "1"), ("graph.loud", "3", "3"), ("graph", "1", "1")]
    rows = list(csv.DictReader((project.folder / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["variant"], row["label"], row["right"], row["tokens"]) for row in rows[:2]] == [
        ("now", "red", "1.0", "100"),
        ("loud", "red!", "0.0", "100"),
    ]
    assert "Not passed" in (project.folder / "out.html").read_text("utf-8")


def test_json_is_one_object_and_cells_are_lines(project):
    (result,) = project.lines("eval", write(project, echo()), "--json", "--limit", 2, "-o", "out.jsonl")
    assert (result["passed"], result["variants"]["now"]["scores"], result["variants"]["now"]["cases"]) == (
        True,
        {"right": 1},
        2,
    )
    first = json.loads((project.folder / "out.jsonl").read_text().splitlines()[0])
    assert (first["case"], first["outputs"], first["usage"]["tokens"]) == ("1", {"label": "red"}, 0)


def test_an_estimate_runs_nothing(project):
    path = write(project, one_node(call("kit.note", {"text": "x"})))
    assert "need a mock or --allow-effects: kit.note." in project.command("eval", path, "--estimate").stdout
    assert not project.calls and not project.lines("runs", "--json")


@pytest.mark.parametrize(
    ("words", "message"),
    [(["graph.json"], "is not an evaluation"), (["graph.eval.json", "-o", "cases.csv"], "would overwrite")],
)
def test_bad_usage_runs_nothing(project, words, message):
    project.write("cases.csv", "text\nred\n")
    write(project, echo(), "cases.csv")
    assert message in project.command("eval", *words, code=2).stderr


def test_a_batch_tells_tokens_cost_and_time(project, serve):
    serve(last_word)
    project.command("batch", project.graph(two_calls()), project.write("rows.csv", "text\nred\n"), "-o", "out.csv")
    (row,) = csv.DictReader((project.folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["tokens"], float(row["cost"])) == ("100", 0.000024) and float(row["seconds"]) > 0


def test_junit_has_no_failure_when_the_requirement_is_met(project):
    path = write(project, echo(), scores={"right": {"match": "expected"}}, require={"right": 0.5})
    project.command("eval", path, "--junit", "out.xml")
    suites = ElementTree.parse(project.folder / "out.xml").getroot()
    assert (suites.get("failures"), suites.findall(".//failure")) == ("0", [])
    assert [one.get("message") for one in suites.iter("skipped")] == ['right: Expected "rose", and got "pink".']


def test_profiles_come_from_the_settings_that_are_named(project, serve):
    server = serve(last_word, default=False)
    path = write(project, two_calls(model="mine"))
    assert "There is no file models.json" in project.command("eval", path, "--settings", "models.json", code=2).stderr
    profiles = {"mine": {"model": "hosted_vllm/large", "api_base": server.url}}
    project.write("models.json", json.dumps({"format": 1, "model": "mine", "profiles": profiles}))
    project.command("eval", path, "--settings", "models.json")
    assert [request["model"] for request in server.requests] == ["large"] * 6
