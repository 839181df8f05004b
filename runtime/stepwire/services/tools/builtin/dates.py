"""Dates and times."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from zoneinfo import ZoneInfo, available_timezones

from stepwire.errors import Failure, suggestion
from stepwire.services.tools.declare import idempotent
from stepwire.values import Json, brief

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_OFFSET = re.compile(r"(?:UTC|GMT)? *([+-])([01]?\d)(?::?([0-5]\d))?", re.IGNORECASE)


@idempotent
def date_time(timezone: str = "", date: str = "", add_days: int = 0) -> dict[str, Json]:
    """Tell the date, the time and the day of the week: now, or some days from a given date.

    Args:
        timezone: Such as Europe/Paris or UTC. By default, this computer's.
        date: Start from this date or time, as 2030-05-17 or 2030-05-17T09:30+02:00. By default, now.
        add_days: Days to add; a negative number goes back.
    """
    zone = _zone(timezone.strip()) if timezone.strip() else None
    try:
        start = datetime.fromisoformat(date.strip()) if date.strip() else datetime.now().astimezone()
        moment = (start if start.tzinfo else start.replace(tzinfo=zone)).astimezone(zone)
        if add_days:  # On the wall clock, so that nine stays nine across a change to summer time.
            moment = (moment.replace(tzinfo=zone) + timedelta(days=add_days)).astimezone(zone)
        moment = moment.astimezone(UTC).astimezone(zone)  # A time that summer time skips becomes the one after it.
    except ValueError:
        raise Failure("arguments", f"{brief(date)} is not a date. Write it as 2030-05-17.") from None
    except (OverflowError, OSError):
        raise Failure("arguments", "That date is out of range.") from None
    return {
        "date": moment.date().isoformat(),
        "time": f"{moment:%H:%M:%S}",
        "weekday": _WEEKDAYS[moment.weekday()],
        "timezone": str(zone or moment.tzname()),
        "iso": moment.isoformat(timespec="seconds"),
    }


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):  # The zone database has an Etc/GMT+2, which is two hours behind.
        return fixed_zone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = sorted(available_timezones())
    wanted = name.replace(" ", "_").casefold()
    for zone in known:
        if wanted in (zone.casefold(), zone.rpartition("/")[2].casefold()):
            return ZoneInfo(zone)
    hint = suggestion(name[:60], known) if len(name) > 4 else ""  # PST is no slip for MST.
    raise Failure("arguments", f"There is no time zone {brief(name)}.{hint or ' Write one like Asia/Tokyo or UTC+2.'}")
