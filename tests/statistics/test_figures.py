import time

import pytest

from stepwire.engine.calls import Usage
from support.past_runs import past_run, summed


def test_percentiles_and_stretches():
    for seconds in range(1, 21):
        past_run(ago=3 * 86400 * (seconds > 5), seconds=seconds, usage=Usage(7, 3, 0.5, 4))
    made = summed()
    assert (made.total.seconds.median, made.total.nodes["work"].p95) == (10, pytest.approx(19))
    assert (made.total.tokens, made.total.cost, made.stretch_seconds) == (200, 10, 3 * 3600)
    assert (made.total.input_tokens, made.total.cached_tokens) == (140, 80)
    assert (made.over_time[0].figures.runs, sum(one.figures.runs for one in made.over_time[-2:])) == (15, 5)
    assert all(one.start.hour % 3 == one.start.minute == 0 for one in made.over_time)
    assert made.over_time[3].figures.success_rate is None
    assert summed(time.time() - 86400).total.runs == 5
