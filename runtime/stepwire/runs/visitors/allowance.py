"""Holds a link's visitors to its limits: messages a minute, and uploads and dollars a day.

A model's cost is known only once it has answered, so many calls at once could all begin under the limit and end far
above it. Each call therefore first *holds* a guess of its cost:

- A call begins when what is spent, what is held and its own guess fit in the limit, or when nothing else is held.
  Otherwise it waits for the calls before it.
- Once the limit is spent, no call begins: its run fails with `budget`.

So the limit is passed by one call, and by whatever the guesses were short. On Temporal the calls are made elsewhere;
there a whole run holds one guess, and is stopped at the first model call after the limit is spent.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable
from math import ceil

from pydantic_core import to_json

from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import CallEnded, CallStarted, Event, RunEnded, Token, node_path
from stepwire.engine.outside import Outside
from stepwire.engine.run import Run
from stepwire.errors import Abort, StepwireError, dollars
from stepwire.runs.launcher import HostedRun
from stepwire.runs.visitors.links import Link, Links, Visitor, link_of
from stepwire.values.requests import CallKind

UNKNOWN_PRICE = 10 / 1_000_000
"""Dollars a token, for a model that has no known price, and for a call that was cut off before it told its usage."""
_FIRST_GUESS, _LEAST_GUESS = 0.25, 0.02
"""Dollars: for a node that has not been answered yet, and for one whose answers have been cheaper than this."""
_CHARACTERS_A_TOKEN = 4
_MINUTE = 60


class OverLimit(StepwireError):
    """A link's limit refuses a message. The text is for the visitor."""

    def __init__(self, message: str, seconds: int = 3600) -> None:
        super().__init__(message)
        self.seconds = seconds
        """After which it is worth trying again."""


class Allowances:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._by_link: dict[str, _Allowance] = {}

    def admit(self, visitor: Visitor) -> None:
        """Count one message, or raise OverLimit."""
        self._of(visitor.link.id).admit(visitor)

    def admit_upload(self, link: Link, size: int) -> None:
        if self._links.spent(link.id).bytes + size > link.limits.upload_megabytes_a_day * 10**6:
            raise OverLimit("This link has taken as many files as it may for the day. Try again later.")
        self._links.charge(link.id, uploaded_bytes=size)

    def watch(self, run: HostedRun) -> None:
        """Meter a run if it is a visitor's, whoever has started or resumed it."""
        if (link_id := link_of(run.spec.conversation)) and self._links.find(link_id):
            if isinstance(run, Run):
                run.outside = _Metered(run.outside, self._of(link_id))
            else:
                _meter_from_afar(run, self._of(link_id))

    def _of(self, link_id: str) -> _Allowance:
        if link_id not in self._by_link:
            self._by_link[link_id] = _Allowance(self._links, link_id)
        return self._by_link[link_id]


