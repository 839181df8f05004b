"""Takes a visitor's message, form or answer, and tells what comes of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from stepwire.engine.spec import new_run_id
from stepwire.errors import UsageError
from stepwire.files.handle import File
from stepwire.headless.server.errors import HttpError
from stepwire.headless.server.pages.ag_ui import Event, EventWriter, Resumption, RunAgentInput
from stepwire.headless.server.pages.streams import event_response
from stepwire.headless.server.web import read_body
from stepwire.runs.hosting.chat_messages import ChatMessage
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.orders import Order
from stepwire.runs.hosting.refusals import WrongState
from stepwire.runs.visitors.allowance import Allowances, OverLimit
from stepwire.runs.visitors.inputs import check_message, offer_of, visitor_inputs
from stepwire.runs.visitors.links import Links, Visitor
from stepwire.runs.visitors.threads import Threads
from stepwire.runs.visitors.turns import Line, Turn
from stepwire.values import Json, as_text
from stepwire.values.answers import UnfitAnswer, fitting_answer
from stepwire.values.files import files_in, size_text

MOST_UPLOAD_BYTES = 25_000_000
"""In one message or form, unless the server's own limit is lower."""
MOST_FILES = 1000
"""Each takes room and time on disk, even an empty one, which the limits in bytes do not count."""
MOST_CHARACTERS = 200_000
"""In all of its texts."""
MOST_RESPONSES = 2000
"""That one link may have open, beyond which no further page connects."""
_NOT_ASKING = "That question is no longer open."


class Caller(NamedTuple):
    graph: ServedGraph
    visitor: Visitor | None
    """None for the operator, who has no limits and names any conversation by its id."""

    def conversation(self, thread: str) -> str:
        return self.visitor.conversation(thread) if self.visitor else thread


