"""A run as one reply in a chat: the messages that it says, one after the other."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import islice

from stepwire.engine.spec import Result
from stepwire.errors import ErrorInfo
from stepwire.headless.server.errors import HttpError
from stepwire.journal.speech import BETWEEN_MESSAGES, Speech
from stepwire.runs.hosting.chats import ChatTurn
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.speaking import speech_of
from stepwire.values import Json
from stepwire.values.chat_questions import for_chat, waiting_line


class StreamedReply:
    """Make it straight after the run was started or answered."""

    def __init__(self, host: Host, turn: ChatTurn) -> None:
        self._speech, self._preface = speech_of(host, turn.run), turn.preface
        self._message, self._sent = turn.since, ""
        """The message that is being sent, and how much of it has been."""
        self._has_begun = bool(turn.preface)

    async def pieces(self) -> AsyncIterator[str]:
        """What is said, as it is said, until the run comes to rest."""
        if self._preface:
            yield self._preface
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


def reply_to(speech: Speech, result: Result, turn: ChatTurn) -> str:
    """In one piece, and so without asides."""
    return BETWEEN_MESSAGES.join(filter(None, (turn.preface, speech.text(turn.since), _ending(result))))


def as_seen_from_chat(result: Result) -> dict[str, Json]:
    """As JSON, without the operator's questions."""
    return replace(result, waiting=for_chat(result.waiting)).as_json()


def _ending(result: Result) -> str:
    if result.status not in ("finished", "waiting"):
        # A chat front end shows this to its user, and the error's own words may quote prompts, paths and arguments.
        why = f". The server's operator can see why, at /runs/{result.run}."
        raise HttpError(500, _failure(result.run, result.error) + why if result.error else unfinished(result))
    return "" if result.status == "finished" else unfinished(result)


def unfinished(result: Result) -> str:
    """Why there are no outputs, for a person or a model to read."""
    if result.status == "waiting":
        return waiting_line(result.waiting)
    if not result.error:
        return f"Run {result.run} was stopped."
    return f"{_failure(result.run, result.error)}: {result.error['message']}"


def _failure(run: str, error: ErrorInfo) -> str:
    place = f" at {error['node']}" if error["node"] else ""
    return f"Run {run} failed{place} ({error['kind']})"
