"""How sure a score is, and whether a difference could be chance. All intervals are 95% ones.

Every function takes one value for each case: its mean over the repeats. Repeats of a case are alike, so counting them
as further cases would claim too much.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

CHANCE = 0.05
"""A difference is taken as real if chance would give one so large less often than this."""
_Z = 1.959964
_MOST_COUNTED_EXACTLY = 50
_STEPS = 60
"""Differences are counted in so many parts of the largest, which is exact for up to six repeats."""


def interval(values: Sequence[float]) -> tuple[float, float]:
    """For the mean of values from 0 to 1.

    This is Wilson's interval, with the values' own variance in place of that of passes and fails. It stays within 0 and
    1, and has a width even where all values are the same.
    """
    count = len(values)
    mean = math.fsum(values) / count
    squares = math.fsum((value - mean) ** 2 for value in values)
    centre = (count * mean + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(squares + _Z**2 / 4) / (count + _Z**2)
    return max(min(centre - half, mean), 0.0), min(max(centre + half, mean), 1.0)


def difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """For the mean of paired differences. After Bonett and Price, it adds a win and a loss as large as the largest."""
    count, largest = len(differences) + 2, max(map(abs, differences)) or 1.0
    centre = math.fsum(differences) / count
    variance = (math.fsum(one**2 for one in differences) + 2 * largest**2) / count - centre**2
    half = _Z * math.sqrt(variance / count)
    return max(centre - half, -1.0), min(centre + half, 1.0)


def paired_p(differences: Sequence[float]) -> float:
    """How often the sum would be so far from 0, either way, if each difference had its sign from a coin.

    For passes and fails this is McNemar's exact test.
    """
    changed = [one for one in differences if one]
    if not changed:
        return 1.0
    if len(changed) > _MOST_COUNTED_EXACTLY:
        distance = max(abs(math.fsum(changed)) - min(map(abs, changed)), 0.0)
        return math.erfc(distance / math.sqrt(2 * math.fsum(one**2 for one in changed)))
    step = max(map(abs, changed)) / _STEPS
    sizes = [round(one / step) for one in changed]
    ways = Counter({0: 1})
    for size in sizes:
        ways = Counter({total + size: n for total, n in ways.items()}) + Counter(
            {total - size: n for total, n in ways.items()}
        )
    seen = abs(sum(sizes))
    return sum(n for total, n in ways.items() if abs(total) >= seen) / ways.total()


def adjusted_for_many(ps: Sequence[float]) -> list[float]:
    """Holm's correction. Among enough variants, one would otherwise look better by luck."""
    adjusted, highest = list(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        adjusted[place] = highest = min(max(highest, (len(ps) - rank) * ps[place]), 1.0)
    return adjusted
