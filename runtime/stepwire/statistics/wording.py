"""How figures read, in the terminal, the studio and an alert."""

from __future__ import annotations

from datetime import datetime

from stepwire.errors import dollars as dollars
from stepwire.errors import duration as duration
from stepwire.statistics.figures import Figures


def share(value: float) -> str:
    """A percentage, which shows as 0 or 100 only if it is exactly that."""
    percent = min(max(value * 100, 0.1), 99.9) if 0 < value < 1 else value * 100
    return f"{round(percent, 1):g}%"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):g}"


def cost(figures: Figures) -> str:
    if not figures.unpriced_runs:
        return dollars(figures.cost)
    return f"over {dollars(figures.cost)}" if figures.cost else "unknown"


def stretch(seconds: int) -> str:
    units = ((604800, "week"), (86400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next(pair for pair in units if pair[0] <= seconds)
    return f"one {unit}" if size == seconds else f"{seconds // size} {unit}s"


def moment(start: datetime, stretch_seconds: int) -> str:
    day = f"{start.day} {start:%b}"
    if stretch_seconds < 3600:
        return f"{start:%H:%M}"
    if stretch_seconds < 86400:
        return f"{day} {start:%H:%M}"
    return day if stretch_seconds <= 604800 else f"{day} {start:%Y}"
