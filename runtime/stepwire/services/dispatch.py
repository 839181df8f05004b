"""Hands each call to its service, with the timeout, retries, rate limits, cache and secrets that all share."""

from __future__ import annotations

import asyncio
import random
import traceback
from collections.abc import Callable, Coroutine, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar, cast

from stepwire.engine.calls import Answer, Call, fingerprint
from stepwire.engine.events import Event, Token
from stepwire.errors import ErrorInfo, Failure, StepwireError
from stepwire.files import files_of
from stepwire.graph.program import Program
from stepwire.services.rate_limits import shown_waiting, within_rate_limit
from stepwire.services.secret_files import hidden_in_files
from stepwire.services.secrets import Secrets
from stepwire.services.service import FILES_READ, Attempt, Closable, Resource, Service
from stepwire.services.timeouts import Timeout, Watchdog
from stepwire.values import Json, digest, to_value
from stepwire.values.requests import CallKind

if TYPE_CHECKING:
    from stepwire.services.store import Store

SERVICES: dict[str, str] = {
    CallKind.MODEL: "stepwire.services.models:ModelService",
    CallKind.EMBEDDING: "stepwire.services.models:EmbeddingService",
    CallKind.TOOL: "stepwire.services.tools.service:ToolService",
    CallKind.DESCRIBE: "stepwire.services.tools.service:DescribeService",
    CallKind.MEMORY: "stepwire.services.memory:MemoryService",
    CallKind.CODE: "stepwire.services.sandbox:CodeService",
}
"""Any other kind of call is the import name of its Service, such as `my_package.mail:MailService`."""

Facts = TypeVar("Facts", bound=Mapping[str, object])

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 60.0
SAFE_RETRIES = 2
"""For a call that is not idempotent, after refusals by a rate limit."""


