import time

import pytest

import stepwire
from stepwire.engine.run import Run
from support.batches import FINISHED, PAID_ONCE, STATE, charges, resume_batch, run_batch, shop, statuses
from support.graphs import LIST, call, document, finish, question, required, value

FIXED = "{{ 'fixed' if note == 'bad' else note }}"


@pytest.fixture
def failed(project):
    """The run of the row that was charged, and then failed."""
    project.graph(shop())
    return run_batch(project)[1].result.run


def test_a_failed_row_takes_a_fix_and_is_not_charged_again(project, failed):
    project.graph(shop(mail=FIXED))
    for _ in range(2):
        results = resume_batch(project)
        assert statuses(results) == FINISHED and results[1].result.outputs == {"mail": "fixed"}
    assert charges(project) == PAID_ONCE and project.calls.count("fixed") == 1


def test_a_row_can_be_mended_twice(project, failed):
    project.graph(shop(mail="{{ nte if note == 'bad' else note }}", state=STATE | {"nte": {}}))
    assert statuses(resume_batch(project))[1] == "failed"
    project.graph(shop(mail=FIXED))
    assert statuses(resume_batch(project)) == FINISHED and charges(project) == PAID_ONCE


@pytest.mark.parametrize("edit", [{"charge": "pay for {{ order }}"}, {"name": "renamed"}])
def test_a_fix_that_changes_a_finished_effect_waits_for_consent(project, failed, edit):
    project.graph(shop(mail=FIXED, **edit))
    first, again = resume_batch(project)[1].result, resume_batch(project)[1].result
    assert (first.status, again.run) == ("waiting", first.run) and charges(project) == PAID_ONCE
    assert statuses(resume_batch(project, allow_effects=True)) == FINISHED and len(charges(project)) == 4


def test_taking_such_a_fix_back_needs_no_consent(project, failed):
    project.graph(shop("pay for {{ order }}", FIXED))
    resume_batch(project)
    project.graph(shop(mail=FIXED))
    assert statuses(resume_batch(project)) == FINISHED and charges(project) == PAID_ONCE


def test_the_items_that_are_left_of_a_list_are_done_once(project):
    def each(items):
        return document("start-a-done", STATE, a=call("kit.picky", {"text": "{{ item }}"}, for_each=items))

    project.graph(each(["x", "bad", "y"]))
    assert statuses(run_batch(project, "order\nA\n")) == ["failed"]
    project.graph(each(["x", "good", "y"]))
    assert statuses(resume_batch(project, "order\nA\n")) == ["finished"]
    assert sorted(project.calls) == ["bad", "good", "x", "y"]


def test_an_effect_of_unknown_outcome_is_not_repeated_by_a_fix(project):
    def slow(wait):
        pay = call("kit.note", {"text": "pay", "wait": wait}, timeout=wait / 2 or None)
        return document("start-a-done", STATE, a=pay)

    project.graph(slow(1))
    run_batch(project, "order\nA\n")
    project.graph(slow(0))
    assert statuses(resume_batch(project, "order\nA\n")) == ["waiting"]
    assert statuses(resume_batch(project, "order\nA\n", retry_unknown=True)) == ["finished"]
    assert charges(project) == ["pay", "pay"]


def test_a_row_that_was_resumed_by_hand_joins_the_results(project, failed):
    project.write("mended", "")
    stepwire.resume(failed)
    assert resume_batch(project)[1].result.outputs == {"mail": "mended"} and project.calls.count("bad") == 2


def test_a_row_that_was_rerun_by_hand_joins_the_results_and_an_experiment_does_not(project, failed):
    project.graph(shop(mail=FIXED))
    mended = stepwire.rerun(failed, allow_effects=True)
    stepwire.rerun(mended.run)
    assert resume_batch(project)[1].result.run == mended.run
    assert charges(project) == PAID_ONCE and project.calls.count("fixed") == 1


def test_a_mended_row_writes_to_its_conversation(project):
    def logging(entry):
        state = STATE | {"log": LIST | {"scope": "conversation"}}
        return document("start-a-done", state, a=value(entry, output="log"), done=finish("log"))

    project.graph(logging("{{ order.missing if order == 'A' else order }}"))
    assert statuses(run_batch(project, "order\nA\nB\n", conversation="c")) == ["failed", "finished"]
    graph = project.graph(logging("{{ order }}"))
    resume_batch(project, "order\nA\nB\n", conversation="c")
    assert stepwire.run(graph, {"order": "C"}, conversation="c").outputs == {"log": ["B", "A", "C"]}


def test_resuming_sends_a_row_whose_question_timed_out_on_its_way(project, monkeypatch):
    ask = question("Pay?", ("yes",), timeout=60)
    project.graph(document("start-ask ask:error-done", {"order": required("string")}, ask=ask))
    with monkeypatch.context() as long_ago:
        long_ago.setitem(Run.__init__.__kwdefaults__, "now", lambda: time.time() - 61)
        assert statuses(run_batch(project, "order\nA\n")) == ["waiting"]
    assert statuses(resume_batch(project, "order\nA\n")) == ["finished"]
