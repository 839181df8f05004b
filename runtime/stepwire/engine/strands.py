"""A run's tasks, as a tree that can be cancelled without cutting off a call that may already have acted."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Any

from stepwire.collector import count_strands
from stepwire.values import Json


class Busy(IntEnum):
    """What a strand is in the middle of. Cancelling spares strands that are at least so busy, until their calls end."""

    NO = 0
    CALLING = 1
    ACTING = 2
    """In a call that is not idempotent."""
    NEVER = 3


class Activity:
    """Counts the strands that can still get on by themselves, to notice when only people are waited for."""

    def __init__(self, on_idle: Callable[[], object]) -> None:
        self.count = 0
        self.on_idle: Callable[[], object] | None = on_idle

    def less(self) -> None:
        self.count -= 1
        if not self.count and self.on_idle:
            self.on_idle()


class Strand:
    """One task. It does one step at a time."""

    __slots__ = ("busy", "cancelled", "group", "inner", "parked", "started", "task")

    task: asyncio.Task[None]

    def __init__(self, group: Group) -> None:
        self.group = group
        self.inner: Group | None = None
        self.started = self.cancelled = self.parked = False
        self.busy = Busy.NO

    def park(self) -> None:
        self.parked = True
        self.group.activity.less()

    def unpark(self) -> None:
        if self.parked:
            self.parked = False
            self.group.activity.count += 1

    def cancel(self, spare: Busy) -> None:
        self.cancelled = True
        if self.inner is not None:
            self.inner.cancel(spare)
        elif self.started and self.busy < spare and (self.busy or self.task is not asyncio.current_task()):
            self.unpark()
            self.task.cancel()


class Group:
    """Strands that succeed or fail together."""

    def __init__(self, activity: Activity, owner: Strand | None) -> None:
        self.activity, self.owner = activity, owner
        self.error: BaseException | None = None
        self.awaited: list[Json] = []
        """The calls that had begun when the group was cancelled, and how they ended."""
        self._strands: dict[Strand, None] = {}
        self._loop = asyncio.get_running_loop()
        self._done: asyncio.Future[None] = self._loop.create_future()

    def spawn(self, work: Callable[..., Awaitable[None]], *args: Any) -> None:
        strand = Strand(self)
        self._strands[strand] = None
        self.activity.count += 1
        count_strands(1)
        strand.task = self._loop.create_task(self._carry(strand, work, args))

    def fail(self, error: BaseException) -> None:
        if self.error is None:
            self.error = error
            self.cancel(Busy.ACTING)

    def cancel(self, spare: Busy) -> None:
        for strand in list(self._strands):
            strand.cancel(spare)

    async def wait(self) -> None:
        """Until every strand has ended; then raise the first error."""
        owner = self.owner
        if owner is not None:
            owner.inner = self
            owner.park()
            if owner.cancelled:
                self.cancel(Busy.NEVER)
        await (self._done if owner else asyncio.shield(self._done))
        if owner is not None:
            owner.inner = None
            if owner.cancelled:
                owner.group.awaited += self.awaited
                raise asyncio.CancelledError
        if self.error is not None:
            raise self.error

    async def _carry(self, strand: Strand, work: Callable[..., Awaitable[None]], args: tuple[Any, ...]) -> None:
        strand.started = True
        try:
            if not strand.cancelled:
                await work(strand, *args)
        except asyncio.CancelledError:
            pass
        except Exception as error:
            self.fail(error)
        finally:
            del self._strands[strand]
            del strand.task
            count_strands(-1)
            if self._strands:
                self.activity.less()
            else:
                if self.owner is not None:
                    self.owner.unpark()
                self.activity.count -= 1
                if not self._done.done():
                    self._done.set_result(None)
