"""Known values, and by seeded simulation, that intervals cover and tests hold their level."""

import random
from statistics import fmean

import pytest

from stepwire.evaluation.statistics import adjusted_for_many, difference_interval, interval, paired_p

ROUNDS = 600


@pytest.mark.parametrize(
    ("passes", "count", "wilson"),
    [(32, 40, (0.6524, 0.8950)), (0, 10, (0, 0.2775)), (4, 4, (0.5101, 1)), (1, 1, (0.2065, 1))],
)
def test_passes_and_fails_get_wilsons_interval(passes, count, wilson):
    assert interval([1.0] * passes + [0.0] * (count - passes)) == pytest.approx(wilson, abs=1e-4)


@pytest.mark.parametrize(
    ("better", "worse", "mcnemar"), [(8, 0, 0.0078), (5, 0, 0.0625), (10, 3, 0.0923), (0, 0, 1), (60, 40, 0.0569)]
)
def test_passes_and_fails_get_mcnemars_test(better, worse, mcnemar):
    assert paired_p([1.0] * better + [-1.0] * worse + [0.0] * 20) == pytest.approx(mcnemar, abs=1e-3)


def test_many_variants_raise_the_bar():
    assert adjusted_for_many([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def draw(source, kind, mean):
    """One case's score."""
    if kind == "pass or fail":
        return float(source.random() < mean)
    own = source.betavariate(mean, 1 - mean)  # Most cases are nearly always right, or nearly always wrong.
    return own if kind == "number" else fmean(source.random() < own for _ in range(5))


@pytest.mark.parametrize("kind", ["pass or fail", "number", "repeats"])
@pytest.mark.parametrize("count", [4, 40])
def test_intervals_cover_the_truth(kind, count):
    source, covered, covered_difference = random.Random(1), 0, 0
    for _ in range(ROUNDS):
        means = source.uniform(0.02, 0.98), source.uniform(0.02, 0.98)
        one, other = ([draw(source, kind, mean) for _ in range(count)] for mean in means)
        low, high = interval(one)
        covered += low <= means[0] <= high
        low, high = difference_interval([a - b for a, b in zip(one, other, strict=True)])
        covered_difference += low <= means[0] - means[1] <= high
    assert min(covered, covered_difference) / ROUNDS > 0.92


@pytest.mark.parametrize(("kind", "count"), [("pass or fail", 40), ("repeats", 15), ("number", 8), ("number", 80)])
def test_equal_variants_are_seldom_told_apart(kind, count):
    source = random.Random(2)
    ps = [paired_p([draw(source, kind, 0.7) - draw(source, kind, 0.7) for _ in range(count)]) for _ in range(ROUNDS)]
    assert fmean(p < 0.05 for p in ps) < 0.07
