"""Runs a code node's Python in pydantic-monty: another process, with no files or network, and limits on."""

from __future__ import annotations

import asyncio
import atexit
import os
import re
import sys
import threading
import time
from functools import cache

from pydantic_monty import AsyncMonty, MontyCrashedError, MontyError, MontyRuntimeError, MontySyntaxError

from stepwire.engine.calls import Call
from stepwire.errors import Failure
from stepwire.services.service import Attempt, Dispatcher, Service
from stepwire.services.tools.printing import Printed
from stepwire.services.tools.tool import TIMEOUT
from stepwire.values import Json, brief, encoded
from stepwire.values.requests import CodeRequest

_DESCRIPTION = re.compile(
    rb'(?<!\\)"(dict_(keys|values|items)\(\[|range\(-?\d+, |<(function \w+ at |re\.Match |[\w.]+ object>))[^"]*'
)
"""What the sandbox gives, as text, in place of a value that it cannot hand out."""
first_process = cache(os.getpid)
"""The pool's threads do not survive a fork. A child would wait on them for ever, and hold up its parent too."""


class CodeService(Service[CodeRequest]):
    def __init__(self, services: Dispatcher) -> None:
        super().__init__(services)
        self._pool: AsyncMonty | None = None
        self._opening = asyncio.Lock()

    def prepare(self, call: Call[CodeRequest]) -> None:
        call.idempotent = True
        call.timeout = call.timeout or TIMEOUT
        call.retries = call.retries or 0  # The same code would meet the same limit again.

    async def perform(self, call: Call[CodeRequest], attempt: Attempt) -> Json:
        request, printed = call.request, Printed()
        try:
            # Waiting for a free worker is not the code's own time.
            attempt.timeout.pause()
            async with (await self._open()).checkout(
                script_name="code",
                limits={"max_feed_duration_secs": call.timeout, "max_memory": request["memory"] * 1_000_000},
            ) as session:
                attempt.timeout.restart()
                result = await session.feed_run(
                    request["source"], inputs=request["inputs"], print_callback=lambda _, text: printed.add(text)
                )
        except (MontyRuntimeError, MontySyntaxError) as error:
            attempt.notes["traceback"] = error.display()
            raise _failure(error, call) from None
        except MontyError as error:
            timed_out = isinstance(error, MontyCrashedError) and error.timed_out
            raise Failure("timeout" if timed_out else "tool", f"The sandbox stopped: {error}") from None
        finally:
            if printed.size:
                printed.record(attempt)
        if (found := _DESCRIPTION.search(encoded(result))) and found[1] not in encoded(request):
            shown = brief(found[0][1:].decode())
            raise Failure("type", f"The result holds {shown}, which is not JSON. Make it a list, a dict or a text.")
        return result

    async def _open(self) -> AsyncMonty:
        if first_process() != os.getpid():
            cause = "The sandbox cannot run in a process that was forked after it had run."
            raise Failure("tool", f'{cause} Start processes with multiprocessing\'s "spawn" method.')
        async with self._opening:
            if self._pool is None:
                self._pool = await AsyncMonty(max_processes=max(4, os.cpu_count() or 1)).__aenter__()
            return self._pool

    async def aclose(self) -> None:
        if self._pool is not None:
            await self._pool.__aexit__(None, None, None)


@atexit.register
def _await_native_threads() -> None:
    """The pool wakes the event loop from threads of its own. One that is still doing so at exit aborts the process."""
    deadline = time.monotonic() + 1
    while sys._current_frames().keys() - {one.ident for one in threading.enumerate()} and time.monotonic() < deadline:
        time.sleep(0.001)


def _failure(error: MontyRuntimeError | MontySyntaxError, call: Call[CodeRequest]) -> Failure:
    cause = error.exception()
    if isinstance(cause, TimeoutError):
        return Failure("timeout", f"The code ran for more than {call.timeout:g} seconds.", passing=True)
    if isinstance(cause, MemoryError):
        return Failure("tool", f"The code needs more than its {call.request['memory']} MB. Raise the node's memory.")
    line = f"Line {frames[-1].line}: " if (frames := error.traceback()) else ""
    hint = ". The code sees only its inputs." if isinstance(cause, NameError) else ""
    return Failure("tool", f"{line}{error.display('type-msg')}{hint}")
