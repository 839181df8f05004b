"""A chat history: an append key of messages. It is only ever cut between turns, so a call stays with its result.

A summary is kept in one of two ways. It *replaces* its turns in the key, as a system message at the head. Or the key
keeps every turn, and a later message carries a `SummaryNote`, so that the next turn need not pay for the summary again.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple, cast

from typing_extensions import TypedDict

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.values import Json, brief, digest
from stepwire.values.messages import Message, is_message, message, role_of, text_of, transcript_line
from stepwire.values.requests import CallKind, ModelChoice, model_request

SUMMARY = "Summary of the earlier conversation: "
_INSTRUCTION = (
    "Summarise the conversation above in a few sentences, for someone who must carry it on. "
    "Keep every name, number, decision and open question. Write only the summary."
)
_SHORTEST_PART = 200
_NOTE = "summary_note"


class SummaryNote(TypedDict):
    model: str
    """The model whose context was full, as the node names it. Another may well have room for the turns themselves."""
    messages: int
    """How many messages it stands for, from the first turn on."""
    digest: str
    """Of those messages. Once they are compacted, cleared or edited, the note no longer holds."""
    text: str


class ChatHistory(NamedTuple):
    standing: list[Message]
    """The system messages at its head, which no window leaves out."""
    summary: str | None
    turns: list[Message]
    """The messages of all turns. A turn begins with a user's message."""
    stored: int
    """How many messages the key held when it was read."""

    def messages(self) -> list[Message]:
        return [*self.head(), *self.turns]

    def head(self) -> list[Message]:
        summary = [message("system", SUMMARY + self.summary)] if self.summary else []
        return [*self.standing, *summary]

    def start_of_last(self, count: int) -> int:
        """Where the last `count` turns begin."""
        start = len(self.turns)
        while count and start:
            start -= 1
            count -= role_of(self.turns[start]) == "user"
        return start

    def turn_count(self) -> int:
        return sum(role_of(one) == "user" for one in self.turns)

    def without(self, count: int) -> ChatHistory:
        return self._replace(turns=self.turns[count:])

    def shortened(self, count: int, model: str | None) -> ChatHistory:
        """As it is sent: without its first `count` messages, or more if a note stands for them, and without notes.

        Only the notes of this `model` count, or with None those of any.
        """
        summary = self.summary
        noted = [one for one in self.turns[count:] if isinstance(one, dict) and _NOTE in one]
        for note in (cast(Json, one)[_NOTE] for one in reversed(noted)):
            if self._holds(note, model) and note["messages"] > count:
                summary, count = note["text"], note["messages"]
                break
        turns = [_without_note(one) for one in self.turns[count:]] if noted else self.turns[count:]
        return self._replace(summary=summary, turns=turns)

    def with_note(self, newest: Message, shorter: ChatHistory, model: str) -> Message:
        """A message that is about to be added, with a note of the summary in `shorter`."""
        count = len(self.turns) - len(shorter.turns)
        note = SummaryNote(model=model, messages=count, digest=self._digest(count), text=shorter.summary or "")
        return cast(Message, {**newest, _NOTE: note})

    def _holds(self, note: Json, model: str | None) -> bool:
        """Users may write anything to a history."""
        match note:
            case {"model": str(), "messages": int(count), "digest": str(), "text": str()}:
                return bool(model in (None, note["model"]) and note["digest"] == self._digest(count))
        return False

    def _digest(self, count: int) -> str:
        return digest([self.summary, *map(transcript_line, self.turns[:count])])

    async def summarized(self, context: Context, count: int, models: ModelChoice) -> ChatHistory:
        """With its first `count` messages worked into the summary."""
        transcript = "\n".join(map(transcript_line, self.turns[:count]))
        summary = await context.nested("summary", lambda inner: _summary(inner, self.summary, transcript, models))
        return self.without(count)._replace(summary=summary)


def _without_note(item: Json) -> Json:
    is_noted = isinstance(item, dict) and _NOTE in item
    return {name: field for name, field in item.items() if name != _NOTE} if is_noted else item


def history_of(messages: list[Message]) -> ChatHistory:
    head = list(takewhile(lambda item: role_of(item) == "system", messages))
    standing = [one for one in head if not text_of(one).startswith(SUMMARY)]
    summaries = [text_of(one).removeprefix(SUMMARY) for one in head if one not in standing]
    return ChatHistory(standing, " ".join(summaries) or None, messages[len(head) :], len(messages))


def store_summary(context: Context, key: str, shorter: ChatHistory) -> None:
    """Take out of the key what `shorter` no longer has, and put its head there."""
    context.take_away(key, shorter.stored - len(shorter.turns), shorter.head())


def check_messages(items: Sequence[Json], key: str) -> None:
    for item in items:
        if not is_message(item):
            example = '{"role": "user", "content": "..."}'
            raise Failure("type", f"The history '{key}' holds {brief(item)}, which is not a message like {example}.")


async def compact(
    context: Context, key: str, window: int, model: str | None = None, summarize: bool = True
) -> str | None:
    """Take all but the last `window` turns out of the key, and give the summary that stands for them."""
    history = history_of(context.read(key, []))
    # In a list that is not a chat, such as a log of observations, each item is a turn.
    chat = any(map(role_of, history.turns))
    count = history.start_of_last(window) if chat else max(len(history.turns) - window, 0)
    if count:
        history = await history.summarized(context, count, {"model": model}) if summarize else history.without(count)
        store_summary(context, key, history)
    return history.summary


async def _summary(context: Context, so_far: str | None, transcript: str, models: ModelChoice) -> str:
    """A transcript that is too long for the model is read in parts, each with the summary of those before it."""
    size, start = len(transcript), 0
    while start < len(transcript):
        parts = [SUMMARY + so_far] if so_far else []
        prompt = "\n\n".join([*parts, transcript[start : start + size], _INSTRUCTION])
        try:
            answer = await context.call(CallKind.MODEL, model_request(models, [message("user", prompt)]))
        except Failure as failure:
            size = min(size, len(transcript) - start) // 2 + 1
            if not failure.detail.get("overflow") or size < _SHORTEST_PART:
                raise
        else:
            if not answer["text"]:
                raise Failure("model", "The model wrote an empty summary, so the history was left as it was.")
            so_far, start = answer["text"], start + size
    return so_far or ""
