"""What a message in a served chat does: it answers the chat's open question, or else starts a run.

Whenever a message leaves a run waiting, the journal keeps a `ChatWait`: which run, and what the person was told. The
chat's next message finds that, also after a restart. What it then does depends on where the run stands by now:

| The run | The message | The reply |
|---|---|---|
| Asks the question that they were shown | Answers it | What follows, or the question again if the answer does not fit |
| Asks a question that they have not seen | Is not passed on | What was said meanwhile, and the question |
| Waits for an operator | Is not passed on, so that nothing is asked for twice | Says so |
| Has ended since | Starts a run | The reply that they missed, and then the new one |

Invariant: a message answers nothing but a question for the chat that was put to this chat.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from stepwire.engine.spec import Result
from stepwire.journal.chat_waits import ChatWait, ChatWaits
from stepwire.journal.questions import Among, waiting_questions
from stepwire.journal.speech import Speech
from stepwire.runs.hosting.carrier import Carrier
from stepwire.runs.hosting.chat_messages import ChatKeys, ChatMessage, EarlierMessage, with_message
from stepwire.runs.hosting.ledger import Ledger
from stepwire.runs.hosting.orders import Order, Sending
from stepwire.runs.hosting.refusals import NotAsked
from stepwire.values import Json
from stepwire.values.answers import UnfitAnswer
from stepwire.values.chat_questions import NOT_PASSED_ON, for_chat, waiting_line

NOT_COMPLETED = "Your earlier request could not be completed."
NO_FILES = "Please answer in words. An answer cannot have files."


class ChatTurn(NamedTuple):
    """The reply is the preface, then what the run says, and then its `waiting_line` if it comes to wait."""

    run: str
    since: int = 0
    """How many of the run's messages were in earlier replies."""
    preface: str = ""


class Hosting(Protocol):
    """The members are those of `host.Host`."""

    ledger: Ledger
    carrier: Carrier

    def lock(self, name: str) -> asyncio.Lock: ...

    async def start(self, order: Order) -> str: ...

    async def settled(self, run: str) -> Result: ...

    async def answer(self, run: str, answers: Mapping[str, Json], sending: Sending = ...) -> None: ...

    async def time_out(self, run: str) -> None: ...


class Chats:
    def __init__(self, host: Hosting) -> None:
        self._host, self._journal = host, host.ledger.journal
        self._waits = ChatWaits(self._journal)

    async def receive(self, order: Order, sent: ChatMessage) -> ChatTurn:
        """`order` holds all but the message: the graph, its other inputs and the conversation."""
        keys = ChatKeys(order, sent)
        while found := self._find(order, keys):
            async with self._host.lock(f"chat of {found.run}"):
                if found == self._find(order, keys):  # Else another message was quicker.
                    with suppress(NotAsked):  # An operator or the deadline was quicker.
                        return await self._go_on(found, order, sent, keys.now)
        return await self._start(order, sent, keys.now)

    async def seen(self, run: str) -> None:
        """The person has been shown where the run stands, though they sent no message."""
        if wait := self._waits.of_run(run):
            result = await self._host.settled(run)
            if result.status == "waiting":
                self._note_wait(wait.chat, result, wait.opened_by)
            else:
                self._waits.close(run, None, answered=False)

    def _find(self, order: Order, keys: ChatKeys) -> ChatWait | None:
        repeated = order.sending.mark if order.sending.may_be_a_repeat else None
        waits = self._waits.find(keys.before, repeated) if keys.before else []
        if waits := [wait for wait in waits if keys.is_still_at(wait.chat, wait.line)]:
            return next((wait for wait in waits if wait.closed_by), waits[0])
        if order.conversation is None:
            return None
        # A run that was not begun by a message may ask too.
        for question in waiting_questions(self._journal, Among("chat", [order.graph.mark], order.conversation), 1):
            if (run := question["run"]) not in self._host.carrier.live:
                return ChatWait(keys.now, run, question["step"], "", len(self._speech(run).said))
        return None

    async def _go_on(self, wait: ChatWait, order: Order, sent: ChatMessage, key: str) -> ChatTurn:
        run, mark = wait.run, order.sending.mark
        if wait.closed_by and wait.step:  # This very request has answered already.
            return self._turn(ChatTurn(run, wait.said), key, mark)
        if order.sending.may_be_a_repeat and wait.opened_by == mark and not wait.closed_by:  # It began the run.
            return self._turn(ChatTurn(run), key, mark)
        await self._host.time_out(run)
        result = await self._host.settled(run)
        if result.status != "waiting":
            return await self._start_after(wait, result, order, sent, key)
        asked = [question["step"] for question in for_chat(result.waiting)]
        if wait.step in asked:
            return await self._answer(wait, order.sending, sent, key)
        turn = ChatTurn(run, wait.said, "" if asked else NOT_PASSED_ON)
        self._waits.close(run, mark, answered=False)
        return self._turn(turn, key, mark)

    async def _answer(self, wait: ChatWait, sending: Sending, sent: ChatMessage, key: str) -> ChatTurn:
        if sent.files:
            return ChatTurn(wait.run, wait.said, NO_FILES)
        try:
            await self._host.answer(wait.run, {str(wait.step): sent.text})
        except UnfitAnswer as unfit:
            return ChatTurn(wait.run, wait.said, unfit.advice)
        if not wait.line:
            self._waits.open(wait)
        self._waits.close(wait.run, sending.mark, answered=True)
        return self._turn(ChatTurn(wait.run, wait.said), key, sending.mark)

    async def _start_after(self, wait: ChatWait, ended: Result, order: Order, sent: ChatMessage, key: str) -> ChatTurn:
        missed = self._speech(wait.run).text(wait.said) if ended.status == "finished" else NOT_COMPLETED
        if missed:
            sent = sent._replace(earlier=[*sent.earlier, EarlierMessage("assistant", missed)])
        turn = await self._start(order, sent, key)
        self._waits.close(wait.run, order.sending.mark, answered=False)
        return turn._replace(preface=missed)

    async def _start(self, order: Order, sent: ChatMessage, key: str) -> ChatTurn:
        return self._turn(ChatTurn(await self._host.start(with_message(order, sent))), key, order.sending.mark)

    def _turn(self, turn: ChatTurn, key: str, mark: str | None) -> ChatTurn:
        """Have the wait noted, if the run comes to one, before the reply that tells of it is complete."""

        def note(task: asyncio.Task[Result]) -> None:
            if not task.cancelled() and task.result().status == "waiting":
                self._note_wait(key, task.result(), mark)

        if live := self._host.carrier.live.get(turn.run):
            live.task.add_done_callback(note)
        elif result := self._host.ledger.waiting_result(turn.run):
            self._note_wait(key, result, mark)
        return turn

    def _note_wait(self, key: str, result: Result, mark: str | None) -> None:
        step = next((question["step"] for question in for_chat(result.waiting)), None)
        said = len(self._speech(result.run).said)
        self._waits.open(ChatWait(key, result.run, step, waiting_line(result.waiting), said, mark))

    def _speech(self, run: str) -> Speech:
        stored = self._journal.open(run)
        return Speech(stored.program, stored.events)
