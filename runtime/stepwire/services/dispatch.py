"""Hands each call to its service, with the timeout, the retries, the cache and the secrets that all calls share."""

from __future__ import annotations

import asyncio
import random
import traceback
from collections.abc import Callable, Coroutine
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event, Token
from stepwire.engine.replay import fingerprint
from stepwire.errors import Failure, StepwireError
from stepwire.graph.program import Program
from stepwire.services.deadlines import Deadlines
from stepwire.services.secrets import Secrets
from stepwire.services.service import Attempt, Service
from stepwire.values import Json, digest, to_value

if TYPE_CHECKING:
    from stepwire.services.store import Store

SERVICES: dict[str, str] = {
    "model": "stepwire.services.models:ModelService",
    "embedding": "stepwire.services.models:EmbeddingService",
    "tool": "stepwire.services.tools:ToolService",
    "describe": "stepwire.services.tools:DescribeService",
    "memory": "stepwire.services.memory:MemoryService",
    "code": "stepwire.services.sandbox:CodeService",
}
"""Any other kind of call is the import name of its Service, such as `my_package.mail:MailService`."""

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 60.0


class Services:
    """The real outside. Runs on one event loop may share it; whoever makes it closes it."""

    def __init__(self, model: str | None = None) -> None:
        self.model = model
        """Serves nodes that name no model, in place of the user's default."""
        self.secrets = Secrets()
        self.deadlines = Deadlines()
        self._services: dict[str, Service] = {}
        self._under_way: dict[tuple[str, float | None], asyncio.Event] = {}

    @cached_property
    def store(self) -> Store:
        from stepwire.services.store import open_store

        return open_store()

    def service(self, kind: str) -> Service:
        found = self._services.get(kind)
        if found is None:
            found = self._services[kind] = resolve_name(SERVICES.get(kind, kind))(self)
        return found

    def preflight(self, root: Program) -> None:
        """Raise UsageError for a run that must not start. Learns the secrets, to hide them from the first step on."""
        for service in self._services.values():
            service.begin_run()
        for program in root.family.values():
            for name in program.secrets:
                self.secrets.find(name)
            for node in program.nodes:
                for kind, known in node.preflight():
                    self.service(kind).preflight(program, known, root)

    def prepare(self, call: Call) -> None:
        self.service(call.kind).prepare(call)

    def perform(self, call: Call, emit: Callable[[Event], None]) -> Coroutine[object, object, Answer]:
        if call.cache and call.idempotent:
            return self._through_cache(call, call.cache, emit)
        return self._with_retries(call, emit)

    async def aclose(self) -> None:
        self.deadlines.close()
        for service in self._services.values():
            await service.aclose()
        self._services.clear()

    async def _through_cache(self, call: Call, seconds: float, emit: Callable[[Event], None]) -> Answer:
        # A secret can select an account, so its value is part of what was asked.
        secrets = {name: value for name in sorted(call.program.secrets) if (value := self.secrets.find(name))}
        place = str(call.program.folder) if call.kind == "tool" else ""
        key = digest([fingerprint(call.kind, call.request, call.version), secrets, place])
        if first := self._under_way.get((key, call.timeout)):
            await first.wait()  # Its answer is about to be in the cache. If it fails, all that waited go at once.
            return await self._kept_or_made(call, key, seconds, emit)
        self._under_way[key, call.timeout] = asyncio.Event()
        try:
            return await self._kept_or_made(call, key, seconds, emit)
        finally:
            self._under_way.pop((key, call.timeout)).set()

    async def _kept_or_made(self, call: Call, key: str, seconds: float, emit: Callable[[Event], None]) -> Answer:
        try:
            kept = await self.store.cached(key)
        except StepwireError as error:
            return Answer(None, {"kind": self.service(call.kind).failure_kind, "message": str(error)})
        if kept and kept.age <= seconds:
            return Answer(kept.value, source="cache", notes={"age": kept.age})
        answer = await self._with_retries(call, emit)
        if answer.error is None and self.service(call.kind).worth_caching(call, answer.value):
            try:
                await self.store.cache(key, answer.value, seconds)
            except StepwireError as error:  # The answer is paid for, and still good.
                return answer._replace(notes={**(answer.notes or {}), "not_cached": str(error)})
        elif answer.error and kept and call.stale_on_error:
            notes = {**(answer.notes or {}), "age": kept.age, "stands_in_for": answer.error}
            return Answer(kept.value, None, "stale", answer.usage, notes)
        return answer

    async def _with_retries(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        service, usage = self.service(call.kind), None
        failed: list[Json] = []
        while True:
            attempt = Attempt(self, call, emit)
            attempt.usage = usage
            task = attempt.task = asyncio.current_task()  # type: ignore[assignment]
            assert task is not None
            self.deadlines.start(attempt)
            value, failure = None, None
            try:
                value = self.secrets.hide(to_value(await service.perform(call, attempt)))
            except asyncio.CancelledError:
                if task.cancelling() > attempt.timed_out:
                    raise
                failure = Failure(service.failure_kind, "The call cancelled itself.")
            except Failure as error:
                failure = error
            except StepwireError as error:
                failure = Failure(service.failure_kind, str(error))
            except Exception as error:
                attempt.notes.setdefault("traceback", traceback.format_exc())
                failure = Failure(service.failure_kind, f"{type(error).__name__}: {error}")
            finally:
                self.deadlines.stop(attempt)
            if attempt.timed_out:
                for _ in range(attempt.timed_out):
                    task.uncancel()
                failure = Failure("timeout", f"No answer within {call.timeout:g} seconds.", passing=True)
            usage = attempt.usage
            if failure is None or not failure.passing or len(failed) >= (call.retries or 0):
                break
            if task.cancelling():  # The tool made an error of being cancelled.
                break
            failed.append(failure.as_json())
            if attempt.streamed:
                emit(Token(call.step, ""))
            backoff = FIRST_BACKOFF * 2 ** (len(failed) - 1) * random.uniform(1, 1.5)
            await asyncio.sleep(min(max(backoff, failure.retry_after or 0), LONGEST_BACKOFF))
        if failed:
            attempt.notes["failed_attempts"] = failed
        notes = self._clean(attempt.notes) if attempt.notes else None
        if failure is None:
            return Answer(value, None, "fresh", usage, notes)
        return Answer(None, self._clean(failure.as_json()), "fresh", usage, notes)

    def _clean(self, facts: dict[str, Json]) -> dict[str, Json]:
        """Messages and printed text may hold anything, and must still be recorded."""
        return {key: self.secrets.hide(_recordable(value), cut_too=True) for key, value in facts.items()}


def _recordable(value: Json) -> Json:
    try:
        return to_value(value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value)
    except Failure as failure:
        return failure.message
