"""A chat history: an append key of messages. It is only ever cut between turns, so a call stays with its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.values import Json, as_text, brief

SUMMARY = "Summary of the earlier conversation: "
_ROLES = ("system", "developer", "user", "assistant", "tool")
_INSTRUCTION = (
    "Summarise the conversation above in a few sentences, for someone who must carry it on. "
    "Keep every name, number, decision and open question. Write only the summary."
)
_SHORTEST_PART = 200


class ChatHistory(NamedTuple):
    standing: list[Json]
    """The system messages at its head, which no window leaves out."""
    summary: str | None
    turns: list[Json]
    """The messages of all turns. A turn begins with a user's message."""

    def messages(self) -> list[Json]:
        return [*self.head(), *self.turns]

    def head(self) -> list[Json]:
        summary = [{"role": "system", "content": SUMMARY + self.summary}] if self.summary else []
        return [*self.standing, *summary]

    def start_of_last(self, count: int) -> int:
        """Where the last `count` turns begin."""
        start = len(self.turns)
        while count and start:
            start -= 1
            count -= _role(self.turns[start]) == "user"
        return start

    def turn_count(self) -> int:
        return sum(_role(message) == "user" for message in self.turns)

    def without(self, count: int) -> ChatHistory:
        return self._replace(turns=self.turns[count:])

    async def summarized(self, context: Context, count: int, request: Json) -> ChatHistory:
        """With its first `count` messages worked into the summary. `request` says which model writes it."""
        if not count:
            return self
        transcript = "\n".join(map(_line, self.turns[:count]))
        summary = await context.nested("summary", lambda inner: _summary(inner, self.summary, transcript, request))
        return self.without(count)._replace(summary=summary)


def read_history(context: Context, key: str) -> tuple[ChatHistory, int]:
    """Also gives the number of messages in the key."""
    messages = context.read(key, [])
    standing, summaries, count = [], [], 0
    while count < len(messages) and _role(message := messages[count]) == "system":
        if str(message.get("content")).startswith(SUMMARY):
            summaries.append(message["content"].removeprefix(SUMMARY))
        else:
            standing.append(message)
        count += 1
    return ChatHistory(standing, " ".join(summaries) or None, messages[count:]), len(messages)


def store_summary(context: Context, key: str, shorter: ChatHistory, length: int) -> None:
    """Leave `shorter` in a key that held `length` messages."""
    context.take_away(key, length - len(shorter.turns), shorter.head())


def check_messages(messages: Sequence[Json], key: str) -> None:
    for message in messages:
        if _role(message) not in _ROLES or not ("content" in message or "tool_calls" in message):
            example = '{"role": "user", "content": "..."}'
            raise Failure("type", f"The history '{key}' holds {brief(message)}, which is not a message like {example}.")


async def compact(
    context: Context, key: str, window: int, model: str | None = None, summarize: bool = True
) -> str | None:
    """Take all but the last `window` turns out of the key, and give the summary that stands for them."""
    history, length = read_history(context, key)
    # In a list that is not a chat, such as a log of observations, each item is a turn.
    chat = any(map(_role, history.turns))
    count = history.start_of_last(window) if chat else max(len(history.turns) - window, 0)
    if count:
        history = await history.summarized(context, count, {"model": model}) if summarize else history.without(count)
        store_summary(context, key, history, length)
    return history.summary


def _role(message: Json) -> Json:
    return message.get("role") if isinstance(message, dict) else None


def _line(message: Json) -> str:
    if not _role(message):
        return as_text(message)
    calls = [f"[calls {as_text(call.get('function'))}]" for call in message.get("tool_calls") or ()]
    return " ".join([f"{message['role']}:", as_text(message.get("content") or ""), *calls])


async def _summary(context: Context, so_far: str | None, transcript: str, request: Json) -> str:
    """A transcript that is too long for the model is read in parts, each with the summary of those before it."""
    size, start = len(transcript), 0
    while start < len(transcript):
        parts = [SUMMARY + so_far] if so_far else []
        prompt = "\n\n".join([*parts, transcript[start : start + size], _INSTRUCTION])
        try:
            answer = await context.call("model", request | {"messages": [{"role": "user", "content": prompt}]})
        except Failure as failure:
            size = min(size, len(transcript) - start) // 2 + 1
            if not failure.detail.get("overflow") or size < _SHORTEST_PART:
                raise
        else:
            if not answer["text"]:
                raise Failure("model", "The model wrote an empty summary, so the history was left as it was.")
            so_far, start = answer["text"], start + size
    return so_far or ""
