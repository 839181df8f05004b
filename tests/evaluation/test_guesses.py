import pytest

from stepwire.evaluation.guesses import likely_rule
from stepwire.evaluation.results import Case


@pytest.mark.parametrize(
    ("answers", "rule"),
    [
        (["billing", "other", "Billing", "other"], {"match": "Right answer"}),
        (["76", "Paris", "New York"], {"contains": "Right answer"}),
        (
            ["Hold the button for five seconds.", "We send it back within a week."],
            {"close_to": "Right answer", "at_least": 0.8},
        ),
    ],
)
def test_the_kind_follows_the_column(answers, rule):
    rows = [
        {"id": n, "Topic": "x", "Question": f"q{n}", "text": f"q{n}", "Right answer": one}
        for n, one in enumerate(answers)
    ]
    assert likely_rule([Case("", "", row, [{"text": row["text"]}]) for row in rows]) == rule


def test_a_table_of_inputs_alone_suggests_nothing():
    assert likely_rule([Case("", "", {"Question": "q", "text": "q"}, [{"text": "q"}])]) is None
