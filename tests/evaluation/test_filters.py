import pytest

from stepwire.evaluation.filters import Trait, cases_with, traits_of
from stepwire.evaluation.results import Score
from support.cells import cell, evaluation_of

ERROR = {"node": "ask", "kind": "model", "message": "Out of credit"}


@pytest.mark.parametrize(
    ("baseline", "other", "traits"),
    [
        ([True], [True], Trait(0)),
        ([True], [False], Trait.FAILS | Trait.REGRESSES),
        ([False], [True], Trait.FAILS),
        ([True, False], [True, True], Trait.FAILS | Trait.UNSTABLE),
        ([True, True], [True, False], Trait.FAILS | Trait.UNSTABLE | Trait.REGRESSES),
        ([True], [], Trait(0)),
        ([True], [None], Trait(0)),
        ([1], [0.98], Trait(0)),
        ([0.9], [0.6], Trait.REGRESSES),
    ],
)
def test_traits_of_a_case(baseline, other, traits):
    first, second = ([cell(0, passed) for passed in repeats] for repeats in (baseline, other))
    assert traits_of([first, second], first) == traits


def test_a_gain_in_one_score_does_not_hide_a_loss_in_another():
    before = [cell(0, scores={"right": Score(0), "polite": Score(1)})]
    assert Trait.REGRESSES in traits_of([[cell(0, scores={"right": Score(1), "polite": Score(0)})]], before)


def test_a_run_that_now_fails_regresses_even_with_no_scores():
    assert Trait.REGRESSES in traits_of([[cell(0, scores={}, error=ERROR)]], [cell(0, scores={})])


def test_search_reads_columns_outputs_reasons_and_errors():
    reasoned = cell(2, scores={"right": Score(0, "Too CURT")})
    evaluation = evaluation_of([cell(0, outputs={"to": ["Straße"]}), cell(1, error=ERROR), reasoned])
    assert [cases_with(evaluation, text) for text in ("STRASSE", "credit", "curt", "case 1", "?")] == [
        [0],
        [1],
        [2],
        [1],
        [],
    ]
