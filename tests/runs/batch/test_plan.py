import pytest

import stepwire
from stepwire.runs.batch.plan import Mode
from support.batches import FINISHED, PAID_ONCE, ROWS, STATE, charges, resume_batch, run_batch, shop, statuses
from support.graphs import LIST, call, document, finish, question, required, value


@pytest.fixture
def begun(project):
    project.graph(shop())
    results = run_batch(project)
    assert statuses(results) == ["finished", "failed", "finished"]
    project.write("mended", "")
    return results


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        "Note;Order\nok;C\nbad;B\nok;A\n",
        "id,order,note\n1,A,ok\n2,B,bad\n3,C,ok\n",
        '{"order": "A", "note": "ok"}\n{"order": "B", "note": "bad"}\n{"order": "C", "note": "ok"}',
    ],
)
def test_rows_are_known_however_the_file_has_them(project, begun, rows):
    with pytest.raises(stepwire.UsageError, match="Row 1 and 2 more had side effects"):
        run_batch(project, rows)
    assert statuses(resume_batch(project, rows)) == FINISHED and charges(project) == PAID_ONCE


def test_other_rows_need_no_option(project, begun):
    assert statuses(run_batch(project, "order,note\nD,ok\n")) == ["finished"]
    assert statuses(resume_batch(project, ROWS + "D,ok\nE,ok\n")) == ["finished"] * 5
    assert charges(project) == [*PAID_ONCE, "pay D", "pay E"]


def test_identical_rows_are_each_their_own(project):
    project.graph(shop())
    run_batch(project, "order\nA\nA\n")
    results = resume_batch(project, "order\nA\nA\nA\n")
    assert charges(project) == ["pay A"] * 3 and len({row.result.run for row in results}) == 3


def test_a_column_that_is_no_input_tells_identical_rows_apart(project):
    project.graph(shop())
    first = run_batch(project, "id,order\n1,A\n2,A\n")
    assert resume_batch(project, "id,order\n2,A\n")[0].result.run == first[1].result.run


def test_a_changed_shared_input_repeats_no_effect(project, begun):
    project.graph(shop(state=STATE | {"tone": required("string")}))
    with pytest.raises(stepwire.UsageError, match="side effects"):
        run_batch(project, shared={"tone": "warm"})
    results = resume_batch(project, shared={"tone": "warm"})
    assert statuses(results) == FINISHED and [row.outdated for row in results] == [True, False, True]
    assert charges(project) == PAID_ONCE


def test_a_moved_graph_keeps_its_batches_and_another_graph_has_its_own(project, begun):
    (project.folder / "graph.json").rename(project.folder / "moved.json")
    assert statuses(resume_batch(project, graph="moved.json")) == FINISHED and charges(project) == PAID_ONCE
    project.graph(document("start-a-done", STATE, a=call("kit.note", {"text": "ship {{ order }}"})), "ship.json")
    assert statuses(run_batch(project, graph="ship.json")) == FINISHED


def test_giving_an_input_a_type_repeats_no_effect(project):
    project.graph(shop())
    run_batch(project, "order\n9.50\n")
    project.graph(shop(state=STATE | {"order": required("number")}))
    resume_batch(project, "order\n9.50\n")
    assert charges(project) == ["pay 9.50"]


def test_fresh_runs_every_row_again_and_its_results_count(project, begun):
    fresh = run_batch(project, mode=Mode.FRESH)
    assert charges(project) == PAID_ONCE * 2
    assert [row.result for row in resume_batch(project)] == [row.result for row in fresh]


def test_a_graph_with_no_side_effects_simply_runs_again(project):
    def outputs(results):
        return [row.result.outputs["a"] for row in results]

    keep = {"type": "memory", "op": "remember", "value": "private to the row"}
    look = call("kit.find", {"text": "{{ order }}{{ note }}"})
    project.graph(document("start-keep-a-done", STATE, keep=keep, a=look, done=finish("a")))
    assert outputs(run_batch(project, "order\nA\n")) == outputs(run_batch(project, "order\nA\n")) == [["A-"]]
    assert outputs(resume_batch(project, "order\nA\n")) == [["A-"]] and len(project.calls) == 2
    assert outputs(resume_batch(project, "order\nA\n", shared={"note": "!"})) == [["A!"]]


def test_writing_to_a_named_conversation_is_a_side_effect(project):
    state = STATE | {"log": LIST | {"scope": "conversation"}}
    project.graph(document("start-a-done", state, a=value("{{ order }}", output="log")))
    run_batch(project, conversation="c")
    with pytest.raises(stepwire.UsageError, match="side effects"):
        run_batch(project, conversation="c")


def test_an_open_question_is_not_asked_twice(project):
    project.graph(document("start-ok ok:yes-done", STATE, ok=question("Pay?")))
    (waiting,) = run_batch(project, "order\nA\n")
    with pytest.raises(stepwire.UsageError, match="still open"):
        run_batch(project, "order\nA\n")
    stepwire.resume(waiting.result.run, {"ok": "yes"})
    assert statuses(resume_batch(project, "order\nA\n")) == ["finished"]


def test_there_must_be_a_batch_to_resume(project):
    project.graph(shop())
    with pytest.raises(stepwire.UsageError, match="no batch"):
        resume_batch(project)