class Services:
    """Makes calls for real. Runs on one event loop may share it; whoever makes it closes it."""

    def __init__(self, model: str | None = None) -> None:
        self.model = model
        """Serves nodes that name no model, in place of the user's default."""
        self.secrets = Secrets()
        self._watchdog: Watchdog | None = None
        self._services: dict[str, Service] = {}
        self._resources: dict[Callable[[], Closable], Closable] = {}
        self._under_way: dict[tuple[str, float | None], asyncio.Event] = {}
        """Calls that will fill the cache, by their key and timeout. Equal calls wait for these."""

    @cached_property
    def store(self) -> Store:
        from stepwire.services.store import open_store

        return open_store()

    def service(self, kind: str) -> Service:
        found = self._services.get(kind)
        if found is None:
            found = self._services[kind] = resolve_name(SERVICES.get(kind, kind))(self)
        return found

    def resource(self, make: Callable[[], Resource]) -> Resource:
        """What `make` gives, such as an HTTP client: made at first use, shared by all calls, and closed with them."""
        if make not in self._resources:
            self._resources[make] = make()
        return cast(Resource, self._resources[make])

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
        by_default = call.retries is None and call.safe_retries is None
        self.service(call.kind).prepare(call)
        if by_default and not call.idempotent:
            call.safe_retries = SAFE_RETRIES

    def perform(self, call: Call, emit: Callable[[Event], None]) -> Coroutine[object, object, Answer]:
        # A request that names a file which the run was not given must not get another run's answer.
        if call.cache and call.idempotent and files_of(call).has_all_in(call.request):
            return self._through_cache(call, call.cache, emit)
        return self._with_retries(call, emit)

    async def aclose(self) -> None:
        for one in (*self._services.values(), *self._resources.values()):
            await one.aclose()
        if self._watchdog:
            self._watchdog.close()
        self._services, self._resources, self._watchdog = {}, {}, None

    async def _through_cache(self, call: Call, seconds: float, emit: Callable[[Event], None]) -> Answer:
        # A secret can select an account, so its value is part of what was asked.
        secrets = {name: value for name in sorted(call.program.secrets) if (value := self.secrets.find(name))}
        place = str(call.program.folder) if call.kind == CallKind.TOOL else ""
        stamp = await self.service(call.kind).stamp(call)
        key = digest([fingerprint(call.kind, call.request, call.version), secrets, place + stamp])
        if first := self._under_way.get((key, call.timeout)):
            await first.wait()  # Its answer is about to be in the cache. If it fails, all that waited go at once.
            return await self._kept_or_made(call, key, stamp, seconds, emit)
        self._under_way[key, call.timeout] = asyncio.Event()
        try:
            return await self._kept_or_made(call, key, stamp, seconds, emit)
        finally:
            self._under_way.pop((key, call.timeout)).set()

    async def _kept_or_made(
        self, call: Call, key: str, stamp: str, seconds: float, emit: Callable[[Event], None]
    ) -> Answer:
        try:
            kept = await self.store.cached(key, files_of(call))
        except StepwireError as error:
            return Answer(None, {"kind": self.service(call.kind).failure_kind, "message": str(error)})
        if kept and kept.age <= seconds:
            return Answer(kept.value, source="cache", notes={"age": kept.age} | ({FILES_READ: stamp} if stamp else {}))
        answer = await self._with_retries(call, emit)
        if answer.error is None and self.service(call.kind).worth_caching(call, answer.value):
            try:
                await self.store.cache(key, answer.value, seconds, files_of(call))
            except StepwireError as error:  # The answer is paid for, and still good.
                return answer._replace(notes={**(answer.notes or {}), "not_cached": str(error)})
        elif answer.error and kept and call.stale_on_error:
            notes = {**(answer.notes or {}), "age": kept.age, "stands_in_for": answer.error}
            return Answer(kept.value, None, "stale", answer.usage, notes)
        return answer

    async def _with_retries(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        watchdog, loop = self._watchdog, asyncio.get_running_loop()
        if watchdog is None or watchdog.loop is not loop:
            watchdog = self._watchdog = Watchdog(loop)
        usage = None
        failed: list[ErrorInfo] = []
        none_acted = True
        while True:
            attempt = Attempt(self, call, emit, Timeout(call.timeout, watchdog))
            attempt.usage = usage
            try:
                value, failure = await self._try(attempt)
                usage = attempt.usage
                # While stopping, the failure is of a tool that made an error of being cancelled.
                if failure is None or len(failed) >= _retries_after(failure, attempt) or _is_stopping():
                    break
                failed.append(failure.as_json())
                none_acted &= attempt.was_refused
                await _back_off(attempt, failure, len(failed))
            except asyncio.CancelledError:
                call.unsent = bool(attempt.waiting_for) and none_acted
                raise
        if failed:
            attempt.notes["failed_attempts"] = failed
        notes = self._clean(attempt.notes) if attempt.notes else None
        return Answer(value, self._clean(failure.as_json()) if failure else None, "fresh", usage, notes)

    async def _try(self, attempt: Attempt) -> tuple[Json, Failure | None]:
        """Give the attempt's value or its failure. Raises only when the call is cancelled from outside."""
        call, service = attempt.call, self.service(attempt.call.kind)
        try:
            try:
                if key := service.rate_key(call):
                    value = await within_rate_limit(key, attempt, partial(service.perform, call, attempt))
                else:
                    value = await service.perform(call, attempt)
            finally:
                timed_out = attempt.timeout.finish()
            if not timed_out:
                value = self.secrets.hide(to_value(value))
                if self.secrets.any_known:
                    value = await hidden_in_files(value, self.secrets, files_of(call))
                return value, None
        except asyncio.CancelledError:
            if _is_stopping():
                raise
            failure = Failure(service.failure_kind, "The call cancelled itself.")
        except Failure as error:
            failure = error
        except StepwireError as error:
            failure = Failure(service.failure_kind, str(error))
        except Exception as error:
            attempt.notes.setdefault("traceback", traceback.format_exc())
            failure = Failure(service.failure_kind, f"{type(error).__name__}: {error}")
        return None, _timeout_failure(attempt) if timed_out else failure

    def _clean(self, facts: Facts) -> Facts:
        """Messages and printed text may hold anything, and must still be recorded, with no secret in them."""
        return cast(Facts, {key: self.secrets.hide(_recordable(value), cut_too=True) for key, value in facts.items()})


def _retries_after(failure: Failure, attempt: Attempt) -> int:
    call = attempt.call
    if attempt.was_refused and not call.idempotent:
        return max(call.retries or 0, call.safe_retries or 0)
    return (call.retries or 0) if failure.passing else 0


async def _back_off(attempt: Attempt, failure: Failure, failures: int) -> None:
    if attempt.streamed:
        attempt.emit(Token(attempt.call.step, ""))  # Takes back what was shown.
    backoff = FIRST_BACKOFF * 2 ** (failures - 1) * random.uniform(1, 1.5)
    with shown_waiting(attempt) if attempt.was_refused else nullcontext():
        await asyncio.sleep(min(max(backoff, failure.retry_after or 0), LONGEST_BACKOFF))


def _is_stopping() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _timeout_failure(attempt: Attempt) -> Failure:
    message = f"No answer within {attempt.call.timeout:g} seconds."
    if attempt.timeout.mostly_stalled():
        # It is not retried, since another attempt would only queue behind this one.
        return Failure("timeout", f"{message} The tool is async, but blocks. Make it a plain def, or use await.")
    if not attempt.waiting_for:
        return Failure("timeout", message, passing=True)
    # Of a call that is not idempotent, the kind `timeout` would say that it may have acted.
    kind = "timeout" if attempt.call.idempotent else "tool"
    return Failure(kind, f"Nothing was sent: the call timed out waiting for {attempt.waiting_for}.", passing=True)


def _recordable(value: Json) -> Json:
    try:
        return to_value(value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value)
    except Failure as failure:
        return failure.message
