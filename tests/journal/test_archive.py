import contextlib
import gzip
import json
import random

import pytest

import stepwire
from stepwire.engine.events import StepEnded
from stepwire.journal.archive import import_run, save_run
from stepwire.journal.diff import compare
from stepwire.journal.mermaid import path_mermaid
from stepwire.journal.store import Journal, default_journal
from stepwire.journal.trace import Trace
from support.bench import say
from support.graphs import call, collect, document, finish, include, question


def story(middle="two"):
    inner = document("start-a-b-done", a=say("same"), b=say(f"one\n{middle}\nthree"), done=finish("b"))
    nodes = {"x": say("x"), "sub": include(inner), "both": collect(), "done": finish("both")}
    return document("start-x-both start-sub-both both-done", **nodes)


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


def test_a_file_keeps_whatever_a_plugin_noted(bench, tmp_path):
    stored, noted = default_journal().open(bench.run(story()).run), {"ended": 3, "mood": ["calm"]}
    stored.events = [one._replace(notes=noted) if isinstance(one, StepEnded) else one for one in stored.events]
    save_run(stored, path := tmp_path / "run")
    journal = Journal(tmp_path / "other.sqlite")
    imported = journal.open(import_run(path, journal))
    assert Trace(imported.program, imported.events).steps[0].notes == noted
