"""Putting a reply together from chat-completion chunks, with its reasoning kept apart from its answer."""

from __future__ import annotations

from collections.abc import Callable

from typing_extensions import TypedDict

from stepwire.errors import Failure
from stepwire.values import Json
from stepwire.values.requests import ModelReply, RequestedCall

MAX_REPLY_CHARACTERS = 4_000_000
_THOUGHT_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>"}


class TokenCounts(TypedDict):
    """A provider may add details, such as how many of the tokens were cached."""

    prompt_tokens: int
    completion_tokens: int


class Chunk(TypedDict, total=False):
    """One event of a streamed chat completion. Servers differ in what they put in a choice."""

    choices: list[dict[str, Json]]
    usage: TokenCounts | None


class Reply:
    def __init__(self, show: Callable[[str, bool], None]) -> None:
        """`show` takes each piece as it comes, and whether it is reasoning."""
        self._show = show
        self._pieces: dict[bool, list[str]] = {False: [], True: []}
        """By whether they are reasoning."""
        self._calls: list[RequestedCall] = []
        self._call_at: dict[int, RequestedCall] = {}
        self._held = ""
        """Text that may yet prove to be part of a tag."""
        self._closing: str | None = None
        """Inside a reasoning tag: the tag that will end it."""
        self._answering = False
        self.size = 0
        self.finish: str | None = None
        self.usage: TokenCounts | None = None

    def add(self, chunk: Chunk) -> None:
        self.usage = chunk.get("usage") or self.usage
        for choice in (chunk.get("choices") or ())[:1]:
            self.finish = choice.get("finish_reason") or self.finish
            delta = choice.get("delta") or {}
            self._keep(delta.get("reasoning_content") or "", True)
            if content := delta.get("content"):
                self._split_off_reasoning(self._held + content)
            for call in delta.get("tool_calls") or ():
                self._add_call(call)
        if self.size > MAX_REPLY_CHARACTERS:
            raise Failure("model", f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters.", truncated=True)

    def value(self) -> ModelReply:
        self._keep(self._held, self._closing is not None)
        self._held = ""
        text, reasoning = "".join(self._pieces[False]), "".join(self._pieces[True])
        if not reasoning and "\n</think>" in text and "<think>" not in text:
            # Some chat templates put the opening tag in the prompt.
            reasoning, _, text = text.partition("\n</think>")
        reply = ModelReply(text=text.strip())
        if reasoning := reasoning.strip():
            reply["reasoning"] = reasoning
        if self._calls:
            reply["tool_calls"] = self._calls
        return reply

    def _keep(self, text: str, reasoning: bool) -> None:
        if text:
            self.size += len(text)
            self._pieces[reasoning].append(text)
            self._show(text, reasoning)

    def _split_off_reasoning(self, text: str) -> None:
        """A tag counts only before the answer begins, so an answer may speak of tags."""
        self._held = ""
        while text and not self._answering:
            if self._closing:
                thought, closed, text = text.partition(self._closing)
                if closed:
                    self._closing = None
                elif (start := thought.rfind("<")) >= 0 and self._closing.startswith(thought[start:]):
                    thought, self._held = thought[:start], thought[start:]
                self._keep(thought, True)
                continue
            text = text.lstrip()
            if opening := next((tag for tag in _THOUGHT_TAGS if text.startswith(tag)), None):
                self._closing, text = _THOUGHT_TAGS[opening], text.removeprefix(opening)
            elif any(tag.startswith(text) for tag in _THOUGHT_TAGS):
                self._held, text = text, ""
            else:
                self._answering = True
        self._keep(text, False)

    def _add_call(self, piece: Json) -> None:
        index, function = piece.get("index") or 0, piece.get("function") or {}
        call = self._call_at.get(index)
        # Some servers give every call the index 0.
        if call is None or (function.get("name") and call["name"] and piece.get("id") not in (None, "", call["id"])):
            call = self._call_at[index] = {"id": "", "name": "", "arguments": ""}
            self._calls.append(call)
        call["id"] = call["id"] or piece.get("id") or ""
        call["name"] = call["name"] or function.get("name") or ""
        call["arguments"] += function.get("arguments") or ""
        self.size += len(function.get("arguments") or "")
