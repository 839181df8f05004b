"""Sees a run through at the terminal: shows its progress, and puts its questions to the person there."""

from __future__ import annotations

import asyncio
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack

from stepwire.engine.events import Event, Progress, Waiting
from stepwire.engine.questions import match_answer
from stepwire.engine.run import Run
from stepwire.engine.spec import Result
from stepwire.errors import UsageError
from stepwire.headless import console
from stepwire.headless.cli.progress import LiveView
from stepwire.services.rate_limits import WAITING
from stepwire.values.requests import Question

_next_line: Future[bytes] | None = None


async def attend(run: Run, *, asks: bool, quiet: bool, keeps_steps: bool = True) -> Result:
    with ExitStack() as stack:
        view = None
        if not quiet and console.err.isatty():
            view = stack.enter_context(LiveView(keeps_steps))
            run.listen(view.add)
        elif not quiet:
            run.listen(Preparations())
        if asks and console.is_attended():
            questions: asyncio.Queue[Waiting] = asyncio.Queue()
            run.attended = True
            run.listen(lambda event: questions.put_nowait(event) if type(event) is Waiting else None)
            stack.callback(asyncio.create_task(_ask_each(run, questions, view)).cancel)
        return await run.execute()


class Preparations:
    """Where there is no terminal, says once what a long wait is for, such as fetching a model."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def __call__(self, event: Event) -> None:
        if type(event) is Progress and (event.total or event.text == WAITING) and event.text not in self._told:
            self._told.add(event.text)
            console.tell(event.text)


async def _ask_each(run: Run, questions: asyncio.Queue[Waiting], view: LiveView | None) -> None:
    while True:
        question = await questions.get()
        with ExitStack() as stack:
            if view:
                stack.enter_context(view.paused())
            await _settle(run, question.step)
        await asyncio.sleep(0)  # The step takes its answer, and `all` then settles the other questions.


async def _settle(run: Run, step: str) -> None:
    while question := next((one for one in run.questions.waiting if one["step"] == step), None):
        if (answer := await ask(question)) is None:
            run.wind_down()
            return
        try:
            run.answer(step, answer)
        except UsageError as error:
            console.tell(str(error))


async def ask(question: Question) -> str | None:
    """The person's answer, or None at the end of the input. The first letters of a choice are enough."""
    choices = question["choices"]
    console.tell(f"{question['step']} asks: {question['prompt']}")
    while (line := await read_line(f"[{'/'.join(choices)}] > " if choices else "> ")) is not None:
        begun = [choice for choice in choices if choice.casefold().startswith(line.strip().casefold())]
        try:
            typed = begun[0] if len(begun) == 1 and line.strip() else line
            return str(match_answer([question], question["step"], typed)[1])
        except UsageError as error:
            console.tell(str(error))
    return None


async def read_line(prompt: str) -> str | None:
    """None at the end of the input. A read that was given up on serves the next caller."""
    global _next_line
    if sys.stdin.isatty():
        console.tell(prompt, end="")
    if _next_line is None:
        _next_line = Future()
        _next_line.set_running_or_notify_cancel()
        threading.Thread(target=_read, args=(_next_line,), daemon=True).start()
    line = b""
    try:
        line = await asyncio.wrap_future(_next_line)
    finally:
        if not line and sys.stdin.isatty():
            console.tell("")
    _next_line = None
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n") if line else None


def _read(line: Future[bytes]) -> None:
    # Unbuffered, because a thread that waits inside sys.stdin holds a lock that Python needs in order to exit.
    try:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream:
            line.set_result(stream.readline())
    except OSError:
        line.set_result(b"")