class _Allowance:
    """Of one link."""

    def __init__(self, links: Links, link_id: str) -> None:
        self._links, self._link_id = links, link_id
        self._messages: deque[tuple[float, str]] = deque()
        """When each message of the last minute came, and from whom."""
        self._messages_of: Counter[str] = Counter()
        self._dearest: dict[str, float] = {}
        """By node, the most that one of its calls has cost."""
        self._holds: dict[int, float] = {}
        """The guesses of the calls that have begun, by their identity."""
        self._queue, self._released = asyncio.Lock(), asyncio.Event()
        self.runs_afar: set[str] = set()
        """Those that are going on, on Temporal."""

    @property
    def link(self) -> Link:
        link = self._links.find(self._link_id)
        assert link  # A link is never deleted, only revoked.
        return link

    @property
    def dollars_left(self) -> float:
        return self.link.limits.dollars_a_day - self._links.spent(self._link_id).dollars

    def admit(self, visitor: Visitor) -> None:
        limits, spent, now = visitor.link.limits, self._links.spent(self._link_id), time.monotonic()
        while self._messages and self._messages[0][0] <= now - _MINUTE:
            sender = self._messages.popleft()[1]
            self._messages_of[sender] -= 1
            if not self._messages_of[sender]:
                del self._messages_of[sender]
        if spent.dollars >= limits.dollars_a_day:
            raise OverLimit("This link has used up its allowance for the day. Try again later.")
        if self._messages_of[visitor.id] >= limits.visitor_messages_a_minute:
            first = next(sent for sent, sender in self._messages if sender == visitor.id)
            raise _too_soon("You are sending messages too quickly", first + _MINUTE - now)
        if len(self._messages) >= limits.messages_a_minute:
            raise _too_soon("This link is busy", self._messages[0][0] + _MINUTE - now)
        if spent.dollars + len(self.runs_afar) * _FIRST_GUESS >= limits.dollars_a_day:
            raise _too_soon("This link is busy", 10)
        self._messages.append((now, visitor.id))
        self._messages_of[visitor.id] += 1

    async def hold(self, call: Call, for_the_prompt: float) -> None:
        guess = max(self._dearest.get(node_path(call.step), _FIRST_GUESS), for_the_prompt, _LEAST_GUESS)
        async with self._queue:
            while (left := self.dollars_left) > 0 and self._holds and sum(self._holds.values()) + guess > left:
                self._released.clear()
                await self._released.wait()
        if left <= 0:
            link = self.link
            cause = f"The link '{link.name}' has reached its limit of {dollars(link.limits.dollars_a_day)} a day."
            raise Abort("budget", f"{cause} Raise it on the operator's page to allow more.")
        self._holds[id(call)] = guess

    def release(self, call: Call) -> None:
        del self._holds[id(call)]
        self._released.set()

    def charge(self, step: str, cost: float) -> None:
        node = node_path(step)
        self._dearest[node] = max(cost, self._dearest.get(node, 0))
        if cost:
            self._links.charge(self._link_id, cost)


class _Metered:
    """The outside of a visitor's run."""

    def __init__(self, outside: Outside, allowance: _Allowance) -> None:
        self._outside, self._allowance = outside, allowance

    def prepare(self, call: Call) -> None:
        self._outside.prepare(call)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        if call.kind != CallKind.MODEL:
            answer = await self._outside.perform(call, emit)
            if answer.usage:
                self._allowance.charge(call.step, _cost(answer.usage))
            return answer
        characters = len(to_json(call.request))

        def count(event: Event) -> None:
            nonlocal characters
            characters += len(event.text) if isinstance(event, Token) else 0
            emit(event)

        await self._allowance.hold(call, _cost_by_length(characters))
        try:
            answer = await self._outside.perform(call, count)
        except asyncio.CancelledError:  # Otherwise pressing Stop would make every call free.
            self._allowance.charge(call.step, _cost_by_length(characters))
            raise
        finally:
            self._allowance.release(call)
        if answer.usage:
            self._allowance.charge(call.step, _cost(answer.usage))
        return answer


def _meter_from_afar(run: HostedRun, allowance: _Allowance) -> None:
    def hear(event: Event) -> None:
        if isinstance(event, CallEnded) and event.answer.usage:
            allowance.charge(event.step, _cost(event.answer.usage))
        elif isinstance(event, CallStarted) and event.kind == CallKind.MODEL and allowance.dollars_left <= 0:
            run.stop()
        elif isinstance(event, RunEnded):
            allowance.runs_afar.discard(run.spec.id)

    allowance.runs_afar.add(run.spec.id)
    run.listen(hear)


def _cost(usage: Usage) -> float:
    return usage.tokens * UNKNOWN_PRICE if usage.cost is None else usage.cost


def _cost_by_length(characters: int) -> float:
    return characters / _CHARACTERS_A_TOKEN * UNKNOWN_PRICE


def _too_soon(cause: str, seconds: float) -> OverLimit:
    return OverLimit(f"{cause}. Try again in {ceil(seconds)} s.", ceil(seconds))
