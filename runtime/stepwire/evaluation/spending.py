"""Keeps an evaluation within its budget."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from stepwire.engine.calls import Usage
from stepwire.errors import Abort
from stepwire.values.requests import CallKind

OVER_BUDGET = "evaluation_budget"
"""The kind of error of a run that was cut short. It is no fault of the variant, so its cell stays empty."""


class Spending:
    """A call's price is known only afterwards. So each call under way counts as much as the dearest so far, and the
    first goes alone. The budget is then passed by about one call at most, however many runs there are."""

    def __init__(self, budget: float | None = None, max_calls: int | None = None) -> None:
        self._budget, self._max_calls = budget, max_calls
        self._cost, self._model_calls, self._under_way = 0.0, 0, 0
        self._dearest: float | None = None
        self._call_ended = asyncio.Event()
        self.is_exhausted = False

    @asynccontextmanager
    async def turn(self, kind: str) -> AsyncIterator[None]:
        """Make a call inside this. It raises an Abort once there is nothing left, and every other call has ended."""
        if kind not in (CallKind.MODEL, CallKind.EMBEDDING):
            yield
            return
        while not self._has_room(kind):
            if not self._under_way:
                self.is_exhausted = True
                raise Abort(OVER_BUDGET, "The evaluation's budget is spent.")
            await self._call_ended.wait()
        self._under_way += 1
        self._model_calls += kind == CallKind.MODEL
        try:
            yield
        finally:
            self._under_way -= 1
            self._call_ended.set()
            self._call_ended.clear()

    def add(self, usage: Usage | None) -> None:
        if usage:
            self._cost += usage.cost or 0.0
            self._dearest = max(self._dearest or 0.0, usage.cost or 0.0)

    def _has_room(self, kind: str) -> bool:
        if kind == CallKind.MODEL and self._max_calls is not None and self._model_calls >= self._max_calls:
            return False
        if self._budget is None:
            return True
        if self._dearest is None:
            return not self._under_way
        return self._cost + (self._under_way + 1) * self._dearest <= self._budget * (1 + 1e-9)
