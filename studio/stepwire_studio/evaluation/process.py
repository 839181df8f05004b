"""The studio's end of `stepwire.evaluation.worker`."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter
from PySide6.QtCore import QObject

from stepwire.errors import StepwireError, UsageError
from stepwire.evaluation.protocol import Part
from stepwire.values import Json
from stepwire_studio.child_process import Child

Value = TypeVar("Value")
OnPart = Callable[[Part], None]
Work = Callable[[], Coroutine[Any, Any, object]]

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class WorkerLost(StepwireError):
    """The process ended with a request unanswered."""


class _Request(NamedTuple):
    answer: asyncio.Future[Json]
    on_part: OnPart | None


class Worker(QObject):
    """Its process starts with the first request, and again after it has ended."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._child: Child | None = None
        self._requests: dict[int, _Request] = {}
        self._numbers = count()

    @property
    def is_started(self) -> bool:
        return self._child is not None

    def start(self) -> Child:
        if not self._child:
            self._child = Child(self, "stepwire.evaluation.worker")
            self._child.answered.connect(self._take)
            self._child.start()
        return self._child

    async def tell(self, do: str, on_part: OnPart | None = None, **arguments: Any) -> None:
        """A request that has no answer but its parts."""
        await self.ask(do, type(None), on_part, **arguments)

    async def ask(self, do: str, gives: type[Value], on_part: OnPart | None = None, **arguments: Any) -> Value:
        """`gives` is the type of the answer. Raises UsageError if the worker refuses."""
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        self._requests[number] = _Request(answer, on_part)
        try:
            self.start().ask({"id": number, "do": do, **arguments})
            value: Value = _adapter(gives).validate_python(await answer)
            return value
        finally:
            del self._requests[number]

    def end(self) -> None:
        """Kill the process, and cancel whatever waits for it. Every answer that a run has had is in the journal."""
        if child := self._child:
            self._child = None
            child.stop()
            child.deleteLater()
        for request in self._requests.values():
            request.answer.cancel()

    def _take(self, said: dict[str, Json]) -> None:
        if "error" in said:
            self._child = None
            for request in self._requests.values():
                if not request.answer.done():
                    request.answer.set_exception(WorkerLost(f"The process crashed. {said['error']}"))
        elif (asked := self._requests.get(said["id"])) and not asked.answer.done():
            if "refusal" in said:
                asked.answer.set_exception(UsageError(said["refusal"]))
            elif "part" not in said:
                asked.answer.set_result(said["value"])
            elif asked.on_part:
                asked.on_part(_adapter(Part).validate_python(said["part"]))


class Latest:
    """Does one piece of work at a time, of which only the latest matters."""

    def __init__(self, spawn: Callable[[Any], asyncio.Task[Any]]) -> None:
        self._spawn = spawn
        self._task: asyncio.Task[Any] | None = None
        self._is_stale = False

    def start(self, work: Work) -> None:
        """In place of the work in hand."""
        self.cancel()
        self._task = self._spawn(work())

    def refresh(self, work: Work) -> None:
        """Now or, if it is in hand, once more after that. The worker would finish a cancelled request anyway."""
        self._is_stale = True
        if not self.is_busy:
            self.start(partial(self._until_current, work))

    async def _until_current(self, work: Work) -> None:
        while self._is_stale:
            self._is_stale = False
            await work()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None  # It is not done until the loop next runs.

    @property
    def is_busy(self) -> bool:
        return self._task is not None and not self._task.done()
