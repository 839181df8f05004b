"""Frees a run that is no longer needed a little at a time. In one go, 100,000 steps would stall a window."""

from __future__ import annotations

import asyncio
import weakref
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror
    from stepwire.debug.run_tree import Row
    from stepwire.journal.trace import TracedStep

_AT_ONCE = 2000


def release_gradually(run: RunMirror) -> None:
    """Nothing happens until the last user of the run's trace has let go of it."""
    loop, rows, steps = asyncio.get_event_loop(), run.timeline.tree.rows, run.trace.steps

    def begin() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_free_some, loop, rows, steps)

    weakref.finalize(run.trace, begin)


def _free_some(loop: asyncio.AbstractEventLoop, rows: list[Row], steps: list[TracedStep]) -> None:
    """Rows go first, since they hold steps. Steps go from the last, since each holds the writes of those before."""
    if rows:
        del rows[:_AT_ONCE]
    else:
        for step in steps[-_AT_ONCE:]:
            step.children.clear()  # They refer back to it, and would otherwise wait for the garbage collector.
        del steps[-_AT_ONCE:]
    if steps:
        loop.call_later(0.002, _free_some, loop, rows, steps)
