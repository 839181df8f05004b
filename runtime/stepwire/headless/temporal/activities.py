"""A worker's side of one graph: all that touches the world. A failure is an answer, so Temporal has none to retry."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_core import to_json
from temporalio import activity

from stepwire import conversations, launch
from stepwire.engine.calls import Answer, Call
from stepwire.engine.spec import RunSpec
from stepwire.errors import Failure, StepwireError, StorageError
from stepwire.graph.program import Program
from stepwire.headless.temporal.files import FileCarrier
from stepwire.headless.temporal.wire import CALL, Admission, Batch, Edition, Outcome, PackedCall
from stepwire.services.dispatch import SERVICES, Services
from stepwire.services.store import Store, always_needs_store, open_store
from stepwire.services.tools.service import ToolService
from stepwire.values import Json
from stepwire.values.operations import Change
from stepwire.values.requests import CallKind

HEARTBEAT_SECONDS = 1
QUICK_SECONDS = 0.25
QUICK_BYTES = 8_000
UNKNOWN_OUTCOME = Answer(
    error={
        "kind": "unknown_outcome",
        "message": "The worker was lost during a call that may have acted, so its outcome is unknown. "
        "If it is safe to make again, resume with --retry-unknown.",
    }
)
_BEGUN = "begun"
_QUOTED_CODE = re.compile(r"^    .*\n", re.MULTILINE)
T = TypeVar("T")


class WorkerServices(Services):
    @property
    def store(self) -> Store:
        """Never this machine's own file, which would give each worker a memory of its own."""
        if not (store := open_store()).database.shared:
            raise StorageError(
                "The graph uses a conversation, memory or the cache, which workers share through PostgreSQL. "
                "Start every worker with STEPWIRE_DATABASE=postgresql://..."
            )
        return store


class Activities:
    def __init__(self, program: Program, model: str | None, calls: asyncio.AbstractEventLoop) -> None:
        """Calls are made on the loop `calls`, so that a tool which blocks it does not silence the heartbeat."""
        self.edition, self.services, self._calls = Edition(program), WorkerServices(model), calls
        self.files: FileCarrier
        """The worker sets it once it is connected."""
        for kind in SERVICES:
            self.services.service(kind)
        tools = self.services.service(CallKind.TOOL)
        assert isinstance(tools, ToolService)
        for one in program.family.values():
            for name in one.secrets:
                self.services.secrets.find(name)
            # Read now and never again: a later edit of a tool file must not run under this version's name.
            for name in tools.catalog(one).names():
                tools.find(one, name)

    def prepare(self, call: Call, model: str | None) -> None:
        """For the workflow. It reads only what was loaded above, and so is the same on every worker of this edition."""
        asked = call.request
        call.request = for_model(call, model).request
        try:
            self.services.prepare(call)
        finally:
            call.request = asked

    @activity.defn(name="stepwire.check")
    async def check(
        self, model: str | None, conversation: str | None, graph_id: str | None, run: str = ""
    ) -> Admission:
        async def checked() -> Admission:
            program, services = self.edition.program, WorkerServices(model or self.services.model)
            try:
                services.preflight(program)
                if always_needs_store(program):
                    await services.store.cached("")
                spec = RunSpec(id=run, conversation=conversation, graph_id=graph_id)
                return {"remembered": await launch.remembered(program, spec, services)}
            except (StepwireError, Failure) as error:
                return {"refused": str(error)}
            finally:
                await services.aclose()

        admission = await self._on_calls_loop(checked())
        await self.files.send(run, admission.get("remembered"))
        return admission

    @activity.defn(name=CALL)
    async def call(self, events: Batch, packed: PackedCall, number: int) -> Outcome:
        """`events` and `number` are for followers, who read them from the history."""
        info, run = activity.info(), packed.get("run", "")
        if not packed["idempotent"] and info.heartbeat_details:
            return {"value": UNKNOWN_OUTCOME}
        async with _beating():  # Without the mark, so that the call can still move while its files are on their way.
            await self.files.fetch(run, packed["request"])
        if not packed["idempotent"]:
            # Temporal confirms this mark before the call acts, and hands it to any later attempt. So a call moves to
            # another worker only if it never began, as when it was sent to one that had just died.
            await activity.client().get_async_activity_handle(task_token=info.task_token).heartbeat(_BEGUN)
        async with _beating(_BEGUN):
            outcome = await self._outcome(self._answer(packed))
            if answer := outcome.get("value"):
                await self.files.send(run, answer.value)
        return outcome

    @activity.defn(name="stepwire.quick_call")
    async def quick_call(self, packed: PackedCall) -> Outcome | None:
        """For a call that changes nothing. None if it proves slow or its answer large, and so needs an activity."""
        began = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(QUICK_SECONDS):
                answer = await self._on_calls_loop(self._answer(packed))
            if len(to_json(answer)) <= QUICK_BYTES:
                return {"value": answer, "seconds": time.monotonic() - began}
        return None

    @activity.defn(name="stepwire.keep_conversation")
    async def keep_conversation(
        self, events: Batch, run: str, conversation: str, graph_id: str | None, changes: list[Change]
    ) -> Outcome:
        async def kept() -> None:
            spec = RunSpec(id=run, conversation=conversation, graph_id=graph_id)
            await conversations.keep(self.services.store, self.edition.program, spec, changes)

        async with _beating():
            await self.files.fetch(run, [operand for _, _, operand in changes])
            return await self._outcome(kept())

    @activity.defn(name="stepwire.publish")
    async def publish(self, events: Batch) -> Outcome:
        """Does nothing. Calling it puts the events in the workflow's history, where followers read them."""
        return {"value": None}

    async def _answer(self, packed: PackedCall) -> Answer:
        answer = await self.services.perform(self.edition.unpack_call(packed), lambda event: None)
        if answer.notes and "traceback" in answer.notes:
            answer.notes["traceback"] = _QUOTED_CODE.sub("", answer.notes["traceback"])
        return answer

    async def _outcome(self, work: Coroutine[Any, Any, Json]) -> Outcome:
        try:
            return {"value": await self._on_calls_loop(work)}
        except StorageError as error:
            return {"storage": str(error)}
        except Failure as failure:
            return {"failure": failure.as_json()}

    async def _on_calls_loop(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._calls))


@asynccontextmanager
async def _beating(*marks: str) -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            activity.heartbeat(*marks)

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()


def for_model(call: Call, model: str | None) -> Call:
    """The call with the run's own model named in it, since the worker's services are shared by all runs."""
    if model and call.kind == CallKind.MODEL and not call.request.get("model"):
        return replace(call, request=call.request | {"model": model})
    return call


HELD: dict[str, Activities] = {}
"""By task queue. It is how a workflow finds its graph."""
