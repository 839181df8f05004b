"""Sees a run through at the terminal: shows its progress, and puts its questions to the person there."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, nullcontext

from stepwire.engine.events import Event, Progress, StepEnded, Waiting, reply_in
from stepwire.engine.run import Run
from stepwire.engine.spec import Result
from stepwire.errors import UsageError
from stepwire.headless import console
from stepwire.headless.cli.asking import ask
from stepwire.headless.cli.progress import LiveView
from stepwire.services.rate_limits import WAITING


async def attend(
    run: Run, *, asks: bool, quiet: bool, keeps_steps: bool = True, said: Callable[[], list[str]] | None = None
) -> Result:
    """`said` gives the messages of a chat that have not been shown yet."""
    with ExitStack() as stack:
        view = None
        if not quiet and console.err.isatty():
            view = stack.enter_context(LiveView(keeps_steps))
            run.listen(view.add)
        elif not quiet:
            run.listen(Preparations())
        if said:
            run.listen(lambda event: _show(said(), view) if type(event) is StepEnded else None)
        elif not quiet and not view:
            run.listen(lambda event: console.tell(text) if (text := reply_in(event)) else None)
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


def _show(messages: list[str], view: LiveView | None) -> None:
    if messages:
        with view.paused() if view else nullcontext():
            console.show("\n".join(messages))
            console.flush()


async def _ask_each(run: Run, questions: asyncio.Queue[Waiting], view: LiveView | None) -> None:
    while True:
        question = await questions.get()
        with view.paused() if view else nullcontext():
            try:
                await _settle(run, question.step)
            except EOFError:
                run.leave_waiting()
                return
        await asyncio.sleep(0)  # The step takes its answer, and `all` then settles the other questions.


async def _settle(run: Run, step: str) -> None:
    for question in (one for one in run.questions.waiting if one["step"] == step):
        try:
            run.answer(step, await ask(question))
        except TimeoutError:
            console.tell("The question has timed out.")
        except UsageError as error:
            console.tell(str(error))
