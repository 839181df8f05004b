from stepwire.runs.batch.plan import Mode
from support.batches import FINISHED, PAID_ONCE, charges, resume_batch, run_batch, shop, statuses


def test_an_edited_row_takes_the_answer_of_the_call_that_it_made_before(project):
    project.graph(shop())
    run_batch(project)
    for note in ("good", "better"):
        results = resume_batch(project, f"order,note\nA,{note} too\nB,{note}\nC,ok\n")
        assert statuses(results) == FINISHED and results[1].result.outputs == {"mail": note}
    assert charges(project) == PAID_ONCE


def test_without_resume_an_edited_row_stops_before_that_call(project):
    project.graph(shop())
    run_batch(project, "order,note\nA,ok\n")
    edited = "order,note\nA,fine\n"
    assert "very same" in run_batch(project, edited)[0].result.error["message"]
    assert statuses(resume_batch(project, edited)) == ["failed"] and charges(project) == ["pay A"]
    assert statuses(resume_batch(project, edited, retry_unknown=True)) == ["finished"]
    assert statuses(run_batch(project, "order,note\nA,third\n", Mode.FRESH)) == ["finished"]
    assert charges(project) == ["pay A"] * 3


def test_a_call_that_many_rows_make_is_left_alone(project):
    project.graph(shop())
    run_batch(project, "order\nA\nB\n")
    assert statuses(run_batch(project, "order\nC\n") + resume_batch(project, "order\nD\n")) == ["finished"] * 2
    assert project.calls.count("-") == 4


def test_a_corrected_row_does_not_repeat_a_call_that_every_row_makes(project):
    project.graph(shop(charge="pay the fee"))
    run_batch(project)
    corrected = "order,note\nA,ok\nB,good\nC,ok\n"
    assert statuses(resume_batch(project, corrected)) == FINISHED and len(charges(project)) == 3
    assert statuses(resume_batch(project, corrected + "D,ok\n"))[3] == "finished" and len(charges(project)) == 4
