import shutil
from pathlib import Path

from stepwire.evaluation import stored
from stepwire.evaluation.summary import summarize
from stepwire.journal.store import default_journal
from support.evaluations import LOUD, cells_of, echo, evaluated, judge, labels_of, last_word, means_of, two_calls

FIXTURE = Path(__file__).parents[1] / "fixtures" / "evaluation_format1"


def test_an_evaluation_is_read_back_whole(project, serve):
    serve(last_word)
    first, second = evaluated(project, two_calls()), evaluated(project, variants=LOUD)
    assert stored.list_evaluations(project.folder / "graph.eval.json") == [
        second.evaluation.heading,
        first.evaluation.heading,
    ]
    assert stored.load_evaluation(second.evaluation.heading.id) == second.evaluation
    assert sorted(stored.verdicts([cell.run for cell in cells_of(first)]).values()) == [False, True, True]


def test_a_mark_holds_wherever_its_case_gives_the_same_outputs(project, serve):
    serve(judge)
    scores = {"good": {"mark": "Is it good?"}, "fair": {"judge": "It is good."}}
    summary = evaluated(project, echo(), scores=scores, variants={"now": {}, "same": {}})
    assert means_of(summary)["good"] is None
    for cell, mark in zip(cells_of(summary), (True, False), strict=False):
        assert len(stored.set_mark(summary.evaluation, cell, "good", mark)) == 2
    for later in (summarize(stored.load_evaluation(summary.evaluation.heading.id)), evaluated(project, scores=scores)):
        good, agreement = later.variants["now"].scores["good"], later.agreement["fair"]
        assert (good.mean, good.unscored, agreement.agreed, agreement.marked) == (0.5, 1, 1, 2)
    stored.set_mark(later.evaluation, cells_of(later)[1], "good", None)
    assert means_of(summarize(later.evaluation))["good"] == 1


def test_pruning_spares_the_latest_runs_and_every_score(project, serve):
    server = serve(last_word)
    old, latest = evaluated(project, two_calls()), evaluated(project, two_calls("Say {{ first }}"))
    assert default_journal().prune(older_than=0) == 3
    assert all(default_journal().has(cell.run) for cell in cells_of(latest))
    assert stored.load_evaluation(old.evaluation.heading.id) == old.evaluation
    assert evaluated(project, two_calls()).variants["now"].calls_made == 3 == len(server.requests) - 9


def test_deleting_an_evaluation_leaves_the_runs_that_another_uses(project):
    first, second = evaluated(project, echo()), evaluated(project)
    stored.delete_evaluation(first.evaluation.heading.id)
    assert len(default_journal().runs()) == 3
    stored.delete_evaluation(second.evaluation.heading.id)
    assert not default_journal().runs() and not stored.list_evaluations()


def test_a_deleted_run_is_made_again(project, serve):
    serve(last_word)
    default_journal().delete(cells_of(evaluated(project, two_calls()))[0].run)
    assert [cell.calls_made for cell in cells_of(evaluated(project))] == [2, 0, 0]


def test_the_first_stored_format_opens_and_its_answers_are_reused(project, home, serve):
    """The fixture is of `two_calls` with the id `colours`, its LOUD variants, and a mark on the first cell."""
    shutil.copytree(FIXTURE, home)
    summary = summarize(stored.load_evaluation(stored.list_evaluations()[0].id))
    assert (labels_of(summary, "loud"), means_of(summary)) == (["red!", "blue!", "pink!"], {"right": 2 / 3, "good": 1})
    server = serve(last_word)
    again = evaluated(project, two_calls(top={"id": "colours", "name": "Edited"}), variants=LOUD)
    assert (again.variants["loud"].usage, server.requests) == (summary.variants["loud"].usage, [])
