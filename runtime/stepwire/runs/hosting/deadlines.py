"""Times out the questions of runs at rest. A live run sees to its own."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from stepwire.errors import StepwireError, StorageError
from stepwire.runs.hosting.ledger import Ledger
from stepwire.runs.hosting.refusals import AtCapacity, ShuttingDown

LOOK_SECONDS = 0.25
"""The journal is asked each time, since another process may have added a deadline."""
RETRY_SECONDS = 60.0

_log = logging.getLogger("stepwire")


async def watch_deadlines(ledger: Ledger, time_out: Callable[[str], Awaitable[None]]) -> None:
    """Until it is cancelled."""
    not_before: dict[str, float] = {}
    while True:
        not_before = {run: moment for run, moment in not_before.items() if moment > time.monotonic()}
        with suppress(AtCapacity, ShuttingDown, StorageError):
            for run in ledger.overdue():
                if run not in not_before and not await _tried(time_out, run):
                    not_before[run] = time.monotonic() + RETRY_SECONDS
                await asyncio.sleep(0)
        await asyncio.sleep(LOOK_SECONDS)


async def _tried(time_out: Callable[[str], Awaitable[None]], run: str) -> bool:
    try:
        await time_out(run)
    except (AtCapacity, ShuttingDown):
        raise
    except StepwireError as error:
        _log.warning("A question of run %s has timed out, but the run was not resumed. %s", run, error)
        return False
    return True
