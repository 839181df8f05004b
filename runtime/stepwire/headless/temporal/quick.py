"""Calls that only compute are made as local activities, with no round trip through Temporal.

Their answers are recorded together with the next activity, so before anything can act on them. A worker that dies
sooner takes them with it, and making them again changes nothing. That would not hold for a tool that is merely
idempotent, which may write what an unrecorded answer gave it.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import node_path
from stepwire.headless.temporal.activities import QUICK_BYTES, QUICK_SECONDS, Activities
from stepwire.headless.temporal.wire import PackedCall, unpack_answer
from stepwire.values.requests import CallKind

_COMPUTING_TOOLS = ("calculator", "date_time")
_MOST_IN_A_ROW = 100
_MOST_MISSES = 3


class QuickCalls:
    def __init__(self) -> None:
        self.busy = False
        """One is made at a time. Several might be handed back in other groups on a replay, and reorder what follows."""
        self._misses: Counter[str] = Counter()
        self.recorded()

    def recorded(self) -> None:
        """An activity has ended. Between two of them, other branches, answers and a stop all wait."""
        self._count, self._seconds = 0, 0.0

    def takes(self, call: Call, length: int) -> bool:
        computes = call.kind == CallKind.CODE or (
            call.kind == CallKind.TOOL and call.request["tool"] in _COMPUTING_TOOLS
        )
        return (
            computes
            and bool(call.idempotent)
            and not (call.cache or "fallbacks" in call.request or length > QUICK_BYTES)
            and not (self.busy or self._count >= _MOST_IN_A_ROW or self._seconds >= QUICK_SECONDS)
            and self._misses[node_path(call.step)] < _MOST_MISSES
            and workflow.patched("quick-calls")
        )

    async def make(self, call: Call, packed: PackedCall) -> Answer | None:
        """None if the call needs an activity after all."""
        self.busy = True
        handle = workflow.start_local_activity_method(
            Activities.quick_call,
            packed,
            start_to_close_timeout=timedelta(seconds=5),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
        try:
            await workflow.wait([handle])
        except asyncio.CancelledError:
            await workflow.wait([handle])
            raise
        finally:
            self.busy = False
        if handle.exception() or (outcome := handle.result()) is None:
            self._misses[node_path(call.step)] += 1
            return None
        del self._misses[node_path(call.step)]
        self._count, self._seconds = self._count + 1, self._seconds + outcome["seconds"]
        return unpack_answer(outcome["value"])
