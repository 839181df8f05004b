"""The times of a cron line in a time zone.

At a change of the clocks it does what Debian's cron does. A fixed time of day comes once: just after the gap if it is
skipped, and the first time round if it is repeated. A line with * for the minute or hour goes by the time that passes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from stepwire.errors import UsageError, suggestion
from stepwire.values import brief

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Write the minute, hour, day of the month, month and day of the week, as in 30 8 * * MON-FRI."


class Schedule:
    def __init__(self, cron: str, timezone: str) -> None:
        """Raises UsageError. A sixth field, in front, gives the seconds."""
        self.zone = _zone(timezone)
        fields = _NICKNAMES.get(cron.strip().lower(), cron).replace("?", "*").split()
        # The library would leave out its care at clock changes if it were given the seconds.
        self._minutes = " ".join(fields[-5:])
        try:
            self._whole = CronSim(" ".join(fields), datetime.now(UTC))
            next(self._whole)
        except (CronSimError, ValueError) as error:
            raise UsageError(f"{brief(cron)} is not a cron line: {str(error).lower()}. {_FORM}") from None
        except StopIteration:
            raise UsageError(f"{brief(cron)} names a day that never comes. {_FORM}") from None

    def __str__(self) -> str:
        return f"{self.words} ({self.zone.key})"

    @property
    def words(self) -> str:
        return self._whole.explain()

    def times_after(self, moment: float) -> Iterator[datetime]:
        """In the schedule's zone. `moment` is a timestamp."""
        seconds = sorted(self._whole.seconds)
        # Beginning a minute early finds the seconds that are left of the current minute.
        for minute in CronSim(self._minutes, datetime.fromtimestamp(moment - 60, self.zone)):
            for second in seconds:
                # Times in one zone compare by the wall clock, which repeats itself.
                if (due := minute.astimezone(UTC) + timedelta(seconds=second)).timestamp() > moment:
                    moment = due.timestamp()
                    yield due.astimezone(self.zone)

    def last_times(self, after: float, until: float, most: int) -> list[datetime]:
        """The latest so many between two timestamps. It looks ever further back, so a long stretch costs little."""
        found: deque[datetime] = deque(maxlen=most)
        start, reach = until, 60.0
        while start > after and len(found) < most:
            start, reach = max(after, until - reach), reach * 8
            found.clear()
            found += takewhile(lambda due: due.timestamp() <= until, self.times_after(start))
        return list(found)


@lru_cache(maxsize=256)
def in_words(cron: str) -> str:
    """Such as `At 09:00 on Monday through Friday`. Raises UsageError."""
    return Schedule(cron, "UTC").words


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = sorted(available_timezones())
    wanted = name.strip().replace(" ", "_").casefold()
    alike = [zone for zone in known if wanted in (zone.casefold(), zone.rpartition("/")[2].casefold())]
    hint = f" Did you mean '{alike[0]}'?" if alike else suggestion(name[:60], known) if "/" in name else ""
    raise UsageError(f"There is no time zone {brief(name)}.{hint or ' Write one like Europe/Paris or UTC.'}")
