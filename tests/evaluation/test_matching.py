import pytest

from stepwire.evaluation.matching import contains, matches


@pytest.mark.parametrize(
    ("got", "expected", "equal"),
    [
        (" Paris.\n", "paris", True),
        ("It\u2019s", "it's", True),
        ("1,200.50", "1200.5", True),
        (1200.5, "1,200.50", True),
        ('["a", "B"]', ["A", "b"], True),
        (2.5, "2,50", True),
        ("007", "7", False),
        ("100", "1", False),
        ("-5", 5, False),
        ("5%", 5, False),
        ("Paris, France", "Paris", False),
    ],
)
def test_matching(got, expected, equal):
    assert matches(got, expected) is equal


@pytest.mark.parametrize(
    ("got", "expected", "found"),
    [
        ("The answer is 76.", "76", True),
        ("It is **New York**, I think", "new york", True),
        ("That makes $1,200.00", 1200, True),
        ("首都は東京です", "東京", True),
        ({"answer": "red and blue"}, ["blue", "red"], True),
        ("The answer is 76.", "7", False),
        ("About 76.5", "76", False),
        ("It is -5", "5", False),
        ("Parisian", "Paris", False),
        ("I use C", "C++", False),
    ],
)
def test_containing(got, expected, found):
    assert contains(got, expected) is found
