"""The process that runs graphs for the studio: `python -m stepwire.debug.worker`, spoken to on its standard streams."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import os
import signal
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import IO

from pydantic_core import from_json, to_json

from stepwire import launch
from stepwire.debug.pipe import Pipe
from stepwire.debug.session import Session
from stepwire.engine.events import Event, Token
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.program import Program, build_program
from stepwire.services.dispatch import Services
from stepwire.services.models import ask, warm_up
from stepwire.values import Json

_LAST_WORDS = 2.0
"""Seconds in which runs may record their stop once the studio has gone."""
_PR_SET_PDEATHSIG = 1


class Worker(Session):
    """A session that also takes graphs and runs them, so it is only for the process that started this one."""

    def __init__(self) -> None:
        super().__init__(may_debug=True)
        self.allowed += ("start", "rerun", "resume", "mend", "explain")
        self.tasks: set[asyncio.Task[object]] = set()
        self._built: tuple[bytes, Program] | None = None

    async def start(self, graph: Json, path: Path, spec: RunSpec, until: str | None = None) -> str:
        """`until` is a node to stop at; an empty one means the first step."""
        return self._carry(await launch.start(self._program(graph, path), spec), until)

    async def rerun(self, run: str, graph: Json, path: Path, spec: RunSpec, until: str | None = None) -> str:
        return self._carry(await launch.rerun(run, spec, program=self._program(graph, path)), until)

    async def resume(self, run: str, answers: dict[str, Json], retry_unknown: bool = False) -> str:
        return self._carry(await launch.resume(run, answers, retry_unknown=retry_unknown), None)

    def mend(self, run: str, step: str, node: Json) -> None:
        """Retry a failed step with other settings."""
        self._debugger(run).retry(node, step)

    async def explain(self, messages: list[Json]) -> str:
        def stream(event: Event) -> None:
            if isinstance(event, Token) and not event.reasoning:
                self.publish(to_json({"is": "explaining", "text": event.text}))

        services = Services()
        try:
            answer = await ask(services, _empty_program(), messages, stream, parameters={"max_tokens": 2000})
        finally:
            await services.aclose()
        if answer.error:
            raise UsageError(answer.error["message"])
        return str(answer.value["text"])

    def spawn(self, work: Awaitable[object]) -> None:
        self.tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.tasks.discard)

    def _program(self, graph: Json, path: Path) -> Program:
        """A graph is often run again as it is. One that depends on other files is built afresh, as they may change."""
        key = to_json((graph, path))
        if self._built and self._built[0] == key:
            return self._built[1]
        program = build_program(graph, path)
        stands_alone = len(program.bundle()["files"]) == 1 and not any(one.tools for one in program.family.values())
        self._built = (key, program) if stands_alone else None
        return program

    def _carry(self, run: Run, until: str | None) -> str:
        run.attended = True
        debugger = self.adopt(run)
        if debugger and until is not None:
            debugger.run_to(until) if until else debugger.pause()
        self.spawn(run.execute())
        return run.id


def _empty_program() -> Program:
    return build_program({"format": 1, "nodes": [{"id": "start", "type": "start"}]})


def _warm_up() -> None:
    """Load what nearly every run needs."""
    with suppress(Exception):  # Whatever is wrong, the first run meets it again and reports it.
        _empty_program()
        import_module("networkx")
        services = Services()
        for kind in ("tool", "model"):
            services.service(kind)
        for kind in ("llm", "tool", "condition", "set", "aggregator", "end"):
            import_module(f"stepwire.nodes.{kind}")


async def _serve(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    loop, worker, gone = asyncio.get_running_loop(), Worker(), asyncio.Event()

    async def reply(request: Json) -> None:
        number = request.pop("id")
        worker.publish(to_json({"is": "reply", "id": number, **await worker.handle(request)}))

    def receive(line: bytes | None) -> None:
        if line is not None:
            loop.call_soon_threadsafe(lambda: worker.spawn(reply(from_json(line))))
            return
        loop.call_soon_threadsafe(gone.set)
        time.sleep(_LAST_WORDS)  # Only a tool that blocks the loop makes it take this long.
        _vanish()

    _warm_up()
    for name in ("configure", "start", "rerun"):  # Each is refused for lack of arguments, but builds its validator.
        await worker.handle({"do": name})
    gc.freeze()
    with worker.subscribed(Pipe(incoming, outgoing, receive).send):
        Thread(target=warm_up, daemon=True).start()
        await gone.wait()
        for task in worker.tasks:
            task.cancel()
        await asyncio.gather(*worker.tasks, return_exceptions=True)
    _vanish()


def _vanish() -> None:
    """End at once, with any process that a tool started."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def main() -> None:
    # Tools, and the programs that they start, must not read or write the protocol's streams.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":  # Even a tool that never lets go of the interpreter ends with the studio.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    asyncio.run(_serve(incoming, outgoing))


if __name__ == "__main__":
    main()
