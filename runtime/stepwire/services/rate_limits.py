"""Rate limits, learnt from a server's refusals and shared by all runs and event loops of this process.

A *refusal* is a 429 that will pass. The request did not act, so any request may be sent again after one.

A server is *serving* if it has answered lately, or is still at work on a request. Its refusals then use up no retry:
they start a *pause*, and calls wait in line, first come first served, and leave it a *gap* apart. The gap widens with
each pause and narrows while no refusal comes, so it settles near the allowed rate. A *cycle* runs from the end of one
pause to the end of the next, and what the server accepted in it is the measure of that rate.

A server that is not serving holds nobody up. Its refusals are ordinary passing faults, so each call fails once its
own retries are spent, however many others there are.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from math import inf
from threading import Lock
from time import monotonic
from typing import TypeVar

from stepwire.errors import Failure
from stepwire.services.service import Attempt
from stepwire.services.turns import Turns

Result = TypeVar("Result")

_AWAITED = "a rate limit"
WAITING = f"Waiting for {_AWAITED}"
LONGEST_PAUSE = 60.0
PATIENCE = 70.0
"""For how many seconds an answer shows that a server is serving. Most limits are for a minute."""
MOST_REFUSALS = 30
"""Of one attempt. A request that is itself too large for the limit must fail, although others get through."""
_FIRST_GUESS, _LONGEST_GUESS = 0.25, 8.0
"""Pauses for a server that names none, or names one that proves too short."""
_PROBING_GAP = 0.05
_CALLS_TO_HALVE_GAP, _SECONDS_TO_HALVE_GAP = 30, 20.0
"""Without a refusal, the gap is halved once both have passed. It narrows slowly at first, and then ever faster."""
_LOOK_AGAIN = 0.05
_MOST_SERVERS = 4096


def _is_refusal(failure: Failure) -> bool:
    return failure.passing and failure.detail.get("status") == 429 and "may_have_acted" not in failure.detail


async def within_rate_limit(key: str, attempt: Attempt, send: Callable[[], Awaitable[Result]]) -> Result:
    """Give what `send` gives, sending again after each refusal for as long as the server `key` is serving."""
    limit, refusals = _limit_of(key), 0
    while True:
        if limit.line.is_taken or limit.take_slot():
            with shown_waiting(attempt):
                await limit.wait_in_line(attempt)
        try:
            with limit.sending():
                return await send()
        except Failure as failure:
            if not _is_refusal(failure):
                raise
            refusals += 1
            with attempt.untimed(), attempt.held_up(), attempt.not_yet_sent(_AWAITED):
                attempt.was_refused = refusals > MOST_REFUSALS or not await limit.proves_serving()
            if attempt.was_refused:
                raise


@contextmanager
def shown_waiting(attempt: Attempt) -> Iterator[None]:
    began = monotonic()
    attempt.progress(WAITING)
    with attempt.not_yet_sent(_AWAITED):
        yield
    attempt.progress("")
    attempt.notes["rate_limit_seconds"] = round(attempt.notes.get("rate_limit_seconds", 0) + monotonic() - began, 3)


class Pace:
    """When the next request may go. It has no clock of its own, and no lock."""

    def __init__(self) -> None:
        self._gap = 0.0
        self._seconds_to_halve = _SECONDS_TO_HALVE_GAP
        self._next_at = -inf
        self._paused_at = -inf
        self._is_paused = False
        self._guess = _FIRST_GUESS
        self._cycle_began = -inf
        self._accepted = 0
        """Requests sent in this cycle, less those refused."""
        self._paused_seconds = 0.0

    def take_slot(self, now: float) -> float:
        """The seconds to wait before asking again. With 0, a request is counted as sent."""
        if now < self._next_at:
            return self._next_at - now
        if self._is_paused:
            self._end_pause(now)
        self._accepted += 1
        self._next_at = now + self._present_gap() if now - self._paused_at < PATIENCE else now
        return 0.0

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> None:
        self._accepted = max(self._accepted - 1, 0)
        if sent_at < self._paused_at:  # It was on its way when the last pause began, and says nothing new.
            return
        self._guess = _FIRST_GUESS if self._accepted else min(2 * self._guess, _LONGEST_GUESS)
        named = min(retry_after or 0, LONGEST_PAUSE)
        pause = named if named and self._accepted else max(named, self._guess)
        self._is_paused, self._paused_at, self._next_at = True, now, now + pause
        self._paused_seconds += pause

    def _present_gap(self) -> float:
        progress = self._accepted * min(1 / _CALLS_TO_HALVE_GAP, self._gap / self._seconds_to_halve)
        return self._gap / (1 + progress**2)

    def _end_pause(self, now: float) -> None:
        """Only by now have all the cycle's refusals come in."""
        self._is_paused = False
        if not self._accepted and self._cycle_began > -inf:
            self._gap = max(self._gap, _PROBING_GAP)
            return
        seconds, gap = now - self._cycle_began, self._present_gap()
        if self._paused_seconds > seconds / 3:
            # Pauses waste some of the allowance, so the true gap may be well under the one that was achieved.
            achieved = seconds / self._accepted
            self._gap = min(max(1.4 * gap, achieved / 4), achieved)
        else:
            self._gap = 1.1 * gap
        # A gap that is far above the one that was refused is a rough guess, and is narrowed sooner.
        self._seconds_to_halve = _SECONDS_TO_HALVE_GAP * max(gap / self._gap if self._gap else 0, 0.1)
        self._cycle_began, self._accepted, self._paused_seconds = now, 0, 0.0


