"""A run as one reply in a chat: the messages that it says, one after the other."""

from __future__ import annotations

from collections.abc import AsyncIterator
from itertools import islice

from stepwire.engine.spec import Result
from stepwire.graph.program import Program
from stepwire.headless.server.errors import HttpError
from stepwire.journal.speech import BETWEEN_MESSAGES, Speech
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.speaking import speech_of


class StreamedReply:
    """Make it straight after the run was started or answered. `since` counts the messages of its earlier replies."""

    def __init__(self, host: Host, run: str, since: int = 0) -> None:
        self._speech = speech_of(host, run)
        self._message, self._sent = since, ""
        """The message that is being sent, and how much of it has been."""
        self._has_begun = False

    async def pieces(self) -> AsyncIterator[str]:
        """What is said, as it is said, until the run comes to rest."""
        async for speech in self._speech:
            if piece := self._unsent(speech):
                yield piece

    def rest(self, result: Result) -> str:
        """What is left to send after `pieces`."""
        ending = _ending(result)
        if self._sent and not ending:
            raise HttpError(502, f"The model broke off and then gave another reply. It is in run {result.run}.")
        return BETWEEN_MESSAGES + ending if ending and self._has_begun else ending

    def _unsent(self, speech: Speech) -> str:
        """Nothing follows a message that no longer begins with what was sent of it."""
        piece = ""
        for message in islice(speech.said, self._message, None):
            if not message.text.startswith(self._sent):
                break
            if new := message.text[len(self._sent) :]:
                piece += BETWEEN_MESSAGES + new if self._has_begun and not self._sent else new
                self._sent, self._has_begun = message.text, True
            if not message.done:
                break
            self._message, self._sent = self._message + 1, ""
        return piece


def reply_to(speech: Speech, result: Result, since: int = 0) -> str:
    """In one piece, and so without asides."""
    return BETWEEN_MESSAGES.join(filter(None, (speech.text(since), _ending(result))))


def _ending(result: Result) -> str:
    if result.status not in ("finished", "waiting"):
        raise HttpError(500, unfinished(result))
    return "" if result.status == "finished" else unfinished(result)


def unfinished(result: Result) -> str:
    """Why there are no outputs, for a person or a model to read."""
    if result.status == "waiting":
        questions = " ".join(question["prompt"] for question in result.waiting)
        return f"Run {result.run} is not finished. It waits for a person's answer: {questions}"
    if not result.error:
        return f"Run {result.run} was stopped."
    place = f" at {result.error['node']}" if result.error["node"] else ""
    return f"Run {result.run} failed{place} ({result.error['kind']}): {result.error['message']}"


def history_keys(program: Program) -> list[str]:
    """The keys from which the graph's models read the turns that came before the run."""
    own = {key for node in program.nodes if (key := node.chat_history_key())}
    inner = {f"{node}/{key}" for node, graph in program.included.items() for key in history_keys(graph)}
    return sorted(key for key in own | inner if key in program.conversation_keys or key in program.inputs)
