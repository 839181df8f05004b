"""`chat`: a run for each message that answers no question, all in one conversation."""

from __future__ import annotations

import asyncio
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import aclosing, suppress
from functools import partial
from itertools import takewhile

from stepwire import launch
from stepwire.api import Watcher
from stepwire.engine.events import Event, RunEnded
from stepwire.engine.questions import first_deadline
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec, new_run_id
from stepwire.graph.chat_binding import message_input, reply_text
from stepwire.graph.program import Program, load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.asking import ask, read_line
from stepwire.headless.cli.inputs import given_inputs
from stepwire.headless.cli.interactive import attend
from stepwire.headless.cli.outputs import Notices, saving_folder, with_files_saved
from stepwire.headless.cli.running import launcher_for, tell_ending
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.headless.warming import warm_up_for
from stepwire.journal.questions import Among, waiting_questions
from stepwire.journal.speech import Speech
from stepwire.journal.store import default_journal
from stepwire.services.dispatch import Services
from stepwire.values import Json
from stepwire.values.answers import UnfitAnswer
from stepwire.values.chat_questions import NOT_PASSED_ON, for_chat, waiting_line
from stepwire.values.requests import Question

_POLL_SECONDS = 0.1


def chat(options: Namespace) -> int:
    program = load_program(options.graph)
    inputs = given_inputs(program, options)
    message = message_input(program, inputs)
    launch.checked_inputs(program, inputs | {message: (program.inputs[message].choices or [""])[0]})
    options.save = saving_folder(options.save)
    console.reserve_input()
    return interrupts.run_interruptibly(_converse(program, inputs, message, options))


async def _converse(program: Program, inputs: dict[str, Json], message: str, options: Namespace) -> int:
    conversation = options.conversation or new_run_id()
    if launcher_for(options) is launch:
        warm_up_for([program], options.model)
    if console.is_attended():
        console.tell(f"{program.name}. End with /quit, and come back with --conversation {conversation}")
    with telemetry_from(options) as observer, secrets_hidden(program):
        async with aclosing(Services(options.model)) as services:
            chat = _Chat(program, options, services, observer)
            await chat.take_up(conversation)
            while (line := await chat.next_line()) is not None and line.strip() != "/quit" and not console.reader_left:
                if line.strip() and not await chat.is_taken_by_waiting_run(line):
                    await chat.start(
                        RunSpec(inputs=inputs | {message: line}, model=options.model, conversation=conversation)
                    )
    return chat.code


class _Chat:
    """It treats a message as a served chat does. But whoever sits at a terminal is the operator too, and is asked."""

    def __init__(self, program: Program, options: Namespace, services: Services, observer: Watcher) -> None:
        self._program, self._options, self._services, self._observer = program, options, services, observer
        self._launcher = launcher_for(options)
        self._run = ""
        self._waiting: list[Question] = []
        self._shown = 0
        """How many of the latest run's messages."""
        self._failure = console.FINISHED

    @property
    def code(self) -> int:
        return console.WAITING if self._waiting else self._failure

    async def take_up(self, conversation: str) -> None:
        """Go on with a run that an earlier session left waiting."""
        journal, path = default_journal(), str(self._program.root_path)
        for question in waiting_questions(journal, Among(conversation=conversation)):
            if question["path"] == path and journal.summary(question["run"]).status == "waiting":
                stored = journal.open(question["run"])
                self._run, self._shown = stored.id, len(Speech(stored.program, stored.events).said)
                return await self._resume({})

    async def next_line(self) -> str | None:
        """A question that times out meanwhile lets its run go on."""
        while True:
            deadline = first_deadline(self._waiting)
            try:
                async with asyncio.timeout(deadline and deadline - time.time()):
                    return await read_line("> ")
            except TimeoutError:
                await self._resume({})

    async def start(self, spec: RunSpec) -> None:
        self._run, self._shown = spec.id, 0
        await self._see_through(await self._launcher.start(self._program, spec, services=self._services), [])

    async def is_taken_by_waiting_run(self, line: str) -> bool:
        if not self._waiting:
            return False
        still_open = {one["step"] for one in waiting_questions(default_journal(), Among(run=self._run))}
        if questions := [one for one in for_chat(self._waiting) if one["step"] in still_open]:
            try:
                await self._resume({questions[0]["step"]: line})
            except UnfitAnswer as unfit:
                _say(unfit.advice, waiting_line(self._waiting))
            return True
        if still_open == {one["step"] for one in self._waiting}:
            _say(NOT_PASSED_ON)
            return True
        await self._resume({})  # Someone has answered elsewhere. This shows what came of it.
        return bool(self._waiting)

    async def _resume(self, answers: dict[str, Json]) -> None:
        while default_journal().summary(self._run).status == "running":
            await asyncio.sleep(_POLL_SECONDS)
        stored = default_journal().open(self._run)
        if isinstance(ended := stored.events[-1], RunEnded) and ended.status != "waiting":
            _say(*self._unshown(Speech(stored.program, stored.events)))
            self._end(Result.of(stored.id, ended))
        else:
            await self._see_through(
                await self._launcher.resume(self._run, answers, services=self._services), stored.events
            )

    async def _see_through(self, run: Run, earlier: Sequence[Event]) -> None:
        speech, notices = Speech(run.program, earlier), Notices()
        self._observer.watch(run)
        notices.watch(run)
        run.listen(speech.hear)
        _say(*self._unshown(speech))
        result = await attend(
            run, asks=False, quiet=self._options.quiet, keeps_steps=False, said=partial(self._unshown, speech)
        )
        if speech.output and self._options.save:
            saved = with_files_saved(result.outputs, result.run, self._options.save)
            speech.output.text = reply_text(run.program, saved) if saved != result.outputs else speech.output.text
        _say(*self._unshown(speech))
        notices.tell()
        if result.waiting and not for_chat(result.waiting) and console.is_attended():
            with suppress(EOFError):
                return await self._resume(await _operators_answer(result.waiting[0]))
        self._end(result)

    def _unshown(self, speech: Speech) -> list[str]:
        done = list(takewhile(lambda one: one.done, speech.said[self._shown :]))
        self._shown += len(done)
        return [message.text for message in done if message.text]

    def _end(self, result: Result) -> None:
        self._waiting = result.waiting
        if result.waiting:
            _say(waiting_line(result.waiting))
        elif result.status != "finished":
            self._failure = console.EXIT_CODES[result.status]
        if result.status != "finished" and not for_chat(result.waiting):
            tell_ending(result)


async def _operators_answer(question: Question) -> dict[str, Json]:
    console.tell("For you, as the operator:")
    with suppress(TimeoutError):
        return {question["step"]: await ask(question)}
    return {}


def _say(*texts: str) -> None:
    for text in filter(None, texts):
        console.show(text)
    console.flush()