class RateLimit:
    """What is known of one server. Any thread may use it."""

    def __init__(self) -> None:
        self.line = Turns(lambda: 1, _AWAITED)
        """Only the call at its head watches the clock."""
        self._lock = Lock()
        self._pace = Pace()
        self._answered_at = -inf
        self._under_way: dict[object, float] = {}
        """When each open request was sent, oldest first."""
        self._refusal_seconds = 0.0
        """How long the last refusal took to come."""

    def take_slot(self) -> float:
        with self._lock:
            now = monotonic()
            seconds = self._pace.take_slot(now)
            if seconds and not self._is_serving(now):
                self._pace = Pace()
                return 0.0
            return seconds

    async def wait_in_line(self, attempt: Attempt) -> None:
        async with self.line.turn(attempt):
            with attempt.untimed(), attempt.held_up(), attempt.not_yet_sent(_AWAITED):
                while seconds := self.take_slot():
                    await asyncio.sleep(min(seconds, 1))  # Meanwhile the server may have ceased to be serving.

    @contextmanager
    def sending(self) -> Iterator[None]:
        request = object()
        with self._lock:
            sent_at = self._under_way[request] = monotonic()
        try:
            yield
            self._answered_at = monotonic()
        except Failure as failure:
            if _is_refusal(failure):
                with self._lock:
                    self._refusal_seconds = monotonic() - sent_at
                    self._pace.refused(sent_at, monotonic(), failure.retry_after)
            elif not failure.passing and failure.detail.get("status") not in (None, 429):
                self._answered_at = monotonic()
            raise
        finally:
            with self._lock:
                del self._under_way[request]

    async def proves_serving(self) -> bool:
        """After a refusal. Of requests that went out together, the refused are back first, so wait for the others."""
        asked_at = monotonic()
        while True:
            with self._lock:
                if self._is_serving(monotonic()):
                    return True
                if self._oldest_request() > asked_at:
                    return False
            await asyncio.sleep(_LOOK_AGAIN)

    def _is_serving(self, now: float) -> bool:
        is_at_work = now - self._oldest_request() > 2 * self._refusal_seconds + 0.5
        return is_at_work or now - self._answered_at < PATIENCE

    def _oldest_request(self) -> float:
        return next(iter(self._under_way.values()), inf)


_limits: dict[str, RateLimit] = {}
_limits_lock = Lock()


def _limit_of(key: str) -> RateLimit:
    """The one that was used longest ago is forgotten first."""
    with _limits_lock:
        limit = _limits[key] = _limits.pop(key) if key in _limits else RateLimit()
        if len(_limits) > _MOST_SERVERS:
            del _limits[next(iter(_limits))]
        return limit
