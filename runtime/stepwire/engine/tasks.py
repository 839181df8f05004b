"""A run's asyncio tasks, as a tree that can be cancelled without cutting off a call that may already have acted.

A `Task` does one step at a time. When it needs several things done at once (the branches of a graph, the items of a
`for_each`), it opens a `TaskGroup` and waits for it. asyncio's own TaskGroup will not do, for two reasons:

- Cancelling must spare a task that is in the middle of a side effect, so that its outcome is recorded.
- The run must notice when every task waits for a person. `Activity` counts those that do not.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from enum import IntEnum

from stepwire.errors import AwaitedCall


class InCall(IntEnum):
    NO = 0
    IDEMPOTENT = 1
    SIDE_EFFECT = 2


class Spare(IntEnum):
    """Which calls a cancellation lets end. A task is spared if its `InCall` is at least this."""

    ALL_CALLS = 1
    SIDE_EFFECTS = 2
    NOTHING = 3


class Activity:
    """Counts the tasks that can go on by themselves, and calls `on_idle` when none is left."""

    def __init__(self, on_idle: Callable[[], object]) -> None:
        self.count = 0
        self.on_idle: Callable[[], object] | None = on_idle
        self.held_back: dict[Callable[[], None], None] = {}
        """Each spawns tasks for items that `concurrency` has kept from starting, if any are left."""

    def start_held_back(self) -> bool:
        """Called when every task waits for a person. Says whether any more work began."""
        for start in self.held_back:
            start()
        return self.count > 0

    def decrease(self) -> None:
        self.count -= 1
        if not self.count and self.on_idle:
            self.on_idle()


class Task:
    __slots__ = ("blocked", "cancelled", "group", "in_call", "running", "started", "subgroup")

    running: asyncio.Task[None]

    def __init__(self, group: TaskGroup) -> None:
        self.group = group
        self.subgroup: TaskGroup | None = None
        self.started = self.cancelled = self.blocked = False
        self.in_call = InCall.NO

    def block(self) -> None:
        """The task now waits for a person, or for a group of other tasks."""
        self.blocked = True
        self.group.activity.decrease()

    def unblock(self) -> None:
        if self.blocked:
            self.blocked = False
            self.group.activity.count += 1

    def cancel(self, spare: Spare) -> None:
        """A task that is spared, or that cancels itself, sees `cancelled` before it does anything more."""
        self.cancelled = True
        if self.subgroup is not None:
            self.subgroup.cancel(spare)
        elif self.started and self.in_call < spare and (self.in_call or self.running is not asyncio.current_task()):
            self.unblock()
            self.running.cancel()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise asyncio.CancelledError


class TaskGroup:
    """Tasks that succeed or fail together."""

    def __init__(self, activity: Activity, owner: Task | None) -> None:
        """`owner` is the task that will wait for the group. Only the run's root group has none."""
        self.activity = activity
        self.awaited: list[AwaitedCall] = []
        """The side effects that were under way when the group was cancelled."""
        self._owner = owner
        self._error: BaseException | None = None
        self._tasks: dict[Task, None] = {}
        self._loop = asyncio.get_running_loop()
        self._done: asyncio.Future[None] = self._loop.create_future()

    def spawn(self, work: Callable[[Task], Awaitable[None]]) -> None:
        task = Task(self)
        self._tasks[task] = None
        self.activity.count += 1
        task.running = self._loop.create_task(self._run(task, work))

    def fail(self, error: BaseException) -> None:
        if self._error is None:
            self._error = error
            self.cancel(Spare.SIDE_EFFECTS)

    def cancel(self, spare: Spare) -> None:
        for task in list(self._tasks):
            task.cancel(spare)

    async def wait(self) -> None:
        """Wait until every task has ended, then raise the first error."""
        owner = self._owner
        if owner is None:
            await asyncio.shield(self._done)
        else:
            owner.subgroup = self
            owner.block()
            if owner.cancelled:
                self.cancel(Spare.NOTHING)
            await self._done
            owner.subgroup = None
            if owner.cancelled:
                owner.group.awaited += self.awaited
                raise asyncio.CancelledError
        if self._error is not None:
            raise self._error

    async def _run(self, task: Task, work: Callable[[Task], Awaitable[None]]) -> None:
        task.started = True
        try:
            if not task.cancelled:
                await work(task)
        except asyncio.CancelledError:
            pass
        except Exception as error:
            self.fail(error)
        finally:
            del self._tasks[task], task.running
            if self._tasks:
                self.activity.decrease()
            else:
                # The owner takes over from the last task, so the run is not idle in between.
                if self._owner is not None:
                    self._owner.unblock()
                self.activity.count -= 1
                if not self._done.done():
                    self._done.set_result(None)
