"""The process that runs graphs for the studio: `python -m stepwire.debug.worker`, spoken to on its standard streams."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import time
from collections.abc import Awaitable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import IO, Literal

from pydantic_core import from_json, to_json

from stepwire import launch
from stepwire.child_process import streams_to_parent
from stepwire.conversations import uses_conversations
from stepwire.debug import token_count, trials
from stepwire.debug.consent import Consent, StandingConsents
from stepwire.debug.pipe import Pipe
from stepwire.debug.session import Session
from stepwire.debug.turns import latest_conversation
from stepwire.engine.events import Event, Token
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.program import Program, build_program
from stepwire.graph.registry import node_types
from stepwire.services.dispatch import Services
from stepwire.services.models import ask, warm_up
from stepwire.values import Json
from stepwire.values.messages import Message
from stepwire.values.requests import CallKind

_GRACE_SECONDS = 2.0
"""Seconds in which runs may record their stop once the studio has gone."""


class Worker(Session):
    """A session that also runs any graph that it is sent. Never offer it over a network."""

    def __init__(self) -> None:
        super().__init__(may_debug=True)
        self.allowed += ("start", "rerun", "resume", "allow", "mend", "explain")
        self.allowed += ("render_prompt", "count_tokens", "try_prompt", "stop_trials")
        self._trials = trials.Trials(lambda news: self.publish(to_json({"is": "trying", **news})))
        self.tasks: set[asyncio.Task[object]] = set()
        self._allowed_calls: list[Consent] = []
        self._consents: StandingConsents | None = None

    async def start(
        self,
        graph: Json,
        path: Path,
        spec: RunSpec,
        until: str | None = None,
        converse: Literal["always", "if_used"] | None = None,
    ) -> str:
        """`until` is a node to stop at; an empty one means the first step.

        With `converse` the run joins the spec's conversation, or else the studio's latest with this graph. With
        `if_used`, a graph that keeps nothing in a conversation joins none.
        """
        program = build_program(graph, path)
        if converse == "if_used" and not uses_conversations(program):
            spec.conversation = None
        elif converse and spec.conversation is None:
            spec.conversation = await latest_conversation(program)
        return self._execute(await launch.start(program, spec), until)

    async def rerun(self, run: str, graph: Json, path: Path, spec: RunSpec, until: str | None = None) -> str:
        return self._execute(await launch.rerun(run, spec, program=build_program(graph, path)), until)

    async def resume(self, run: str, answers: dict[str, Json], retry_unknown: bool = False) -> str:
        return self._execute(await launch.resume(run, answers, retry_unknown=retry_unknown), None)

    def allow(self, consents: list[Consent]) -> None:
        """Set the standing consents of the run under way, and of the next."""
        self._allowed_calls = consents
        if self._consents:
            self._consents.replace(consents)

    def mend(self, run: str, step: str, node: Json) -> None:
        """Retry a failed step with other settings."""
        self._debugger(run).retry(node, step)

    async def explain(self, messages: list[Message]) -> str:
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

    async def render_prompt(self, case: trials.Case) -> list[Message]:
        return (await trials.first_request(case))["messages"]

    async def count_tokens(self, messages: list[Json]) -> int:
        return await asyncio.to_thread(token_count.count_tokens, messages)

    async def try_prompt(self, trial: int, case: trials.Case, model: str) -> trials.Outcome:
        return await self._trials.run(trial, case, model or None)

    def stop_trials(self, numbers: list[int]) -> None:
        self._trials.stop(numbers)

    def spawn(self, work: Awaitable[object]) -> None:
        self.tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.tasks.discard)

    def _execute(self, run: Run, until: str | None) -> str:
        run.attended = "served" not in run.spec.labels  # Its server must be able to take the next answer.
        debugger = self.adopt(run)
        self._consents = StandingConsents(run, self._allowed_calls) if run.spec.parent else None
        if debugger and until is not None:
            if until:
                debugger.run_to(until)
            else:
                debugger.pause()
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
        for kind in (CallKind.TOOL, CallKind.MODEL):
            services.service(kind)
        node_types()


async def _serve(kind: type[Worker], incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    loop, worker, gone = asyncio.get_running_loop(), kind(), asyncio.Event()

    async def reply(request: Json) -> None:
        number = request.pop("id")
        worker.publish(to_json({"is": "reply", "id": number, **await worker.handle(request)}))

    def receive(line: bytes | None) -> None:
        if line is not None:
            loop.call_soon_threadsafe(lambda: worker.spawn(reply(from_json(line))))
            return
        loop.call_soon_threadsafe(gone.set)
        time.sleep(_GRACE_SECONDS)  # On the pipe's thread. The loop ends the process sooner, unless a tool blocks it.
        _exit_with_children()

    _warm_up()
    with worker.subscribed(Pipe(incoming, outgoing, receive).send):
        Thread(target=warm_up, daemon=True).start()
        await gone.wait()
        for task in worker.tasks:
            task.cancel()
        await asyncio.gather(*worker.tasks, return_exceptions=True)
    _exit_with_children()


def _exit_with_children() -> None:
    """End at once, with any process that a tool started."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def main(kind: type[Worker] = Worker) -> None:
    asyncio.run(_serve(kind, *streams_to_parent()))


if __name__ == "__main__":
    main()
