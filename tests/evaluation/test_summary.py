from stepwire.evaluation import wording
from stepwire.evaluation.summary import summarize
from support.evaluations import evaluated, one_node
from support.graphs import value

NUMBERS = [{"text": str(number), "expected": "yes"} for number in range(40)]


def right_below(number):
    return {"nodes": {"a": {"value": f"{{{{ 'yes' if text | int < {number} else 'no' }}}}"}}}


def test_a_difference_is_judged_on_paired_cases(project):
    variants = {"now": right_below(32), "all": right_below(40), "near": right_below(34), "same": right_below(32)}
    summary = evaluated(project, one_node(value(1)), NUMBERS, variants=variants)
    scores = [one.scores["right"] for one in summary.variants.values()]
    assert [wording.score_text(score) for score in scores[:2]] == ["80% (65 to 90%)", "100% (91 to 100%)"]
    assert [score.comparison and score.comparison.verdict for score in scores] == [None, "better", "chance", "same"]
    assert wording.comparison_text(scores[1].comparison) == (
        "Better than 'now' by +20.0 points (+5 to +33): 8 better and 0 worse of 40 cases, p = 0.023."
    )


def test_repeats_that_agree_add_no_certainty(project):
    once, often = (
        evaluated(project, one_node(value(1)), NUMBERS[:4], variants={"now": right_below(3)}, repeats=repeats)
        for repeats in (1, 5)
    )
    assert once.variants["now"].scores == often.variants["now"].scores


def test_an_earlier_evaluation_is_paired_by_its_cases_and_not_its_rows(project):
    earlier = evaluated(project, one_node(value(1)), NUMBERS[:20], variants={"now": right_below(20)}).evaluation
    later = evaluated(project, cases=NUMBERS[::-1], variants={"now": right_below(10)}).evaluation
    comparison = summarize(later, (earlier, "now")).variants["now"].scores["right"].comparison
    assert (comparison.cases, comparison.worse, comparison.verdict) == (20, 10, "worse")


def test_a_requirement_is_met_at_its_very_value(project):
    settings = {"scores": {"right": {"match": "expected"}}, "require": {"right": 0.7}}
    variants = {"now": right_below(7), "less": right_below(6)}
    summary = evaluated(project, one_node(value(1)), NUMBERS[:10], variants=variants, **settings)
    assert summary.unmet == ["For 'less', 'right' is 60%, and 70% is required."]