class Agent:
    def __init__(self, host: Host, links: Links, most_upload_bytes: int) -> None:
        self.threads, self.most_upload_bytes = Threads(host), min(most_upload_bytes, MOST_UPLOAD_BYTES)
        self._host, self._links, self._allowances = host, links, Allowances(links)
        self._responses: Counter[str] = Counter()
        """By link, how many are open."""
        host.carrier.watchers.append(self._allowances.watch)

    async def run(self, request: Request, caller: Caller) -> Response:
        if caller.visitor:  # Before the body is read, so that requests which are refused count too.
            self._allowances.admit(caller.visitor)
        with shown_to_the_caller():
            body = await read_body(request, RunAgentInput, self.most_upload_bytes * 4 // 3 + 2_000_000)
        conversation = caller.conversation(body.thread)
        async with self._host.lock(f"thread {conversation}"):
            latest = self.threads.runs(caller.graph, conversation, 1)
            turn = await self.threads.turn(latest[0]) if latest and self.threads.is_open(latest[0]) else None
            if turn and turn.standing == "waiting":
                raise HttpError(409, "A person has yet to look at your last message. Wait for that, or stop it.")
            if turn and turn.standing == "working":
                raise HttpError(409, "Your last message is still being answered. Wait for that, or stop it.")
            if body.resume:
                run, preface = await self._answer(caller, turn, body.resume), ""
            elif turn and turn.questions and not offer_of(caller.graph.program).message:
                raise HttpError(409, "This form still waits for your answer. Give that, or stop it.")
            else:
                run, preface = await self._receive(caller, conversation, body, bool(turn and turn.questions))
        return self._response(
            caller, conversation, EventWriter(body.thread, body, turn.lines if turn else ()), run, preface
        )

    def connect(self, caller: Caller, thread: str) -> Response:
        """The whole conversation, and then whatever its last run goes on to say."""
        if caller.visitor and self._responses[caller.visitor.link.id] >= MOST_RESPONSES:
            raise OverLimit("This link is busy. Try again shortly.", 5)
        conversation = caller.conversation(thread)
        latest = self.threads.runs(caller.graph, conversation, 1)
        return self._response(caller, conversation, EventWriter(thread), latest[0] if latest else None)

    async def stop(self, caller: Caller, thread: str) -> None:
        conversation = caller.conversation(thread)
        async with self._host.lock(f"thread {conversation}"):
            latest = self.threads.runs(caller.graph, conversation, 1)
        if latest:
            await self.threads.stop(latest[0])

    async def _receive(
        self, caller: Caller, conversation: str, body: RunAgentInput, is_answer: bool
    ) -> tuple[str, str]:
        """Gives the run, and what is to be said before it says anything."""
        program, offer = caller.graph.program, offer_of(caller.graph.program)
        with shown_to_the_caller():
            inputs = {} if is_answer else visitor_inputs(program, body.forwarded.inputs if body.forwarded else {})
            text, files = body.last_message() if offer.message else ("", [])
            if offer.message and not is_answer:
                check_message(program, text, files)
        self._check_size(caller, [text, *files, *inputs.values()])
        for name in offer.histories:
            inputs[name] = await self.threads.history(caller.graph, conversation)
        order = Order(caller.graph, inputs, conversation)
        if not offer.message:
            return await self._host.start(order), ""
        turn = await self._host.chats.receive(order, ChatMessage(text, files))
        return turn.run, turn.preface

    async def _answer(self, caller: Caller, turn: Turn | None, resumptions: list[Resumption]) -> str:
        """Only a question that the turn shows can be answered, and so never an operator's."""
        if turn is None or any(one.interrupt not in turn.questions for one in resumptions):
            raise HttpError(409, _NOT_ASKING)
        if any(one.status == "cancelled" for one in resumptions):
            await self._host.cancel(turn.run)
            return turn.run
        self._check_size(caller, [one.payload for one in resumptions])
        answers = {}
        for one in resumptions:
            question = turn.questions[one.interrupt]
            if any(file not in list(turn.files()) for file in files_in(one.payload)):
                raise HttpError(422, "An answer cannot name a file.")
            try:
                answers[question["step"]] = fitting_answer(question, one.payload)
            except UnfitAnswer as unfit:
                raise HttpError(422, unfit.advice) from None
        try:
            await self._host.answer(turn.run, answers)
        except WrongState:
            raise HttpError(409, _NOT_ASKING) from None
        return turn.run

    def _check_size(self, caller: Caller, given: list[Json]) -> None:
        parts = [part for one in given for part in (one if isinstance(one, list) else [one])]
        files = [part for part in parts if isinstance(part, File)]
        if len(files) > MOST_FILES:
            raise HttpError(413, f"There are too many files. The most is {MOST_FILES:,}.")
        uploaded = sum(file.size for file in files)
        if uploaded > self.most_upload_bytes:
            raise HttpError(413, f"The files are too large. The most is {size_text(self.most_upload_bytes)} in all.")
        if sum(len(as_text(part)) for part in parts if not isinstance(part, File)) > MOST_CHARACTERS:
            raise HttpError(413, f"The text is too long. The most is {MOST_CHARACTERS:,} characters.")
        if caller.visitor and uploaded:
            self._allowances.admit_upload(caller.visitor.link, uploaded)

    def _response(
        self, caller: Caller, conversation: str, writer: EventWriter, run: str | None, preface: str = ""
    ) -> Response:
        link = caller.visitor.link if caller.visitor else None

        async def counted() -> AsyncIterator[Iterable[Event]]:
            self._responses[link.id if link else ""] += 1
            try:
                async for batch in self._events(caller.graph, conversation, writer, run, preface):
                    yield batch
            finally:
                self._responses[link.id if link else ""] -= 1

        return event_response(counted(), writer.broken_off, lambda: bool(link and self._links.is_revoked(link)))

    async def _events(
        self, graph: ServedGraph, conversation: str, writer: EventWriter, run: str | None, preface: str
    ) -> AsyncIterator[Iterable[Event]]:
        yield [writer.started()]
        if writer.needs_snapshot:
            yield writer.snapshot(await self.threads.turns(graph, conversation))
        turn = None
        if run:
            yield writer.lines(run, [Line(new_run_id(), "assistant", preface)])
            async for news in self.threads.follow(run):
                if isinstance(news, Turn):
                    yield writer.turn(turn := news)
                else:
                    yield writer.lines(run, news)
                if writer.needs_snapshot:
                    yield writer.snapshot(await self.threads.turns(graph, conversation))
                    yield writer.lines(run, [] if isinstance(news, Turn) else news)  # A snapshot has no open line.
            await self._host.chats.seen(run)
        yield writer.ended(turn)


@contextmanager
def shown_to_the_caller() -> Iterator[None]:
    """For errors that are about the request alone. Any other UsageError may tell of the graph, and is kept back."""
    try:
        yield
    except UsageError as error:
        raise HttpError(422, str(error)) from None
