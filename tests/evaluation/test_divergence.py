import pytest

from stepwire.evaluation.divergence import partings_of
from support.cells import cell, evaluation_of

LEFT = [("start", "next"), ("fork", "left"), ("a", "next"), ("done", None)]
RIGHT = [("start", "next"), ("fork", "right"), ("b", "next"), ("done", None)]


def partings(ways, repeats=1):
    cells = [
        cell(case, passed, path=path, repeat=repeat)
        for case, (path, passed) in enumerate(ways)
        for repeat in range(repeats)
    ]
    return partings_of(evaluation_of(cells), "now")


def test_the_fork_is_blamed_and_not_the_nodes_after_it():
    (found,) = partings([(LEFT, False)] * 9 + [(LEFT, True)] + [(RIGHT, True)] * 18 + [(RIGHT, False)] * 2)
    assert (found.node, found.cases, found.could_be_chance) == ("fork", list(range(10)), False)
    assert found.text == "9 of 10 that leave by “left” fail, against 2 of the other 20."
    assert found.strength == pytest.approx((9 * 18 - 1 * 2) / (10 * 20 * 11 * 19) ** 0.5)


def test_a_few_cases_could_be_chance_however_often_they_are_repeated():
    assert [one.could_be_chance for one in partings([(LEFT, False)] * 2 + [(RIGHT, True)] * 2, repeats=20)] == [True]


@pytest.mark.parametrize("ways", [[(LEFT, True), (LEFT, False)], [(LEFT, False), (RIGHT, False)]])
def test_nothing_parts_cases_on_one_path_or_with_one_verdict(ways):
    assert partings(ways * 10) == []


def test_a_node_that_fails_is_a_parting():
    error = {"node": "a", "kind": "tool", "message": ""}
    cells = [cell(n, path=LEFT) for n in range(8)]
    cells += [cell(n, False, path=[*LEFT[:2], ("a", None)], error=error) for n in range(8, 14)]
    assert [(one.node, one.port, one.failing) for one in partings_of(evaluation_of(cells), "now")] == [
        ("a", "error", 6)
    ]
