import asyncio
from datetime import datetime

import pytest

from stepwire.journal.store import default_journal
from stepwire.runs.triggers.clock import Clock
from support.triggered import at_rest, hosted, marking, marks

NIGHTLY = {"cron": "30 2 * * *", "timezone": "Europe/Paris", "inputs": {"text": "{{ time[5:16] }}"}}


@pytest.fixture
def serve(tmp_path):
    """Starts a server at the first moment, and has it look at the clock then and at each other one."""

    async def serving(moments, settings):
        async with hosted(tmp_path, marking(nightly=NIGHTLY | settings)) as triggers:
            source = triggers.clocks[0].source
            source.id += " by the test's clock"
            now = moments[0]
            clock = Clock(source, lambda: now)
            for now in moments:  # noqa: B007
                while await clock.look() < 1:
                    await at_rest(source)
                await at_rest(source)

    def serve(*moments, **settings):
        before = len(marks(tmp_path))
        asyncio.run(serving([datetime.fromisoformat(f"2027-{one}Z").timestamp() for one in moments], settings))
        return marks(tmp_path)[before:]

    return serve


def test_a_first_start_has_missed_nothing_and_a_restart_repeats_nothing(serve):
    assert serve("01-10T12:00", "01-11T01:29", "01-11T01:30", "01-11T01:30:10") == ["01-11T02:30"]
    assert serve("01-11T01:30:20") == []


@pytest.mark.parametrize(
    ("missed", "expected"),
    [("latest", ["01-13T02:30"]), ("all", ["01-11T02:30", "01-12T02:30", "01-13T02:30"]), ("skip", [])],
)
def test_times_missed_while_down(serve, missed, expected):
    assert serve("01-10T12:00", missed=missed) == []
    assert serve("01-13T12:00", missed=missed) == expected
    assert serve("01-13T13:00", missed=missed) == []
    assert serve("01-14T01:30:40", missed=missed) == ["01-14T02:30"]


def test_a_changed_schedule_has_missed_nothing(serve):
    serve("01-10T12:00")
    assert serve("01-13T12:00", cron="0 4 * * *") == []


def test_a_clock_that_is_set_back_repeats_no_time_even_after_pruning(serve):
    assert serve("01-10T12:00", "01-11T01:30") == ["01-11T02:30"]
    default_journal().prune(older_than=0)
    assert serve("01-11T01:00", "01-11T01:30:05", "01-12T01:30") == ["01-12T02:30"]


def test_a_clock_that_was_far_ahead_loses_no_later_time(serve):
    assert serve("01-10T12:00", "12-01T12:00", "01-10T12:01", "01-11T01:30") == ["12-01T02:30", "01-11T02:30"]


def test_a_restart_in_the_repeated_hour(serve):
    assert serve("10-30T12:00", "10-31T00:30") == ["10-31T02:30"]
    assert serve("10-31T01:10", "10-31T01:30", "10-31T03:00") == []
