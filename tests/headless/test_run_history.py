import contextlib
import gzip
import json
import random

import pytest

import stepwire
from stepwire.journal.archive import import_run, save_run
from stepwire.journal.diff import Difference, compare
from stepwire.journal.mermaid import path_mermaid
from stepwire.journal.store import Journal, default_journal
from stepwire.journal.trace import Trace
from support.bench import say
from support.graphs import LIST, branch, call, collect, document, finish, include, question, required, value


def story(middle="two"):
    inner = document("start-a-b-done", a=say("same"), b=say(f"one\n{middle}\nthree"), done=finish("b"))
    nodes = {"x": say("x"), "sub": include(inner), "both": collect(), "done": finish("both")}
    return document("start-x-both start-sub-both both-done", **nodes)


def loop(rounds):
    return document(
        "start-add-more more:again-add(5000) more:else-done",
        {"log": LIST, "text": required("string")},
        add=value("{{ log | length }} {{ text[:50] }}", output="log"),
        more=branch(again=f"log | length < {rounds}"),
    )


def test_a_trace_tells_what_a_step_read_asked_and_wrote(bench):
    graph = document(
        "start-a-done", {"n": required("integer")}, a=call("drop", {"times": "{{ n }}"}, output="n2", retries=1)
    )
    graph["state"]["n2"] = {"default": "old"}
    step = stepwire.trace(bench.run(graph, {"n": 1}).run)[1]
    assert step["reads"] == [{"key": "n", "value": 1}]
    assert step["calls"][0]["request"] == {"tool": "drop", "args": {"times": 1}}
    assert step["writes"] == [{"key": "n2", "op": "set", "value": "through", "before": "old"}]
    assert (step["attempts"], step["to"], step["usage"]["cost"]) == (2, ["done"], 0)


def test_a_trace_grows_in_step_with_its_run(bench):
    runs = [bench.run(loop(rounds), {"text": "x" * 100_000}).run for rounds in (100, 400)]
    small, large = map(stepwire.trace, runs)
    assert len(json.dumps(large)) < 4.4 * len(json.dumps(small))
    assert [step["writes"][0]["before_length"] for step in large if step["node"] == "add"] == list(range(400))
    whole = [step["writes"][0]["before"] for step in stepwire.trace(runs[0], full=True) if step["node"] == "add"]
    assert list(map(len, whole)) == list(range(100))


def test_mermaid_draws_the_path_with_counts_and_plain_labels(bench):
    graph = json.loads(json.dumps(loop(3)).replace("again", '\\"><b>'))
    drawn = path_mermaid(bench.trace(bench.run(graph, {"text": ""})))
    assert 'n1["add ×3"]' in drawn and 'n2 -->|"#34;#62;#60;b#62; ×2"| n1' in drawn


def test_two_runs_part_at_the_innermost_changed_step(bench):
    first = bench.run(story())
    assert compare(bench.trace(first), bench.trace(bench.run(story()))).is_same
    found = compare(bench.trace(first), bench.trace(bench.rerun(first, story("2"), allow_effects=True)))
    row = found.rows[found.first]
    assert (row.step, [one.what for one in row.differences]) == ("sub#1/b#1", ["request", "result"])
    assert [one.what for one in found.graph + found.outputs] == ["sub/b.args", "both"]
    assert row.differences[1].unified().splitlines()[2:] == [" one", "-two", "+2", " three"]


def test_another_path_shows_the_steps_of_each_run_alone(bench):
    graph = document(
        "start-c c:yes-a-done c:else-b-done", {"go": required("boolean")}, c=branch(yes="go"), a=say(1), b=say(2)
    )
    found = compare(*(bench.trace(bench.run(graph, {"go": go})) for go in (True, False)))
    assert found.inputs == [("go", True, False)] and found.rows[found.first].step == "c#1"
    assert [(row.step, bool(row.left), bool(row.right)) for row in found.rows[2:4]] == [
        ("a#1", True, False),
        ("b#1", False, True),
    ]


def test_values_that_read_alike_still_differ_visibly():
    assert Difference("x", "1", 1).texts() == ('"1"', "1")
    assert Difference("x", "a b", "a\xa0b").texts() == ('"a b"', '"a\\u00a0b"')


def test_a_saved_run_opens_elsewhere_and_runs_no_code_unasked(project, tmp_path, monkeypatch):
    graph = document(
        "start-a-ok ok:yes-b-done",
        a=call("kit.note", {"text": "a"}),
        ok=question("Go?"),
        b=call("kit.note", {"text": "b"}),
    )
    run = stepwire.run(project.graph(graph)).run
    steps = stepwire.trace(run)
    project.command("save-run", run, "a.stepwire-run")
    assert str(tmp_path).encode() not in gzip.decompress((project.folder / "a.stepwire-run").read_bytes())
    monkeypatch.setenv("STEPWIRE_HOME", str(tmp_path / "elsewhere"))
    assert project.command("import-run", "a.stepwire-run").stdout == f"{run}\n"
    assert stepwire.trace(run) == steps and import_run(project.folder / "a.stepwire-run") == run
    monkeypatch.chdir(project.folder)
    for carry_on in (lambda: stepwire.resume(run, {"ok": "yes"}), lambda: stepwire.rerun(run, allow_effects=True)):
        with pytest.raises(stepwire.UsageError, match="--graph"):
            carry_on()
    project.command("rerun", run, "--graph", "graph.json", code=3)
    assert "are the same" in project.command("diff", "last").stdout and project.calls == ["a"]


def mutated(document, choice):
    holder, key = None, None
    part = document
    while isinstance(part, list | dict) and part and (holder is None or choice.random() < 0.85):
        holder, key = part, choice.choice(list(part) if isinstance(part, dict) else range(len(part)))
        part = holder[key]
    if choice.random() < 0.25:
        del holder[key]
    else:
        holder[key] = choice.choice([None, -1, 1e300, "x#1", "", [], {}, [[]], {"\0": 99}, True, "end"])
    return document


def test_a_mutated_file_gives_an_error_or_a_run_that_can_be_shown(bench, tmp_path):
    path, choice = tmp_path / "run", random.Random(1)
    save_run(default_journal().open(bench.run(story("long " * 100)).run), path)
    packed, refused = path.read_bytes(), 0
    journal = Journal(tmp_path / "other.sqlite")
    for attempt in range(300):
        if attempt % 10:
            original = json.loads(gzip.decompress(packed))
            mutated(original["records"] if attempt % 5 else original, choice)
            path.write_bytes(gzip.compress(json.dumps(original).encode()))
        else:
            path.write_bytes(
                packed[: choice.randrange(len(packed))] + b"\xff" + packed[choice.randrange(len(packed)) :]
            )
        refused += 1
        with contextlib.suppress(stepwire.UsageError):
            stored = journal.open(import_run(path, journal))
            refused -= 1
            trace = Trace(stored.program, stored.events)
            assert compare(trace, trace).is_same and path_mermaid(trace)
            assert all(isinstance(trace.state(step, after=True), dict) for step in trace.steps)
    assert 100 < refused < 300 and journal.runs()


def test_a_file_that_unfolds_without_end_is_refused(bench, tmp_path):
    save_run(default_journal().open(bench.run(story()).run), path := tmp_path / "run")
    saved = json.loads(gzip.decompress(path.read_bytes()))
    saved["records"][:0] = [["value", "x"], *(["value", [{"\0": n}, {"\0": n}]] for n in range(60))]
    path.write_bytes(gzip.compress(json.dumps(saved).encode()))
    with pytest.raises(stepwire.UsageError, match="damaged"):
        import_run(path)
