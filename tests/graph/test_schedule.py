from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from stepwire.errors import UsageError
from stepwire.graph.schedule import Schedule


def times(cron, after, count, zone="Europe/Paris"):
    coming = Schedule(cron, zone).times_after(datetime.fromisoformat(after).timestamp())
    return [f"{due:%d %H:%M:%S%z}" for due in islice(coming, count)]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00+01:00", ["28 03:00:00+0200", "29 02:30:00+0200"]),
        ("5 30 2 * * *", "2027-03-27T12:00+01:00", ["28 03:00:05+0200", "29 02:30:05+0200"]),
        ("30 2 * * *", "2027-10-30T12:00+02:00", ["31 02:30:00+0200", "01 02:30:00+0100"]),
        ("5 30 2 * * *", "2027-10-30T12:00+02:00", ["31 02:30:05+0200", "01 02:30:05+0100"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["01 02:30:00+0100"]),
        ("0 2,3 * * *", "2027-03-28T00:00+01:00", ["28 03:00:00+0200", "29 02:00:00+0200"]),
        ("@hourly", "2027-10-31T01:30+02:00", ["31 02:00:00+0200", "31 02:00:00+0100", "31 03:00:00+0100"]),
        ("0 * * * ?", "2027-03-28T00:30+01:00", ["28 01:00:00+0100", "28 03:00:00+0200"]),
        ("*/20 * * * * *", "2027-01-05T10:00:20+01:00", ["05 10:00:40+0100", "05 10:01:00+0100"]),
    ],
)
def test_a_time_of_day_comes_once_at_a_clock_change_and_an_interval_goes_on(cron, after, expected):
    assert times(cron, after, len(expected)) == expected


@pytest.mark.parametrize("zone", ["America/Santiago", "America/Havana", "Australia/Lord_Howe", "America/New_York"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "30 23 * * *", "15 2 * * *", "45 1 * * *"])
def test_a_daily_time_comes_on_every_day_of_a_year(zone, cron):
    start = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone)) - timedelta(seconds=1)
    year = takewhile(lambda due: due.year == 2027, Schedule(cron, zone).times_after(start.timestamp()))
    days = [due.date() for due in year]
    assert len(days) == len(set(days)) == 365


def test_the_last_times_of_a_long_stretch():
    now = datetime(2027, 6, 1, tzinfo=UTC).timestamp()
    assert [due.timestamp() for due in Schedule("* * * * * *", "UTC").last_times(0, now, 2)] == [now - 1, now]
    assert [due.year for due in Schedule("@yearly", "UTC").last_times(now - 8e7, now, 9)] == [2025, 2026, 2027]


@pytest.mark.parametrize(
    ("cron", "zone", "cause"),
    [
        ("61 * * * *", "UTC", "bad minute"),
        ("daily", "UTC", "wrong number of fields"),
        ("", "UTC", "wrong number of fields"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */31 2 MON#5", "UTC", "never comes"),
        ("0 0 * * *", "paris", "Did you mean 'Europe/Paris'"),
        ("0 0 * * *", "../etc", "no time zone"),
    ],
)
def test_a_bad_schedule_is_explained(cron, zone, cause):
    with pytest.raises(UsageError, match=cause):
        Schedule(cron, zone)
